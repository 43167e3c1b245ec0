"""Any scikit-learn model as a predictor of partial rows."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from acqenv.checks import as_tuple, check_count
from acqenv.problem.encoding import Feature
from acqenv.problem.task import Task
from generative.data.masks import as_mask, random_masks

_SEEN = "observed"


class SklearnPredictor:
    """Trains a copy of `estimator` on rows with features hidden at random.

    The estimator reads the values (0 where unseen, categories one-hot) followed by the observed bits. A pipeline
    that selects columns by name gets a DataFrame of raw values in their place, in which an unseen cell holds the median
    or the commonest category. The observed bits are added after its ``ColumnTransformer``.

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
        self.estimator_ = clone(self.estimator)
        self.features_: tuple[Feature, ...] | None = None
        if (selecting := _selecting_by_name(self.estimator_)) is not None:
            self.features_, self.usual_ = task.features, _usual(task)
            selecting.transformers = [*selecting.transformers, (_SEEN, "passthrough", self._bit_names)]
        self.estimator_.fit(self._inputs(rows.values, shown), rows.targets)
        return self

    def predict(self, values: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """Return class probabilities (B, C) or scaled means (B,)."""
        if not hasattr(self, "estimator_"):
            raise ValueError("This SklearnPredictor is not fitted. Call .fit(task) first.")
        inputs = self._inputs(values, as_mask(observed))
        if not self.n_classes_:
            return self.estimator_.predict(inputs)
        probabilities = np.zeros((len(inputs), self.n_classes_))
        probabilities[:, self.estimator_.classes_] = self.estimator_.predict_proba(inputs)
        return probabilities

    def _inputs(self, values: np.ndarray, observed: np.ndarray) -> Any:
        if self.features_ is None:
            return np.concatenate([self.columns_.widen(values, observed), observed], axis=1)
        import pandas as pd

        cells = zip(self.features_, np.where(observed, values, self.usual_).T, strict=True)
        columns = {
            one.name: one.raw(own) if one.categories is None else pd.Index(one.categories)[own.astype(int)]
            for one, own in cells
        }
        return pd.DataFrame(columns | dict(zip(self._bit_names, observed.T, strict=True)))

    @property
    def _bit_names(self) -> list[str]:
        return [f"{one.name} ({_SEEN})" for one in self.features_ or ()]

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        if hasattr(self, "estimator_"):
            return self  # Gymnasium copies an env's arguments several times
        return type(self)(self.estimator, n_rows=self.n_rows, seed=self.seed)


def _selecting_by_name(estimator: Any) -> Any:
    """The first ``ColumnTransformer`` within an estimator, if it needs a DataFrame. Otherwise None."""
    from sklearn.compose import ColumnTransformer

    found = next((own for own in estimator.get_params().values() if isinstance(own, ColumnTransformer)), None)
    chosen = (own for *_, columns in getattr(found, "transformers", ()) for own in as_tuple(columns))
    return found if any(isinstance(getattr(own, "start", own), str) or callable(own) for own in chosen) else None


def _usual(task: Task) -> np.ndarray:
    """(n_features,): each one's encoded median, or its commonest category."""
    columns = zip(task.features, task.train.values.T, strict=True)
    return np.array(
        [
            np.bincount(own[own == own].astype(int), minlength=1).argmax()
            if one.categories
            else one.scaled(np.array(one.median))
            for one, own in columns
        ]
    )
