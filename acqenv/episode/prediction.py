"""What a predictor would say if more of each row were revealed."""

from __future__ import annotations

import numpy as np

from acqenv.episode.protocols import Predictor
from acqenv.episode.step import checked_predict
from acqenv.problem.encoding import Target

_CHUNK_CELLS = 2**21


def predict_adding(
    predictor: Predictor, target: Target, rows: np.ndarray, observed: np.ndarray, additions: np.ndarray
) -> np.ndarray:
    """(B, M, C) or (B, M): predictions once each of M sets of features (M, n_features) is revealed too.

    `rows` are whole, with NaN where a row has no value.
    """
    if hasattr(predictor, "predict_adding"):
        return predictor.predict_adding(rows, observed, additions)
    size, parts = max(1, _CHUNK_CELLS // additions.size), []
    for start in range(0, len(rows), size):
        values = rows[start : start + size, None]
        seen = (observed[start : start + size, None] | additions) & ~np.isnan(values)
        flat = (part.reshape(-1, rows.shape[1]) for part in (np.where(seen, values, 0), seen))
        predictions = checked_predict(predictor, target, *flat)
        parts.append(predictions.reshape(*seen.shape[:2], *predictions.shape[1:]))
    return np.concatenate(parts)


def merits_adding(
    predictor: Predictor,
    target: Target,
    rows: np.ndarray,
    targets: np.ndarray,
    observed: np.ndarray,
    additions: np.ndarray,
) -> np.ndarray:
    """(B, M): the terminal merits of :func:`predict_adding`'s predictions."""
    size, parts = max(1, _CHUNK_CELLS // (len(additions) * (target.n_classes + 1))), []
    for chunk in (slice(start, start + size) for start in range(0, len(rows), size)):
        predictions = predict_adding(predictor, target, rows[chunk], observed[chunk], additions)
        flat = predictions.reshape(-1, *predictions.shape[2:])
        parts.append(
            target.objective.merit(flat, np.repeat(targets[chunk], len(additions))).reshape(-1, len(additions))
        )
    return np.concatenate(parts)
