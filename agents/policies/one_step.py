"""Exact one-step gains as part of a policy: they are free of noise, but do not look ahead."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from acqenv.episode.gains import exact_gains
from acqenv.episode.rules import Rules
from acqenv.episode.state import State
from acqenv.problem.schema import Schema
from agents.policies.requirements import with_what_they_open

_SHADOW = 0.25  # the share of the expected loss that the rest of the budget is taken to be able to remove


@dataclass(frozen=True, eq=False)
class OneStepGains:
    """After the first `lead` purchases, the exact gains count `weight`, and the network's gains the rest."""

    model: Any  # one that lists its outcomes
    accuracy_weight: float  # at a cost weight of 0, what a right answer is worth beside the merit
    weight: float = 1.0
    lead: int = 0
    curiosity: float = 0.0  # under error costs, what it counts that a test tells something but changes no answer yet

    def gains(self, state: State, rules: Rules, cost_weights: np.ndarray, schema: Schema) -> np.ndarray:
        """(B, n_tests): what each test gains if the episode ends after it, or after a test that requires it.

        `schema` is the one that the policy was trained with.
        """
        own = self.given(state.values, state.observed, self.bonus(state, rules, cost_weights, schema), schema)
        return self.opening(state, rules, cost_weights, own)

    def bonus(self, state: State, rules: Rules, cost_weights: np.ndarray, schema: Schema) -> np.ndarray:
        """(B,): what a right answer is worth beside the merit."""
        # A right answer matters when the budget is about to end. Before that, information serves later tests better.
        left = rules.share_left(state) * (schema.prices.total / schema.prices.typical)
        return 2 * self.accuracy_weight * (cost_weights == 0) / np.maximum(left.round(), 1) ** 2

    def given(self, values: np.ndarray, observed: np.ndarray, bonus: np.ndarray, schema: Schema) -> np.ndarray:
        """(B, n_tests): what each test itself gains."""
        gains = exact_gains(self.model, schema, values, observed, bonus)
        if not self.curiosity:
            return gains
        # A test that removes a share of the doubt is credited with that share of the expected cost.
        chances, told = (
            self.model.predict(values, observed),
            exact_gains(self.model, schema.smooth, values, observed, 0 * bonus),
        )
        doubt = np.minimum(schema.smooth.target.objective.expected_merit(chances), -1e-6)
        rates = self.curiosity * schema.objective(values).expected_merit(chances) / doubt
        return np.maximum(gains, rates[:, None].astype(np.float32) * told)

    def opening(self, state: State, rules: Rules, cost_weights: np.ndarray, gains: np.ndarray) -> np.ndarray:
        """The `gains`, with credit for the tests that each one opens."""
        if not rules.schema.gates.gates:
            return gains
        return with_what_they_open(state, rules, gains, cost_weights, self.model.presence)


def margins_of(state: State, rules: Rules, gains: np.ndarray, cost_weights: np.ndarray, loss: np.ndarray) -> np.ndarray:
    """(B, n_tests): each test's gain less its cost, ranked with an eye on the budget. `loss` is the expected one."""
    prices = rules.asking_prices(state)
    return sparing_the_budget(state, rules, gains - cost_weights[:, None] * prices, prices / rules.inflation, loss)


def sparing_the_budget(
    state: State, rules: Rules, margins: np.ndarray, prices: np.ndarray, loss: np.ndarray
) -> np.ndarray:
    """The `margins`, with each test also charged for what its price takes from a tight budget.

    That decides which test comes next, but not whether to stop: the best margin stays as it was.
    """
    left = np.maximum(rules.share_left(state) * (rules.trained_prices or rules.schema.prices).total, 1e-9)
    ranks = margins - _SHADOW * loss[:, None] * prices / left[:, None]
    best = (np.max(one, axis=1, keepdims=True, where=state.legal[:, :-1], initial=-1e9) for one in (margins, ranks))
    return ranks + np.subtract(*best)
