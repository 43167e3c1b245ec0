"""Fit a feature to a typed column, and read any table's column as that feature."""

from __future__ import annotations

import dataclasses
from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from acqenv.checks import listing
from acqenv.problem.encoding import Feature
from acqenv.problem.names import label_key
from acqenv.problem.records import NO_RESULT
from acqenv.tables.columns.learning import Column
from acqenv.tables.columns.values import indices_of, is_suspect, numbers_of, suspect_notice
from acqenv.tables.reading.cells import SPREADSHEET_ERROR, Cells
from acqenv.tables.reading.options import MAX_CATEGORIES, flag
from acqenv.tables.reading.table import Declared, Table

_OTHER = "(other)"
_MOST_POOLED, _LEAST_POOLED_ROWS = 100, 5
_SCALE_STEPS, _SCALE_ROWS = 15, 5  # a short scale has up to so many steps, and at least so many rows at either end


class Read(NamedTuple):
    """A column as a feature reads it."""

    values: np.ndarray  # each row's number or the index of its category, NaN where missing
    filled: np.ndarray  # whether the row's cell shows that its test was done, with a result or without
    problems: dict[int, str]  # by row: what is unreadable or impossible in its cell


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


def read_column(feature: Feature, table: Table, cells: Cells, notices: list[str], *, rows: str = "new") -> Read:
    """The `rows` are the "own" that it was learned from, those of a "given" split, or "new" to a trained model."""
    if is_new := rows != "own":
        feature, cells = _as_declared(feature, cells, table.declared(cells.name))
    name, notation = feature.name, feature.notation
    reads_numbers = feature.categories is None or not all(isinstance(label, str) for label in feature.categories)
    # A DataFrame has no option to settle a doubt with, so there a doubtful cell is reported like any other stray one.
    try:
        decimal = table.decimal_mark(cells, notices, notation.decimal) if is_new and reads_numbers else notation.decimal
    except ValueError:
        if table.source is not None:
            raise
        decimal = None
    errors = cells.where(code for code, word in cells.words.items() if SPREADSHEET_ERROR.fullmatch(word))
    # Each fault is its cells, what a row's problem calls it, and a notice with \0 for their places.
    faults = [(errors, "a spreadsheet error", f"The column {name!r} has spreadsheet errors, read as missing: \0.")]
    if feature.categories is not None:
        values, unseen = indices_of(cells, feature, decimal)
        labels = listing(cells.written(np.flatnonzero(unseen := unseen & (cells.counts() > 0))), 5)
        problem = f"The training rows of {name!r} lack the category {labels}"
        problem = f"The model has never seen {labels} in {name!r}" if rows == "new" else problem
        faults.append((unseen, "no known category", f"{problem}, so it counts as missing: \0."))
    else:
        values, wrong = numbers_of(cells, notation, decimal)
        foreign = wrong & cells.where(cells.readings.units) & (notation.unit is not None)
        mixed = f"The column {name!r} mixes units: it is in {notation.unit!r}, but has \0, read as missing."
        faults.append((foreign, f"not in {notation.unit}", f"{mixed} Convert those, or list it in {flag('drop')}."))
        what = "date" if notation.date_format else "number"
        advice = "" if is_new else f" If its values are categories, list it in {flag('categorical')}."
        stray = f"The column {name!r} holds {what}s, but also \0, read as missing.{advice}"
        faults.append((wrong & ~foreign & ~errors, f"no {what}", stray))
        if is_new:
            faults.append((is_suspect(feature, values), "out of range", suspect_notice(feature, f"In {name!r}, \0")))
    filled = ~np.isnan(values) | cells.where(code for code, word in cells.words.items() if word.casefold() == NO_RESULT)
    filled, problems = filled | (notation.is_tick_box & (cells.readings.point == 0)), dict[int, str]()
    for chosen, verdict, notice in (fault for fault in faults if fault[0].any()):
        notices.append(notice.replace("\0", table.places(cells, chosen)))
        filled, places = filled | chosen, np.flatnonzero(chosen[cells.codes])
        for row, text in zip(places.tolist(), cells.written(cells.codes[places]), strict=True):
            problems[row] = f"{name}: {text[:30]!r} is {verdict}"
    return Read(values[cells.codes], filled[cells.codes], problems)


def _as_declared(feature: Feature, cells: Cells, declared: Declared) -> tuple[Feature, Cells]:
    """Value labels and missing codes belong to each file, so a new file's own replace those of the training file."""
    named, changes = dict(declared.notation.aliases), dict[str, Any]({"ranges": ()} if declared.has_own_codes else {})
    if named and any(isinstance(label, str) for label in feature.categories or ()):
        own = zip(cells.written(range(len(cells))), cells.readings.point.tolist(), strict=True)
        labels = [named.get(text, named.get(number, text)) for text, number in own]
        cells, changes["aliases"] = Cells.of_values(cells.name, labels, cells.codes), ()
    return dataclasses.replace(feature, notation=dataclasses.replace(feature.notation, **changes)), cells


def encoded(feature: Feature, values: np.ndarray) -> np.ndarray:
    """What models read, from :func:`read_column`'s values."""
    return feature.encode(values) if feature.categories is None else values.astype(np.float32)
