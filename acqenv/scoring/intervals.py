"""The one kind of 95% interval."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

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


def error_of_mean(draws: np.ndarray, groups: np.ndarray | None = None) -> Error:
    """The uncertainty of the mean of draws that are independent, except within `groups`.

    It is the jackknife that leaves out one group at a time. Of a single draw or group nothing can be said.
    """
    members = np.arange(len(draws)) if groups is None else np.unique(groups, return_inverse=True)[1]
    if (n := len(sizes := np.bincount(members))) < 2:
        return Error(0.0, n)
    shifts = np.bincount(members, draws - np.mean(draws, dtype=float)) / (len(draws) - sizes)
    return Error(float(np.square(shifts).sum()) * (n - 1) / n, n)


def of_rows(groups: np.ndarray | None, rows: Any) -> np.ndarray | None:
    """The groups of some rows, if there are groups."""
    return None if groups is None else groups[rows]


def resampled(strata: np.ndarray, groups: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
    """The row numbers of one bootstrap sample. Whole groups are drawn, each among those of its highest stratum."""
    members = np.arange(len(strata)) if groups is None else np.unique(groups, return_inverse=True)[1]
    np.maximum.at(kinds := np.zeros(members.max() + 1, np.int64), members, strata)
    drawn = [rng.choice(own := np.flatnonzero(kinds == kind), len(own)) for kind in np.unique(kinds)]
    return np.repeat(np.arange(len(strata)), np.bincount(np.concatenate(drawn), minlength=len(kinds))[members])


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


def paired_interval(ours: np.ndarray, theirs: np.ndarray, groups: np.ndarray | None = None) -> Interval:
    """The mean difference between two outcomes on the same rows."""
    differences = ours.astype(float) - theirs
    error = error_of_mean(differences, groups)
    return interval(float(differences.mean()), [error, *[unseen_disagreement(error.n)] * (ours.dtype == bool)])


def unseen_disagreement(n: int) -> Error:
    """Two shares that agree on all of `n` draws may yet differ. This adds one disagreement each way."""
    return Error(2 / (n + 2) ** 2, n + 2)


def mean_interval(rows: np.ndarray, groups: np.ndarray | None = None) -> Interval:
    """The mean of one outcome per row. Booleans make it a share."""
    error = error_of_mean(rows, groups)
    return interval(float(np.mean(rows)), [error], error.n if rows.dtype == bool else None)
