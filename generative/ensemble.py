"""Models that are made of other models, and the simplest of them: the mean of several predictors."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from generative.fitting.weights import Saved, nested, part_of
from generative.frozen import FrozenModel


class Group(FrozenModel):
    """A model that is made of other models, and is saved with them."""

    members: Sequence[Any]

    def state(self) -> Saved:
        """JSON data and arrays for ``of_members``."""
        configs, weights = zip(*(member.state() for member in self._saved_members), strict=True)
        arrays = {key: array for number, own in enumerate(weights) for key, array in nested(number, own).items()}
        return {**self._header(), "members": list(configs)}, arrays | self._weights

    @property
    def _saved_members(self) -> Sequence[Any]:
        return self.members


def member_states(config: dict[str, Any], weights: Mapping[str, np.ndarray]) -> Iterator[Saved]:
    """Split what :meth:`Group.state` gave. The registry of families restores each member."""
    for number, own in enumerate(config["members"]):
        yield own, part_of(number, weights)


class Ensemble(Group):
    """Averages its members' predictions. They must have been fitted to the same columns."""

    name = "ensemble"

    def __init__(self, members: Sequence[Any]) -> None:
        super().__init__(members[0].columns, members[0].n_classes, None, {})
        self.members = tuple(members)

    @classmethod
    def of_members(cls, members: Sequence[Any], weights: Mapping[str, np.ndarray]) -> Ensemble:
        """From the members that the registry of families has restored."""
        return cls(members)

    def predict(self, values: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """Return class probabilities (B, C) or point predictions (B,)."""
        return np.mean([member.predict(values, observed) for member in self.members], axis=0)

    def log_prob(self, values: np.ndarray, observed: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Return log p(target | observed values), (B,)."""
        each = [member.log_prob(values, observed, targets) for member in self.members]
        return np.logaddexp.reduce(each, axis=0) - np.log(len(each))
