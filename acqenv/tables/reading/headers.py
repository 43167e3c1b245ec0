"""The top of a table: title rows, whether it has a header, and headers of several rows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest

import numpy as np
import pyarrow as pa

from acqenv.problem.names import name_key
from acqenv.tables.reading.cells import MARKERS, SPREADSHEET_ERROR
from acqenv.tables.reading.numbers import read_numbers
from acqenv.tables.reading.text import Row

_MOST_TITLE_ROWS = 30
_MOST_HEADER_ROWS = 4
_LEAST_BODY = 8


def find_start(head: list[Row], keys: set[str]) -> int:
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
    # Over a survey's tick boxes, the row of questions has more gaps than names.
    above = candidates[0] - 1
    if not hinted and above >= 0 and filled[above] > 1 and keys & set(map(name_key, head[above][1])):
        return above
    if hinted:
        return max(hinted, key=lambda index: len(keys & set(map(name_key, head[index][1]))))
    # A sparse first row of data must not be mistaken for a title.
    rows, first = [cells for _, cells in head], candidates[0]
    headed = is_header(rows[first], rows[first + 1 :], keys)
    for index, cells in enumerate(rows[:first]):
        if _mostly_numbers(cells) or (not headed and _fits_columns(cells, rows[first:])):
            return index
    return first


def _are_numbers(cells: Sequence[str]) -> np.ndarray:
    """For each cell that is not a marker of missingness, whether it is a number."""
    present = [cell for cell in map(str.strip, cells) if cell.casefold() not in MARKERS]
    return read_numbers(pa.array(present, pa.string())).is_plain


def _mostly_numbers(cells: Sequence[str]) -> bool:
    numbers = _are_numbers(cells)
    return numbers.sum() > len(numbers) / 2


def _fits_columns(cells: list[str], body: list[list[str]]) -> bool:
    """Whether a row has a number, and has its numbers and its text where the rows of `body` have theirs."""
    pairs = [pair for pair in zip(cells, zip_longest(*body, fillvalue=""), strict=False) if pair[0].strip()]
    return _are_numbers(cells).any().item() and all(_mostly_numbers([a]) == _mostly_numbers(b) for a, b in pairs)


def is_header(first: list[str], body: list[list[str]], keys: set[str]) -> bool:
    """Whether the first row names the columns. `keys` are those of names that are expected."""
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
    # A frequent label is no column's name, except in a tick box, which holds its name or nothing.
    labels = ((name_key(name), Counter(map(name_key, column))) for name, column in pairs if name)
    is_label = any(counts[name] >= 10 and set(counts) != {name, ""} for name, counts in labels)
    return sum(recurs) < len(recurs) / 2 and not is_label


def count_header_rows(first: list[str], body: list[list[str]]) -> int:
    """1, and one more for each row below `first` that describes the columns, as a survey's questions or units do."""
    for index, cells in enumerate(body[: _MOST_HEADER_ROWS - 1]):
        if any('"ImportId"' in cell for cell in cells):  # Qualtrics ends its header so
            return index + 2
    below, n = body[_MOST_HEADER_ROWS - 1 :], 1
    columns = [[cell.strip() for cell in cells if cell.strip()] for cells in zip_longest(*below, fillvalue="")][:200]
    while len(below) >= _LEAST_BODY and n < _MOST_HEADER_ROWS:
        verdicts = [_describes(cell.strip(), column) for cell, column in zip(body[n - 1], columns, strict=False)]
        has_gaps = not all(map(str.strip, first[1:])) or not all(map(str.strip, body[n - 1]))
        if False in verdicts or verdicts.count(True) < (1 if has_gaps and n == 1 else 2):
            break
        n += 1
    return n


def _describes(cell: str, column: list[str]) -> bool | None:
    """Whether a cell is unlike the column's values, or None if it cannot be told."""
    values = set(map(name_key, column))
    if cell.casefold() in MARKERS or len(values) < 2:
        return None
    if SPREADSHEET_ERROR.fullmatch(cell) or name_key(cell) in values:
        return False
    if _mostly_numbers(column[:50]):
        return bool(np.isnan(read_numbers(pa.array([cell], pa.string())).point[0]))
    return True if len(values) <= len(column) / 4 else None


def joined_names(first: list[str], second: list[str]) -> list[str]:
    """A question that spans several columns is named once, so each of those gets "question: option"."""
    names, question = [], ""
    for name, following, option in zip(first, [*first[1:], "-"], [*second, *[""] * len(first)], strict=False):
        question, option = name.strip() or question, option.strip()
        spans = not name.strip() or not following.strip()
        names.append(": ".join(filter(None, (question, option))) if option and spans else name)
    return names
