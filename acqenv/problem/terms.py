"""What an episode costs and allows."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import Any, Self

from acqenv.checks import check_choice, check_count, check_number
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
    rounds: int | None = None
    wait_price: float = 0.0
    answers: bool = False

    def __post_init__(self) -> None:
        check_choice("allow_stop", self.allow_stop, (True, False))
        check_choice("missing", self.missing, ("charge", "refund", "unavailable"))
        if check_number("outages", self.outages, high=1) == 1:
            raise ValueError("outages must be below 1, or no test could ever be had.")
        if self.rounds is not None:
            object.__setattr__(self, "rounds", check_count("rounds", self.rounds))
        check_number("wait_price", self.wait_price)
        check_choice("answers", self.answers, (True, False))
        if self.answers and self.has_rounds:
            raise ValueError(
                "answers=True cannot go with rounds or wait_price: it leaves no STOP to send a round with."
            )

    @property
    def has_rounds(self) -> bool:
        """Whether results come in rounds, and not at once."""
        return self.rounds is not None or self.wait_price > 0

    @property
    def without_rounds(self) -> Terms:
        """The same terms, with every result coming at once."""
        return self.but(rounds=None, wait_price=0.0)

    @classmethod
    def of(cls, task: Task, /, *, budget: Budget = None, cost_weight: float | None = None, **others: Any) -> Self:
        """From a user's arguments, with the task's default for the cost weight."""
        task.prices.budget_range(budget)
        weight = task.resolve_cost_weight(cost_weight, None if others.get("wait_price") else budget)
        terms = cls(budget, weight, **others)
        if terms.wait_price and not weight:
            raise ValueError("wait_price is money, which counts for nothing at a cost weight of 0.")
        if terms.answers and not task.target.n_classes:
            raise ValueError(f"answers=True needs classes, but the target {task.target.name!r} is a number.")
        if terms.answers and task.target.referral_cost is not None:
            raise ValueError("answers=True cannot go with referral_cost: its actions are the classes alone.")
        return terms

    def but(self, **changes: Any) -> Self:
        """The same terms, but for these."""
        return dataclasses.replace(self, **changes)


TERM_NAMES = tuple(field.name for field in dataclasses.fields(Terms))
