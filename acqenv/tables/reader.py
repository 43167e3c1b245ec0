"""The one reader of tables, for data and price files alike."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from acqenv.checks import listing
from acqenv.problem.names import name_key
from acqenv.tables.arff import is_arff, read_arff
from acqenv.tables.cells import ColumnParser, TextColumn, trimmed
from acqenv.tables.grid import Grid, build_grid
from acqenv.tables.options import ReadOptions, check_size
from acqenv.tables.text import delimited_rows, read_lines

_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Office file. Save it as .xlsx or CSV",
    b"\x1f\x8b": "compressed with gzip. Unpack it first",
    b"%PDF": "a PDF, not a table",
}


class Reading(NamedTuple):
    """A file's table, indexed by line number, and what the reader has to say about it."""

    frame: pd.DataFrame
    notices: list[str]


@contextmanager
def about(path: Path) -> Iterator[None]:
    """Put the file's name in front of any complaint."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error


def read_table(
    path: str | Path,
    options: ReadOptions,
    *,
    hints: Sequence[str] = (),
    labels: Mapping[str, Collection[str]] | None = None,
    unread: Collection[str] = (),
) -> Reading:
    """Read CSV, TSV, a whitespace table, xlsx, Parquet or ARFF. The content decides which, not the file's name.

    Parameters
    ----------
    hints : sequence of str
        Names that the header should hold, which help to find it.
    labels : mapping
        Columns that hold labels even if they look like numbers, each with the keys of labels known to be real.
    unread : collection of str
        Columns that will be dropped, so that their cells should raise no doubt.
    """
    path = Path(path).expanduser()
    if not path.is_file():
        raise FileNotFoundError(f"{path} is a folder, not a table." if path.is_dir() else f"There is no file {path}.")
    notices: list[str] = []
    with about(path):
        grid, separator, nominal = _read_grid(path, options, hints, notices)
        names = _distinct_names(grid, hints, notices)
        wanted = {name_key(name): real for name, real in (labels or {}).items()}
        wanted = {name_key(names[index]): () for index in nominal} | wanted
        parser, skipped = ColumnParser(options, grid.lines, separator, notices), set(map(name_key, unread))
        columns: dict[str, Any] = {}
        for name in names:
            cells = grid.columns.pop(0)
            if name_key(name) in skipped:
                columns[name] = np.full(len(cells), np.nan)
            elif cells.type != pa.string():
                columns[name] = cells.to_pandas().array
            else:
                columns[name] = column = TextColumn(name, cells, options)
                parser.learn(column)
        for name, column in columns.items():
            if isinstance(column, TextColumn):
                key = name_key(name)
                columns[name] = parser.values(column, labels=key in wanted, real=wanted.get(key, ()))
    return Reading(pd.DataFrame(columns, index=grid.lines, copy=False), notices)


def _read_grid(
    path: Path, options: ReadOptions, hints: Sequence[str], notices: list[str]
) -> tuple[Grid, str | None, list[int]]:
    """The cells, the separator if there is one, and the positions of columns declared to be labels."""
    check_size(size=path.stat().st_size, what="The file")
    with path.open("rb") as file:
        magic = file.read(8)
    for start, what in _OTHER_FORMATS.items():
        if magic.startswith(start):
            raise ValueError(f"The file is {what}.")
    if magic.startswith(b"PAR1\x15"):
        return _read_parquet(path), None, []
    if magic.startswith(b"PK\x03\x04"):
        from acqenv.tables.workbook import read_workbook

        return build_grid(read_workbook(path, options, hints), options, hints, None, notices), None, []
    with closing(read_lines(path, options.encoding, notices)) as source:
        first = list(islice(source, 1000))
        lines = chain(first, source)
        if is_arff(first):
            rows, nominal = read_arff(lines)
            return (
                build_grid(rows, dataclasses.replace(options, header=True, skip_rows=0), (), ",", notices),
                ",",
                nominal,
            )
        rows, separator = delimited_rows(lines, options, hints)
        return build_grid(rows, options, hints, separator, notices), separator, []


def _read_parquet(path: Path) -> Grid:
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            details = file.metadata
            size = sum(details.row_group(index).total_byte_size for index in range(details.num_row_groups))
            check_size(rows=details.num_rows, columns=details.num_columns, size=size)
            table = file.read()
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"The Parquet file is damaged ({error}).") from error
    names, columns = [], []
    for name, column in zip(table.column_names, table.columns, strict=True):
        kind = column.type
        if pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind):
            column = trimmed(column.cast(pa.string()).combine_chunks().fill_null(""))
        elif pa.types.is_decimal(kind):
            column = column.cast(pa.float64())
        if not name.startswith("__index_level_"):  # pandas' row labels
            names.append(" ".join(name.split()))
            columns.append(column)
    return Grid(names, columns, np.arange(1, table.num_rows + 1))


def _distinct_names(grid: Grid, hints: Sequence[str], notices: list[str]) -> list[str]:
    """Name the unnamed columns, and number those that repeat a name."""
    given = [name or f"column{position}" for position, name in enumerate(grid.names, 1)]
    names: dict[str, None] = {}
    for position, name in enumerate(given):
        new, count = name, 1
        while new in names or (new != name and new in given):
            new = f"{name}.{(count := count + 1)}"
        if new != name:
            differs = not grid.columns[position].equals(grid.columns[given.index(name)])
            if differs and name_key(name) in map(name_key, hints):
                raise ValueError(
                    f"Several different columns are called {listing([name])}. Rename all but the one you mean."
                )
            notices.append(f"Several columns are called {name!r}; number {position + 1} is now {new!r}.")
        names[new] = None
    return list(names)
