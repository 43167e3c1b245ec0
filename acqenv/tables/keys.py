"""The columns that say how rows may be split: whose they are, and when they are from."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
import pandas as pd

from acqenv.problem.names import label_key
from acqenv.tables.cells import ALWAYS_MISSING, USUALLY_MISSING
from acqenv.tables.learning import ColumnLearner
from acqenv.tables.table import Table


def read_groups(table: Table, name: str) -> np.ndarray:
    """A key for each row. One that has no group is a group of its own."""
    cells = table.cells(name)
    texts = [label_key(text).removesuffix(".0") for text in cells.written(range(len(cells)))]
    keys = np.array(texts, dtype=object)[cells.codes]
    alone = np.flatnonzero(np.isin(keys, list(ALWAYS_MISSING | USUALLY_MISSING)))
    keys[alone] = [f" {id(table)} {row}" for row in alone]
    return keys


def read_times(table: Table, name: str, rows: np.ndarray) -> np.ndarray:
    """A number for each of the `rows` that grows with its time. The column holds dates, or numbers such as years."""
    learner = ColumnLearner(table, name, guesses=False)
    cells = learner.cells
    if learner.share_of_numbers > 0.5 and not table.holds_dates(name):
        times = learner.column("numbers").values
    else:
        times = _read_dates(name, pd.Series(cells.written(range(len(cells)))))
    if (lacking := np.isnan(times) & (cells.counts(rows) > 0)).any():
        raise ValueError(f"Every row needs a time, but {name!r} has {table.places(cells, lacking)}.")
    return times[cells.codes[rows]]


def _read_dates(name: str, texts: pd.Series) -> np.ndarray:
    def seconds(**how: Any) -> np.ndarray:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)
            dates = pd.to_datetime(texts.replace("", None), errors="coerce", utc=True, **how)
        return (dates - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy(dtype=float, na_value=np.nan)

    # A month's name leaves no doubt, and may be short or long. Otherwise one form has to fit every date.
    form = "mixed" if texts.str.contains(r"[A-Za-z]{3}").mean() > 0.5 else None
    readings = [seconds(format="ISO8601"), *(seconds(format=form, dayfirst=first) for first in (False, True))]
    gaps = [np.isnan(one).sum() for one in readings]
    if gaps[0] > gaps[1] == gaps[2] and not np.array_equal(readings[1].argsort(), readings[2].argsort()):
        raise ValueError(
            f"The dates in {name!r}, such as {texts[texts != ''].iloc[0]!r}, may begin with the day or with the month. "
            "Write them as year-month-day."
        )
    return readings[int(np.argmin(gaps))]
