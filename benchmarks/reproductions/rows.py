"""An experiment's results as one CSV file, from which all of its figures are drawn."""

from __future__ import annotations

from pathlib import Path

import pandas as pd

from acqenv.tables.writing import write_table

_TEXT = {"key": str, "test_rows": str, "commit": str}  # hashes, which can look like numbers


def read_rows(path: Path) -> pd.DataFrame:
    """The rows of a result file."""
    try:
        rows = pd.read_csv(path, dtype=_TEXT)
    except ValueError:
        rows = pd.DataFrame()
    if not {"key", "task", "status"} <= set(rows.columns):
        raise FileExistsError(f"{path} is not a result file of acqenv reproduce. Move it, or choose another folder.")
    return rows


def set_aside(table: Path, current: set[str]) -> None:
    """Copy the finished rows that are not `current` to NAME-outdated.csv, before `table` is written anew."""
    if table.exists() and len(old := read_rows(table).query("status == 'ok' and key not in @current")):
        aside = table.with_stem(f"{table.stem}-outdated")
        write_table(aside, pd.concat([read_rows(aside), old] if aside.exists() else [old]).drop_duplicates("key"))
