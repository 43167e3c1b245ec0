"""A price list from a file or a table."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from acqenv.checks import listing, suggest
from acqenv.problem.names import Names, label_key, name_key
from acqenv.problem.records import NO_RESULT
from acqenv.tables.price_list import FIELDS
from acqenv.tables.reading.cells import MARKERS, SPREADSHEET_ERROR
from acqenv.tables.reading.numbers import is_symbol
from acqenv.tables.reading.options import ReadOptions
from acqenv.tables.reading.reader import about, open_table
from acqenv.tables.reading.table import Table, as_frame

_FIELDS = ("feature", *FIELDS)
_PRICE_NAME = re.compile(r"\b(prices?|costs?|charges?|tariff|amount|preis|kosten|prix|precio|prezzo|prijs)\b")
_CODE_NAME = re.compile(r"\b(code|id|no|nr|number|cpt|loinc|sku)\b")


def price_table(prices: Any, features: Names, decimal: str | None, notices: list[str]) -> Any:
    """A price list that is a file or a table, as a DataFrame with the columns that :func:`parse_prices` takes."""
    if isinstance(prices := as_frame(prices), pd.DataFrame):
        return _read(Table.of(prices, "prices", ReadOptions(decimal=decimal)), features, notices)
    if not isinstance(prices, str | Path):
        return prices
    table = open_table(prices, ReadOptions(decimal=decimal, header_rows=1), _FIELDS[:2])
    said = [one for one in table.notices if not re.search("the last ones count as missing|looks like data", one)]
    with about(Path(prices)):
        frame = _read(table, features, said)
    notices += [f"{table.source}: {notice}" for notice in said]
    return frame


def _read(table: Table, features: Names, notices: list[str]) -> pd.DataFrame:
    fields, word = _find_fields(table, features, notices), "on line" if table.source else "in row"
    frame = table.frame[list(fields.values())].set_axis(list(fields), axis=1).astype(object)
    frame = frame.where(frame.notna(), None)
    table.unread = frozenset(table.names) - {fields["price"], fields.get("fee"), fields.get("delay")}
    if lacking := [line for line, name in frame["feature"].items() if name in (None, "")]:
        raise ValueError(f"{word[3:].capitalize()} {lacking[0]} has no feature.")
    for field in fields.keys() & {"test", "fee_group", "requires", "empty"} if table.source else ():
        spelling = dict[str, str]()  # "Blood draw" and "blood draw" are one group, and "NA" may be sodium
        frame[field] = [
            None
            if cell is None
            or (str(cell).casefold() in MARKERS - {NO_RESULT} and not (field == "requires" and features.find(cell)))
            else spelling.setdefault(label_key(cell, fold=field != "requires"), " ".join(str(cell).split()))
            for cell in frame[field]
        ]
    for field in (field for field in ("price", "fee", "delay") if field in fields):
        cells = table.cells(fields[field])
        if len(currencies := sorted(set(cells.readings.units.values()))) > 1:
            unit = "unit" if field == "delay" else "currency"
            raise ValueError(f"The {field}s are in {listing(currencies)}. Give them as numbers in one {unit}.")
        numbers = cells.readings.comma if table.decimal_mark(cells, notices) == "," else cells.readings.point
        is_amount = cells.readings.is_plain
        is_amount[list(cells.readings.units) if field == "delay" else []] = True  # such as 2 h
        amounts, texts = np.where(is_amount, numbers, np.nan)[cells.codes], cells.written(cells.codes)
        for (line, name), amount, text in zip(frame["feature"].items(), amounts, texts, strict=True):
            if np.isnan(amount) and (field == "price" or text.casefold() not in MARKERS):
                what = "a spreadsheet error" if SPREADSHEET_ERROR.fullmatch(text) else "not a plain number"
                what = f"{text!r}, which is {what}" if text else "empty. Write 0 for a known feature"
                raise ValueError(f"The {field} of {name!r} {word} {line} is {what}.")
        frame[field], named = amounts, re.findall(r"[^\s()\[\]/_]+", fields[field])  # as in "Cost (€)"
        frame.attrs.setdefault("currency", next((one for one in (*currencies, *named) if is_symbol(one)), ""))
    return frame


def _find_fields(table: Table, features: Names, notices: list[str]) -> dict[str, str]:
    """Each field's column. The feature and the price may go by another name, and with no header all go by position."""
    if len(columns := list(table.names)) < 2:
        raise ValueError(f"A price list needs the columns feature and price, but has only {listing(columns)}.")
    if columns[:2] == ["column1", "column2"]:
        return dict(zip(_FIELDS, columns, strict=False))
    fields = {field: column for field in _FIELDS if (column := table.names.find(field)) is not None}
    if "feature" not in fields:
        free = [column for column in columns if column not in fields.values() or column == fields.get("test")]
        hits = {column: sum(features.find(cell) is not None for cell in table.frame[column]) for column in free}
        if not any(hits.values()):
            raise ValueError(f"The price list has no column 'feature', and none of {listing(columns)} names features.")
        best = max(hits, key=lambda column: (hits[column], column != fields.get("test")))
        fields = {"feature": best, **{field: column for field, column in fields.items() if column != best}}
    if "price" not in fields:
        free = [name for name in columns if name not in fields.values() and not _CODE_NAME.search(name_key(name))]
        named = [column for column in free if _PRICE_NAME.search(name_key(column))]
        if len(candidates := named or [column for column in free if table.cells(column).is_number.any()] or free) != 1:
            raise ValueError(f"The price list has no column 'price' among {listing(columns)}. Rename the one meant.")
        if not named and len(columns) > 2:
            notices.append(
                f"The column {candidates[0]!r} was taken for the prices. If another is meant, call it 'price'."
            )
        fields["price"] = candidates[0]
    for column in (column for column in columns if column not in fields.values()):
        advice = suggest(column, _FIELDS)
        notices.append(f"The column {column!r} is not a field of a price list, and was ignored.{advice}")
    return fields
