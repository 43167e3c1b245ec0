"""Random anomalous sequences whose relevant symbols are known. The null is uniform."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from acqenv.checks import check_count
from acqenv.datasets.anomaly import balanced_signs, check_departure

_CHUNK_SYMBOLS = 2**20


class Sample(NamedTuple):
    """Counts of shape (L, m), and a mask of the relevant symbols."""

    counts: sparse.csr_array
    relevant: np.ndarray


def planted_family(L: int, n: int, r: int, m: int, eta: float, *, seed: int | None = None) -> Sample:
    """In each of `L` sequences of length `n`, a random half of the `r` relevant symbols rise by `eta` and half fall.

    The departures cancel between sequences, so the pooled counts look normal.

    Parameters
    ----------
    L, n, r, m, eta
        As in :func:`theory.limit`.
    seed : int, optional

    Returns
    -------
    Sample
        The counts, and which symbols are relevant.

    Examples
    --------
    >>> planted_family(30, 50, 2, 10, 0.08, seed=0).counts.shape
    (30, 10)
    """
    check_departure(m, r, eta)
    rng = np.random.default_rng(seed)
    return _draw(L, n, m, eta, rng.choice(m, r, replace=False), lambda size: balanced_signs(size, r, rng), rng)


def hard_family(L: int, n: int, r: int, m: int, eta: float, *, seed: int | None = None) -> Sample:
    """The family behind the paper's lower bound (Section 4).

    The last ``r - 2`` symbols fall and rise by `eta` in turn, in every sequence alike. One neighbouring pair, hidden
    among the others, moves by `eta` in opposite directions, with a new sign in each sequence.

    Parameters
    ----------
    L, n, r, m, eta
        As in :func:`theory.limit`.
    seed : int, optional

    Returns
    -------
    Sample
        The counts, and which symbols are relevant.

    Examples
    --------
    >>> hard_family(30, 50, 4, 10, 0.08, seed=0).counts.shape
    (30, 10)
    """
    check_departure(m, r, eta)
    rng, others = np.random.default_rng(seed), m - r + 2
    pair = 2 * rng.integers(others // 2)

    def signs(size: int) -> np.ndarray:
        return np.hstack([balanced_signs(size, 2, rng), np.tile([-1, 1], (size, r // 2 - 1))])

    return _draw(L, n, m, eta, np.array([pair, pair + 1, *range(others, m)]), signs, rng)


def _draw(
    L: int,
    n: int,
    m: int,
    eta: float,
    symbols: np.ndarray,
    signs: Callable[[int], np.ndarray],
    rng: np.random.Generator,
) -> Sample:
    """Draw uniform symbols, then move a share of each falling symbol's draws to a rising one. No row of m is built."""
    check_count("L", L)
    position = np.full(m, -1)
    position[symbols] = np.arange(len(symbols))
    parts, step = [], max(1, _CHUNK_SYMBOLS // max(check_count("n", n), len(symbols)))
    for start in range(0, L, step):
        size = min(step, L - start)
        drawn, direction = rng.integers(m, size=(size, n), dtype=np.int32), signs(size)
        row, column = np.nonzero(position[drawn] >= 0)
        moved = (direction[row, position[drawn[row, column]]] < 0) & (rng.random(len(row)) < eta * m)
        rising = np.nonzero(direction > 0)[1].reshape(size, -1)
        row, column = row[moved], column[moved]
        drawn[row, column] = symbols[rising[row, rng.integers(rising.shape[1], size=len(row))]]
        ends = np.arange(size + 1, dtype=np.int32) * n
        parts.append(sparse.csr_array((np.ones(drawn.size, np.int32), drawn.ravel(), ends), shape=(size, m)))
        parts[-1].sum_duplicates()
    return Sample(sparse.vstack(parts, format="csr"), position >= 0)
