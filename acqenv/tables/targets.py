"""The column to predict: whether it holds classes or numbers, and its encoding."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from acqenv.checks import check_choice, check_number, listing
from acqenv.problem.encoding import Feature, Target
from acqenv.tables.cells import plain
from acqenv.tables.columns import in_order
from acqenv.tables.learning import Column, ColumnLearner
from acqenv.tables.options import MAX_CATEGORIES, flag

_MOST_GUESSED_CLASSES = 20
_DOUBTFUL = range(6, 101)  # so many different whole numbers may be classes or a count
_CLASS_NAME = re.compile(r"class|label|digit|categor", re.IGNORECASE)


def learn_target(learner: ColumnLearner, kind: str | None, loss: str | None = None) -> Column:
    """The target, with labels for classification and floats for regression."""
    name = learner.name
    if kind == "regression" and learner.share_of_numbers < 0.5:
        raise ValueError(f"kind='regression' needs numbers, but the target {name!r} holds other values.")
    column = learner.column({"regression": "numbers", "classification": "labels"}.get(kind or ""), is_target=True)
    values = pd.Series(column.values[learner.cells.codes], dtype=column.values.dtype).dropna()
    if (distinct := values.nunique()) < 2:
        problem = "has the same value in every row, a single class" if distinct else "is empty"
        raise ValueError(f"The target {name!r} {problem}, so there is nothing to predict.")
    if values.dtype != object:
        if kind == "regression" or (values % 1).any():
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
        column.values = np.array(
            [None if np.isnan(number) else plain(number) for number in column.values], dtype=object
        )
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


def fit_target(name: str, column: Column, train: np.ndarray, seen: np.ndarray, class_weight: Any) -> Target:
    """`train` has the values of the training rows, and `seen` those of all rows that may add a class."""
    if train.dtype != object:
        if class_weight is not None:
            raise ValueError(f"class_weight needs classes, but the target {name!r} is a number.")
        return Target(name, low=float(train.min()), span=float(np.ptp(train)) or 1.0, notation=column.notation)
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
    return Target(
        name, classes, tuple((weights * counts.sum() / (weights @ counts)).tolist()), notation=column.notation
    )


def as_feature(target: Target) -> Feature:
    """The target as a column to read. No number is suspect in it."""
    return Feature(target.name, target.classes, std=np.inf, notation=target.notation)
