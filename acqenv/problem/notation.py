"""How a column's values were written in the training table. A model keeps this, and reads new values by it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np


@dataclass(frozen=True)
class Notation:
    """What training learned of one column. The defaults say nothing, as for a model that was saved without it."""

    missing: tuple[str, ...] = ()  # words for "missing", in lower case
    codes: tuple[float, ...] = ()  # numbers for "missing"
    decimal: str | None = None
    unit: str | None = None  # that of its numbers, such as "kg", "%" or "$"
    aliases: tuple[tuple[Any, Any], ...] = ()  # (what is written, the value that it stands for)
    blank: str | None = None  # the category of an empty cell, in a tick box
    other: str | None = None  # the category of every rare or new label, in a pooled column
    low: float | None = None  # the range of the training values
    high: float | None = None
    is_scale: bool = False  # they are a few whole numbers, so any beyond them is suspect
    ranges: tuple[tuple[float, float], ...] = ()  # of numbers that the training file itself declared missing
    date_format: str | None = None  # of a column of dates, each of which is read as a year with a fraction

    @property
    def is_tick_box(self) -> bool:
        """Whether the training rows had only 1 or a blank."""
        return self.low == self.high == 1

    def is_code(self, numbers: Any) -> np.ndarray:
        """Which numbers mean "missing". In a tick box, that is a 0."""
        found = np.equal(numbers, 0) & self.is_tick_box
        for low, high in (*self.ranges, *zip(self.codes, self.codes, strict=True)):
            found |= (numbers >= low) & (numbers <= high)
        return found

    @classmethod
    def of_missing(cls, values: Iterable[Any]) -> Self:
        """From a user's spellings of "missing"."""
        words, codes = tuple(dict.fromkeys(str(value).strip().casefold() for value in values)), []
        for word in words:
            try:
                codes.append(float(word.replace(",", ".")))
            except ValueError:
                continue
        return cls(words, tuple(code for code in codes if abs(code) < float("inf")))
