"""Policies that score every action and take the best legal one."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from acqenv.episode.protocols import Predictor
from acqenv.episode.rules import Rules
from acqenv.episode.state import State
from acqenv.problem.prices import MICRO
from acqenv.problem.schema import Schema
from acqenv.problem.terms import Terms
from generative.fitting.weights import Arrays, Saved


def best_actions(scores: np.ndarray, deterministic: bool) -> np.ndarray:
    """(B,): the action with the highest logit, or one drawn by them."""
    noise = 0 if deterministic else np.random.gumbel(size=scores.shape)  # noqa: NPY002 (Stable-Baselines3 seeds it)
    return (scores + noise).argmax(axis=1)


class ScoringPolicy:
    """The base of our policies. A subclass gives :meth:`scores`, and `schema` is the one that it was trained with."""

    heeds_prices = False  # whether it reads the prices of the rules, so that it chooses anew when they change
    cost_weight = 0.0  # as it was trained
    cost_weight_range: tuple[float, float] | None = None  # if it reads that of the rules: 0, or any in this range
    plans_rounds = False  # if not, it takes its favourites in turn until a round is full
    holds_rows = False  # whether it keeps training rows

    def __init__(self, schema: Schema) -> None:
        self.schema = schema

    def scores(self, state: State, rules: Rules) -> np.ndarray:
        """(B, n_actions): logits, with STOP last. Those of illegal actions are ignored."""
        raise NotImplementedError

    def state(self) -> Saved | None:
        """What its agent's ``restore`` needs, or None if it cannot be saved."""
        return None

    def imagined(self, state: State, rng: Any) -> tuple[np.ndarray, np.ndarray] | None:
        """A draw of each episode's whole row and its target, given what it has seen. None if it has no such model."""
        return None

    @property
    def work(self) -> int:
        """About how many multiplications a step takes, beyond those of a small network."""
        return 0

    def legal_scores(self, state: State, rules: Rules) -> np.ndarray:
        """:meth:`scores`, with minus infinity for the illegal actions."""
        if not rules.rounds:
            return np.where(state.legal, self.scores(state, rules).astype(np.float64), -np.inf)
        legal, scores = state.legal.copy(), np.zeros(state.legal.shape)
        if not self.plans_rounds:
            legal[rules.rounds.is_full(state) & legal[:, -1], :-1] = False
        if len(own := np.flatnonzero(legal[:, :-1].any(axis=1))):
            scores[own] = self.scores(state[own], rules if self.plans_rounds else rules.without_rounds)
        return np.where(legal, scores, -np.inf)

    def predict(self, observation: np.ndarray, *, deterministic: bool = True) -> tuple[np.ndarray, None]:
        """For an env's observations: the best legal action for each, or one drawn by preference."""
        observation = np.asarray(observation, dtype=np.float32)
        if observation.shape[-1] == self.schema.layout.size_with_rounds:
            raise ValueError("A policy alone does not know its rounds. Pass the whole model, not its policy.")
        scores = self.legal_scores(self._own_rules.state_of(np.atleast_2d(observation)), self._own_rules)
        return best_actions(scores, deterministic).reshape(observation.shape[:-1]), None

    @cached_property
    def _own_rules(self) -> Rules:
        return Rules(self.schema, Terms(cost_weight=self.cost_weight))

    def per_price(self, gains: np.ndarray, asking: np.ndarray, threshold: float) -> np.ndarray:
        """Scores that rank tests by gain per price, and put STOP at `threshold`.

        They grow like a logarithm, so that preferences are about proportional to gain per price.
        """
        rates = gains / np.maximum(asking, 1 / MICRO)
        return np.arcsinh(np.column_stack([rates, np.full(len(rates), threshold)]) * self.rate_unit)

    @property
    def rate_unit(self) -> float:
        """A gain per price is multiplied by this before its logarithm is taken, so the currency has no effect."""
        return 1e4 * self.schema.prices.total


class FixedOrder(ScoringPolicy):
    """Buys the tests in one order for everyone, passing over illegal ones, and stops after the first `length`."""

    plans_rounds = True  # no result changes the order, so it orders all that it may at once

    def __init__(self, schema: Schema, order: Sequence[int], length: int | None = None) -> None:
        super().__init__(schema)
        self.order = [int(test) for test in order]
        self.length = len(self.order) if length is None else length

    def scores(self, state: State, rules: Rules) -> np.ndarray:
        """Earlier tests score far higher."""
        n_tests = len(self.order)
        scores = np.empty((len(state), n_tests + 1))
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

    `micro_budgets` says where each order but the first takes over.
    """

    plans_rounds = True

    def __init__(self, schema: Schema, orders: Sequence[FixedOrder], micro_budgets: Sequence[int]) -> None:
        super().__init__(schema)
        self.orders, self.micro_budgets = list(orders), [int(one) for one in micro_budgets]

    def scores(self, state: State, rules: Rules) -> np.ndarray:
        """Those of the order for the episode's budget."""
        chosen = np.searchsorted(self.micro_budgets, state.micro_budget / rules.inflation * (1 + 1e-9), "right")
        return np.concatenate([order.scores(state[:1], rules) for order in self.orders])[chosen]

    def state(self) -> Saved:
        """JSON data and arrays for :meth:`restore`."""
        lengths, orders = zip(*((order.length, order.order) for order in self.orders), strict=True)
        return {"lengths": lengths, "budgets": self.micro_budgets}, {"order": np.array(orders)}

    @classmethod
    def restore(cls, config: dict[str, Any], arrays: Arrays, schema: Schema, predictor: Predictor) -> ScoringPolicy:
        """Undo :meth:`state`, or that of a single :class:`FixedOrder`."""
        if "budgets" not in config:
            return FixedOrder.restore(config, arrays, schema, predictor)
        orders = [FixedOrder(schema, *pair) for pair in zip(arrays["order"], config["lengths"], strict=True)]
        return cls(schema, orders, config["budgets"])
