"""The trained model as scikit-learn estimators."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from acqenv import Task
from acqenv.checks import check_number
from acqenv.problem.prices import Budget
from acqenv.tables.arrays import by_name, default_names, prices_by_name, unused_name
from acqenv.tables.preparation import Preparation
from acqenv.tables.reading.cells import plain
from acqenv.tables.reading.table import as_frame
from agents.registry import train
from agents.serving.trace import Trace

_MIN_ROWS = 6
_FEW_ROWS = 50  # up to here, whole weights are repeats, which scikit-learn's checks hold them against


def _weights(given: Any, n_rows: int) -> np.ndarray:
    if given is None:
        return np.ones(n_rows)
    weights = check_array(given, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (n_rows,) or weights.min() < 0 or not weights.any():
        raise ValueError(f"sample_weight needs {n_rows} weights, none of them negative and not all zero.")
    return (weights > 0) * 1.0 if np.ptp(weights[weights > 0]) == 0 else weights


class _AcquisitionEstimator(BaseEstimator):
    """Learns which features to buy; `predict` then reads only the cells that the policy buys for each row.

    `X` may be a pandas, Polars or Arrow table with text columns, and may have NaN. Every column is a feature. An
    array's columns are called ``x0``, ``x1`` and so on.

    Parameters
    ----------
    agent, budget, cost_weight, missing, settings, device, n_threads, outages
        As in :func:`agents.train`.
    prices : mapping, DataFrame or sequence, optional
        As in :meth:`acqenv.Task.from_frame`, or one price per column in order.
    categorical : sequence of str or int
        Columns of numbers to treat as categories, by name or position.
    empty : {"not ordered", "no result"}
        What NaN means in the rows that it is fitted to, as in :meth:`acqenv.Task.from_frame`.
    validation_fraction : float
        The share of rows held out for early stopping and for choosing the checkpoint.
    random_state : int, RandomState or None

    Attributes
    ----------
    model_ : Acquirer
        For live cases and saving.
    """

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's arguments as they are, as scikit-learn asks."""
        self.__dict__.update({name: value for name, value in arguments.items() if name != "self"})

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def acquire(self, X: Any) -> Trace:
        """The predictions, with what was bought and spent for each row."""
        check_is_fitted(self, "model_")
        return self.model_.acquire(self._frame(X, reset=False))

    def _fit(self, frame: pd.DataFrame, y: np.ndarray, groups: Any, sample_weight: Any, **own: Any) -> None:
        """`own` are the arguments of the task and of training that only a classifier or only a regressor has."""
        share = check_number("validation_fraction", self.validation_fraction, high=0.9)
        seed = int(check_random_state(self.random_state).randint(2**31))
        prices = prices_by_name(self.prices, frame.columns)
        target, group = (unused_name(name, frame.columns) for name in ("target", "group"))
        table = frame.assign(**{target: pd.Categorical(y) if own["kind"] == "classification" else y})
        options: dict[str, Any] = {
            key: own.pop(key) for key in ("kind", "class_weight", "error_costs", "loss") if key in own
        }
        options |= {
            "prices": prices,
            "empty": self.empty,
            "categorical": by_name(self.categorical, list(frame.columns)),
        }
        weights = _weights(sample_weight, len(table))
        counts = (weights > 0).astype(np.int64)
        if len(table) < _FEW_ROWS and not (weights % 1).any() and weights.sum() < 10 * _FEW_ROWS:
            counts, weights = weights.astype(np.int64), np.ones(len(table))
        if groups is not None:
            check_consistent_length(frame, groups := column_or_1d(np.asarray(groups)))
        # The order of the rows has no say in the model, nor has the type in which a number is held.
        alike = table.astype(dict.fromkeys(table.select_dtypes("number"), np.float64))
        rows = np.repeat(np.arange(len(table)), counts)
        rows = rows[np.argsort(pd.util.hash_pandas_object(alike, index=False).to_numpy()[rows], kind="stable")]
        table, options["group"] = (table, None) if groups is None else (table.assign(**{group: groups}), group)
        table = table.iloc[rows]
        preparation = Preparation(target=target, keep=True, seed=seed, held_out=share, **options)
        task = Task._prepared(type(self).__name__, preparation.run({"train": table, "val": None}))
        if np.ptp(weights := weights[rows] / weights[rows].mean()):
            splits = preparation.split(["val"])[0].items()
            weighed: Any = {name: replace(task.rows(name), weights=weights[own]) for name, own in splits}
            task = replace(task, **weighed)
        how = {"missing": self.missing, "settings": self.settings, "device": self.device, "progress": False}
        how["outages"] = self.outages
        self.model_ = train(
            task, self.agent, self.budget, self.cost_weight, seed, n_threads=self.n_threads, **how, **own
        )

    def _frame(self, X: Any, *, reset: bool) -> pd.DataFrame:
        if isinstance(X := as_frame(X), pd.DataFrame):
            validate_data(self, X, reset=reset, skip_check_array=True)
        else:
            X = pd.DataFrame(validate_data(self, X, reset=reset, dtype=np.float64, ensure_all_finite="allow-nan"))
        return X.set_axis(getattr(self, "feature_names_in_", default_names(X.shape[1])), axis=1)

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
        As in :meth:`acqenv.Task.from_frame`.
    error_costs : mapping, optional
        Likewise.
    positive, sensitivity, specificity, confidence
        As in :func:`agents.train`. `predict_proba` always gives the real classes' probabilities, given what was bought.

    Examples
    --------
    >>> AcquisitionClassifier("auto", prices=[1, 5, 20], budget=6).fit(X, y).score(X_new, y_new)  # doctest: +SKIP
    """

    def __init__(
        self,
        agent: str = "auto",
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
        error_costs: Mapping[Any, Any] | None = None,
        positive: Any = None,
        sensitivity: float | None = None,
        specificity: float | None = None,
        confidence: float = 0.95,
        outages: float = 0.0,
        empty: str = "not ordered",
    ) -> None:
        self._keep(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Train the agent. A row counts as much as its weight says, and no group spans the inner split."""
        frame, y = self._checked(X, y, dtype=None)
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        if len(self.classes_) < 2:
            raise ValueError("y has only one class, so there is nothing to predict.")
        names = ("class_weight", "error_costs", "positive", "sensitivity", "specificity", "confidence")
        self._fit(
            frame, y, groups, sample_weight, kind="classification", **{name: getattr(self, name) for name in names}
        )
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Probabilities from what the policy buys, in the order of `classes_`."""
        probabilities = np.pad(np.asarray(self.acquire(X).probabilities), ((0, 0), (0, 1)))
        places = {label: place for place, label in enumerate(self.model_.schema.target.classes or ())}
        return probabilities[:, [places.get(plain(label), -1) for label in self.classes_]]  # a class may have no weight

    def predict(self, X: Any) -> np.ndarray:
        """The model's answer: the most probable class, unless weights, error costs or a guarantee say otherwise."""
        answers = self.acquire(X).predictions
        places = {plain(label): place for place, label in enumerate(self.classes_)}
        return self.classes_[[places[answer] for answer in answers.tolist()]]


class AcquisitionRegressor(RegressorMixin, _AcquisitionEstimator):
    __doc__ = f"""{_AcquisitionEstimator.__doc__}
    Other Parameters
    ----------------
    interval : float, optional
        As in :func:`agents.train`. ``acquire(X).intervals`` then has each row's.
    loss : {"absolute", "squared"}, optional
        As in :meth:`acqenv.Task.from_frame`.

    Examples
    --------
    >>> AcquisitionRegressor("auto", budget=3).fit(X, y).predict(X_new)  # doctest: +SKIP
    """

    def __init__(
        self,
        agent: str = "auto",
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
        interval: float | None = None,
        outages: float = 0.0,
        empty: str = "not ordered",
        loss: str | None = None,
    ) -> None:
        self._keep(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Train the agent. A row counts as much as its weight says, and no group spans the inner split."""
        frame, y = self._checked(X, y, dtype=np.float64)
        self._fit(frame, y, groups, sample_weight, kind="regression", interval=self.interval, loss=self.loss)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Predictions from what the policy buys."""
        return self.acquire(X).predictions
