"""The questions that a flowchart may ask: whether a number is above a round threshold, or a category in a set."""

from __future__ import annotations

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from acqenv import Task
from acqenv.problem.encoding import Feature
from generative import Rows
from generative.columns import VALUE_BOUND
from generative.data.interactions import strata

_QUANTILES = 100
_TARGET_BINS = 8
_PER_DIGIT = 0.03  # the share of its gain that a threshold has to earn for each further digit


class Question(NamedTuple):
    """A way to divide rows by one feature."""

    gain: float  # in the sum of the smooth merit
    feature: int
    yes: np.ndarray  # for each of the feature's bins or categories
    threshold: float  # NaN for categories


def roundest(low: float, high: float) -> float:
    """The number with the fewest digits that is at least `low` and below `high`. A last 5 counts half."""
    if low <= 0 < high:
        return 0.0
    power = math.ceil(math.log10(max(abs(low), abs(high))))
    for step in (digit * 10.0 ** (power - down) for down in range(17) for digit in (1, 0.5)):
        if low <= (number := float(f"{math.ceil(low / step - 1e-9) * step:.12g}")) < high:
            return number
    return low


def _count_digits(number: float) -> float:
    digits = f"{abs(number):.11e}".partition("e")[0].replace(".", "").rstrip("0")
    return len(digits) - 0.5 * digits.endswith("5")


class Questions:
    """Finds each feature's best question for a set of training rows, from tables of counts."""

    def __init__(self, task: Task, rows: Rows, min_rows: int) -> None:
        self._features, self._min_rows, target = task.features, min_rows, task.target
        self.thresholds = [_thresholds(*pair) for pair in zip(task.features, rows.values.T, strict=True)]
        self._sizes = [
            len(one.categories or ()) or len(own) + 1 for one, own in zip(task.features, self.thresholds, strict=True)
        ]
        self._digits = [np.array([_count_digits(one) for one in own]) for own in self.thresholds]
        self.own_codes = self.codes(rows)
        self._labels = strata(rows.targets, target.n_classes, _TARGET_BINS)
        self._n_labels = target.n_classes or int(self._labels.max()) + 1
        self._weights, self._is_squared = target.objective.smooth.class_weights, target.loss == "squared"
        self._levels = (
            None
            if target.n_classes
            else np.bincount(self._labels, rows.targets) / np.maximum(np.bincount(self._labels), 1)
        )

    def codes(self, rows: Rows) -> np.ndarray:
        """(n_features, n): each cell's bin or category, and one more than the last where it has no value."""
        codes = np.empty(rows.values.T.shape, np.int16)
        for index, (feature, column) in enumerate(zip(self._features, rows.values.T, strict=True)):
            own = column if feature.categories else np.searchsorted(feature.encode(self.thresholds[index]), column)
            codes[index] = np.where(np.isnan(column), self._sizes[index], own)
        return codes

    def best(self, feature: int, rows: np.ndarray) -> Question | None:
        """The one that gains most, if any leaves enough rows on both sides."""
        size, n_labels = self._sizes[feature], self._n_labels
        cells = self.own_codes[feature, rows].astype(np.int64) * n_labels + self._labels[rows]
        table = np.bincount(cells, minlength=(size + 1) * n_labels).reshape(-1, n_labels)
        counts, total, order = table[:-1], table.sum(axis=0), np.arange(size)
        if is_category := self._features[feature].categories is not None:
            leaning = np.eye(n_labels)[total.argmax()] if self._levels is None else self._levels
            order = np.argsort((counts + total / total.sum()) @ leaning / (counts.sum(axis=1) + 1), kind="stable")
        below = counts[order].cumsum(axis=0)[:-1]
        above = counts.sum(axis=0) - below
        if not (allowed := np.minimum(below.sum(axis=1), above.sum(axis=1)) >= self._min_rows).any():
            return None
        gains = np.where(allowed, self._merit(below) + self._merit(above), -np.inf)
        gains += (self._merit(table[-1:]) - self._merit(total[None]))[0]
        liked = gains if is_category else gains * (1 - _PER_DIGIT * self._digits[feature])
        ties = np.flatnonzero(liked == liked.max())
        cut = int(ties[len(ties) // 2])
        threshold = np.nan if is_category else float(self.thresholds[feature][cut])
        return Question(float(gains[cut]), feature, order.argsort() > cut, threshold)

    def separating(self, feature: int, rows: np.ndarray, holds: np.ndarray) -> Question | None:
        """The question that best tells the rows of which a condition `holds` from the others, if any helps."""
        size = self._sizes[feature]
        lead = np.bincount(self.own_codes[feature, rows], 2.0 * holds - 1, minlength=size + 1)[:-1]
        if self._features[feature].categories is not None:
            yes, threshold = lead > 0, np.nan
        elif size > 1:
            cut = int(np.abs(lead.sum() - 2 * lead.cumsum()[:-1]).argmax())
            yes, threshold = np.arange(size) > cut, float(self.thresholds[feature][cut])
        else:
            return None
        sorted_out = (abs(lead[yes].sum()) + abs(lead[~yes].sum()) - abs(lead.sum())) / 2
        return Question(0.0, feature, yes, threshold) if sorted_out >= self._min_rows else None

    def _merit(self, counts: np.ndarray) -> np.ndarray:
        """What each row of counts earns in all, under its own best prediction."""
        if self._levels is not None and self._is_squared:
            return (counts @ self._levels) ** 2 / np.maximum(counts.sum(axis=1), 1) - counts @ self._levels**2
        if self._levels is not None:
            return -(counts @ np.abs(self._levels[:, None] - self._levels)).min(axis=1)
        tilted = counts * self._weights
        return (tilted * np.log((tilted + 1e-12) / (tilted.sum(axis=1, keepdims=True) + 1e-12))).sum(axis=1)


def _thresholds(feature: Feature, column: np.ndarray) -> np.ndarray:
    """A round number between each two neighbouring quantiles, in the user's units."""
    column = column[~np.isnan(column)]
    if feature.categories is not None or not len(column):
        return np.zeros(0)
    points = np.unique(
        [feature.decode(one) for one in np.quantile(column, np.linspace(0, 1, _QUANTILES + 1), method="nearest")]
    )
    found = np.array([roundest(low, high) for low, high in pairwise(points.tolist())])
    return found[np.abs(feature.encode(found)) < VALUE_BOUND]
