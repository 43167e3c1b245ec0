"""Tasks and descriptions from files."""

from __future__ import annotations

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from acqenv.checks import as_tuple
from acqenv.tables.options import ReadOptions
from acqenv.tables.preparation import Preparation, is_categorical
from acqenv.tables.price_file import read_prices
from acqenv.tables.reader import read_table


def sort_options(**options: Any) -> tuple[Preparation, ReadOptions]:
    """Divide keywords between the preparation of the table and the reading of its file."""
    own = {field.name for field in dataclasses.fields(Preparation)} - {"notices", "na_values"}
    reading = ReadOptions.of({key: value for key, value in options.items() if key not in own})
    return Preparation(**{key: options[key] for key in own & set(options)}, na_values=reading.na_values), reading


def read_for(preparation: Preparation, paths: dict[str, Any], options: ReadOptions) -> dict[str, pd.DataFrame | None]:
    """Read each split's file, and the price file if there is one, adding their notices to `preparation`."""
    target = [] if preparation.target is None else [preparation.target]
    labels = [*as_tuple(preparation.categorical), *(target if preparation.kind == "classification" else [])]
    frames: dict[str, pd.DataFrame | None] = dict(paths)
    for split, path in paths.items():
        if isinstance(path, str | Path):
            frames[split], notices = read_table(
                path, options, hints=target, labels=dict.fromkeys(labels, ()), unread=as_tuple(preparation.drop)
            )
            preparation.notices += (
                notices if split == "train" else [f"{Path(path).name}: {notice}" for notice in notices]
            )
    if isinstance(preparation.prices, str | Path):
        preparation.prices, notices = read_prices(preparation.prices, options)
        preparation.notices += notices
    return frames


def inspect_file(path: str | Path, **options: Any) -> dict[str, Any]:
    """How :meth:`Task.from_file` reads a file with these options, of which `target` may be None."""
    preparation, reading = sort_options(**options)
    frames = read_for(preparation, {"train": path, "val": None, "test": None}, reading)
    columns, outcome, origin = preparation.typed({"train": frames["train"]})
    described: dict[str, Any] = {"n_rows": len(origin), "target": None, "kind": None}
    if outcome is not None:
        schema, _ = preparation.encode(dict(columns), outcome, {"train": np.arange(len(origin))})
        described |= {"target": schema.target.name, "kind": schema.target.kind, "target_values": _values(outcome)}
    if preparation.prices is not None:
        described["tests"] = [dataclasses.asdict(test) for test in preparation.price_list(columns).tests]
    features = [
        {
            "name": name,
            "type": "categorical" if is_categorical(column) else "numeric",
            "n_missing": int(column.isna().sum()),
            "values": _values(column),
        }
        for name, column in columns.items()
    ]
    return {**described, "features": features, "notices": preparation.notices}


def _values(column: pd.Series) -> dict[str, Any]:
    """The count of each label, most frequent first, or the range and mean of numbers."""
    if is_categorical(column):
        counts = (column if column.dtype == object else column.dropna().astype(int)).value_counts()
        return {
            "counts": dict(
                sorted(((str(label), int(n)) for label, n in counts.items()), key=lambda pair: (-pair[1], pair[0]))
            )
        }
    return {key: float(column.agg(key)) if column.count() else None for key in ("min", "mean", "max")}
