"""What a practitioner would try first: forward selection with LightGBM, and one LightGBM per budget.

Run it in a process of its own: beside torch, LightGBM can crash on macOS. Every test is taken to cost 1.
"""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from acqenv import Task
from generative import Rows
from generative.data.rows import loss_by_row

_SEARCH_CELLS = 130_000  # rows x classes


def fixed_set(task: Task, budgets: Sequence[int]) -> dict[str, Any]:
    """The test accuracy or MAE at each budget, and the CPU seconds that all training took."""
    started, order, target = time.process_time(), list[int](), task.target
    few = task.train[: _SEARCH_CELLS // max(target.n_classes, 1)]

    def loss(tests: list[int]) -> float:
        predictions = _predict(task, tests, few, task.val, n_estimators=40, learning_rate=0.2)
        return float(loss_by_row(predictions, task.val.targets).mean())

    while len(order) < min(max(budgets), len(task.tests)):
        order.append(
            min((test for test in range(len(task.tests)) if test not in order), key=lambda test: loss([*order, test]))
        )
    quality = []
    for budget in budgets:
        predictions = _predict(
            task, order[:budget], task.train, task.test, n_estimators=1000, learning_rate=0.08, stops=True
        )
        quality.append(
            target.objective.mean_quality(predictions, task.test.targets) * (1 if target.n_classes else -target.span)
        )
    return {"quality": quality, "seconds": time.process_time() - started}


def _predict(
    task: Task, tests: list[int], train: Rows, rows: Rows, *, stops: bool = False, **options: Any
) -> np.ndarray:
    try:
        import lightgbm
    except ImportError:
        raise SystemExit("LightGBM is missing. Install the extra: pip install '.[yardstick]'.") from None

    used, n_classes = np.flatnonzero(task.prices.shown_by(tests)), task.target.n_classes
    kind = (
        {"objective": "multiclass", "num_class": n_classes}
        if n_classes > 2
        else {"objective": "binary" if n_classes else "l1"}
    )
    categories = np.flatnonzero(np.isin(used, task.schema.columns.categorical)).tolist()
    data = lightgbm.Dataset(train.values[:, used], train.targets, categorical_feature=categories)
    how: dict[str, Any] = {"num_boost_round": options.pop("n_estimators")}
    if stops:
        how["valid_sets"] = [data.create_valid(task.val.values[:, used], task.val.targets)]
        how["callbacks"] = [lightgbm.early_stopping(30, verbose=False)]
    model = lightgbm.train({**kind, **options, "reg_lambda": 1, "num_threads": 1, "verbose": -1}, data, **how)
    predictions = np.asarray(model.predict(rows.values[:, used]))
    return np.column_stack([1 - predictions, predictions]) if n_classes == 2 else predictions
