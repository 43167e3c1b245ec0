"""``auto``: from one order for everyone up to a network that looks ahead, as far as the rows show a gain."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import partial
from typing import Any

from acqenv.episode.policies import FixedOrders
from agents.algorithms.lookahead.agent import greedy, planned, restore
from agents.algorithms.lookahead.settings import PlanningSettings
from agents.algorithms.static.agent import as_candidate, fixed_orders
from agents.training.learner import Learner
from agents.training.out_of_fold import Candidate, OutOfFold
from agents.training.settings import LearnerSettings
from generative import GaussianMixture


@dataclass(frozen=True, kw_only=True)
class AutoSettings(LearnerSettings):
    """Settings of ``auto``."""

    lookahead: PlanningSettings = field(default_factory=PlanningSettings)


class Auto(Learner[AutoSettings]):
    """The simplest policy that does as well as any: a fixed set, exact gains, or looking ahead."""

    settings_class = AutoSettings
    restore = restore
    takes = ("generator", "mean_spend", "tolerance", "outages")

    def fit_policies(self, folds: OutOfFold) -> list[Candidate]:
        """Each serves any later budget, cost weight and prices: a fixed set then goes by the gains."""
        (order, search), run = fixed_orders(folds), folds.run
        orders = order.orders if isinstance(order, FixedOrders) else [order]
        leaning: dict[str, Any] = {"order": order}
        leaning["opening"], leaning["opening_gain"] = max(search.opening(one.order) for one in orders)
        exact, cap = partial(greedy, folds, self.settings.lookahead), run.task.prices.budget_range(run.terms.budget)[-1]
        candidates = [
            as_candidate(order)._replace(policy=partial(exact, **leaning, fixed_within=cap)),
            Candidate("lookahead", "one order, unless a case is better served otherwise", partial(exact, **leaning)),
            Candidate("lookahead", "each case's best next test", exact),
        ]
        if leaning["opening"]:
            words = "a set of tests that tell together, and then each case's best"
            candidates.append(Candidate("lookahead", words, partial(exact, **leaning, leaning=1.0)))
        # A network is slow to train. It is worth it if a model of the rows can give it any number of them.
        can_simulate = isinstance(folds.models.quick_predictor(), GaussianMixture) or run.generator is not None
        if not run.needs_folds and (can_simulate or search.needs_looking_ahead()):
            candidates.append(planned(folds, self.settings.lookahead))
        return candidates
