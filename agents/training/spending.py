"""One trained model at several levels of spending, and the choice among them on the validation rows."""

from __future__ import annotations

import dataclasses
import math
from typing import NamedTuple

import numpy as np

from acqenv import Task
from acqenv.episode.policies import FixedOrder
from acqenv.episode.prediction import predict_whole
from acqenv.scoring.validation import Holdout
from agents.serving.acquirer import Acquirer
from agents.training.run import Goal

_COST_WEIGHTS = 24
_REFINEMENTS = 5
_MOST_LENGTHS = 60
_MOST_ROWS = 5000


class Level(NamedTuple):
    """A model and how it does on the validation rows."""

    model: Acquirer
    spent: float
    quality: float  # the accuracy, by any class weights, or minus the absolute error
    merits: np.ndarray


def levels(model: Acquirer) -> list[Acquirer]:
    """The model from its thriftiest to its most lavish, or nothing if it has only one level."""
    policy = (model := model.without_guarantee()).policy
    if isinstance(policy, FixedOrder):
        n = len(policy.order)
        lengths = np.unique(np.geomspace(1, n + 1, _MOST_LENGTHS).round() - 1) if n >= _MOST_LENGTHS else range(n + 1)
        return [dataclasses.replace(model, policy=FixedOrder(model.schema, policy.order, int(k))) for k in lengths]
    if (span := model.cost_weight_range) is None:
        return []
    return [model.with_cost_weight(weight) for weight in (*np.geomspace(span[1], span[0], _COST_WEIGHTS).tolist(), 0.0)]


class SpendTuner:
    """Chooses the level that meets a goal."""

    def __init__(self, task: Task, goal: Goal, model: Acquirer) -> None:
        terms = model.terms.but(budget=model.highest_budget)
        self.holdout, self._goal, self._target = Holdout(task, terms, _MOST_ROWS), goal, task.target
        rows, objective = self.holdout.rows, task.target.objective
        self._everything = objective.mean_quality(
            predict_whole(model.predictor, task.target, rows.values), rows.targets
        )
        slack = (goal.tolerance or 0) * (1 if task.target.n_classes else abs(self._everything))
        self._least_quality = self._everything - slack

    def settle(self, model: Acquirer) -> Level:
        """The best level within the mean spend, or the cheapest within the tolerance; failing that, the nearest."""
        tried = [self._measure(level) for level in levels(model)]
        # Between two neighbouring cost weights the spend can still jump, so the edge is narrowed down.
        edges = [k for k in range(1, len(tried) - 1) if self.meets(tried[k - 1]) != self.meets(tried[k])]
        if model.cost_weight_range is not None and edges:
            high, low = tried[edges[0] - 1], tried[edges[0]]
            for _ in range(_REFINEMENTS):
                weight = math.sqrt(high.model.cost_weight * low.model.cost_weight)
                middle = self._measure(model.with_cost_weight(weight))
                high, low = (middle, low) if self.meets(middle) == self.meets(high) else (high, middle)
                tried.append(middle)
        if model.cost_weight_range and self._goal.mean_spend is not None and not any(map(self.meets, tried)):
            tried += [self._measure(model.with_cost_weight(model.cost_weight_range[1] * 4**k)) for k in range(1, 12)]
        return self.best(tried)

    def best(self, candidates: list[Level]) -> Level:
        """The level that serves the goal best."""
        fitting = [level for level in candidates if self.meets(level)]
        if self._goal.mean_spend is not None:
            return max(fitting, key=lambda level: level.merits.mean()) if fitting else min(candidates, key=_spent)
        return min(fitting, key=_spent) if fitting else max(candidates, key=lambda level: (level.quality, -level.spent))

    def meets(self, level: Level) -> bool:
        """Whether a level meets the goal."""
        if self._goal.mean_spend is not None:
            return level.spent <= self._goal.mean_spend + 1e-9
        return level.quality >= self._least_quality - 1e-9

    def adopt(self, level: Level) -> Acquirer:
        """A level's model, with a sentence in its details on what was settled for. Raise if it misses the goal."""
        unit, name = 1 if self._target.n_classes else -self._target.span, self._target.objective.quality_name
        sentence = (
            f"On the validation rows it spends {level.spent:.4g} on average, with {name} {level.quality * unit:.4g} "
            f"against {self._everything * unit:.4g} for buying everything."
        )
        if not self.meets(level):
            gap = (self._everything - level.quality) / (1 if self._target.n_classes else abs(self._everything))
            name, nearest = ("tolerance", gap) if self._goal.mean_spend is None else ("mean_spend", level.spent)
            raise ValueError(
                f"No level of spending meets {name}={getattr(self._goal, name):g}. The nearest that can be met is "
                f"{name}={math.ceil(nearest * 1e4 - 1e-6) / 1e4:g}. {sentence}"
            )
        return dataclasses.replace(level.model, details={**level.model.details, "summary": [sentence]})

    def _measure(self, model: Acquirer) -> Level:
        state, predictions, _ = model.replay(self.holdout.rows.values)
        objective, targets = self._target.objective, self.holdout.rows.targets
        merits = self.holdout.by_row(objective.merit(predictions, targets))
        return Level(model, float(state.spent.mean()), objective.mean_quality(predictions, targets), merits)


def _spent(level: Level) -> float:
    return level.spent
