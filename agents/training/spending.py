"""The choice of the level of spending that meets a goal."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Sequence
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from acqenv.episode.prediction import predict_whole
from acqenv.scoring.validation import Holdout
from agents.serving.acquirer import Acquirer
from agents.serving.levels import Change, levels
from agents.training.run import Goal


class Level(NamedTuple):
    """A change to a model, and how the model then does on held-out rows."""

    change: Change
    spent: np.ndarray  # by row
    merits: np.ndarray  # by row
    quality: float  # the accuracy, by any class weights, or minus the error


class SpendTuner:
    """Finds the level that meets a goal, for models that are each played on their own held-out rows."""

    def __init__(self, goal: Goal, holdouts: Sequence[Holdout], models: Sequence[Acquirer]) -> None:
        self._goal, self._folds, self._target = goal, list(zip(holdouts, models, strict=True)), models[0].schema.target
        self._targets = np.concatenate([holdout.rows.targets for holdout in holdouts])

    def settle(self) -> Level:
        """The best level within the mean spend, or the cheapest within the tolerance; failing that, the nearest."""
        changes, tried = levels(self._folds[0][1], 512, beyond=1000), list[Level]()

        @cache
        def is_lavish(place: int) -> bool:
            tried.append(self.measure(changes[place]))
            return self.meets(tried[-1]) != (self._goal.mean_spend is not None)

        edge = bisect_left(range(len(changes)), True, key=is_lavish)
        is_lavish(max(edge - 1, 0))
        if not (fitting := list(filter(self.meets, tried))):
            nearest = (lambda one: -one.spent.mean()) if self._goal.tolerance is None else (lambda one: one.quality)
            return max(tried, key=nearest)
        return max(fitting, key=lambda level: self.scores(level).mean())

    def scores(self, level: Level) -> np.ndarray:
        """By row, what is to be as high as it can be among the levels that meet the goal."""
        return level.merits if self._goal.tolerance is None else -level.spent

    def meets(self, level: Level) -> bool:
        """Whether a level meets the goal."""
        if self._goal.mean_spend is not None:
            return bool(level.spent.mean() <= self._goal.mean_spend + 1e-9)
        return self._shortfall(level) <= (self._goal.tolerance or 0) + 1e-9

    def describe(self, level: Level) -> str:
        """A sentence on a level. Raise if it misses the goal."""
        unit, name = 1 if self._target.n_classes else -self._target.span, self._target.objective.quality_name
        sentence = (
            f"It spends {level.spent.mean():.4g} on average. On held-out rows its {name} is "
            f"{level.quality * unit:.4g}, against {self._everything * unit:.4g} for buying everything."
        )
        if self.meets(level):
            return sentence
        name, nearest = (
            ("mean_spend", level.spent.mean())
            if self._goal.tolerance is None
            else ("tolerance", self._shortfall(level))
        )
        raise ValueError(
            f"No level of spending meets {name}={getattr(self._goal, name):g}. The nearest that can be met is "
            f"{name}={math.ceil(nearest * 1e4 - 1e-6) / 1e4:g}. {sentence}"
        )

    def measure(self, change: Change) -> Level:
        """Play every fold after a change."""
        objective, spent, merits, predictions = self._target.objective, [], [], []
        for holdout, model in self._folds:
            state, own, _ = change(model).replay(holdout.rows.values)
            predictions.append(own)
            spent.append(holdout.by_row(state.spent))
            merit = model.schema.objective(state.values).merit(own, holdout.rows.targets)
            merits.append(holdout.by_row(merit))
        quality = objective.mean_quality(np.concatenate(predictions), self._targets)
        return Level(change, np.concatenate(spent), np.concatenate(merits), quality)

    @cached_property
    def _everything(self) -> float:
        whole = [predict_whole(model.predictor, self._target, holdout.rows.values) for holdout, model in self._folds]
        return self._target.objective.mean_quality(np.concatenate(whole), self._targets)

    def _shortfall(self, level: Level) -> float:
        if self._target.n_classes:
            return self._everything - level.quality
        if self._folds[0][1].schema.followed is not None:  # with everything there is no error to take a share of
            return -level.quality * self._target.span
        return (self._everything - level.quality) / (abs(self._everything) or 1)
