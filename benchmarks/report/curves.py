"""Quality against spend, and calibration, with their uncertainty."""

from __future__ import annotations

import dataclasses
import math
from typing import NamedTuple

import numpy as np

from acqenv import Predictor, Task
from acqenv.episode.replay import Replay
from acqenv.problem.encoding import Target
from acqenv.problem.prices import MICRO
from acqenv.scoring.intervals import Interval, mean_interval, of_rows
from acqenv.scoring.metrics import main_intervals
from agents import Acquirer
from agents.training.spending import levels
from benchmarks.report.summary import Yardstick

_CAPS = 8
_LEVELS = 13
_BINS = 10
_LINE_WORK = 3e10  # the multiplications in exact gains that one point of a line may take
_LEAST_ROWS = 500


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
    swept: list[Point]  # the same model at its other levels of spending, if it has any
    n_line_rows: int  # behind `capped` and `swept`
    ends: dict[str, Replay]  # of buying everything and nothing


def quality_curve(model: Acquirer, task: Task, result: Replay, predictor: Predictor | None = None) -> Curve:
    """Score on the test rows, where `result` is the model's own replay. `predictor` answers for the yardsticks."""
    rows, groups = task.test, task.groups.get("test")

    def yardstick(buys: bool) -> Replay:
        fixed = dataclasses.replace(model, policy=Yardstick(task.schema, buys), allow_stop=True)
        fixed.predictor = predictor or model.predictor
        return fixed.replay(rows.values, math.inf)

    # Caps are bills that the policy really runs up, so that each one buys more than the one before.
    ladder = np.unique(_running_bills(model, result))[:-1]
    caps = np.unique(np.quantile(ladder, np.linspace(0, 1, _CAPS), method="nearest")) if len(ladder) else ladder
    ends = (yardstick(False), result, yardstick(True))
    nothing, policy, everything = (point_of(task.target, one, rows.targets, groups) for one in ends)
    work = (1 + result.state.n_attempted.mean()) * getattr(model.policy, "work", 0)
    few = rows[: max(_LEAST_ROWS, int(_LINE_WORK / max(work, 1)))]
    truth = (few.targets, of_rows(groups, slice(len(few))))
    capped = [point_of(task.target, model.replay(few.values, cap), *truth) for cap in caps]
    others = (others := levels(model))[:: -(-len(others) // _LEVELS) or 1]
    swept = [point_of(task.target, other.replay(few.values), *truth) for other in others]
    return Curve(
        nothing, capped, policy, everything, swept, len(few), {"buying everything": ends[2], "buying nothing": ends[0]}
    )


def _running_bills(model: Acquirer, result: Replay) -> list[float]:
    prices, bills = model.schema.prices, []
    for row in range(min(len(result.state), 200)):
        order = result.state.order(row)
        for n in range(1, len(order) + 1):
            bills.append(prices.micro_bill_of(order[:n]) / MICRO)
    return [bill for bill in bills if bill <= model.highest_budget]


def point_of(target: Target, result: Replay, targets: np.ndarray, groups: np.ndarray | None = None) -> Point:
    """A replay's bill and quality. Accuracy says little where error costs or a threshold choose the answers."""
    quality = main_intervals(target, result.predictions, targets, groups)
    if target.error_costs is not None:
        costs = target.objective.total_cost(result.predictions, targets, result.state.spent)
        quality = {"total cost": mean_interval(costs, groups)} | quality
    if len(quality) > 1 and (target.error_costs is not None or target.decision.threshold is not None):
        del quality["accuracy"]
    return Point(mean_interval(result.state.spent, groups), quality)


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
