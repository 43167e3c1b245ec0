"""Named sets of tasks whose rows, budgets and metrics never change, so that two papers' numbers can be compared."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import acqenv
from acqenv import Task
from acqenv.checks import check_choice


class Entry(NamedTuple):
    """A built-in task with these options, and the budgets or the cost weights at which it is scored."""

    budgets: tuple[float, ...] = ()
    options: Mapping[str, Any] = {}  # a synthetic task has fewer test rows, since some agents take long for one
    cost_weights: tuple[float, ...] = ()
    front_to: float | None = None  # with cost weights: the spend up to which the front of quality counts

    @property
    def terms(self) -> dict[str, Any]:
        """The arguments by which its runs are laid out."""
        return {
            "budgets": self.budgets,
            "train_once": bool(self.budgets),
            "cost_weights": self.cost_weights,
            "front_to": self.front_to,
        }

    def load(self, name: str) -> Task:
        """The task."""
        return acqenv.load_task(name, **self.options)


#: A released entry is never changed. Other rows or budgets need another suite.
STANDARD = {
    "Cube": Entry((3, 5, 8), {"n_test": 2000}),
    "CubeContext": Entry((4, 6, 8), {"n_test": 1000}),
    "Heart": Entry((10, 110, 220)),
    "Thyroid": Entry((15, 25, 40)),
    "Boston": Entry((2, 4, 8)),
    "Spambase": Entry((3, 5, 10)),
    "Digits": Entry((2, 4, 8, 16)),
    "Splice": Entry((3, 5, 8, 12)),
    "Letter": Entry((2, 3, 4, 6, 8)),
    "California": Entry((2, 3, 4)),
    "California4": Entry((2, 3, 5, 8)),
    "Fashion20": Entry((3, 5, 10)),
}
AFABENCH = {
    "Cube": Entry((3, 5, 10), {"noise": 0.3, "n_test": 2000}),
    "CubeContext": Entry((3, 5, 7, 10, 14), {"noise": 0.3, "n_train": 600, "n_val": 200, "n_test": 1000}),
    "Actg175": Entry((3, 5, 10)),
    "Bank": Entry((2, 4, 7)),
    "PhysioNet": Entry((5, 10, 15)),
    "Fashion": Entry((10, 20, 30)),
}
SOFT = {
    "Cube": Entry(options={"n_test": 2000}, cost_weights=(0.3, 0.1, 0.02), front_to=8),
    "Spambase": Entry(cost_weights=(0.05, 0.015, 0.004), front_to=12),
    "Heart": Entry(cost_weights=(0.003, 0.0008, 0.0002), front_to=220),
    "Thyroid": Entry(cost_weights=(0.006, 0.002, 0.0005), front_to=40),
}
#: ``quick`` needs no download. It is a part of ``standard``, and has its published runs.
SUITES = {
    "quick": {name: STANDARD[name] for name in ("Cube", "Digits")},
    "standard": STANDARD,
    "afabench": AFABENCH,
    "soft": SOFT,
}


def entries_of(suite: str) -> dict[str, Entry]:
    """A suite's tasks, by name."""
    check_choice("suite", suite, SUITES)
    return SUITES[suite]
