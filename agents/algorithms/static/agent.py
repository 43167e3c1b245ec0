"""Static selection: the best fixed set under the best predictor. The yardstick for whether adapting is worth it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np

from acqenv.episode.policies import FixedOrder, FixedOrders, ScoringPolicy
from acqenv.models.choice import Models
from acqenv.problem.prices import MICRO
from agents.algorithms.static.search import Search
from agents.serving.acquirer import Acquirer
from agents.training.run import Run
from agents.training.settings import FamilySettings
from agents.training.spending import SpendTuner
from agents.training.tuning import specialise
from agents.training.two_stage import TrainedPolicy, TwoStageAgent
from generative.fitting.checkpoints import first_as_good
from generative.trees.model import BoostedTrees

_MOST_BUDGETS = 24  # of a range, for which the best order is looked for


@dataclass(frozen=True, kw_only=True)
class StaticSettings(FamilySettings):
    """Settings of ``static``."""

    n_rows: int = 3000  # gains are measured on this many training rows
    patience: int = 10  # forward selection ends after this many tests that do not raise the return
    swap_passes: int = 2
    tuning_steps: int | None = None  # minibatches that fit the predictor to the chosen tests; None suits the table
    positive = ("n_rows", "patience")


class Static(TwoStageAgent[StaticSettings]):
    """The same tests for everyone, by forward selection on gain per price."""

    settings_class = StaticSettings
    restore = FixedOrders.restore
    takes = ("mean_spend", "tolerance")

    def fit_policy(self, run: Run) -> TrainedPolicy:
        """Train the policy."""
        models = run.models(self.settings, usual="auto")
        policy, visited = self._for_goal(run, models) if run.goal else (self._policy(run, models), run)
        return TrainedPolicy(
            policy, models.predictor(), partial(specialise, policy, models, visited, self.settings.tuning_steps)
        )

    def _for_goal(self, run: Run, models: Models) -> tuple[FixedOrder, Run]:
        """The order that will serve the goal best, whose length is settled later, and the terms that it may meet."""
        free, cap = run.under(cost_weight=0.0), run.task.prices.budget_range(run.terms.budget)[-1] / MICRO
        search = self._search(free, models)
        orders = [FixedOrder(run.task.schema, order) for order, _ in search.starts(by_gain_too=True)]
        if run.goal.mean_spend is not None:
            orders.append(self._one_set(free.under(budget=min(cap, run.goal.mean_spend)), models))
        trials = [Acquirer(run.task.schema, order, models.quick_predictor(), run.terms) for order in orders]
        tuner = SpendTuner(run.task, run.goal, trials[0])
        best = cast(FixedOrder, tuner.best([tuner.settle(model) for model in trials]).model.policy)
        # The tests after the settled length are rarely wanted, but settling again may take a few.
        spend = min(cap, 2 * search.bill(best.order[: best.length + 1]) / MICRO)
        return FixedOrder(run.task.schema, best.order), run.under(budget=(0, spend))

    def _search(self, run: Run, models: Models) -> Search:
        settings = self.settings
        search = Search(run, models.quick_predictor(), models.candidates.masks, settings.n_rows, settings.patience)
        if models.is_auto and BoostedTrees.suits(run.task.train, run.task.target.n_classes, settings.trees):
            search.credit_interactions()
        return search

    def _policy(self, run: Run, models: Models) -> ScoringPolicy:
        schema, budgets = run.task.schema, run.task.prices.budget_range(run.terms.budget)
        if len(budgets) == 1 and run.terms.allow_stop:
            return self._one_set(run, models)
        search, holdout = self._search(run, models), run.holdout()
        starts = [order for order, _ in search.starts()]
        orders = [FixedOrder(schema, one, holdout.best_prefix(one, models.predictor())[0]) for one in starts]
        caps = sorted({budgets[round(place)] for place in np.linspace(0, len(budgets) - 1, _MOST_BUDGETS)})
        kept = [
            first_as_good([search.returns(search.within(one.order[: one.length], cap)) for one in orders], 1.0)
            for cap in caps
        ]
        if not (changes := [place for place in range(1, len(caps)) if kept[place] != kept[place - 1]]):
            return orders[kept[0]]
        chosen = [orders[kept[place]] for place in (0, *changes)]
        return FixedOrders(schema, chosen, [caps[place] for place in changes])

    def _one_set(self, run: Run, models: Models) -> FixedOrder:
        """Under one budget only the final set counts. The tests after it are stand-ins for any that cannot be had."""
        search = self._search(run, models)
        order = search.stand_ins(chosen := search.best_set(self.settings.swap_passes))
        if run.terms.missing == "charge" and run.terms.cost_weight:
            return FixedOrder(run.task.schema, order, len(chosen))
        return FixedOrder(run.task.schema, order, run.holdout().best_prefix(order, models.predictor(), len(chosen))[0])
