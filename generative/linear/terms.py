"""The numbers that the linear family reads a row as."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from generative.columns import Columns
from generative.data.bins import Bins


@dataclass(frozen=True, eq=False)
class Terms:
    """A number becomes a *score*, halfway between itself and its normal score, and a category one dummy a level.

    Those are the main terms. After them come soft steps along each score, with which a column's effect can bend.
    """

    columns: Columns
    bins: Bins
    normal_scores: np.ndarray  # (n_slots,), at the centres of the bins
    steps: np.ndarray  # the scores at which the steps lie

    @staticmethod
    def scores_of(bins: Bins, values: np.ndarray) -> np.ndarray:
        """(n_slots,): the normal score of the middle of each bin."""
        from scipy.special import ndtri

        counts = bins.one_hot(values, ~np.isnan(values)).sum(axis=0) + 1e-3
        below = np.cumsum(counts) - counts / 2
        below -= (below - counts / 2)[bins.starts][bins.owners]
        return ndtri(below / bins.by_column(counts)[bins.owners]).astype(np.float32)

    @cached_property
    def owners(self) -> np.ndarray:
        """(n_terms,): the column of each."""
        numeric = self.columns.numeric
        return np.concatenate([numeric, self.columns.slot_columns, np.repeat(numeric, len(self.steps))])

    def __call__(self, values: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """(B, n_terms). Those of unseen cells mean nothing."""
        main, n = self.columns.widen(values, observed).astype(np.float64), len(self.columns.numeric)
        main[:, :n] = self.score(main[:, :n].ravel(), np.tile(self.columns.numeric, len(main))).reshape(len(main), n)
        return np.hstack([main, np.tanh(2 * (main[:, :n, None] - self.steps)).reshape(len(main), -1) / 2])

    def score(self, numbers: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The score of each number, given its column."""
        slots, weights = self.bins.knots(numbers, columns)
        return (numbers + (self.normal_scores[slots] * weights).sum(axis=1)) / 2

    def number(self, scores: np.ndarray, column: int) -> np.ndarray:
        """Undo :meth:`score` for one column, within the range of its bins."""
        own = self.bins.owners == column
        knots = self.bins.centres[own]
        knots = np.concatenate([knots[:1] - self.bins.reaches[own][0], knots, knots[-1:] + self.bins.reaches[own][-1]])
        return np.interp(scores, self.score(knots, np.full(len(knots), column)), knots)
