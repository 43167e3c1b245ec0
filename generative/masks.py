"""Which cells of a row a model gets to see."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any


def random_masks(present: Any, uniform: Callable[[tuple[int, ...]], Any], missing_rate: Any = None) -> Any:
    """Hide each `present` cell at its row's missing rate, (B, 1), which by default is drawn from U(0, 1).

    `uniform` draws an array of a given shape, as ``rng.random`` and ``torch.rand`` do.
    """
    draws = uniform(tuple(present.shape))
    return present & (draws >= (uniform((len(present), 1)) if missing_rate is None else missing_rate))
