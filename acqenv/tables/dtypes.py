"""A DataFrame's columns as floats or as plain labels, whatever their dtypes."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from acqenv.checks import as_tuple, listing
from acqenv.tables.cells import is_numeric, stray_notice


def named(frame: Any, what: str) -> pd.DataFrame:
    """The frame with distinct text names on its columns."""
    if not isinstance(frame, pd.DataFrame):
        raise TypeError(f"{what} must be a pandas DataFrame; got {type(frame).__name__}.")
    frame = frame.set_axis([str(column) for column in frame.columns], axis=1)
    if frame.columns.has_duplicates:
        raise ValueError(f"Several columns are called {listing(frame.columns[frame.columns.duplicated()])}.")
    return frame


def without(column: pd.Series, na_values: Any) -> pd.Series:
    """The column with the given values made missing."""
    markers = list(as_tuple(na_values))
    if column.dtype.kind in "iuf":
        markers += pd.to_numeric(pd.Series(markers, dtype=object), errors="coerce").dropna().tolist()
    return column.mask(column.isin(markers)) if markers else column


def as_numbers(column: pd.Series, notices: list[str], *, always: bool = False) -> pd.Series | None:
    """The column as floats, with its stray cells reported and missing; or None if it holds something else."""
    if column.dtype.kind in "iuf":
        numbers = column.to_numpy(dtype=np.float64, na_value=np.nan)
    elif always or pd.api.types.infer_dtype(column) in _MAYBE_NUMBERS:
        numbers = pd.to_numeric(column.astype(object), errors="coerce").to_numpy(dtype=np.float64, na_value=np.nan)
    else:
        return None
    finite = np.isfinite(numbers)
    if (stray := ~finite & column.notna().to_numpy()).any():
        cells = [str(cell) for cell in column[stray]]
        if not always and column.dtype.kind != "f" and not is_numeric(numbers[finite], cells):
            return None
        notices.append(stray_notice(str(column.name), column.index[stray].tolist(), cells))
        numbers = np.where(finite, numbers, np.nan)
    return pd.Series(numbers, index=column.index, name=column.name, copy=False)


_MAYBE_NUMBERS = ("string", "floating", "integer", "decimal", "mixed", "mixed-integer", "mixed-integer-float", "empty")


def plain(value: Any) -> Any:
    """A label as one of JSON's kinds of value, with a whole float as an int."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float) and np.isfinite(value):
        return int(value) if value.is_integer() else value
    return value if isinstance(value, int | str) else str(value)


def as_labels(column: pd.Series) -> pd.Series:
    """The column as :func:`plain` labels, None where missing."""
    try:
        codes, uniques = pd.factorize(column)
    except TypeError:
        raise ValueError(f"The column {column.name!r} holds lists or other containers. Drop it.") from None
    labels = np.array([*map(plain, uniques), None], dtype=object)[codes]
    return pd.Series(labels, index=column.index, name=column.name, dtype=object)
