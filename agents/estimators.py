"""The trained model as scikit-learn estimators."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from acqenv import Task
from acqenv.checks import check_number
from acqenv.problem.prices import Budget
from acqenv.tables.preparation import Preparation
from acqenv.tables.table import as_frame
from agents.registry import train
from agents.serving.trace import Trace

_MIN_ROWS = 6


class _AcquisitionEstimator(BaseEstimator):
    """Learns which features to buy; `predict` then reads only the cells that the policy buys for each row.

    `X` may be a pandas, Polars or Arrow table with text columns, and may have NaN. Every column is a feature. An
    array's columns are called ``x0``, ``x1`` and so on.

    Parameters
    ----------
    agent, budget, cost_weight, missing, settings, device, n_threads
        As in :func:`agents.train`.
    prices : mapping, DataFrame or sequence, optional
        As in :meth:`acqenv.Task.from_frame`, or one price per column in order.
    categorical : sequence of str
        Columns of numbers to treat as categories.
    validation_fraction : float
        The share of rows held out for early stopping and for choosing the checkpoint.
    random_state : int, RandomState or None

    Attributes
    ----------
    model_ : Acquirer
        For live cases and saving.
    """

    def __init__(
        self,
        agent: str = "odin",
        *,
        prices: Any = None,
        budget: Budget = None,
        cost_weight: float | None = None,
        missing: str = "charge",
        categorical: Any = (),
        settings: Any = None,
        validation_fraction: float = 0.2,
        device: str = "cpu",
        random_state: Any = None,
        n_threads: int | None = None,
    ) -> None:
        self.agent = agent
        self.prices = prices
        self.budget = budget
        self.cost_weight = cost_weight
        self.missing = missing
        self.categorical = categorical
        self.settings = settings
        self.validation_fraction = validation_fraction
        self.device = device
        self.random_state = random_state
        self.n_threads = n_threads

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def acquire(self, X: Any) -> Trace:
        """The predictions, with what was bought and spent for each row."""
        check_is_fitted(self, "model_")
        return self.model_.acquire(self._frame(X, reset=False))

    def _fit(self, frame: pd.DataFrame, y: np.ndarray, kind: str, class_weight: Any = None) -> None:
        share = check_number("validation_fraction", self.validation_fraction, high=0.9)
        seed = int(check_random_state(self.random_state).randint(2**31))
        prices = self.prices
        if isinstance(prices, list | tuple | np.ndarray):
            if len(prices) != frame.shape[1]:
                raise ValueError(f"prices has {len(prices)} entries, but X has {frame.shape[1]} columns.")
            prices = dict(zip(frame.columns, prices, strict=True))
        target = "target"
        while target in frame.columns:
            target += "_"
        table = frame.assign(**{target: pd.Categorical(y) if kind == "classification" else y})
        options = {"prices": prices, "categorical": self.categorical, "class_weight": class_weight, "kind": kind}
        preparation = Preparation(target=target, keep=True, seed=seed, held_out=share, **options)
        task = Task._prepared(type(self).__name__, preparation.run({"train": table, "val": None}))
        how = {"missing": self.missing, "settings": self.settings, "device": self.device, "progress": False}
        self.model_ = train(task, self.agent, self.budget, self.cost_weight, seed, n_threads=self.n_threads, **how)

    def _frame(self, X: Any, *, reset: bool) -> pd.DataFrame:
        if isinstance(X := as_frame(X), pd.DataFrame):
            validate_data(self, X, reset=reset, skip_check_array=True)
        else:
            X = pd.DataFrame(validate_data(self, X, reset=reset, dtype=np.float64, ensure_all_finite="allow-nan"))
        return X.set_axis(getattr(self, "feature_names_in_", [f"x{i}" for i in range(X.shape[1])]), axis=1)

    def _checked(self, X: Any, y: Any, dtype: Any) -> tuple[pd.DataFrame, np.ndarray]:
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        frame = self._frame(X, reset=True)
        y = column_or_1d(check_array(y, ensure_2d=False, dtype=dtype, input_name="y"), warn=True)
        check_consistent_length(frame, y)
        if len(y) < _MIN_ROWS:
            raise ValueError(f"Fitting needs at least {_MIN_ROWS} rows; got n_samples={len(y)}.")
        return frame, y


class AcquisitionClassifier(ClassifierMixin, _AcquisitionEstimator):
    __doc__ = f"""{_AcquisitionEstimator.__doc__}classes_ : ndarray

    Other Parameters
    ----------------
    class_weight : "balanced" or mapping, optional
        As in :meth:`acqenv.Task.from_frame`. As elsewhere in scikit-learn, it also tilts `predict_proba`.

    Examples
    --------
    >>> AcquisitionClassifier("auto", prices=[1, 5, 20], budget=6).fit(X, y).score(X_new, y_new)  # doctest: +SKIP
    """

    def __init__(
        self,
        agent: str = "odin",
        *,
        prices: Any = None,
        budget: Budget = None,
        cost_weight: float | None = None,
        missing: str = "charge",
        categorical: Any = (),
        class_weight: str | Mapping[Any, float] | None = None,
        settings: Any = None,
        validation_fraction: float = 0.2,
        device: str = "cpu",
        random_state: Any = None,
        n_threads: int | None = None,
    ) -> None:
        super().__init__(
            agent,
            prices=prices,
            budget=budget,
            cost_weight=cost_weight,
            missing=missing,
            categorical=categorical,
            settings=settings,
            validation_fraction=validation_fraction,
            device=device,
            random_state=random_state,
            n_threads=n_threads,
        )
        self.class_weight = class_weight

    def fit(self, X: Any, y: Any) -> Self:
        """Train the agent."""
        frame, y = self._checked(X, y, dtype=None)
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        if len(self.classes_) < 2:
            raise ValueError("y has only one class, so there is nothing to predict.")
        self._fit(frame, y, "classification", self.class_weight)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Probabilities from what the policy buys, in the order of `classes_`."""
        probabilities = np.asarray(self.acquire(X).probabilities)
        target = self.model_.schema.target
        tilted = (probabilities * target.objective.class_weights)[:, target.encode(self.classes_)]
        return tilted / tilted.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]


class AcquisitionRegressor(RegressorMixin, _AcquisitionEstimator):
    __doc__ = f"""{_AcquisitionEstimator.__doc__}
    Examples
    --------
    >>> AcquisitionRegressor("auto", budget=3).fit(X, y).predict(X_new)  # doctest: +SKIP
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Train the agent."""
        self._fit(*self._checked(X, y, dtype=np.float64), "regression")
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Predictions from what the policy buys."""
        return self.acquire(X).predictions
