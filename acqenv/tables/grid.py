"""From rows of cells to named columns: title rows, the header, ragged rows and footers."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice, zip_longest
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from acqenv.checks import listing
from acqenv.problem.names import name_key
from acqenv.tables.cells import MARKERS, trimmed
from acqenv.tables.numbers import read_numbers
from acqenv.tables.options import ReadOptions, check_size, flag
from acqenv.tables.text import Row

_HEAD_ROWS = 200
_MOST_TITLE_ROWS = 30
_CHUNK_CELLS = 200_000  # only this many cells are Python strings at any time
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
    start = 0 if options.skip_rows is not None else _find_start(head, keys)
    if start:
        notices.append(
            f"The table starts on line {head[start][0]}; what is above was skipped. "
            f"To change that, set {flag('skip_rows')}."
        )
    first, body = head[start][1], head[start + 1 :]
    check_size(columns=len(first))
    has_header = options.header
    if has_header is None and not (has_header := _is_header(first, [cells for _, cells in body], keys)):
        notices.append(
            f"Line {head[start][0]} looks like data, so the columns are called column1, column2 and so on. "
            f"If it is a header, set {flag('header')}."
        )
    if not has_header:
        body = head[start:]
        first = [""] * max(len(cells) for _, cells in body)
    elif (
        separator in (" ", "\t")
        and body
        and all(len(cells) == len(first) + 1 and cells[-1].strip() for _, cells in body)
    ):
        first = ["", *first]  # R writes no name above its row names
    grid = _collect([" ".join(name.split()) for name in first], chain(body, rows), separator, notices)
    return _drop_extras(grid, bool(has_header), notices)


def _find_start(head: list[Row], keys: set[str]) -> int:
    """The first row that holds an expected name, or else the first that is about as full as the table."""
    filled = [sum(map(bool, map(str.strip, cells))) for _, cells in head]
    full = sorted(filled)[(len(filled) - 1) * 3 // 4]
    candidates = [
        index
        for index, (_, cells) in enumerate(head[:_MOST_TITLE_ROWS])
        if filled[index] > full / 2
        and not (cells[0].startswith("# ") and index + 1 < len(head) and len(cells) != len(head[-1][1]))
    ]
    if not candidates:
        return 0
    hinted = [index for index in candidates if keys & set(map(name_key, head[index][1]))]
    if hinted:
        return max(hinted, key=lambda index: len(keys & set(map(name_key, head[index][1]))))
    # A sparse first row of data must not be mistaken for a title.
    rows, first = [cells for _, cells in head], candidates[0]
    headed = _is_header(rows[first], rows[first + 1 :], keys)
    for index, cells in enumerate(rows[:first]):
        if _mostly_numbers(cells) or (not headed and _fits_columns(cells, rows[first:])):
            return index
    return first


def _are_numbers(cells: Sequence[str]) -> np.ndarray:
    """For each cell that is not a marker of missingness, whether it is a number."""
    present = [cell for cell in map(str.strip, cells) if cell.casefold() not in MARKERS]
    return ~np.isnan(read_numbers(pa.array(present, pa.string())).point)


def _mostly_numbers(cells: Sequence[str]) -> bool:
    numbers = _are_numbers(cells)
    return numbers.sum() > len(numbers) / 2


def _fits_columns(cells: list[str], body: list[list[str]]) -> bool:
    """Whether a row has a number, and has its numbers and its text where the rows of `body` have theirs."""
    pairs = [pair for pair in zip(cells, zip_longest(*body, fillvalue=""), strict=False) if pair[0].strip()]
    return _are_numbers(cells).any().item() and all(_mostly_numbers([a]) == _mostly_numbers(b) for a, b in pairs)


def _is_header(first: list[str], body: list[list[str]], keys: set[str]) -> bool:
    names = [cell.strip() for cell in first]
    counting = len(names) > 2 and names in ([str(i + base) for i in range(len(names))] for base in (0, 1))
    if not body or counting or keys & set(map(name_key, names)):
        return True
    pairs = list(zip(names, zip_longest(*body, fillvalue=""), strict=False))[:200]
    above_numbers = _are_numbers([name for name, column in pairs if _mostly_numbers(column)])
    recurs = [name_key(name) in set(map(name_key, column)) for name, column in pairs if name]
    # Years may head columns of numbers. Then the row is still text where data is not, or else recurs nowhere.
    if len(above_numbers):
        return bool((~above_numbers).mean() >= 0.5 or (not above_numbers.all() and not any(recurs)))
    return sum(recurs) < len(recurs) / 2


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


def _drop_extras(grid: Grid, has_header: bool, notices: list[str]) -> Grid:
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
            notices.append(
                f"The header is repeated on line {listing(grid.lines[repeats].tolist(), 5)}, which was skipped."
            )
        keep[repeats] = False
    for row in reversed(range(max(1, len(keep) - 10), len(keep))):
        label = columns[0][row].as_py()
        is_note = len(used) > 1 and sum(filled[index][row] for index in used) == 1 and " " in label
        if not (is_note or _TOTAL.fullmatch(label)) or pc.sum(pc.equal(columns[0], label)).as_py() > 1:
            break
        notices.append(f"Line {grid.lines[row]} ({label[:40]!r}) looks like a note or a total, and was skipped.")
        keep[row] = False
    if not keep.any():
        raise ValueError("The table has a header but no rows.")
    return Grid(names, columns if keep.all() else [column.filter(keep) for column in columns], grid.lines[keep])
