"""The measures of predictions, for ``evaluate``, reports and benchmarks alike."""

from __future__ import annotations

import numpy as np

from acqenv.problem.encoding import Target
from acqenv.problem.objective import MIN_PROBABILITY
from acqenv.scoring.intervals import Error, Interval, interval, mean_interval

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
_RESAMPLES = 200


def by_row(target: Target, predictions: np.ndarray, targets: np.ndarray) -> tuple[str, np.ndarray]:
    """The name of the main measure, and each row's part in it: whether it is right, or its absolute error."""
    if target.n_classes:
        return "accuracy", target.objective.decide(predictions) == targets
    return "mae", np.abs(target.decode(predictions) - target.decode(targets))


def metrics(target: Target, predictions: np.ndarray, targets: np.ndarray) -> dict[str, float | None]:
    """Every measure that applies."""
    name, rows = by_row(target, predictions, targets)
    if not target.n_classes:
        return {name: float(rows.mean()), "rmse": float(np.sqrt(np.square(rows).mean()))}
    classes, true = np.unique(targets), predictions[np.arange(len(targets)), targets].astype(np.float64)
    areas = [
        _auroc(*(predictions[(targets == k) == own, k] for own in (True, False))) for k in classes if len(classes) > 1
    ]
    return {
        name: float(rows.mean()),
        "balanced_accuracy": float(np.mean([rows[targets == k].mean() for k in classes])),
        "auroc": float(np.mean(areas)) if areas else None,
        "log_loss": float(-np.log(np.maximum(true, MIN_PROBABILITY)).mean()),
        **{key: float(own.mean()) if len(own) else None for key, own in rates(target, predictions, targets).items()},
    }


def confusion(target: Target, predictions: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """(true class, answer): the number of rows."""
    n = target.n_classes
    return np.bincount(targets * n + target.objective.decide(predictions), minlength=n * n).reshape(n, n)


def rates(target: Target, predictions: np.ndarray, targets: np.ndarray) -> dict[str, np.ndarray]:
    """If a class is the positive one: for each rate, whether each row that it counts was answered rightly."""
    if (positive := target.objective.positive) is None:
        return {}
    truly, said = targets == positive, target.objective.decide(predictions) == positive
    return {"sensitivity": said[truly], "specificity": ~said[~truly], "ppv": truly[said], "npv": ~truly[~said]}


def main_intervals(target: Target, predictions: np.ndarray, targets: np.ndarray) -> dict[str, Interval]:
    """By label: the main measure and, for classes, the AUROC of two or the balanced accuracy of more."""
    from scipy.stats import bootstrap

    (name, rows), classes = by_row(target, predictions, targets), np.unique(targets)
    found = {LABELS[name]: mean_interval(rows)}
    if target.n_classes > 2:
        groups = [rows[targets == k] for k in classes]
        errors = [Error(group.var() / max(len(group) - 1, 1) / len(groups) ** 2, len(group)) for group in groups]
        found[LABELS["balanced_accuracy"]] = interval(float(np.mean([g.mean() for g in groups])), errors, len(rows))
    elif target.n_classes == len(classes) == 2:
        groups = [predictions[targets == k, 1].astype(np.float64) for k in (1, 0)]
        n, errors = min(map(len, groups)), []
        if n > 1:
            draws = bootstrap(groups, _auroc, n_resamples=_RESAMPLES, batch=20, method="basic", random_state=0)
            errors.append(Error(draws.standard_error**2, len(rows)))
        found[LABELS["auroc"]] = interval(float(_auroc(*groups)), errors, n)
    return found


def _auroc(positive: np.ndarray, negative: np.ndarray, axis: int = -1) -> np.ndarray:
    from scipy.stats import mannwhitneyu

    wins = mannwhitneyu(positive.astype(float), negative.astype(float), axis=axis, method="asymptotic").statistic
    return wins / (positive.shape[axis] * negative.shape[axis])


def coverage(target: Target, intervals: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row's interval (n, 2), in the target's units: whether it holds the target, and its width."""
    (low, high), truths = intervals.T, target.decode(targets)
    return (low <= truths) & (truths <= high), high - low
