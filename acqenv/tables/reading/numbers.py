"""Numbers as people write them: with decimal commas, thousands marks, units or bounds, or as durations."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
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
_UNIT = r"/?[\pL°‰]\S{0,15}(?: \pL+)?"
_PARTS = (
    rf"^(?P<bound><=?|>=?|≤|≥)?{_SPACES}*(?P<sign>[+-]?)(?P<before>{_CURRENCY})?{_SPACES}*"
    rf"(?P<digits>[+-]?[.,]?\d(?:[\d.,]|{_GAP}\d)*(?:[eE][+-]?\d+)?)(?P<plus>\+?){_SPACES}*"
    rf"(?:(?P<after>{_CURRENCY})|(?P<unit>%|{_UNIT}))?$"
)
_DURATION = r"^(?P<sign>-?)(?:(?P<d>\d+) days?,? )?(?P<h>\d+):(?P<m>[0-5]\d)(?::(?P<s>[0-5]\d(?:[.,]\d+)?))?$"
_SYMBOLS = {"EUR": "€", "GBP": "£", "JPY": "¥", "INR": "₹", "Fr.": "CHF", **dict.fromkeys(("USD", "CAD", "AUD"), "$")}
#: The unit of a duration.
SECONDS = "h:mm:ss"
_AMBIGUOUS = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"


class Readings(NamedTuple):
    """A column's cells as numbers, NaN where they are none. Only cells such as ``1,234`` differ between the two."""

    point: np.ndarray  # if the decimal mark is a point
    comma: np.ndarray
    marks: frozenset[str] = frozenset()  # the decimal marks that unambiguous cells show
    units: Mapping[int, str] = {}  # by position, for the cells that have one
    bounded: Sequence[int] = ()  # the positions of cells such as ``<5``

    @property
    def is_plain(self) -> np.ndarray:
        """Which cells are numbers that have no bound, and no unit but for a currency or a percent sign."""
        plain = ~np.isnan(self.point)
        plain[[*self.bounded, *(place for place, unit in self.units.items() if not is_symbol(unit))]] = False
        return plain

    @property
    def ambiguous(self) -> np.ndarray:
        """Which cells depend on the decimal mark."""
        return (self.point != self.comma) & ~np.isnan(self.point)


def exact(number: float) -> str:
    """Write a number whose value is certain so that :func:`read_numbers` cannot mistake it."""
    text = str(int(number)) if number.is_integer() and abs(number) < 1e15 else repr(number)
    return f"{text}0" if re.match(_AMBIGUOUS, text) else text


@lru_cache(maxsize=1024)
def is_symbol(unit: str) -> bool:
    """Whether a unit is a currency or the percent sign, which a spreadsheet adds to a number or drops."""
    return unit == "%" or bool(_matches(pa.array([unit]), f"^{_CURRENCY}$")[0])


def read_numbers(cells: pa.Array) -> Readings:
    """Read trimmed text cells under both conventions.

    A percentage is divided by 100, and a duration is in seconds. A cell such as ``<0.01``, ``>0.2`` or ``3+`` lies half
    of its last digit beyond its bound, so that the order is kept.
    """
    others = ~_matches(cells, _PLAIN)
    others[others] = _matches(cells.filter(others), r"\p{Nd}")
    if not others.any():
        return _read_digits(cells, grouped=False)
    places, dressed = np.flatnonzero(others), _normalised(cells.filter(others))
    parts = _extract(dressed, _PARTS)
    digits = pc.binary_join_element_wise(parts["sign"], parts["digits"], "")
    point, comma, marks, *_ = _read_digits(pc.replace_with_mask(cells, others, digits), grouped=True)
    text = {name: part.to_numpy(zero_copy_only=False) for name, part in parts.items() if name != "digits"}
    side = np.select([text["bound"] == "<", (text["bound"] == ">") | (text["plus"] == "+")], [-1, 1])
    for numbers in (point, comma):
        numbers[places[side != 0]] += side[side != 0] * _last_digit(numbers[places[side != 0]]) / 2
        numbers[places[text["unit"] == "%"]] /= 100
    spelled = (text["before"] + text["after"], text["unit"])
    units = np.array([_unit_key(*pair) for pair in zip(*spelled, strict=True)], dtype=object)
    seconds = _read_durations(dressed)
    timed = ~np.isnan(seconds)
    point[places[timed]], comma[places[timed]], units[timed] = seconds[timed], seconds[timed], SECONDS
    is_number = ~np.isnan(point[places])
    named, bounded = is_number & (units != ""), is_number & (text["bound"] + text["plus"] != "")
    return Readings(
        point, comma, marks, dict(zip(places[named].tolist(), units[named], strict=True)), places[bounded].tolist()
    )


def read_number(text: str) -> float:
    """One plain number, or NaN if the text is none or is ambiguous."""
    readings = read_numbers(pa.array([text.strip()]))
    return float(readings.point[0]) if readings.is_plain[0] and not readings.ambiguous[0] else np.nan


def _read_digits(cells: pa.Array, *, grouped: bool) -> Readings:
    point, ambiguous = _cast(cells, _matches(cells, _PLAIN)), _matches(cells, _AMBIGUOUS)
    comma = np.where(ambiguous, np.nan, point)
    if grouped:
        point = np.fmin(point, _read_grouped(cells, decimal=".", thousands=","))
    if grouped or ambiguous.any():
        comma = np.fmin(comma, _read_grouped(cells, decimal=",", thousands="."))
    has_mark = _matches(cells, "[.,]") & ~ambiguous
    by_point, by_comma = has_mark & ~np.isnan(point), has_mark & np.isnan(point) & ~np.isnan(comma)
    marks = frozenset(mark for mark, shown in ((".", by_point), (",", by_comma)) if shown.any())
    return Readings(np.where(np.isnan(point), comma, point), np.where(np.isnan(comma), point, comma), marks)


def _read_durations(cells: pa.Array) -> np.ndarray:
    parts = _extract(cells, _DURATION)
    texts = (pc.replace_substring(parts[name], ",", ".") for name in "dhms")
    days, hours, minutes, seconds = (_cast(text, _matches(text, _PLAIN)) for text in texts)
    total = 86400 * np.nan_to_num(days) + 3600 * hours + 60 * minutes + np.nan_to_num(seconds)
    return np.where(_matches(parts["sign"], "-"), -total, total)


def _last_digit(numbers: np.ndarray) -> np.ndarray:
    """The worth of each number's last decimal, or 1 for a whole number."""
    return np.array([10.0 ** -len(np.format_float_positional(number).partition(".")[2]) for number in numbers])


@lru_cache(maxsize=1024)
def _unit_key(currency: str, unit: str) -> str:
    """What the spellings of a unit have in common: "Years" and "year", or "US$" and "USD"."""
    if currency:
        return "$" if currency.endswith("$") else _SYMBOLS.get(currency, currency)
    return re.sub(r"(?<=[a-z]{2})s$", "", unit.casefold().rstrip("."))


def _normalised(cells: pa.Array) -> pa.Array:
    if _matches(cells, r"[\x{ff01}-\x{ff5e}]").any():  # full-width forms; in general NFKC would turn 10² into 102
        cells = pa.array([text.translate(_FULL_WIDTH) for text in cells.to_pylist()], pa.string())
    for pattern, replacement in (
        (r"^[\x{2212}\x{2013}]", "-"),
        (r"^\((.*)\)$", r"-\1"),  # accountants' negatives
        (r"^(?:'|=\")([^\"]*)\"?$", r"\1"),  # spreadsheets' ways to keep a number as text
        (r"(\d)[.,]-(\D*)$", r"\1\2"),  # a whole price, as in "12,-"
        (r"(\d) or more", r"\1+"),
    ):
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    return cells


def _extract(cells: pa.Array, pattern: str) -> dict[str, pa.Array]:
    """Each named group of the pattern, which is empty where a cell does not match."""
    found = pc.extract_regex(cells, pattern)
    return {field.name: part.fill_null("") for field, part in zip(found.type, found.flatten(), strict=True)}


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
