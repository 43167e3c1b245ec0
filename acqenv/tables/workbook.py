"""Workbooks as rows of cells: .xlsx, .xls, .xlsb and .ods."""

from __future__ import annotations

import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from python_calamine import CalamineWorkbook

from acqenv.checks import listing, suggest
from acqenv.problem.names import name_key
from acqenv.tables.numbers import exact
from acqenv.tables.options import ReadOptions, check_size, flag, parsing
from acqenv.tables.text import Row

_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s(?:[^>]*\s)?r=["']([A-Z]+)(\d+)["'][^>]*(?<!/)>""")


def read_workbook(content: bytes, options: ReadOptions, hints: Sequence[str]) -> Iterator[Row]:
    """The rows of the chosen sheet, or of the only one that can be meant."""
    with parsing("workbook"):
        if content.startswith(b"PK"):
            _check_unpacked_size(io.BytesIO(content))
        sheet = _choose_sheet(CalamineWorkbook.from_filelike(io.BytesIO(content)), options.sheet, hints)
    # iter_rows starts at the sheet's first row, so these are the numbers that Excel shows.
    for number, cells in islice(enumerate(sheet.iter_rows(), 1), options.skip_rows or 0, None):
        yield number, [exact(cell) if isinstance(cell, float) else str(cell) for cell in cells]


def _check_unpacked_size(file: io.BytesIO) -> None:
    """A sheet is loaded as a full rectangle, so one cell in a far corner counts as much as a huge table."""
    with zipfile.ZipFile(file) as archive:
        check_size(size=sum(member.file_size for member in archive.infolist()), what="The unpacked workbook")
        for name in archive.namelist():
            rows = columns = 0
            with archive.open(name) as member:
                tail = b""
                while name.endswith(".xml") and (block := member.read(2**20)):
                    if cells := _FILLED_CELL.findall(tail + block):
                        letters = max({letters for letters, _ in cells}, key=lambda letters: (len(letters), letters))
                        columns = max(columns, sum((code - 64) * 26**i for i, code in enumerate(letters[::-1])))
                        rows = max(rows, *(int(row) for _, row in cells))
                        check_size(rows=rows, columns=columns, what="A sheet of the workbook")
                    tail = block[-200:]


def _choose_sheet(book: CalamineWorkbook, wanted: str | None, hints: Sequence[str]) -> Any:
    names = book.sheet_names
    if wanted is not None:
        if wanted not in names:
            raise ValueError(f"The workbook has no sheet {wanted!r}, only {listing(names)}.{suggest(wanted, names)}")
        names = [wanted]
    sheets = [sheet for sheet in map(book.get_sheet_by_name, names) if sheet.height and sheet.width]
    if not sheets:
        raise ValueError("The sheet is empty." if wanted else "The workbook is empty.")
    keys = {name_key(hint) for hint in hints}
    hinted = [
        sheet
        for sheet in sheets
        if any(name_key(cell) in keys for row in islice(sheet.iter_rows(), 30) for cell in row)
    ]
    candidates = hinted or [sheet for sheet in sheets if sheet.width > 1] or sheets
    if len(candidates) > 1:
        raise ValueError(
            f"The workbook has several tables, on the sheets {listing(sheet.name for sheet in candidates)}. "
            f"Choose one with {flag('sheet')}."
        )
    return candidates[0]
