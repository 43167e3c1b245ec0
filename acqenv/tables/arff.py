"""ARFF files as rows of cells. SciPy's reader stops at the stray tabs and commas that published files have."""

from __future__ import annotations

import re
from collections.abc import Iterator

from acqenv.tables.table import Declared
from acqenv.tables.text import Row, split_lines

_ATTRIBUTE = re.compile(r"""@attribute\s+('(?:[^'\\]|\\.)*'|"[^"]*"|[^\s{]+)\s*(.*)""", re.IGNORECASE)
_KINDS = {"{": "labels", "n": "numbers", "r": "numbers", "i": "numbers", "s": "text"}  # by the type's first letter


def is_arff(first_lines: list[str]) -> bool:
    """Whether the first line that is not a comment declares a relation."""
    meaningful = (line.strip().lower() for line in first_lines if line.strip() and line.strip()[0] != "%")
    return next(meaningful, "").startswith(("@relation", "@attribute"))


def read_arff(lines: Iterator[str]) -> tuple[Iterator[Row], list[Declared]]:
    """The rows, header first, and what is declared of each column."""
    names: list[str] = []
    declared: list[Declared] = []
    for number, line in enumerate(lines, 1):
        if line.strip().lower().startswith("@data"):
            return _rows(names, lines, number), declared
        if attribute := _ATTRIBUTE.match(line.strip()):
            declared.append(Declared(_KINDS.get(attribute[2][:1].lower())))
            names.append(re.sub(r"\\(.)", r"\1", attribute[1].strip("'\"")))
    raise ValueError("The ARFF file has no @data line.")


def _rows(names: list[str], lines: Iterator[str], last_header_line: int) -> Iterator[Row]:
    yield last_header_line, names
    for number, line in enumerate(map(str.strip, lines), last_header_line + 1):
        if line.startswith("{"):
            raise ValueError(
                f"Line {number} is in sparse ARFF form, which is not supported. Save the file in dense form."
            )
        if not line.startswith("%"):
            quote = '"' if re.search(r'(^|,)\s*"', line) else "'"
            yield from split_lines([line], "\t" if "," not in line else ",", first=number, quote=quote, escape="\\")
