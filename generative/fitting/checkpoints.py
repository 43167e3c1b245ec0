"""Keep the version of a model that does best on the validation rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Generic, TypeVar

import numpy as np

Version = TypeVar("Version")


def first_as_good(scores: Sequence[np.ndarray], standard_errors: float) -> int:
    """The first of several arrays of scores by row whose mean is within so many paired standard errors of the best."""
    behind = scores[int(np.argmax([one.mean() for one in scores]))] - np.array(scores)
    return int((behind.mean(axis=1) <= standard_errors * behind.std(axis=1) / np.sqrt(behind.shape[1])).argmax())


class Checkpoints(Generic[Version]):
    """A later version has learned more, so an earlier one is kept only if it is better by `standard_errors`."""

    def __init__(self, standard_errors: float = 0.0) -> None:
        self._standard_errors, self._candidates = standard_errors, list[tuple[Version, np.ndarray]]()
        self.best_score, self.checks_since_best = -np.inf, 0

    def add(self, version: Version, scores: np.ndarray | float) -> None:
        """Record a version with its score, or its score on each row. Higher is better."""
        self.checks_since_best += 1
        if (mean := float(np.mean(scores))) > self.best_score:
            self.best_score, self.checks_since_best, self._candidates = mean, 0, []
        if np.isfinite(mean) and (self._standard_errors or mean == self.best_score):
            self._candidates.insert(0, (version, np.atleast_1d(scores)))

    def best(self) -> Version:
        """The version to keep."""
        if not self._candidates:
            raise ValueError("Training diverged: its loss is not finite. Lower `learning_rate`.")
        return self._candidates[first_as_good([scores for _, scores in self._candidates], self._standard_errors)][0]
