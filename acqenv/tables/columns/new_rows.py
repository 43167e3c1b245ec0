"""New rows in a trained model's encoding."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from acqenv.checks import listing, suggest
from acqenv.problem.encoding import Feature, Target
from acqenv.problem.records import with_unordered
from acqenv.problem.schema import Schema
from acqenv.tables.columns.typed import encoded, read_column
from acqenv.tables.reading.table import Table
from acqenv.tables.stakes import check_stakes
from generative import Rows


class NewRows(NamedTuple):
    """A table as a trained model reads it."""

    values: np.ndarray  # (n, n_features): numbers in the user's units, and indices of categories
    filled: np.ndarray  # (n, n_features): whether the cell shows that its test was done, with a result or without
    problems: np.ndarray  # (n,): text that names the row's unreadable or impossible cells


def read_features(
    schema: Schema, table: Table, notices: list[str], *, optional: Collection[str] = (), rows: str = "new"
) -> NewRows:
    """A known or `optional` feature with no column is missing. `rows` is as in :func:`read_column`."""
    found = {name: table.names.find(name) for name in schema.prices.features if name not in optional}
    known = {feature.name for feature in schema.known}
    if lacking := [name for name, column in found.items() if column is None and name not in known]:
        advice = suggest(lacking[0], set(table.names) - set(found.values()))
        raise ValueError(f"The rows lack the column {listing(lacking)}, which the model may ask for.{advice}")
    table.unread = frozenset(table.names) - {*found.values(), table.names.find(schema.target.name)}
    values = np.full((len(table), len(schema.features)), np.nan, order="F")
    filled, problems = np.zeros(values.shape, dtype=bool, order="F"), np.full(len(table), "", dtype=object)
    for position, feature in enumerate(schema.features):
        if (column := found.get(feature.name)) is not None:
            read = read_column(feature, table, table.cells(column), notices, rows=rows)
            values[:, position], filled[:, position] = read.values, read.filled
            problems[list(read.problems)] += np.array([f"; {one}" for one in read.problems.values()], dtype=object)
        elif feature.name in known:
            notices.append(f"The rows lack the known feature {feature.name!r}, so it counts as missing.")
            problems += f"; {feature.name}: no such column"
    if schema.target.stakes is not None:
        place = schema.prices.features.index(schema.target.stakes)
        check_stakes(schema.features[place], values[:, place], table)
    return NewRows(values, filled, np.array([one[2:] for one in problems], dtype=object))


def encode_features(schema: Schema, values: np.ndarray) -> np.ndarray:
    """What models read, from :func:`read_features`."""
    rows = np.empty(values.shape, dtype=np.float32)
    for position, feature in enumerate(schema.features):
        rows[:, position] = encoded(feature, values[:, position])
    return rows


def read_rows(schema: Schema, table: Table, notices: list[str], rows: str = "new") -> tuple[Rows, np.ndarray]:
    """The encoded rows that have a target that is known, and their positions in the table."""
    target, followed = schema.target, schema.followed
    column = None if followed else table.names.require("The model's target", target.name)
    values, filled, _ = read_features(schema, table, notices, rows=rows)
    truths: Any = None if column is None else _read_truths(target, table, column, notices)
    wanted = "value in a column that the followed model needs" if followed else repr(target.name)
    if not len(own := np.flatnonzero(followed.can_answer(values) if followed else ~np.isnan(truths))):
        problem = "Every row lacks a value that the followed model needs."
        problem = problem if followed else f"No row has a value of {target.name!r} that the model knows."
        raise ValueError(" ".join([problem, *notices[-1:]]))
    if lacking := len(values) - len(own):
        notices.append(f"{lacking} of {len(values)} rows have no usable {wanted} and are left out.")
    targets = followed.targets(target, values[own]) if followed else truths[own].astype(int if target.classes else "f4")
    return with_unordered(schema, Rows(encode_features(schema, values)[own], targets), filled[own]), own


def read_labels(schema: Schema, table: Table, rows: np.ndarray, notices: list[str]) -> dict[str, list[float]]:
    """Beside a followed model's answers: the true ``"labels"`` of these rows, encoded or NaN, if the table has any."""
    if schema.followed is None or (column := table.names.find(schema.target.name)) is None:
        return {}
    if np.isnan(labels := _read_truths(schema.target, table, column, [])[rows]).all():
        notices.append(f"The column {column!r} has none of the followed model's answers, so the two are not compared.")
        return {}
    return {"labels": labels.tolist()}


def _read_truths(target: Target, table: Table, column: str, notices: list[str]) -> Any:
    as_feature = Feature(target.name, target.classes, std=np.inf, notation=target.notation)  # no number is suspect
    truths = read_column(as_feature, table, table.cells(column), notices).values
    return truths if target.classes else target.encode(truths)
