"""Encoded rows with their targets."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

_MOST_COPIES = 100_000  # where weights are turned into repeats


@dataclass(frozen=True, eq=False)
class Rows:
    """Encoded rows and their targets, as read-only arrays.

    Attributes
    ----------
    values : ndarray of shape (n, n_features), float32
        A standardised number or a category's index per cell, and NaN where the row has no value.
    targets : ndarray of shape (n,)
        Class indices (int64), or numbers scaled to about [0, 1] (float32).
    weights : ndarray of shape (n,) or None
        How much each row counts, about 1 on average. None if all count alike.
    unordered : ndarray of shape (n, n_features) or None
        The cells that the records lack because their test was not ordered. None if there are none.
    is_restored : bool
        Whether those cells hold drawn values. Otherwise they are NaN.

    Examples
    --------
    >>> Rows([[0.5, np.nan]], [1]).present
    array([[ True, False]])
    """

    values: np.ndarray
    targets: np.ndarray
    weights: np.ndarray | None = None
    unordered: np.ndarray | None = None
    is_restored: bool = False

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
        weights, unordered = (None if own is None else own[index] for own in (self.weights, self.unordered))
        return Rows(self.values[index], self.targets[index], weights, unordered, self.is_restored)

    def with_values(self, values: np.ndarray) -> Rows:
        """The same cases, with other cells."""
        return replace(self, values=values)

    @property
    def counts(self) -> np.ndarray:
        """The weights, all 1 if there are none."""
        return np.ones(len(self)) if self.weights is None else self.weights

    def repeats(self) -> np.ndarray:
        """Row numbers in which each row occurs about as often as it counts, and at least once."""
        if self.weights is None:
            return np.arange(len(self))
        copies = np.clip(_MOST_COPIES / len(self), 2, 16) * self.weights / self.weights.mean()
        return np.repeat(np.arange(len(self)), np.maximum(copies.round(), 1).astype(np.int64))

    def cycle(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """`n` row numbers: all rows in a random order, which repeats as often as it takes.

        Rows with weights are drawn in proportion to them.
        """
        if self.weights is not None:
            places = (np.arange(n) + rng.random()) / max(n, 1) * self.weights.sum()
            return rng.permutation(np.searchsorted(self.weights.cumsum(), places).clip(max=len(self) - 1))
        return np.resize(rng.choice(len(self), min(n, len(self)), replace=False), n)

    @property
    def present(self) -> np.ndarray:
        """Which cells have a value."""
        return ~np.isnan(self.values)

    @property
    def unrecorded(self) -> np.ndarray:
        """`unordered`, all False if there are none."""
        return np.zeros(self.values.shape, dtype=bool) if self.unordered is None else self.unordered

    @property
    def needs_restoring(self) -> bool:
        """Whether any cell is empty only because its test was not ordered."""
        return self.unordered is not None and not self.is_restored and bool(self.unordered.any())


def at_most(n: int, rows: Rows, rng: np.random.Generator) -> Rows:
    """Up to `n` of the rows, in random order."""
    return rows[rng.permutation(len(rows))[:n]]


def joined(*parts: Rows) -> Rows:
    """The rows of all parts."""
    weights = None if all(part.weights is None for part in parts) else np.concatenate([part.counts for part in parts])
    is_whole = all(part.unordered is None for part in parts)
    return Rows(
        np.concatenate([one.values for one in parts]),
        np.concatenate([one.targets for one in parts]),
        weights,
        None if is_whole else np.concatenate([part.unrecorded for part in parts]),
        not is_whole and not any(part.needs_restoring for part in parts),
    )


def distinct(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first of each set of rows of `keys` (B, K) that have the same bytes, and which set each row is in."""
    as_bytes = np.ascontiguousarray(keys).view(f"V{keys.shape[1] * keys.itemsize}")  # far quicker to sort than rows
    return np.unique(as_bytes[:, 0], return_index=True, return_inverse=True)[1:]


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
