"""Predictions as if more of each row were revealed, which a search asks for by the million."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from generative.data.rows import slices

_CHUNK_CELLS = 2**21


def each_addition(
    predict: Callable[[np.ndarray, np.ndarray], np.ndarray],
    rows: np.ndarray,
    observed: np.ndarray,
    additions: np.ndarray,
) -> np.ndarray:
    """``predict_adding`` for a model that has no quicker way than to `predict` every case whole."""
    parts = []
    for chunk in slices(len(rows), _CHUNK_CELLS // additions.size):
        values = rows[chunk, None]
        seen = (observed[chunk, None] | additions) & ~np.isnan(values)
        predictions = predict(*(part.reshape(-1, rows.shape[1]) for part in (np.where(seen, values, 0), seen)))
        parts.append(predictions.reshape(*seen.shape[:2], *predictions.shape[1:]))
    return np.concatenate(parts)
