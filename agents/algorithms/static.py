"""Static selection: one order of tests for everyone. The yardstick for whether adapting is worth it.

Forward selection adds the test with the best gain per price. Under a budget that can spend everything on cheap tests
and never afford the good one, so a second pass goes by gain alone, and the better is kept. Swaps then improve the set.
"""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass, field
from typing import cast

import numpy as np

from acqenv import Predictor
from acqenv.episode.policies import FixedOrder
from acqenv.episode.prediction import merits_adding
from acqenv.problem.prices import MICRO
from agents.serving.acquirer import Acquirer
from agents.training.agent import BuiltInAgent
from agents.training.run import Run
from agents.training.spending import SpendTuner
from agents.training.tuning import specialise
from generative import PredictorSettings
from generative.rows import at_most
from generative.settings import Settings


@dataclass(frozen=True, kw_only=True)
class StaticSettings(Settings):
    """Settings of ``static``."""

    n_rows: int = 2000  # gains are measured on this many training rows
    patience: int = 10  # forward selection ends after this many tests that do not raise the return
    swap_passes: int = 2
    tuning_steps: int = 300  # minibatches that fit the predictor to the chosen tests
    predictor: PredictorSettings = field(default_factory=PredictorSettings)
    positive = ("n_rows", "patience")


class Static(BuiltInAgent[StaticSettings]):
    """One order for everyone, by forward selection on gain per price."""

    settings_class = StaticSettings
    restore = FixedOrder.restore
    takes = ("mean_spend", "tolerance")

    def fit(self, run: Run) -> tuple[FixedOrder, Predictor]:
        """Train, and return the policy with its predictor."""
        predictor, steps = run.models(self.settings.predictor).predictor(), self.settings.tuning_steps
        if not run.goal:
            policy = self._policy(run, predictor)
            return policy, specialise(policy, predictor, run, steps)
        # The length is settled afterwards. What is chosen here is the order that will serve the goal best.
        free, cap = dataclasses.replace(run, cost_weight=0.0), run.task.prices.budget_range(run.budget)[-1] / MICRO
        search = _Search(free, predictor, self.settings)
        policies = [FixedOrder(run.task.schema, order) for order, _ in search.starts(always=True)]
        if run.goal.mean_spend is not None:
            policies.append(self._policy(dataclasses.replace(free, budget=min(cap, run.goal.mean_spend)), predictor))
        models = [Acquirer(run.task.schema, policy, predictor, **run.rules) for policy in policies]
        tuner = SpendTuner(run.task, run.goal, models[0])
        best = cast(FixedOrder, tuner.best([tuner.settle(model) for model in models]).model.policy)
        policy = FixedOrder(run.task.schema, best.order)
        return policy, specialise(policy, predictor, dataclasses.replace(run, budget=(0, cap)), 2 * steps)

    def _policy(self, run: Run, predictor: Predictor) -> FixedOrder:
        schema, search, holdout = run.task.schema, _Search(run, predictor, self.settings), run.holdout()
        if len(schema.prices.budget_range(run.budget)) > 1 or not run.allow_stop:
            trials = [(*holdout.best_prefix(order, predictor), order) for order, _ in search.starts()]
            length, _, order = max(trials, key=lambda trial: trial[1])
            return FixedOrder(schema, order, length)
        # Under one budget only the final set counts. The tests after it are ranked as stand-ins, whatever they cost.
        chosen = max((search.swapped(order[:length]) for order, length in search.starts()), key=search.value)
        uncapped = _Search(dataclasses.replace(run, budget=None), predictor, self.settings)
        order = uncapped.forward(per_price=True, first=chosen)[0]
        if run.missing == "charge" and run.cost_weight:
            return FixedOrder(schema, order, len(chosen))
        return FixedOrder(schema, order, holdout.best_prefix(order, predictor, least=len(chosen))[0])


class _Search:
    """Values sets of tests by their mean terminal return."""

    def __init__(self, run: Run, predictor: Predictor, settings: StaticSettings) -> None:
        task, rng = run.task, np.random.default_rng(run.policy_seed)
        # Training rows only: auto goes on to compare the chosen set with other policies on the validation rows.
        self._rows, self._run = at_most(settings.n_rows, task.train, rng), run
        self._predictor, self._settings = predictor, settings
        self._prices, self._cap = task.prices, task.prices.budget_range(run.budget)[-1]
        self._singles = np.eye(len(task.tests), dtype=bool)

    def value(self, tests: list[int]) -> float:
        """The mean return of buying `tests`."""
        return self._values(tests)[0]

    def starts(self, *, always: bool = False) -> list[tuple[list[int], int]]:
        """:meth:`forward` by gain per price and, where prices differ and a budget binds or `always`, by gain alone."""
        both = (always or self._cap < self._prices.micro_total) and np.ptp(self._prices.micro_bill(self._singles))
        return [self.forward(per_price=per_price) for per_price in ((True, False) if both else (True,))]

    def forward(self, *, per_price: bool, first: list[int] | None = None) -> tuple[list[int], int]:
        """An order of all tests, which begins with those in `first`, and the length of its best beginning."""
        order: list[int] = []
        best, length = -np.inf, 0
        while True:
            now, values, prices = self._values(order)
            if now > best:
                best, length = now, len(order)
            gains = values - now + self._run.cost_weight * prices
            # Of tests that do harm, a dear one is not the better.
            rates = np.where(gains > 0, gains / np.maximum(prices, 1 / MICRO), gains) if per_price else gains
            ranked = [test for test in np.argsort(-rates, kind="stable").tolist() if test not in order]
            wanted = [test for test in ranked if test in (first or ())]
            finished = first is not None or len(order) - length >= self._settings.patience
            if not wanted and (finished or not np.isfinite(values).any()):
                return order + ranked, length
            order.append((wanted or ranked)[0])

    def swapped(self, tests: list[int]) -> list[int]:
        """Drop, exchange or add one test at a time, as long as that raises the value."""
        best = self.value(tests)
        for _ in range(self._settings.swap_passes):
            before = best
            for test in [*tests, None]:
                rest = [other for other in tests if other != test]
                now, values, _ = self._values(rest)
                if max(now, values.max()) > best + 1e-6:
                    best, tests = max(now, values.max()), rest if now >= values.max() else [*rest, int(values.argmax())]
            if best == before:
                break
        return tests

    def _values(self, tests: list[int]) -> tuple[float, np.ndarray, np.ndarray]:
        """The value of `tests`, its value with each other test (minus infinity if illegal), and their added prices."""
        prices, rows, bought = self._prices, self._rows, self._singles[tests].any(axis=0)
        bills = prices.micro_bill(np.vstack([bought, bought | self._singles]))
        allowed = np.append(True, ~bought & (bills[1:] <= self._cap))
        observed = (prices.known | prices.reveals[tests].any(axis=0)) & rows.present
        additions = np.pad(prices.reveals, ((1, 0), (0, 0)))[allowed]
        merits = merits_adding(self._predictor, self._run.task.target, rows.values, rows.targets, observed, additions)
        values = np.full(len(bills), -np.inf)
        values[allowed] = merits.mean(axis=0) - self._run.cost_weight * bills[allowed] / MICRO
        return float(values[0]), values[1:], (bills[1:] - bills[0]) / MICRO
