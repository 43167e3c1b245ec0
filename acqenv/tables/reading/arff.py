"""ARFF files as rows of cells. SciPy's reader and liac-arff stop at the stray separators that Weka passes over."""

from __future__ import annotations

import re
from collections.abc import Iterator

from acqenv.problem.notation import Notation
from acqenv.tables.reading.table import Declared
from acqenv.tables.reading.text import Row

_TOKEN = r"""'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)"|([{}]|[^\s,%{}]+)|%.*"""
_SPACED_TOKEN = _TOKEN.replace(r"[^\s,%{}]+", r"[^\s,%{}][^,%{}]*")  # some writers leave out the quotes around spaces
_KINDS = {"{": "labels", "n": "numbers", "r": "numbers", "i": "numbers", "s": "text", "d": "dates"}  # by first letter
_DATE_CODES = {"yyyy": "%Y", "yy": "%y", "MMM": "%b", "MM": "%m", "dd": "%d", "HH": "%H", "mm": "%M", "ss": "%S"}


def is_arff(first_lines: list[str]) -> bool:
    """Whether the first line that is not a comment declares a relation."""
    return next(filter(None, map(_tokens, first_lines)), [""])[0].lower() in ("@relation", "@attribute")


def read_arff(lines: Iterator[str], notices: list[str]) -> tuple[Iterator[Row], list[Declared]]:
    """The rows, header first, and what is declared of each column."""
    numbered, names, declared = enumerate(lines, 1), list[str](), list[Declared]()
    for number, line in numbered:
        keyword, *rest = _tokens(line) or [""]
        if keyword.lower() == "@data":
            return _rows((number, names), numbered, notices), declared
        if keyword.lower() == "@attribute" and len(rest) > 1:
            form = re.sub("|".join(_DATE_CODES), lambda code: _DATE_CODES[code[0]], "".join(rest[2:3]).replace("'", ""))
            kind = _KINDS.get(rest[1][:1].lower())
            names.append(rest[0])
            declared.append(Declared(kind, Notation(date_format=form if kind == "dates" and form else None)))
    raise ValueError("The ARFF file has no @data line.")


def _tokens(line: str, pattern: str = _TOKEN) -> list[str]:
    found = (match[match.lastindex] for match in re.finditer(pattern, line) if match.lastindex)
    return [re.sub(r"\\(.)", r"\1", token) if "\\" in token else token for token in found]


def _rows(header: Row, lines: Iterator[tuple[int, str]], notices: list[str]) -> Iterator[Row]:
    yield header
    for number, line in lines:
        if not (cells := _tokens(line)):
            continue
        if len(cells) - 3 * (cells[-1] == "}") > len(header[1]):
            cells = _tokens(line, _SPACED_TOKEN)
        if cells[0] == "{":
            raise ValueError(f"Line {number} is in sparse ARFF form, which is not supported. Save it in dense form.")
        if cells[-1] == "}":
            cells = cells[:-3]
            notices += {"The rows' weights, such as {2}, were ignored: each row counts once."}.difference(notices)
        if len(cells) != len(header[1]):
            raise ValueError(
                f"Line {number} has {len(cells)} values for {len(header[1])} attributes. "
                "Put quotes around a value with a comma or a % in it, and write ? for a missing one."
            )
        yield number, cells
