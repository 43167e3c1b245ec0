"""Expectation maximisation for a mixture of factor analysers with categorical columns and missing values."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from generative.columns import Columns
from generative.mixtures.clustering import clusters

_MIN_VARIANCE = 0.05**2  # without it, ties make the density infinite
_TOLERANCE = 2e-3  # nats per row and iteration
_ROWS_PER_COMPONENT = 8


class Components(NamedTuple):
    """K components over N numeric columns and S one-hot slots. Within one, x = mean + loadings @ z + noise."""

    log_weight: np.ndarray  # (K,)
    mean: np.ndarray  # (K, N)
    loadings: np.ndarray  # (K, N, rank)
    variance: np.ndarray  # (K, N), of the noise
    log_shares: np.ndarray  # (K, S), of each category within its column


class Cells(NamedTuple):
    """Rows as the mixture reads them."""

    numbers: np.ndarray  # (B, N), 0 where unseen
    seen: np.ndarray  # (B, N), 0 or 1
    one_hot: np.ndarray  # (B, S)

    @classmethod
    def of(cls, columns: Columns, values: np.ndarray, observed: np.ndarray, dtype: type = np.float64) -> Cells:
        """From encoded rows."""
        wide: np.ndarray = columns.widen(values, observed).astype(dtype, copy=False)
        n = len(columns.numeric)
        return cls(wide[:, :n], observed[:, columns.numeric].astype(dtype), wide[:, n:])

    def take(self, index: np.ndarray | slice) -> Cells:
        """Some of the rows."""
        return Cells(*(part[index] for part in self))


def latent_terms(parts: Components, cells: Cells) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Per component and row: the log-density if z were 0 (K, B), and z's precision (r, r, K, B) and pull (r, K, B).

    The posterior of z is N(precision⁻¹ pull, precision⁻¹). All three are linear in the cells, so one product each.
    """
    (n_parts, n, rank), x, seen = parts.loadings.shape, cells.numbers.T, cells.seen.T
    inverse = 1 / parts.variance
    fixed = parts.mean**2 * inverse + np.log(2 * np.pi * parts.variance)
    density = (parts.mean * inverse) @ x - (inverse @ x**2 + fixed @ seen) / 2
    density += parts.log_shares @ cells.one_hot.T + parts.log_weight[:, None]
    loadings = parts.loadings.transpose(2, 0, 1)
    scaled, size = loadings * inverse, rank * n_parts
    pull = scaled.reshape(size, n) @ x - (scaled * parts.mean).reshape(size, n) @ seen
    precision = ((scaled[:, None] * loadings).reshape(rank * size, n) @ seen).reshape(rank, rank, *density.shape)
    precision[range(rank), range(rank)] += 1
    return density, precision, pull.reshape(rank, *density.shape)


def eliminate(precision: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Turn `vectors` (r, V, ...) in place into L⁻¹ vectors, where L Lᵀ is `precision`. Return log det L.

    It is Cholesky's method along the batch: for matrices this small, LAPACK's calls cost more than their work.
    """
    log_determinant = np.zeros(precision.shape[2:], precision.dtype)
    for i in range(len(precision)):
        pivot = np.sqrt(np.maximum(precision[i, i], 1))  # never below 1 but for rounding
        log_determinant += np.log(pivot)
        column = precision[i + 1 :, i] / pivot
        vectors[i] /= pivot
        vectors[i + 1 :] -= column[:, None] * vectors[i]
        for j in range(len(column)):
            precision[i + 1 + j :, i + 1 + j] -= column[j:] * column[j]
    return log_determinant


def fit_pooled(columns: Columns, cells: Cells, groups: np.ndarray, rank: int) -> Components:
    """One component with the overall means and shares, and the spread that is left within the groups."""
    member = (groups == np.unique(groups)[:, None]).astype(np.float64)
    means = member @ cells.numbers / (member @ cells.seen + 1e-3)
    residuals = (cells.numbers - member.T @ means) * cells.seen
    covariance = residuals.T @ residuals / np.maximum(cells.seen.T @ cells.seen, 1)
    variance = np.diag(covariance) + 1 / (1 + cells.seen.sum(axis=0))
    loadings, noise = np.zeros((len(variance), rank)), variance / 2 if rank else variance
    for _ in range(10 if rank else 0):  # principal factors
        strengths, axes = np.linalg.eigh(covariance / np.sqrt(np.outer(noise, noise)))
        loadings = axes[:, -rank:] * np.sqrt(np.maximum(strengths[-rank:] - 1, 0.05) * noise[:, None])
        noise = np.maximum(variance - (loadings**2).sum(axis=1), 0.05 * variance)
    mean = cells.numbers.sum(axis=0) / np.maximum(cells.seen.sum(axis=0), 1)
    shares = _normalised(columns, cells.one_hot.sum(axis=0)[None] + 1)
    return Components(np.zeros(1), mean[None], loadings[None], np.maximum(noise, _MIN_VARIANCE)[None], np.log(shares))


def fit_group(
    columns: Columns,
    cells: Cells,
    pooled: Components,
    n_parts: int,
    prior_rows: float,
    max_iterations: int,
    rng: np.random.Generator,
) -> Components:
    """Fit up to `n_parts` components to one class's rows. Each is drawn towards `pooled` as if by `prior_rows` rows."""
    n, rank = len(cells.seen), pooled.loadings.shape[2]
    n_parts = max(1, min(n_parts, n // _ROWS_PER_COMPONENT))
    patterns, first, pattern_of = np.unique(
        np.packbits(cells.seen > 0, axis=1), axis=0, return_index=True, return_inverse=True
    )
    pattern_of, shares = pattern_of.ravel(), _first_shares(cells, n_parts, rng)
    z, spread = np.zeros((n_parts, n, rank)), np.broadcast_to(np.eye(rank), (n_parts, len(patterns), rank, rank))
    parts = _maximise(columns, cells, pooled, prior_rows, shares, z, spread[:, pattern_of])._replace(
        loadings=np.repeat(pooled.loadings, n_parts, axis=0)
    )
    score = -np.inf
    for _ in range(max_iterations if rank or n_parts > 1 else 0):
        density, _, pull = latent_terms(parts, cells)
        precision = latent_terms(parts, cells.take(first))[1].transpose(2, 3, 0, 1)
        spread = np.linalg.inv(precision)[:, pattern_of]
        z = np.einsum("kbij,jkb->kbi", spread, pull)
        density += (np.einsum("kbi,ikb->kb", z, pull) - np.linalg.slogdet(precision)[1][:, pattern_of]) / 2
        total = np.logaddexp.reduce(density, axis=0)
        parts = _maximise(columns, cells, pooled, prior_rows, np.exp(density - total), z, spread)
        if total.mean() - score < _TOLERANCE:
            break
        score = total.mean()
    return parts


def _first_shares(cells: Cells, n_parts: int, rng: np.random.Generator) -> np.ndarray:
    """(K, B): how much each row belongs to each component at first."""
    nearest = clusters(np.hstack([cells.numbers, cells.one_hot]), n_parts, rng, n_rounds=4)
    shares = (nearest == np.arange(n_parts)[:, None]) + 1e-3 * rng.random((n_parts, len(nearest)))
    return shares / shares.sum(axis=0)


def _maximise(
    columns: Columns,
    cells: Cells,
    pooled: Components,
    prior_rows: float,
    shares: np.ndarray,
    z: np.ndarray,
    spread: np.ndarray,
) -> Components:
    """Regress each numeric column on (z, 1), over the rows that have it, with `pooled` as a ridge prior."""
    n_parts, n, rank = z.shape
    inputs = np.concatenate([z, np.ones((n_parts, n, 1))], axis=2)
    weighted = inputs * shares[..., None]
    moments = weighted[..., None] * inputs[..., None, :]
    moments[..., :rank, :rank] += spread * shares[..., None, None]
    gram = (cells.seen.T @ moments.reshape(n_parts, n, -1)).reshape(n_parts, -1, rank + 1, rank + 1)
    cross = cells.numbers.T @ weighted
    # The means get a weak ridge: they are easy to learn, and are what tells classes apart.
    ridge = np.append(np.full(rank, float(prior_rows)), 0.3)
    prior = np.concatenate([pooled.loadings, pooled.mean[..., None]], axis=2)
    solved = np.linalg.solve(gram + np.diag(ridge), (cross + ridge * prior)[..., None])[..., 0]
    explained = 2 * (solved * cross).sum(axis=2) - np.einsum("kni,knij,knj->kn", solved, gram, solved)
    errors = shares @ cells.numbers**2 - explained + prior_rows * pooled.variance
    variance = np.maximum(errors / (np.maximum(shares @ cells.seen - 1, 0) + prior_rows), _MIN_VARIANCE)
    counts = shares @ cells.one_hot + prior_rows * np.exp(pooled.log_shares)
    log_weight = np.log((shares.sum(axis=1) + 0.1) / (n + 0.1 * n_parts))
    return Components(log_weight, solved[..., rank], solved[..., :rank], variance, np.log(_normalised(columns, counts)))


def _normalised(columns: Columns, counts: np.ndarray) -> np.ndarray:
    if not len(columns.categorical):
        return counts
    return counts / np.repeat(np.add.reduceat(counts, columns.offsets, axis=1), columns.sizes, axis=1)
