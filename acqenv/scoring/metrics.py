"""The measures of predictions, for ``evaluate``, reports and benchmarks alike."""

from __future__ import annotations

from typing import Any

import numpy as np

from acqenv.problem.encoding import Target
from acqenv.problem.objective import MIN_PROBABILITY
from acqenv.scoring.intervals import Interval, count_groups, error_of_mean, interval, mean_interval, of_rows

#: What each measure is called in text.
LABELS = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "auroc": "AUROC",
    "log_loss": "log loss",
    "sensitivity": "sensitivity",
    "specificity": "specificity",
    "ppv": "PPV",
    "npv": "NPV",
    "coverage": "coverage",
    "mae": "MAE",
    "rmse": "RMSE",
}


def by_row(target: Target, predictions: np.ndarray, targets: np.ndarray) -> tuple[str, np.ndarray]:
    """The name of the main measure, and each row's part in it: whether it is right, or its absolute error."""
    if target.n_classes:
        return "accuracy", target.objective.decide(predictions) == targets
    return "mae", np.abs(target.decode(predictions) - target.decode(targets))


def metrics(
    target: Target, predictions: np.ndarray, targets: np.ndarray, answered: Any = slice(None)
) -> dict[str, float | None]:
    """Every measure that applies. Those that judge answers, and not probabilities, are of the `answered` rows."""
    name, rows = by_row(target, predictions[answered], own := targets[answered])
    if not target.n_classes:
        return {name: float(rows.mean()), "rmse": float(np.sqrt(np.square(rows).mean()))}
    from sklearn.metrics import roc_auc_score

    def mean(parts: Any) -> float | None:
        return float(np.mean(parts)) if len(parts) else None

    classes, true = np.unique(targets), predictions[np.arange(len(targets)), targets].astype(np.float64)
    return {
        name: mean(rows),
        "balanced_accuracy": mean([rows[own == k].mean() for k in np.unique(own)]),
        "auroc": mean([roc_auc_score(targets == k, predictions[:, k]) for k in classes if len(classes) > 1]),
        "log_loss": mean(-np.log(np.maximum(true, MIN_PROBABILITY))),
        **{key: mean(parts) for key, parts in rates(target, predictions[answered], own).items()},
    }


def confusion(target: Target, predictions: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """(true class, answer): the number of rows."""
    n = target.n_classes
    return np.bincount(targets * n + target.objective.decide(predictions), minlength=n * n).reshape(n, n)


def rate_rows(target: Target, predictions: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Whether each row is rightly called positive or not, and which rows each rate counts."""
    positive = target.objective.positive
    truly, said = targets == positive, target.objective.decide(predictions) == positive
    return truly == said, {} if positive is None else {
        "sensitivity": truly,
        "specificity": ~truly,
        "ppv": said,
        "npv": ~said,
    }


def rates(target: Target, predictions: np.ndarray, targets: np.ndarray) -> dict[str, np.ndarray]:
    """If a class is the positive one: for each rate, whether each row that it counts was answered rightly."""
    is_right, counted = rate_rows(target, predictions, targets)
    return {name: is_right[rows] for name, rows in counted.items()}


def rate_intervals(
    target: Target, predictions: np.ndarray, targets: np.ndarray, groups: np.ndarray | None
) -> dict[str, Interval | None]:
    """Each of :func:`rates`, or None where it counts no row."""
    is_right, counted = rate_rows(target, predictions, targets)
    return {
        name: mean_interval(is_right[own], of_rows(groups, own)) if own.any() else None for name, own in counted.items()
    }


def main_measure(target: Target, predictions: np.ndarray, targets: np.ndarray) -> tuple[str, np.ndarray]:
    """The label of what the task's loss makes the main measure, and each row's part in it."""
    name, rows = by_row(target, predictions, targets)
    return ("MSE", np.square(rows)) if target.loss == "squared" else (LABELS[name], rows)


def main_intervals(
    target: Target, predictions: np.ndarray, targets: np.ndarray, groups: np.ndarray | None = None
) -> dict[str, Interval]:
    """By label: the main measure and, for classes, the AUROC of two or the balanced accuracy of more.

    Those two are means over the classes, so their error is that of each row's influence on its class's mean.
    """
    from scipy.stats import rankdata

    label, rows = main_measure(target, predictions, targets)
    found = {label: mean_interval(rows, groups)}
    if not target.n_classes or (target.n_classes == 2 and len(np.unique(targets)) < 2):
        return found
    _, classes, sizes = np.unique(targets, return_inverse=True, return_counts=True)
    name, weight = "balanced_accuracy", 1 / len(sizes)
    n = count_groups(len(targets), groups)
    if target.n_classes == 2:  # a row's part is the share of the other class that it is ranked rightly against (DeLong)
        name, weight, rows = "auroc", 1, rankdata(predictions[:, 1])
        for own in (classes == 0, classes == 1):
            rows[own] = (rows[own] - rankdata(predictions[own, 1])) / (~own).sum()
            n = min(n, count_groups(int(own.sum()), of_rows(groups, own)))
        rows = np.where(classes == 1, rows, 1 - rows)
    means = np.bincount(classes, rows) / sizes
    influence = weight * (rows - means[classes]) * len(rows) / np.sqrt(sizes * np.maximum(sizes - 1, 1))[classes]
    return found | {LABELS[name]: interval(float(means.mean()), [error_of_mean(influence, groups)], n)}


def coverage(target: Target, intervals: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row's interval (n, 2), in the target's units: whether it holds the target, and its width."""
    (low, high), truths = intervals.T, target.decode(targets)
    return (low <= truths) & (truths <= high), high - low
