"""Settle how much of a training row a roll-out gets to see.

The more it sees, the finer the detail that samples keep, and the nearer they come to copies.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from generative.columns import Columns
from generative.data.rows import Rows, at_most
from generative.fidelity import detection_auc, nearer_share, quality

_SHARES = (0.25, 0.5, 0.8, 1.0)
_ENOUGH = 0.02  # samples may teach this much less than real rows: in accuracy, or in MAE per the target's spread
_HARD_TO_DETECT = 0.62
_DETECTION_ROWS = 1000
_TOO_NEAR = 0.85  # the share of the samples that may lie nearer to the training rows; copies score 1
_MOST_CELLS = 2**18

Sampler = Callable[[int, np.random.Generator, float], tuple[np.ndarray, np.ndarray]]


def settle_shown_share(
    sample: Sampler, train: Rows, val: Rows, columns: Columns, rng: np.random.Generator
) -> tuple[float, float]:
    """The least share at which samples are hard to detect and teach as well as real rows, and its detection AUC.

    It stops short of a share at which they come too near to the training rows.
    """
    from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

    n, is_class = min(len(train), max(500, _MOST_CELLS // columns.width)), train.targets.dtype.kind == "i"
    kind = ExtraTreesClassifier if is_class else ExtraTreesRegressor
    forest = kind(20, max_features="sqrt", min_samples_leaf=2, random_state=0)
    real, val = at_most(n, train, rng), at_most(n, val, rng)
    best, unit = quality(forest, real, val), 1 if is_class else -1 / (train.targets.std() or 1)
    few = val[: min(_DETECTION_ROWS, 50 + _MOST_CELLS // (4 * len(columns)))]
    for share in _SHARES:
        samples = Rows(*sample(n, rng, share))
        # A sample's own row is among the compared ones only this often, which dilutes the excess over a half.
        excess = (nearer_share(samples, real, val, columns, rng) - 0.5) * len(train) / len(val)
        if share > _SHARES[0] and 0.5 + excess > _TOO_NEAR:
            break
        with_gaps = Rows(np.where(few.present, samples.values[: len(few)], np.nan), samples.targets[: len(few)])
        chosen = share, detection_auc(with_gaps, few, rounds=40)
        if chosen[1] <= _HARD_TO_DETECT and unit * (best - quality(forest, samples, val)) <= _ENOUGH:
            break
    return chosen
