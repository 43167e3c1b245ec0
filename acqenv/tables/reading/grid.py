"""From rows of cells to named columns: ragged rows, repeated headers and footers."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from acqenv.checks import listing
from acqenv.problem.names import name_key
from acqenv.tables.reading.cells import trimmed
from acqenv.tables.reading.headers import count_header_rows, find_start, is_header, joined_names
from acqenv.tables.reading.numbers import read_numbers
from acqenv.tables.reading.options import ReadOptions, check_size, flag, guessed
from acqenv.tables.reading.text import Row

_HEAD_ROWS = 200
_LEAST_TERMS, _SURE_TERMS = 4, 30  # one sum of a few terms may be chance, unless its row has no label
_CHUNK_CELLS = 200_000  # only this many cells are Python strings at any time
_NOTE = re.compile(" |^```$")  # several words, or the end of a Markdown fence
_TOTAL = re.compile(r"(grand )?(total|totals|sum|summe|gesamt|average|mean):?", re.IGNORECASE)


class Grid(NamedTuple):
    """A table whose cells are still text."""

    names: list[str]
    columns: list[pa.Array]
    lines: np.ndarray  # where each row is in the file


def build_grid(
    rows: Iterator[Row], options: ReadOptions, hints: Sequence[str], separator: str | None, notices: list[str]
) -> Grid:
    """Find the table among `rows`. `hints` are names that its header is expected to hold."""
    rows = (row for row in rows if any(map(str.strip, row[1])))
    head = list(islice(rows, _HEAD_ROWS))
    if not head:
        raise ValueError("The file is empty.")
    keys = {name_key(hint) for hint in hints}
    start = 0 if options.skip_rows is not None else find_start(head, keys)
    if start:
        notices.append(guessed(f"The table starts on line {head[start][0]}; what is above was skipped", "skip_rows"))
    first, body = head[start][1], head[start + 1 :]
    check_size(columns=len(first))
    has_header = options.header
    if has_header is None and not (has_header := is_header(first, [cells for _, cells in body], keys)):
        what = f"Line {head[start][0]} looks like data, so the columns are called column1, column2 and so on"
        notices.append(guessed(what, "header"))
    if not has_header:
        body = head[start:]
        first = [""] * max(len(cells) for _, cells in body)
    elif separator in (" ", "\t") and body and all(len(row) == len(first) + 1 and row[-1].strip() for _, row in body):
        first = ["", *first]  # R writes no name above its row names
    elif (n_rows := options.header_rows or count_header_rows(first, [cells for _, cells in body])) > 1 and body:
        if options.header_rows is None:
            what = f"The header takes up {n_rows} rows, down to line {body[n_rows - 2][0]}"
            notices.append(guessed(what, "header_rows"))
        first, body = joined_names(first + [""] * (len(body[0][1]) - len(first)), body[0][1]), body[n_rows - 1 :]
    grid = _collect([" ".join(name.split()) for name in first], chain(body, rows), separator, notices)
    return _drop_extras(grid, bool(has_header), options.skip_footer, notices)


def _collect(names: list[str], rows: Iterator[Row], separator: str | None, notices: list[str]) -> Grid:
    width = len(names)
    chunks: list[list[pa.Array]] = [[] for _ in names]
    lines: list[int] = []
    short: list[int] = []
    while batch := list(islice(rows, max(1, _CHUNK_CELLS // width))):
        lines += [line for line, _ in batch]
        check_size(rows=len(lines), columns=width)
        short += [line for line, cells in batch if 1 < len(cells) < width]
        fitted = [cells if len(cells) == width else _fit(line, cells, width, notices) for line, cells in batch]
        for chunk, cells in zip(chunks, zip(*fitted, strict=True), strict=True):
            chunk.append(trimmed(pa.array(cells, pa.string())))
    if not lines:
        raise ValueError("The table has a header but no rows.")
    if short and separator == " ":
        raise ValueError(
            f"Line {short[0]} has fewer than {width} cells, and with spaces between cells there is no telling "
            f"which is missing. Write ? for a missing value, or set {flag('separator')}."
        )
    if short and names[-1]:
        notices.append(f"Line {listing(short, 5)} has fewer than {width} cells; the last ones count as missing.")
    columns = []
    while chunks:  # one at a time, so that the table is never in memory twice
        columns.append(pa.concat_arrays(chunks.pop(0)))
    return Grid(names, columns, np.array(lines))


def _fit(line: int, cells: list[str], width: int, notices: list[str]) -> list[str]:
    if not any(map(str.strip, cells[width:])):
        return cells[:width] + [""] * (width - len(cells))
    filled = [cell for cell in cells if cell.strip()]
    if len(filled) == width:
        notices.append(f"Line {line} has a doubled separator, which was ignored.")
        return filled
    raise ValueError(
        f"Line {line} has {len(cells)} cells, but the table has {width} columns. Put quotes around a cell that "
        f"holds the separator, or set {flag('separator')} or {flag('skip_rows')}."
    )


def _drop_extras(grid: Grid, has_header: bool, skip_footer: int | None, notices: list[str]) -> Grid:
    """Remove unnamed empty columns, repeats of the header, and notes or totals under the table."""
    filled = [pc.not_equal(column, "").to_numpy(zero_copy_only=False) for column in grid.columns]
    used = [index for index, name in enumerate(grid.names) if name or filled[index].any()]
    names, columns = [grid.names[index] for index in used], [grid.columns[index] for index in used]
    keep = np.ones(len(grid.lines), dtype=bool)
    if has_header:
        repeats = np.arange(len(keep))
        for name, column in zip(names, columns, strict=True):
            cells = pc.utf8_lower(column.take(repeats))
            repeats = repeats[pc.equal(cells, name.lower()).to_numpy(zero_copy_only=False)]
        if len(repeats):
            notices.append(f"The header's repeat on line {listing(grid.lines[repeats].tolist(), 5)} was skipped.")
        keep[repeats] = False
    keep[max(len(keep) - (skip_footer or 0), 0) :] = False
    for row in reversed(range(max(1, len(keep) - 10), len(keep))) if skip_footer is None else ():
        label = columns[0][row].as_py()
        is_note = len(used) > 1 and sum(filled[index][row] for index in used) == 1 and bool(_NOTE.search(label))
        is_note = is_note and not _is_like_those_above(columns[0], row)
        is_named = (is_note or _TOTAL.fullmatch(label)) and pc.sum(pc.equal(columns[0], label)).as_py() == 1
        if not is_named and not _holds_sums(columns, row):
            break
        what = f"Line {grid.lines[row]} {f'({label[:40]!r}) ' * bool(label)}looks like a note or a total"
        notices.append(guessed(f"{what}, and was skipped", "skip_footer"))
        keep[row] = False
    if not keep.any():
        raise ValueError("The table has a header but no rows.")
    return Grid(names, columns if keep.all() else [column.filter(keep) for column in columns], grid.lines[keep])


def _is_like_those_above(column: pa.Array, row: int) -> bool:
    """Whether a lone cell of several words is one more name in a column of names, as in a work list."""
    *above, own = (len(label.split()) for label in column[max(row - _HEAD_ROWS, 0) : row + 1].to_pylist())
    return bool(np.median(above) > 1) and own <= max(above) and ":" not in column[row].as_py()


def _holds_sums(columns: list[pa.Array], row: int) -> bool:
    """Whether a row's numbers are the sums of those above them, or their means beside at least one sum."""
    n_sums = 0
    for column in columns:
        if np.isnan(read_numbers(column[row : row + 1]).point[0]):
            continue
        readings, verdicts = read_numbers(column[: row + 1]), set()
        for above, last in (np.split(numbers, [row]) for numbers in (readings.point, readings.comma)):
            terms = above[~np.isnan(above)]
            if np.count_nonzero(terms) >= _LEAST_TERMS and np.isclose(terms.sum(), last[0], rtol=1e-3, atol=0):
                verdicts.add("sum")
            elif len(terms) and np.isclose(terms.mean(), last[0], rtol=1e-2):
                verdicts.add("mean")
        if not verdicts:
            return False
        n_sums += "sum" in verdicts
    return n_sums >= (2 if columns[0][row].as_py() and row < _SURE_TERMS else 1)
