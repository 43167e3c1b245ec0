"""The score of a symbol, and the threshold that goes with a known departure."""

from __future__ import annotations

from typing import Any

import numpy as np

STATISTICS = ("paper", "unbiased")
_CHUNK = 2**20  # stored counts scored at a time


def score(counts: Any, n: Any, null: Any, statistic: str) -> np.ndarray:
    """What a count in a sequence of length `n` scores. The arguments broadcast.

    If the symbol's true probability is mu, the unbiased score has the mean ``n**2 * (mu - null)**2 / 2``. The paper's
    is off from that by about ``(n * null)**3``. The unbiased score needs ``n >= 2``.
    """
    counts, expected = np.asarray(counts, dtype=np.float64), n * null
    if statistic == "paper":
        return np.where(counts == 0, expected**2 / 2, np.where(counts == 1, -expected, 1.0))
    return (counts * (counts - 1) * (n / (n - 1)) - 2 * expected * counts + expected**2) / 2


def mean_scores(counts: Any, lengths: np.ndarray, null: np.ndarray, statistic: str) -> np.ndarray:
    """Each symbol's mean score over the rows of a CSR matrix, in time that follows its stored counts."""
    total = np.square(lengths).sum() * np.square(null) / 2  # as if every count were 0
    for start in range(0, counts.nnz, _CHUNK):
        cells = np.arange(start, min(start + _CHUNK, counts.nnz))
        n, symbols = lengths[np.searchsorted(counts.indptr, cells, side="right") - 1], counts.indices[cells]
        change = score(counts.data[cells], n, null[symbols], statistic) - np.square(n * null[symbols]) / 2
        total += np.bincount(symbols, change, minlength=len(null))
    return total / len(lengths)


def midway_threshold(lengths: Any, eta: float, tolerance: float = 0.0) -> float:
    """Halfway between the mean scores of symbols that depart by `eta` and by `tolerance`.

    The paper prints ``eta**2 / 4``, which drops the factor ``n**2`` that its Eq. 8 needs.
    """
    return float(np.mean(np.square(lengths)) * (eta**2 + tolerance**2) / 4)
