"""Files that declare their columns' types: Parquet, and those of SPSS, Stata and SAS."""

from __future__ import annotations

import io
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from acqenv.problem.notation import Notation
from acqenv.tables.reading.options import ReadOptions, check_size, parsing
from acqenv.tables.reading.table import Declared, as_frame

Typed = tuple[list[str], list[Any], list[Declared]]  # names, columns, and what is declared of each

_SAS = bytes(12) + b"\xc2\xea\x81\x60"
_READERS = {b"$FL": "sav", b"<stata_dta>": "dta", b"HEADER RECORD*******LIB": "xport", _SAS: "sas7bdat"}
_MOST_NOMINAL = 24  # SPSS's own limit. A variable of more unlabelled numbers is nominal only by oversight.


def statistics_format(start: bytes) -> str | None:
    """Which of pyreadstat's formats a file is in, if any."""
    is_old_stata = len(start) > 3 and 104 <= start[0] <= 115 and start[1:4] in (b"\1\1\0", b"\2\1\0")
    return "dta" if is_old_stata else next((name for magic, name in _READERS.items() if start.startswith(magic)), None)


def read_statistics(content: bytes, options: ReadOptions) -> Typed:
    """With the value labels. What the file declares missing is missing."""
    import pyreadstat

    def read(**how: Any) -> Any:
        with parsing("SPSS, Stata or SAS file"):
            return getattr(pyreadstat, f"read_{form}")(io.BytesIO(content), encoding=options.encoding, **how)

    form = statistics_format(content)
    about = read(metadataonly=True, **({"user_missing": True} if form == "sav" else {}))[1]
    check_size(rows=about.number_rows or len(content) // (8 * about.number_columns or 1), columns=about.number_columns)
    frame, declared = read()[0], []
    if frame.columns.has_duplicates or frame.columns.hasnans:
        raise ValueError("The SPSS, Stata or SAS file is damaged: its columns lack names of their own.")
    if times := [name for name in frame if pd.api.types.infer_dtype(frame[name]) == "time"]:  # these wrap at 24 hours
        for name, raw in read(usecols=times, disable_datetime_conversion=True)[0].items():
            frame[name] = pd.to_timedelta(raw, unit="ms" if form == "dta" else "s")
    for name, column in frame.items():
        if column.dtype.kind == "f" and about.readstat_variable_types.get(name) == "float":
            frame[name] = column.astype(np.float32)
        is_number = column.dtype.kind in "iuf" or pd.api.types.infer_dtype(column) in ("integer", "floating")
        labels = about.variable_value_labels.get(name, {}).items()
        named = [(key, text) for key, text in labels if isinstance(key, str) != is_number and key == key]
        spans = [(span["lo"], span["hi"]) for span in about.missing_ranges.get(name, ())]
        ranges = tuple((max(low, -1e308), min(high, 1e308)) for low, high in spans if not isinstance(low, str))
        gone = {key: text for key, text in named if is_number and Notation(ranges=ranges).is_code(key)}
        words = tuple(word.casefold() for word in (*gone.values(), *(low for low, _ in spans if isinstance(low, str))))
        notation = Notation(words, aliases=tuple(pair for pair in named if pair[0] not in gone), ranges=ranges)
        is_nominal = about.variable_measure.get(name) == "nominal" and (named or column.nunique() <= _MOST_NOMINAL)
        kind = "text" if not is_number else "labels" if is_nominal else "numbers"
        declared.append(Declared(kind, notation, has_own_codes=form == "sav"))
    return list(frame.columns), [column.array for _, column in frame.items()], declared


def read_parquet(content: bytes) -> Typed:
    """A column that was saved as categories is one of labels, even if they are numbers. A named index is an id."""
    import pyarrow.parquet

    with parsing("Parquet file"):
        file = pyarrow.parquet.ParquetFile(pa.BufferReader(content))
        details, saved = file.metadata, file.schema_arrow.pandas_metadata or {}
        size = sum(details.row_group(index).total_byte_size for index in range(details.num_row_groups))
        check_size(rows=details.num_rows, columns=details.num_columns, size=size)
        (table := file.read()).validate(full=True)
        kinds = {one["field_name"]: "labels" for one in saved.get("columns", ()) if one["pandas_type"] == "categorical"}
        for index in saved.get("index_columns", ()):
            if isinstance(index, str):
                kinds[index] = "index"
            elif index["name"] and len(own := range(index["start"], index["stop"], index["step"])) == len(table):
                table, kinds[index["name"]] = table.add_column(0, index["name"], pa.array(own)), "index"
        table = table.drop_columns([name for name in table.column_names if name.startswith("__index_level_")])
        declared = [Declared(kinds.get(field.name) or _kind(field.type)) for field in table.schema]
        return table.column_names, [as_frame(column).array for column in table.columns], declared


def _kind(stored: pa.DataType) -> str:
    is_number = pa.types.is_integer(stored) or pa.types.is_floating(stored) or pa.types.is_decimal(stored)
    return "labels" if pa.types.is_dictionary(stored) else "numbers" if is_number else "text"
