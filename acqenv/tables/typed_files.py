"""Files that declare their columns' types: Parquet, and those of SPSS, Stata and SAS."""

from __future__ import annotations

import io
from typing import Any

import pandas as pd
import pyarrow as pa

from acqenv.tables.options import ReadOptions, check_size, parsing
from acqenv.tables.table import Declared

Typed = tuple[list[str], list[Any], list[Declared]]  # names, columns, and what is declared of each

_SAS = bytes(12) + b"\xc2\xea\x81\x60"
_READERS = {
    b"$FL2": "sav",
    b"$FL3": "sav",
    b"<stata_dta>": "dta",
    b"HEADER RECORD*******LIB": "xport",
    _SAS: "sas7bdat",
}


def statistics_format(start: bytes) -> str | None:
    """Which of pyreadstat's formats a file is in, if any."""
    is_old_stata = len(start) > 3 and 104 <= start[0] <= 115 and start[1:4] in (b"\1\1\0", b"\2\1\0")
    return "dta" if is_old_stata else next((name for magic, name in _READERS.items() if start.startswith(magic)), None)


def read_statistics(content: bytes, options: ReadOptions) -> Typed:
    """With the value labels and the missing codes."""
    import pyreadstat

    form = statistics_format(content)
    read, how = getattr(pyreadstat, f"read_{form}"), {"encoding": options.encoding}
    with parsing("SPSS, Stata or SAS file"):
        about = read(io.BytesIO(content), metadataonly=True, **how)[1]
        check_size(
            rows=about.number_rows or len(content) // (8 * about.number_columns or 1), columns=about.number_columns
        )
        frame, about = read(io.BytesIO(content), **how, **({"user_missing": True} if form == "sav" else {}))
    if frame.columns.has_duplicates or frame.columns.hasnans:
        raise ValueError("The SPSS, Stata or SAS file is damaged: its columns lack names of their own.")
    declared = []
    for name, column in frame.items():
        labels, missing = about.variable_value_labels.get(name, {}), list[Any]()
        for span in about.missing_ranges.get(name, ()):
            missing += [span["lo"], span["hi"], *column[column.between(span["lo"], span["hi"])].unique()]
        is_number = column.dtype.kind in "iuf" or pd.api.types.infer_dtype(column) in ("integer", "floating")
        named = tuple((key, text) for key, text in labels.items() if isinstance(key, str) != is_number and key == key)
        declared.append(Declared("numbers" if is_number else "text", tuple(dict.fromkeys(missing)), named))
    return list(frame.columns), [column.array for _, column in frame.items()], declared


def read_parquet(content: bytes) -> Typed:
    """A column that was saved as categories is one of labels, even if they are numbers."""
    import pyarrow.parquet

    with parsing("Parquet file"):
        file = pyarrow.parquet.ParquetFile(pa.BufferReader(content))
        details = file.metadata
        size = sum(details.row_group(index).total_byte_size for index in range(details.num_row_groups))
        check_size(rows=details.num_rows, columns=details.num_columns, size=size)
        table = file.read()
        table.validate(full=True)
        saved = (file.schema_arrow.pandas_metadata or {}).get("columns", ())
        labels = {one.get("field_name") for one in saved if one.get("pandas_type") == "categorical"}
        kept = [
            (field, column)
            for field, column in zip(table.schema, table.columns, strict=True)
            if not field.name.startswith("__index_level_")
        ]
        columns = [column.to_pandas().array for _, column in kept]
    kinds = [
        "labels"
        if field.name in labels or pa.types.is_dictionary(field.type)
        else "numbers"
        if column.dtype.kind in "iuf" or pa.types.is_decimal(field.type)
        else "text"
        for (field, _), column in zip(kept, columns, strict=True)
    ]
    return [field.name for field, _ in kept], columns, [Declared(kind) for kind in kinds]
