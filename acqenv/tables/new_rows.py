"""New rows in a trained model's encoding."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from acqenv.checks import listing
from acqenv.problem.encoding import Target
from acqenv.problem.schema import Schema
from acqenv.problem.task import Task
from acqenv.tables.columns import encoded, read_column
from acqenv.tables.table import Table
from acqenv.tables.targets import as_feature
from generative import Rows


def read_features(
    schema: Schema, table: Table, notices: list[str], *, optional: Collection[str] = (), rows: str = "new"
) -> np.ndarray:
    """(n, n_features): numbers in the user's units, and indices of categories.

    A known or `optional` feature with no column is missing. Other columns are ignored. `rows` is as in
    :func:`read_column`.
    """
    found = {
        feature.name: table.names.find(feature.name) for feature in schema.features if feature.name not in optional
    }
    known = {feature.name for feature in schema.known}
    if lacking := [name for name, column in found.items() if column is None and name not in known]:
        raise ValueError(f"The rows lack the column {listing(lacking)}, which the model may ask for.")
    table.unread = frozenset(table.names) - {*found.values(), table.names.find(schema.target.name)}
    values = np.full((len(table), len(schema.features)), np.nan, order="F")
    for position, feature in enumerate(schema.features):
        if (column := found.get(feature.name)) is not None:
            values[:, position] = read_column(feature, table, table.cells(column), notices, rows=rows)
        elif feature.name in known:
            notices.append(f"The rows lack the known feature {feature.name!r}, so it counts as missing.")
    return values


def encode_features(schema: Schema, values: np.ndarray) -> np.ndarray:
    """What models read, from :func:`read_features`."""
    rows = np.empty(values.shape, dtype=np.float32)
    for position, feature in enumerate(schema.features):
        rows[:, position] = encoded(feature, values[:, position])
    return rows


def read_targets(target: Target, table: Table, notices: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """The rows that have a target that is known, and those targets, encoded."""
    cells = table.cells(str(table.names.find(target.name)))
    values = read_column(as_feature(target), table, cells, notices)
    if not len(rows := np.flatnonzero(~np.isnan(values))):
        raise ValueError(
            f"No row has a value of {target.name!r} that the model knows. {' '.join(notices[-1:])}".strip()
        )
    if len(rows) < len(values):
        notices.append(
            f"{len(values) - len(rows)} of {len(values)} rows have no usable {target.name!r} and are left out."
        )
    return rows, values[rows].astype(np.int64) if target.classes else target.encode(values[rows])


def task_of(schema: Schema, table: Table, name: str) -> Task:
    """A task for scoring a trained model: every split is all the rows that have a target it knows."""
    table.names.require("The model's target", schema.target.name)
    values = encode_features(schema, read_features(schema, table, table.notices))
    labelled, targets = read_targets(schema.target, table, table.notices)
    rows = Rows(values[labelled], targets)
    return Task(name, schema, rows, rows, rows, notices=tuple(table.notices), test_table=table.frame.iloc[labelled, :0])
