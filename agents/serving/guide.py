"""Exact one-step gains as part of a policy: they are free of noise, but do not look ahead."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from acqenv.episode.gains import exact_gains
from acqenv.problem.schema import Schema

_SHADOW = 0.25  # the share of the expected loss that the rest of the budget is taken to be able to remove


@dataclass(frozen=True, eq=False)
class Guide:
    """After the first `lead` purchases, the exact gains count `weight`, and the network's gains the rest."""

    model: Any  # it has the ability "gains"
    accuracy_weight: float  # at a cost weight of 0, what a right answer is worth beside the merit
    weight: float = 1.0
    lead: int = 0

    def gains(self, schema: Schema, observations: np.ndarray, cost_weights: np.ndarray) -> np.ndarray:
        """(B, n_tests): what each test gains if the episode ends after it."""
        # A right answer matters when the budget is about to end. Before that, information serves later tests better.
        left = schema.layout.split(observations).budget_left[:, 0] * (schema.prices.total / schema.prices.typical)
        bonus = 2 * self.accuracy_weight * (cost_weights == 0) / np.maximum(left.round(), 1) ** 2
        return exact_gains(self.model, schema, *schema.layout.features(observations), bonus)

    def margins(
        self, schema: Schema, observations: np.ndarray, cost_weights: np.ndarray, prices: np.ndarray, loss: np.ndarray
    ) -> np.ndarray:
        """(B, n_tests): each test's gain less its cost. A dear test also counts what it takes from a tight budget."""
        parts = schema.layout.split(observations)
        margins = self.gains(schema, observations, cost_weights) - cost_weights[:, None] * prices
        ranks = margins - _SHADOW * loss[:, None] * prices / np.maximum(parts.budget_left * schema.prices.total, 1e-9)
        # That decides which test comes next, but not whether to stop.
        best = (
            np.max(one, axis=1, keepdims=True, where=parts.legal[:, :-1] > 0, initial=-1e9) for one in (margins, ranks)
        )
        return ranks + np.subtract(*best)
