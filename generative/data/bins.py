"""Columns cut into bins, which makes spikes, long tails and categories all look alike to a model."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np

from generative.columns import VALUE_BOUND, Columns

_STRIDE = 4096.0  # each column gets a stretch of the number line this long, so that one search serves them all
_MOST_ROWS = 20_000  # quantiles are taken from this many rows


@dataclass(frozen=True, eq=False)
class Bins:
    """Every column's bins, end to end. A bin's place among all of them is its *slot*. Each category is a bin."""

    sizes: np.ndarray  # (n_features,): bins per column
    lows: np.ndarray  # (n_slots,): where each bin begins; the first of a column begins below every value
    centres: np.ndarray  # (n_slots,): the mean value in each bin
    reaches: np.ndarray  # (n_slots,): how far an even spread about the centre goes; 0 for a single value

    @classmethod
    def fit(cls, columns: Columns, values: np.ndarray, n_bins: int, most_levels: int = 0) -> Self:
        """Cut each numeric column at about `n_bins` quantiles. A frequent value gets a bin of its own.

        So does every value of a column that has up to `most_levels` different ones.
        """
        values, parts = values[:: -(-len(values) // _MOST_ROWS)], []
        for size, column in zip(columns.cardinalities, values.T, strict=True):
            own = np.arange(size)
            cuts, centres, reaches = (own[1:] - 0.5, own, 0 * own) if size else _cut(column, n_bins, most_levels)
            parts.append((np.append(-_STRIDE / 4, cuts), centres, reaches))
        lows, centres, reaches = (np.concatenate(part) for part in zip(*parts, strict=True))
        return cls(np.array([len(part[0]) for part in parts]), lows, centres.astype("f4"), reaches.astype("f4"))

    def arrays(self) -> dict[str, np.ndarray]:
        """What :meth:`restore` needs."""
        return {f"bins.{field.name}": getattr(self, field.name) for field in fields(self)}

    @classmethod
    def restore(cls, weights: Mapping[str, np.ndarray]) -> Self:
        """From a model's weights, which include :meth:`arrays`."""
        return cls(*(weights[f"bins.{field.name}"] for field in fields(cls)))

    def __len__(self) -> int:
        return len(self.lows)

    @cached_property
    def starts(self) -> np.ndarray:
        """(n_features,): each column's first slot."""
        return np.cumsum(self.sizes) - self.sizes

    @cached_property
    def owners(self) -> np.ndarray:
        """(n_slots,): the column of each slot."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    @cached_property
    def _keys(self) -> np.ndarray:
        return self.lows + _STRIDE * self.owners

    def find(self, numbers: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The slot of each number, given its column."""
        return np.searchsorted(self._keys, np.clip(numbers, -_STRIDE / 8, _STRIDE / 2) + _STRIDE * columns, "right") - 1

    def codes(self, values: np.ndarray) -> np.ndarray:
        """(B, n_features): each cell's bin within its column, and -1 where it has no value."""
        codes = np.empty(values.shape[::-1], np.int16)
        for column, (start, size) in enumerate(zip(self.starts, self.sizes, strict=True)):
            numbers = values[:, column]
            codes[column] = np.where(
                np.isnan(numbers), -1, np.searchsorted(self.lows[start + 1 : start + size], numbers, "right")
            )
        return np.ascontiguousarray(codes.T)

    def one_hot(self, values: np.ndarray, observed: np.ndarray) -> Any:
        """Sparse (B, n_slots): 1 at the slot of each observed cell."""
        row, column = np.divmod(np.flatnonzero(observed), observed.shape[1])
        slots = self.find(values[row, column], column)
        return sparse_rows(row, slots, np.ones(len(row), np.float32), (len(values), len(self)))

    def knots(self, numbers: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The two slots whose centres lie on either side of each number, and their weights. Both are (n, 2)."""
        lowest, highest = self._ends.take(columns, axis=1)
        keys = np.minimum(np.maximum(numbers, lowest), highest) + _STRIDE * columns
        places = np.interp(keys, *self._centre_places)
        slots, weights = np.empty((len(keys), 2), np.int32), np.empty((len(keys), 2), np.float32)
        slots[:, 0] = places
        weights[:, 1] = places - slots[:, 0]
        slots[:, 1], weights[:, 0] = np.ceil(places), 1 - weights[:, 1]
        return slots, weights

    @cached_property
    def _ends(self) -> np.ndarray:
        return self.centres[np.stack([self.starts, self.starts + self.sizes - 1])]

    @cached_property
    def _centre_places(self) -> tuple[np.ndarray, np.ndarray]:
        return self.centres + _STRIDE * self.owners, np.arange(len(self), dtype=np.float64)

    def by_column(self, by_slot: np.ndarray) -> np.ndarray:
        """Sum the last axis over each column's slots."""
        return np.add.reduceat(by_slot, self.starts, axis=-1)


def sparse_rows(row: np.ndarray, column: np.ndarray, entries: np.ndarray, shape: tuple[int, int]) -> Any:
    """A sparse matrix from entries that are sorted by row."""
    from scipy import sparse

    ends = np.searchsorted(row, np.arange(shape[0] + 1)).astype(column.dtype)
    return sparse.csr_array((entries, column, ends), shape=shape)


def _cut(column: np.ndarray, n_bins: int, most_levels: int) -> tuple[np.ndarray, ...]:
    """Cuts halfway between neighbouring values, and the centre and reach of each bin."""
    levels, counts = np.unique(np.clip(column[~np.isnan(column)], -VALUE_BOUND, VALUE_BOUND), return_counts=True)
    if not len(levels):
        return np.zeros(0), np.zeros(1), np.zeros(1)
    if len(levels) <= max(n_bins, most_levels):
        firsts = np.arange(len(levels))
    else:
        # A spike counts as one bin's worth of rows, which leaves the other bins for the rest of the column.
        spike = counts >= counts.sum() / n_bins
        share = np.where(spike, 1, counts * max(n_bins - spike.sum(), 1) / max(counts[~spike].sum(), 1))
        share = np.minimum(share, 1)
        rank = np.floor(np.cumsum(share) - share / 2)
        firsts = np.flatnonzero(np.append(True, (np.diff(rank) > 0) | spike[1:] | spike[:-1]))
    levels, lasts = levels.astype(np.float64), np.append(firsts[1:], len(levels)) - 1
    means = np.add.reduceat(levels * counts, firsts) / np.add.reduceat(counts, firsts)
    reaches = np.maximum(np.minimum(means - levels[firsts], levels[lasts] - means), 0)
    return (levels[firsts[1:]] + levels[lasts[:-1]]) / 2, means, reaches
