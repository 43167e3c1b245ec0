"""A benchmark's folder: one file per finished run, and the tables made from them."""

from __future__ import annotations

import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd

from agents.storage import write_whole
from benchmarks.runner.jobs import Result

RUNS, RESULTS, SUMMARY = "runs", "results.csv", "summary.csv"
_MARK = "benchmark.json"


class Store:
    """Keeps results in `folder`, which must be new, empty or a benchmark's."""

    def __init__(self, folder: Path) -> None:
        if folder.is_file() or (folder.is_dir() and any(folder.iterdir()) and not (folder / _MARK).is_file()):
            raise FileExistsError(f"{folder} is not a benchmark's folder and is not empty. Choose another.")
        self.folder = folder

    def create(self) -> None:
        """Make the folder, if need be."""
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / _MARK).write_text('{"format": "acqenv-benchmark", "format_version": 1}\n')
        (self.folder / RUNS).mkdir(exist_ok=True)

    def read(self, key: str) -> Result | None:
        """A run's result, or None if it is absent or damaged."""
        try:
            with self._path(key).open("rb") as file, np.load(file, allow_pickle=False) as stored:
                arrays = dict(stored)
            return Result(key, json.loads(arrays.pop("record").item()), arrays)
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
            return None

    def write(self, result: Result) -> None:
        """Save a run's result in one step."""
        buffer = io.BytesIO()
        np.savez_compressed(buffer, record=json.dumps(result.record), **result.arrays)  # type: ignore[arg-type]
        write_whole(self._path(result.key), buffer.getvalue())

    def write_table(self, name: str, table: pd.DataFrame) -> None:
        """Save a table as CSV. Text that a spreadsheet would run as a formula gets an apostrophe in front."""
        safe = table.map(
            lambda cell: f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell
        )
        write_whole(self.folder / name, safe.to_csv(index=False).encode())

    def _path(self, key: str) -> Path:
        return self.folder / RUNS / f"{key}.npz"
