"""What a statistician would fit to columns that every case has: the predictor of a report's yardsticks."""

from __future__ import annotations

import dataclasses
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from acqenv import Task
from acqenv.models.registry import MANY_ROWS
from acqenv.problem.folds import Pool
from acqenv.problem.objective import MIN_PROBABILITY
from agents.algorithms.static.bills import obtainable
from generative import Columns, Rows
from generative.data.rows import at_most, loss_by_row
from generative.fidelity import boosted_trees

_MOST_ROWS, _MOST_CELLS = 20_000, 2**23
_MOST_TREES, _MOST_ROUNDS = 1500, 150


@dataclass(frozen=True, eq=False)
class FixedColumns:
    """A ridge or logistic regression and trees, each of which counts by its share. An empty cell is the mean."""

    columns: Columns
    shown: np.ndarray  # (n_features,) bool
    n_classes: int
    models: tuple[Any, ...] = ()
    shares: tuple[float, ...] = ()

    @classmethod
    def fit(cls, task: Task, shown: np.ndarray) -> FixedColumns:
        """On few rows the two count alike. On many, the validation rows settle that, and the number of trees."""
        from sklearn import ensemble
        from sklearn.exceptions import ConvergenceWarning

        blank, rng = cls(task.schema.columns, shown, task.target.n_classes), np.random.default_rng(0)
        most = min(_MOST_ROWS, _MOST_CELLS // max(int(shown.sum()), 1))
        train, val, rows = (
            obtainable(task, at_most(most, own, rng)) for own in (task.train, task.val, Pool.of(task).rows)
        )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            regression = blank._fitted(blank._regression(), rows)
            linear = blank._fitted(blank._regression(), train) if len(rows) >= MANY_ROWS else regression
        if len(rows) < MANY_ROWS:
            kind = ensemble.ExtraTreesClassifier if blank.n_classes else ensemble.ExtraTreesRegressor
            forest = blank._fitted(kind(50, min_samples_leaf=4, max_features=0.7, random_state=0), rows)
            return dataclasses.replace(blank, models=(regression, forest), shares=(0.5, 0.5))
        rounds = int(np.clip(_MOST_TREES // max(blank.n_classes, 1), 5, _MOST_ROUNDS))
        trees = boosted_trees(Rows(blank._inputs(train), train.targets), rounds, is_class=blank.n_classes > 0)
        blank._fitted(trees.set_params(**{} if blank.n_classes else {"loss": f"{task.target.loss}_error"}), train)
        stages = (trees.staged_predict_proba if blank.n_classes else trees.staged_predict)(blank._inputs(val))
        by_round, plain = [blank._widened(trees, one) for one in stages], blank._of(linear, blank._inputs(val))
        last = int(np.argmin([blank._loss(one, val, task) for one in by_round]))
        share = min(
            (0, 0.25, 0.5, 0.75), key=lambda own: blank._loss(own * plain + (1 - own) * by_round[last], val, task)
        )
        models = regression, blank._fitted(trees.set_params(max_iter=last + 1), rows)
        return dataclasses.replace(blank, models=models, shares=(share, 1 - share))

    @property
    def name(self) -> str:
        """What reports call it."""
        return f"{'logistic' if self.n_classes else 'linear'} regression{' and trees' * (len(self.models) > 1)}"

    def regression_alone(self) -> FixedColumns:
        """The same without the trees."""
        return dataclasses.replace(self, models=self.models[:1], shares=(1.0,))

    def predict(self, values: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """Class probabilities or scaled numbers."""
        inputs = self._inputs(Rows(np.where(observed, values, np.nan), np.zeros(len(values))))
        return np.average([self._of(model, inputs) for model in self.models], axis=0, weights=self.shares)

    def _regression(self) -> Any:
        """The more columns share the effect, the smaller each one's is taken to be."""
        from sklearn.linear_model import LogisticRegression, Ridge

        ridge = max(self.shown.sum() / 4, 1)
        return LogisticRegression(C=1 / ridge) if self.n_classes else Ridge(ridge)

    def _fitted(self, model: Any, rows: Rows) -> Any:
        return model.fit(self._inputs(rows), rows.targets, sample_weight=rows.weights)

    def _inputs(self, rows: Rows) -> np.ndarray:
        """A constant column stands in for none at all."""
        used = self.shown[np.append(self.columns.numeric, self.columns.slot_columns)]
        return np.pad(self.columns.widen(rows.values, rows.present)[:, used], ((0, 0), (0, 1)))

    def _of(self, model: Any, inputs: np.ndarray) -> np.ndarray:
        return self._widened(model, (model.predict_proba if self.n_classes else model.predict)(inputs))

    def _widened(self, model: Any, predictions: np.ndarray) -> np.ndarray:
        if not self.n_classes:
            return predictions
        chances = np.full((len(predictions), self.n_classes), MIN_PROBABILITY)
        chances[:, model.classes_] += predictions[:, : len(model.classes_)]
        return chances / chances.sum(axis=1, keepdims=True)

    @staticmethod
    def _loss(predictions: np.ndarray, rows: Rows, task: Task) -> float:
        return float(loss_by_row(predictions, rows.targets, task.target.loss).mean())
