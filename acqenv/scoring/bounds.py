"""Order statistics that hold on new cases whatever their distribution, if they are like the calibration rows.

The rows of one group are not independent, yet a rate counts rows. So groups are what is drawn, and each weighs as much
as it has rows.
"""

from __future__ import annotations

import math
from bisect import bisect_left

import numpy as np

from acqenv.scoring.intervals import members_of

_DRAWS, _MOST_GROUPS = 4000, 10_000


def rows_needed(share: float, confidence: float | None) -> int:
    """The fewest independent scores for :func:`lower_bound` or, with no confidence, for :func:`conformal_quantile`."""
    return math.ceil((share / (1 - share) if confidence is None else math.log(1 - confidence, share)) - 1e-9)


def lower_bound(scores: np.ndarray, share: float, confidence: float, groups: np.ndarray | None = None) -> float:
    """The highest of the scores that, with this confidence, at least `share` of new ones reach. -inf if none is.

    With groups it is a Bayesian bootstrap that adds one large group of misses, which for single rows is the exact
    binomial bound.
    """
    from scipy.stats import binom

    members = members_of(len(scores), groups)
    order = np.flatnonzero(members < _MOST_GROUPS) if groups is not None else np.arange(len(scores))
    order = order[np.argsort(scores[order], kind="stable")]
    members, sizes = members[order], np.bincount(members[order])
    if sizes.max(initial=1) == 1:
        chances = binom.sf(np.arange(len(order)), len(order), 1 - share)
        n_holding = int((chances >= confidence - 1e-12).sum())
    else:
        weights = np.random.default_rng(0).standard_exponential((_DRAWS, len(sizes) + 1), dtype=np.float32)

        def fails(n_missed: int) -> bool:
            excess = np.bincount(members[:n_missed], minlength=len(sizes)) - (1 - share) * sizes
            return (weights @ np.append(excess, share * _large(sizes)).astype(np.float32) <= 0).mean() < confidence

        n_holding = bisect_left(range(len(order)), True, key=fails)
    return float(scores[order[n_holding - 1]]) if n_holding else -math.inf


def conformal_quantile(scores: np.ndarray, level: float, groups: np.ndarray | None = None) -> float:
    """The score that a new one stays within with a chance of at least `level`. Infinity if there are too few."""
    rank = math.ceil(level * (len(scores) + _large(np.bincount(members_of(len(scores), groups)))) - 1e-9)
    return float(np.sort(scores)[rank - 1]) if 0 < rank <= len(scores) else math.inf


def trend(scores: np.ndarray, times: np.ndarray, groups: np.ndarray | None = None) -> tuple[float, float]:
    """How far the ranks of the scores rise with those of the times, and the variance of that if there is no trend."""
    from scipy.stats import rankdata

    sizes = np.bincount(members := members_of(len(scores), groups))
    if len(sizes) < 3:
        return 0.0, 0.0
    x, y = (rankdata(np.bincount(members, rankdata(one)) / sizes) / len(sizes) for one in (times, scores))
    x, y = x - x.mean(), y - y.mean()
    return float(x @ y), float((x @ x) * (y @ y) / (len(sizes) - 1))


def _large(sizes: np.ndarray) -> float:
    """The mean size of a group, with each counted by its part in the variance of a rate."""
    return float((sizes**3.0).sum() / (sizes**2.0).sum()) if len(sizes) else 1.0
