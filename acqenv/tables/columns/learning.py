"""Learn from some rows whether a column holds numbers or labels, and how they are written."""

from __future__ import annotations

import dataclasses
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow.compute as pc

from acqenv.checks import listing
from acqenv.problem.names import label_key, name_key
from acqenv.problem.notation import Notation
from acqenv.problem.records import NO_RESULT
from acqenv.tables.columns.codes import missing_codes
from acqenv.tables.columns.dates import are_dates, find_form
from acqenv.tables.columns.values import numbers_of
from acqenv.tables.reading.cells import ALWAYS_MISSING, MARKERS, SPREADSHEET_ERROR, USUALLY_MISSING, plain
from acqenv.tables.reading.numbers import SECONDS, is_symbol
from acqenv.tables.reading.options import flag, guessed
from acqenv.tables.reading.table import Table

UNTICKED = "(not ticked)"
_FEW = 12  # so few different values may well be categories
_TICKS = frozenset({"x", "✓", "✔", "checked", "ticked", "selected"})
_CODE_NAME = re.compile(r"(?i:(^|[\W_])(zip|zipcode|zip5|postcode|plz|fips)|\w[\W_](code|id))$|[a-z]Code$")
_PADDED, _LONG = r"^0\d+(\.\d+)?$", r"^\d{16,}$"  # as numbers, these would lose digits


@dataclass
class Column:
    """A typed column: a float or a label for each of its distinct cells, with NaN or None where it is missing."""

    values: np.ndarray
    notation: Notation
    notices: list[str]


class ColumnLearner:
    """Looks at one column's `rows`, and at no others. Without `guesses`, a number is always taken at its word."""

    def __init__(self, table: Table, name: str, rows: Any = slice(None), *, guesses: bool = True) -> None:
        self.table, self.name, self.cells, self._guesses = table, name, table.cells(name), guesses
        self._counts, self._declared = self.cells.counts(rows), table.declared(name)
        self._notices: list[str] = []
        own, given = self._declared.notation, Notation.of_missing(table.options.na_values)
        self._notation = dataclasses.replace(own, missing=own.missing + given.missing, codes=given.codes)
        words = self.cells.words.items()
        self._absent = self.cells.where(code for code, word in words if self._may_be_missing(word))
        self._absent |= self._notation.is_code(self.cells.readings.point)
        self._present = (self._counts > 0) & ~self._absent
        self._unit = self._usual_unit()
        foreign = (code for code, unit in self.cells.readings.units.items() if unit != self._unit)
        self._stray = self._present & (~self.cells.is_number | self.cells.where(foreign))

    def column(self, kind: str | None = None, *, real: Collection[str] = ()) -> Column:
        """As "numbers", "dates" or "labels", or else as what it seems to be. `real` are markers that are labels."""
        if (kind := kind or self._kind()) == "dates":
            form = find_form(self.table, self.cells, np.flatnonzero(self._present), self._notation.date_format)
            self._learn(date_format=form)
            return Column(numbers_of(self.cells, self._notation, None)[0], self._notation, self._notices)
        self._learn(date_format=None)
        return Column(self._numbers() if kind == "numbers" else self._labels(real), self._notation, self._notices)

    @property
    def holds_dates(self) -> bool:
        """Whether it is declared to, or is written so."""
        some = self.cells.written(np.flatnonzero(self._present)[:50])
        return bool(some) and (self._declared.kind == "dates" or (self.share_of_numbers < 0.5 and are_dates(some)))

    @property
    def share_of_numbers(self) -> float:
        """Among the cells that are not missing."""
        return 1 - self._counts[self._stray].sum() / max(self._counts[self._present].sum(), 1)

    def _may_be_missing(self, word: str) -> bool:
        key = word.casefold()
        return key in MARKERS or key in self._notation.missing or bool(SPREADSHEET_ERROR.fullmatch(word))

    def _usual_unit(self) -> str | None:
        """The commonest unit, unless so few cells have it that they are more likely mistakes."""
        units: Counter[str] = Counter()
        for code, unit in self.cells.readings.units.items():
            units[unit] += int(self._counts[code] * self._present[code])
        if not (units := +units):
            return None
        unit, n = units.most_common(1)[0]
        is_named = unit in re.split(r"[\s()\[\]]", name_key(self.name))
        return unit if is_symbol(unit) or is_named or n >= 0.2 * self._counts[self._present].sum() else None

    def _kind(self) -> str:
        cells, counts, stray = self.cells, self._counts, self._stray
        numbers = np.unique(cells.readings.point[self._present & ~stray])
        is_labelled = self._notation.aliases and dict(self._notation.aliases).keys() >= set(numbers.tolist())
        if self._declared.kind == "labels" or is_labelled or self._written_as(_LONG):
            return "labels"
        if self._declared.kind == "numbers":
            return "numbers"
        is_few, has_words = len(numbers) <= _FEW, not all(map(is_symbol, filter(None, [self._unit])))
        if not len(numbers) or (self._declared.kind == "text" and is_few):
            return "labels" if self._present.any() or len(cells.words) > 1 else "numbers"
        if has_words and self._unit != SECONDS and len(numbers) < 3:
            return "labels"
        padded, is_whole = self._written_as(_PADDED), not (numbers % 1).any()
        is_padded = padded and self._unit is None and (is_few or (is_whole and len(padded[0]) > 3))
        is_named = is_whole and _CODE_NAME.search(self.name)
        if self._guesses and len(numbers) > 2 and numbers[0] >= 0 and (is_named or is_padded):
            self._say("looks like codes, not quantities, and was read as categories", "numeric")
            return "labels"
        if stray.any():
            near_misses = counts[stray & cells.is_number].sum()  # such as "4a", or a number in another unit
            if is_few and (near_misses or counts[stray].max() >= 3) and is_whole:
                if self.share_of_numbers >= 0.5:
                    self._say(
                        f"has {self._some(stray)} beside a few numbers, so all were read as categories", "numeric"
                    )
                return "labels"
            kinds = len(set(cells.readings.units.values())) + (stray & ~cells.is_number).sum()
            least = 0.4 + 0.1 * (not near_misses) if len(numbers) > 2 * kinds else 0.8
            return "numbers" if self.share_of_numbers >= least else "labels"
        return "numbers"

    def _written_as(self, pattern: str) -> list[str]:
        if (texts := self.cells.texts) is None:
            return []
        return texts.filter(pc.and_(pc.match_substring_regex(texts, pattern), self._present)).to_pylist()

    def _numbers(self) -> np.ndarray:
        cells, table = self.cells, self.table
        aliases = tuple((text, number) for number, text in self._declared.notation.aliases)
        self._learn(decimal=table.decimal_mark(cells, self._notices), unit=self._unit, aliases=aliases)
        numbers = numbers_of(cells, self._notation, self._notation.decimal)[0]
        if self._unit is not None and not is_symbol(self._unit):
            what = "durations, in seconds" if self._unit == SECONDS else f"numbers in {self._unit!r}"
            self._say(f"was read as {what}", "categorical")
        if self._unit == "%" and (bare := self._present & ~cells.where(cells.readings.units) & (numbers > 1)).any():
            self._notices.append(
                f"The column {self.name!r} holds percentages, but also {table.places(cells, bare)}, which counts "
                "as that many times 100%. Add the percent sign where it is meant."
            )
        if (bounded := cells.where(cells.readings.bounded) & self._present).any():
            self._say(f"has bounds such as {self._some(bounded)}, each read as a number just beyond it", "categorical")
        if self._guesses and not self._notation.ranges:
            seen = self._present & ~np.isnan(numbers)
            kept = Notation.of_missing(table.options.not_missing).codes
            if codes := [code for code in missing_codes(numbers[seen], self._counts[seen]) if code not in kept]:
                self._learn(codes=(*self._notation.codes, *codes))
                self._notices.append(
                    f"The column {self.name!r} has {table.places(cells, np.isin(numbers, codes))}. That is a usual "
                    f"code for a missing value, and was read as one. If it is real, list it in {flag('not_missing')}."
                )
                self._absent |= np.isin(numbers, codes)
                numbers[np.isin(numbers, codes)] = np.nan
        return numbers

    def _labels(self, real: Collection[str]) -> np.ndarray:
        cells, is_declared = self.cells, self._declared.kind == "labels"
        labels: list[Any] = [" ".join(text.split()) for text in cells.written(range(len(cells)))]
        if cells.objects is not None:  # a DataFrame's own values keep their types
            labels = [
                own if is_declared or not isinstance(own, str) else text
                for own, text in zip(cells.objects, labels, strict=True)
            ]
        # Among text, "1" stays as it was written. A column of codes reads 1 and 1.0 alike, but not 2.1 and 2.10.
        is_plain, marked = cells.readings.is_plain, self._written_as(r"^\d+\.\d+$")
        is_exact = len(set(map(float, marked))) == len(marked) and not self._written_as(rf"{_PADDED}|\.\d*[1-9]0+$")
        if is_plain[self._present].all() and is_exact and (cells.objects is None or not is_declared):
            self._learn(decimal=self.table.decimal_mark(cells, self._notices))
            numbers = cells.readings.comma if self._notation.decimal == "," else cells.readings.point
            for code in np.flatnonzero(is_plain).tolist():
                labels[code] = int(labels[code]) if str(labels[code]).isdecimal() else plain(numbers[code])
        for code in np.flatnonzero(self._absent).tolist():
            if labels[code] is not None and self._is_missing(code, real):
                if code in cells.words and (key := cells.words[code].casefold()) not in ("", *self._notation.missing):
                    self._learn(missing=(*self._notation.missing, key))
                labels[code] = None
        self._learn(aliases=self._declared.notation.aliases)
        if named := dict(self._notation.aliases):
            labels = [named.get(label, label) for label in labels]
        elif self.table.source is not None and not is_declared:
            labels = self._merged(labels)
        seen = {label for label, n in zip(labels, self._counts.tolist(), strict=True) if n} - {None}
        if self.table.source is not None and seen and {str(label).casefold() for label in seen} <= {"true", "false"}:
            labels = [{"true": True, "false": False}.get(str(label).casefold(), label) for label in labels]
        blanks = [code for code, word in cells.words.items() if not word and self._counts[code]]
        if len(seen) == 1 and blanks:
            tick = name_key(next(iter(seen)))
            if tick in _TICKS or re.search(rf"(^|\W){re.escape(tick)}\W?$", name_key(self.name)):
                self._learn(blank=UNTICKED)
                labels = [UNTICKED if code in blanks else label for code, label in enumerate(labels)]
        return np.array([*labels, None], dtype=object)[:-1]

    def _is_missing(self, code: int, real: Collection[str]) -> bool:
        """Decide whether a marker among labels is a category, and say so unless it is beyond doubt."""
        word, is_file = self.cells.words.get(code), self.table.source is not None
        if word is None or (key := word.casefold()) in self._notation.missing:
            return True
        if key in real or key in {value.casefold() for value in self.table.options.not_missing}:
            return False
        if key != NO_RESULT and (self._declared.kind == "labels" or not is_file):
            return key in ALWAYS_MISSING if is_file else key not in MARKERS or (not key and self._declared.kind is None)
        if key in ALWAYS_MISSING or key not in MARKERS:
            return True
        others = self.cells.written(np.flatnonzero(self._stray)[:100])
        among_codes = key == "na" and others and all(re.fullmatch("[A-Z]{2,5}", other) for other in others)
        habit = key in self.table.markers or (key in USUALLY_MISSING and (key != "na" or not self.table.markers))
        missing, n = bool(not others or (habit and not among_codes and key != "none")), self.cells.counts()[code]
        if missing or key not in ("unknown", "none") or key in self.table.markers:
            what, option = ("missing", "not_missing") if missing else ("a category", "na_values")
            self._notices.append(guessed(f"{word!r} in {self.name!r} was read as {what} ({n} rows)", option))
        return missing

    def _merged(self, labels: list[Any]) -> list[Any]:
        """Give labels that differ only in case their most frequent spelling."""
        spellings: dict[Any, Counter[Any]] = {}
        fold = not self.table.options.match_case
        keys = [label_key(label, fold=fold) if isinstance(label, str) else label for label in labels]
        for key, label, count in zip(keys, labels, self._counts.tolist(), strict=True):
            spellings.setdefault(key, Counter())[label] += count
        if mixed := [found for found in spellings.values() if len(found) > 1]:
            what = f"In {self.name!r}, labels that differ only in case, such as {listing(mixed[0], 3)}, were merged"
            self._notices.append(guessed(what, "match_case"))
        return [spellings[key].most_common(1)[0][0] for key in keys]

    def _learn(self, **changes: Any) -> None:
        self._notation = dataclasses.replace(self._notation, **changes)

    def _some(self, chosen: np.ndarray) -> str:
        return listing((text[:30] for text in self.cells.written(np.flatnonzero(chosen))), 3)

    def _say(self, what: str, option: str) -> None:
        self._notices.append(f"The column {self.name!r} {what}. To change that, list it in {flag(option)}.")
