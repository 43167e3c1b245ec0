"""Is a new sequence normal? A coincidence test on the selected symbols.

Lemma 1 of the paper says when a consistent test exists, and gives none. This one is ours.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from acqenv.checks import check_count
from theory.counts import as_counts, resolve_null, totals
from theory.scores import score

_CHUNK_CELLS = 2**21


class Detection(NamedTuple):
    """One statistic and one p-value per sequence."""

    statistic: np.ndarray
    pvalue: np.ndarray


def detect(counts: Any, null: Any, support: Any = None, *, n_simulations: int = 9999, seed: int = 0) -> Detection:
    """Test each sequence against the null, by the sum of its unbiased scores over the selected symbols.

    Parameters
    ----------
    counts : array or sparse matrix of shape (L, m), or one sequence's of shape (m,)
        The counts of all symbols, since they give each sequence's length.
    null
        As in :class:`CompositeHypothesisSelector`, such as a fitted one's ``null_``. It counts as exact.
    support : mask or indices, optional
        The selected symbols, such as ``selector.get_support()``; by default all. Select them on other sequences.
    n_simulations : int
        Normal sequences drawn for each length. No p-value is below ``1 / (n_simulations + 1)``.

    Returns
    -------
    Detection
        Each sequence's statistic and p-value.

    Examples
    --------
    >>> found = detect([[20, 0], [10, 10]], "uniform", n_simulations=99)
    >>> found.pvalue.tolist()
    [0.01, 1.0]
    """
    if isinstance(null, str) and null == "pooled":
        raise ValueError("Sequences cannot be tested against a null pooled from themselves. Give a null of its own.")
    symbols = list(counts.columns) if hasattr(counts, "columns") else None
    table = as_counts(np.atleast_2d(counts) if np.ndim(counts) == 1 else counts)
    m, lengths = table.shape[1], totals(table, axis=1)
    try:
        chosen = np.arange(m) if support is None else np.unique(np.arange(m)[np.asarray(support)])
    except IndexError as error:
        raise ValueError(f"support must be a mask of the {m} symbols, or indices of them ({error}).") from error
    if not len(chosen):
        raise ValueError("support selects no symbol.")
    if lengths.min() < 2:
        raise ValueError(f"Sequence {lengths.argmin()} has fewer than two symbols, so it can hold no coincidence.")
    chances, table = resolve_null(null, table, symbols).probabilities[chosen], table[:, chosen]
    cells, step = [*chances, max(1 - chances.sum(), 0)], max(1, _CHUNK_CELLS // len(chosen))

    def total(block: np.ndarray, n: Any) -> np.ndarray:
        return score(block, n, chances, "unbiased").sum(axis=1)

    starts = range(0, len(lengths), step)
    statistic = np.concatenate([total(table[i : i + step].toarray(), lengths[i : i + step, None]) for i in starts])
    sizes = np.diff([*range(0, check_count("n_simulations", n_simulations), step), n_simulations])
    pvalue = np.empty(len(lengths))
    for n in np.unique(lengths).astype(int).tolist():
        rng, rows = np.random.default_rng([seed, n]), lengths == n
        normal = np.sort(np.concatenate([total(rng.multinomial(n, cells, size)[:, :-1], n) for size in sizes]))
        below = np.searchsorted(normal, statistic[rows] - 1e-9 * (1 + np.abs(statistic[rows])))  # ties count against
        pvalue[rows] = (n_simulations - below + 1) / (n_simulations + 1)
    return Detection(statistic, pvalue)
