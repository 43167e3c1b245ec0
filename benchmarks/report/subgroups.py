"""The scores of a policy for each value of a column."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from acqenv import Task
from acqenv.episode.replay import Replay
from acqenv.episode.summary import show
from acqenv.problem.names import Names
from acqenv.scoring.evaluation import answered
from acqenv.scoring.intervals import mean_interval, of_rows
from acqenv.scoring.metrics import main_measure, rate_intervals
from agents import Acquirer
from benchmarks.report.judge import OTHER_RATE

_MOST_GROUPS, _BANDS = 12, 4


def subgroups(
    model: Acquirer, task: Task, result: Replay, by: str, least: int = 1, repeats: int = 1
) -> Iterator[dict[str, Any]]:
    """For each value or quartile of a column, if it has at `least` so many rows: their number, spend and scores."""
    target, labels = model.schema.target, subgroup_labels(task, by)
    is_answered = answered(model.schema, result)
    for label in labels.cat.categories:
        if len(rows := np.flatnonzero(labels == label)) >= least * repeats:
            predictions, targets, spent = result.predictions[rows], task.test.targets[rows], result.state.spent[rows]
            groups, rest = of_rows(task.groups.get("test"), rows), is_answered[rows]
            of_rest = (target, predictions[rest], targets[rest])
            name, own = main_measure(*of_rest)
            scores = {
                "mean spend": mean_interval(spent, groups),
                name: mean_interval(own, of_rows(groups, rest)) if rest.any() else None,
            }
            if target.error_costs is not None:
                scores["total cost"] = mean_interval(
                    model.rules.total_cost(result.state[rows], predictions, targets), groups
                )
            if target.referral_cost is not None:
                scores["share referred"] = mean_interval(~rest, groups)
            both = rate_intervals(*of_rest, of_rows(groups, rest)).items()
            yield {
                "name": label,
                "n_rows": len(rows) // repeats,
                "scores": scores | {k: v for k, v in both if k in OTHER_RATE},
            }


def subgroup_labels(task: Task, by: str) -> pd.Series:
    """The subgroup of each test row, as categories. `by` is a feature, or another column of the user's table."""
    from acqenv.tables.columns.learning import ColumnLearner
    from acqenv.tables.reading.table import Table

    beside = pd.DataFrame() if task.test_table is None else task.test_table
    name = Names([*task.prices.features, *beside.columns]).require("by", by)
    if name in task.prices.features:
        feature, column = task.features[place := task.prices.features.index(name)], task.test.values[:, place]
        values = pd.Series([feature.decode(value) for value in column], dtype=object if feature.categories else float)
    else:
        learner = ColumnLearner(Table.of(beside[[name]], "The test rows"), name, guesses=False)
        values = pd.Series((own := learner.column().values)[learner.cells.codes], dtype=own.dtype)
    if values.dtype != object and values.nunique() > _MOST_GROUPS:
        bands = values.groupby(pd.qcut(values, _BANDS, labels=False, duplicates="drop"))
        low, high = (bands.transform(end) for end in ("min", "max"))
        labels = pd.Series([f"{show(a)} to {show(b)}" for a, b in zip(low, high, strict=True)])
    else:
        common = values.value_counts().index[:_MOST_GROUPS]
        labels = pd.Series([show(value) if value in common else "(other)" for value in values])
    labels = labels.mask(values.isna(), "(missing)")
    order = labels if values.dtype == object else labels[values.sort_values().index]
    return labels.astype(
        pd.CategoricalDtype(sorted(set(order)) if values.dtype == object else list(dict.fromkeys(order)))
    )
