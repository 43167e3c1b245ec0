"""``lookahead``: one training for every budget and cost weight, and not greedy.

A training row holds every value, so one state can try several purchases on the same row and compare them with little
noise. Each round branches the policy's favourite tests and a few random ones, plays every branch on with the current
policy, and regresses the gain network on what each branch earned over stopping. That is policy iteration with Monte
Carlo returns: the network's own estimate enters a target only where a branch outlasts the horizon. The first rounds
look one step ahead, and where looking far does not pay on the validation rows, the last ones look nearer again.

The network reads the predictor's output, the budget left and the cost weight, and each episode draws its own.
"""

from __future__ import annotations

import dataclasses
from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from acqenv import Predictor
from acqenv.envs.sources import RowSource
from acqenv.episode.protocols import can
from acqenv.models.choice import Models
from acqenv.models.memo import fit_once
from acqenv.problem.prices import MICRO
from agents.serving.belief import belief_part
from agents.serving.gain_policy import GainPolicy, Inputs
from agents.training.agent import BuiltInAgent
from agents.training.gain_training import GainSettings, GainTrainer, Lanes
from agents.training.run import Run

#: The trained cost weights reach from the first to the second of these times the task's default.
COST_WEIGHT_SPAN = (0.02, 20.0)
_WORTH_LOOKING_FAR = 0.1  # a gain in return over the first rounds' policy, as a share of the blind loss
_MOST_TYPICAL_TESTS = 16  # budgets drawn at random go up to this many; a higher one binds as little as none


@dataclass(frozen=True, kw_only=True)
class LookaheadSettings(GainSettings):
    """Settings of ``lookahead``."""

    n_rounds: int = 360
    n_envs: int = 512
    n_minibatches: int = 8  # each is one round in the buffer
    buffer_rounds: int = 60
    learning_rate: float = 6e-3
    common_weight: float = 0.2
    n_branches: int = 6  # tests tried in each state, of which a third are random
    random_weight: float = 0.3  # what a random branch counts beside a favourite
    horizon: int = 4  # further purchases in a branch; the network then values what is left
    greedy_share: float = 0.1  # of the rounds, which look one step ahead
    trial_share: float = 0.35  # of the rounds, after which the validation rows say whether looking far pays
    near_discount: float = 0.5  # if it does not: what each later purchase counts, beside the one before it
    input_noise: float = 0.7  # and then also noise on the numbers that the network reads, in standard deviations
    own_share: float = 0.6  # of the episodes, which have the budget and cost weight asked for
    accuracy_weight: float = 2.0  # at a cost weight of 0, what a right answer is worth beside the merit
    belief_weight: float = 0.5  # how far a branch is judged by what the predictor expects, and not by the label
    real_fraction: float = 0.5  # the share of real rows among the generator's samples


class _Search(NamedTuple):
    """How widely and how far a round looks."""

    n_branches: int
    horizon: int
    discount: float


class _LookaheadTrainer(GainTrainer):
    settings: LookaheadSettings

    def __init__(self, run: Run, settings: LookaheadSettings, models: Models) -> None:
        super().__init__(run, settings, models.predictor())
        # If the generator is also the predictor, the predictor's expectations are exact on its samples.
        exact = can(models.predictor(), "exact") and models.predictor() is models.generator()
        self._belief_weight, self.may_overfit = 1.0 if exact else settings.belief_weight, not exact
        # Samples from a mixture that predicts poorly would teach the policy a world that does not exist.
        selection = models.candidates.selection
        trusted = run.generator is not None or (selection is not None and selection.trusts_mixture)
        real_fraction = 0.0 if exact else settings.real_fraction if trusted else 1.0
        self._source = RowSource(run.task, models, "train", "pvae", real_fraction, "predictor")
        found = np.zeros((0, len(run.task.features)), bool) if selection is None else selection.interactions
        self._interactions = found @ run.task.prices.reveals.T
        self._buffer: deque[tuple[Inputs, np.ndarray, np.ndarray]] = deque(maxlen=settings.buffer_rounds)
        self._search, self._greedy_return = _Search(3 * settings.n_branches, 0, 1.0), -np.inf
        self._queue, self._rounds = self._source.draw(1, self.rng)[:2], 0

    def shuffled(self, legal: np.ndarray) -> np.ndarray:
        """In half the episodes, the tests of one known interaction come first. Chance alone would rarely buy all."""
        if not len(self._interactions):
            return super().shuffled(legal)
        owners = np.arange(len(legal))
        favoured = self._interactions[owners // 2 % len(self._interactions)] & (owners % 2 == 0)[:, None]
        return (self.rng.random(legal.shape) + favoured) / 2 + legal

    def draw_rows(self, n: int) -> tuple[np.ndarray, np.ndarray]:
        if len(self._queue[0]) < n:
            self._queue = self._source.draw(4 * self.settings.n_envs, self.rng)[:2]
        values, targets = self._queue
        self._queue = values[n:], targets[n:]
        return values[:n], targets[:n]

    def draw_terms(self, n: int) -> tuple[np.ndarray, np.ndarray]:
        """Beside the terms asked for: any cost weight with no cap, any cap at no cost, and a few with both."""
        rng, prices, (budgets, weights) = self.rng, self.task.prices, super().draw_terms(n)
        dearest = max(
            min(prices.total, _MOST_TYPICAL_TESTS * prices.typical), *(2 * test.price for test in prices.tests)
        )
        caps = np.minimum(prices.cheapest * (dearest / prices.cheapest) ** rng.random(n), prices.total) * MICRO
        low, high = _cost_weight_range(self.run)
        other, kind = rng.random(n) >= self.settings.own_share, rng.random(n)
        budgets = np.where(other, np.where(kind < 0.6, prices.micro_total, prices.round_budgets(caps)), budgets)
        return budgets, np.where(other, np.where(kind < 0.7, low * (high / low) ** rng.random(n), 0), weights)

    def teach(self, lanes: Lanes, predictions: np.ndarray, actions: np.ndarray) -> None:
        settings, search = self.settings, self._next_search()
        owners, tests, favourite = self._branches(lanes, predictions, search.n_branches)
        gains, weights = np.zeros((2, len(actions), self.rules.stop), dtype=np.float32)
        if len(owners):
            worth = self._play_out(lanes[owners].after(self.rules, tests), search)
            gains[owners, tests] = worth - self._worth(lanes, predictions)[owners]
            weights[owners, tests] = np.where(favourite, 1, settings.random_weight) / np.bincount(owners)[owners]
        self._buffer.append((self.inputs(lanes, predictions), gains, weights))
        drawn = [self._buffer[i] for i in (-1, *self.rng.integers(len(self._buffer), size=settings.n_minibatches - 1))]
        self.learn(*((self._blurred(seen) if search.discount < 1 else seen, *taught) for seen, *taught in drawn))  # type: ignore[arg-type]

    def _next_search(self) -> _Search:
        """One step at first, then far. If that has brought little on the validation rows, the rest is nearer.

        On a table's own rows, what a branch earns several purchases later is mostly the luck of those rows.
        """
        settings, self._rounds = self.settings, self._rounds + 1
        far = _Search(settings.n_branches, settings.horizon, 1.0)
        if self._rounds == int(settings.greedy_share * settings.n_rounds) + 1:
            self._search, self._greedy_return = far, self.validate().mean()
        elif self._rounds == int(settings.trial_share * settings.n_rounds) + 1 and self.may_overfit:
            near = _Search(2 * settings.n_branches, -(-settings.horizon // 2), settings.near_discount)
            pays = self.validate().mean() - self._greedy_return >= _WORTH_LOOKING_FAR * self.task.blind_loss
            self._search = far if pays else near
        return self._search

    def _blurred(self, inputs: Inputs) -> Inputs:
        """Add noise to the numbers seen and to the belief, by which the network could tell training rows apart."""
        features, layout, noise = inputs.features.copy(), self.task.layout, self.settings.input_noise
        numbers = layout.split(features[:, : layout.size]).values[:, : len(layout.columns.numeric)]
        numbers += noise * (numbers != 0) * self.rng.standard_normal(numbers.shape, dtype=np.float32)
        belief = belief_part(self.task.schema, features)
        belief += noise / 10 * self.rng.standard_normal(belief.shape, dtype=np.float32)
        return inputs._replace(features=features)

    def _branches(self, lanes: Lanes, predictions: np.ndarray, size: int) -> tuple[np.ndarray, ...]:
        """Pairs of an episode and a legal test, and whether each is one of its favourites or was drawn at random."""
        scores, legal = self.scores(lanes, predictions)[:, :-1], lanes.state.legal[:, :-1]
        priority = self.shuffled(legal)
        np.put_along_axis(priority, np.argsort(-scores, axis=1)[:, : size - size // 3], 2, axis=1)
        tests = np.argsort(-priority, axis=1)[:, :size]
        owners, place = np.nonzero(np.take_along_axis(legal, tests, axis=1))
        return owners, tests[owners, place], place < size - size // 3

    def _play_out(self, lanes: Lanes, search: _Search) -> np.ndarray:
        """What the policy makes of each episode: the worth of its answer, less the cost of what it still buys."""
        (returns, before), running = np.zeros((2, len(lanes.targets))), np.arange(len(lanes.targets))
        spent = lanes.state.spent
        for depth in range(search.horizon + 1):
            predictions = self.predict(lanes.state)
            now = self._worth(lanes, predictions) - lanes.cost_weights * (lanes.state.spent - spent[running])
            returns[running] += search.discount**depth * (now - before[running])
            before[running] = now
            if not search.horizon or not (open_ := ~lanes.state.done).any():
                break
            lanes, running, predictions = lanes[open_], running[open_], predictions[open_]
            scores = self.scores(lanes, predictions)
            if depth == search.horizon:
                onward = scores.max(axis=1) / self.policy.sharpness(predictions)
                returns[running] += search.discount ** (depth + 1) * onward
                break
            actions = scores.argmax(axis=1)
            if not (buying := actions < self.rules.stop).any():
                break
            lanes, running = lanes[buying].after(self.rules, actions[buying]), running[buying]
        return returns

    def _worth(self, lanes: Lanes, predictions: np.ndarray) -> np.ndarray:
        """What answering now is worth.

        With no cost weight there is no rate between merit and money, and what is wanted is right answers. The policy
        with the best log-probability gives up a point of accuracy on Cube, so there a right answer counts as well.
        """
        objective, settings = self.task.target.objective, self.settings
        merit = objective.merit(predictions, lanes.targets)
        if not objective.n_classes:
            return merit
        bonus = settings.accuracy_weight * (lanes.cost_weights == 0)
        labelled = merit + bonus * objective.quality(predictions, lanes.targets)
        believed = objective.expected_merit(predictions) + bonus * objective.expected_quality(predictions)
        return labelled + self._belief_weight * (believed - labelled)


def _cost_weight_range(run: Run) -> tuple[float, float]:
    """The lowest and highest cost weight above 0 that training covers."""
    default = run.task.resolve_cost_weight() or 1e-9
    return COST_WEIGHT_SPAN[0] * default, COST_WEIGHT_SPAN[1] * default


class Lookahead(BuiltInAgent[LookaheadSettings]):
    """Looks ahead by playing branches out; one training serves every budget and cost weight."""

    settings_class = LookaheadSettings
    restore = GainPolicy.restore
    takes = ("generator", "mean_spend", "tolerance")

    def fit(self, run: Run) -> tuple[GainPolicy, Predictor]:
        """Train, and return the policy with its predictor."""
        models = run.models(self.settings.predictor, default_predictor="auto", default_generator="mixture")
        trainer = _LookaheadTrainer(run, self.settings, models)
        # In a benchmark, `auto` asks for the very training that `lookahead` has had.
        key = (run.task.fingerprint, run.task.schema.fingerprint, repr(run.rules), run.seed, run.device, self.settings)
        is_usual = run.predictor in (None, "auto") and run.generator is None
        policy, predictor = fit_once((key, _cost_weight_range(run)), trainer.fit) if is_usual else trainer.fit()
        return dataclasses.replace(policy, cost_weight_range=_cost_weight_range(run)), predictor
