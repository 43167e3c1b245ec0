"""A column's cells, whatever their source: each distinct one as a number or as a word."""

from __future__ import annotations

import datetime
import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from acqenv.problem.records import NO_RESULT
from acqenv.tables.reading.numbers import Readings, exact, read_numbers

if TYPE_CHECKING:
    import pandas as pd

ALWAYS_MISSING = frozenset({"", "?", NO_RESULT})
USUALLY_MISSING = frozenset({"na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "\\n"})
#: Among numbers, all of these mean "missing". Among labels, any but the first three may be a real category.
MARKERS = ALWAYS_MISSING | USUALLY_MISSING | {"none", "nil", "missing", "unknown", "-", "--", "\u2013", "\u2014", "."}
#: What a spreadsheet shows for a formula that failed, in any language.
SPREADSHEET_ERROR = re.compile(r"#[¡¿]?[^\W\d][\w/ ]*[!?]|#(NV|N/D|N/B|GETTING_DATA)|#{3,}|Err:\d+")


def trimmed(cells: pa.Array) -> pa.Array:
    """Cells without the white space and zero-width characters around them, and with plain spaces within."""
    return pc.replace_substring(pc.utf8_trim_whitespace(pc.utf8_trim(cells, "\u200b\ufeff")), "\xa0", " ")


def plain(value: Any) -> Any:
    """A value as one of JSON's kinds, with a whole float as an int and a duration as text."""
    if isinstance(value, np.timedelta64):
        value = value.astype("m8[us]")
    if isinstance(value, Decimal | np.float32):  # these mean the decimal that they are printed as
        value = int(value) if float(value).is_integer() else float(str(value))
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float) and np.isfinite(value):
        return int(value) if value.is_integer() else value
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(abs(value.total_seconds()), 60)
        return f"{'-' * (value.total_seconds() < 0)}{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return value if isinstance(value, int | str) else str(value)


@dataclass(frozen=True, eq=False)
class Cells:
    """Row *i* holds the distinct cell ``codes[i]``. An empty cell is the word ``""``."""

    name: str
    codes: np.ndarray
    readings: Readings
    texts: pa.Array | None = None  # of the distinct cells, unless they came as numbers
    objects: list[Any] | None = None  # the distinct cells, if they came as something else than text or numbers

    @classmethod
    def of(cls, column: pd.Series) -> Self:
        """From a column of any dtype."""
        import pandas as pd

        name, is_typed = str(column.name), isinstance(column.dtype, pd.CategoricalDtype)
        if not is_typed and column.dtype != object and pd.api.types.is_string_dtype(column.dtype):
            texts = pa.table({"": pa.array(column)})[0]
            encoded = trimmed(texts.cast(pa.string()).combine_chunks().fill_null("")).dictionary_encode()
            return cls(name, encoded.indices.to_numpy(), read_numbers(encoded.dictionary), encoded.dictionary)
        try:
            codes, distinct = pd.factorize(column)
        except (TypeError, NotImplementedError):
            raise ValueError(f"The column {name!r} holds lists or other containers. Drop it.") from None
        codes = (codes % (len(distinct) + 1)).astype(np.int32)
        if column.dtype.kind in "iuf":
            own = np.asarray(distinct)  # a float32 means its shortest decimal, and a long id is no float at all
            numbers = np.asarray(pa.array(own).cast("string").cast("double") if own.dtype == "f4" else own, np.float64)
            if (np.abs(numbers) < (np.inf if column.dtype.kind == "f" else 1e15)).all():
                return cls(name, codes, Readings(numbers := np.append(numbers, np.nan), numbers))
        return cls.of_values(name, [*distinct, None], codes)

    @classmethod
    def of_values(cls, name: str, values: Sequence[Any], codes: np.ndarray) -> Self:
        """From the distinct cells as Python's values."""
        objects = [None if value is None else plain(value) for value in values]
        written = ["" if one is None else exact(one) if isinstance(one, float) else str(one) for one in objects]
        texts = trimmed(pa.array([text.encode(errors="replace") for text in written], pa.string()))
        return cls(name, codes, read_numbers(texts), texts, objects)

    def __len__(self) -> int:
        return len(self.readings.point)

    @cached_property
    def is_number(self) -> np.ndarray:
        """Which distinct cells are numbers, in any unit."""
        return ~np.isnan(self.readings.point)

    @cached_property
    def words(self) -> dict[int, str]:
        """The others, by their code."""
        codes = np.flatnonzero(~self.is_number)
        return dict(zip(codes.tolist(), self.written(codes), strict=True))

    def written(self, codes: Any) -> list[str]:
        """Some distinct cells as text."""
        if self.texts is None:
            return ["" if np.isnan(number) else str(plain(number)) for number in self.readings.point[codes]]
        return self.texts.take(np.asarray(codes, dtype=np.int64)).to_pylist()

    def counts(self, rows: Any = slice(None)) -> np.ndarray:
        """How many of the rows hold each distinct cell."""
        return np.bincount(self.codes[rows], minlength=len(self))

    def where(self, codes: Any) -> np.ndarray:
        """Which distinct cells are among `codes`."""
        chosen = np.zeros(len(self), dtype=bool)
        chosen[list(codes)] = True
        return chosen
