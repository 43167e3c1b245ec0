"""``auto``: from one order for everyone up to a network that looks ahead, as far as the rows show a gain."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import partial
from typing import Any

from acqenv.episode.policies import FixedOrders
from acqenv.models.registry import MANY_ROWS
from agents.algorithms.lookahead.agent import greedy, in_rounds, planned, restore
from agents.algorithms.lookahead.settings import PlanningSettings
from agents.algorithms.static.agent import as_candidate, fixed_orders
from agents.algorithms.static.search import Search
from agents.policies.settling import SettlingPolicy
from agents.training.learner import Learner
from agents.training.out_of_fold import Candidate, OutOfFold
from agents.training.settings import LearnerSettings
from generative import GaussianMixture


@dataclass(frozen=True, kw_only=True)
class AutoSettings(LearnerSettings):
    """Settings of ``auto``."""

    lookahead: PlanningSettings = field(default_factory=PlanningSettings)


def _calls_for_planning(folds: OutOfFold, search: Search) -> bool:
    """A network is slow to train. It can pay if a model gives it any number of rows, or one step shows too little."""
    task, models = folds.run.task, folds.models
    best = models.candidates.selection.quick if models.is_auto else models.predictor()
    if isinstance(best, GaussianMixture) or folds.run.generator is not None:
        return True
    pays_later = task.target.error_costs is not None or bool(task.schema.gates.gates)
    return (pays_later and models.candidates.n_rows >= MANY_ROWS) or search.needs_looking_ahead()


class Auto(Learner[AutoSettings]):
    """The simplest policy that does as well as any: a fixed set, exact gains, or looking ahead."""

    settings_class = AutoSettings
    restore = restore
    takes = ("generator", "mean_spend", "tolerance", "outages", "agreement")
    settling = (SettlingPolicy, None)

    def fit_policies(self, folds: OutOfFold) -> list[Candidate]:
        """Each serves any later budget, cost weight and prices: a fixed set then goes by the gains."""
        (order, search), run = fixed_orders(folds), folds.run
        orders = order.orders if isinstance(order, FixedOrders) else [order]
        leaning: dict[str, Any] = {"order": order}
        leaning["opening"], leaning["opening_gain"] = max(search.opening(one.order) for one in orders)
        exact, cap = partial(greedy, folds, self.settings.lookahead), run.task.prices.budget_range(run.terms.budget)[-1]
        fixed = as_candidate(order)._replace(policy=partial(exact, **leaning, fixed_within=cap))
        prices = run.task.prices
        if run.terms.rounds == 1 and prices.delays.all() and not prices.known.any():  # there is nothing to adapt to
            return [fixed]
        # Under error costs a few dear mistakes decide every comparison, so what is usually best comes first.
        has_costs = run.task.target.error_costs is not None
        if plans := in_rounds(folds, self.settings.lookahead):
            return [*plans[::-1], fixed] if has_costs and run.terms.rounds != 1 else [fixed, *plans]
        candidates = [
            fixed,
            Candidate("lookahead", "one order, unless a case is better served otherwise", partial(exact, **leaning)),
            Candidate("lookahead", "each case's best next test", exact),
        ]
        if run.task.target.referral_cost is not None:  # one step seldom shows a way to do better than to refer
            del candidates[1:]
        if leaning["opening"]:
            words = "a set of tests that tell together, and then each case's best"
            candidates.append(Candidate("lookahead", words, partial(exact, **leaning, leaning=1.0)))
        if has_costs:  # one test seldom changes an answer, though two may
            words = "one order, with credit for tests that only prepare an answer"
            candidates.insert(0, Candidate("lookahead", words, partial(exact, **leaning, curiosity=1.0)))
        if not run.needs_folds and _calls_for_planning(folds, search):
            candidates.insert(int(not has_costs), planned(folds, self.settings.lookahead))
        return candidates
