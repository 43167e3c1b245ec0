"""Two saved models on the same rows: is the new one better than the old?"""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np

from acqenv import Task
from acqenv.scoring.evaluation import Played, play, summarise
from acqenv.scoring.intervals import Interval, of_rows, paired_interval
from acqenv.scoring.metrics import main_measure
from agents import Acquirer
from benchmarks.report.judge import OTHER_RATE

_SPEND = "mean spend"
_HIGHER_IS_BETTER = ("accuracy", *OTHER_RATE)


def against(model: Acquirer, task: Task, other: Acquirer, its_task: Task, **how: Any) -> dict[str, Any]:
    """Each model reads the rows in its own encoding. Only rows that are new to both are scored.

    `how` goes to :func:`acqenv.evaluate`. The verdict is by the total cost if mistakes have one, and otherwise by the
    quality and the spend together.
    """
    _check_comparable(model, other)
    if task.test_table is not None:
        shared = np.intersect1d(*(own.test_table.attrs["places"] for own in (task, its_task)))
        if len(shared) < 2:
            raise ValueError("Each of these rows was learned from by one of the two models. Give rows that are new.")
        task, its_task = (_only(own, shared) for own in (task, its_task))
    ours, theirs = play(model, task, **how), play(other, its_task, **how)
    times = max(ours.repeats, theirs.repeats)  # only one of the two may have cells to restore
    groups = max(ours, theirs, key=lambda one: one.repeats).groups
    differences, positive = {}, model.schema.target.objective.positive
    each = _by_row(ours, positive), _by_row(theirs, positive)
    for name, (own, counted) in each[0].items():
        size = times * len(ours.targets) // ours.repeats
        own, its, counted = (np.resize(one, size) for one in (own, each[1][name][0], counted))
        if counted.any():
            differences[name] = paired_interval(own[counted], its[counted], of_rows(groups, counted))
    verdicts = {name: _verdict(name, one) for name, one in differences.items()}
    clear = {verdicts["total cost"]} if "total cost" in verdicts else set(verdicts.values())
    clear -= {"not clear"}
    return {
        "verdict": "mixed" if len(clear) > 1 else next(iter(clear), "not clear"),
        "differences": {name: {**one._asdict(), "verdict": verdicts[name]} for name, one in differences.items()},
        "scores": summarise(ours),
        "other_scores": summarise(theirs),
    }


def _check_comparable(model: Acquirer, other: Acquirer) -> None:
    ours, theirs = model.schema.target, other.schema.target
    for name in ("name", "classes", "error_costs", "loss", "referral_cost", "stakes"):
        if getattr(ours, name) != getattr(theirs, name):
            raise ValueError(f"The two models cannot be compared: their targets differ in {name.replace('_', ' ')}.")
    tests = {test.name: (test.price, test.fee) for test in model.schema.prices.tests}
    for test in other.schema.prices.tests:
        if tests.get(test.name, (test.price, test.fee)) != (test.price, test.fee):
            raise ValueError(
                f"The two models have different prices for {test.name!r}. Give both the same with --prices."
            )


def _only(task: Task, places: np.ndarray) -> Task:
    kept = np.isin(task.test_table.attrs["places"], places)
    rows, groups = task.test[kept], {split: own[kept] for split, own in task.groups.items()}
    return dataclasses.replace(task, train=rows, val=rows, test=rows, groups=groups, test_table=None)


def _by_row(played: Played, positive: int | None) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """By measure: each row's part in it, and the rows that it counts."""
    target, (state, predictions, _), everyone = played.rules.schema.target, played.result, np.ones(1, dtype=bool)
    name, rows = main_measure(target, predictions, played.targets)
    found = {name: (rows, everyone), _SPEND: (state.spent, everyone)}
    if target.error_costs is not None:
        found["total cost"] = played.rules.total_cost(state, predictions, played.targets), everyone
    if positive is not None:
        truly = played.targets == positive
        is_right = truly == (target.objective.decide(predictions) == positive)
        found |= {"sensitivity": (is_right, truly), "specificity": (is_right, ~truly)}
    return found


def _verdict(name: str, difference: Interval) -> str:
    if difference.low <= 0 <= difference.high:
        return "not clear"
    return "better" if (difference.value > 0) == (name in _HIGHER_IS_BETTER) else "worse"
