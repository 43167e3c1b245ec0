"""Exact one-step gains as part of a policy: they are free of noise, but do not look ahead."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from acqenv.episode.gains import exact_gains
from acqenv.episode.policies import ScoringPolicy
from agents.policies.requirements import with_what_they_open

_SHADOW = 0.25  # the share of the expected loss that the rest of the budget is taken to be able to remove


@dataclass(frozen=True, eq=False)
class OneStepGains:
    """After the first `lead` purchases, the exact gains count `weight`, and the network's gains the rest."""

    model: Any  # one that lists its outcomes
    accuracy_weight: float  # at a cost weight of 0, what a right answer is worth beside the merit
    weight: float = 1.0
    lead: int = 0

    def gains(self, policy: ScoringPolicy, observations: np.ndarray, cost_weights: np.ndarray) -> np.ndarray:
        """(B, n_tests): what each test gains if the episode ends after it, or after a test that requires it."""
        # A right answer matters when the budget is about to end. Before that, information serves later tests better.
        schema = policy.schema
        left = schema.layout.split(observations).budget_left[:, 0] * (schema.prices.total / schema.prices.typical)
        bonus = 2 * self.accuracy_weight * (cost_weights == 0) / np.maximum(left.round(), 1) ** 2
        gains = exact_gains(self.model, schema, *schema.layout.features(observations), bonus)
        if not schema.gates.gates:
            return gains
        return with_what_they_open(policy, observations, gains, cost_weights, self.model.presence)

    def margins(
        self, policy: ScoringPolicy, observations: np.ndarray, cost_weights: np.ndarray, loss: np.ndarray
    ) -> np.ndarray:
        """(B, n_tests): each test's gain less its cost, ranked with an eye on the budget."""
        prices = policy.asking_prices(observations)
        margins = self.gains(policy, observations, cost_weights) - cost_weights[:, None] * prices
        return sparing_the_budget(policy, observations, margins, prices / policy.inflation, loss)


def sparing_the_budget(
    policy: ScoringPolicy, observations: np.ndarray, margins: np.ndarray, prices: np.ndarray, loss: np.ndarray
) -> np.ndarray:
    """The `margins`, with each test also charged for what its price takes from a tight budget.

    That decides which test comes next, but not whether to stop: the best margin stays as it was.
    """
    parts = policy.schema.layout.split(observations)
    left = np.maximum(parts.budget_left * policy.schema.prices.total, 1e-9)
    ranks = margins - _SHADOW * loss[:, None] * prices / left
    best = (np.max(one, axis=1, keepdims=True, where=parts.legal[:, :-1] > 0, initial=-1e9) for one in (margins, ranks))
    return ranks + np.subtract(*best)
