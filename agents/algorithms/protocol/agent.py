"""The agent, and the policy that follows its chart."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from acqenv import Predictor
from acqenv.episode.policies import ScoringPolicy
from acqenv.problem.schema import Schema
from agents.algorithms.protocol.growing import Grower
from agents.training.agent import BuiltInAgent
from agents.training.run import Run
from generative.trees.chart import Chart, ChartSettings
from generative.weights import Arrays, Saved

_SURE = 20.0


class ChartPolicy(ScoringPolicy):
    """Buys the test that the chart asks about next. One that is refused or cannot be afforded has no result."""

    def __init__(self, schema: Schema, chart: Chart) -> None:
        super().__init__(schema)
        self.chart = chart

    def scores(self, observations: np.ndarray) -> np.ndarray:
        """One action scores far higher than the others, and STOP comes next."""
        layout = self.schema.layout
        legal = layout.split(observations).legal[:, :-1] > 0
        tests = self.chart.next_tests(self.chart.walk(*layout.features(observations), legal), legal)
        scores = np.zeros((len(observations), layout.n_tests + 1))
        scores[:, -1] = _SURE
        scores[np.arange(len(scores)), tests] = 2 * _SURE
        return scores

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

    def fit(self, run: Run) -> tuple[ChartPolicy, Predictor]:
        """Grow the chart. It gives the answers too, unless the user has named a predictor."""
        chart = Grower(run, self.settings).chart()
        return ChartPolicy(run.task.schema, chart), chart if run.predictor is None else run.models().predictor()
