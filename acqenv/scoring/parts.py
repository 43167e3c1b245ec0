"""Each row's part in a metric: numbers whose mean is the metric, and that vary as it would on other rows.

For a mean they are the rows' own outcomes. For any other metric they are its value plus each row's influence. So
intervals, paired differences and areas are worked out in one way for all metrics.
"""

from __future__ import annotations

import numpy as np

from acqenv.problem.encoding import Target
from acqenv.problem.objective import MIN_PROBABILITY

OF_CLASSES, OF_NUMBERS = ("accuracy", "balanced_accuracy", "f1", "auroc", "log_loss"), ("mae", "rmse")
LOWER_IS_BETTER = ("log_loss", *OF_NUMBERS)


def metrics_for(target: Target) -> tuple[str, ...]:
    """Those that apply."""
    return OF_CLASSES if target.n_classes else OF_NUMBERS


def parts(metric: str, target: Target, predictions: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """(n,), for one of :func:`metrics_for`."""
    if not target.n_classes:
        errors = np.abs(target.decode(predictions) - target.decode(targets))
        root = float(np.sqrt(np.square(errors).mean()))
        return errors if metric == "mae" or not root else (root + np.square(errors) / root) / 2
    if metric == "log_loss":
        return -np.log(np.maximum(predictions[np.arange(len(targets)), targets].astype(float), MIN_PROBABILITY))
    if metric == "auroc":
        return np.mean([_auroc(predictions[:, label], targets == label) for label in np.unique(targets)], axis=0)
    return of_answers(metric, target, target.objective.decide(predictions), targets)


def of_answers(metric: str, target: Target, answers: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The same for the accuracy, the balanced accuracy or F1, which need no probabilities.

    F1 is that of the positive class or, of two, the rarer. Of more it is the mean over the classes that occur.
    """
    is_right, labels, sizes = answers == targets, np.unique(targets), np.bincount(targets, minlength=target.n_classes)
    if metric == "accuracy":
        return is_right.astype(float)
    if metric == "balanced_accuracy":
        return np.mean([_ratio(is_right * (targets == label), targets == label) for label in labels], axis=0)
    if target.decision.positive is not None or target.n_classes == 2:
        labels = np.array([int(sizes[1] <= sizes[0]) if target.decision.positive is None else target.decision.positive])
    each = (_ratio(2 * (is_right & (targets == k)), 1 * (targets == k) + (answers == k)) for k in labels)
    return np.mean(list(each), axis=0)


def on_all_rows(own: np.ndarray, rows: np.ndarray, n: int) -> np.ndarray:
    """From the parts of some `rows` out of `n`: parts for all, with the same mean and the same uncertainty."""
    whole = np.full(n, mean := own.mean(dtype=float))
    whole[rows] += (own - mean) * n / len(rows)
    return whole


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    if not below.any():
        return np.zeros(len(below))
    return (value := above.sum() / below.sum()) + (above - value * below) / below.mean()


def _auroc(scores: np.ndarray, is_own: np.ndarray) -> np.ndarray:
    """A row's influence is the share of the other side that it is ranked rightly against (DeLong et al. 1988)."""
    from scipy.stats import rankdata

    if is_own.all():
        return np.full(len(scores), np.nan)
    shares = rankdata(scores)
    for side in (is_own, ~is_own):
        shares[side] = (shares[side] - rankdata(scores[side])) / (~side).sum()
    shares = np.where(is_own, shares, 1 - shares)
    return (value := shares[is_own].mean()) + (shares - value) / np.where(is_own, is_own.mean(), 1 - is_own.mean())
