"""What an episode costs and allows."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import Any, Self

from acqenv.checks import check_choice, check_number
from acqenv.problem.prices import Budget
from acqenv.problem.task import Task


@dataclass(frozen=True)
class Terms:
    """The terms of a task's episodes, each explained in :class:`acqenv.AcquisitionEnv`. They travel as one value."""

    budget: Budget = None
    cost_weight: float = 0.0
    missing: str = "charge"
    allow_stop: bool = True
    outages: float = 0.0

    def __post_init__(self) -> None:
        check_choice("allow_stop", self.allow_stop, (True, False))
        check_choice("missing", self.missing, ("charge", "refund", "unavailable"))
        if check_number("outages", self.outages, high=1) == 1:
            raise ValueError("outages must be below 1, or no test could ever be had.")

    @classmethod
    def of(cls, task: Task, /, *, budget: Budget = None, cost_weight: float | None = None, **others: Any) -> Self:
        """From a user's arguments, with the task's default for the cost weight."""
        task.prices.budget_range(budget)
        return cls(budget, task.resolve_cost_weight(cost_weight, budget), **others)

    def but(self, **changes: Any) -> Self:
        """The same terms, but for these."""
        return dataclasses.replace(self, **changes)


TERM_NAMES = tuple(field.name for field in dataclasses.fields(Terms))
