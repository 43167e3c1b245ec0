"""The options that settle an ambiguous file, and the limits on its size."""

from __future__ import annotations

import codecs
import dataclasses
from dataclasses import dataclass
from typing import Any, Self

from acqenv.checks import as_tuple, check_choice, check_count

MAX_FILE_BYTES = 2**30  # also for a workbook once unpacked, and for a Parquet file's data
MAX_ROWS = 2_000_000
MAX_COLUMNS = 5_000
MAX_CELLS = 100_000_000
MAX_CATEGORIES = 1_000  # in one column
MAX_WIDTH = 20_000  # numeric columns plus all categories


def check_size(*, rows: int = 0, columns: int = 0, size: int = 0, what: str = "The table") -> None:
    """Refuse a table past the limits."""
    limits = {"bytes": MAX_FILE_BYTES, "rows": MAX_ROWS, "columns": MAX_COLUMNS, "cells": MAX_CELLS}
    for (unit, limit), found in zip(limits.items(), (size, rows, columns, rows * columns), strict=True):
        if found > limit:
            raise ValueError(f"{what} has {found:,} {unit} or more, above the limit of {limit:,}.")


def flag(option: str) -> str:
    """An option's name in Python and on the command line."""
    return f"{option}= (--{option.replace('_', '-')})"


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read a file. Whatever is None is worked out from the file.

    Attributes
    ----------
    separator : str
        One character, ``"tab"`` or ``"whitespace"``.
    decimal : {".", ","}
        Settles numbers such as ``1,234``.
    encoding : str
    header : bool
        Whether the first row of the table names the columns. Without one they are ``column1``, ``column2``, ...
    skip_rows : int
        Lines above the table.
    sheet : str
        A workbook's sheet.
    na_values : value or sequence
        More spellings of "missing".
    not_missing : str or sequence
        Spellings such as ``NA`` that are real categories.
    match_case : bool
        Keep labels apart that differ only in case.
    """

    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    sheet: str | None = None
    na_values: Any = ()
    not_missing: Any = ()
    match_case: bool = False

    def __post_init__(self) -> None:
        separator = {"tab": "\t", "\\t": "\t", "whitespace": " "}.get(self.separator or "", self.separator)
        if separator is not None and (not isinstance(separator, str) or len(separator) != 1 or separator in '"\r\n'):
            raise ValueError(f"separator must be one character, 'tab' or 'whitespace'; got {separator!r}.")
        object.__setattr__(self, "separator", separator)
        check_choice("decimal", self.decimal, (None, ".", ","))
        check_choice("header", self.header, (None, True, False))
        if self.skip_rows is not None:
            check_count("skip_rows", self.skip_rows, low=0)
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError:
            raise ValueError(
                f"encoding={self.encoding!r} is not a known encoding, such as 'utf-8' or 'latin-1'."
            ) from None
        for name in ("na_values", "not_missing"):
            object.__setattr__(self, name, tuple(str(value).strip() for value in as_tuple(getattr(self, name))))

    @classmethod
    def of(cls, options: dict[str, Any]) -> Self:
        """From keywords, naming any that is not an option."""
        for name in options:
            check_choice("An option for reading", name, [field.name for field in dataclasses.fields(cls)])
        return cls(**options)
