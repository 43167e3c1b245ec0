"""Static selection: the best fixed set under the best predictor. The yardstick for whether adapting is worth it."""

from __future__ import annotations

import numpy as np

from acqenv.episode.policies import FixedOrder, FixedOrders
from acqenv.problem.prices import MICRO
from acqenv.scoring.validation import best_prefix
from agents.algorithms.static.search import Search
from agents.training.learner import Learner
from agents.training.out_of_fold import Candidate, OutOfFold
from agents.training.settings import LearnerSettings
from generative.fitting.checkpoints import first_as_good

_MOST_BUDGETS = 24  # of a range, for which the best order is looked for


def fixed_orders(folds: OutOfFold) -> tuple[FixedOrder | FixedOrders, Search]:
    """The best tests to buy for everyone, and the search that found them."""
    run, schema = folds.run, folds.run.task.schema
    search = Search(run.under(cost_weight=0.0) if run.goal else run, folds.models)
    budgets, judges = (
        schema.prices.budget_range(run.terms.budget),
        list(zip(folds.holdouts, folds.models.predictors(), strict=True)),
    )
    if run.goal:  # the length of the order is settled later
        orders = [order for order, _ in search.starts(by_gain_too=True)]
        if run.goal.mean_spend is not None:
            within = Search(
                run.under(cost_weight=0.0, budget=min(budgets[-1] / MICRO, run.goal.mean_spend)), folds.models
            )
            orders.append(within.stand_ins(within.best_set()))
        return folds.best([as_candidate(FixedOrder(schema, order)) for order in orders]).policy(0), search  # type: ignore[return-value]
    if len(budgets) == 1 and run.terms.allow_stop:
        # Under one budget only the final set counts. The tests after it stand in for any that cannot be had.
        order = search.stand_ins(chosen := search.best_set())
        is_final = run.terms.missing == "charge" and run.terms.cost_weight
        return FixedOrder(
            schema, order, len(chosen) if is_final else best_prefix(judges, order, len(chosen))[0]
        ), search
    found = [FixedOrder(schema, order, best_prefix(judges, order)[0]) for order, _ in search.starts()]
    caps = sorted({budgets[round(place)] for place in np.linspace(0, len(budgets) - 1, _MOST_BUDGETS)})
    returns = ([search.returns(search.within(one.order[: one.length], cap)) for one in found] for cap in caps)
    kept = [first_as_good(own, folds.standard_errors) for own in returns]
    if not (changes := [place for place in range(1, len(caps)) if kept[place] != kept[place - 1]]):
        return found[kept[0]], search
    return FixedOrders(schema, [found[kept[place]] for place in (0, *changes)], [caps[one] for one in changes]), search


def as_candidate(order: FixedOrder | FixedOrders) -> Candidate:
    """The same order in every fold."""
    return Candidate("static", "the same tests for everyone", lambda fold: order)


class Static(Learner[LearnerSettings]):
    """The same tests for everyone, by forward selection on gain per price."""

    settings_class = LearnerSettings
    restore = FixedOrders.restore
    takes = ("mean_spend", "tolerance", "agreement")

    def fit_policies(self, folds: OutOfFold) -> list[Candidate]:
        """The one best order."""
        return [as_candidate(fixed_orders(folds)[0])]
