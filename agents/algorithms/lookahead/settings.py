"""Settings of ``lookahead``, and the cost weights that it is trained for."""

from __future__ import annotations

from dataclasses import dataclass

from agents.training.gain_training import GainSettings
from agents.training.run import Run
from agents.training.settings import FamilySettings

#: The trained cost weights reach from the first to the second of these times the task's default.
COST_WEIGHT_SPAN = (0.02, 20.0)


@dataclass(frozen=True, kw_only=True)
class LookaheadSettings(FamilySettings, GainSettings):
    """Settings of ``lookahead``."""

    n_rounds: int = 300  # half as many again where the network alone decides
    n_envs: int = 512  # at most; fewer where a step is slow
    n_minibatches: int = 6  # each is one round in the buffer
    buffer_rounds: int = 60
    learning_rate: float = 6e-3
    common_weight: float = 0.2
    n_branches: int = 6  # tests tried in each state, of which a third are random
    random_weight: float = 0.3  # what a random branch counts beside a favourite
    horizon: int = 4  # further purchases in a branch; the network then values what is left
    greedy_share: float = 0.1  # of the rounds, which look one step ahead
    trial_share: float = 0.3  # of the rounds, after which a network that is far behind the exact gains is given up
    own_share: float = 0.6  # of the episodes, which have the budget and cost weight asked for
    accuracy_weight: float = 2.0  # at a cost weight of 0, what a right answer is worth beside the merit
    belief_weight: float = 0.5  # how far a branch is judged by what the predictor expects, and not by the label
    real_fraction: float = 0.5  # the share of real rows among the generator's samples
    tuning_steps: int | None = None  # minibatches that fit the predictor to the finished policy; None suits the table


def cost_weight_range(run: Run) -> tuple[float, float]:
    """The lowest and highest cost weight above 0 that training covers."""
    default = run.task.resolve_cost_weight() or 1e-9
    return COST_WEIGHT_SPAN[0] * default, COST_WEIGHT_SPAN[1] * default
