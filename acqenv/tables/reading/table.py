"""A table whose columns are not yet typed, from a file or from a DataFrame, with what its source declares."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from acqenv.checks import listing
from acqenv.problem.names import Names
from acqenv.problem.notation import Notation
from acqenv.tables.reading.cells import ALWAYS_MISSING, MARKERS, Cells
from acqenv.tables.reading.options import ReadOptions, check_size, flag, guessed


class Declared(NamedTuple):
    """What a file says about one of its columns, which wins over any guess."""

    kind: str | None = None  # "numbers", "labels", "text", "dates", or "index" for the rows' own names
    notation: Notation = Notation()  # its value labels, missing codes and form of date
    has_own_codes: bool = False  # its format declares missing codes, so those of another file do not apply


class _Texts(NamedTuple):
    """What one pass over the columns of text finds."""

    cells: dict[str, Cells]
    markers: set[str]
    marks: set[str]  # decimal marks


def as_frame(table: Any) -> Any:
    """A Polars or Arrow table as a pandas DataFrame. Anything else stays as it is. Whole numbers stay whole."""
    if isinstance(table, pd.DataFrame | pd.Series) or not hasattr(table, "__arrow_c_stream__"):
        return table
    own = table.to_arrow() if hasattr(table, "to_arrow") else table if hasattr(table, "to_pandas") else pa.table(table)
    for place, kind in enumerate(own.schema.types if isinstance(own, pa.Table) else ()):
        if pa.types.is_dictionary(kind):  # polars's codes are unsigned, which older pyarrows cannot convert
            signed = pa.dictionary(pa.int32(), kind.value_type, kind.ordered)
            own = own.set_column(place, own.column_names[place], own[place].cast(signed))
    return own.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}.get)


@dataclass(eq=False)
class Table:
    """A file's rows are indexed by their lines."""

    frame: pd.DataFrame
    options: ReadOptions = field(default_factory=ReadOptions)
    notices: list[str] = field(default_factory=list)  # on how it was read
    source: str | None = None  # the file's name
    separator: str | None = None
    declarations: dict[str, Declared] = field(default_factory=dict)
    unread: frozenset[str] = frozenset()  # columns that are of no interest, so should raise no doubt
    spares_memory: bool = False  # read a column of text twice, rather than keep them all
    is_computed: bool = False  # nobody wrote its numbers, so a float32 stands for no decimal

    @classmethod
    def of(cls, frame: Any, what: str, options: ReadOptions | None = None) -> Table:
        """From a pandas, Polars or Arrow table. `what` names it in an error."""
        if isinstance(frame, Table):
            return frame
        if len(shape := list(getattr(frame, "shape", ()))) == 2:
            check_size(rows=shape[0], columns=shape[1])
        if not isinstance(frame := as_frame(frame), pd.DataFrame):
            raise TypeError(f"{what} must be a pandas DataFrame, or a Polars or Arrow table; got {type(frame)}.")
        frame = frame.set_axis([str(column) for column in frame.columns], axis=1)
        if frame.columns.has_duplicates:
            raise ValueError(f"Several columns are called {listing(frame.columns[frame.columns.duplicated()])}.")
        typed = [name for name, kind in frame.dtypes.items() if isinstance(kind, pd.CategoricalDtype)]
        return cls(frame, options or ReadOptions(), declarations=dict.fromkeys(typed, Declared("labels")))

    def __len__(self) -> int:
        return len(self.frame)

    @cached_property
    def names(self) -> Names:
        """The columns' names."""
        return Names(self.frame.columns)

    def cells(self, name: str) -> Cells:
        """A column. Those of text are read once, unless the table spares memory."""
        column = self.frame[name]
        column = column.astype(float) if self.is_computed and column.dtype == np.float32 else column
        return self._texts.cells[name] if name in self._texts.cells else Cells.of(column)

    def declared(self, name: str) -> Declared:
        """What the source says about a column."""
        return self.declarations.get(name, Declared())

    def places(self, cells: Cells, chosen: np.ndarray) -> str:
        """Where the `chosen` distinct cells are, as in ``'oops' on line 6, 9; '?!' on line 12 and 2 more``."""
        rows, word = np.flatnonzero(chosen[cells.codes]), "on line" if self.source else "in row"
        lines: dict[str, list[str]] = {}
        for text, line in zip(cells.written(cells.codes[rows[:5]]), self.frame.index[rows[:5]], strict=True):
            lines.setdefault(text[:30], []).append(str(line))
        shown = "; ".join(f"{text!r} {word} {', '.join(own)}" for text, own in lines.items())
        return shown + (f" and {len(rows) - 5} more" if len(rows) > 5 else "")

    @property
    def markers(self) -> set[str]:
        """How the table writes "missing" where that is beyond doubt."""
        return self._texts.markers

    def decimal_mark(self, cells: Cells, notices: list[str], learned: str | None = None) -> str | None:
        """The mark that the options, the column, the other columns or else training show. None if nothing does."""
        shown, doubtful = cells.readings.marks, cells.written(np.flatnonzero(cells.readings.ambiguous)[:1000])
        if self.options.decimal or len(shown) == 1:
            return self.options.decimal or next(iter(shown))
        has_commas = any("," in text for text in doubtful)
        if len(self._texts.marks) == 1:
            (mark,) = self._texts.marks
            if doubtful and mark != learned and (has_commas or mark == ","):
                what = f"In {cells.name!r}, {doubtful[0]!r} was read with {mark!r} as the decimal mark"
                notices.append(guessed(f"{what}, as in the other columns", "decimal"))
            return mark
        if learned or not doubtful:
            return learned
        if not has_commas and not self._texts.marks and self.separator != ";":
            return "."
        first = cells.where(cells.codes[cells.readings.ambiguous[cells.codes]][:1])
        raise ValueError(
            f"{self.source + ': ' if self.source else ''}In the column {cells.name!r}, "
            f"{self.places(cells, first).split(', ')[0]} may have a decimal mark or a thousands mark. "
            f"Set {flag('decimal')} to '.' or ','."
        )

    @cached_property
    def _texts(self) -> _Texts:
        found = _Texts({}, set(), set())
        for name in (name for name, kind in self.frame.dtypes.items() if kind.kind in "OU" and name not in self.unread):
            cells = Cells.of(self.frame[name])
            words = MARKERS.intersection(word.casefold() for word in cells.words.values())
            if _mostly_numbers(cells):
                found.marks.update(cells.readings.marks)
                found.markers.update(words)
            found.markers.update(words & ALWAYS_MISSING)
            if not self.spares_memory:
                found.cells[name] = cells
        return found


def _mostly_numbers(cells: Cells) -> bool:
    counts = cells.counts()
    words = [code for code, word in cells.words.items() if word.casefold() not in MARKERS]
    return counts[cells.is_number].sum() > counts[words].sum()
