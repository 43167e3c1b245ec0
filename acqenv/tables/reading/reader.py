"""The one reader of tables, for data and price files alike."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from acqenv.problem.names import name_key
from acqenv.tables.reading.arff import is_arff, read_arff
from acqenv.tables.reading.grid import build_grid
from acqenv.tables.reading.options import ReadOptions
from acqenv.tables.reading.table import Declared, Table
from acqenv.tables.reading.text import delimited_rows, read_lines
from acqenv.tables.reading.typed_files import read_parquet, read_statistics, statistics_format
from acqenv.tables.reading.unpacking import read_bytes

_PARQUET, _WORKBOOKS = b"PAR1\x15", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@contextmanager
def about(path: Path) -> Iterator[None]:
    """Put the file's name in front of any complaint."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{path}: {' '.join(str(error).splitlines())}") from error


def open_table(path: str | Path, options: ReadOptions, hints: Sequence[str] = ()) -> Table:
    """A file's cells. The content decides the format, not the file's name. `hints` are names to find the header by."""
    path, notices, separator = Path(path).expanduser(), list[str](), None
    if not path.is_file():
        raise FileNotFoundError(f"{path} is a folder, not a table." if path.is_dir() else f"There is no file {path}.")
    with about(path):
        content = read_bytes(path, options.sheet, _is_text)
        if content.startswith(b"%PDF"):
            raise ValueError("The file is a PDF, not a table.")
        if content.startswith(_PARQUET) or statistics_format(content):
            is_parquet = content.startswith(_PARQUET)
            names, columns, declared = read_parquet(content) if is_parquet else read_statistics(content, options)
            if not columns or not len(columns[0]):
                raise ValueError("The table has no rows.")
            names, lines = [" ".join(str(name).split()) for name in names], np.arange(1, len(columns[0]) + 1)
        else:
            rows, separator, declared = _rows(content, options, hints, notices)
            fixed = {"header": True, "header_rows": 1, "skip_rows": 0, "skip_footer": 0} if declared else {}
            names, texts, lines = build_grid(rows, dataclasses.replace(options, **fixed), hints, separator, notices)  # type: ignore[arg-type]
            columns = [pd.arrays.ArrowExtensionArray(text) for text in texts]
        names = _distinct_names(names, columns, hints, notices)
    frame = pd.DataFrame(dict(zip(names, columns, strict=True)), index=lines, copy=False)
    return Table(frame, options, notices, path.name, separator, dict(zip(names, declared, strict=False)))


def _is_text(start: bytes) -> bool:
    return not start.startswith((_PARQUET, b"%PDF", *_WORKBOOKS)) and statistics_format(start) is None


def _rows(
    content: bytes, options: ReadOptions, hints: Sequence[str], notices: list[str]
) -> tuple[Iterator[Any], str | None, list[Declared]]:
    """The rows of cells, the separator if there is one, and what is declared of each column, if anything."""
    if content.startswith(_WORKBOOKS):
        from acqenv.tables.reading.workbook import read_workbook

        return read_workbook(content, options, hints), None, []
    source = read_lines(content, options.encoding, notices)
    lines = chain(first := list(islice(source, 1000)), source)
    if is_arff(first):
        rows, declared = read_arff(lines, notices)
        return rows, ",", declared
    return *delimited_rows(lines, options, hints), []


def _distinct_names(written: list[str], columns: list[Any], hints: Sequence[str], notices: list[str]) -> list[str]:
    """Name the unnamed columns, and number those that repeat a name."""
    given = [name or f"column{position}" for position, name in enumerate(written, 1)]
    names: dict[str, None] = {}
    for position, name in enumerate(given):
        new, count = name, 1
        while new in names or (new != name and new in given):
            new = f"{name}.{(count := count + 1)}"
        if new != name:
            differs = not columns[position].equals(columns[given.index(name)])
            if differs and name_key(name) in map(name_key, hints):
                raise ValueError(f"Several different columns are called {name!r}. Rename all but the one you mean.")
            notices.append(f"Several columns are called {name!r}; number {position + 1} is now {new!r}.")
        names[new] = None
    return list(names)
