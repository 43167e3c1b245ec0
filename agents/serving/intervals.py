"""Prediction intervals for a numeric target."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from acqenv.episode.state import State
from acqenv.problem.encoding import Target


@dataclass(frozen=True, eq=False)
class Intervals:
    """An interval reaches a factor times the case's own spread to either side. Each budget has its own factor."""

    model: Any  # a mixture of histograms, or a followed model's completions
    level: float
    floor: float  # added to every spread
    budgets: tuple[float, ...] = (0.0,)
    factors: tuple[float, ...] = (1.0,)
    is_fixed: bool = False  # whether the floor is all

    def spread(self, state: State, predictions: np.ndarray) -> np.ndarray:
        """(B,): how large an error is to be expected, on the scale of the encoded target."""
        if self.is_fixed:
            return np.full(len(state), self.floor)
        return self.model.spread(state.values.astype(np.float64), state.observed, predictions) + self.floor

    def around(self, target: Target, state: State, predictions: np.ndarray, is_usual: np.ndarray) -> np.ndarray:
        """(B, 2), in the target's units. A case that is not finished is taken as one whose budget is used up.

        One that is not as calibration had it may know far less than its bill says, so it gets the widest factor.
        """
        factors = np.interp(np.where(state.done, state.budget, state.spent), self.budgets, self.factors)
        factors = np.where(is_usual, factors, max(self.factors))
        reach = factors * self.spread(state, predictions)
        return target.decode(target.floored(predictions[:, None] + reach[:, None] * [-1, 1]))
