"""Score any way to buy on the same rows as a policy, by the measure that its user cares about."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from acqenv.episode.replay import Replay
from acqenv.episode.rules import Rules
from acqenv.problem.schema import Schema
from acqenv.scoring import intervals
from acqenv.scoring.intervals import Interval, mean_interval, of_rows, paired_interval
from acqenv.scoring.metrics import main_intervals, main_measure, rate_rows, rates
from agents import Acquirer

OTHER_RATE = {"sensitivity": "specificity", "specificity": "sensitivity"}
_RESAMPLES = 100
_SHARED_ROWS = 2**0.5  # times as wide


class Point(NamedTuple):
    """One way to buy: its mean bill, and its quality by the judge's measure and then by any other."""

    spent: Interval
    quality: dict[str, Interval]

    @property
    def score(self) -> Interval:
        """By the judge's measure."""
        return next(iter(self.quality.values()))


class Lead(NamedTuple):
    """The policy's figures less those of another way to buy, paired over the rows."""

    spent: Interval
    score: Interval
    is_same: bool  # no row scores differently


class Judge:
    """Under a guarantee, all others are held to the rate that the policy reaches. `result` is the policy's own."""

    def __init__(
        self,
        model: Acquirer,
        targets: np.ndarray,
        result: Replay,
        groups: np.ndarray | None,
        *,
        is_cross_validated: bool = False,
    ) -> None:
        self._is_cross_validated = is_cross_validated
        self._model, self._targets, self._own, self._groups = model, targets, result, groups
        target, promised = model.schema.target, model.guarantee.measure if model.guarantee else ""
        has_both = len(np.unique(targets == target.decision.positive)) == 2
        self.guaranteed = promised if promised in OTHER_RATE and has_both else None
        self.is_money, plain = target.error_costs is not None, main_measure(target, result.predictions, targets)[0]
        self.measure = "total cost" if self.is_money else OTHER_RATE[self.guaranteed] if self.guaranteed else plain
        self.lower_is_better = self.is_money or not target.n_classes
        self._counted = rate_rows(target, result.predictions, targets)[1].get(self.measure, slice(None))

    def of(self, rows: Any = slice(None), result: Replay | None = None) -> Judge:
        """A judge of some of the rows alone, or of another `result` of the policy's on them."""
        own = result or self._own._replace(state=self._own.state[rows], predictions=self._own.predictions[rows])
        groups = of_rows(self._groups, rows)
        return Judge(self._model, self._targets[rows], own, groups, is_cross_validated=self._is_cross_validated)

    def schema_for(self, result: Replay, rows: Any = slice(None)) -> Schema:
        """The model's schema, with the threshold at which `result` reaches the policy's rate on these rows."""
        schema, ours, theirs = self._model.schema, self._own.predictions[rows], result.predictions[rows]
        if self.guaranteed is None or np.array_equal(ours, theirs):
            return schema
        positive, targets, finds = (
            schema.target.decision.positive,
            self._targets[rows],
            self.guaranteed == "sensitivity",
        )
        n_right = max(rates(schema.target, ours, targets)[self.guaranteed].sum(), 1)
        scores = np.sort(theirs[(targets == positive) == finds, positive].astype(np.float64))
        return schema.deciding(threshold=float(scores[-n_right] if finds else np.nextafter(scores[n_right - 1], 2)))

    def point(self, result: Replay) -> Point:
        """Its bill and its quality. Accuracy is left out where error costs or a threshold choose the answers."""
        found = main_intervals(self.schema_for(result).target, result.predictions, self._targets, self._groups)
        score = mean_interval(self._by_row(result), of_rows(self._groups, self._counted))
        return Point(
            mean_interval(result.state.spent, self._groups), {self.measure: score, **dict([*found.items()][1:])}
        )

    def lead(self, result: Replay) -> Lead:
        """How far the policy is ahead of it."""
        ours, theirs, groups = self._by_row(self._own), self._by_row(result), of_rows(self._groups, self._counted)
        score = paired_interval(ours, theirs, groups)
        if self.guaranteed:  # the other's threshold is itself estimated from these rows, so they are drawn again
            rng, is_positive = np.random.default_rng(0), self._targets == self._model.schema.target.decision.positive
            samples = (intervals.resampled(is_positive, self._groups, rng) for _ in range(_RESAMPLES))
            mixed = (rows for rows in samples if is_positive[rows].any() and not is_positive[rows].all())
            draws = [self._by_row(self._own, rows).mean() - self._by_row(result, rows).mean() for rows in mixed]
            n = intervals.count_groups(len(ours), groups)
            errors = [intervals.Error(float(np.var(draws, ddof=1)), max(min(len(draws), n), 2))]
            score = intervals.interval(score.value, errors + [intervals.unseen_disagreement(n)] * (not self.is_money))
        if self._is_cross_validated:  # the refits share most of their rows, and so their luck (Nadeau and Bengio 2003)
            score = Interval(*(score.value + _SHARED_ROWS * (end - score.value) for end in score))
        spent = paired_interval(self._own.state.spent, result.state.spent, self._groups)
        return Lead(spent, score, np.array_equal(ours, theirs))

    def verdict(self, lead: Lead) -> str | None:
        """Whether the policy is "better" or "worse". None if the rows do not show it."""
        if lead.score.low <= 0 <= lead.score.high:
            return None
        return "better" if (lead.score.value < 0) == self.lower_is_better else "worse"

    def _by_row(self, result: Replay, rows: Any = slice(None)) -> np.ndarray:
        """Each counted row's part in the measure."""
        schema, predictions, targets = self.schema_for(result, rows), result.predictions[rows], self._targets[rows]
        if self.is_money:
            return Rules(schema, self._model.terms).total_cost(result.state[rows], predictions, targets)
        target = schema.target
        if self.guaranteed:
            return rates(target, predictions, targets)[self.measure]
        return main_measure(target, predictions, targets)[1]
