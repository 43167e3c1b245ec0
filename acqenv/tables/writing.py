"""Tables as CSV files that are safe to open in a spreadsheet."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from generative.files import writing_whole

_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")  # noqa: RUF001
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)


def write_table(path: Path, table: pd.DataFrame | Iterable[pd.DataFrame], digits: int | None = None) -> None:
    """Save a table, or its parts in turn. Text that a spreadsheet would run as a formula gets an apostrophe first."""
    with writing_whole(path) as file:
        for number, part in enumerate([table] if isinstance(table, pd.DataFrame) else table):
            texts = {name: part[name].astype(object).map(_inert) for name in part.select_dtypes(exclude="number")}
            safe = pd.DataFrame({name: texts.get(name, part[name]) for name in part}).rename(columns=_inert)
            # Only with this line end does the csv module quote a cell that holds a lone carriage return.
            how = {"index": False, "header": not number, "float_format": digits and f"%.{digits}g"}
            ends = "\r\n" if any("\r" in str(cell) for own in (safe, *texts.values()) for cell in own) else "\n"
            file.write(safe.to_csv(lineterminator=ends, **how).encode(errors="backslashreplace"))


def _inert(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell
