"""A flowchart as a predictor: a shallow tree whose every question has a branch for "no result"."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from generative.frozen import PointPredictor
from generative.settings import Settings

NO, YES, NO_RESULT = range(3)


@dataclass(frozen=True, kw_only=True)
class ChartSettings(Settings):
    """Settings of ``protocol``."""

    max_depth: int = 4  # the most questions on any path
    min_rows: int = 5  # no branch is made for fewer training rows
    n_tried: int = 3  # at each of the first four levels, this many questions are followed to the end
    positive = ("max_depth", "min_rows", "n_tried")


class Chart(PointPredictor):
    """Its arrays have an entry for each node, and the first node is the root.

    ``feature`` is what a node asks about, or -1 at a leaf. The answer is YES for a number above ``cut``, which is
    ``threshold`` in the user's units, or for a category that is set in the node's row of ``members``. ``children`` has
    the next node for each answer, ``belief`` the prediction, and ``n_cases`` the training rows that got there.
    ``route`` has the tests to do at a node, in order and padded with -1. The last reveals its feature.
    """

    name = "chart"
    settings_class = ChartSettings

    def __getitem__(self, name: str) -> np.ndarray:
        return self._weights[name]

    def predict(self, values: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """Return class probabilities (B, C) or point predictions (B,). An unseen value counts as no result."""
        values, observed = self._checked(values, observed)
        return self["belief"][self.walk(values, observed)].astype(values.dtype)

    def walk(
        self, values: np.ndarray, observed: np.ndarray, waits: Callable[..., np.ndarray] | None = None
    ) -> np.ndarray:
        """(B,): each row's leaf, or the first node whose feature is unseen and for which ``waits(nodes, rows)``."""
        nodes, rows = np.zeros(len(values), np.int64), np.arange(len(values))
        while len(rows := rows[self["feature"][nodes[rows]] >= 0]):
            if waits is not None:
                rows = rows[observed[rows, self["feature"][nodes[rows]]] | ~waits(nodes[rows], rows)]
            own, features = nodes[rows], self["feature"][nodes[rows]]
            seen, is_category = observed[rows, features], np.isnan(self["cut"][own])
            numbers = np.where(seen, values[rows, features], 0).astype(np.float32)
            yes = np.where(
                is_category, self["members"][own, (numbers * is_category).astype(int)], numbers > self["cut"][own]
            )
            nodes[rows] = self["children"][own, np.where(seen, yes, NO_RESULT)]
        return nodes
