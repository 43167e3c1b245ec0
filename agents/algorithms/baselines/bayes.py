"""The near-optimal policy on Cube, from the true model: the yardstick for regret.

Each informative feature is quantised by its distance to the values at which some class puts it. Dynamic programming
over (features seen, their bins) then maximises the terminal return, or at a cost weight of 0 the accuracy, and the
exact posterior predicts. Quantising loses a little, so another agent can come out ahead by a hair.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any, Self

import numpy as np

from acqenv import Predictor, Task
from acqenv.episode.policies import ScoringPolicy
from acqenv.episode.rules import Rules
from acqenv.episode.state import State
from acqenv.models.cube_posterior import CubePosterior
from acqenv.problem.schema import Schema
from agents.training.agent import BuiltInAgent
from agents.training.run import Run
from generative.fitting.weights import Arrays, Saved

_RINGS = (1.7, 2.6)  # bins end at these distances from a class's value, in its standard deviations
_TIE_BREAK = 0.05  # the weight of the merit beside the accuracy
_KEPT_TABLES = 10  # one per budget, of up to 32 MB

Tables = dict[tuple[int, ...], np.ndarray]


@dataclass(frozen=True)
class BayesSettings:
    """``bayes`` has no settings."""


class BayesPolicy(ScoringPolicy):
    """Scores actions by their expected return. It solves the problem for a budget when it first meets it."""

    def __init__(self, schema: Schema, truth: CubePosterior, cost_weight: float) -> None:
        super().__init__(schema)
        self._truth, self._cost_weight = truth, cost_weight
        self._informative = np.flatnonzero(np.ptp(truth.mean, axis=0)).tolist()
        self._solved: dict[int, Tables] = {}

    def scores(self, state: State, rules: Rules) -> np.ndarray:
        """The expected return from here on. Features that tell nothing rank last."""
        raw, left = self._truth.raw(state.values), rules.share_left(state) * self.schema.prices.total
        cases = np.column_stack([state.observed[:, self._informative], np.floor(left + 1e-3)]).astype(int)
        kinds, index = np.unique(cases, axis=0, return_inverse=True)
        scores = np.full(state.legal.shape, -10.0)
        for kind, (*has, n_left) in enumerate(kinds.tolist()):
            rows, seen = np.flatnonzero(index == kind), tuple(np.compress(has, self._informative).tolist())
            tables = self._tables(min(len(seen) + n_left, len(self._informative)))
            bins, joint = tuple(self._bins(j, raw[rows, j]) for j in seen), np.full((len(rows), 8), 1 / 8)
            for j, column in zip(seen, bins, strict=True):
                joint *= self._chances[j][column]
            chance = joint.sum(axis=1)
            scores[rows, -1] = self._stop_value(joint.T) / chance
            for j in set(self._informative) - set(seen) if n_left else ():
                grown = tuple(sorted((*seen, j)))
                after = np.moveaxis(tables[grown], grown.index(j), -1)[bins].sum(axis=-1)
                scores[rows, j] = after / chance - self._cost_weight
        return 20 * scores

    def _tables(self, most: int) -> Tables:
        """For each set of at most `most` features: over its bins, their chance times the best return from there."""
        if most not in self._solved:
            if len(self._solved) >= _KEPT_TABLES:
                self._solved.pop(next(iter(self._solved)))
            tables: Tables = {}
            for seen in (one for size in range(most, -1, -1) for one in combinations(self._informative, size)):
                joint = np.full(8, 1 / 8, dtype=np.float32)
                for j in seen:
                    joint = joint[..., None] * self._chances[j].T.reshape(8, *[1] * (joint.ndim - 1), -1)
                best, cost = self._stop_value(joint), self._cost_weight * joint.sum(axis=0)
                for j in set(self._informative) - set(seen) if len(seen) < most else ():
                    grown = tuple(sorted((*seen, j)))
                    best = np.maximum(best, tables[grown].sum(axis=grown.index(j)) - cost)
                tables[seen] = best
            self._solved[most] = tables
        return self._solved[most]

    def _stop_value(self, joint: np.ndarray) -> np.ndarray:
        """From p(class, bins), with the class first: p(bins) times the expected worth of answering now."""
        merit = (joint * np.log((joint + 1e-37) / (joint.sum(axis=0) + 1e-37))).sum(axis=0)
        return merit if self._cost_weight else joint.max(axis=0) + _TIE_BREAK * merit

    def _bins(self, feature: int, x: np.ndarray) -> np.ndarray:
        """Bin 0 is far from every class's value. Each such value has a bin per ring around it."""
        mean, std = self._truth.mean[:, feature], self._truth.std[:, feature]
        special = mean != np.median(mean)
        centres = np.unique(mean[special])
        distances = np.abs(x[:, None] - centres) / std[special][0]
        ring = np.searchsorted(_RINGS, distances.min(axis=1))
        return np.where(ring == len(_RINGS), 0, 1 + len(_RINGS) * distances.argmin(axis=1) + ring)

    @cached_property
    def _chances(self) -> dict[int, np.ndarray]:
        """Per feature, (n_bins, 8): the chance of each bin in each class, from a fine grid of quantiles."""
        from scipy.special import ndtri

        z, chances = ndtri((np.arange(20_000) + 0.5) / 20_000), {}
        for j in self._informative:
            mean, std = self._truth.mean[:, j], self._truth.std[:, j]
            n_bins = 1 + len(_RINGS) * (len(np.unique(mean)) - 1)
            counts = [np.bincount(self._bins(j, m + s * z), minlength=n_bins) for m, s in zip(mean, std, strict=True)]
            chances[j] = np.maximum(np.array(counts).T / len(z), 1e-5).astype(np.float32)
        return chances

    def state(self) -> Saved:
        """JSON data and arrays for :meth:`restore`."""
        return {"cost_weight": self._cost_weight}, self._truth.arrays

    @classmethod
    def restore(cls, config: dict[str, Any], arrays: Arrays, schema: Schema, predictor: Predictor) -> Self:
        """Undo :meth:`state`."""
        return cls(schema, CubePosterior(arrays), **config)


class Bayes(BuiltInAgent[BayesSettings]):
    """Near-optimal on Cube, by dynamic programming on its true model."""

    settings_class = BayesSettings
    restore = BayesPolicy.restore

    @staticmethod
    def why_not(task: Task) -> str | None:
        """Why this agent does not apply to `task`, or None."""
        reason = CubePosterior.why_not(task)
        if reason is None and task.prices.has_rules:
            reason = "It cannot plan with requirements or overlapping panels."
        return reason and f"The agent 'bayes' does not apply. {reason}"

    def fit(self, run: Run) -> tuple[BayesPolicy, Predictor]:
        """Return the policy with its predictor. No row is read."""
        truth = CubePosterior.of(run.task)
        predictor = truth if run.predictor is None else run.models().predictor()
        return BayesPolicy(run.task.schema, truth, run.terms.cost_weight), predictor
