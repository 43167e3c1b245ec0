"""A price list from a file or a table."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from acqenv.checks import listing, suggest
from acqenv.problem.names import label_key, name_key
from acqenv.tables.cells import MARKERS
from acqenv.tables.numbers import read_number
from acqenv.tables.options import ReadOptions
from acqenv.tables.price_list import FIELDS
from acqenv.tables.reader import Reading, about, read_table
from acqenv.tables.table import as_frame

_FIELDS = ("feature", *FIELDS)
_TEXT = ("feature", "test", "fee_group", "requires")
_PRICE_NAME = re.compile(r"\b(prices?|costs?|charges?|tariff|amount|preis|kosten|prix|precio|prezzo|prijs)\b")
_FEATURE_NAME = re.compile(r"^(feature|variable|column|field|attribute|item|name)s?( name)?$")
_CODE_NAME = re.compile(r"\b(code|id|no|nr|number|cpt|loinc|sku)\b")


def price_table(prices: Any, data_options: ReadOptions, notices: list[str]) -> Any:
    """A price list that is a file or a table, as a DataFrame with the columns that :func:`parse_prices` takes."""
    if isinstance(prices, str | Path):
        prices, found = _read_prices(Path(prices), data_options)
        notices += found
    elif isinstance(prices := as_frame(prices), pd.DataFrame):
        frame = _name_columns(prices.set_axis(list(map(str, prices.columns)), axis=1), notices)
        amounts = [field for field in frame.columns if field not in _TEXT]
        return frame.assign(**{field: frame[field].astype(object).map(_read_text) for field in amounts})
    return prices


def _read_text(value: Any) -> Any:
    return value if not isinstance(value, str) or np.isnan(amount := read_number(value)) else amount


def _read_prices(path: Path, data_options: ReadOptions) -> Reading:
    """Of the data's options only the decimal mark applies, as the two files may differ in all else."""
    options = ReadOptions(decimal=data_options.decimal, match_case=True, header_rows=1)
    # A feature may be called "NA", as sodium is. Amounts are read as labels so that a bad one stays visible.
    labels = {name: MARKERS - {""} for name in (*_FIELDS, *(f"column{n}" for n in range(1, len(_FIELDS) + 1)))}
    frame, notices = read_table(path, options, hints=_FIELDS[:2], labels=labels)
    notices = [notice for notice in notices if "the last ones count as missing" not in notice]
    with about(path):
        frame = _name_columns(frame, notices)
        names = {name_key(name) for name in frame["feature"].dropna()}
        records = [_record(line, row, names) for line, row in frame.astype(object).to_dict("index").items()]
    for field in _TEXT[1:3]:  # "Blood draw" and "blood draw" are one group
        spelling: dict[str, str] = {}
        for record in records:
            if record.get(field) is not None:
                record[field] = spelling.setdefault(label_key(record[field]), record[field])
    return Reading(pd.DataFrame(records, dtype=object), [f"{path.name}: {notice}" for notice in notices])


def _name_columns(frame: pd.DataFrame, notices: list[str]) -> pd.DataFrame:
    """Match the fields by name. The feature and the price may go by another, and with no header all go by position."""
    columns = list(frame.columns)
    if len(columns) < 2:
        raise ValueError(f"A price file needs the columns feature and price, but its only column is {columns[0]!r}.")
    if columns[:2] == ["column1", "column2"]:
        notices[:] = [notice for notice in notices if "looks like data" not in notice]
        return frame.iloc[:, : len(_FIELDS)].set_axis(_FIELDS[: len(columns)], axis=1)
    by_key = {name_key(field): field for field in _FIELDS}
    fields = {column: by_key[name_key(column)] for column in columns if name_key(column) in by_key}
    if "feature" not in fields.values():
        first = next((column for column in columns if _FEATURE_NAME.match(name_key(column))), columns[0])
        if fields.get(first, "test") != "test":
            raise ValueError(f"The price list has no column 'feature'; it has {listing(columns)}.")
        fields[first] = "feature"
    if "price" not in fields.values():
        free = [column for column in columns if column not in fields and not _CODE_NAME.search(name_key(column))]
        named = [column for column in free if _PRICE_NAME.search(name_key(column))]
        numbers = [column for column in free if not all(isinstance(value, str) for value in frame[column].dropna())]
        if len(candidates := named or numbers or free) != 1:
            raise ValueError(
                f"The price list has no column 'price'; it has {listing(columns)}. Rename the one with the prices."
            )
        if not named and len(columns) > 2:
            notices.append(
                f"The column {candidates[0]!r} was taken for the prices. If another is meant, call it 'price'."
            )
        fields[candidates[0]] = "price"
    for column in columns:
        if column not in fields:
            notices.append(
                f"The column {column!r} is not a field of a price list, and was ignored.{suggest(column, _FIELDS)}"
            )
    return frame[list(fields)].rename(columns=fields)


def _record(line: Any, row: dict[str, Any], names: set[str]) -> dict[str, Any]:
    record = {field: None if pd.isna(value) else value for field, value in row.items()}
    if record["feature"] is None:
        raise ValueError(f"Line {line} has no feature.")
    for field, value in record.items():
        if field == "requires" and value is not None and name_key(value) in names:
            record[field] = str(value)
        elif field not in ("feature", "price") and isinstance(value, str) and value.casefold() in MARKERS:
            record[field] = None
        elif value is not None:
            record[field] = (
                str(value) if field in _TEXT else _amount(value, f"The {field} of {record['feature']!r} on line {line}")
            )
    if record["price"] is None:
        raise ValueError(f"The price of {record['feature']!r} on line {line} is empty. Write 0 for a known feature.")
    return record


def _amount(value: Any, what: str) -> float:
    amount = read_number(value) if isinstance(value, str) else float(value)
    if np.isnan(amount):
        raise ValueError(f"{what} is {value!r}, which is not a plain number.")
    return amount
