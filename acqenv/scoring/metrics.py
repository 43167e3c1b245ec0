"""The measures of predictions, for ``evaluate``, reports and benchmarks alike."""

from __future__ import annotations

from typing import Any

import numpy as np

from acqenv.problem.encoding import Target
from acqenv.scoring.intervals import Interval, count_groups, error_of_mean, interval, mean_interval, of_rows
from acqenv.scoring.parts import metrics_for, parts

_NO_MEANS = ("balanced_accuracy", "f1", "auroc")
#: What each measure is called in text.
LABELS = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "f1": "F1",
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
    own = predictions[answered], targets[answered]
    found: dict[str, Any] = {}
    for name in metrics_for(target):
        rows = (predictions, targets) if name in ("auroc", "log_loss") else own
        found[name] = parts(name, target, *rows) if len(rows[1]) else np.zeros(0)
    found |= rates(target, *own) if target.n_classes else {}
    means = {name: _mean(rows) for name, rows in found.items()}
    # Influences add up to 0 only but for their last bits.
    return {name: own and round(own, 12) if name in _NO_MEANS else own for name, own in means.items()}


def _mean(rows: np.ndarray) -> float | None:
    return float(np.mean(rows)) if len(rows) and not np.isnan(rows).any() else None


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

    label, rows = main_measure(target, predictions, targets)
    found = {label: mean_interval(rows, groups)}
    if not target.n_classes or (target.n_classes == 2 and len(np.unique(targets)) < 2):
        return found
    _, classes, sizes = np.unique(targets, return_inverse=True, return_counts=True)
    name, n = "balanced_accuracy", count_groups(len(targets), groups)
    if target.n_classes == 2:
        name, n = (
            "auroc",
            min(count_groups(int(own.sum()), of_rows(groups, own)) for own in (classes == 0, classes == 1)),
        )
    value = float((rows := parts(name, target, predictions, targets)).mean())
    influence = (rows - value) * np.sqrt(sizes / np.maximum(sizes - 1, 1))[classes]
    return found | {LABELS[name]: interval(round(value, 12), [error_of_mean(influence, groups)], n)}


def coverage(target: Target, intervals: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row's interval (n, 2), in the target's units: whether it holds the target, and its width."""
    (low, high), truths = intervals.T, target.decode(targets)
    return (low <= truths) & (truths <= high), high - low
