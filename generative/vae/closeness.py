"""Settle how much of a training row a roll-out gets to see.

The more it sees, the finer the detail that samples keep, and the nearer they come to copies.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from generative.columns import Columns
from generative.likeness import nearer_share, quality
from generative.rows import Rows, at_most

_SHARES = (0.25, 0.5, 0.8, 1.0)
_ENOUGH = 0.02  # samples may teach this much less than real rows: in accuracy, or in MAE per the target's spread
_TOO_NEAR = 0.85  # the share of the samples that may lie nearer to the training rows; copies score 1
_MOST_CELLS = 2**18

Sampler = Callable[[int, np.random.Generator, float], tuple[np.ndarray, np.ndarray]]


def settle_closeness(sample: Sampler, train: Rows, val: Rows, columns: Columns, rng: np.random.Generator) -> float:
    """The least share at which samples teach a forest as well as real rows do, short of coming too near to those."""
    from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

    n = min(len(train), max(500, _MOST_CELLS // columns.width))
    kind = ExtraTreesClassifier if train.targets.dtype.kind == "i" else ExtraTreesRegressor
    forest, val = kind(20, max_features="sqrt", min_samples_leaf=2, random_state=0), at_most(n, val, rng)
    real = at_most(n, train, rng)
    unit = 1 if kind is ExtraTreesClassifier else -1 / (train.targets.std() or 1)
    best, chosen = quality(forest, real, val), _SHARES[0]
    for share in _SHARES:
        samples = Rows(*sample(n, rng, share))
        # A sample's own row is among the compared ones only this often, which dilutes the excess over a half.
        compared = min(len(val), n) / len(train)
        if 0.5 + (nearer_share(samples, real, val, columns, rng) - 0.5) / compared > _TOO_NEAR:
            break
        chosen = share
        if unit * (best - quality(forest, samples, val)) <= _ENOUGH:
            break
    return chosen
