"""The agent, and the policy that follows its chart."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from acqenv import Predictor, Task
from acqenv.episode.policies import ScoringPolicy
from acqenv.episode.rules import Rules
from acqenv.episode.state import State
from acqenv.problem.schema import Schema
from agents.algorithms.protocol.growing import Grower
from agents.training.agent import BuiltInAgent
from agents.training.run import Run
from generative.fitting.weights import Arrays, Saved
from generative.trees.chart import Chart, ChartSettings

_SURE = 20.0


class ChartPolicy(ScoringPolicy):
    """Buys the test that the chart asks about next. One that is refused or cannot be afforded has no result."""

    plans_rounds = True

    def __init__(self, schema: Schema, chart: Chart) -> None:
        super().__init__(schema)
        self.chart = chart

    def scores(self, state: State, rules: Rules) -> np.ndarray:
        """One action scores far higher than the others, and STOP comes next."""

        def waits(at: np.ndarray, rows: np.ndarray) -> np.ndarray:
            has_orders = state.ordered[rows].any(axis=1) if rules.rounds else False
            return (self._next(at, state[rows], rules) >= 0) | has_orders

        nodes = self.chart.walk(state.values, state.observed, waits)
        tests, scores = self._next(nodes, state, rules), np.zeros(state.legal.shape)
        scores[:, -1] = _SURE
        scores[np.arange(len(scores)), tests] = 2 * _SURE
        return scores

    def _next(self, nodes: np.ndarray, state: State, rules: Rules) -> np.ndarray:
        """(B,): the first legal test on each node's route, or -1. A route that cannot be finished is not begun."""
        prices, routes, rows = rules.schema.prices, self.chart["route"][nodes], np.arange(len(nodes))
        open_ = (routes >= 0) & state.legal[rows[:, None], routes]
        if routes.shape[1] > 1:
            on_route = (routes[:, :, None] == np.arange(len(prices.tests))).any(axis=1)
            ahead = on_route & ~state.attempted & prices.any_of(~state.observed)
            fits = prices.micro_bill(ahead, state.fees_paid) <= state.micro_left
            if rules.rounds:
                ahead |= on_route & state.ordered
            open_ &= (fits & ahead[rows, routes[rows, (routes >= 0).sum(axis=1) - 1]])[:, None]
        return np.where(open_.any(axis=1), routes[rows, open_.argmax(axis=1)], -1)

    def state(self) -> Saved:
        """JSON data and arrays for :meth:`restore`."""
        return self.chart.state()

    @classmethod
    def restore(cls, config: dict[str, Any], arrays: Arrays, schema: Schema, predictor: Predictor) -> Self:
        """Undo :meth:`state`."""
        return cls(schema, Chart.restore(config, arrays))


class Protocol(BuiltInAgent[ChartSettings]):
    """A flowchart of limited depth with round thresholds, which a person can follow on paper."""

    settings_class = ChartSettings
    restore = ChartPolicy.restore
    takes = ("outages",)
    plans_rounds = gives_answers = True

    @staticmethod
    def why_not(task: Task) -> str | None:
        """Whom to refer would depend on an amount that the chart does not ask for."""
        has_both = task.target.stakes is not None and task.target.referral_cost is not None
        return "A protocol cannot have both stakes and a referral_cost. Use the agent auto." if has_both else None

    def fit(self, run: Run) -> tuple[ChartPolicy, Predictor]:
        """Grow the chart. It gives the answers too, unless the user has named a predictor."""
        chart = Grower(run, self.settings).chart()
        return ChartPolicy(run.task.schema, chart), chart if run.predictor is None else run.models().predictor()
