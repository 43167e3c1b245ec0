"""Text files as rows of cells: decoding, and finding the separator."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import charset_normalizer

from acqenv.problem.names import name_key
from acqenv.tables.options import ReadOptions, flag

Row = tuple[int, list[str]]  # the line on which it starts, and its cells

_SAMPLE_LINES = 300
# The usual encodings of each script. Among all that exist, Western text is too often taken for its neighbours'.
_ENCODINGS = "utf_8 utf_16 utf_16_le utf_16_be utf_32 cp1252 latin_1".split()
_ENCODINGS += "cp1251 koi8_r cp1253 cp1255 cp1256 cp874 gb2312 euc_kr euc_jp".split()


def width_of(start: bytes) -> int:
    """About how many columns a table has, from its first bytes alone."""
    lines = [line for line in start.replace(b"\0", b"").decode("latin-1").splitlines() if line.strip()]
    lines = lines[: max(len(lines) - 1, 1)][-5:]
    if not lines or lines[0].startswith(("@", "%")):
        return 0
    bare = [re.sub(r'"[^"]*"', "", line) for line in lines]
    most = max(min(line.count(separator) for line in bare) for separator in "\t;|,")
    return most + 1 if most else min(len(line.split()) for line in bare)


def read_lines(content: bytes, encoding: str | None, notices: list[str]) -> Iterator[str]:
    """The file's lines, decoded."""
    if encoding is None:
        found = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=1, preemptive_behaviour=False)
        # The library ranks by language, which a few names in a table do not show. Valid UTF-8 is no accident.
        best = min(found, key=lambda match: match.encoding != "utf_8" or str(match).isascii(), default=None)
        if (encoding := getattr(best, "encoding", "utf_8").replace("_", "-")) != "utf-8":
            notices.append(
                f"The file is not UTF-8, and was read as {encoding}. If its text looks wrong, set {flag('encoding')}."
            )
    try:
        for number, line in enumerate(io.TextIOWrapper(io.BytesIO(content), encoding, newline=""), 1):
            if "\0" in line:
                raise ValueError(
                    f"Line {number} holds binary data, so this is not a text table. "
                    f"If it is text, give its {flag('encoding')}."
                )
            yield line.strip("\ufeff\x1a")
    except UnicodeError as error:
        raise ValueError(
            f"The file is binary data, or text that is not {encoding}. Give its {flag('encoding')}."
        ) from error


def delimited_rows(lines: Iterator[str], options: ReadOptions, hints: Sequence[str]) -> tuple[Iterator[Row], str]:
    """The rows of a delimited file, and its separator. `hints` are column names to look for."""
    skipped = sum(1 for _ in islice(lines, options.skip_rows or 0))
    sample = list(islice(lines, _SAMPLE_LINES))
    separator = options.separator
    if sample and (declared := re.fullmatch(r'"?sep=(.)"?\s*', sample[0])):  # Excel's own hint
        separator, sample[0] = separator or declared[1], "\n"
    separator = separator or _find_separator(sample, hints)

    def all_lines() -> Iterator[str]:
        yield from sample
        yield from lines

    return split_lines(all_lines(), separator, first=skipped + 1), separator


def split_lines(
    lines: Iterable[str], separator: str, *, first: int = 1, quote: str = '"', escape: str | None = None
) -> Iterator[Row]:
    """Split with the csv module, refusing quotes that swallow whole rows."""
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, quotechar=quote, escapechar=escape, skipinitialspace=True)
    start = 0
    try:
        for cells in reader:
            if reader.line_num > start + 1 and separator != " ":
                inside = max(cell.count(separator) for cell in cells if "\n" in cell or "\r" in cell)
                if inside >= max(len(cells) - 1, 1) * (reader.line_num - start - 1):
                    raise csv.Error
            yield first + start, cells
            start = reader.line_num
    except csv.Error:
        raise ValueError(
            f"Line {first + start} opens a quote that is not closed, or has a cell of over "
            f"{csv.field_size_limit():,} characters."
        ) from None


def _find_separator(sample: list[str], hints: Sequence[str]) -> str:
    """The one that reveals a hinted name, and then the one that gives most lines the same number of cells."""
    keys = {name_key(hint) for hint in hints}
    scores: dict[str, tuple[float, ...]] = {}
    for separator in "\t;|, ":  # of equals the first wins, as commas and spaces also occur inside cells
        rows = []
        for line in filter(str.strip, sample):
            try:
                rows += [cells for _, cells in split_lines([line], separator)]
            except ValueError:
                continue
        widths = Counter(len(cells) for cells in rows if len(cells) > 1)
        share = max(widths.values(), default=0) / max(len(rows), 1)
        if separator == " ":
            glued = sum(any(cell.endswith((",", ";", "|")) for cell in cells) for cells in rows)
            if share < 0.5 or scores["\t"][1] >= 0.5 or glued > len(rows) / 2:
                continue
        named = any(name_key(cell) in keys for cells in rows[:30] if len(cells) > 1 for cell in cells)
        scores[separator] = (named and share >= 0.25, share)
    best = max(scores, key=scores.__getitem__)
    return best if scores[best][1] >= 0.25 else ","
