"""A table that ``acqenv predict`` wrote, met again as rows to learn from or to score on."""

from __future__ import annotations

import dataclasses
import re

from acqenv.tables.reading.table import Table
from acqenv.tables.writing import as_meant

_ALWAYS = {"prediction", "spent", "tests", "problems"}
_OWN = re.compile(
    r"prediction|referred|probability of .*|low|high|spent|tests|rounds|waited|"
    r"next_(test|price)|guaranteed|problems|reasons|why|line"
)


def answer_columns_among(names: list[str]) -> list[str]:
    """The columns that hold a model's answers and bills, if the table is such a log."""
    return [name for name in names if _OWN.fullmatch(name)] if {*names} >= _ALWAYS else []


def unescaped(table: Table) -> Table:
    """In a log, results such as ``++`` were given an apostrophe, so that a spreadsheet would not run them."""
    if table.source is None or not answer_columns_among(list(table.frame.columns)):
        return table
    texts = {name: own.map(as_meant) for name, own in table.frame.select_dtypes(exclude="number").items()}
    return dataclasses.replace(table, frame=table.frame.assign(**texts).rename(columns=as_meant))
