"""The store of results: one file per finished run, and the tables made from them."""

from __future__ import annotations

import io
import json
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from acqenv.tables.writing import write_table
from benchmarks.runner.execution.identity import file_hash
from benchmarks.runner.execution.work import Result
from generative.fitting.files import write_whole


def as_table(results: list[Result]) -> pd.DataFrame:
    """One row per result, with the scores first and the long texts last."""
    table = pd.DataFrame(
        [result.record | {"key": result.key} for result in results] or {"task": [], "status": [], "key": []}
    )
    return table[sorted(table.columns, key=lambda name: name in ("error", "warnings", "settings", "key"))]


class Store:
    """Keeps each run in ``runs/`` beside `table`, which lists those asked for last. A `brief` one omits settings."""

    def __init__(self, table: Path, *, brief: bool = False) -> None:
        self.table, self._runs, self._brief = table, table.parent / "runs", brief

    def keys(self) -> set[str]:
        """The runs that are stored."""
        return {path.stem for path in self._runs.glob("*.npz")}

    def read(self, key: str) -> Result | None:
        """A run's result, or None if it is absent, damaged or another run's, or a module that it ran has changed."""
        with suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
            with (self._runs / f"{key}.npz").open("rb") as file, np.load(file, allow_pickle=False) as stored:
                arrays = dict(stored)
            read = json.loads(str(arrays.get("files", "{}")))
            if arrays.pop("key", key) == key and all(file_hash(path) == then for path, then in read.items()):
                return Result(key, json.loads(arrays.pop("record").item()), arrays)
        return None

    def write(self, new: list[Result]) -> None:
        """Save each new result in one step."""
        self._runs.mkdir(parents=True, exist_ok=True)
        for result in new:
            for name, content in result.outputs.items():  # first, since the run counts as done once its file is there
                (self.table.parent / name).parent.mkdir(parents=True, exist_ok=True)
                write_whole(self.table.parent / name, content)
            buffer = io.BytesIO()
            np.savez_compressed(buffer, key=result.key, record=json.dumps(result.record), **result.arrays)  # type: ignore[arg-type]
            write_whole(self._runs / f"{result.key}.npz", buffer.getvalue())

    def write_table(self, everything: list[Result]) -> None:
        """Save the table of all results so far."""
        self.table.parent.mkdir(parents=True, exist_ok=True)
        table = as_table(everything).drop(columns=["settings"] * self._brief, errors="ignore")
        write_table(self.table, table, 6 if self._brief else None)
