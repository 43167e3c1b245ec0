"""An experiment's results as one CSV file, from which it resumes and from which all of its figures are drawn."""

from __future__ import annotations

from pathlib import Path

import pandas as pd

from acqenv.files import write_whole
from benchmarks.runner.store import as_table
from benchmarks.runner.work import Result

_TEXT = {"key": str, "test_rows": str}  # hashes, which can look like numbers


def read_rows(path: Path) -> pd.DataFrame:
    """The rows of a result file."""
    try:
        rows = pd.read_csv(path, dtype=_TEXT)
    except ValueError:
        rows = pd.DataFrame()
    if not {"key", "task", "status"} <= set(rows.columns):
        raise FileExistsError(f"{path} is not a result file of acqenv reproduce. Move it, or choose another folder.")
    return rows


class RowFile:
    """Keeps one line per run in `table`. A line's key stands for the run's settings, which are not written out."""

    def __init__(self, table: Path) -> None:
        self.table = table
        lines = read_rows(table).to_dict("records") if table.exists() else []
        records = ({name: value for name, value in line.items() if not pd.isna(value)} for line in lines)
        self._stored = {record.pop("key"): record for record in records}

    def read(self, key: str) -> Result | None:
        """A run's result, without its outcomes on each test row."""
        return Result(key, self._stored[key], {}) if key in self._stored else None

    def write(self, new: list[Result], everything: list[Result]) -> None:
        """Write the file anew. Lines of runs with other settings or of another version go to NAME-outdated.csv."""
        self.table.parent.mkdir(parents=True, exist_ok=True)
        keys = {result.key for result in everything}
        outdated = [Result(key, self._stored.pop(key), {}) for key in list(self._stored) if key not in keys]
        if outdated := [result for result in outdated if "error" not in result.record]:
            aside = RowFile(self.table.with_stem(f"{self.table.stem}-outdated"))
            earlier = {key: Result(key, record, {}) for key, record in aside._stored.items()}
            aside.write([], list((earlier | {result.key: result for result in outdated}).values()))
        rows = as_table(everything).drop(columns="settings", errors="ignore")
        rows = rows.assign(key=[result.key for result in everything])
        rows = rows.reindex(columns=list(dict.fromkeys(["task", *rows.columns, "status"])))
        write_whole(self.table, rows.to_csv(index=False, float_format="%.6g", lineterminator="\n").encode())
