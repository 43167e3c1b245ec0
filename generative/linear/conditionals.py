"""What the unseen cells of a row may hold, if its main terms are Gaussian within each class."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from generative.data.masks import patterns
from generative.data.noise import Random, noise
from generative.fitting.forward import softmax
from generative.linear.terms import Terms

_LEAST_SHARE = 2e-3  # of a category, whose dummy's expectation may fall below 0


@dataclass(frozen=True, eq=False)
class Gaussians:
    """One mean for each class and a shared covariance, of the main terms less their `centre`."""

    terms: Terms
    centre: np.ndarray  # (width,)
    means: np.ndarray  # (C, width)
    covariance: np.ndarray  # (width, width)
    log_prior: np.ndarray  # (C,)

    def chances(self, values: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """(B, C): the chance of each class."""
        odds = np.empty((len(values), len(self.means)))
        for rows, gaps, _ in self._whitened(values, observed):
            odds[rows] = self.log_prior - np.square(gaps).sum(axis=2) / 2
        return softmax(odds).astype(np.float32)

    def outcomes(self, values: np.ndarray, observed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The chance of each class (B, C), and within each that of every bin (C, B, n_slots)."""
        from scipy.special import ndtr

        bins, columns, n = self.terms.bins, self.terms.columns, len(self.terms.columns.numeric)
        means, variances = np.empty((len(values), *self.means.shape), "f4"), np.empty((len(values), 1, n), "f4")
        for rows, gaps, links in self._whitened(values, observed):
            means[rows] = self.centre + self.means + gaps @ links.T
            variances[rows] = (np.diag(self.covariance) - np.square(links).sum(axis=1))[:n]
        is_number, shares = np.isin(bins.owners, columns.numeric), np.empty((*means.shape[:2], len(bins)), "f4")
        owners = np.searchsorted(columns.numeric, bins.owners[is_number])
        lows = self.terms.score(bins.lows[is_number], bins.owners[is_number]).astype("f4")
        above = ndtr((means[..., owners] - lows) / np.sqrt(variances.clip(1e-6))[..., owners])
        shares[..., is_number] = above - np.roll(above, -1, axis=2) * (np.diff(owners, append=-1) == 0)
        shares[..., ~is_number] = means[..., n:].clip(_LEAST_SHARE)
        shares /= bins.by_column(shares)[..., bins.owners]
        return self.chances(values, observed), shares.swapaxes(0, 1)

    def completed(self, values: np.ndarray, observed: np.ndarray, means: np.ndarray, rng: Random) -> np.ndarray:
        """The rows with their unseen cells drawn, each given those before it. `means` (B, width) are their classes'."""
        columns, owners = self.terms.columns, self.terms.owners[: len(self.centre)]
        main, means = self.terms(values, observed)[:, : len(owners)], means + self.centre
        normal, gumbel = (noise(rng, kind, main.shape) for kind in ("normal", "gumbel"))
        filled, (masks, which) = np.array(values, dtype=np.float32), patterns(observed)
        for place, mask in enumerate(masks):
            rows, order = np.flatnonzero(which == place), np.lexsort((owners, ~mask[owners]))
            root = np.linalg.cholesky(self.covariance[np.ix_(order, order)])
            shocks, known = np.zeros((len(rows), len(order))), slice(int(mask[owners].sum()))
            shocks[:, known] = np.linalg.solve(root[known, known], (main - means)[np.ix_(rows, order[known])].T).T
            for column in np.flatnonzero(~mask).tolist():
                own = np.flatnonzero(owners[order] == column)
                cells = np.ix_(rows, order[own])
                expected = means[cells] + shocks @ root[own].T
                if columns.cardinalities[column]:
                    filled[rows, column] = codes = (np.log(expected.clip(_LEAST_SHARE)) + gumbel[cells]).argmax(axis=1)
                    shocks[:, own] = np.linalg.solve(root[np.ix_(own, own)], (np.eye(len(own))[codes] - expected).T).T
                else:
                    shocks[:, own] = normal[cells]
                    filled[rows, column] = self.terms.number((expected + normal[cells] * root[own, own])[:, 0], column)
        return filled

    def _whitened(self, values: np.ndarray, observed: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
        """For each mask: its rows, their whitened gaps to each class (B, C, k), and each term's links to those."""
        owners = self.terms.owners[: len(self.centre)]
        main, (masks, which) = self.terms(values, observed)[:, : len(owners)] - self.centre, patterns(observed)
        for place, mask in enumerate(masks):
            rows, seen = np.flatnonzero(which == place), np.flatnonzero(mask[owners])
            links = self.covariance[:, seen]
            whitener = np.linalg.inv(np.linalg.cholesky(links[seen])).T
            yield rows, (main[rows][:, None, seen] - self.means[:, seen]) @ whitener, links @ whitener
