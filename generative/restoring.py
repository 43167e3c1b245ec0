"""Draw the cells that exist but were not recorded, given the row's other cells and its target.

This is multiple imputation by chained equations. A cell takes the value of a *donor*, a similar row that has it, so
every draw is a value that really occurred. It is right if what was recorded depends only on recorded cells and on the
target.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from generative.columns import Columns
from generative.data.links import standard_terms
from generative.data.rows import Rows

_MOST_ROWS = 5000  # from which it is learned which rows are alike
_INPUTS = 24  # terms of other columns that a column is regressed on
_PRODUCTS = 8  # the first of those, whose slopes may depend on the target
_LINEAR_SWEEPS, _TREE_SWEEPS = 4, 2  # over the columns: to begin with, and then for each restoration
_LEAF = 6  # a leaf's fewest rows
_EVIDENCE = 12.0  # the variances that a split must gain. Noise seldom gains so many.
_DOUBT = 1.5  # a slope is dropped unless its square is so many times its variance
_STRATUM = 0.35  # donors' estimates are within so many standard deviations of the residuals
_CLEAR = 3.0  # standard errors by which a column goes with the class, for its donors to be of the same class
_SPAN = 1000  # of the strata in a leaf


def restorations(
    rows: Rows, donors: np.ndarray, columns: Columns, n_classes: int, n: int, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """`n` times the rows' values, with the unordered cells drawn from those that `donors` marks.

    A donor may be NaN, so tests fail as often as in the records. Where there are several restorations, each weighs
    the donors anew, so that they differ by what the records leave in doubt.
    """
    chain, weights = _Chain(rows, donors, columns, n_classes, rng), np.ones(len(rows))
    for _ in range(_LINEAR_SWEEPS):
        chain.sweep(weights, with_trees=False)
    for _ in range(n):
        weights = rng.standard_exponential(len(rows)) if n > 1 else weights
        for _ in range(_TREE_SWEEPS):
            chain.sweep(weights, with_trees=True)
        yield chain.values.copy()


class _Chain:
    """The rows as standardised terms, the target's last. An unordered cell stands for its current donor's."""

    def __init__(
        self, rows: Rows, donors: np.ndarray, columns: Columns, n_classes: int, rng: np.random.Generator
    ) -> None:
        self._rows, self._donors, self._n_classes, self._rng = rows, donors, n_classes, rng
        parts = [*map(standard_terms, (*rows.values.T, rows.targets), (*columns.cardinalities, n_classes))]
        self._terms, self.values = np.asfortranarray(np.hstack(parts)), np.array(rows.values, order="F")
        self._owners = np.repeat(np.arange(len(parts)), [part.shape[1] for part in parts])
        self._of_target = np.flatnonzero(self._owners == len(columns))
        self._valued = donors & rows.present
        wanted = np.flatnonzero(rows.unrecorded.any(axis=0) & self._valued.any(axis=0))
        some = rng.permutation(len(rows))[:_MOST_ROWS]
        terms, seen = self._terms[some], np.pad(rows.present[some], ((0, 0), (0, 1))).astype(np.float32)
        pairs = seen.T @ seen + 1
        self._inputs = {}
        for column in wanted.tolist():  # the target's terms, and those that go most clearly with the column
            evidence = np.square(terms[:, self._owners == column].T @ terms).max(axis=0) / pairs[column, self._owners]
            others = np.flatnonzero((self._owners != column) & (self._owners < len(columns)))
            best = others[np.argsort(-evidence[others], kind="stable")[:_INPUTS]]
            self._inputs[column] = np.concatenate([self._of_target, best])

    def sweep(self, weights: np.ndarray, *, with_trees: bool) -> None:
        """Give every unordered cell a new donor, a column at a time."""
        for column in self._inputs:
            donors, takers = (np.flatnonzero(own[:, column]) for own in (self._donors, self._rows.unrecorded))
            own = np.flatnonzero(self._owners == column)
            places = self._places(column, own, with_trees)
            donors = donors[_matched(places[donors], weights[donors], places[takers], self._rng)]
            self.values[takers, column] = self.values[donors, column]
            self._terms[takers[:, None], own] = self._terms[donors[:, None], own]

    def _places(self, column: int, own: np.ndarray, with_tree: bool) -> np.ndarray:
        """A whole number for each row. Rows that are alike share it, and the nearer two are, the more alike.

        It is made of the class, the leaf of a tree that finds what a regression misses, and that regression's estimate.
        """
        known = self._rng.permutation(np.flatnonzero(self._valued[:, column]))[:_MOST_ROWS]
        inputs, truths = self._terms[:, self._inputs[column]], self._terms[known[:, None], own]
        regressors = np.hstack([inputs, inputs[:, len(self._of_target) :][:, :_PRODUCTS] * inputs[:, :1]])
        slopes = _slopes(regressors[known], truths)
        estimates = regressors @ slopes
        residuals = truths - estimates[known]
        residuals -= residuals.mean(axis=0)
        strata = estimates[:, 0] / (_STRATUM * residuals[:, 0].std() + 1e-3) + self._rng.random()
        places = np.floor(strata).clip(-_SPAN // 4, _SPAN // 4).astype(np.int64)
        if with_tree:
            outputs = np.hstack([residuals, np.abs(residuals)]) if len(own) == 1 else truths
            n = max(_MOST_ROWS // 5, 2 * self._rows.unrecorded[:, column].sum())  # a few gaps do not merit a slow tree
            known, outputs = known[:n], outputs[:n]
            places = places * (len(own) == 1) + _SPAN * _leaves(np.hstack([estimates, inputs]), known, outputs)
        if self._n_classes and np.abs(slopes[: len(self._of_target)]).max() * len(known) ** 0.5 > _CLEAR:
            counts = np.bincount(self._rows.targets[known], minlength=self._n_classes)
            kin = np.where(counts >= _CLEAR, np.arange(self._n_classes), counts.argmax())
            places += 4 * _SPAN * _MOST_ROWS * kin[self._rows.targets]
        return places


def _slopes(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """A regression in which each slope is shrunk by its own evidence (MacKay's relevance determination).

    scikit-learn's ``ARDRegression`` has one output, and takes longer than a whole sweep may.
    """
    x, y = (own - own.mean(axis=0, dtype=np.float64) for own in (x, y))
    gram, moments, ridge = x.T @ x, x.T @ y, np.full(x.shape[1], 10.0)
    for _ in range(6):
        slopes = (inverse := np.linalg.inv(gram + np.diag(ridge))) @ moments
        used = (1 - ridge * np.diag(inverse)).clip(1e-9)
        error = np.square(y).sum() - (slopes * (2 * moments - gram @ slopes)).sum()
        noise = max(error / y.shape[1] / max(len(y) - used.sum(), 1), 1e-3)
        ridge = (_DOUBT * used * noise / (np.square(slopes).mean(axis=1) + 1e-12)).clip(1e-2, 1e8)
    return slopes.astype(np.float32)


def _leaves(inputs: np.ndarray, known: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """Each row's leaf in a tree of the `known` rows. Neighbouring leaves have neighbouring numbers."""
    from sklearn.tree import DecisionTreeRegressor

    least = (_EVIDENCE + 2 * (outputs.shape[1] - 2)) / outputs.size
    tree = DecisionTreeRegressor(min_samples_leaf=_LEAF, min_impurity_decrease=least, random_state=0)
    return tree.fit(inputs[known], outputs / (outputs.std(axis=0) + 1e-3)).apply(inputs)


def _matched(donors: np.ndarray, weights: np.ndarray, takers: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each taker, one of the donors in its place or else in the nearest, drawn by their weights."""
    order = np.argsort(donors, kind="stable")
    places, firsts = np.unique(donors[order], return_index=True)
    nearest = np.searchsorted((places[1:] + places[:-1]) / 2, takers + rng.uniform(-0.25, 0.25, len(takers)))
    ends = np.append(0, np.cumsum(weights[order]))
    low, high = ends[firsts][nearest], ends[np.append(firsts[1:], len(order))][nearest]
    return order[np.searchsorted(ends[1:-1], low + rng.random(len(takers)) * (high - low), "right")]
