"""One figure for each task and agent, the area under its curve, and the ranks by it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from acqenv.scoring.parts import LOWER_IS_BETTER
from benchmarks.runner.execution.work import NOT_APPLICABLE, OK, Result
from benchmarks.runner.results.comparison import measures_in

BY_RETURN = "cost weights"


def under_the_curves(results: Iterable[Result]) -> list[Result]:
    """For each task, agent and seed, a result that holds each row's area. A run that lacks a point has none.

    Under budgets it is by the trapezoid rule, divided by their range, so it is a mean quality. Cost weights that come
    with a `front_to` give the area under the front of quality against spend. Any others give their plain mean.
    """
    by_run: dict[tuple[Any, ...], list[Result]] = {}
    for result in results:
        by_run.setdefault(tuple(result.record[name] for name in ("task", "agent", "seed")), []).append(result)
    return [_area(runs) for runs in by_run.values()]


def _area(runs: Sequence[Result]) -> Result:
    capped = sorted((run for run in runs if run.record["budget"] is not None), key=lambda run: run.record["budget"])
    runs, edges = capped or runs, np.array([run.record["budget"] for run in capped])
    weights = np.convolve(np.diff(edges), [1, 1]) if len(set(edges)) > 1 else np.ones(len(runs))
    first = next((run for run in runs if run.record["status"] != OK), runs[0]).record
    trade = "budgets" if capped else "front" if "front_to" in first else BY_RETURN
    record = {name: value for name, value in first.items() if name != "auroc"}
    record |= {"trade": trade, "budget": None, "cost_weight": None}
    if first["status"] != OK:
        return Result("", record, {})
    names = [*measures_in(runs[0]), *(name for name in runs[0].arrays if name.startswith("bound_"))]
    arrays = {name: np.average([run.arrays[name] for run in runs], 0, weights) for name in names}
    if trade == "front":
        arrays = {
            name: _under_the_front(runs, name) for name in names if name.removeprefix("shared_") == first["metric"]
        }
    arrays |= {name: rows for name, rows in runs[0].arrays.items() if name == "groups"}
    means = {
        name: np.average([run.record[name] for run in runs], 0, weights) for name in ("mean_spent", "mean_features")
    }
    return Result("", record | means, arrays)


def _under_the_front(runs: Sequence[Result], name: str) -> np.ndarray:
    """The front is the best that a mix of the runs, and of buying nothing, reaches at each mean spend or below it."""
    first, sign = runs[0].record, -1 if runs[0].record["metric"] in LOWER_IS_BETTER else 1
    rows = [np.full(len(runs[0].arrays[name]), first["blind"]), *(run.arrays[name] for run in runs)]
    spends, merits = np.array([0, *(run.record["mean_spent"] for run in runs)]), sign * np.mean(rows, axis=1)
    front = [int(np.where(spends == 0, merits, -np.inf).argmax())]
    while len(ahead := np.flatnonzero((spends > spends[front[-1]]) & (merits > merits[front[-1]]))):
        front.append(int(ahead[((merits[ahead] - merits[front[-1]]) / (spends[ahead] - spends[front[-1]])).argmax()]))
    knots = np.unique(np.append(spends[front], first["front_to"]).clip(max=first["front_to"]))
    shares = [np.interp(knots, spends[front], own) @ np.convolve(np.diff(knots), [1, 1]) for own in np.eye(len(front))]
    return np.average([rows[place] for place in front], 0, shares)


def mean_ranks(areas: pd.DataFrame) -> pd.DataFrame:
    """Each agent's mean rank over the tasks, by the shared predictor and by its own; 1 is best.

    An agent is ranked if it has finished every task that it applies to, and those are at least half. On a task that
    some lack, the places are stretched over the whole field.
    """
    done, n_tasks = areas[areas["status"] == OK], areas["task"].nunique()
    ranks = done.groupby("agent", sort=False).size().rename("n_tasks").to_frame()
    excused = areas.loc[areas["status"] == NOT_APPLICABLE, "agent"].value_counts().reindex(ranks.index, fill_value=0)
    ranked = ranks.index[(ranks["n_tasks"] + excused == n_tasks) & (2 * ranks["n_tasks"] >= n_tasks)]
    done = done[done["agent"].isin(ranked)]
    for prefix in ("", "shared_"):
        merits = pd.Series([merit(row, prefix) for row in done.to_dict("records")], done.index, float).round(9)
        by_task, field = merits.groupby(done["task"]), done.loc[merits.notna(), "agent"].nunique()
        places = 1 + (by_task.rank(ascending=False) - 1) * (field - 1) / (by_task.transform("count") - 1).clip(lower=1)
        ranks[f"{prefix}mean_rank"] = places.groupby(done["agent"]).mean()
    return ranks.sort_values(["shared_mean_rank", "mean_rank"], kind="stable").reset_index()


def ranked_by(row: Any) -> str:
    """The measure by which a row of the areas is ranked."""
    return "mean_return" if row["trade"] == BY_RETURN else row["metric"]


def merit(row: Any, prefix: str) -> float:
    """That measure, so that higher is better. It is NaN where the row lacks it."""
    return row.get(prefix + ranked_by(row), np.nan) * (-1 if ranked_by(row) in LOWER_IS_BETTER else 1)
