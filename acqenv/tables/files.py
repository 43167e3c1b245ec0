"""Tasks and descriptions from files."""

from __future__ import annotations

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from acqenv.problem.records import tally, with_unordered
from acqenv.problem.schema import Schema
from acqenv.tables.columns.typed import encoded
from acqenv.tables.following import Following
from acqenv.tables.logs import unescaped
from acqenv.tables.preparation import Preparation
from acqenv.tables.reading.options import ReadOptions
from acqenv.tables.reading.reader import open_table
from generative import Rows


def preparation_of(**options: Any) -> Preparation:
    """Divide keywords between the preparation of the table and the reading of its file."""
    options = {key: value for key, value in options.items() if key != "follow" or value is not None}
    options["target"] = None if options.get("target") is None else str(options["target"])
    kind = Following if "follow" in options else Preparation
    own = {field.name for field in dataclasses.fields(kind) if field.init} - {"notices", "options", "held_out"}
    reading = ReadOptions.of({key: value for key, value in options.items() if key not in own})
    return kind(**{key: options[key] for key in own & set(options)}, options=reading)


def opened(preparation: Preparation, source: Any) -> Any:
    """The table in a file. Anything but a path stays as it is."""
    hints = [] if preparation.target is None else [preparation.target]
    return unescaped(open_table(source, preparation.options, hints)) if isinstance(source, str | Path) else source


def inspect_file(path: str | Path, **options: Any) -> dict[str, Any]:
    """How :meth:`Task.from_file` reads a file with these options, of which `target` may be None. No row is held out."""
    preparation = preparation_of(**options)
    preparation.begin(opened(preparation, path))
    rows = preparation.rows
    described: dict[str, Any] = {"n_rows": len(rows), "target": None, "kind": None}
    if (target := None if preparation.target is None else preparation.fit_target(rows)) is not None:
        described |= {"target": target.name, "kind": target.kind, "target_values": _values(preparation.outcomes[rows])}
    preparation.keys(is_split=True)
    features, columns, done, lines = [], [], [], []
    for feature, (column, filled, _) in preparation.features(rows, rows, target):
        present = column[rows][~np.isnan(column[rows])]
        if feature.categories is not None:
            present = np.array(feature.categories, dtype=object)[present.astype(int)]
        features.append(feature)
        columns.append(encoded(feature, column[rows]))
        done.append(filled[rows])
        about = {"name": feature.name, "type": feature.type, "n_missing": len(rows) - len(present)}
        lines.append({**about, "values": _values(present)})
    if preparation.prices is not None:
        described["tests"] = [test.to_json() for test in preparation.price_list(features).tests]
    if target is not None:
        schema = Schema(tuple(features), target, preparation.price_list(features))
        whole = Rows(np.column_stack(columns), target.encode(preparation.outcomes[rows]))
        preparation.screen(schema, whole := with_unordered(schema, whole, np.column_stack(done)))
        described["records"] = tally(preparation.judged(schema, whole), whole)
    return {**described, "features": lines, "notices": preparation.notices}


def _values(values: np.ndarray) -> dict[str, Any]:
    """The count of each label, most frequent first, or the range and mean of numbers."""
    if values.dtype == object:
        counts = ((str(label), int(n)) for label, n in pd.Series(values, dtype=object).value_counts().items())
        return {"counts": dict(sorted(counts, key=lambda pair: (-pair[1], pair[0])))}
    return {key: float(getattr(values, key)()) if len(values) else None for key in ("min", "mean", "max")}
