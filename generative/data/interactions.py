"""What features tell about the target, alone and in interactions of up to four, by counting.

An *interaction* tells more than its parts do, as latitude with longitude does, or the bits of a parity. Neither
greedy choice nor gradient descent finds one reliably, since its members give no slope to follow. A table of
counts needs none.
Each row is judged by a table of the other rows, so a large table earns nothing by its size.
"""

from __future__ import annotations

from itertools import combinations
from math import comb

import numpy as np

from generative.columns import Columns
from generative.data.bins import Bins
from generative.data.rows import Rows

_MOST_ROWS = (20_000, 20_000, 2000, 2000)  # by the size of the interaction
_MOST_COUNTED = (
    100_000_000  # rows x interactions of one size; on a wider table, only the most telling columns are tried
)
_MOST_TRIED = 50_000
_MOST_STRATA = 8
_MOST_INTERACTIONS = 12
_LEAST_SHARE = 0.03  # of the target's entropy, by which an interaction must beat its parts
_LEAST_NATS = 25  # and over all rows, which chance does not give even to the best of many


def strata(targets: np.ndarray, n_classes: int, n_bins: int = _MOST_STRATA) -> np.ndarray:
    """Each row's class or, for a numeric target, its quantile bin, numbered from 0."""
    if n_classes:
        return targets
    cuts = np.quantile(targets, np.arange(1, n_bins) / n_bins)
    return np.unique(np.searchsorted(cuts, targets), return_inverse=True)[1]


def screen(rows: Rows, columns: Columns, n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    """The nats that each feature tells by itself, and the best interactions, as (n_interactions, n_features) bool."""
    rows = rows[np.random.default_rng(0).permutation(len(rows))[: _MOST_ROWS[0]]]
    labels = strata(rows.targets, n_classes)
    alone = np.maximum(_Tables(rows.values, columns, labels, 1).gains(()), 0)
    labels = labels % _MOST_STRATA
    shares = np.bincount(labels)[labels] / len(labels)
    told = dict(
        zip(combinations(range(len(columns)), 1), _Tables(rows.values, columns, labels, 1).gains(()), strict=True)
    )
    found: dict[tuple[int, ...], float] = {}
    for size in (2, 3, 4):
        n, width = min(len(rows), _MOST_ROWS[size - 1]), min(len(columns), 400)
        while comb(width, size) > min(_MOST_TRIED, _MOST_COUNTED // n, 25 * n * (1 if size > 2 else 10)):
            width -= 1
        tried = np.sort(np.argsort(-alone, kind="stable")[:width]).tolist()
        kinds = Columns(tuple(columns.cardinalities[column] for column in tried))
        tables = _Tables(rows.values[:n, tried], kinds, labels[:n], size)
        least = max(-_LEAST_SHARE * np.log(shares).mean(), _LEAST_NATS / n)
        for first in combinations(range(width - 1), size - 1):
            gains = tables.gains(first)
            for last in np.flatnonzero(gains > least).tolist():
                interaction = tuple(tried[place] for place in (*first, first[-1] + 1 + last))
                told[interaction] = gains[last]
                if (surplus := gains[last] - _by_parts(interaction, told)) > least:
                    found[interaction] = surplus / size
    interactions: list[set[int]] = []
    for interaction in sorted(found, key=lambda interaction: -found[interaction]):
        if len(interactions) < _MOST_INTERACTIONS and not any(other <= set(interaction) for other in interactions):
            interactions.append(set(interaction))
    members = [[column in interaction for column in range(len(columns))] for interaction in interactions]
    return alone, np.array(members, dtype=bool).reshape(-1, len(columns))


def _by_parts(interaction: tuple[int, ...], told: dict[tuple[int, ...], float]) -> float:
    """The most that one member and the rest tell apart."""
    return max(
        max(told[interaction[i : i + 1]], 0) + told.get(interaction[:i] + interaction[i + 1 :], 0)
        for i in range(len(interaction))
    )


class _Tables:
    """Counts the labels by the bins of `size` columns at a time."""

    def __init__(self, values: np.ndarray, columns: Columns, labels: np.ndarray, size: int) -> None:
        self._labels, self._shares = labels, np.bincount(labels) / len(labels)
        n_cells = len(labels) / (4 * len(self._shares))
        n_bins = int(np.clip(n_cells ** (1 / max(size, 2)), 2, 32))
        codes = Bins.fit(columns, values, n_bins).codes(values).T
        self._codes = np.minimum(codes, max(n_bins, (64, 12, 4, 2)[size - 1])).astype(np.intp)
        self._base = int(self._codes.max()) + 1 + bool((codes < 0).any())
        self._codes %= self._base  # no value is one more bin

    def gains(self, first: tuple[int, ...]) -> np.ndarray:
        """The nats per row that the columns `first` tell together with each later column."""
        n_labels, later = len(self._shares), self._codes[first[-1] + 1 if first else 0 :]
        cell = self._labels
        for column in first:
            cell = cell * self._base + self._codes[column]
        n_cells = n_labels * self._base ** (len(first) + 1)
        places = later + cell * self._base
        places += n_cells * np.arange(len(later))[:, None]
        counts = np.bincount(places.ravel(), minlength=n_cells * len(later)).reshape(len(later), n_labels, -1)
        counts, prior = counts.astype(np.float32), (n_labels * self._shares[:, None] + 1e-9).astype(np.float32)
        totals = counts.sum(axis=1)
        right = (counts * np.log(np.maximum(counts - 1, 0) / prior + 1)).sum(axis=(1, 2))
        return (right - (totals * np.log(np.maximum(totals - 1, 0) / n_labels + 1)).sum(axis=1)) / len(self._labels)
