"""Fit Gaussians to variables of which only the level is seen, by stochastic EM.

Each sweep draws every hidden score within its level, given the row's others (Hoff 2007), and takes the moments again.
The cuts between the levels move with them, so that every level keeps its share of the rows.
"""

from __future__ import annotations

import numpy as np

from generative.copula.levels import Levels
from generative.data.rows import Rows
from generative.mixtures.clustering import clusters_of_at_least
from generative.settings import CopulaSettings

FAR = 8.0  # no score lies beyond
_MOST_CLASSES, _MOST_CLUSTERS, _LEAST_ROWS = 6, 3, 5
# For each variable: so many rows draw the pooled covariance to its diagonal, and a component's to the pooled one.
_TO_DIAGONAL, _TO_POOLED = 0.5, 2.0


def fit_gaussians(
    levels: Levels, rows: Rows, n_classes: int, settings: CopulaSettings, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """The components' `shares`, `means` and `covariances`, and the `lows` and `highs` of all levels."""
    from scipy.special import ndtr, ndtri

    seen = levels(rows.values, np.ones(rows.values.shape, dtype=bool))
    counts = np.split(np.bincount(seen[seen >= 0], minlength=levels.sizes.sum()) + 0.05, levels.starts[1:])
    below = [np.cumsum(own)[:-1] / own.sum() for own in counts]
    lows, highs = _ends([ndtri(own) for own in below])
    scores = ndtri((ndtr(lows) + ndtr(highs)) / 2)[seen]
    component = _components(scores, rows.targets, n_classes, settings.cluster_rows, rng)
    shares, grid, kept = np.bincount(component) / len(rows), np.linspace(-FAR, FAR, 321), []
    for sweep in range(settings.n_sweeps + 1):
        means, covariances = _moments(scores, component)
        variances = np.einsum("kii->ki", covariances)
        centre = shares @ means
        scale = np.sqrt(shares @ (variances + np.square(means - centre)))
        means, covariances = (means - centre) / scale, covariances / np.outer(scale, scale)
        if sweep >= settings.n_sweeps // 2:
            kept.append((means, covariances))
        if is_last := sweep == settings.n_sweeps:
            means, covariances = (np.mean(each, axis=0) for each in zip(*kept, strict=True))
        spreads = np.sqrt(np.einsum("kii->ki", covariances))
        reached = ndtr((grid[:, None, None] - means) / spreads).swapaxes(1, 2) @ shares
        lows, highs = _ends([np.interp(own, share, grid) for own, share in zip(below, reached.T, strict=True)])
        if not is_last:
            centres, precisions = means[component], np.linalg.inv(covariances)
            parts = ((scores - centre) / scale - centres, lows[seen] - centres, highs[seen] - centres)
            scores = centres + _redrawn(*parts, precisions, component, rng)
    return {"shares": shares, "means": means, "covariances": covariances, "lows": lows[:-1], "highs": highs[:-1]}


def _ends(cuts: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Where each level begins and ends. One more, which is last, has the whole line."""
    lows, highs = [np.append(-FAR, own) for own in cuts], [np.append(own, FAR) for own in cuts]
    return np.concatenate([*lows, [-FAR]]), np.concatenate([*highs, [FAR]])


def _components(
    scores: np.ndarray, targets: np.ndarray, n_classes: int, cluster_rows: int, rng: np.random.Generator
) -> np.ndarray:
    """Each row's component: a cluster within its class. Rare classes go with the commonest."""
    found, sizes = np.zeros(len(scores), dtype=np.int64), np.bincount(targets) if n_classes else np.zeros(0)
    if not cluster_rows:
        return found
    common = [label for label in np.argsort(-sizes)[1:_MOST_CLASSES] if sizes[label] >= _LEAST_ROWS]
    for own in (~np.isin(targets, common), *(targets == label for label in common)):
        n = int(np.clip(own.sum() // cluster_rows, 1, _MOST_CLUSTERS if len(common) < 3 else 1))
        found[own] = found.max() + 1 + clusters_of_at_least(_LEAST_ROWS, scores[own], n, rng)
    return found - 1


def _moments(scores: np.ndarray, component: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    members, size = [component == own for own in range(component.max() + 1)], scores.shape[1]
    means = np.array([scores[own].sum(axis=0) / (own.sum() + 2) for own in members])
    rest = scores - means[component]
    scatters, counts = np.array([rest[own].T @ rest[own] for own in members]), np.bincount(component)[:, None, None]
    diagonal = _TO_DIAGONAL * size * np.diag(rest.var(axis=0) + 0.02)
    pooled = (scatters.sum(axis=0) + diagonal) / (len(scores) + _TO_DIAGONAL * size)
    return means, (scatters + _TO_POOLED * size * pooled) / (counts + _TO_POOLED * size)


def _redrawn(
    rest: np.ndarray,
    lows: np.ndarray,
    highs: np.ndarray,
    precisions: np.ndarray,
    component: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """One sweep of Gibbs sampling over the scores less their components' means, each between its ends."""
    from scipy.special import ndtr, ndtri

    rest, rows = np.asfortranarray(rest), np.arange(len(rest))
    for variable, (low, high) in enumerate(zip(lows.T, highs.T, strict=True)):
        variance = 1 / precisions[component, variable, variable]
        mean = rest[:, variable] - (rest @ precisions[:, variable].T)[rows, component] * variance
        shares = rng.uniform(*(ndtr((end - mean) / np.sqrt(variance)) for end in (low, high)))
        rest[:, variable] = np.clip(mean + np.sqrt(variance) * ndtri(shares.clip(1e-9, 1 - 1e-9)), low, high)
    return rest
