"""A search over a few settings, each of which has a grid of values in order."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any


class CoordinateSearch:
    """Holds one value from each grid. ``is_better(new, old)`` compares two choices of values."""

    def __init__(
        self, grids: Sequence[Sequence[Any]], places: Sequence[int], is_better: Callable[[tuple, tuple], bool]
    ) -> None:
        self._grids, self._places, self._is_better = grids, list(places), is_better
        self.values = self._at(places)

    def climb(self, axis: int, step: int, is_barred: Callable[..., bool] | None = None) -> bool:
        """Move along one grid while that is better. True if the climb ended at values that are barred."""
        while 0 <= self._places[axis] + step < len(self._grids[axis]):
            places = [place + step * (index == axis) for index, place in enumerate(self._places)]
            if is_barred is not None and is_barred(*self._at(places)):
                return True
            if not self._is_better(self._at(places), self.values):
                break
            self._places, self.values = places, self._at(places)
        return False

    def _at(self, places: Sequence[int]) -> tuple:
        return tuple(grid[place] for grid, place in zip(self._grids, places, strict=True))
