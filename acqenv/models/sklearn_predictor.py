"""Any scikit-learn model as a predictor of partial rows."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from acqenv.checks import check_count
from acqenv.problem.task import Task
from generative.data.masks import random_masks


class SklearnPredictor:
    """Trains a copy of `estimator` on rows with features hidden at random.

    The estimator reads the values (0 where unseen, categories one-hot) followed by the observed bits.

    Parameters
    ----------
    estimator : scikit-learn estimator
        A classifier with ``predict_proba``, or a regressor.
    n_rows : int
        The training rows are repeated, each time under new masks, until there are at least this many.
    seed : int
        Decides the masks. The estimator's own ``random_state`` is left as it is.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> import acqenv
    >>> task = acqenv.load_task("BreastCancer")
    >>> predictor = SklearnPredictor(LogisticRegression(max_iter=500), n_rows=2000).fit(task)
    >>> predictor.predict(task.val.values, task.val.present).shape
    (114, 2)
    """

    def __init__(self, estimator: Any, *, n_rows: int = 20_000, seed: int = 0) -> None:
        self.estimator = estimator
        self.n_rows = n_rows
        self.seed = seed

    @property
    def name(self) -> str:
        """What reports call this predictor."""
        return f"sklearn {type(self.estimator).__name__}"

    def fit(self, task: Task) -> Self:
        """Train on the task's training rows, each with a missing rate from U(0, 1)."""
        from sklearn.base import clone, is_classifier

        name, n_classes = type(self.estimator).__name__, task.target.n_classes
        if n_classes and not hasattr(self.estimator, "predict_proba"):
            raise ValueError(f"A classification task needs an estimator with predict_proba, and {name} has none.")
        if not n_classes and is_classifier(self.estimator):
            raise ValueError(f"A regression task needs a regressor, and {name} is a classifier.")
        rng = np.random.default_rng(self.seed)
        repeats = -(-check_count("n_rows", self.n_rows) // len(task.train))
        rows = task.restored.train[np.tile(np.arange(len(task.train)), repeats)]
        shown = random_masks(rows.present, rng.random)
        self.columns_, self.n_classes_ = task.schema.columns, n_classes
        self.estimator_ = clone(self.estimator).fit(self._inputs(rows.values, shown), rows.targets)
        return self

    def predict(self, values: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """Return class probabilities (B, C) or scaled means (B,)."""
        if not hasattr(self, "estimator_"):
            raise ValueError("This SklearnPredictor is not fitted. Call .fit(task) first.")
        inputs = self._inputs(values, np.asarray(observed, dtype=bool))
        if not self.n_classes_:
            return self.estimator_.predict(inputs)
        probabilities = np.zeros((len(inputs), self.n_classes_))
        probabilities[:, self.estimator_.classes_] = self.estimator_.predict_proba(inputs)
        return probabilities

    def _inputs(self, values: np.ndarray, observed: np.ndarray) -> np.ndarray:
        return np.concatenate([self.columns_.widen(values, observed), observed], axis=1)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        if hasattr(self, "estimator_"):
            return self  # Gymnasium copies an env's arguments several times
        return type(self)(self.estimator, n_rows=self.n_rows, seed=self.seed)
