"""Tables as CSV files that are safe to open in a spreadsheet."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from generative.fitting.files import writing_whole

_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")  # noqa: RUF001
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)


def write_table(path: Path, table: pd.DataFrame | Iterable[pd.DataFrame], digits: int | None = None) -> None:
    """Save a table, or its parts in turn. Text that a spreadsheet would run as a formula gets an apostrophe first."""
    with writing_whole(path) as file:
        for number, part in enumerate([table] if isinstance(table, pd.DataFrame) else table):
            file.write(as_csv(part, digits, header=not number))


def as_csv(table: pd.DataFrame, digits: int | None = None, *, header: bool = True) -> bytes:
    """What :func:`write_table` writes."""
    texts = {name: table[name].astype(object).map(_inert) for name in table.select_dtypes(exclude="number")}
    safe = pd.DataFrame({name: texts.get(name, table[name]) for name in table}).rename(columns=_inert)
    # Only with this line end does the csv module quote a cell that holds a lone carriage return.
    ends = "\r\n" if any("\r" in str(cell) for own in (safe, *texts.values()) for cell in own) else "\n"
    text = safe.to_csv(index=False, header=header, float_format=digits and f"%.{digits}g", lineterminator=ends)
    return text.encode(errors="backslashreplace")


def as_meant(cell: object) -> object:
    """A cell that :func:`write_table` wrote, without the apostrophe that it was given."""
    return cell[1:] if isinstance(cell, str) and cell.startswith("'") and _inert(cell[1:]) == cell else cell


def _inert(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell
