"""What to ask a person about a value that was just typed, in words for one who knows nothing of the model."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

import numpy as np

from acqenv.problem.encoding import Feature
from acqenv.tables.columns.values import is_suspect
from acqenv.tables.reading.numbers import SECONDS
from agents.serving.stepping import read_answer

_TWO_WAYS = re.compile(r"(-?[1-9]\d{0,2})([.,])(\d{3})")
_MARGIN = 0.1  # of the usual range. Asking is cheap, so a number this far beyond it is in doubt.


class Query(NamedTuple):
    """A "doubt" may be confirmed, and a "value_error" has to be mended."""

    type: str
    msg: str


def query(feature: Feature, typed: Any) -> Query | None:
    """Nothing if the value can be taken as it is."""
    try:
        value = read_answer(feature, typed)
    except ValueError:
        value = None
    if feature.categories is not None:
        return Query("value_error", "Choose one of these.") if value is None and typed is not None else None
    notation, other = feature.notation, _other_reading(typed, value)
    if other is not None and not _is_unusual(feature, other):
        if value is None or _is_unusual(feature, value):
            return Query("value_error", f"If you mean {shown(feature, other)}, write {_beyond_doubt(other)}.")
        return Query(
            "doubt",
            f"This was read as {shown(feature, value)}. For {shown(feature, other)}, write {_beyond_doubt(other)}.",
        )
    if value is None and typed is not None and not (notation.is_tick_box and str(typed).strip() == "0"):
        kind = "a date" if notation.date_format else f"a number{f' in {notation.unit}' if notation.unit else ''}"
        return Query("value_error", f"Enter {kind}, such as {shown(feature, feature.median)}.")
    if value is not None and _is_unusual(feature, value):
        return Query("doubt", f"Is {shown(feature, value)} right? {usual(feature)}".strip())
    return None


def shown(feature: Feature, value: Any) -> str | None:
    """A value as the model has read it, written as it could be typed again."""
    notation = feature.notation
    if value is None or feature.categories is not None:
        return None if value is None else str(value)
    if notation.date_format:
        return str(np.datetime64(round((value - 1970) * 365.2425 * 86400), "s").astype("M8[D]"))
    if notation.unit == SECONDS:
        minutes, seconds = divmod(abs(value), 60)
        return f"{'-' * (value < 0)}{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:02.0f}"
    return (
        f"{100 * value:.10g}%"
        if notation.unit == "%"
        else f"{value:.10g}{f' {notation.unit}' if notation.unit else ''}"
    )


def usual(feature: Feature) -> str:
    """A sentence on the numbers to expect, or nothing."""
    if feature.notation.is_tick_box:
        return "Enter 1 for yes, or 0 for no."
    low, high = (shown(feature, end) for end in (feature.notation.low, feature.notation.high))
    return "" if low is None else f"Usually from {low} to {high}."


def _is_unusual(feature: Feature, number: float) -> bool:
    low, high = feature.notation.low, feature.notation.high
    is_beyond = low is not None and high is not None and max(low - number, number - high) > _MARGIN * (high - low)
    return is_beyond or bool(is_suspect(feature, np.array([number]))[0])


def _other_reading(typed: Any, value: float | None) -> float | None:
    """Of a text such as ``7,395``: the one that was not taken. A point in the page's own way of writing is plain."""
    if not isinstance(typed, str) or not (found := _TWO_WAYS.fullmatch(typed.strip())):
        return None
    small, large = float(f"{found[1]}.{found[3]}"), float(found[1] + found[3])
    return None if value == small and found[2] == "." else large if value == small else small


def _beyond_doubt(number: float) -> str:
    return f"{number:.0f}" if number.is_integer() else f"{number:.4f}"
