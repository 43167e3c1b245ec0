"""Named sets of tasks whose rows and budgets never change, so that two papers' numbers can be compared."""

from __future__ import annotations

from typing import NamedTuple

import acqenv
from acqenv import Task
from acqenv.checks import check_choice


class Entry(NamedTuple):
    """A built-in task on its default split, and the budgets at which it is scored."""

    budgets: tuple[float, ...]
    n_test: int | None = None  # for a synthetic task, fewer than its 10,000, since some agents take long for a row


#: A released entry is never changed. Other rows or budgets need another suite.
STANDARD = {
    "Cube": Entry((3, 5, 8), n_test=2000),
    "CubeContext": Entry((4, 6, 8), n_test=1000),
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
#: ``quick`` needs no download.
SUITES = {"quick": {name: STANDARD[name] for name in ("Cube", "Digits")}, "standard": STANDARD}


def load_entry(name: str) -> Task:
    """One task of the suites."""
    n_test = STANDARD[name].n_test
    return acqenv.load_task(name) if n_test is None else acqenv.load_task(name, n_test=n_test)


def entries_of(suite: str) -> dict[str, Entry]:
    """A suite's tasks, by name."""
    check_choice("suite", suite, SUITES)
    return SUITES[suite]
