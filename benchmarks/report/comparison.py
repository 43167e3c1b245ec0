"""A policy beside other ways to buy, on the same test rows and by the measure that its user cares about."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from acqenv import Task
from acqenv.episode.replay import Replay
from acqenv.episode.summary import show
from acqenv.problem.encoding import Target
from acqenv.problem.names import Names
from acqenv.problem.schema import Schema
from acqenv.scoring.intervals import Error, Interval, interval, mean_interval, of_rows, resampled
from acqenv.scoring.metrics import main_measure, rate_intervals, rate_rows, rates
from agents import Acquirer

_MOST_TESTS, _WORTH_ROWS, _WORTH_WORK = 15, 2000, 1e10
_MOST_GROUPS, _BANDS = 12, 4
_RESAMPLES = 100
_OTHER_RATE = {"sensitivity": "specificity", "specificity": "sensitivity"}


class Line(NamedTuple):
    """One way to buy, and how far the policy is ahead of it, paired over the rows."""

    name: str
    spent: Interval
    score: Interval
    extra_spent: Interval
    ahead: Interval  # the policy's score less this one's


class Judge:
    """Scores replays of the test rows. Under a guarantee, all others are held to the rate that the policy reaches."""

    def __init__(self, model: Acquirer, targets: np.ndarray, result: Replay, groups: np.ndarray | None = None) -> None:
        self._schema, self._targets, self._own, target = model.schema, targets, result, model.schema.target
        self._groups, measure = groups, model.guarantee and model.guarantee.measure
        self.guaranteed = measure if measure in _OTHER_RATE else None
        if len(np.unique(targets == target.decision.positive)) < 2:
            self.guaranteed = None
        self.is_money, plain = target.error_costs is not None, main_measure(target, result.predictions, targets)[0]
        self.measure = "total cost" if self.is_money else _OTHER_RATE[self.guaranteed] if self.guaranteed else plain
        self.lower_is_better = self.is_money or not target.n_classes

    def schema_for(self, predictions: np.ndarray, rows: Any = slice(None)) -> Schema:
        """The model's schema, with the threshold at which `predictions` reach the policy's rate on these rows."""
        if self.guaranteed is None or predictions is self._own.predictions:
            return self._schema
        target, targets, finds = self._schema.target, self._targets[rows], self.guaranteed == "sensitivity"
        n_right = max(rates(target, self._own.predictions[rows], targets)[self.guaranteed].sum(), 1)
        scores = predictions[rows, target.decision.positive].astype(np.float64)
        scores = np.sort(scores[(targets == target.decision.positive) == finds])
        return self._schema.deciding(
            threshold=float(scores[-n_right] if finds else np.nextafter(scores[n_right - 1], 2))
        )

    def by_row(self, result: Replay, rows: Any = slice(None)) -> np.ndarray:
        """Each counted row's part in the measure."""
        target: Target = self.schema_for(result.predictions, rows).target
        predictions, targets = result.predictions[rows], self._targets[rows]
        if self.is_money:
            return target.objective.total_cost(predictions, targets, result.state.spent[rows])
        return (
            rates(target, predictions, targets)[self.measure]
            if self.guaranteed
            else main_measure(target, predictions, targets)[1]
        )

    def line(self, name: str, result: Replay) -> Line:
        """Score one replay."""

        def lead(rows: Any = slice(None)) -> np.ndarray:
            return self.by_row(self._own, rows).astype(float) - self.by_row(result, rows)

        target, spent, groups = self._schema.target, result.state.spent, self._groups
        counted = rate_rows(target, result.predictions, self._targets)[1].get(self.measure, slice(None))
        ahead = mean_interval(lead(), of_rows(groups, counted))
        if self.guaranteed:  # the other's threshold is itself estimated from these rows, so they are drawn again
            rng, is_positive = np.random.default_rng(0), self._targets == target.decision.positive
            samples = (resampled(is_positive, groups, rng) for _ in range(_RESAMPLES))
            draws = [lead(rows).mean() for rows in samples if np.ptp(is_positive[rows].astype(int))]
            n = min(len(draws), len(spent) if groups is None else len(np.unique(groups)))
            ahead = interval(ahead.value, [Error(float(np.var(draws, ddof=1)), n)])
        score = mean_interval(self.by_row(result), of_rows(groups, counted))
        return Line(
            name, mean_interval(spent, groups), score, mean_interval(self._own.state.spent - spent, groups), ahead
        )

    def verdict(self, line: Line) -> str:
        """Whether the policy is "better", "worse" or "not clearly different"."""
        if line.ahead.low <= 0 <= line.ahead.high:
            return "not clearly different"
        return "better" if (line.ahead.value < 0) == self.lower_is_better else "worse"


def worth_of_tests(model: Acquirer, task: Task, result: Replay) -> dict[int, Line]:
    """For the tests that are bought most: the policy beside itself when that test cannot be had."""
    use = result.state.attempted.mean(axis=0)
    work = (1 + result.state.n_attempted.mean()) * getattr(model.policy, "work", 0)
    rows = task.test[: int(np.clip(_WORTH_WORK / max(work, 1), 300, _WORTH_ROWS))]
    judge = Judge(model, rows.targets, model.replay(rows.values), of_rows(task.groups.get("test"), slice(len(rows))))
    tests = [test for test in np.argsort(-use, kind="stable")[:_MOST_TESTS].tolist() if use[test] >= 0.01]
    return {test: judge.line("", model.replay(rows.values, unavailable=[test])) for test in tests}


def subgroups(model: Acquirer, task: Task, result: Replay, by: str, least: int = 1) -> Iterator[dict[str, Any]]:
    """For each value or quartile of a column, if it has at `least` so many rows: their number, spend and scores."""
    target, labels = model.schema.target, subgroup_labels(task, by)
    for label in labels.cat.categories:
        if len(rows := np.flatnonzero(labels == label)) >= least:
            predictions, targets, spent = result.predictions[rows], task.test.targets[rows], result.state.spent[rows]
            name, own = main_measure(target, predictions, targets)
            found, groups = {"mean spend": spent, name: own}, of_rows(task.groups.get("test"), rows)
            if target.error_costs is not None:
                found["total cost"] = target.objective.total_cost(predictions, targets, spent)
            both = rate_intervals(target, predictions, targets, groups).items()
            scores = {name: mean_interval(own, groups) for name, own in found.items()}
            yield {"name": label, "n_rows": len(rows), "scores": scores | {k: v for k, v in both if k in _OTHER_RATE}}


def subgroup_labels(task: Task, by: str) -> pd.Series:
    """The subgroup of each test row, as categories. `by` is a feature, or another column of the user's table."""
    from acqenv.tables.learning import ColumnLearner
    from acqenv.tables.table import Table

    beside = pd.DataFrame() if task.test_table is None else task.test_table
    name = Names([*task.prices.features, *beside.columns]).require("by", by)
    if name in task.prices.features:
        feature, column = task.features[place := task.prices.features.index(name)], task.test.values[:, place]
        values = pd.Series([feature.decode(value) for value in column], dtype=object if feature.categories else float)
    else:
        learner = ColumnLearner(Table.of(beside[[name]], "The test rows"), name, guesses=False)
        values = pd.Series((own := learner.column().values)[learner.cells.codes], dtype=own.dtype)
    if values.dtype != object and values.nunique() > _MOST_GROUPS:
        bands = values.groupby(pd.qcut(values, _BANDS, labels=False, duplicates="drop"))
        low, high = (bands.transform(end) for end in ("min", "max"))
        labels = pd.Series([f"{show(a)} to {show(b)}" for a, b in zip(low, high, strict=True)])
    else:
        common = values.value_counts().index[:_MOST_GROUPS]
        labels = pd.Series([show(value) if value in common else "(other)" for value in values])
    labels = labels.mask(values.isna(), "(missing)")
    order = labels if values.dtype == object else labels[values.sort_values().index]
    return labels.astype(
        pd.CategoricalDtype(sorted(set(order)) if values.dtype == object else list(dict.fromkeys(order)))
    )
