"""The mean of several predictors."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from generative.frozen import FrozenModel
from generative.mixtures.gaussian import GaussianMixture
from generative.pointnet.model import PointNetModel

Member = PointNetModel | GaussianMixture
_KINDS: dict[str, Any] = {kind.__name__: kind for kind in (PointNetModel, GaussianMixture)}


class Ensemble(FrozenModel):
    """Averages its members' predictions. They must have been fitted to the same columns."""

    name = "ensemble"

    def __init__(self, members: Sequence[Member]) -> None:
        super().__init__(members[0].columns, members[0].n_classes, None, {})
        self.members = tuple(members)

    def predict(self, values: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """Return class probabilities (B, C) or point predictions (B,)."""
        return np.mean([member.predict(values, observed) for member in self.members], axis=0)

    def log_prob(self, values: np.ndarray, observed: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Return log p(target | observed values), (B,)."""
        each = [member.log_prob(values, observed, targets) for member in self.members]
        return np.logaddexp.reduce(each, axis=0) - np.log(len(each))

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """JSON data and arrays for :meth:`restore`."""
        configs, weights = zip(*(member.state() for member in self.members), strict=True)
        arrays = {f"{number}/{key}": array for number, own in enumerate(weights) for key, array in own.items()}
        return {**self._header(), "members": list(configs)}, arrays

    @classmethod
    def restore(cls, config: dict[str, Any], weights: Mapping[str, np.ndarray]) -> Self:
        """Undo :meth:`state`."""
        members = []
        for number, own in enumerate(config["members"]):
            arrays = {key.partition("/")[2]: array for key, array in weights.items() if key.startswith(f"{number}/")}
            members.append(_KINDS[own["model"]].restore(own, arrays))
        return cls(members)
