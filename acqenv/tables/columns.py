"""Fit a feature to a typed column, and read any table's column as that feature."""

from __future__ import annotations

import dataclasses
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from acqenv.checks import listing
from acqenv.problem.encoding import Feature
from acqenv.problem.names import label_key
from acqenv.tables.cells import SPREADSHEET_ERROR, Cells
from acqenv.tables.learning import Column
from acqenv.tables.options import MAX_CATEGORIES, flag
from acqenv.tables.table import Table
from acqenv.tables.values import indices_of, is_suspect, numbers_of, suspect_notice

_OTHER = "(other)"
_MOST_POOLED, _LEAST_POOLED_ROWS = 100, 5
_SCALE_STEPS, _SCALE_ROWS = 10, 5  # a short scale has up to so many steps, and at least so many rows at either end


def fit_feature(name: str, column: Column, train: np.ndarray, seen: np.ndarray) -> Feature:
    """`train` has the values of the training rows, and `seen` those of all rows that may shape the column."""
    notation = column.notation
    if train.dtype != object:
        if np.array_equal(np.unique(seen[~np.isnan(seen)]), [0, 1]):
            return Feature(name, (0, 1), notation=notation)
        if len(numbers := seen[~np.isnan(seen)]):
            low, high = float(numbers.min()), float(numbers.max())
            is_scale = 0 < high - low <= _SCALE_STEPS and not (numbers % 1).any()
            is_scale = is_scale and min((numbers == low).sum(), (numbers == high).sum()) >= _SCALE_ROWS
            notation = dataclasses.replace(notation, low=low, high=high, is_scale=bool(is_scale))
        return dataclasses.replace(Feature.fit_numeric(name, train), notation=notation)
    # With no value in the training rows there is nothing to fit, and the names alone leak nothing.
    if not (counts := Counter(train[pd.notna(train)].tolist()) or Counter(seen[pd.notna(seen)].tolist())):
        raise ValueError(f"The column {name!r} is empty. Drop it.")
    if len(counts) <= MAX_CATEGORIES:
        return Feature(name, in_order(counts), notation=notation)
    frequent = [label for label, n in counts.most_common(_MOST_POOLED) if n >= _LEAST_POOLED_ROWS]
    column.notices.append(
        f"The column {name!r} has {len(counts):,} categories, above the limit of {MAX_CATEGORIES:,}. All but its "
        f"{len(frequent)} commonest count as {_OTHER!r}. To leave it out, list it in {flag('drop')}."
    )
    return Feature(name, in_order({*frequent, _OTHER}), notation=dataclasses.replace(notation, other=_OTHER))


def in_order(labels: Any) -> tuple[Any, ...]:
    """Numbers, and then text. Case is ignored first, so that the order survives a file's being retyped."""
    return tuple(sorted(labels, key=lambda v: (1, label_key(v), v) if isinstance(v, str) else (0, v, "")))


def read_column(feature: Feature, table: Table, cells: Cells, notices: list[str], *, rows: str = "new") -> np.ndarray:
    """Each row's number or the index of its category, NaN where missing.

    The `rows` are the "own" that it was learned from, those of a "given" split, or "new" to a trained model.
    """
    name, notation, is_new = feature.name, feature.notation, rows != "own"
    reads_numbers = feature.categories is None or not all(isinstance(label, str) for label in feature.categories)
    # A DataFrame has no option to settle a doubt with, so there a doubtful cell is reported like any other stray one.
    try:
        decimal = table.decimal_mark(cells, notices, notation.decimal) if is_new and reads_numbers else notation.decimal
    except ValueError:
        if table.source is not None:
            raise
        decimal = None
    errors = cells.where(code for code, word in cells.words.items() if SPREADSHEET_ERROR.fullmatch(word))
    if errors.any():
        notices.append(f"The column {name!r} has spreadsheet errors, read as missing: {table.places(cells, errors)}.")
    if feature.categories is not None:
        indices, unseen = indices_of(cells, feature, decimal)
        if (unseen := unseen & (cells.counts() > 0)).any():
            labels = listing(cells.written(np.flatnonzero(unseen)), 5)
            problem = (
                f"The model has never seen {labels} in {name!r}"
                if rows == "new"
                else f"The training rows of {name!r} lack the category {labels}"
            )
            notices.append(f"{problem}, so it counts as missing: {table.places(cells, unseen)}.")
        return indices[cells.codes]
    numbers, wrong = numbers_of(cells, notation, decimal)
    if (foreign := wrong & cells.where(cells.readings.units)).any() and notation.unit is not None:
        notices.append(
            f"The column {name!r} mixes units: it is in {notation.unit!r}, but has {table.places(cells, foreign)}, "
            f"read as missing. Convert those, or list it in {flag('drop')}."
        )
        wrong &= ~foreign
    if (wrong := wrong & ~errors).any():
        advice = "" if is_new else f" If its values are categories, list it in {flag('categorical')}."
        notices.append(
            f"The column {name!r} holds numbers, but also {table.places(cells, wrong)}, read as missing.{advice}"
        )
    if is_new and (suspect := is_suspect(feature, numbers)).any():
        notices.append(suspect_notice(feature, f"In {name!r}, {table.places(cells, suspect)}"))
    return numbers[cells.codes]


def encoded(feature: Feature, values: np.ndarray) -> np.ndarray:
    """What models read, from :func:`read_column`'s values."""
    return feature.encode(values) if feature.categories is None else values.astype(np.float32)
