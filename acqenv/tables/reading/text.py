"""Text files as rows of cells: decoding, and finding the separator."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

import chardet

from acqenv.problem.names import name_key
from acqenv.tables.reading.options import MAX_FILE_BYTES, ReadOptions, flag

Row = tuple[int, list[str]]  # the line on which it starts, and its cells

_SAMPLE_LINES = 300
_NAME_AND_VALUE = re.compile(r"[^:,;|\t]*[^\W\d][^:,;|\t]*:\s[^:]+")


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
        era = chardet.EncodingEra.MODERN_WEB
        encoding = chardet.detect(content, encoding_era=era, max_bytes=MAX_FILE_BYTES, prefer_superset=False)[
            "encoding"
        ]
        if encoding is None:
            raise ValueError(f"The file is binary data, not a table. If it is text, give its {flag('encoding')}.")
        if not encoding.lower().startswith(("ascii", "utf-8")):
            notices.append(f"The file was read as {encoding.lower()}. If its text looks wrong, set {flag('encoding')}.")
    try:
        for line in io.TextIOWrapper(io.BytesIO(content), encoding, newline=""):
            if "\0" in line:
                raise UnicodeError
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
    return _split_lines(chain(sample, lines), separator, skipped + 1), separator


def _split_lines(lines: Iterable[str], separator: str, first: int = 1) -> Iterator[Row]:
    """Split with the csv module, refusing quotes that swallow whole rows."""
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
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
    keys, sample = {name_key(hint) for hint in hints}, list(filter(str.strip, sample))
    if sum(bool(_NAME_AND_VALUE.fullmatch(line)) for line in sample) > 0.75 * len(sample):
        return ":"
    scores: dict[str, tuple[float, ...]] = {}
    for separator in "\t;|, ":  # of equals the first wins, as commas and spaces also occur inside cells
        rows = []
        for line in sample:
            try:
                rows += [cells for _, cells in _split_lines([line], separator)]
            except ValueError:
                continue
        widths = Counter(len(cells) for cells in rows if len(cells) > 1)
        share = max(widths.values(), default=0) / max(len(rows), 1)
        if separator == " ":
            glued = sum(any(cell.endswith((",", ";", "|")) for cell in cells) for cells in rows)
            if share < 0.5 or scores["\t"][1] >= 0.5 or glued > len(rows) / 2 or share <= max(scores.values())[1]:
                continue
        named = any(name_key(cell) in keys for cells in rows[:30] if len(cells) > 1 for cell in cells)
        scores[separator] = (named and share >= 0.25, share)
    best = max(scores, key=scores.__getitem__)
    return best if scores[best][1] >= 0.25 else ","
