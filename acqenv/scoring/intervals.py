"""The one kind of 95% interval.

`groups` has a number for each row, which the rows of one group share. Where the rows are several restorations of the
same cases, it has a second column with the number of the restoration.
"""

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
    freedom: float | None = None  # its degrees of freedom, if they are not one fewer


def error_of_mean(draws: np.ndarray, groups: np.ndarray | None = None) -> Error:
    """The uncertainty of the mean of draws that are independent, except within `groups`.

    It is the jackknife that leaves out one group at a time. Of a single draw or group nothing can be said.
    """
    if groups is not None and groups.ndim == 2:
        return _pooled(draws, *groups.T)
    members = members_of(len(draws), groups)
    if (n := len(sizes := np.bincount(members))) < 2:
        return Error(0.0, n)
    shifts = np.bincount(members, draws - np.mean(draws, dtype=float)) / (len(draws) - sizes)
    return Error(float(np.square(shifts).sum()) * (n - 1) / n, n)


def _pooled(draws: np.ndarray, groups: np.ndarray, restorations: np.ndarray) -> Error:
    """Rubin's rules: the variance within a restoration, and that between them."""
    each = [restorations == number for number in np.unique(restorations)]
    within, n = np.mean([error_of_mean(draws[own], groups[own]).variance for own in each]), len(np.unique(groups))
    between = (1 + 1 / len(each)) * np.var([draws[own].mean(dtype=float) for own in each], ddof=len(each) > 1)
    if not between or n < 2:
        return Error(float(within), n)
    total = float(within + between)
    return Error(total, n, total**2 / (within**2 / (n - 1) + between**2 / (len(each) - 1)))


def members_of(n: int, groups: np.ndarray | None) -> np.ndarray:
    """The group of each of `n` rows, numbered from 0."""
    if groups is None:
        return np.arange(n)
    return np.unique(groups if groups.ndim == 1 else groups[:, 0], return_inverse=True)[1]


def count_groups(n: int, groups: np.ndarray | None) -> int:
    """How many of `n` rows are independent."""
    return int(members_of(n, groups).max(initial=-1)) + 1


def restored_groups(groups: np.ndarray, n_restorations: int) -> np.ndarray:
    """The groups of the same rows, restored so many times in turn."""
    return np.column_stack([np.tile(groups, n_restorations), np.repeat(np.arange(n_restorations), len(groups))])


def of_rows(groups: np.ndarray | None, rows: Any) -> np.ndarray | None:
    """The groups of some rows, if there are groups."""
    return None if groups is None else groups[rows]


def resampled(strata: np.ndarray, groups: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
    """The row numbers of one bootstrap sample. Whole groups are drawn, each among those of its highest stratum.

    They are all of one restoration, so that the samples also differ as the restorations do.
    """
    if groups is not None and groups.ndim == 2:
        own = np.flatnonzero(groups[:, 1] == rng.choice(groups[:, 1]))
        return own[resampled(strata[own], groups[own, 0], rng)]
    members = members_of(len(strata), groups)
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
    shares = [(one.variance / variance) ** 2 / (one.freedom or one.n - 1) for one in errors]
    t = stats.t.ppf(0.975, 1 / sum(shares) if errors else np.inf)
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
