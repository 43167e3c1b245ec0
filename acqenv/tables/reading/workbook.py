"""Workbooks as rows of cells: .xlsx, .xls, .xlsb and .ods."""

from __future__ import annotations

import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from python_calamine import CalamineWorkbook, SheetVisibleEnum

from acqenv.checks import listing, suggest
from acqenv.problem.names import name_key
from acqenv.tables.reading.numbers import exact
from acqenv.tables.reading.options import ReadOptions, check_size, flag, parsing
from acqenv.tables.reading.text import Row

_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s(?:[^>]*\s)?r=["']([A-Z]+)(\d+)["'][^>]*(?<!/)>""")
# calamine gives a blank for a failed formula, so such cells are retyped as text.
_ERRORS_AS_TEXT = {b' t="e"': b' t="str"', b' office:string-value="" calcext:value-type="error"': b""}


def read_workbook(content: bytes, options: ReadOptions, hints: Sequence[str]) -> Iterator[Row]:
    """The rows of the chosen sheet, or of the only one that can be meant. A merged cell fills its range."""
    with parsing("workbook"):
        file = _checked(content) if content.startswith(b"PK") else io.BytesIO(content)
        sheet = _choose_sheet(CalamineWorkbook.from_filelike(file), options.sheet, hints)
    waiting, merged = sorted(sheet.merged_cell_ranges or (), reverse=True), list[tuple[int, int, int, Any]]()
    # iter_rows starts at the sheet's first row, as Excel's numbers do, but at its first column that is used.
    for row, cells in enumerate(sheet.iter_rows()):
        while waiting and waiting[-1][0][0] == row:
            (_, left), (bottom, right) = waiting.pop()
            if 0 <= (start := left - sheet.start[1]) < len(cells):
                merged.append((bottom, start, min(start + right - left + 1, len(cells)), cells[start]))
        merged = [one for one in merged if one[0] >= row]
        # A row with no number is a title, a note or a header, whose wide cells are one text over several columns.
        is_case = merged and any(isinstance(cell, int | float) for cell in cells) and sum(c != "" for c in cells) > 1
        for _, start, stop, value in merged:
            cells[start:stop] = [value, *[value if is_case else ""] * (stop - start - 1)]
        if row >= (options.skip_rows or 0):
            yield row + 1, [exact(cell) if isinstance(cell, float) else str(cell) for cell in cells]


def _checked(content: bytes) -> io.BytesIO:
    """A sheet is loaded as a full rectangle, so one cell in a far corner counts as much as a huge table."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive, zipfile.ZipFile(copy := io.BytesIO(), "w") as unpacked:
        check_size(size=sum(member.file_size for member in archive.infolist()), what="The unpacked workbook")
        for name in archive.namelist():
            rows = columns = 0
            with io.BufferedReader(archive.open(name)) as member, unpacked.open(name, "w") as own:  # type: ignore[type-var]
                while block := member.read(2**20) + member.read(member.peek().find(b">") + 1):  # whole tags
                    if name.endswith(".xml") and (cells := _FILLED_CELL.findall(block)):
                        letters = max({letters for letters, _ in cells}, key=lambda letters: (len(letters), letters))
                        columns = max(columns, sum((code - 64) * 26**i for i, code in enumerate(letters[::-1])))
                        rows = max(rows, *(int(row) for _, row in cells))
                        check_size(rows=rows, columns=columns, what="A sheet of the workbook")
                    for old, new in _ERRORS_AS_TEXT.items():
                        block = block.replace(old, new)
                    own.write(block)
    copy.seek(0)
    return copy


def _choose_sheet(book: CalamineWorkbook, wanted: str | None, hints: Sequence[str]) -> Any:
    names, keys = book.sheet_names, {name_key(hint) for hint in hints}
    if wanted is not None and wanted not in names:
        raise ValueError(f"The workbook has no sheet {wanted!r}, only {listing(names)}.{suggest(wanted, names)}")
    visible = [one.name for one in book.sheets_metadata if one.visible == SheetVisibleEnum.Visible]
    sheets = [sheet for sheet in map(book.get_sheet_by_name, [wanted] if wanted else visible) if sheet.height]
    if not sheets:
        raise ValueError("The sheet is empty." if wanted else "The workbook's visible sheets are empty.")
    hinted = [one for one in sheets if any(keys & set(map(name_key, row)) for row in islice(one.iter_rows(), 30))]
    if len(candidates := hinted or [sheet for sheet in sheets if sheet.width > 1] or sheets) > 1:
        raise ValueError(
            f"The workbook has several tables, on the sheets {listing(sheet.name for sheet in candidates)}. "
            f"Choose one with {flag('sheet')}."
        )
    return candidates[0]
