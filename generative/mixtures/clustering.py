"""The clusters from which a mixture starts."""

from __future__ import annotations

from typing import Any

import numpy as np


def clusters(points: np.ndarray, n: int, rng: np.random.Generator, n_rounds: int) -> np.ndarray:
    """Each point's cluster, after a few rounds of k-means from `n` random points. Some clusters may be empty."""
    from scipy.cluster.vq import vq  # its kmeans2 warns of an empty cluster, and threads cannot silence a warning

    centres = points[rng.choice(len(points), n, replace=False)]
    for _ in range(n_rounds):
        sizes = np.bincount(nearest := vq(points, centres, check_finite=False)[0])
        filled = np.flatnonzero(sizes)
        centres[filled] = (members(nearest) @ points)[filled] / sizes[filled, None]
    return nearest


def clusters_of_at_least(least: int, points: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
    """Like :func:`clusters`, but the points of a smaller one join the nearest that is not. None is empty."""
    from scipy.cluster.vq import vq

    nearest = clusters(points, n, rng, n_rounds=3)
    sizes = np.bincount(nearest)
    kept = np.flatnonzero(sizes >= min(least, sizes.max()))
    if (stray := ~np.isin(nearest, kept)).any():
        centres = (members(nearest) @ points)[kept] / sizes[kept, None].astype(points.dtype)
        nearest[stray] = kept[vq(points[stray], centres)[0]]
    return np.searchsorted(kept, nearest)


def members(cluster: np.ndarray) -> Any:
    """Sparse (n_clusters, n_points): 1 where a point belongs."""
    from scipy import sparse

    return sparse.csr_array((np.ones(len(cluster), np.float32), (cluster, np.arange(len(cluster)))))
