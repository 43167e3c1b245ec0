"""The rows of a table on which a trained model may fairly be scored."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from acqenv.problem.schema import Schema
from acqenv.problem.task import Task
from acqenv.tables.columns.keys import read_groups
from acqenv.tables.columns.new_rows import read_labels, read_rows
from acqenv.tables.files import opened, preparation_of
from acqenv.tables.preparation import Preparation
from acqenv.tables.reading.table import Table
from generative.data.rows import digest

TRAINED_ON = "The model was trained on these rows, so a score on them would flatter it. Its report has fair ones."


def task_to_score(schema: Schema, source: Any, origin: Mapping[str, Any] | None, name: str = "rows") -> Task:
    """Every split is the rows with a target: all of them or, of the model's own training table, those held out."""
    table = Table.of(opened(Preparation(target=schema.target.name), source), "The rows")
    rows, places = read_rows(schema, table, notices := list(table.notices))
    if origin and digest(rows) == origin["train"]:
        raise ValueError(TRAINED_ON)
    if origin and digest(rows) == origin["table"]:
        held_out = (options := dict(origin["options"])).pop("held_out")
        how = {"target": table.names.find(schema.target.name), "follow": schema.followed and schema.followed.model}
        preparation = preparation_of(**how, kind=schema.target.kind, **options)
        preparation.held_out = held_out
        preparation.begin(table)
        made = preparation.split(origin["made"])[0] if np.array_equal(preparation.rows, places) else {}
        if "test" not in made or digest(rows[made["train"]]) != origin["train"]:
            raise ValueError(f"{TRAINED_ON} Give the table in its first order, or its separate test rows.")
        notices.append(f"This is the training table, so only its {len(made['test']):,} held-out rows are used.")
        rows, places = rows[made["test"]], places[made["test"]]
    group = table.names.find(origin["options"]["group"]) if origin and origin["options"]["group"] else None
    groups = {"test": pd.factorize(read_groups(table, group, places, []))[0]} if group else {}
    (beside := table.frame.iloc[places, :0]).attrs = {"places": places.tolist()} | read_labels(
        schema, table, places, notices
    )
    return Task(name, schema, rows, rows, rows, None, tuple(notices), test_table=beside, groups=groups)
