"""From a column of text to numbers or labels, with what is missing marked."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from acqenv.checks import listing
from acqenv.problem.names import label_key
from acqenv.tables.numbers import read_numbers
from acqenv.tables.options import ReadOptions, flag

_ALWAYS_MISSING = frozenset({"", "?"})
_USUALLY_MISSING = frozenset({"na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "\\n"})
#: Among numbers, all of these mean "missing". Among labels, any but the first two may be a real category.
MARKERS = _ALWAYS_MISSING | _USUALLY_MISSING | {"none", "nil", "missing", "unknown", "-", "--", "\u2013", "\u2014", "."}


def trimmed(cells: pa.Array) -> pa.Array:
    """Cells without the white space and zero-width characters around them."""
    return pc.utf8_trim_whitespace(pc.utf8_trim(cells, "\u200b\ufeff"))


def is_numeric(numbers: np.ndarray, others: Collection[Any]) -> bool:
    """Whether a column with these numbers, and these other cells, is numeric with some mistakes in it."""
    share = len(numbers) / max(len(numbers) + len(others), 1)
    return not len(others) or share >= 0.8 or (share >= 0.5 and len(np.unique(numbers)) > 2 * len(set(others)))


def stray_notice(name: str, rows: Sequence[Any], cells: Sequence[Any]) -> str:
    """Report cells that are not numbers in a numeric column."""
    shown = ", ".join(f"{str(cell)[:30]!r} in row {row}" for row, cell in zip(rows[:5], cells[:5], strict=True))
    more = f" and {len(rows) - 5} more" if len(rows) > 5 else ""
    return (
        f"The column {name!r} holds numbers, but also {shown}{more}, read as missing. "
        f"If its values are categories, list it in {flag('categorical')}."
    )


class TextColumn:
    """A column's cells, sorted into numbers, markers of missingness and other text."""

    def __init__(self, name: str, cells: pa.Array, options: ReadOptions) -> None:
        self.name = name
        encoded = cells.dictionary_encode()
        self.codes, self.texts = encoded.indices.to_numpy(), encoded.dictionary
        self.readings = read_numbers(self.texts)
        self.is_number = ~np.isnan(self.readings.point)
        self.words = {int(code): self.texts[code].as_py() for code in np.flatnonzero(~self.is_number)}
        declared = {value.casefold() for value in options.na_values}
        self.declared = [code for code, word in self.words.items() if word.casefold() in declared]
        self.markers = {code: word.casefold() for code, word in self.words.items() if word.casefold() in MARKERS}
        self.stray = ~self.is_number
        self.stray[[*self.markers, *self.declared]] = False
        numbers = self.readings.point[self.codes][self.is_number[self.codes]]
        self.numeric = is_numeric(numbers, self.codes[self.stray[self.codes]].tolist())


@dataclass
class ColumnParser:
    """Types the columns of one file. What one column shows of the file's habits settles doubts in another."""

    options: ReadOptions
    lines: np.ndarray
    separator: str | None
    notices: list[str]
    marks: set[str] = field(default_factory=set)
    markers: set[str] = field(default_factory=set)

    def learn(self, column: TextColumn) -> None:
        """Note a column's decimal mark and how it writes "missing"."""
        if column.numeric:
            self.marks |= column.readings.marks
        self.markers |= {word for word in column.markers.values() if column.numeric or word in _ALWAYS_MISSING}

    def values(self, column: TextColumn, *, labels: bool = False, real: Collection[str] = ()) -> Any:
        """The column as floats, or as a Categorical if it is text or `labels` asks. `real` are known label keys."""
        if column.numeric and not labels:
            if len(rows := np.flatnonzero(column.stray[column.codes])):
                cells = [column.words[code] for code in column.codes[rows].tolist()]
                self.notices.append(stray_notice(column.name, self.lines[rows].tolist(), cells))
            return self._numbers(column)[column.codes]
        return self._labels(column, real)

    def _numbers(self, column: TextColumn) -> np.ndarray:
        readings = column.readings
        numbers = readings.comma if readings.ambiguous.any() and self._decimal_mark(column) == "," else readings.point
        declared = read_numbers(pa.array(self.options.na_values, pa.string())).point
        return np.where(np.isin(numbers, declared), np.nan, numbers)

    def _decimal_mark(self, column: TextColumn) -> str:
        marks = column.readings.marks
        if len(marks) == 1 or self.options.decimal:
            return self.options.decimal or next(iter(marks))
        doubtful = column.texts.filter(column.readings.ambiguous).to_pylist()
        points_only = not any("," in text for text in doubtful)
        if points_only and "," not in self.marks and (self.marks or self.separator != ";"):
            return "."
        if len(self.marks) == 1:
            (mark,) = self.marks
            self.notices.append(
                f"In {column.name!r}, {doubtful[0]!r} was read with {mark!r} as the decimal mark, as in the other "
                f"columns. To change that, set {flag('decimal')}."
            )
            return mark
        line = self.lines[column.readings.ambiguous[column.codes].argmax()]
        raise ValueError(
            f"In the column {column.name!r}, {doubtful[0]!r} on line {line} may have a decimal mark or a thousands "
            f"mark. Set {flag('decimal')} to '.' or ','."
        )

    def _labels(self, column: TextColumn, real: Collection[str]) -> pd.Categorical:
        counts = np.bincount(column.codes, minlength=len(column.texts))
        labels: list[Any] = [" ".join(text.split()) for text in column.texts.to_pylist()]
        # Among text, "1" stays as it was written; a column of codes reads 1 and 1.0 alike.
        if column.numeric:
            for code in np.flatnonzero(column.is_number).tolist():
                labels[code] = None
            for code, number in enumerate(self._numbers(column).tolist()):
                if not np.isnan(number):
                    labels[code] = int(number) if number.is_integer() else number
        for code, label in enumerate(labels):
            if (
                label in self.options.na_values
                or code in column.declared
                or (code in column.markers and self._is_missing(column, code, real))
            ):
                labels[code] = None
        labels = self._merged(column.name, labels, counts)
        if (spelled := {str(label).casefold() for label in labels if label is not None}) and spelled <= {
            "true",
            "false",
        }:
            labels = [None if label is None else label.casefold() == "true" for label in labels]
        codes, categories = pd.factorize(np.array(labels, dtype=object))
        return pd.Categorical.from_codes(codes[column.codes], pd.Index(categories, dtype=object))

    def _is_missing(self, column: TextColumn, code: int, real: Collection[str]) -> bool:
        """Decide whether a marker among labels is a category, and say so unless it is beyond doubt."""
        word, key = column.words[code], column.markers[code]
        if key in real or key in {value.casefold() for value in self.options.not_missing}:
            return False
        if key in _ALWAYS_MISSING:
            return True
        others = [column.words[other] for other in np.flatnonzero(column.stray).tolist()]
        among_codes = key == "na" and others and all(re.fullmatch("[A-Z]{2,5}", other) for other in others)
        habit = key in self.markers or (key in _USUALLY_MISSING and (key != "na" or not self.markers))
        missing = bool(column.numeric or (habit and not among_codes and key != "none"))
        n = int((column.codes == code).sum())
        if missing:
            self.notices.append(
                f"{word!r} in {column.name!r} was read as missing ({n} rows). "
                f"If it is a category, list it in {flag('not_missing')}."
            )
        elif key not in ("unknown", "none") or key in self.markers:
            self.notices.append(
                f"{word!r} in {column.name!r} was read as a category ({n} rows). "
                f"If it means missing, list it in {flag('na_values')}."
            )
        return missing

    def _merged(self, name: str, labels: list[Any], counts: np.ndarray) -> list[Any]:
        """Give labels that differ only in case their most frequent spelling."""
        spellings: dict[Any, Counter[Any]] = {}
        keys = [
            label_key(label, fold=not self.options.match_case) if isinstance(label, str) else label for label in labels
        ]
        for key, label, count in zip(keys, labels, counts.tolist(), strict=True):
            spellings.setdefault(key, Counter())[label] += count
        if mixed := [found for found in spellings.values() if len(found) > 1]:
            self.notices.append(
                f"In {name!r}, labels that differ only in case, such as {listing(mixed[0], 3)}, were merged. "
                f"To keep them apart, set {flag('match_case')}."
            )
        return [spellings[key].most_common(1)[0][0] for key in keys]
