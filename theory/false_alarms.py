"""Thresholds that keep the chance of selecting any irrelevant symbol below a level.

An irrelevant symbol's counts are binomial, so the Chernoff bound on its mean score can be computed. A union bound
over the symbols does the rest. Both are conservative, so the real rate is well below the level.
"""

from __future__ import annotations

import numpy as np
from scipy import special, stats

from theory.counts import Null
from theory.scores import score

_MOST_NULLS = 96  # with more distinct probabilities than this, thresholds are interpolated between them
_MOST_LENGTHS = 16  # with more distinct lengths, similar ones are taken together
_MOST_CELLS = 160  # with a wider range of counts, neighbours are taken together at the higher score
_SLOPES = np.geomspace(1e-3, 30, 48)  # tried in the bound, relative to the best one for a Gaussian


def familywise_thresholds(
    lengths: np.ndarray, null: Null, statistic: str, alpha: float, tolerance: float
) -> np.ndarray:
    """One threshold per symbol. A symbol is irrelevant if it is within `tolerance` of the null."""
    # A third each for the bound, for the far-out counts that it leaves aside, and for an estimated null's error.
    level = alpha / len(null.probabilities) / 3
    grid = np.unique(null.probabilities)
    if len(grid) > _MOST_NULLS:
        grid = np.unique([grid[0], *np.geomspace(grid[grid > 0][0], grid[-1], _MOST_NULLS)])
    sizes, repeats = _group(lengths)
    thresholds = []
    for probability in grid.tolist():
        low, high = _plausible(probability, null.n_samples, level)
        truths = {max(low - tolerance, 0.0), probability, min(high + tolerance, 1.0)}
        thresholds.append(_threshold(sizes, repeats, probability, truths, statistic, level))
    return np.interp(null.probabilities, grid, thresholds)


def _group(lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Typical lengths, and how many sequences have each."""
    sizes, repeats = np.unique(lengths, return_counts=True)
    if len(sizes) <= _MOST_LENGTHS:
        return sizes, repeats
    edges = np.geomspace(sizes[0], sizes[-1], _MOST_LENGTHS + 1)[1:-1]
    band = np.unique(np.searchsorted(edges, lengths), return_inverse=True)[1]
    repeats = np.bincount(band)
    return np.round(np.sqrt(np.bincount(band, lengths**2) / repeats)), repeats


def _plausible(probability: float, n_samples: float | None, level: float) -> tuple[float, float]:
    """The Clopper-Pearson interval of an estimated probability."""
    if n_samples is None:
        return probability, probability
    hits = probability * n_samples
    low = stats.beta.ppf(level / 2, hits, n_samples - hits + 1) if probability > 0 else 0.0
    return low, stats.beta.isf(level / 2, hits + 1, n_samples - hits) if probability < 1 else 1.0


def _threshold(
    sizes: np.ndarray, repeats: np.ndarray, null: float, truths: set[float], statistic: str, level: float
) -> float:
    outcomes = [_outcomes(sizes[:, None], null, truth, statistic, level / repeats.sum()) for truth in truths]
    variance = max(repeats @ ((p * s**2).sum(axis=1) - (p * s).sum(axis=1) ** 2) for s, p in outcomes)
    largest = max(np.abs(s).max() for s, _ in outcomes)
    # For a rare symbol the variance is tiny, and the size of one jump sets the scale.
    slopes = _SLOPES * np.sqrt(-2 * np.log(level) / max(variance + largest**2 / 100, 1e-300))
    cumulants = np.max([special.logsumexp(slopes[:, None, None] * s, b=p, axis=2) for s, p in outcomes], axis=0)
    return float(((cumulants @ repeats - np.log(level)) / slopes).min() / repeats.sum())


def _outcomes(n: np.ndarray, null: float, truth: float, statistic: str, rare: float) -> tuple[np.ndarray, np.ndarray]:
    """Scores and their chances, one row per length, leaving out counts that are rarer than `rare` together."""
    low, high = stats.binom.ppf(rare / 2, n, truth), stats.binom.isf(rare / 2, n, truth)
    cells = int(min((high - low).max() + 1, _MOST_CELLS))
    edges = np.floor(low + (high + 1 - low) * np.arange(cells + 1) / cells + 1e-9)
    first, last = edges[:, :-1], np.maximum(edges[:, 1:] - 1, edges[:, :-1])
    scores = np.maximum(score(first, n, null, statistic), score(last, n, null, statistic))
    return scores, np.maximum(-np.diff(stats.binom.sf(edges - 1, n, truth)), 0)
