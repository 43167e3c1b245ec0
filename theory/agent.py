"""The selector as an agent: one order of tests for everyone, ranked by the composite-hypothesis score."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from acqenv import Task
from acqenv.checks import check_count, listing
from acqenv.episode.policies import FixedOrder
from acqenv.models.choice import Models
from acqenv.problem.names import find_label
from acqenv.problem.terms import Terms
from acqenv.scoring.validation import Holdout
from theory.scores import score

_BANDS = 4  # a numeric target is cut into this many groups of equal size


@dataclass(frozen=True)
class CompositeHypothesisAgent:
    """Buys tests in falling order of score per price, and stops where the validation return peaks.

    Each feature is cut into bins of equal mass, and categories are their own bins. A (feature, bin) is a symbol. The
    rows of each class, or of each quartile of a numeric target, are one anomalous sequence. A feature's score is the
    sum of its bins' unbiased scores, clipped at 0: the paper's score would rank a binary noise feature first.

    Parameters
    ----------
    n_bins : sequence of int
        The numbers of bins to try. The validation rows choose among them.
    normal : label, optional
        The class whose rows give the null. By default all rows do.

    Examples
    --------
    >>> import acqenv
    >>> task = acqenv.load_task("Cube")
    >>> policy = CompositeHypothesisAgent().train(task, budget=3)
    >>> acqenv.evaluate(policy, task, budget=3, split="val")["mean_features"]
    3.0
    """

    n_bins: Sequence[int] = (3, 5, 8)
    normal: Any = None

    def __post_init__(self) -> None:
        if not isinstance(self.n_bins, Sequence) or not self.n_bins:
            raise ValueError(f"n_bins must be a sequence of numbers of bins; got {self.n_bins!r}.")
        for n_bins in self.n_bins:
            check_count("Each of n_bins", n_bins, low=2)

    def train(self, task: Task, *, seed: int = 0, predictor: Any = None, **options: Any) -> FixedOrder:
        """Return the policy. `options` are `budget`, `cost_weight`, `missing` and `allow_stop`; nothing is random."""
        orders = [self.order(task, n_bins) for n_bins in self.n_bins]
        holdout, scorer = Holdout(task.restored, Terms.of(task, **options)), Models(task, predictor).predictor()
        trials = [(*holdout.best_prefix(order, scorer), order) for order in orders]
        length, _, order = max(trials, key=lambda trial: trial[1])
        return FixedOrder(task.schema, order, length)

    def order(self, task: Task, n_bins: int = 5) -> list[int]:
        """All tests, by falling score per price. A shared fee counts against the first test of its group."""
        prices = task.prices
        scores, left = prices.reveals @ self.feature_scores(task, n_bins), np.ones(len(task.tests), dtype=bool)
        order: list[int] = []
        while left.any():
            asking = prices.micro_asking(~left[None] @ prices.in_group)[0]
            order.append(int(np.where(left, scores / np.maximum(asking, 1), -1).argmax()))
            left[order[-1]] = False
        return order

    def feature_scores(self, task: Task, n_bins: int = 5) -> np.ndarray:
        """(n_features,): half the squared distance of a group's bin shares from the null's, averaged over the rows."""
        values, targets = task.restored.train.values, task.train.targets
        groups = targets if task.target.n_classes else _bins(targets, _BANDS)
        normal, scores = self._normal_class(task), np.zeros(values.shape[1])
        for index, (feature, column) in enumerate(zip(task.features, values.T, strict=True)):
            if not (present := ~np.isnan(column)).any():
                continue
            bins = _bins(column[present], n_bins) if feature.categories is None else column[present].astype(int)
            counts = np.zeros((groups.max() + 1, bins.max() + 1))
            np.add.at(counts, (groups[present], bins), 1)
            null = counts.sum(axis=0) if normal is None else counts[normal]
            counts = counts if normal is None else np.delete(counts, normal, axis=0)
            counts = counts[counts.sum(axis=1) >= 2]
            n = counts.sum(axis=1, keepdims=True)
            if null.any():  # dividing by all rows discounts a feature that is often missing
                scores[index] = (score(counts, n, null / null.sum(), "unbiased") / n).sum() / len(column)
        return np.maximum(scores, 0)

    def _normal_class(self, task: Task) -> int | None:
        if self.normal is None:
            return None
        classes = task.target.classes or ()
        if (index := find_label(self.normal, classes)) is None:
            raise ValueError(
                f"normal must be one of the task's classes ({listing(classes) or 'none'}); got {self.normal!r}."
            )
        return index


def _bins(numbers: np.ndarray, n_bins: int) -> np.ndarray:
    """Bins of about equal mass. A value that many rows share gets a bin to itself."""
    levels, index, counts = np.unique(numbers, return_inverse=True, return_counts=True)
    middle = (counts.cumsum() - counts / 2) / len(numbers)
    return index if len(levels) <= n_bins else np.unique((middle * n_bins).astype(int), return_inverse=True)[1][index]
