"""Quality against spend, and calibration, with their uncertainty."""

from __future__ import annotations

import dataclasses
import math
from typing import NamedTuple

import numpy as np

from acqenv import Task
from acqenv.episode.replay import Replay
from acqenv.problem.encoding import Target
from acqenv.problem.prices import MICRO
from agents import Acquirer
from agents.training.spending import levels
from benchmarks.report.summary import Yardstick

N_RESAMPLES = 500
_CAPS = 8
_BINS = 10


class Interval(NamedTuple):
    """An estimate and the middle 95% of its bootstrap distribution."""

    value: float
    low: float
    high: float


class Point(NamedTuple):
    """One way to buy: its mean bill, and its quality by each measure."""

    spent: Interval
    quality: dict[str, Interval]


class Curve(NamedTuple):
    """A policy between its yardsticks, and the same policy under lower caps."""

    nothing: Point
    capped: list[Point]
    policy: Point
    everything: Point
    swept: list[Point]  # for a policy that takes any cost weight: from a high one down to 0


def quality_curve(model: Acquirer, task: Task, result: Replay) -> Curve:
    """Score on the test rows, where `result` is the model's own replay. Every point uses the same resamples."""
    rows = task.test

    def yardstick(buys: bool) -> Replay:
        return dataclasses.replace(model, policy=Yardstick(task.layout, buys), allow_stop=True).replay(
            rows.values, math.inf
        )

    # Caps are bills that the policy really runs up, so that each one buys more than the one before.
    ladder = np.unique(_running_bills(model, result))[:-1]
    caps = np.unique(np.quantile(ladder, np.linspace(0, 1, _CAPS), method="nearest")) if len(ladder) else ladder
    results = [yardstick(False), *(model.replay(rows.values, cap) for cap in caps), result, yardstick(True)]
    nothing, *capped, policy, everything = (_point(task.target, one, rows.targets) for one in results)
    others = levels(model)[::2] if model.cost_weight_range else []
    swept = [_point(task.target, other.replay(rows.values), rows.targets) for other in others]
    return Curve(nothing, capped, policy, everything, swept)


def _running_bills(model: Acquirer, result: Replay) -> list[float]:
    prices, bills = model.schema.prices, []
    for row in range(min(len(result.state), 200)):
        order = result.state.order(row)
        for n in range(1, len(order) + 1):
            bills.append(float(prices.micro_bill(np.isin(range(len(prices.tests)), order[:n]))) / MICRO)
    return [bill for bill in bills if bill <= model.highest_budget]


def _point(target: Target, result: Replay, targets: np.ndarray) -> Point:
    n, rng = len(targets), np.random.default_rng(0)
    measure = _Measures(target, result, targets)
    resamples = (np.bincount(rng.integers(n, size=n), minlength=n) for _ in range(N_RESAMPLES))
    draws, whole = [measure(counts) for counts in resamples], measure(np.ones(n))
    intervals = {
        name: Interval(value, *np.nanpercentile([draw[name] for draw in draws], [2.5, 97.5]))
        for name, value in whole.items()
        if not math.isnan(value)
    }
    return Point(intervals.pop("spent"), intervals)


class _Measures:
    """Scores a replay under row weights, which is all that a resample is. Sorting is done once."""

    def __init__(self, target: Target, result: Replay, targets: np.ndarray) -> None:
        self._means, self._targets, self._ranks = {"spent": result.state.spent}, targets, None
        if not target.n_classes:
            self._means["MAE"] = np.abs(target.decode(result.predictions) - target.decode(targets))
            return
        self._means["accuracy"] = target.objective.decide(result.predictions) == targets
        if target.n_classes == 2:
            self._ranks = np.unique(result.predictions[:, 1], return_inverse=True)[1]

    def __call__(self, counts: np.ndarray) -> dict[str, float]:
        scores = {name: float(values @ counts / counts.sum()) for name, values in self._means.items()}
        if self._ranks is not None:
            negative, positive = (np.bincount(self._ranks, counts * (self._targets == k)) for k in (0, 1))
            pairs = negative.sum() * positive.sum()
            scores["AUROC"] = float(positive @ (negative.cumsum() - negative / 2) / pairs) if pairs else math.nan
        elif "accuracy" in scores:
            sizes, hits = (
                np.bincount(self._targets, weights) for weights in (counts, counts * self._means["accuracy"])
            )
            scores["balanced accuracy"] = float(np.mean(hits[sizes > 0] / sizes[sizes > 0]))
        return scores


class Bin(NamedTuple):
    """Rows with similar predicted probabilities."""

    predicted: float
    observed: Interval  # a 95% Wilson interval
    n_rows: int


def reliability(probabilities: np.ndarray, happened: np.ndarray) -> list[Bin]:
    """How often an event happened, by its predicted probability, in bins of about equal size."""
    from scipy.stats import binomtest

    n_bins = int(np.clip(len(happened) // 15, 1, _BINS))
    edges = np.unique(np.quantile(probabilities, np.arange(1, n_bins) / n_bins))
    index, bins = np.searchsorted(edges, probabilities), []
    for members in (index == k for k in np.unique(index)):
        hits, n = int(happened[members].sum()), int(members.sum())
        bounds = binomtest(hits, n).proportion_ci(method="wilson")
        bins.append(Bin(float(probabilities[members].mean()), Interval(hits / n, bounds.low, bounds.high), n))
    return bins
