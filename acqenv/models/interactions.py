"""Find small sets of features that tell about the target only together, such as the bits of a parity.

Gradient descent under random masks finds them late or never: each feature alone gives no slope to follow. Their
product, though, is correlated with what a predictor has left unexplained, and all products can be tried at once.
"""

from __future__ import annotations

from itertools import combinations

import numpy as np

from acqenv.episode.protocols import Predictor
from acqenv.problem.task import Task
from generative.rows import Rows, at_most

_MOST_ROWS = 4000
_MOST_PRODUCTS = 2_000_000  # over all classes; sets of four are tried up to about 50 columns, of three up to 150
_MOST_SETS = 8
_LEAST_Z = (6.5, 4.0)  # in standard errors: on the training rows, where it was picked from many, and on validation rows


def find_interactions(task: Task, predictor: Predictor) -> np.ndarray:
    """(n_sets, n_features) bool: sets of two to four features whose product explains what `predictor` does not."""
    columns, rng = task.schema.columns, np.random.default_rng(0)
    train, val = (at_most(_MOST_ROWS, rows, rng) for rows in (task.train, task.val))
    # A column of two categories needs only one slot.
    second = (columns.slot_codes == 1) & (np.repeat(columns.sizes, columns.sizes) == 2)
    slots = np.append(np.ones(len(columns.numeric), dtype=bool), ~second)
    owners = np.append(columns.numeric, columns.slot_columns)[slots]

    def read(rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        wide, present = columns.widen(rows.values, rows.present)[:, slots], rows.present[:, owners]
        factors = np.clip((wide - wide.sum(axis=0) / np.maximum(present.sum(axis=0), 1)) * present, -1, 1)
        predictions, n_classes = predictor.predict(np.nan_to_num(rows.values), rows.present), task.target.n_classes
        errors = np.eye(n_classes)[rows.targets] - predictions if n_classes else (rows.targets - predictions)[:, None]
        return factors.astype(np.float32), (errors - errors.mean(axis=0))[:, -1 if n_classes == 2 else 0 :].astype("f4")

    (factors, errors), (val_factors, val_errors) = read(train), read(val)
    width, room = len(owners), _MOST_PRODUCTS / errors.shape[1]
    singles = [(slot,) for slot in range(width)]
    pairs = list(combinations(range(width), 2)) if width**3 / 2 <= room else []
    left, right = singles + pairs, singles + (pairs if width**4 / 4 <= room else [])
    if len(left) * len(right) > 4 * room:
        return np.zeros((0, len(columns)), dtype=bool)
    a, b = (np.stack([factors[:, list(term)].prod(axis=1) for term in terms], axis=1) for terms in (left, right))
    found: dict[frozenset[int], float] = {}
    for error, val_error in zip(errors.T, val_errors.T, strict=True):
        z = np.abs(_z(a * error[:, None], b))
        for i, j in zip(*np.unravel_index(np.argsort(-z, axis=None)[: 20 * _MOST_SETS], z.shape), strict=True):
            term = [*left[i], *right[j]]
            if z[i, j] < _LEAST_Z[0] or len(features := frozenset(owners[term].tolist())) < len(term):
                continue
            if abs(_z(val_factors[:, term].prod(axis=1, keepdims=True), val_error[:, None]).item()) >= _LEAST_Z[1]:
                found[features] = max(found.get(features, 0), z[i, j])
    best: list[frozenset[int]] = []
    for features in sorted(found, key=lambda features: -found[features]):
        if len(best) < _MOST_SETS and not any(other <= features for other in best):
            best.append(features)
    return np.array([[j in features for j in range(len(columns))] for features in best], bool).reshape(-1, len(columns))


def _z(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """For each column of `a` and each of `b`: the sum of their product, in standard errors."""
    return a.T @ b / np.sqrt(np.square(a).T @ np.square(b) + 1e-12)
