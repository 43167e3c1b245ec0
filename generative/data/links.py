"""Which columns show any link at all: with the target, or with another column."""

from __future__ import annotations

import numpy as np

from generative.columns import Columns
from generative.data.interactions import screen
from generative.data.rows import Rows

_MOST_LEVELS = 12  # of a category, that get a term of their own
_MOST_CELLS = 2**23
_SAME = 0.98  # a squared correlation
_BY_CHANCE = 0.02  # that noise shows a link with the target, and the same with another column


def unlinked(rows: Rows, columns: Columns, n_classes: int, interactions: np.ndarray | None = None) -> np.ndarray:
    """(n_features,) bool: the columns whose values cannot be told from noise. Whether a cell is filled has no say.

    A column that goes with another may correct or replace it, and one in an interaction tells only in company.
    """
    rows = rows[:: -(-rows.values.size // _MOST_CELLS)]
    cells, sizes = (*rows.values.T, rows.targets), (*columns.cardinalities, n_classes)
    parts = [*map(standard_terms, cells, sizes)]
    owners, terms = np.repeat(np.arange(len(parts)), [part.shape[1] for part in parts]), np.hstack(parts)
    seen, found = ~np.isnan(np.column_stack(cells)), np.zeros(len(columns), dtype=bool)
    of_target = owners == len(columns)
    for column, (own, size) in enumerate(zip(parts[:-1], columns.cardinalities, strict=True)):
        own, there = own[seen[:, column]], terms[seen[:, column]]
        if len(own) < 2:
            continue
        others = (owners != column) & ~of_target
        spread = np.square(own) if not size else own[:, :0]  # a class may differ in that alone
        with_target = _are_linked(np.hstack([own, spread]), there[:, of_target])
        found[column] = not (with_target or _are_linked(own, there[:, others]))
    if found.any():
        found &= ~(screen(rows, columns, n_classes)[1] if interactions is None else interactions).any(axis=0)
    return found


def copies(rows: Rows, columns: Columns) -> list[list[int]]:
    """The pairs of columns, each both ways round, of which one tells all but 2% of the other's variance."""
    rows = rows[:: -(-rows.values.size // _MOST_CELLS)]
    parts = [*map(standard_terms, rows.values.T, columns.cardinalities)]
    owners, terms = np.repeat(np.arange(len(parts)), [part.shape[1] for part in parts]), np.hstack(parts)
    sums, firsts = terms.T @ terms, np.searchsorted(owners, range(len(parts)))
    is_same = sums**2 > _SAME * np.outer(sums.diagonal(), sums.diagonal())
    is_told = np.logical_and.reduceat(np.logical_or.reduceat(is_same, firsts, axis=1), firsts, axis=0)
    return np.argwhere(is_told & is_told.T & ~np.eye(len(parts), dtype=bool)).tolist()


def _are_linked(ours: np.ndarray, theirs: np.ndarray) -> bool:
    """Whether any correlation between two sets of terms is beyond chance, with Bonferroni's allowance."""
    from scipy.special import ndtri

    if not theirs.size:
        return False
    ours, theirs = ours - ours.mean(axis=0), theirs - theirs.mean(axis=0)
    variances = np.outer(np.square(ours).mean(axis=0), np.square(theirs).sum(axis=0)) + 1e-6
    scores = np.abs(ours.T @ theirs) / np.sqrt(variances)
    return bool(scores.max() > -ndtri(_BY_CHANCE / 2 / scores.size))


def standard_terms(cells: np.ndarray, size: int) -> np.ndarray:
    """(n, n_terms), standardised: a number's normal score, or dummies of the commonest categories. Empty is 0."""
    from scipy.special import ndtri

    present = ~np.isnan(cells)
    _, codes, counts = np.unique(cells[present], return_inverse=True, return_counts=True)
    if len(counts) < 2:
        return np.zeros((len(cells), 1), np.float32)
    if size > 2:
        own = codes[:, None] == np.argsort(-counts, kind="stable")[:_MOST_LEVELS]
    else:
        own = ndtri((np.cumsum(counts) - counts / 2) / counts.sum())[codes, None]
    terms = np.zeros((len(cells), own.shape[1]), np.float32)
    terms[present] = (own - own.mean(axis=0)) / own.std(axis=0)
    return terms
