"""A predictor of a table's rows that reads only some of its columns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from generative.columns import Columns
from generative.ensemble import Ensemble
from generative.frozen import FrozenModel
from generative.weights import Saved


class Subset(FrozenModel):
    """Hands the columns numbered `kept` to a model that was fitted to them alone."""

    name = "subset"

    def __init__(self, model: Any, columns: Columns, kept: np.ndarray) -> None:
        super().__init__(columns, model.n_classes, None, {"kept": kept, "all": np.array(columns.cardinalities)})
        self.model, self.name = model, model.name  # type: ignore[misc]

    @property
    def members(self) -> Sequence[Any]:
        """The models that its predictions come from."""
        return getattr(self.model, "members", [self.model])

    def predict(self, values: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """Return class probabilities (B, C) or point predictions (B,)."""
        return self.model.predict(*self._kept(values, observed))

    def log_prob(self, values: np.ndarray, observed: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Return log p(target | observed values), (B,)."""
        return self.model.log_prob(*self._kept(values, observed), targets)

    def _kept(self, values: np.ndarray, observed: np.ndarray) -> list[np.ndarray]:
        return [part[:, self._weights["kept"]] for part in self._checked(values, observed)]

    def state(self) -> Saved:
        """JSON data and arrays for :meth:`of_members`."""
        config, arrays = Ensemble([self.model]).state()
        return {**config, **self._header()}, arrays | self._weights

    @classmethod
    def of_members(cls, members: Sequence[Any], weights: Mapping[str, np.ndarray]) -> Self:
        """From the one member that the registry of families has restored."""
        return cls(members[0], Columns(tuple(weights["all"])), weights["kept"])
