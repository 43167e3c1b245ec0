"""What a statistician or a practitioner would try first. Every test is taken to cost 1.

Run them in a process of their own: beside torch, LightGBM can crash on macOS.
"""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from acqenv import Task
from acqenv.scoring.metrics import metrics
from generative import Rows
from generative.data.rows import joined, loss_by_row

_SEARCH_CELLS = 130_000  # rows x classes


def stepwise(task: Task, budgets: Sequence[int], seed: int) -> dict[str, Any]:
    """Forward selection by the 5-fold loss of a linear model of normal scores, which is averaged with a forest."""
    from sklearn import ensemble, linear_model, model_selection, preprocessing

    started, rows, order = time.process_time(), joined(task.train, task.val), list[int]()
    columns, is_class = task.schema.columns, task.target.n_classes > 0
    owners, n = np.append(columns.numeric, columns.slot_columns), len(columns.numeric)
    inputs, new = (columns.widen(one.values, one.present) for one in (rows, task.test))
    if n:
        scorer = preprocessing.QuantileTransformer(n_quantiles=min(len(rows), 200), output_distribution="normal")
        scorer.fit(rows.values[:, columns.numeric])
        for wide, one in ((inputs, rows), (new, task.test)):
            wide[:, :n] = np.nan_to_num(scorer.transform(one.values[:, columns.numeric])).clip(-3, 3)
    linear = linear_model.LogisticRegression(max_iter=200) if is_class else linear_model.Ridge()
    forest = ensemble.RandomForestClassifier if is_class else ensemble.RandomForestRegressor
    folds = (model_selection.StratifiedKFold if is_class else model_selection.KFold)(5, shuffle=True, random_state=seed)
    method = "predict_proba" if is_class else "predict"

    def used(tests: list[int]) -> np.ndarray:
        return task.prices.shown_by(tests)[owners]

    def loss(tests: list[int]) -> float:
        held_out = model_selection.cross_val_predict(
            linear, inputs[:, used(tests)], rows.targets, cv=folds, method=method
        )
        return float(loss_by_row(held_out, rows.targets).mean())

    while len(order) < min(max(budgets), len(task.tests)):
        order.append(min(set(range(len(task.tests))) - {*order}, key=lambda test: loss([*order, test])))
    predictions = []
    for own in (used(order[:budget]) for budget in budgets):
        both = (linear, forest(200, min_samples_leaf=5, random_state=seed))
        predictions.append(
            np.mean([getattr(one.fit(inputs[:, own], rows.targets), method)(new[:, own]) for one in both], 0)
        )
    return _scored(task, predictions, started)


def _scored(task: Task, predictions: list[np.ndarray], started: float) -> dict[str, Any]:
    seconds, target = time.process_time() - started, task.target
    scores = [metrics(target, one, task.test.targets) for one in predictions]
    answers = target.decode(target.objective.decide(predictions[len(predictions) // 2][:1000])).tolist()
    return {key: [one[key] for one in scores] for key in scores[0]} | {"seconds": seconds, "answers": answers}


def lightgbm(task: Task, budgets: Sequence[int], seed: int = 0) -> dict[str, Any]:
    """Forward selection with LightGBM on the validation rows, and one LightGBM per budget."""
    started, order, target = time.process_time(), list[int](), task.target
    few = task.train[: _SEARCH_CELLS // max(target.n_classes, 1)]

    def loss(tests: list[int]) -> float:
        predictions = _predict(task, tests, few, task.val, n_estimators=40, learning_rate=0.2)
        return float(loss_by_row(predictions, task.val.targets).mean())

    while len(order) < min(max(budgets), len(task.tests)):
        order.append(
            min((test for test in range(len(task.tests)) if test not in order), key=lambda test: loss([*order, test]))
        )
    how: dict[str, Any] = {"n_estimators": 1000, "learning_rate": 0.08, "stops": True, "seed": seed}
    return _scored(task, [_predict(task, order[:budget], task.train, task.test, **how) for budget in budgets], started)


def _predict(
    task: Task, tests: list[int], train: Rows, rows: Rows, *, stops: bool = False, **options: Any
) -> np.ndarray:
    try:
        from lightgbm import Dataset, early_stopping
        from lightgbm import train as boost
    except ImportError:
        raise SystemExit("LightGBM is missing. Install the extra: pip install '.[yardstick]'.") from None

    used, n_classes = np.flatnonzero(task.prices.shown_by(tests)), task.target.n_classes
    kind = (
        {"objective": "multiclass", "num_class": n_classes}
        if n_classes > 2
        else {"objective": "binary" if n_classes else "l1"}
    )
    categories = np.flatnonzero(np.isin(used, task.schema.columns.categorical)).tolist()
    data = Dataset(train.values[:, used], train.targets, categorical_feature=categories)
    how: dict[str, Any] = {"num_boost_round": options.pop("n_estimators")}
    if stops:
        how["valid_sets"] = [data.create_valid(task.val.values[:, used], task.val.targets)]
        how["callbacks"] = [early_stopping(30, verbose=False)]
    model = boost({**kind, **options, "reg_lambda": 1, "num_threads": 1, "verbose": -1}, data, **how)
    predictions = np.asarray(model.predict(rows.values[:, used]))
    return np.column_stack([1 - predictions, predictions]) if n_classes == 2 else predictions
