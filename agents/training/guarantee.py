"""A sensitivity, a specificity or an interval that holds on new cases.

Some training rows are set aside before anything is fitted. Once the policy and the predictor are final, they are played
on those rows, and an order statistic of the results gives the threshold or the width.
"""

from __future__ import annotations

import dataclasses
import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from acqenv import Task
from acqenv.episode.prediction import predict_whole
from acqenv.episode.summary import show
from acqenv.models.registry import fit_family
from acqenv.problem.prices import MICRO
from acqenv.problem.splits import split_rows
from acqenv.scoring.bounds import conformal_quantile, lower_bound, rows_needed
from agents.serving.acquirer import Acquirer
from agents.serving.intervals import Intervals
from generative import Rows

_SHARES = (0.25, 0.3, 0.35, 0.4, 0.45, 0.5)  # of the training rows; the first that gives enough is set aside
_MOST_ROWS = 5000  # or about this many that count, if that is fewer
_MOST_TILT = 30.0
_ROUNDING = 1e-5  # a probability's last digits differ between a batch and a live case
_N_BUDGETS = 12
_FLOOR = 0.25  # of the mean spread, which every case gets beside its own


@dataclass(frozen=True)
class Guarantee:
    """The arguments of :func:`agents.train` that ask for one."""

    positive: Any = None
    sensitivity: float | None = None
    specificity: float | None = None
    interval: float | None = None
    confidence: float = 0.95

    def __post_init__(self) -> None:
        for name in ("sensitivity", "specificity", "interval", "confidence"):
            value = getattr(self, name)
            if (value is not None or name == "confidence") and not (isinstance(value, Real) and 0 < float(value) < 1):
                raise ValueError(f"{name} must be a share above 0 and below 1, such as 0.9; got {value!r}.")
        if len(asked := [name for name in ("sensitivity", "specificity", "interval") if getattr(self, name)]) > 1:
            raise ValueError(f"Give either {asked[0]} or {asked[1]}, not both.")

    @property
    def rate(self) -> tuple[str, float] | None:
        """The name of the rate that is guaranteed, and its level."""
        return next(
            ((name, float(level)) for name in ("sensitivity", "specificity") if (level := getattr(self, name))), None
        )

    def set_aside(self, task: Task, seed: int, device: str = "cpu") -> tuple[Task, Rows | None]:
        """The task to train on, and the calibration rows, which are independent of each other."""
        target = task.target
        if self.interval and target.n_classes:
            raise ValueError(f"interval is for a numeric target, but {target.name!r} has classes.")
        if self.rate and self.positive is None:
            target.index_of(self.rate[0], (target.classes or [None])[0])
            raise ValueError(f"{self.rate[0]} needs positive= (--positive), the class that a test is meant to find.")
        if self.positive is not None:
            task = dataclasses.replace(
                task, schema=task.schema.deciding(positive=target.index_of("positive", self.positive))
            )
        if not (self.rate or self.interval):
            return task, None
        rows, counts = task.train, self._counts(task, task.train)
        groups = np.arange(len(rows)) if task.train_groups is None else task.train_groups
        needed = (
            rows_needed(self.rate[1], self.confidence)
            if self.rate
            else math.ceil(1 / (1 - (self.interval or 0)) - 1 - 1e-9)
        )
        for share in (min(_SHARES[0], max(_MOST_ROWS, needed) / max(counts.sum(), 1)), *_SHARES):
            rng = np.random.default_rng([seed, 1])
            parts = split_rows(rows.targets, target.n_classes > 0, ["test"], share, rng, groups)
            aside = rng.permutation(parts["val"][counts[parts["val"]]])
            aside = aside[np.unique(groups[aside], return_index=True)[1]]
            if len(aside) >= needed:
                kept = dataclasses.replace(task, train=rows[parts["train"]], groups={"train": groups[parts["train"]]})
                return self._tilted(kept, seed, device), rows[aside]
        raise ValueError(self._too_few(task, needed, len(np.unique(groups[counts]))))

    def calibrate(self, model: Acquirer, task: Task, rows: Rows, seed: int) -> Acquirer:
        """The model with its threshold or its intervals. `task` and `rows` are from :meth:`set_aside`."""
        if self.rate is None:
            model.intervals = _intervals(model, task, rows, float(self.interval or 0), seed)
            sentence = f"Its intervals hold the target in {100 * float(self.interval or 0):g}% of new cases"
        else:
            (name, level), positive = self.rate, task.target.decision.positive
            threshold = threshold_for(name, level, self.confidence, model.replay(rows.values).predictions[:, positive])
            record = {name: level, "confidence": self.confidence, "threshold": threshold, "n_rows": len(rows)}
            model = dataclasses.replace(model, schema=model.schema.deciding(threshold=threshold))
            model.details["guarantee"] = record
            sentence = (
                f"With {self.confidence:.0%} confidence its {name} on new cases is at least {100 * level:g}%: "
                f"it answers {show(self.positive)} from a probability of {threshold:.1%} on"
            )
        model.details["promise"] = f"{sentence}, as set on {len(rows):,} calibration rows."
        return model

    def _counts(self, task: Task, rows: Rows) -> np.ndarray:
        """Which rows the guarantee is about."""
        if self.rate is None:
            return np.ones(len(rows), dtype=bool)
        return (rows.targets == task.target.decision.positive) == (self.rate[0] == "sensitivity")

    def _tilted(self, task: Task, seed: int, device: str) -> Task:
        """Weigh the classes so that the policy spends on the cases near the threshold that is to come."""
        target, rows = task.target, task.val[self._counts(task, task.val)]
        if self.rate is None or target.error_costs is not None or target.weights is not None or not len(rows):
            return task
        positive, (name, level) = target.decision.positive, self.rate
        scores = predict_whole(fit_family("network", task, seed=seed, device=device), target, rows.values)[:, positive]
        threshold = float(np.quantile(scores, 1 - level if name == "sensitivity" else level))
        tilt = np.clip((1 - threshold) / max(threshold, 1e-9), 1 / _MOST_TILT, _MOST_TILT)
        weights = np.where(np.arange(target.n_classes) == positive, tilt, 1.0)
        weights /= weights[task.train.targets].mean()
        return dataclasses.replace(task, schema=task.schema.deciding(weights=tuple(weights.tolist())))

    def _too_few(self, task: Task, needed: int, found: int) -> str:
        unit = "rows" if task.train_groups is None else "independent rows"
        if self.rate is None:
            what, whose = f"An interval of {self.interval}", ""
        else:
            what = f"A {self.rate[0]} of {self.rate[1]} at a confidence of {self.confidence}"
            whose = f" {'of' if self.rate[0] == 'sensitivity' else 'other than'} the class {self.positive!r}"
        return (
            f"{what} needs {needed} calibration {unit}{whose}, so about {2 * needed} among the training rows, "
            f"which have {found}. Add rows, or ask for less."
        )


def threshold_for(name: str, level: float, confidence: float, scores: np.ndarray) -> float:
    """The probability from which on to answer positive. `scores` are of the rows that the rate `name` is about."""
    if name == "sensitivity":
        return lower_bound(scores, level, confidence) * (1 - _ROUNDING)
    return -lower_bound(-scores, level, confidence) * (1 + _ROUNDING) + 1e-30


def _intervals(model: Acquirer, task: Task, rows: Rows, level: float, seed: int) -> Intervals:
    intervals, prices = Intervals(fit_family("histograms", task, seed=seed), level, 0.0), task.prices
    floor = _FLOOR * float(intervals.spread(*model.replay(task.val.values[:_MOST_ROWS])[:2]).mean()) + 1e-9
    intervals, highest = dataclasses.replace(intervals, floor=floor), prices.budget_range(model.highest_budget)[-1]
    ladder = prices.round_budgets(np.geomspace(min(prices.cheapest * MICRO, highest) + 1, highest + 1, _N_BUDGETS))
    budgets, factors = (np.unique([0, *np.minimum(ladder, highest), highest]) / MICRO).tolist(), []
    for budget in budgets:
        state, predictions, _ = model.replay(rows.values, budget)
        factors.append(
            conformal_quantile(np.abs(predictions - rows.targets) / intervals.spread(state, predictions), level)
        )
    return dataclasses.replace(intervals, budgets=tuple(budgets), factors=tuple(factors))
