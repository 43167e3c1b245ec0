"""The first term of the Partial VAE's decoder, in closed form, so that the network learns only what is left."""

from __future__ import annotations

import numpy as np

from generative.columns import Columns
from generative.data.bins import Bins

_PRIOR_ROWS = 2.0


def first_term(variables: Columns, bins: Bins, codes: np.ndarray) -> np.ndarray:
    """(the target's bins, n_slots): how far knowing the target moves the log-odds of each bin. The target comes last.

    A number's counts are smoothed over neighbouring bins, the further the fewer rows there are. A column's effect is
    then shrunk by how much of it chance would give.
    """
    labels, parts = codes[:, -1], []
    n_labels, by_label = bins.sizes[-1], _smoother(bins.sizes[-1], len(codes), variables.cardinalities[-1])
    for column, size, is_category in zip(codes.T[:-1], bins.sizes, variables.cardinalities, strict=False):
        counts = np.bincount((labels.astype(int) * size + column)[column >= 0], minlength=n_labels * size)
        counts = counts.reshape(n_labels, size)
        by_bin = _smoother(size, len(codes) / (variables.cardinalities[-1] or 1), is_category)
        expected = np.outer(counts.sum(axis=1), counts.sum(axis=0) + 0.01) / max(counts.sum(), 1)
        seen, chance = by_label @ counts @ by_bin.T, by_label @ expected @ by_bin.T
        prior = _PRIOR_ROWS * (chance.sum(axis=0) + 1e-9) / (chance.sum() + 1e-9)
        noise, signal = (
            (by_label**2 @ expected @ by_bin.T**2 / (chance + prior)).sum(),
            ((seen - chance) ** 2 / (chance + prior)).sum(),
        )
        parts.append(np.log((seen + prior) / (chance + prior)) * max(0.0, 1 - (noise / (signal + 1e-9)) ** 2))
    return np.hstack([*parts, np.zeros((n_labels, n_labels))]).astype(np.float32)


def _smoother(size: int, n_rows: float, is_category: int) -> np.ndarray:
    """(size, size): each bin's weights over its neighbours."""
    steps = np.subtract.outer(np.arange(size), np.arange(size))
    weights = np.eye(size) if is_category else np.exp(-np.square(steps / (0.15 * size * n_rows**-0.2)) / 2)
    return weights / weights.sum(axis=1, keepdims=True)
