"""Argument checks whose messages name the argument, what is allowed and what arrived."""

from __future__ import annotations

import difflib
import math
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any


def suggest(name: object, options: Iterable[object]) -> str:
    """A sentence naming the closest option, with a leading space, or nothing."""
    by_lower = {str(option).lower(): option for option in options}
    close = difflib.get_close_matches(str(name).lower(), by_lower, n=1)
    return f" Did you mean {by_lower[close[0]]!r}?" if close else ""


def listing(names: Iterable[object], most: int = 12) -> str:
    """Quoted names, cut short when there are many."""
    quoted = [repr(name) for name in names]
    return ", ".join(quoted[:most]) + (f" and {len(quoted) - most} more" if len(quoted) > most else "")


def check_choice(argument: str, value: Any, options: Iterable[Any]) -> None:
    """Raise unless `value` is one of `options`."""
    options = list(options)
    if not any(isinstance(value, type(option)) and value == option for option in options):
        raise ValueError(f"{argument} must be one of {listing(options, 30)}; got {value!r}.{suggest(value, options)}")


def check_number(argument: str, value: Any, *, high: float = math.inf) -> float:
    """Return `value` as a float if it is finite and from 0 to `high`."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= high or math.isinf(value):
        allowed = "a finite number of at least 0" if math.isinf(high) else f"a number from 0 to {high:g}"
        raise ValueError(f"{argument} must be {allowed}; got {value!r}.")
    return float(value)


def check_count(argument: str, value: Any, *, low: int = 1) -> int:
    """Return `value` as an int if it is a whole number of at least `low`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < low:
        raise ValueError(f"{argument} must be a whole number of at least {low}; got {value!r}.")
    return int(value)


def as_tuple(value: Any) -> tuple[Any, ...]:
    """One value or several, as several."""
    return tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)


def printable(text: object) -> str:
    """Users' text with its control characters spelled out, so that it cannot steer a terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(text))
