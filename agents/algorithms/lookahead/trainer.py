"""Train the network of ``lookahead``.

A training row holds every value, so one state can try several purchases on the same row and compare them with little
noise. Each round branches the policy's favourite tests and a few random ones, plays every branch on with the current
policy, and regresses the gain network on what each branch earned over stopping. That is policy iteration with Monte
Carlo returns: the network's own estimate enters a target only where a branch outlasts the horizon.

The first rounds teach the exact one-step gains of a mixture of histograms, unless the branches can be played in a
generator that is known exactly and predicts better.

The network reads the predictor's output, the budget left and the cost weight, and each episode draws its own.
"""

from __future__ import annotations

import dataclasses
from collections import deque

import numpy as np

from acqenv import Task
from acqenv.envs.sources import RowSource
from acqenv.models.choice import Models
from acqenv.problem.prices import MICRO
from agents.algorithms.lookahead.settings import PlanningSettings, cost_weight_range
from agents.policies.gain import Inputs
from agents.policies.one_step import OneStepGains
from agents.training.gains.training import GainSettings, GainTrainer, Lanes
from agents.training.run import Run
from generative.frozen import FrozenModel
from generative.protocols import Sampler

_STEP_WORK = 300_000  # where a step takes more multiplications than this, fewer episodes run side by side
_GREEDY_SHARE = 0.1  # of the rounds, which look one step ahead
_OWN_SHARE = 0.6  # of the episodes, which have the budget and cost weight asked for
_MOST_TYPICAL_TESTS = 16  # budgets drawn at random go up to this many; a higher one binds as little as none


def _sized(settings: PlanningSettings, task: Task, predictor_work: int) -> GainSettings:
    """The settings of the loop, with fewer episodes where a step is slow."""
    share = _STEP_WORK / (50_000 + 500 * task.layout.size + predictor_work)
    own = {name: getattr(settings, name) for name in ("n_rounds", "hidden", "learning_rate")}
    n_envs = max(int(np.clip(share, 0.2, 1) * settings.n_envs), 6)
    return GainSettings(**own, n_envs=n_envs, n_minibatches=6, common_weight=0.2, n_checks=5)


class LookaheadTrainer(GainTrainer):
    """Teaches the gain network what each purchase earns when the policy plays on after it."""

    def __init__(self, run: Run, settings: PlanningSettings, models: Models) -> None:
        predictor, candidates = models.quick_predictor(), models.candidates
        run = dataclasses.replace(run, task=candidates.folds[0])
        super().__init__(run, _sized(settings, run.task, getattr(predictor, "work", 0)), predictor)
        generator, is_joint = run.generator, isinstance(predictor, FrozenModel) and isinstance(predictor, Sampler)
        if generator is None and models.is_auto:
            generator = candidates.selection.best_that(Sampler)
        elif generator is None and is_joint:
            generator = predictor
        sampling = Models(run.task, predictor, generator, device=run.device, candidates=candidates)
        # If the generator is also the predictor, the predictor's expectations are exact on its samples.
        exact = is_joint and predictor is sampling.generator()
        self._belief_weight, self.may_overfit = 1.0 if exact else 0.5, not exact
        if exact and self.settings.n_envs == settings.n_envs:  # quick steps, and rows that never run out
            self.settings = dataclasses.replace(self.settings, n_rounds=round(1.5 * settings.n_rounds))
        real_fraction = 0.0 if exact else 1.0 if generator is None else settings.real_fraction
        self._source = RowSource(run.task, sampling, "train", "pvae", real_fraction, "predictor")
        # Where cases may be referred it begins as a keen buyer, or it might never find two tests that pay together.
        curiosity = float(run.task.target.referral_cost is not None)
        one_step = OneStepGains(models.of_outcomes(0), settings.accuracy_weight, curiosity=curiosity)
        self._one_step = None if exact and not curiosity else one_step
        self._plan = settings
        self._interactions = candidates.masks.interactions @ run.task.prices.reveals.T
        self._buffer: deque[tuple[Inputs, np.ndarray, np.ndarray]] = deque(maxlen=settings.n_rounds // 5 + 1)
        self._queue, self._rounds = self._source.draw(1, self.rng)[:2], 0

    def shuffled(self, legal: np.ndarray) -> np.ndarray:
        """In half the episodes, the tests of one interaction come first. Chance alone would rarely buy all."""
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
        low, high = cost_weight_range(self.run)
        other, kind = rng.random(n) >= _OWN_SHARE, rng.random(n)
        budgets = np.where(other, np.where(kind < 0.6, prices.micro_total, prices.round_budgets(caps)), budgets)
        return budgets, np.where(other, np.where(kind < 0.7, low * (high / low) ** rng.random(n), 0), weights)

    def teach(self, lanes: Lanes, predictions: np.ndarray, actions: np.ndarray) -> None:
        settings, self._rounds = self._plan, self._rounds + 1
        is_early = self._rounds <= _GREEDY_SHARE * settings.n_rounds
        if is_early and self._one_step is not None:
            gains = self._one_step.gains(lanes.state, self.rules, lanes.cost_weights, self.task.schema)
            weights = lanes.state.legal[:, :-1] / np.float32(self.rules.stop)
        else:
            n_branches, horizon = (3 * settings.n_branches, 0) if is_early else (settings.n_branches, settings.horizon)
            owners, tests, favourite = self._branches(lanes, predictions, n_branches)
            gains, weights = np.zeros((2, len(actions), self.rules.stop), dtype=np.float32)
            if len(owners):
                worth = self._play_out(self.step(lanes[owners], tests), horizon)
                gains[owners, tests] = worth - self._worth(lanes, predictions)[owners]
                weights[owners, tests] = np.where(favourite, 1, 0.3) / np.bincount(owners)[owners]
        self._buffer.append((self.inputs(lanes, predictions), gains, weights))
        earlier = self.rng.integers(len(self._buffer), size=self.settings.n_minibatches - 1)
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
        returns, running = np.zeros(len(lanes.targets)), np.arange(len(lanes.targets))
        spent = lanes.state.spent
        for depth in range(horizon + 1):
            predictions = self.predict(lanes.state)
            costs = lanes.cost_weights * (lanes.state.spent - spent[running])
            returns[running] = self._worth(lanes, predictions) - costs
            if not horizon or not (open_ := ~lanes.state.done).any():
                break
            lanes, running, predictions = lanes[open_], running[open_], predictions[open_]
            scores = self.scores(lanes, predictions)
            if depth == horizon:
                returns[running] += scores.max(axis=1) / self.policy.sharpness(lanes.state, predictions)
                break
            actions = scores.argmax(axis=1)
            if not (buying := actions < self.rules.stop).any():
                break
            lanes, running = self.step(lanes[buying], actions[buying]), running[buying]
        return returns

    def _worth(self, lanes: Lanes, predictions: np.ndarray) -> np.ndarray:
        """What answering now is worth.

        With no cost weight there is no rate between merit and money, and what is wanted is right answers. The policy
        with the best log-probability gives up a point of accuracy on Cube, so there a right answer counts as well.
        """
        objective, settings = self.task.schema.objective(lanes.state.values), self._plan
        merit = objective.merit(predictions, lanes.targets)
        if not objective.n_classes:
            return merit
        bonus = settings.accuracy_weight * (lanes.cost_weights == 0)
        labelled = merit + bonus * objective.quality(predictions, lanes.targets)
        believed = objective.expected_merit(predictions) + bonus * objective.expected_quality(predictions)
        return labelled + self._belief_weight * (believed - labelled)
