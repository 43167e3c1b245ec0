"""Policies that score every action and take the best legal one."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from typing import Any, Self

import numpy as np

from acqenv.episode.protocols import Predictor
from acqenv.problem.prices import MICRO, PriceList
from acqenv.problem.schema import Schema
from generative.fitting.forward import softmax
from generative.fitting.weights import Arrays, Saved


def best_actions(scores: np.ndarray, deterministic: bool) -> np.ndarray:
    """(B,): the action with the highest logit, or one drawn by them."""
    noise = 0 if deterministic else np.random.gumbel(size=scores.shape)  # noqa: NPY002 (Stable-Baselines3 seeds it)
    return (scores + noise).argmax(axis=1)


class ScoringPolicy:
    """The base of our policies. A subclass gives :meth:`scores`."""

    heeds_prices = False  # whether its scores follow :attr:`prices`, so that it chooses anew when they change
    _new_prices: PriceList | None = None

    def __init__(self, schema: Schema) -> None:
        self.schema = schema

    def scores(self, observations: np.ndarray) -> np.ndarray:
        """(B, n_actions): logits, with STOP last. Those of illegal actions are ignored."""
        raise NotImplementedError

    def state(self) -> Saved | None:
        """What its agent's ``restore`` needs, or None if it cannot be saved."""
        return None

    def preferences(self, observations: np.ndarray) -> np.ndarray:
        """(B, n_actions): a softmax over the legal actions' scores, and 0 for the others."""
        return softmax(self.legal_scores(observations))

    def legal_scores(self, observations: np.ndarray) -> np.ndarray:
        """:meth:`scores`, with minus infinity for the illegal actions."""
        legal = self.schema.layout.split(observations).legal > 0
        return np.where(legal, self.scores(observations).astype(np.float64), -np.inf)

    def predict(self, observation: np.ndarray, *, deterministic: bool = True) -> tuple[np.ndarray, None]:
        """The best legal action for each observation, or one drawn by preference."""
        observation = np.asarray(observation, dtype=np.float32)
        scores = self.legal_scores(np.atleast_2d(observation))
        return best_actions(scores, deterministic).reshape(observation.shape[:-1]), None

    def with_prices(self, prices: PriceList) -> Self:
        """The same policy, weighing other prices. Its observations stay in the money that it was trained with."""
        other = copy(self)
        other._new_prices = prices
        return other

    @property
    def prices(self) -> PriceList:
        """The prices that it pays now."""
        return self._new_prices or self.schema.prices

    @property
    def inflation(self) -> float:
        """How many times as much a typical test costs as in training."""
        return self.prices.typical / self.schema.prices.typical

    def asking_prices(self, observations: np.ndarray) -> np.ndarray:
        """What each test would cost now, in the user's units. Broadcasts to (B, n_tests)."""
        return self.prices.micro_asking(self.schema.layout.split(observations).fees_paid > 0) / MICRO

    def micro_left(self, observations: np.ndarray) -> np.ndarray:
        """The budget left at today's prices. An observation holds it in single precision, so this errs upwards."""
        share = self.schema.layout.split(observations).budget_left[..., 0].astype(np.float64)
        return share * self.schema.prices.micro_total * self.inflation * (1 + 1e-6)

    def per_price(self, gains: np.ndarray, observations: np.ndarray, threshold: float) -> np.ndarray:
        """Scores that rank tests by gain per price, and put STOP at `threshold`.

        They grow like a logarithm, so that preferences are about proportional to gain per price.
        """
        rates = gains / np.maximum(self.asking_prices(observations), 1 / MICRO)
        return np.arcsinh(np.column_stack([rates, np.full(len(rates), threshold)]) * self.rate_unit)

    @property
    def rate_unit(self) -> float:
        """A gain per price is multiplied by this before its logarithm is taken, so the currency has no effect."""
        return 1e4 * self.schema.prices.total


class FixedOrder(ScoringPolicy):
    """Buys the tests in one order for everyone, passing over illegal ones, and stops after the first `length`."""

    def __init__(self, schema: Schema, order: Sequence[int], length: int | None = None) -> None:
        super().__init__(schema)
        self.order = [int(test) for test in order]
        self.length = len(self.order) if length is None else length

    def scores(self, observations: np.ndarray) -> np.ndarray:
        """Earlier tests score far higher."""
        n_tests = len(self.order)
        scores = np.empty((len(observations), n_tests + 1))
        scores[:, self.order] = -10.0 * np.arange(n_tests)
        scores[:, -1] = 5 - 10.0 * self.length
        return scores

    def state(self) -> Saved:
        """JSON data and arrays for :meth:`restore`."""
        return {"length": self.length}, {"order": np.array(self.order)}

    @classmethod
    def restore(cls, config: dict[str, Any], arrays: Arrays, schema: Schema, predictor: Predictor) -> Self:
        """Undo :meth:`state`."""
        return cls(schema, arrays["order"].tolist(), config["length"])


class FixedOrders(ScoringPolicy):
    """An order for each stretch of budgets, since the best two tests need not include the best one.

    `micro_budgets` says where each order but the first takes over. `refunds` is whether a failed test costs nothing.
    """

    def __init__(self, schema: Schema, orders: Sequence[FixedOrder], micro_budgets: Sequence[int], refunds: bool):
        super().__init__(schema)
        self.orders, self.micro_budgets, self.refunds = list(orders), [int(one) for one in micro_budgets], refunds

    def scores(self, observations: np.ndarray) -> np.ndarray:
        """Those of the order for the episode's budget, which is what is left plus what was spent.

        A test that an order has not come to yet was in hand, and so does not count as spent.
        """
        prices, parts = self.schema.prices, self.schema.layout.split(observations)
        paid = parts.observed @ prices.reveals.T > 0 if self.refunds else parts.attempted > 0
        left = self.micro_left(observations) + (parts.fees_paid > 0) @ prices.micro_fees
        chosen = np.zeros(len(observations), dtype=int)
        for place, (own, least) in enumerate(zip(self.orders[1:], self.micro_budgets, strict=True), 1):
            is_passed = (parts.legal[:, own.order].cumsum(axis=1) == 0) | prices.has_rules
            chosen[left + (paid[:, own.order] & is_passed) @ prices.micro_prices[own.order] >= least] = place
        return np.concatenate([order.scores(observations[:1]) for order in self.orders])[chosen]

    def state(self) -> Saved:
        """JSON data and arrays for :meth:`restore`."""
        lengths, orders = zip(*((order.length, order.order) for order in self.orders), strict=True)
        return {"lengths": lengths, "budgets": self.micro_budgets, "refunds": self.refunds}, {"order": np.array(orders)}

    @classmethod
    def restore(cls, config: dict[str, Any], arrays: Arrays, schema: Schema, predictor: Predictor) -> ScoringPolicy:
        """Undo :meth:`state`, or that of a single :class:`FixedOrder`."""
        if "budgets" not in config:
            return FixedOrder.restore(config, arrays, schema, predictor)
        orders = [FixedOrder(schema, *pair) for pair in zip(arrays["order"], config["lengths"], strict=True)]
        return cls(schema, orders, config["budgets"], config["refunds"])
