"""The clusters from which a mixture starts."""

from __future__ import annotations

import warnings

import numpy as np


def clusters(points: np.ndarray, n: int, rng: np.random.Generator, n_rounds: int) -> np.ndarray:
    """Each point's cluster, after a few rounds of k-means from `n` random points. Some clusters may be empty."""
    from scipy.cluster.vq import kmeans2

    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return kmeans2(points, points[rng.choice(len(points), n, replace=False)], n_rounds, minit="matrix")[1]
