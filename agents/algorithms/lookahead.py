"""``lookahead``: one training for every budget and cost weight, and not greedy.

A training row holds every value, so one state can try several purchases on the same row and compare them with little
noise. Each round branches the policy's favourite tests and a few random ones, plays every branch on with the current
policy, and regresses the gain network on what each branch earned over stopping. That is policy iteration with Monte
Carlo returns: the network's own estimate enters a target only where a branch outlasts the horizon.

The first rounds teach the exact one-step gains of a mixture of histograms. On a table's own rows, what a branch earns
several purchases later is mostly luck, so those gains stay at hand: the validation rows choose how far the finished
policy follows them, and how far the network.

The network reads the predictor's output, the budget left and the cost weight, and each episode draws its own.
"""

from __future__ import annotations

import dataclasses
import warnings
from collections import deque
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from acqenv.envs.sources import RowSource
from acqenv.episode.protocols import can
from acqenv.models.choice import Models
from acqenv.models.memo import fit_once
from acqenv.models.registry import families_that
from acqenv.problem.prices import MICRO
from agents.serving.gain_policy import GainPolicy, Inputs
from agents.serving.guide import Guide
from agents.training.draft import Draft, DraftingAgent
from agents.training.gain_training import GainSettings, GainTrainer, Lanes
from agents.training.run import Run
from agents.training.settings import FamilySettings
from agents.training.tuning import specialise
from generative.checkpoints import first_as_good
from generative.threads import side_by_side

#: The trained cost weights reach from the first to the second of these times the task's default.
COST_WEIGHT_SPAN = (0.02, 20.0)
#: The mixes of exact gains and network that are tried: the gains' weight, and the purchases that the network makes first.
_GUIDANCE = ((1.0, 2), (0.75, 1), (0.4, 0))
_FAR_BEHIND = 0.05  # of the blind loss
_STEP_WORK = 160_000  # where a step takes more multiplications than this, fewer episodes run side by side
_MANY_ROWS = 15_000  # a table with several times this many is worth as many times the work
_LEAST_ENVS = 96
_TRIAL_WORK = 1.2e10  # validation rows x the work of exact gains
_MOST_TYPICAL_TESTS = 16  # budgets drawn at random go up to this many; a higher one binds as little as none


@dataclass(frozen=True, kw_only=True)
class LookaheadSettings(FamilySettings, GainSettings):
    """Settings of ``lookahead``."""

    n_rounds: int = 300
    n_envs: int = 512
    n_minibatches: int = 6  # each is one round in the buffer
    buffer_rounds: int = 60
    learning_rate: float = 6e-3
    common_weight: float = 0.2
    n_branches: int = 6  # tests tried in each state, of which a third are random
    random_weight: float = 0.3  # what a random branch counts beside a favourite
    horizon: int = 4  # further purchases in a branch; the network then values what is left
    greedy_share: float = 0.1  # of the rounds, which look one step ahead
    trial_share: float = 0.3  # of the rounds, after which a network that is far behind the exact gains is given up
    near_discount: float = 0.5  # this and the next have no effect
    input_noise: float = 0.7
    own_share: float = 0.6  # of the episodes, which have the budget and cost weight asked for
    accuracy_weight: float = 2.0  # at a cost weight of 0, what a right answer is worth beside the merit
    belief_weight: float = 0.5  # how far a branch is judged by what the predictor expects, and not by the label
    real_fraction: float = 0.5  # the share of real rows among the generator's samples
    tuning_steps: int | None = None  # minibatches that fit the predictor to the finished policy; None suits the table

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("near_discount", "input_noise"):
            if getattr(self, name) != getattr(LookaheadSettings, name):
                warnings.warn(
                    f"The setting {name} no longer has an effect: the validation rows choose how far lookahead looks.",
                    stacklevel=3,
                )


class _LookaheadTrainer(GainTrainer):
    settings: LookaheadSettings

    def __init__(self, run: Run, settings: LookaheadSettings, models: Models) -> None:
        predictor, candidates = models.quick_predictor(), models.candidates
        super().__init__(run, settings, predictor)
        self._guide = Guide(candidates.fit(families_that("gains")[0]), settings.accuracy_weight)
        generator = run.generator
        if generator is None and can(predictor, "exact"):
            generator = predictor
        elif generator is None and models.is_auto:
            generator = candidates.select().best_that("sample")
        world = Models(run.task, predictor, generator, device=run.device, candidates=candidates)
        # If the generator is also the predictor, the predictor's expectations are exact on its samples.
        exact = can(predictor, "exact") and predictor is world.generator()
        self._belief_weight, self.may_overfit = 1.0 if exact else settings.belief_weight, not exact
        real_fraction = 0.0 if exact else 1.0 if generator is None else settings.real_fraction
        self._source = RowSource(run.task, world, "train", "pvae", real_fraction, "predictor")
        self._trusts_guide = not exact or predictor is self._guide.model
        if self._trusts_guide:  # the network need not find everything itself
            work = 50_000 + 500 * run.task.layout.size + getattr(predictor, "work", 0)
            share = _STEP_WORK / work * np.clip(len(run.task.train) / _MANY_ROWS, 1, 3)
            n_envs = max(int(share * settings.n_envs), settings.n_minibatches, _LEAST_ENVS)
            self.settings = dataclasses.replace(settings, n_envs=min(settings.n_envs, n_envs))
        self._judge = models.predictor()
        self._is_behind: bool | None = None
        self._teams = candidates.masks.teams @ run.task.prices.reveals.T
        self._buffer: deque[tuple[Inputs, np.ndarray, np.ndarray]] = deque(maxlen=settings.buffer_rounds)
        self._queue, self._rounds = self._source.draw(1, self.rng)[:2], 0

    def gives_up(self, progress: float) -> bool:
        if self._trusts_guide and self._is_behind is None and progress >= self.settings.trial_share:
            behind = self._greedy_scores - self._trial_scores(self.policy)
            self._is_behind = behind.mean() - 2 * behind.std() / len(behind) ** 0.5 > _FAR_BEHIND * self.task.blind_loss
            print("   behind", behind.mean() / self.task.blind_loss, self._is_behind)
        return bool(self._is_behind)

    def guided(self, policy: GainPolicy) -> GainPolicy:
        """Of the exact gains, the network and mixes of them, the first that is about the best on the validation rows."""
        if not self._trusts_guide:
            return policy
        mixes = [dataclasses.replace(self._guide, weight=weight, lead=lead) for weight, lead in _GUIDANCE]
        guides = [self._guide] if self._is_behind else [self._guide, *mixes, None]
        trials = [dataclasses.replace(policy, guide=guide) for guide in guides]
        scores = [self._greedy_scores, *side_by_side(partial(self._trial_scores, trial) for trial in trials[1:])]
        print("   guide", [round(float(s.mean()), 4) for s in scores], first_as_good(scores, 1.0))
        return trials[first_as_good(scores, 1.0)]

    @cached_property
    def _greedy_scores(self) -> np.ndarray:
        return self._trial_scores(dataclasses.replace(self.policy, guide=self._guide))

    def _trial_scores(self, policy: GainPolicy) -> np.ndarray:
        holdout = self.run.holdout(most_rows=int(np.clip(_TRIAL_WORK / self._guide.model.gain_work, 1000, 4000)))
        return holdout.returns(policy, self._judge, self.run.accuracy_bonus(self.settings.accuracy_weight))

    def shuffled(self, legal: np.ndarray) -> np.ndarray:
        """In half the episodes, the tests of one team come first. Chance alone would rarely buy all."""
        if not len(self._teams):
            return super().shuffled(legal)
        owners = np.arange(len(legal))
        favoured = self._teams[owners // 2 % len(self._teams)] & (owners % 2 == 0)[:, None]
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
        settings, self._rounds = self.settings, self._rounds + 1
        is_early = self._rounds <= settings.greedy_share * settings.n_rounds
        if is_early and self._trusts_guide:
            gains = self._guide.gains(self.task.schema, self.rules.observe(lanes.state), lanes.cost_weights)
            weights = lanes.state.legal[:, :-1] / np.float32(self.rules.stop)
        else:
            n_branches, horizon = (3 * settings.n_branches, 0) if is_early else (settings.n_branches, settings.horizon)
            owners, tests, favourite = self._branches(lanes, predictions, n_branches)
            gains, weights = np.zeros((2, len(actions), self.rules.stop), dtype=np.float32)
            if len(owners):
                worth = self._play_out(lanes[owners].after(self.rules, tests), horizon)
                gains[owners, tests] = worth - self._worth(lanes, predictions)[owners]
                weights[owners, tests] = np.where(favourite, 1, settings.random_weight) / np.bincount(owners)[owners]
        self._buffer.append((self.inputs(lanes, predictions), gains, weights))
        earlier = self.rng.integers(len(self._buffer), size=settings.n_minibatches - 1)
        self.learn(*(self._buffer[place] for place in (-1, *earlier)))

    def _branches(self, lanes: Lanes, predictions: np.ndarray, size: int) -> tuple[np.ndarray, ...]:
        """Pairs of an episode and a legal test, and whether each is one of its favourites or was drawn at random."""
        scores, legal = self.scores(lanes, predictions)[:, :-1], lanes.state.legal[:, :-1]
        priority = self.shuffled(legal)
        np.put_along_axis(priority, np.argsort(-scores, axis=1)[:, : size - size // 3], 2, axis=1)
        tests = np.argsort(-priority, axis=1)[:, :size]
        owners, place = np.nonzero(np.take_along_axis(legal, tests, axis=1))
        return owners, tests[owners, place], place < size - size // 3

    def _play_out(self, lanes: Lanes, horizon: int) -> np.ndarray:
        """What the policy makes of each episode: the worth of its answer, less the cost of what it still buys."""
        (returns, before), running = np.zeros((2, len(lanes.targets))), np.arange(len(lanes.targets))
        spent = lanes.state.spent
        for depth in range(horizon + 1):
            predictions = self.predict(lanes.state)
            now = self._worth(lanes, predictions) - lanes.cost_weights * (lanes.state.spent - spent[running])
            returns[running] += now - before[running]
            before[running] = now
            if not horizon or not (open_ := ~lanes.state.done).any():
                break
            lanes, running, predictions = lanes[open_], running[open_], predictions[open_]
            scores = self.scores(lanes, predictions)
            if depth == horizon:
                onward = scores.max(axis=1) / self.policy.sharpness(predictions)
                returns[running] += onward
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


class Lookahead(DraftingAgent[LookaheadSettings]):
    """Looks ahead by playing branches out; one training serves every budget and cost weight."""

    settings_class = LookaheadSettings
    restore = GainPolicy.restore
    takes = ("generator", "mean_spend", "tolerance")

    def draft(self, run: Run) -> Draft:
        """Train the policy."""
        models, span = run.models(*self.settings.families.values(), default_predictor="auto"), _cost_weight_range(run)
        if not models.is_auto:
            policy = dataclasses.replace(self._policy(run, models), cost_weight_range=span)
            return Draft(policy, policy.predictor, lambda: policy.predictor)
        # In a benchmark, `auto` asks for the very training that `lookahead` has had.
        key = (run.task.fingerprint, run.task.schema.fingerprint, repr(run.rules), run.seed, run.device, self.settings)
        once = fit_once if run.generator is None else lambda _, fit: fit()
        policy = once((key, span), partial(self._policy, run, models))
        policy = dataclasses.replace(policy, cost_weight_range=span, keeps_predictor=True)
        finish = partial(specialise, policy, models, run, self.settings.tuning_steps, tuned=policy.predictor)
        return Draft(policy, models.predictor(), partial(once, (key, span, "predictor"), finish))

    def _policy(self, run: Run, models: Models) -> GainPolicy:
        trainer = _LookaheadTrainer(run, self.settings, models)
        return trainer.guided(trainer.fit()[0])
