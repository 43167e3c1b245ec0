"""The one kind of 95% interval."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np


class Interval(NamedTuple):
    """An estimate and its 95% interval."""

    value: float
    low: float
    high: float


class Error(NamedTuple):
    """One source of uncertainty in an estimate."""

    variance: float
    n: int  # the draws that it was estimated from


def error_of_mean(draws: np.ndarray) -> Error:
    """The uncertainty of the mean of independent draws. Of a single one nothing can be said."""
    return Error(float(np.var(draws, ddof=1)) / len(draws) if len(draws) > 1 else 0.0, len(draws))


def interval(value: float, errors: Iterable[Error], share_of: float | None = None) -> Interval:
    """Student's interval around `value`, with Welch's degrees of freedom for several sources of error.

    For a share of `share_of` rows it is Wilson's, with as many rows as would give the same variance (Korn and
    Graubard 1998). That stays within 0 and 1, and keeps a width when every row is right.
    """
    from scipy import stats

    errors = [error for error in errors if error.variance > 0]
    variance = sum(error.variance for error in errors)
    t = stats.t.ppf(0.975, 1 / sum((e.variance / variance) ** 2 / (e.n - 1) for e in errors) if errors else np.inf)
    if share_of is None:
        return Interval(value, value - float(t * variance**0.5), value + float(t * variance**0.5))
    pull = t**2 * (variance / (value * (1 - value)) if variance and 0 < value < 1 else 1 / share_of)
    centre, half = (value + pull / 2) / (1 + pull), np.sqrt(pull * value * (1 - value) + pull**2 / 4) / (1 + pull)
    return Interval(value, float(np.clip(centre - half, 0, value)), float(np.clip(centre + half, value, 1)))


def mean_interval(rows: np.ndarray) -> Interval:
    """The mean of one outcome per row. Booleans make it a share."""
    return interval(float(np.mean(rows)), [error_of_mean(rows)], len(rows) if rows.dtype == bool else None)
