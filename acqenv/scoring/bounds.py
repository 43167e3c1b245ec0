"""Order statistics that hold on new cases whatever their distribution, if they are like the calibration rows."""

from __future__ import annotations

import math

import numpy as np


def rows_needed(share: float, confidence: float) -> int:
    """The fewest scores from which :func:`lower_bound` can be had."""
    return math.ceil(math.log(1 - confidence) / math.log(share) - 1e-9)


def lower_bound(scores: np.ndarray, share: float, confidence: float) -> float:
    """The highest of the scores that, with this confidence, at least `share` of new ones reach."""
    from scipy.stats import binom

    ranks = np.arange(1, len(scores) + 1)
    return float(np.sort(scores)[ranks[binom.sf(ranks - 1, len(scores), 1 - share) >= confidence - 1e-12].max() - 1])


def conformal_quantile(scores: np.ndarray, level: float) -> float:
    """The score that a new one stays within with a chance of at least `level`."""
    return float(np.sort(scores)[math.ceil(level * (len(scores) + 1) - 1e-9) - 1])
