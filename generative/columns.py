"""The encoded form of a table, which every model here reads.

A user's ``PPO.save`` refers to this module by its path, so it cannot move.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

#: Encoded numbers are standardised and lie within plus or minus this bound.
VALUE_BOUND = 6.0


@dataclass(frozen=True)
class Columns:
    """The type of each column: 0 for a number, otherwise the number of categories.

    Networks read the *wide* form of a row: the numbers first, then one one-hot block per category column.

    Parameters
    ----------
    cardinalities : tuple of int

    Examples
    --------
    >>> Columns((0, 3, 0)).width
    5
    """

    cardinalities: tuple[int, ...]

    def __post_init__(self) -> None:
        object.__setattr__(self, "cardinalities", tuple(int(size) for size in self.cardinalities))

    def __len__(self) -> int:
        return len(self.cardinalities)

    @cached_property
    def numeric(self) -> np.ndarray:
        """Indices of the numeric columns."""
        return np.flatnonzero(np.equal(self.cardinalities, 0))

    @cached_property
    def categorical(self) -> np.ndarray:
        """Indices of the categorical columns."""
        return np.flatnonzero(self.cardinalities)

    @cached_property
    def sizes(self) -> np.ndarray:
        """The number of categories of each categorical column."""
        return np.array(self.cardinalities, dtype=np.int64)[self.categorical]

    @cached_property
    def offsets(self) -> np.ndarray:
        """Where each categorical column's block starts, counted from the first block."""
        return np.cumsum(self.sizes) - self.sizes

    @cached_property
    def width(self) -> int:
        """The length of a wide row."""
        return len(self.numeric) + int(self.sizes.sum())

    @cached_property
    def slot_codes(self) -> np.ndarray:
        """The category that each one-hot slot stands for."""
        return np.arange(self.sizes.sum()) - np.repeat(self.offsets, self.sizes)

    @cached_property
    def slot_columns(self) -> np.ndarray:
        """The column that each one-hot slot belongs to."""
        return np.repeat(self.categorical, self.sizes)

    def widen(self, values: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """Return wide rows that are 0 wherever a value is not observed, whatever `values` holds there."""
        values = np.where(observed, values, 0).astype(np.float32, copy=False)
        if not len(self.categorical):
            return values
        one_hot = (values[:, self.slot_columns] == self.slot_codes) & observed[:, self.slot_columns]
        return np.concatenate([values[:, self.numeric], one_hot], axis=1, dtype=np.float32)

    def narrow(self, wide: np.ndarray) -> np.ndarray:
        """Undo :meth:`widen`."""
        values = np.zeros((len(wide), len(self)), dtype=np.float32)
        values[:, self.numeric] = wide[:, : len(self.numeric)]
        if len(self.categorical):
            codes = wide[:, len(self.numeric) :] * self.slot_codes
            values[:, self.categorical] = np.add.reduceat(codes, self.offsets, axis=1)
        return values

    def assemble(self, numbers: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Rows from their numbers and a score per one-hot slot, of which each column's highest wins."""
        rows = np.empty((len(numbers), len(self)), dtype=np.float32)
        rows[:, self.numeric] = numbers
        for column, offset, size in zip(self.categorical, self.offsets, self.sizes, strict=True):
            rows[:, column] = scores[:, offset : offset + size].argmax(axis=1)
        return rows

    def check(self, values: np.ndarray, owner: str) -> None:
        """Raise a ValueError that names `owner` unless `values` are rows in this encoding. NaN is allowed."""
        if values.ndim != 2 or values.shape[1] != len(self):
            raise ValueError(f"{owner} must have shape (n, {len(self)}), got {values.shape}.")
        if np.isinf(values).any():
            raise ValueError(f"{owner} contain an infinite value.")
        if not len(self.categorical):
            return
        codes = np.nan_to_num(values[:, self.categorical])
        wrong = (codes < 0) | (codes >= self.sizes) | (codes != np.round(codes))
        if wrong.any():
            row, position = np.argwhere(wrong)[0]
            raise ValueError(
                f"{owner} hold {codes[row, position]:g} in column {self.categorical[position]}, "
                f"which takes a category index from 0 to {self.sizes[position] - 1}."
            )
