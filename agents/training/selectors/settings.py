"""What the agents with a selector share, before torch is needed."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from acqenv import Predictor
from acqenv.problem.prices import MICRO
from acqenv.scoring.validation import Holdout
from agents.policies.selector import DimePolicy, SelectorPolicy
from agents.training.run import Run
from agents.training.settings import PredictorChoice
from generative.protocols import Differentiable

_MOST_TESTS = 20  # typical ones, that a training episode buys where there is no budget
_VALIDATION_ROWS = 4000


@dataclass(frozen=True, kw_only=True)
class SelectorSettings(PredictorChoice):
    """Settings of ``dime``, ``gdfs`` and ``cae``."""

    n_rounds: int | None = None  # minibatches; None suits the table
    n_envs: int = 256  # episodes side by side, each of which moves one step a round
    hidden: tuple[int, ...] = (128, 128)
    dropout: float = 0.1  # in the selector
    learning_rate: float = 3e-3  # of the selector; it falls to 0
    predictor_learning_rate: float | None = None  # None suits the table, and 0 leaves the predictor as it is
    weight_decay: float = 0.02
    n_checks: int = 10  # looks at the validation rows over the run

    positive = ("n_rounds", "n_envs", "n_checks", "learning_rate")


def pretrained(run: Run, settings: SelectorSettings) -> tuple[Any, Predictor | None]:
    """The differentiable predictor to train further and, if another is to give the answers, that one."""
    models = run.models(settings)
    predictor = models.predictor()
    own = predictor if isinstance(predictor, Differentiable) else models.named("network")
    return own, None if own is predictor and run.may_tune(predictor) else predictor


def micro_reach(run: Run) -> int:
    """How much a training episode spends."""
    prices = run.task.prices
    if run.terms.budget is not None and np.isfinite(run.terms.budget).all():
        return prices.budget_range(run.terms.budget)[-1]
    return min(prices.micro_total, max(int(_MOST_TESTS * prices.typical * MICRO), int(prices.micro_first.max())))


def along_the_way(run: Run, most_rows: int = _VALIDATION_ROWS) -> Holdout:
    """Validation rows that are stopped at every budget up to the reach, as the papers judge a selector."""
    reach = micro_reach(run) / MICRO
    return Holdout(
        run.task, run.terms.but(budget=(min(run.task.prices.cheapest, reach), reach), cost_weight=0.0), most_rows
    )


def with_stopping(run: Run, policy: SelectorPolicy, predictor: Predictor, most_rows: int = 2000) -> SelectorPolicy:
    """Where money has a weight, the policy with the threshold or the number of tests that earns most on validation."""
    if not run.terms.cost_weight:
        return policy
    holdout = run.holdout(most_rows=most_rows)
    if isinstance(policy, DimePolicy):
        return policy.stopping_at(float(np.sinh(holdout.best_stop_score(policy, predictor)[0])) / policy.rate_unit)
    return policy.stopping_at(holdout.best_length(policy, predictor))
