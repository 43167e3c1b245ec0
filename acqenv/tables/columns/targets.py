"""The column to predict: whether it holds classes or numbers, and its encoding."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from acqenv.checks import check_choice, check_number, listing
from acqenv.problem.encoding import Target
from acqenv.tables.columns.learning import Column, ColumnLearner
from acqenv.tables.columns.typed import in_order
from acqenv.tables.reading.options import MAX_CATEGORIES, flag

_MOST_GUESSED_CLASSES = 20
_DOUBTFUL = range(6, 101)  # so many different whole numbers may be classes or a count
_FENCE = 10.0  # a target that is this many times the width of the bulk beyond it does not set the scale
_CLASS_NAME = re.compile(r"class|label|digit|categor", re.IGNORECASE)


def learn_target(learner: ColumnLearner, kind: str | None) -> Column:
    """The target, with labels for classification and floats for regression."""
    name = learner.name
    if kind == "regression" and learner.share_of_numbers < 0.5:
        raise ValueError(f"kind='regression' needs numbers, but the target {name!r} holds other values.")
    column = learner.column({"regression": "numbers", "classification": "labels"}.get(kind or ""))
    values = pd.Series(column.values[learner.cells.codes], dtype=column.values.dtype).dropna()
    if (distinct := values.nunique()) < 2:
        problem = "has the same value in every row, a single class" if distinct else "is empty"
        raise ValueError(f"The target {name!r} {problem}, so there is nothing to predict.")
    if values.dtype != object:
        unbounded = np.delete(column.values, np.array(learner.cells.readings.bounded, int))  # 3+ may be a class
        if kind == "regression" or (np.nan_to_num(unbounded) % 1).any():
            return column
        is_number = distinct > min(_MOST_GUESSED_CLASSES, max(len(values) / 3, 2))
        sizes = values.value_counts()  # a count has a long tail, and designed classes are about even
        is_clear = not is_number and (_CLASS_NAME.search(name) or (distinct <= 10 and sizes.max() < 2 * sizes.min()))
        if distinct in _DOUBTFUL and distinct <= len(values) / 2 and not is_clear:
            taken, other = ("a quantity", "classification") if is_number else ("classes", "regression")
            column.notices.append(
                f"The target {name!r} has {distinct} different whole numbers, which were taken for {taken}. "
                f"To change that, set {flag('kind')} to {other!r}."
            )
        if is_number:
            return column
        column = learner.column("labels")
        column.notices[:] = [notice for notice in column.notices if flag("categorical") not in notice]
    if distinct > max(_MOST_GUESSED_CLASSES, len(values) / 2):
        raise ValueError(
            f"The target {name!r} has {distinct} different labels in {len(values)} rows, "
            "which is too many to be classes. Is it the right column?"
        )
    if distinct > MAX_CATEGORIES:
        raise ValueError(
            f"The target {name!r} has {distinct:,} classes, above the limit of {MAX_CATEGORIES:,}. Group them into "
            f"fewer or, if they are quantities, set {flag('kind')} to 'regression'."
        )
    return column


def fit_quantity(name: str, column: Column, train: np.ndarray, loss: str | None, guesses: bool) -> Target:
    """A numeric target. Without `guesses` it is scaled by its whole range, and has no floor."""
    (low, high), (levels, counts) = np.quantile(train, [0.05, 0.95]), np.unique(train, return_counts=True)
    reach = _FENCE * (high - low) if guesses and high > low else np.inf
    bulk = train[(train >= low - reach) & (train <= high + reach)]
    floor = float(levels[0]) if counts[0] >= max(5, 0.05 * len(train)) else 0.0 if levels[0] >= 0 else None
    if loss is None and guesses and counts.max() > len(train) / 2:  # then nearly every median is that value
        loss, most = "squared", f"Most values of the target {name!r} are {levels[counts.argmax()]:g}"
        column.notices.append(f"{most}, so the answer is the mean. For the median, set {flag('loss')} to 'absolute'.")
    low, span, floor = float(bulk.min()), float(np.ptp(bulk)) or 1.0, floor if guesses else None
    return Target(name, low=low, span=span, notation=column.notation, loss=loss or "absolute", floor=floor)


def fit_classes(name: str, column: Column, train: np.ndarray, seen: np.ndarray, class_weight: Any) -> Target:
    """`train` has the labels of the training rows, and `seen` those of all rows that may add a class."""
    classes = in_order(set(seen.tolist()))
    counts = np.bincount(Target(name, classes).encode(train), minlength=len(classes))
    if class_weight is None:
        return Target(name, classes, notation=column.notation)
    if isinstance(class_weight, Mapping):
        if unknown := [label for label in class_weight if label not in classes]:
            raise ValueError(f"class_weight names {listing(unknown)}, but the classes are {listing(classes)}.")
        weights = np.array([check_number(f"The weight of {label!r}", class_weight.get(label, 1)) for label in classes])
        if not weights.all():
            raise ValueError(f"Class weights must be above 0; got {dict(class_weight)}.")
    else:
        check_choice("class_weight", class_weight, ("balanced",))
        weights = 1 / np.maximum(counts, 1)
    weights = weights * counts.sum() / (weights @ counts)
    return Target(name, classes, tuple(weights.tolist()), notation=column.notation)
