"""Asking a predictor: about rows as they are, or as if more of each were revealed."""

from __future__ import annotations

from functools import partial

import numpy as np

from acqenv.episode.protocols import Predictor, ReadsGaps
from acqenv.episode.state import State
from acqenv.problem.encoding import Target
from acqenv.problem.schema import Schema
from generative.adding import each_addition
from generative.data.rows import slices
from generative.frozen import FrozenModel
from generative.protocols import Additive

_CHUNK_CELLS = 2**21


def checked_predict(predictor: Predictor, target: Target, values: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """Call a predictor, and refuse an answer that would spoil rewards silently."""
    predictions = np.asarray(predictor.predict(values, observed), dtype=np.float32)
    shape = (len(values), target.n_classes) if target.n_classes else (len(values),)
    owner = f"{type(predictor).__name__}.predict"
    if predictions.shape != shape:
        raise ValueError(f"{owner} must return shape {shape} on this task; got {predictions.shape}.")
    if not np.isfinite(predictions).all():
        raise ValueError(f"{owner} returned NaN or infinity.")
    if target.n_classes and (
        predictions.min() < 0 or np.abs(predictions @ np.ones(shape[-1], np.float32) - 1).max() > 1e-2
    ):
        raise ValueError(f"{owner} must return probabilities that sum to 1 per row, not logits or scores.")
    return predictions


def answer(predictor: Predictor, schema: Schema, state: State) -> np.ndarray:
    """The predictions that a user is given."""
    done = settled(schema, state) if isinstance(predictor, ReadsGaps) else state.observed
    return answer_given(predictor, schema.target, state.values, state.observed, done)


def answer_given(
    predictor: Predictor, target: Target, values: np.ndarray, observed: np.ndarray, done: np.ndarray
) -> np.ndarray:
    """The same, where the features that are `done` but not observed have no value.

    Our models compute them in double precision. In single, a row's last digits depend on its place in the batch.
    """
    if isinstance(predictor, ReadsGaps):
        values, observed = predictor.with_gaps(values, observed, done)
    values = values.astype(np.float64) if isinstance(predictor, FrozenModel) else values
    return target.floored(checked_predict(predictor, target, values, observed))


def settled(schema: Schema, state: State) -> np.ndarray:
    """(B, n_features) bool: the features about which no more will be learned, whether or not they have a value."""
    tried = state.attempted & ~state.ordered if hasattr(state, "ordered") else state.attempted
    done = schema.gates.features_in(tried) | state.observed
    return done | ~schema.gates.obtainable(np.where(state.observed, state.values, np.nan), ~done)


def predict_whole(predictor: Predictor, target: Target, values: np.ndarray) -> np.ndarray:
    """The predictions from every value that the rows have."""
    shown = np.nan_to_num(values), ~np.isnan(values)
    if isinstance(predictor, ReadsGaps):
        shown = predictor.with_gaps(*shown, np.ones(values.shape, dtype=bool))
    return checked_predict(predictor, target, *shown)


def predict_adding(
    predictor: Predictor, target: Target, rows: np.ndarray, observed: np.ndarray, additions: np.ndarray
) -> np.ndarray:
    """(B, M, C) or (B, M): predictions once each of M sets of features (M, n_features) is revealed too.

    `rows` are whole, with NaN where a row has no value.
    """
    if isinstance(predictor, Additive):
        return predictor.predict_adding(rows, observed, additions)
    return each_addition(partial(checked_predict, predictor, target), rows, observed, additions)


def merits_adding(
    predictor: Predictor,
    schema: Schema,
    rows: np.ndarray,
    targets: np.ndarray,
    observed: np.ndarray,
    additions: np.ndarray,
) -> np.ndarray:
    """(B, M): the terminal merits of :func:`predict_adding`'s predictions."""
    parts, target, objective = [], schema.target, schema.objective(rows)
    for chunk in slices(len(rows), _CHUNK_CELLS // (len(additions) * (target.n_classes + 1))):
        predictions = predict_adding(predictor, target, rows[chunk], observed[chunk], additions)
        flat = predictions.reshape(-1, *predictions.shape[2:])
        each = np.repeat(np.arange(len(rows))[chunk], len(additions))
        parts.append(objective.of_rows(each).merit(flat, targets[each]).reshape(-1, len(additions)))
    return np.concatenate(parts)
