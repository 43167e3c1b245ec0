"""A search over a few settings, each of which has a *ladder* of values in order."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any


class Ladders:
    """Stands on one rung of each ladder. ``is_better(new, old)`` compares two choices of values."""

    def __init__(
        self, ladders: Sequence[Sequence[Any]], rungs: Sequence[int], is_better: Callable[[tuple, tuple], bool]
    ) -> None:
        self._ladders, self._rungs, self._is_better = ladders, list(rungs), is_better
        self.values = self._at(rungs)

    def climb(self, axis: int, step: int, is_barred: Callable[..., bool] | None = None) -> bool:
        """Move along one ladder while that is better. True if the climb ended at values that are barred."""
        while 0 <= self._rungs[axis] + step < len(self._ladders[axis]):
            rungs = [rung + step * (index == axis) for index, rung in enumerate(self._rungs)]
            if is_barred is not None and is_barred(*self._at(rungs)):
                return True
            if not self._is_better(self._at(rungs), self.values):
                break
            self._rungs, self.values = rungs, self._at(rungs)
        return False

    def _at(self, rungs: Sequence[int]) -> tuple:
        return tuple(ladder[rung] for ladder, rung in zip(self._ladders, rungs, strict=True))
