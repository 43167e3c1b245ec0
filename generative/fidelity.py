"""Three ways to tell sampled rows from real ones."""

from __future__ import annotations

from typing import Any

import numpy as np

from generative.columns import Columns
from generative.data.rows import Rows, at_most

#: Samples that are detected more easily than this are a poor likeness.
POOR_AUC = 0.9
_MOST_SAMPLES = 4000
_FOLDS = 4


def boosted_trees(rows: Rows, rounds: int, *, is_class: bool) -> Any:
    """scikit-learn's boosted trees, with leaves and shares of the columns that suit `rows`."""
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    return (HistGradientBoostingClassifier if is_class else HistGradientBoostingRegressor)(
        max_iter=rounds,
        learning_rate=min(10 / rounds, 0.4),
        min_samples_leaf=int(np.clip(len(rows) // 10, 2, 20)),
        max_features=min(1.0, 100 / rows.values.shape[1]),
        l2_regularization=1.0,
        early_stopping=False,
        random_state=0,
    )


def detection_auc(samples: Rows, real: Rows, rounds: int) -> float:
    """How well boosted trees tell the two apart by their values and targets, out of fold. 0.5 is not at all."""
    from sklearn.metrics import roc_auc_score
    from sklearn.model_selection import StratifiedKFold, cross_val_predict

    if len(real) < 2:
        return 0.5
    table = np.concatenate([np.column_stack([rows.values, rows.targets]) for rows in (samples, real)])
    is_real = np.arange(len(table)) >= len(samples)
    folds = StratifiedKFold(min(_FOLDS, len(real)), shuffle=True, random_state=0)
    classifier = boosted_trees(real, rounds, is_class=True)
    chances = cross_val_predict(classifier, filled(table), is_real, cv=folds, method="predict_proba")
    return float(roc_auc_score(is_real, chances[:, 1]))


def quality(estimator: Any, train: Rows, held_out: Rows) -> float:
    """The accuracy, or the MAE of the scaled target, of a scikit-learn model that learns from `train`."""
    answers = estimator.fit(filled(train.values), train.targets).predict(filled(held_out.values))
    is_class = train.targets.dtype.kind == "i"
    return float(np.mean(answers == held_out.targets if is_class else np.abs(answers - held_out.targets)))


def nearer_share(samples: Rows, train: Rows, held_out: Rows, columns: Columns, rng: np.random.Generator) -> float:
    """The share of the samples whose nearest row is a training row, among equally many of each. A tie counts half."""
    from sklearn.metrics import pairwise_distances_argmin_min

    n = min(len(train), len(held_out))
    points, *others = (
        columns.widen(rows.values, rows.present).astype(np.float64)
        for rows in (samples[:_MOST_SAMPLES], at_most(n, train, rng), at_most(n, held_out, rng))
    )
    to_train, to_held_out = (pairwise_distances_argmin_min(points, other)[1] for other in others)
    return float(np.mean(np.sign((to_held_out - to_train).round(5)) + 1) / 2)


def filled(table: np.ndarray) -> np.ndarray:
    """A missing cell becomes a number below all others, which trees can split off."""
    return np.nan_to_num(table, nan=-100.0)
