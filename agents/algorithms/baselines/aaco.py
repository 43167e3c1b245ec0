"""AACO (Valancius et al. 2024): plan with the training rows that are nearest on what has been seen.

Sampled sets of further tests are scored by those rows' loss plus the sets' cost. If the empty set wins the policy
stops; otherwise it buys the most useful test of the winning set and plans again. It keeps the training rows.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from acqenv import Predictor
from acqenv.episode.policies import ScoringPolicy
from acqenv.episode.prediction import merits_adding
from acqenv.episode.rules import Rules
from acqenv.episode.state import State
from acqenv.problem.prices import MICRO, PriceList
from acqenv.problem.schema import Schema
from agents.training.run import Run
from agents.training.settings import PredictorChoice, ShortlistSettings
from agents.training.shortlist import ShortlistingAgent
from generative.data.masks import random_masks
from generative.data.rows import Rows, at_most, slices
from generative.fitting.checkpoints import Checkpoints
from generative.fitting.weights import Arrays, Saved

_CHUNK_CELLS = 2**22
_MOST_ADDED = 10  # tests in a sampled set
_USEFULNESS_MASKS = 4
_MOST_WORK = 2.5e9  # multiplications in one step of one case


@dataclass(frozen=True, kw_only=True)
class AacoSettings(PredictorChoice, ShortlistSettings):
    """Settings of ``aaco``."""

    n_neighbours: tuple[int, ...] = (15, 50, 150)  # the validation rows choose among those that are quick enough
    n_sets: int = 100  # sampled at each step, beside every single test
    max_rows: int = 2000  # training rows kept
    n_val_rows: int = 300
    positive = ("n_sets", "max_rows", "n_val_rows")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.n_neighbours:
            raise ValueError("AacoSettings.n_neighbours must hold at least one number.")


@dataclass(eq=False)
class AacoPolicy(ScoringPolicy):
    """Scores a test by the best sampled set that holds it."""

    holds_rows = True
    heeds_prices = True

    schema: Schema
    predictor: Predictor
    rows: Rows
    draws: np.ndarray  # (n_sets, n_tests): each sampled set takes the legal tests with the highest draws
    n_neighbours: int
    cost_weight: float = 0.0

    def scores(self, state: State, rules: Rules) -> np.ndarray:
        """Cases that have seen the same features, with the same options left, share their sets and predictions."""
        keys = np.column_stack([state.observed, state.legal, state.fees_paid, state.micro_left])
        groups, scores = np.unique(keys, axis=0, return_inverse=True)[1].ravel(), np.zeros(state.legal.shape)
        for members in np.split(np.argsort(groups, kind="stable"), np.bincount(groups).cumsum()[:-1]):
            if (legal := state.legal[(first := members[0]), :-1]).any():
                sets, bills = self._sets(rules.schema.prices, legal, state.fees_paid[first], state.micro_left[first])
                worth = self._merits(state.values[members], state.observed[first], sets) - self.cost_weight * bills
                scores[members] = _rank(worth, sets, np.flatnonzero(legal))
        return scores

    def _sets(
        self, prices: PriceList, legal: np.ndarray, fees_paid: np.ndarray, left: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The empty set, each legal test alone, and the affordable sampled sets; and their bills."""
        n = len(self.draws)
        ranked = np.argsort(np.where(legal, -self.draws, np.inf), axis=1)[:, : min(legal.sum(), _MOST_ADDED)]
        sizes, sampled = 2 + np.arange(n) % (_MOST_ADDED - 1), np.zeros(self.draws.shape, dtype=bool)
        for tests in ranked.T:
            grown = sampled | (np.arange(len(legal)) == tests[:, None])
            fits = (prices.micro_bill(grown, fees_paid) <= left) & (sampled.sum(axis=1) < sizes)
            sampled[fits] = grown[fits]
        singles = np.arange(len(legal)) == np.flatnonzero(legal)[:, None]
        distinct = {row.tobytes(): row for row in sampled[sampled.sum(axis=1) > 1]}
        sets = np.vstack([np.zeros_like(legal), singles, *distinct.values()])
        return sets, prices.micro_bill(sets, fees_paid) / MICRO

    def _merits(self, values: np.ndarray, observed: np.ndarray, sets: np.ndarray) -> np.ndarray:
        """(B, M): the mean merit of each case's neighbours, with the observed features and each set revealed."""
        chunks = slices(len(values), _CHUNK_CELLS // len(self.rows))
        near = np.concatenate([self._near(values[chunk], observed) for chunk in chunks])
        used = near.any(axis=0)
        rows, additions = self.rows[used], self.schema.prices.features_in(sets)
        merits = merits_adding(
            self.predictor, self.schema, rows.values, rows.targets, observed & rows.present, additions
        )
        return near[:, used] @ merits / near.sum(axis=1, keepdims=True)

    def _near(self, values: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """(B, n_rows) bool: the nearest rows, and all that tie with the last of them."""
        distances = np.zeros((len(values), len(self.rows)), dtype=np.float32)
        for column in np.flatnonzero(observed).tolist():
            own, theirs = values[:, column, None], self.rows.values[:, column]
            if self.schema.columns.cardinalities[column]:
                distances += np.where(np.isnan(theirs), 1, 2 * (own != theirs))
            else:  # a gap counts as a standard normal value
                distances += np.square(own - np.nan_to_num(theirs)) + np.isnan(theirs)
        last = min(self.n_neighbours, len(self.rows)) - 1
        return distances <= np.partition(distances, last, axis=1)[:, last, None]

    def state(self) -> Saved:
        """JSON data and arrays for :meth:`restore`."""
        arrays = {"values": self.rows.values, "targets": self.rows.targets, "draws": self.draws}
        return {"n_neighbours": self.n_neighbours, "cost_weight": self.cost_weight}, arrays

    @classmethod
    def restore(cls, config: dict[str, Any], arrays: Arrays, schema: Schema, predictor: Predictor) -> Self:
        """Undo :meth:`state`."""
        return cls(schema, predictor, Rows(arrays["values"], arrays["targets"]), arrays["draws"], **config)


def _rank(worth: np.ndarray, sets: np.ndarray, legal: np.ndarray) -> np.ndarray:
    """Scores from the sets' worth (B, M). Among the tests of one set, the most useful alone comes first."""
    scores = np.zeros((len(worth), sets.shape[1] + 1))
    for position, test in enumerate(legal.tolist(), 1):
        gain = worth[:, sets[:, test]].max(axis=1) - worth[:, 0]
        scores[:, test] = gain + 1e-6 * (worth[:, position] - worth[:, 0])
    return 10 * scores / np.maximum(np.abs(worth[:, :1]), 1e-6)


class Aaco(ShortlistingAgent[AacoSettings]):
    """Plans with the nearest training rows, which the saved model then holds (AACO)."""

    settings_class = AacoSettings
    restore = AacoPolicy.restore
    takes = ("outages",)

    def fit(self, run: Run) -> tuple[AacoPolicy, Predictor]:
        """Train, and return the policy with its predictor."""
        task, settings, rng = run.task, self.settings, np.random.default_rng(run.policy_seed)
        predictor, rows = run.models(settings).predictor(), at_most(settings.max_rows, task.train, rng)
        # A hundred uniform sets would miss the good ones, so tests are drawn in proportion to their usefulness.
        draws = np.log(_usefulness(run, predictor, rows, rng)) + rng.gumbel(size=(settings.n_sets, len(task.tests)))
        sizes = sorted({min(k, len(rows)) for k in settings.n_neighbours})
        work = getattr(predictor, "work", 0) * (settings.n_sets + len(task.tests))
        policies = [
            AacoPolicy(task.schema, predictor, rows, draws, size, run.terms.cost_weight)
            for size in sizes
            if size == sizes[0] or size * work <= _MOST_WORK
        ]
        return _best(run, policies, settings.n_val_rows), predictor


def _best(run: Run, policies: list[AacoPolicy], n_rows: int) -> AacoPolicy:
    """By the validation rows, in the middle of a range of budgets: only cases with the same budget share their work."""
    if len(policies) == 1:
        return policies[0]
    if len(budgets := run.task.prices.budget_range(run.terms.budget)) > 1:
        run = run.under(budget=budgets[len(budgets) // 2] / MICRO)
    holdout, checkpoints = run.holdout(most_rows=n_rows), Checkpoints[AacoPolicy]()
    with run.monitor.stage("neighbours", len(policies)) as log:
        for done, policy in enumerate(policies, 1):
            checkpoints.add(policy, holdout.returns(policy, policy.predictor))
            log(done, val_return=checkpoints.best_score)
    return checkpoints.best()


def _usefulness(run: Run, predictor: Predictor, rows: Rows, rng: np.random.Generator) -> np.ndarray:
    """(n_tests,): the mean gain of each test over random masks, with a floor so that each can be drawn."""
    prices, gains = run.task.prices, []
    for _ in range(_USEFULNESS_MASKS):
        observed = random_masks(rows.present, rng.random, np.where(prices.known, 0, 1 - rng.random((len(rows), 1)) / 2))
        additions = np.pad(prices.reveals, ((1, 0), (0, 0)))
        merits = merits_adding(predictor, run.task.schema, rows.values, rows.targets, observed, additions).mean(axis=0)
        gains.append(merits[1:] - merits[0])
    useful = np.maximum(np.mean(gains, axis=0), 0)
    return useful + 0.1 * useful.mean() + 1e-12
