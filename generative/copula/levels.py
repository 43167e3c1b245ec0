"""A row as ordered levels, each of which stands for a stretch of a Gaussian variable."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from generative.columns import Columns
from generative.data.bins import Bins
from generative.data.rows import Rows

_ROWS_PER_BIN, _MOST_BINS = 5, 128
_FEW_VALUES = 10  # a column with no more has no spike


@dataclass(frozen=True, eq=False)
class Levels:
    """Each column is a variable: its bins in order, or its categories by their mean target.

    A *mark* is one more variable, which says whether a column is empty, or holds its spike. So in a count of words,
    whether a word occurs and how often it then does can go with other columns in different ways.
    """

    bins: Bins
    ranks: np.ndarray  # (n_slots,): each bin's level within its column
    marked: np.ndarray  # (n_marks,): their columns
    marks: np.ndarray  # (n_marks,): their values, NaN for an empty cell

    @classmethod
    def fit(cls, columns: Columns, rows: Rows, spike_share: float) -> Self:
        """A number is a spike if more than `spike_share` of the rows have it."""
        values, found = rows.values.copy(), list[tuple[int, float]]()
        for column in columns.numeric.tolist():
            numbers, counts = np.unique(values[rows.present[:, column], column], return_counts=True)
            if len(numbers) > _FEW_VALUES and counts.max() > spike_share * len(rows):
                found.append((column, spike := numbers[counts.argmax()]))
                values[values[:, column] == spike, column] = np.nan
        found += [(column, np.nan) for column in np.flatnonzero(~rows.present.all(axis=0)).tolist()]
        bins = Bins.fit(columns, values, int(np.clip(len(rows) // _ROWS_PER_BIN, 2 * _FEW_VALUES, _MOST_BINS)))
        cells, ranks = bins.one_hot(values, ~np.isnan(values)), np.arange(len(bins)) - bins.starts[bins.owners]
        means = cells.T @ (rows.targets - rows.targets.mean()) / (cells.sum(axis=0) + _ROWS_PER_BIN)
        for column in columns.categorical:
            ranks[bins.owners == column] = means[bins.owners == column].argsort(kind="stable").argsort()
        marked, marks = np.array(found).reshape(-1, 2).T
        return cls(bins, ranks, marked.astype(np.int64), marks.astype(np.float32))

    def arrays(self) -> dict[str, np.ndarray]:
        """What :meth:`restore` needs."""
        return self.bins.arrays() | {"ranks": self.ranks, "marked": self.marked, "marks": self.marks}

    @classmethod
    def restore(cls, weights: Mapping[str, np.ndarray]) -> Self:
        """From a model's weights, which include :meth:`arrays`."""
        return cls(Bins.restore(weights), weights["ranks"], weights["marked"], weights["marks"])

    @cached_property
    def sizes(self) -> np.ndarray:
        """(n_variables,): the levels of each."""
        return np.append(self.bins.sizes, np.full(len(self.marks), 2))

    @cached_property
    def starts(self) -> np.ndarray:
        """(n_variables,): where each one's levels begin among those of all."""
        return np.cumsum(self.sizes) - self.sizes

    def __call__(self, values: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """(B, n_variables): each level's place among all, and -1 where the cells do not tell. NaN may be observed."""
        values = np.asarray(values, dtype=np.float32)
        own, is_gap = values[:, self.marked], np.isnan(self.marks)
        holds = np.where(is_gap, np.isnan(own), own == self.marks)
        counts = observed & ~np.isnan(values)
        counts[:, self.marked[~is_gap]] &= ~holds[:, ~is_gap]
        levels = np.hstack([self.ranks[self.bins.codes(values) + self.bins.starts], holds])
        tells = np.hstack([counts, observed[:, self.marked] & (is_gap | ~np.isnan(own))])
        return np.where(tells, levels + self.starts, -1)

    def cells(self, variable: int, levels: np.ndarray, places: np.ndarray) -> np.ndarray:
        """A column's value in each of its `levels`, at a place within it from 0 to 1."""
        own = np.flatnonzero(self.bins.owners == variable)
        slots = own[self.ranks[own].argsort()][levels]
        return self.bins.centres[slots] + (2 * places - 1) * self.bins.reaches[slots]
