"""A policy at other prices than those that it was trained with."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from acqenv.episode.replay import act
from acqenv.problem.prices import PriceList
from acqenv.problem.schema import Schema


class Repriced:
    """Shows `trained` its budget in the money of `old`, and tells it the new prices if it can heed them."""

    def __init__(self, schema: Schema, old: PriceList, trained: Any) -> None:
        self.schema, self.old, self.trained = schema, old, trained
        self.heeds_prices = getattr(trained, "heeds_prices", False)
        self.cost_weight_range, self.work = getattr(trained, "cost_weight_range", None), getattr(trained, "work", 0)
        self._policy = trained.with_prices(schema.prices) if self.heeds_prices else trained

    def with_cost_weight(self, cost_weight: float) -> Self:
        """The same policy, acting on another cost weight."""
        return type(self)(self.schema, self.old, self.trained.with_cost_weight(cost_weight))

    def predict(self, observation: np.ndarray, **arguments: Any) -> tuple[np.ndarray, Any]:
        """The actions of the policy within."""
        return act(self._policy, self._in_old_money(observation), self.schema.layout, **arguments)

    @property
    def preferences(self) -> Callable[[np.ndarray], np.ndarray]:
        """Those of the policy within. If it has none, neither has this."""
        within = self._policy.preferences
        return lambda observations: within(self._in_old_money(observations))

    def _in_old_money(self, observation: np.ndarray) -> np.ndarray:
        """A budget counts as many typical tests as it now buys. One that buys everything still does."""
        observation, new = np.array(observation, dtype=np.float32), self.schema.prices
        parts = self.schema.layout.split(observation)
        was, now = (prices.micro_unspent(parts.attempted, parts.fees_paid) for prices in (self.old, new))
        left = parts.budget_left[..., 0].astype(np.float64) * new.micro_total
        left = np.where(left >= now * (1 - 1e-6), was, np.minimum(left * self.old.typical / new.typical, was))
        parts.budget_left[..., 0] = left / self.old.micro_total
        return observation
