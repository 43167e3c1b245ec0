"""A policy that was trained on a shortlist of a wide table's tests."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from copy import copy
from typing import Any, Self

import numpy as np

from acqenv import Predictor
from acqenv.episode.policies import ScoringPolicy
from acqenv.problem.prices import PriceList
from acqenv.problem.schema import Schema
from generative.fitting.weights import Arrays, Saved

_LAST = -1e6  # the score of the other tests, which are bought only where stopping is not allowed


class Narrowed(ScoringPolicy):
    """Shows `policy` the observations that it would get if only `tests` were on offer."""

    def __init__(self, schema: Schema, tests: Sequence[int], policy: Any) -> None:
        super().__init__(schema)
        self.tests, self.policy, self.heeds_prices = list(tests), policy, policy.heeds_prices
        self._own, self._features = schema.narrowed(tests)
        self._fees = [schema.prices.fee_groups.index(group) for group in self._own.prices.fee_groups]
        self._actions = np.array([*tests, len(schema.prices.tests)])

    @property
    def cost_weight_range(self) -> tuple[float, float] | None:
        """That of the policy within."""
        return getattr(self.policy, "cost_weight_range", None)

    @property
    def work(self) -> int:
        """That of the policy within."""
        return getattr(self.policy, "work", 0)

    def with_cost_weight(self, cost_weight: float) -> Self:
        """The same policy, acting on another cost weight."""
        other = copy(self)
        other.policy = self.policy.with_cost_weight(cost_weight)
        return other

    def with_prices(self, prices: PriceList) -> Self:
        """The same policy, weighing other prices."""
        other, own = copy(self), dataclasses.replace(self.schema, prices=prices).narrowed(self.tests)[0]
        other.policy = self.policy.with_prices(own.prices)
        return other

    def scores(self, observations: np.ndarray) -> np.ndarray:
        """Those of the policy within."""
        layout, prices = self.schema.layout, self._own.prices
        parts, (values, observed) = layout.split(observations), layout.features(observations)
        attempted, fees_paid = parts.attempted[:, self.tests], parts.fees_paid[:, self._fees]
        unspent = prices.micro_unspent(attempted, fees_paid)
        left = np.minimum(parts.budget_left[:, 0].astype(np.float64) * self.schema.prices.micro_total, unspent)
        seen = (values[:, self._features], observed[:, self._features])
        own = self._own.layout.build(
            *seen, attempted, fees_paid, parts.legal[:, self._actions], left / prices.micro_total
        )
        scores = np.full(parts.legal.shape, _LAST)
        scores[:, self._actions] = self.policy.scores(own)
        return scores

    def state(self) -> Saved:
        """JSON data and arrays for :meth:`restore`."""
        config, arrays = self.policy.state()
        return {"shortlist": self.tests, "within": config}, arrays

    @classmethod
    def restore(
        cls, within: Callable[..., Any], config: dict[str, Any], arrays: Arrays, schema: Schema, predictor: Predictor
    ) -> Any:
        """Undo :meth:`state`, or that of a policy with no shortlist. `within` is its agent's own ``restore``."""
        if (tests := config.get("shortlist")) is None:
            return within(config, arrays, schema, predictor)
        return cls(schema, tests, within(config["within"], arrays, schema.narrowed(tests)[0], predictor))
