"""A sensitivity, a specificity, an interval or an agreement that holds on new cases.

Some rows are set aside before anything is fitted: by time the latest ones. Once the policy and the predictor are final,
they are played on those rows, and an order statistic of the results gives the threshold or the width. A table of few
rows cannot spare any, so there the results are those of the learner's own folds.
"""

from __future__ import annotations

import dataclasses
import math
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from acqenv import Task
from acqenv.checks import check_number
from acqenv.episode.prediction import predict_whole
from acqenv.models.registry import MANY_ROWS, fit_family
from acqenv.problem.folds import Pool
from acqenv.problem.records import unordered_tests
from acqenv.scoring.bounds import rows_needed, trend
from agents.serving import calibration
from agents.serving.acquirer import Acquirer
from agents.serving.guarantee import Guarantee
from agents.serving.intervals import Intervals
from agents.training.agent import Trained
from generative.data.rows import joined

_RATES = ("sensitivity", "specificity", "interval", "agreement")
_SHARES = (0.25, 0.3, 0.35, 0.4, 0.45, 0.5)  # of the training rows; the first that gives enough is set aside
_MOST_ROWS = 5000  # or about this many that count, if that is fewer
_MOST_TILT = 30.0
_FLOOR = 0.25  # of the mean spread, which every case gets beside its own
_DRIFT = 3.4  # standard errors. Rows that do not drift get so far by chance about once in a thousand times.


@dataclass(frozen=True)
class Wish:
    """The arguments of :func:`agents.train` that ask for a guarantee."""

    positive: Any = None
    sensitivity: float | None = None
    specificity: float | None = None
    interval: float | None = None
    confidence: float = 0.95
    agreement: float | None = None
    tolerance: float | None = None  # within which a number agrees
    may_spend_less: bool = True  # than the model does as it is trained

    def __post_init__(self) -> None:
        for name in (*_RATES, "confidence"):
            value = getattr(self, name)
            if (value is not None or name == "confidence") and not (isinstance(value, Real) and 0 < float(value) < 1):
                raise ValueError(f"{name} must be a share above 0 and below 1, such as 0.9; got {value!r}.")
        if len(asked := [name for name in _RATES if getattr(self, name)]) > 1:
            raise ValueError(f"Give either {asked[0]} or {asked[1]}, not both.")

    def for_task(self, task: Task, tolerance: float | None) -> Wish:
        """With the `tolerance`, if that belongs to the guarantee."""
        follows_number = task.schema.followed is not None and not task.target.n_classes
        if tolerance is not None:
            check_number("tolerance", tolerance, high=math.inf if follows_number else 1)
        if self.agreement and task.schema.followed is None:
            raise ValueError("agreement is with a model of your own, so the task needs follow= (--follow).")
        if self.agreement and follows_number and tolerance is None:
            raise ValueError(
                "The followed model gives a number, so agreement needs tolerance= (--tolerance): how far from it an "
                "answer may be. If its numbers are classes, set kind= (--kind) to 'classification'."
            )
        is_own = follows_number and tolerance is not None and (self.agreement or self.interval)
        return dataclasses.replace(self, tolerance=float(tolerance or 0)) if is_own else self

    @property
    def settles_spending(self) -> bool:
        """Whether it is kept by a level of spending, and not by a threshold or a width."""
        return bool(self.agreement) or self.tolerance is not None

    @property
    def asked(self) -> Guarantee | None:
        """The guarantee, as yet without terms."""
        if self.settles_spending:
            rate = float(self.agreement or self.interval or 0)
            return Guarantee("agreement", rate, float(self.confidence), tolerance=self.tolerance)
        if self.interval:
            return Guarantee("coverage", float(self.interval), None)
        rates = ((name, getattr(self, name)) for name in ("sensitivity", "specificity"))
        return next((Guarantee(name, float(rate), float(self.confidence)) for name, rate in rates if rate), None)

    def set_aside(
        self, task: Task, seed: int, device: str = "cpu", *, cross_fits: bool = False
    ) -> tuple[Task, Pool | None]:
        """The task to train on, and any calibration rows. An agent that `cross_fits` needs none."""
        target, asked = task.target, self.asked
        if self.interval and target.n_classes:
            raise ValueError(f"interval is for a numeric target, but {target.name!r} has classes.")
        if asked and (self.sensitivity or self.specificity) and self.positive is None:
            target.index_of(asked.measure, (target.classes or [None])[0])
            raise ValueError(f"{asked.measure} needs positive= (--positive), the class that a test is meant to find.")
        if self.positive is not None:
            schema = task.schema.deciding(positive=target.index_of("positive", self.positive))
            task = dataclasses.replace(task, schema=schema)
        if asked is None:
            return task.restored, None
        careful = partial(calibration.allowing_for, _likely_restored(task, asked))
        # For groups the bound is a bootstrap, whose luck differs a little by their order. So they must do with room.
        out_of_fold = calibration.stricter(asked, 6) if task.groups else calibration.stricter(asked)
        if cross_fits and _are_enough(Pool.of(task), task, careful(out_of_fold)):
            return _tilted(task.restored, asked, seed, device), None
        kept, aside = _split(task, asked, careful(asked), seed)
        return _tilted(kept.restored, asked, seed, device), aside

    def calibrate(self, trained: Trained, task: Task, aside: Pool | None, seed: int) -> Acquirer:
        """The model with its threshold or its intervals. `task` and `aside` are from :meth:`set_aside`."""
        model, folds = trained.model, trained.folds if aside is None else ()
        if self.asked is None:
            return model
        for own, its_task in ((model, task), *folds) if self.asked.measure == "coverage" else ():
            intervals = Intervals(
                own.generator or fit_family("histograms", its_task, seed=seed), float(self.interval or 0), 0.0
            )
            spread = intervals.spread(*own.replay(its_task.train.values[:_MOST_ROWS])[:2]).mean()
            own.intervals = dataclasses.replace(intervals, floor=_FLOOR * float(spread) + 1e-9)
        calibrated = partial(calibration.calibrated, may_spend_less=self.may_spend_less)
        if aside is None:
            pools = [Pool.of(fold, ["val"]).as_repeats() for _, fold in folds]
            keys = [np.arange(len(pool.rows)) if pool.groups is None else pool.groups for pool in pools]
            groups = np.concatenate([key * len(keys) + place for place, key in enumerate(keys)])
            stand_ins = [(own, len(pool.rows)) for (own, _), pool in zip(folds, pools, strict=True)]
            rows = calibration.to_calibrate_on(task.schema, joined(*(pool.rows for pool in pools)))
            return calibrated(model, self.asked, rows, groups, stand_ins)
        aside = aside._replace(rows=calibration.to_calibrate_on(task.schema, aside.rows, task.train, task.val))
        if aside.times is not None and _drift(model, self.asked, task, aside) > _DRIFT:
            raise ValueError(
                f"The rows drift: the later they are, the nearer the model is to a miss. So a {self.asked.measure} of "
                f"{self.asked.rate} would not hold on cases to come. Train on recent rows alone, or with no guarantee."
            )
        return calibrated(model, self.asked, aside.rows, aside.groups)


def _likely_restored(task: Task, asked: Guarantee) -> float:
    """The share of the purchases that will be restored ones, before it is known which tests the policy buys."""
    rows = task.train[calibration.counted(asked, task.target, task.train.targets)]
    if rows.unordered is None or not len(rows):
        return 0.0
    return min(float(unordered_tests(task.schema, rows).mean()), calibration.MOST_RESTORED)


def _are_enough(pool: Pool, task: Task, asked: Guarantee) -> bool:
    rows, groups, _ = pool.as_repeats()
    own = calibration.counted(asked, task.target, rows.targets)
    return calibration.are_enough(asked, (np.arange(len(rows)) if groups is None else groups)[own])


def _split(task: Task, asked: Guarantee, careful: Guarantee, seed: int) -> tuple[Task, Pool]:
    """Enough rows for what is `careful` if there are so many, and else for what is `asked`.

    By time, the validation rows are the latest ones. So they join in, and earlier rows take their place.
    """
    pooled = ("train", "val") if "val" in task.times else ("train",)
    pool, is_class = Pool.of(task, pooled), task.target.n_classes > 0
    rows, groups, times = pool
    members = np.arange(len(rows)) if groups is None else groups
    counts, needed = calibration.counted(asked, task.target, rows.targets), rows_needed(asked.rate, asked.confidence)
    for share in (min(_SHARES[0], max(_MOST_ROWS, needed) / max(len(np.unique(members[counts])), 1)), *_SHARES):
        parts = pool.split(is_class, ["val"] * (len(pooled) == 1), share * len(task.train) / len(rows), [seed, 1])
        aside = pool.take(parts.pop("test"))
        if all(map(len, parts.values())) and _are_enough(aside, task, asked if share == _SHARES[-1] else careful):
            break
    else:
        what, found = calibration.needs(asked, task.target, members[counts]), len(np.unique(members[counts]))
        which = f"{'latest ' * (times is not None)}training rows"
        raise ValueError(
            f"{what}. Up to half of the {which} can serve, and all have {found}. Add rows, or ask for less."
        )
    return pool.task(task, parts), aside.as_repeats()


def _tilted(task: Task, asked: Guarantee, seed: int, device: str) -> Task:
    """Weigh the classes so that the policy spends on the cases near the threshold that is to come."""
    target, rows = task.target, task.val[calibration.counted(asked, task.target, task.val.targets)]
    if asked.is_of_all or target.error_costs is not None or target.weights is not None or not len(rows):
        return task
    positive, family = target.decision.positive, "network" if len(task.train) >= MANY_ROWS else "histograms"
    scores = predict_whole(fit_family(family, task, seed=seed, device=device), target, rows.values)[:, positive]
    threshold = float(np.quantile(scores, 1 - asked.rate if asked.measure == "sensitivity" else asked.rate))
    tilt = np.clip((1 - threshold) / max(threshold, 1e-9), 1 / _MOST_TILT, _MOST_TILT)
    weights = np.where(np.arange(target.n_classes) == positive, tilt, 1.0)
    weights /= weights[task.train.targets].mean()
    return dataclasses.replace(task, schema=task.schema.deciding(weights=tuple(weights.tolist())))


def _drift(model: Acquirer, asked: Guarantee, task: Task, aside: Pool) -> float:
    """By how many standard errors the model gets worse with time: over all rows, the held-out ones, or the very latest.

    It does better on the rows that it was fitted to, so those are compared only with each other.
    """

    def scored(*parts: Pool) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        rows, times = joined(*(part.rows for part in parts)), np.concatenate([np.array(part.times) for part in parts])
        own = np.flatnonzero(calibration.counted(asked, task.target, rows.targets))
        own = own[:: -(-len(own) // _MOST_ROWS) or 1]
        groups = None if aside.groups is None else np.concatenate([np.array(part.groups) for part in parts])[own]
        return calibration.shortfalls(model, asked, rows[own]) if len(own) else own, times[own], groups

    train, *val = (
        Pool(task.rows(one), task.groups.get(one), task.times[one]) for one in ("train", "val") if one in task.times
    )
    scores, times, groups = scored(*val, aside)
    held_out, latest = trend(scores, times, groups), trend(scores, times > np.quantile(times, 0.85), groups)
    overall = np.add(held_out, trend(*scored(train)))
    return max(rise / variance**0.5 if variance else 0.0 for rise, variance in (held_out, latest, overall))
