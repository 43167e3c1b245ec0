"""A benchmark's folder: one file per finished run, and the tables made from them."""

from __future__ import annotations

import io
import json
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from acqenv.files import write_whole
from benchmarks.runner.work import Result

RUNS, RESULTS, SUMMARY = "runs", "results.csv", "summary.csv"
_MARK, _FORMAT = "benchmark.json", "acqenv-benchmark"


def as_table(results: list[Result]) -> pd.DataFrame:
    """One row per result, with the scores first and the long texts last."""
    table = pd.DataFrame([result.record for result in results])
    return table[sorted(table.columns, key=lambda name: name in ("error", "warnings", "settings"))]


class Store:
    """Keeps results in `folder`, which must be new, empty or a benchmark's."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.table = folder, folder / RESULTS
        self._mark: dict[str, Any] = {"format": _FORMAT, "format_version": 1, "pictures": []}
        with suppress(OSError, ValueError, KeyError, TypeError):
            if (mark := json.loads((folder / _MARK).read_bytes()))["format"] == _FORMAT:
                self._mark |= mark
                return
        if folder.is_file() or (folder.is_dir() and any(folder.iterdir())):
            raise FileExistsError(f"{folder} is not a benchmark's folder and is not empty. Choose another.")

    def create(self) -> None:
        """Make the folder, if need be."""
        self.folder.mkdir(parents=True, exist_ok=True)
        write_whole(self.folder / _MARK, json.dumps(self._mark).encode())
        (self.folder / RUNS).mkdir(exist_ok=True)

    def keys(self) -> set[str]:
        """The runs that are stored."""
        return {path.stem for path in (self.folder / RUNS).glob("*.npz")}

    def write_pictures(self, pictures: dict[str, bytes]) -> list[Path]:
        """Save pictures by name, in place of those of the earlier tables."""
        for name in self._mark["pictures"]:
            (self.folder / Path(name).name).unlink(missing_ok=True)
        self._mark["pictures"] = list(pictures)
        self.create()
        for name, content in pictures.items():
            write_whole(self.folder / name, content)
        return [self.folder / name for name in pictures]

    def read(self, key: str) -> Result | None:
        """A run's result, or None if it is absent or damaged."""
        try:
            with self._path(key).open("rb") as file, np.load(file, allow_pickle=False) as stored:
                arrays = dict(stored)
            return Result(key, json.loads(arrays.pop("record").item()), arrays)
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
            return None

    def write(self, new: list[Result], everything: list[Result]) -> None:
        """Save each new result in one step, and the table of all so far."""
        self.create()
        for result in new:
            buffer = io.BytesIO()
            np.savez_compressed(buffer, record=json.dumps(result.record), **result.arrays)  # type: ignore[arg-type]
            write_whole(self._path(result.key), buffer.getvalue())
        self.write_table(RESULTS, as_table(everything))

    def write_table(self, name: str, table: pd.DataFrame) -> None:
        """Save a table as CSV. Text that a spreadsheet would run as a formula gets an apostrophe in front."""
        safe = table.map(
            lambda cell: f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell
        )
        write_whole(self.folder / name, safe.to_csv(index=False).encode())

    def _path(self, key: str) -> Path:
        return self.folder / RUNS / f"{key}.npz"
