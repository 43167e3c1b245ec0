"""The randomness behind samples."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np


class SharedNoise:
    """Stands in for a random generator, and repeats its draws every `period` rows."""

    def __init__(self, period: int) -> None:
        self._period, self._rng = period, np.random.default_rng(0)

    def normal(self, size: tuple[int, int]) -> np.ndarray:
        return np.resize(self._rng.normal(size=(self._period, size[1])), size)

    def random(self, size: tuple[int, ...]) -> np.ndarray:
        return np.resize(self._rng.random(size=(self._period, *size[1:])), size)

    def gumbel(self, size: tuple[int, int]) -> np.ndarray:
        return np.resize(self._rng.gumbel(size=(self._period, size[1])), size)


#: One generator for the batch, or one per row, so that a row's draw does not depend on its neighbours.
Random = np.random.Generator | SharedNoise | Sequence[np.random.Generator]


def noise(rng: Random, distribution: str, shape: tuple[int, ...]) -> np.ndarray:
    """Standard "normal", "gumbel" or uniform ("random") noise."""
    if isinstance(rng, np.random.Generator | SharedNoise):
        return getattr(rng, distribution)(size=shape).astype(np.float32)
    return np.array([getattr(one, distribution)(size=shape[1:]) for one in rng], np.float32).reshape(shape)
