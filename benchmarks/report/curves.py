"""Quality against spend, and calibration, with their uncertainty."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np

from acqenv.episode.replay import Replay
from acqenv.problem.prices import MICRO
from acqenv.scoring.intervals import Interval, mean_interval, of_rows
from agents import Acquirer
from agents.serving.levels import levels
from benchmarks.report.comparison import POLICY, Comparison
from benchmarks.report.judge import Point

_CAPS = 8
_LEVELS = 13
_BINS = 10
_LINE_WORK = 3e10  # the multiplications in exact gains that one point of a line may take
_LEAST_ROWS = 500


class Curve(NamedTuple):
    """The same policy at other levels of spending."""

    capped: list[Point]  # under lower caps
    swept: list[Point]  # at other cost weights or with other numbers of tests, if it has any
    n_rows: int


def quality_curve(found: Comparison) -> Curve:
    """Score on the test rows, or to save time on the first of them."""
    model, result = found.model, found.played[POLICY].result
    # Caps are bills that the policy really runs up, so that each one buys more than the one before.
    ladder = np.unique(_running_bills(model, result))[:-1]
    caps = np.unique(np.quantile(ladder, np.linspace(0, 1, _CAPS), method="nearest")) if len(ladder) else ladder
    n = found.rows_within(_LINE_WORK, _LEAST_ROWS, len(result.state))
    judge, places = found.judge.of(slice(n)), range(len(levels(model, _LEVELS)))

    def at(place: int, own: Acquirer) -> Acquirer:  # each refit has levels of its own
        changes = levels(own, _LEVELS)
        return changes[round(place * (len(changes) - 1) / max(places[-1], 1))](own) if changes else own

    swept = [judge.point(found.replay(n, partial(at, place))) for place in places]
    return Curve([judge.point(found.replay(n, budget=cap)) for cap in caps], swept, n)


def _running_bills(model: Acquirer, result: Replay) -> list[float]:
    prices, bills = model.schema.prices, []
    for row in range(min(len(result.state), 200)):
        order = result.state.order(row)
        for n in range(1, len(order) + 1):
            bills.append(prices.micro_bill_of(order[:n]) / MICRO)
    return [bill for bill in bills if bill <= model.highest_budget]


class Bin(NamedTuple):
    """Rows with similar predicted probabilities."""

    predicted: float
    observed: Interval
    n_rows: int


def reliability(probabilities: np.ndarray, happened: np.ndarray, groups: np.ndarray | None = None) -> list[Bin]:
    """How often an event happened, or the mean of a number, by its prediction, in bins of about equal size."""
    n_bins = int(np.clip(len(happened) // 15, 1, _BINS))
    edges = np.unique(np.quantile(probabilities, np.arange(1, n_bins) / n_bins))
    index = np.searchsorted(edges, probabilities)
    bins = (index == k for k in np.unique(index))
    return [
        Bin(float(probabilities[rows].mean()), mean_interval(happened[rows], of_rows(groups, rows)), int(rows.sum()))
        for rows in bins
    ]
