"""New rows in a trained model's encoding."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from acqenv.checks import listing
from acqenv.problem.encoding import Feature
from acqenv.problem.names import Names, find_label, label_key
from acqenv.problem.schema import Schema
from acqenv.problem.task import Task
from acqenv.tables.dtypes import as_labels, as_numbers, named
from acqenv.tables.options import ReadOptions
from acqenv.tables.reader import Reading, read_table
from generative import Rows


def read_like(schema: Schema, path: str | Path, options: ReadOptions) -> Reading:
    """Read a file whose columns should be those of `schema`."""
    target = schema.target
    categories = {feature.name: feature.categories for feature in schema.features} | {target.name: target.classes}
    labels = {name: set(map(label_key, known)) for name, known in categories.items() if known and known != (0, 1)}
    # Labels are matched to the model's own further on, exactly where that is possible.
    return read_table(path, dataclasses.replace(options, match_case=True), hints=[target.name], labels=labels)


def encode_features(schema: Schema, frame: Any, notices: list[str], *, optional: Collection[str] = ()) -> np.ndarray:
    """(n, n_features) values. A known or `optional` feature with no column is missing; other columns are ignored."""
    frame = named(frame, "The rows")
    names, values = (Names(frame.columns), np.full((len(frame), len(schema.features)), np.nan, dtype=np.float32))
    found = {feature.name: names.find(feature.name) for feature in schema.features if feature.name not in optional}
    known = {feature.name for feature in schema.known}
    if lacking := [name for name, column in found.items() if column is None and name not in known]:
        raise ValueError(f"The rows lack the column {listing(lacking)}, which the model may ask for.")
    for position, feature in enumerate(schema.features):
        if (column := found.get(feature.name)) is not None:
            values[:, position] = _encode(feature, frame[column], notices)
        elif feature.name in known:
            notices.append(f"The rows lack the known feature {feature.name!r}, so it counts as missing.")
    return values


def task_of(schema: Schema, frame: pd.DataFrame, name: str, notices: list[str]) -> Task:
    """A task for scoring a trained model: every split is all the rows that have a target it knows."""
    target = schema.target
    column = frame[Names(frame.columns).require("The model's target", target.name)]
    if target.classes is None:
        numbers = as_numbers(column, notices, always=True)
        targets = target.encode(np.asarray(numbers))
    else:
        targets = _encode(Feature(target.name, target.classes), column, notices)
    labelled = ~np.isnan(targets)
    if not labelled.any():
        raise ValueError(
            f"No row has a value of {target.name!r} that the model knows. {' '.join(notices[-1:])}".strip()
        )
    if not labelled.all():
        notices.append(f"{(~labelled).sum()} of {len(labelled)} rows have no usable {target.name!r} and are left out.")
    targets = targets[labelled].astype(np.int64 if target.classes else np.float32)
    rows = Rows(encode_features(schema, frame[labelled], notices), targets)
    return Task(name, schema, rows, rows, rows, notices=tuple(notices))


def _encode(feature: Feature, column: pd.Series, notices: list[str]) -> np.ndarray:
    if feature.categories is None:
        return feature.encode(np.asarray(as_numbers(column, notices, always=True)))
    codes, labels = pd.factorize(as_labels(column))
    indices = [find_label(label, feature.categories) for label in labels]
    if unseen := [label for label, index in zip(labels, indices, strict=True) if index is None]:
        notices.append(f"The model has never seen {listing(unseen, 5)} in {feature.name!r}, so it counts as missing.")
    return np.array([*indices, None], dtype=np.float32)[codes]
