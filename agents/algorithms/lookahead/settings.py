"""Settings of ``lookahead``, and the cost weights that it is trained for."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from agents.training.run import Run
from agents.training.settings import LearnerSettings
from generative.settings import Settings

#: The trained cost weights reach from the first to the second of these times the task's default.
COST_WEIGHT_SPAN = (0.02, 20.0)


@dataclass(frozen=True, kw_only=True)
class PlanningSettings(Settings):
    """Settings of the network that looks ahead."""

    n_rounds: int = 300  # each moves every episode one step; half as many again on an exact model's samples
    n_envs: int = 512  # episodes side by side, at most; fewer where a step is slow
    hidden: tuple[int, ...] = (128, 128)
    learning_rate: float = 6e-3  # falls to 0
    n_branches: int = 6  # tests tried in each state, of which a third are random
    horizon: int = 4  # further purchases in a branch; the network then values what is left
    accuracy_weight: float = 2.0  # at a cost weight of 0, what a right answer is worth beside the merit
    real_fraction: float = 0.5  # the share of real rows among the generator's samples

    positive: ClassVar[tuple[str, ...]] = ("n_rounds", "n_envs", "n_branches", "learning_rate")


@dataclass(frozen=True, kw_only=True)
class LookaheadSettings(PlanningSettings, LearnerSettings):
    """Settings of ``lookahead``."""

    positive = ("n_rounds", "n_envs", "n_branches", "learning_rate", "n_folds")


def cost_weight_range(run: Run) -> tuple[float, float]:
    """The lowest and highest cost weight above 0 that training covers."""
    default = run.task.resolve_cost_weight() or 1e-9
    return COST_WEIGHT_SPAN[0] * default, COST_WEIGHT_SPAN[1] * default
