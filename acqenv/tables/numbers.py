"""Numbers as people write them: decimal commas, thousands marks, currency and percent signs."""

from __future__ import annotations

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

# ISO codes are spelled out: any three capitals would turn a code such as "ABC12" into a number.
_CURRENCY = (
    r"(?:(?:US|CA|AU|NZ|HK|[ACR])?\p{Sc}|USD|EUR|GBP|CAD|AUD|CHF|JPY|CNY|INR|SEK|NOK|DKK|PLN|CZK|BRL|kr\.?|Fr\.|zł|Kč)"
)
_SPACES = r"[ \x{a0}\x{202f}\x{2009}]"
_GAP = r"[ '\x{2019}\x{a0}\x{202f}\x{2009}]"
_PLAIN = r"^[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?$"
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_AMBIGUOUS = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"


class Readings(NamedTuple):
    """A column's cells as numbers, NaN where they are none. Only cells such as ``1,234`` differ between the two."""

    point: np.ndarray  # if the decimal mark is a point
    comma: np.ndarray
    marks: frozenset[str]  # the decimal marks that unambiguous cells show

    @property
    def ambiguous(self) -> np.ndarray:
        """Which cells depend on the decimal mark."""
        return (self.point != self.comma) & ~np.isnan(self.point)


def exact(number: float) -> str:
    """Write a number whose value is certain so that :func:`read_numbers` cannot mistake it."""
    text = str(int(number)) if number.is_integer() and abs(number) < 1e15 else repr(number)
    return f"{text}0" if re.match(_AMBIGUOUS, text) else text


def read_numbers(cells: pa.Array) -> Readings:
    """Read trimmed text cells under both conventions."""
    plain = _matches(cells, _PLAIN)
    percent, others = np.zeros(len(cells), dtype=bool), ~plain & _matches(cells, r"\p{Nd}")
    if others.any():
        percent = _matches(cells, "%$")
        cells = _strip_symbols(cells)
        plain = _matches(cells, _PLAIN)
    point, ambiguous = _cast(cells, plain), _matches(cells, _AMBIGUOUS)
    comma = np.where(ambiguous, np.nan, point)
    if others.any():
        point = np.fmin(point, _read_grouped(cells, decimal=".", thousands=","))
    if others.any() or ambiguous.any():
        comma = np.fmin(comma, _read_grouped(cells, decimal=",", thousands="."))

    has_mark = _matches(cells, "[.,]") & ~ambiguous
    by_point = has_mark & ~np.isnan(point)
    by_comma = has_mark & np.isnan(point) & ~np.isnan(comma)
    marks = frozenset(mark for mark, shown in ((".", by_point), (",", by_comma)) if shown.any())
    point, comma = np.where(np.isnan(point), comma, point), np.where(np.isnan(comma), point, comma)
    scale = np.where(percent, 100.0, 1.0)
    return Readings(point / scale, comma / scale, marks)


def read_number(text: str) -> float:
    """One number, or NaN if the text is none or is ambiguous."""
    readings = read_numbers(pa.array([text.strip()]))
    return np.nan if readings.ambiguous[0] else float(readings.point[0])


def _strip_symbols(cells: pa.Array) -> pa.Array:
    """Remove what surrounds the digits."""
    if _matches(cells, r"[\x{ff01}-\x{ff5e}]").any():  # full-width forms; in general NFKC would turn 10² into 102
        cells = pa.array([text.translate(_FULL_WIDTH) for text in cells.to_pylist()], pa.string())
    for pattern, replacement in (
        (r"^[\x{2212}\x{2013}]", "-"),
        (r"^\((.*)\)$", r"-\1"),  # accountants' negatives
        (r"^(?:'|=\")([^\"]*)\"?$", r"\1"),  # spreadsheets' ways to keep a number as text
        (rf"^([+-]?){_CURRENCY}{_SPACES}*", r"\1"),
        (rf"{_SPACES}*(?:{_CURRENCY}|%)$", ""),
        (r"(\d)[.,]-$", r"\1"),  # a whole price, as in "12,-"
    ):
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    return cells


def _read_grouped(cells: pa.Array, decimal: str, thousands: str) -> np.ndarray:
    point, mark = re.escape(decimal), re.escape(thousands)
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:(?:{mark}|{_GAP})\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}})"  # the last is Indian
    valid = _matches(cells, rf"^[+-]?(?:{whole}(?:{point}\d*)?|{point}\d+)(?:[eE][+-]?\d+)?$")
    bare = pc.replace_substring(pc.replace_substring_regex(cells, rf"{mark}|{_GAP}", ""), decimal, ".")
    return _cast(bare, valid & _matches(bare, _PLAIN))


def _matches(cells: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(cells, pattern).to_numpy(zero_copy_only=False)


def _cast(cells: pa.Array, valid: np.ndarray) -> np.ndarray:
    numbers = np.full(len(cells), np.nan)
    numbers[valid] = pc.cast(pc.utf8_ltrim(cells.filter(valid), "+"), pa.float64()).to_numpy()
    return np.where(np.isinf(numbers), np.nan, numbers)
