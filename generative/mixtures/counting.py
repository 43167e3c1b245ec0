"""Fit a mixture of histograms: cluster each class's rows in several ways, count, and smooth.

Pooling rough fits predicts better than one converged fit does, for the reason that a forest beats a tree.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from generative.columns import Columns
from generative.data.bins import Bins, sparse_rows
from generative.data.masks import Masks
from generative.data.rows import Rows
from generative.mixtures.clustering import clusters_of_at_least, members
from generative.mixtures.coordinate_search import CoordinateSearch
from generative.settings import HistogramSettings

_USUAL_CELLS = 1_200_000  # components x slots, which is what the gains of one state cost
_MOST_CELLS = 14_000_000
_MANY_COMPONENTS = 5000  # a large table gets one per ten rows, up to this many, even if its gains then cost more
_MOST_CLUSTERED = 4_000_000  # rows x clusters in one k-means; a larger class is first cut into parts
_REACH = 8  # bins on either side that smoothing can reach
#: What the validation rows choose among: the width of smoothing in bins, and the rows' worth of the column's histogram
#: over all rows and of that over the class, which each component is drawn towards.
_GRIDS = ((0.05, 0.25, 0.4, 0.6, 1, 1.5, 2.5, 4), (0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30), (0, 1, 3, 10, 30, 100, 1000))
_START = (3, 2, 1)
#: What serves where they are too few to choose.
FIXED_SMOOTHING = (1.0, 1.0, 1.0)


class Counts(NamedTuple):
    """K components, in order of their target."""

    by_slot: np.ndarray  # (K, n_slots)
    n_rows: np.ndarray  # (K,)
    stratum: np.ndarray  # (K,): the class, or the bin of a numeric target
    target: np.ndarray  # (K,): the mean target
    n_fits: int


def count(
    train: Rows, strata: np.ndarray, columns: Columns, bins: Bins, masks: Masks, settings: HistogramSettings, seed: int
) -> Counts:
    """Count the histograms of the clusters of every fit. A missing cell is not counted."""
    codes, rng = bins.codes(train.values), np.random.default_rng(seed)
    most = settings.max_components or min(
        max(_USUAL_CELLS // len(bins), min(len(train) // 10, _MANY_COMPONENTS)), _MOST_CELLS // len(bins)
    )
    once = sum(len(train) / size for size in settings.cluster_rows)
    repeats = int(np.clip(0.6 * most // once, 2, 4))
    sizes = np.tile(settings.cluster_rows, repeats) * max(1, repeats * once / most)
    # Each fit weighs the columns in its own way, and every other one attends to an interaction.
    emphasis = (masks.relevance + 0.02 * masks.relevance.max() + 1e-9) ** 0.25
    weights = np.sqrt(rng.exponential(size=(len(sizes), len(columns)))) * emphasis / emphasis.max()
    for own, interaction in zip(weights[::2], masks.interactions, strict=False):
        own[:] = np.where(interaction, 3 * np.linalg.norm(own), own)
    ranks = _ranks(codes, bins)
    owners = np.append(columns.numeric, columns.slot_columns)

    def within(stratum: int) -> list[tuple[np.ndarray, ...]]:
        index, rng = np.flatnonzero(strata == stratum), np.random.default_rng([seed, stratum])
        row, column = np.nonzero(present := codes[index] >= 0)
        slots, targets = codes[index] + bins.starts, train.targets[index]
        if len(index) < settings.min_rows:  # too few to hide among
            row, column, targets = row[:0], column[:0], targets if targets.dtype.kind == "i" else targets * 0 + middle
        one_hot = sparse_rows(row, slots[row, column], np.ones(len(row), np.float32), (len(index), len(bins)))
        points = columns.widen(train.values[index], present) * np.float32(0.4)
        points[:, : len(columns.numeric)] = (ranks[slots] * present)[:, columns.numeric]
        fits: list[tuple[np.ndarray, ...]] = []
        for size, weight in zip(sizes, weights[:, owners].astype(np.float32), strict=True):
            belongs = members(_cluster(points * weight, size, settings.min_rows, rng))
            belongs.data *= train.counts[index][belongs.indices] / train.counts.mean()
            n_rows = belongs.sum(axis=1)
            fits.append(
                ((belongs @ one_hot).toarray(), n_rows, np.full(len(n_rows), stratum), belongs @ targets / n_rows)
            )
        return fits

    middle = np.median(train.targets)
    fits = [within(stratum) for stratum in np.unique(strata).tolist()]
    parts = [np.concatenate(part) for part in zip(*(fit for own in fits for fit in own), strict=True)]
    order = np.lexsort((parts[3], parts[2]))
    by_slot, n_rows, stratum, target = (part[order] for part in parts)
    return Counts(by_slot, n_rows, stratum, target, len(sizes))


def _ranks(codes: np.ndarray, bins: Bins) -> np.ndarray:
    """(n_slots,): the middle of each bin among its column's rows, from -0.5 to 0.5."""
    pairs = zip(codes.T, bins.sizes, strict=True)
    counts = [np.bincount(column + 1, minlength=size + 1)[1:] + 1e-9 for column, size in pairs]
    return np.concatenate([(one.cumsum() - one / 2) / one.sum() - 0.5 for one in counts]).astype(np.float32)


def _cluster(points: np.ndarray, size: float, least: int, rng: np.random.Generator) -> np.ndarray:
    n = int(len(points) / size)
    if n < 2:
        return np.zeros(len(points), dtype=np.int64)
    if n * len(points) <= _MOST_CLUSTERED or n < 32:
        return clusters_of_at_least(least, points, n, rng)
    part, nearest, n_made = clusters_of_at_least(least, points, 16, rng), np.empty(len(points), np.int64), 0
    if not part.any():  # the points are all alike
        return part
    for index in (np.flatnonzero(part == one) for one in range(part.max() + 1)):
        nearest[index] = n_made + _cluster(points[index], size, least, rng)
        n_made = nearest[index].max() + 1
    return nearest


def smoothed(
    counts: Counts, columns: Columns, bins: Bins, how: tuple | Callable[[np.ndarray], float]
) -> tuple[np.ndarray, tuple]:
    """Each component's share of each bin (n_slots, K), and the smoothing. `how` is that, or a loss to keep low."""
    by_column = members(bins.owners)

    def normalised(shares: np.ndarray) -> np.ndarray:
        shares /= (by_column @ shares)[bins.owners]
        return shares

    by_slot = np.ascontiguousarray(counts.by_slot.T)
    overall = normalised(by_slot.sum(axis=1, keepdims=True) / counts.n_fits + np.float32(0.5))
    by_stratum = (members(counts.stratum) @ counts.by_slot).T / counts.n_fits + 2 * overall

    def shares(width: float, to_overall: float, to_stratum: float) -> np.ndarray:
        kernel = _kernel(columns, bins, overall[:, 0], width)
        prior = np.float32(to_overall) * overall + np.float32(to_stratum) * normalised(kernel @ by_stratum)
        spread = kernel @ by_slot
        spread += prior[:, counts.stratum]
        return normalised(spread)

    if not callable(how):
        return shares(*how), how
    loss_at = cache(lambda strengths: how(shares(*strengths)))
    search = CoordinateSearch(_GRIDS, _START, lambda new, old: loss_at(new) < loss_at(old) * (1 - 2e-4))
    for axis, step in product((0, 2, 1, 0), (1, -1)):
        search.climb(axis, step)
    return shares(*search.values), search.values


def _kernel(columns: Columns, bins: Bins, overall: np.ndarray, width: float) -> Any:
    """Sparse (n_slots, n_slots): spreads a bin's count over its neighbours. Categories have none."""
    from scipy import sparse

    steps, own = np.arange(-_REACH, _REACH + 1), np.arange(len(bins))[:, None]
    other = np.clip(own + steps, 0, len(bins) - 1)
    near = np.isin(bins.owners, columns.numeric)[own] & (np.abs(steps) <= 5 * width) | (steps == 0)
    near &= (other == own + steps) & (bins.owners[other] == bins.owners[own])
    weight = np.exp(-np.abs(steps) / width) * near * np.sqrt(overall[other])
    weight = (weight / weight.sum(axis=1, keepdims=True)).astype(np.float32)
    return sparse.csr_array((weight[near], (other[near], np.nonzero(near)[0])), shape=(len(bins), len(bins)))
