"""Tasks on which greedy choice fails. In each, weak decoys pay at once and the tests that matter pay only together."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

import acqenv
from acqenv import Task

_ROWS = 5000
_DECOYS = 4
_DECOY_ACCURACY = 0.65


def parity(order: int, n_bits: int) -> Task:
    """The class is the parity of the first `order` of `n_bits` fair bits."""
    bits = np.random.default_rng(0).integers(2, size=(_ROWS, n_bits))
    return _with_decoys(bits, bits[:, :order].sum(axis=1) % 2)


def product() -> Task:
    """The class is the sign of the product of two among 16 Gaussian numbers."""
    numbers = np.random.default_rng(0).normal(size=(_ROWS, 16))
    return _with_decoys(numbers, (numbers[:, 3] * numbers[:, 11] > 0).astype(int))


def multiplexer() -> Task:
    """Three address bits say which of eight data bits is the class."""
    bits = np.random.default_rng(0).integers(2, size=(_ROWS, 11))
    return _with_decoys(bits, bits[np.arange(_ROWS), 3 + (bits[:, :3] * [1, 2, 4]).sum(axis=1)])


def _with_decoys(values: np.ndarray, y: np.ndarray) -> Task:
    honest = np.random.default_rng(1).random((_ROWS, _DECOYS)) < _DECOY_ACCURACY
    decoys = pd.DataFrame(np.where(honest, y[:, None], 1 - y[:, None])).add_prefix("decoy")
    return Task.from_frame(pd.DataFrame(values).add_prefix("x").join(decoys).assign(y=y), "y", name="Puzzle")


#: Each with the budget that it is measured at.
PUZZLES: dict[str, tuple[Callable[[], Task], int]] = {
    "Indicator": (partial(acqenv.load_task, "Indicator"), 2),
    "CubeContext": (partial(acqenv.load_task, "CubeContext"), 6),
    "parity of 3 in 30": (partial(parity, 3, 30), 3),
    "parity of 4 in 12": (partial(parity, 4, 12), 4),
    "product of 2 numbers": (product, 2),
    "multiplexer": (multiplexer, 4),
}
