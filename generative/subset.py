"""A predictor of a table's rows that reads only some of its columns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from generative.columns import Columns
from generative.ensemble import Group


class Subset(Group):
    """Hands the columns numbered `kept` to a model that was fitted to them alone."""

    name = "subset"

    def __init__(self, model: Any, columns: Columns, kept: np.ndarray) -> None:
        super().__init__(columns, model.n_classes, None, {"kept": kept, "all": np.array(columns.cardinalities)})
        self.model, self.name = model, model.name  # type: ignore[misc]
        self.members = getattr(model, "members", [model])  # those that its predictions come from

    def predict(self, values: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """Return class probabilities (B, C) or point predictions (B,)."""
        return self.model.predict(*self._kept(values, observed))

    def log_prob(self, values: np.ndarray, observed: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Return log p(target | observed values), (B,)."""
        return self.model.log_prob(*self._kept(values, observed), targets)

    def _kept(self, values: np.ndarray, observed: np.ndarray) -> list[np.ndarray]:
        return [part[:, self._weights["kept"]] for part in self._checked(values, observed)]

    @property
    def _saved_members(self) -> Sequence[Any]:
        return [self.model]

    @classmethod
    def of_members(cls, members: Sequence[Any], weights: Mapping[str, np.ndarray]) -> Self:
        """From the one member that the registry of families has restored."""
        return cls(members[0], Columns(tuple(weights["all"])), weights["kept"])
