"""Encoded rows with their targets."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Rows:
    """Encoded rows and their targets, as read-only arrays.

    Attributes
    ----------
    values : ndarray of shape (n, n_features), float32
        A standardised number or a category's index per cell, and NaN where the row has no value.
    targets : ndarray of shape (n,)
        Class indices (int64), or numbers scaled to about [0, 1] (float32).

    Examples
    --------
    >>> Rows([[0.5, np.nan]], [1]).present
    array([[ True, False]])
    """

    values: np.ndarray
    targets: np.ndarray

    def __post_init__(self) -> None:
        values = np.array(self.values, dtype=np.float32, order="C")
        is_class = np.asarray(self.targets).dtype.kind in "iub"
        targets = np.array(self.targets, dtype=np.int64 if is_class else np.float32)
        if values.ndim != 2 or targets.shape != values.shape[:1]:
            raise ValueError(
                f"Rows needs values of shape (n, n_features) and targets of shape (n,), "
                f"got {values.shape} and {targets.shape}."
            )
        for name, array in (("values", values), ("targets", targets)):
            array.flags.writeable = False
            object.__setattr__(self, name, array)

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, index: Any) -> Rows:
        return Rows(self.values[index], self.targets[index])

    def cycle(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """`n` row numbers: all rows in a random order, which repeats as often as it takes."""
        return np.resize(rng.choice(len(self), min(n, len(self)), replace=False), n)

    @property
    def present(self) -> np.ndarray:
        """Which cells have a value."""
        return ~np.isnan(self.values)


def at_most(n: int, rows: Rows, rng: np.random.Generator) -> Rows:
    """Up to `n` of the rows, in random order."""
    return rows[rng.permutation(len(rows))[:n]]


def joined(*parts: Rows) -> Rows:
    """The rows of all parts."""
    return Rows(np.concatenate([part.values for part in parts]), np.concatenate([part.targets for part in parts]))


def slices(n_rows: int, size: int) -> list[slice]:
    """Cut `n_rows` rows into parts of `size` rows, and of at least one. No rows give one empty part."""
    size = max(size, 1)
    return [slice(start, start + size) for start in range(0, max(n_rows, 1), size)]


def target_scaling(train: Rows, n_classes: int, centre: Callable[..., Any] = np.mean) -> dict[str, np.ndarray]:
    """The weights by which a model standardises a numeric target. They leave classes as they are."""
    mean, std = (0, 1) if n_classes else (centre(train.targets), train.targets.std() or 1)
    return {"target_mean": np.array([mean], np.float32), "target_std": np.array([std], np.float32)}


def digest(*parts: Rows) -> str:
    """One checksum for the rows of all parts, whatever their order."""
    total = np.zeros(1, np.uint64)
    for part in parts:
        mixed = np.zeros(len(part), np.uint64)
        for column in (*part.values.T, part.targets):
            mixed += (np.nan_to_num(column.astype(np.float32), nan=-1e3) + np.float32(0)).view(np.uint32)
            mixed *= np.uint64(0x9E3779B97F4A7C15)
            mixed ^= mixed >> np.uint64(29)
        total += mixed.sum(keepdims=True)
    return f"{total[0]:016x}"


def loss_by_row(predictions: np.ndarray, targets: np.ndarray, loss: str = "absolute") -> np.ndarray:
    """What models are fitted by: minus the log-probability of the class, or the absolute or squared error."""
    if predictions.ndim == 1:
        return np.square(predictions - targets) if loss == "squared" else np.abs(predictions - targets)
    return -np.log(np.maximum(predictions[np.arange(len(targets)), targets], 1e-6))
