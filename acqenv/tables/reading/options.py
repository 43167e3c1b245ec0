"""The options that settle an ambiguous file, and the limits on its size."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

from acqenv.checks import as_tuple, check_choice, check_count

MAX_FILE_BYTES = 2**30  # also once unpacked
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


def guessed(what: str, option: str) -> str:
    """The notice of a guess that an option overrules."""
    return f"{what}. To change that, set {flag(option)}."


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read a file. Whatever is None is worked out from the file."""

    separator: str | None = None  # one character, "tab" or "whitespace"
    decimal: str | None = None  # "." or ",", which settles numbers such as 1,234
    encoding: str | None = None
    header: bool | None = None  # whether the first row names the columns, which else are column1, column2, ...
    header_rows: int | None = None
    skip_rows: int | None = None  # lines above the table
    skip_footer: int | None = None  # rows of notes or totals below it
    sheet: str | None = None  # of a workbook, or the file within a zip
    na_values: Any = ()  # more spellings of "missing"
    not_missing: Any = ()  # spellings such as NA that are real categories, or numbers such as -999 that are real
    match_case: bool = False  # keep labels apart that differ only in case

    def __post_init__(self) -> None:
        separator = {"tab": "\t", "\\t": "\t", "whitespace": " "}.get(self.separator or "", self.separator)
        if separator is not None and (not isinstance(separator, str) or len(separator) != 1 or separator in '"\r\n'):
            raise ValueError(f"separator must be one character, 'tab' or 'whitespace'; got {separator!r}.")
        object.__setattr__(self, "separator", separator)
        check_choice("decimal", self.decimal, (None, ".", ","))
        check_choice("header", self.header, (None, True, False))
        for name, low in (("header_rows", 1), ("skip_rows", 0), ("skip_footer", 0)):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name), low=low)
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise ValueError(f"encoding={self.encoding!r} is not a known encoding, such as 'utf-8'.") from None
        for name in ("na_values", "not_missing"):
            object.__setattr__(self, name, tuple(str(value).strip() for value in as_tuple(getattr(self, name))))

    @classmethod
    def of(cls, options: dict[str, Any]) -> Self:
        """From keywords, naming any that is not an option."""
        for name in options:
            check_choice("An option for reading", name, [field.name for field in dataclasses.fields(cls)])
        return cls(**options)


@contextmanager
def parsing(what: str) -> Iterator[None]:
    """Around a library's reader, which can fail in any way on a damaged file. Our own complaints pass."""
    try:
        yield
    except BaseException as error:
        if type(error) is ValueError or isinstance(error, KeyboardInterrupt | SystemExit | PermissionError):
            raise
        raise ValueError(f"The {what} is damaged, or needs a password ({error}).") from error
