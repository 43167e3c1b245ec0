"""What an agent is asked to do."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from acqenv import Task
from acqenv.prices import Budget
from acqenv.rewards import RewardLike
from generative import Monitor


@dataclass(frozen=True, kw_only=True)
class Run:
    """The checked arguments of :func:`agents.train`, with the cost weight resolved."""

    task: Task
    budget: Budget
    cost_weight: float
    missing: str
    allow_stop: bool
    reward: RewardLike | None
    predictor: Any
    generator: Any
    seed: int
    device: str
    monitor: Monitor

    @property
    def rules(self) -> dict[str, Any]:
        """The arguments that define the problem, for an env or for :func:`acqenv.evaluate`."""
        return {name: getattr(self, name) for name in ("budget", "cost_weight", "missing", "allow_stop")}
