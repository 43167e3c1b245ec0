"""The columns that say how rows may be split: whose they are, and when they are from."""

from __future__ import annotations

import numpy as np

from acqenv.problem.names import label_key
from acqenv.tables.columns.dates import NUMBER, find_form, read_dates
from acqenv.tables.columns.learning import ColumnLearner
from acqenv.tables.reading.cells import ALWAYS_MISSING, MARKERS, USUALLY_MISSING
from acqenv.tables.reading.table import Table


def read_groups(table: Table, name: str, rows: np.ndarray, notices: list[str]) -> np.ndarray:
    """A key for each of the `rows`. One that has no group is a group of its own."""
    cells = table.cells(name)
    texts = [label_key(text).removesuffix(".0") for text in cells.written(range(len(cells)))]
    keys = np.array(texts, dtype=object)[cells.codes[rows]]
    if len(alone := np.flatnonzero(np.isin(keys, list(ALWAYS_MISSING | USUALLY_MISSING)))):
        notices.append(f"{len(alone)} of {len(rows)} rows have no {name!r}, so each is a group of its own.")
    keys[alone] = [f" {id(table)} {row}" for row in alone]
    return keys


def read_times(table: Table, name: str, rows: np.ndarray, form: str | None) -> np.ndarray:
    """A number for each of the `rows` that grows with its time. The column holds dates, or numbers such as years."""
    cells = (learner := ColumnLearner(table, name, rows, guesses=False)).cells
    used, which = np.unique(cells.codes[rows], return_inverse=True)
    texts, form = cells.written(used), form or table.declared(name).notation.date_format
    if lacking := [code for code, text in zip(used, texts, strict=True) if text.casefold() in MARKERS]:
        raise ValueError(f"Every row needs a time, but {name!r} has {table.places(cells, cells.where(lacking))}.")
    numbers = learner.column("numbers").values[used] if learner.share_of_numbers == 1 else np.array([np.nan])
    form = find_form(table, cells, used, form, None if np.isnan(numbers).any() else numbers)
    return (numbers if form == NUMBER else read_dates(texts, form))[which]
