"""Means over seeds with intervals, paired differences, areas under the curves, and ranks."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from acqenv.scoring.intervals import Error, Interval, error_of_mean, interval
from benchmarks.runner.execution.work import FAILED, NOT_APPLICABLE, OK, Result

MEASURES = ("accuracy", "mae", "mean_return", "shared_accuracy", "shared_mae", "shared_mean_return")
_MEANS = ("mean_spent", "mean_features", "auroc", "cpu_seconds", "ms_per_row")

BySeed = Mapping[int, Result]


def over_seeds(name: str, means: np.ndarray, of_rows: Error | None, n_rows: int) -> Interval:
    """The mean of one figure per seed, allowing for the seeds and for test rows that they all share.

    Where each seed has rows of its own, `of_rows` is None, since the spread between seeds holds that of the rows.
    """
    errors = [error_of_mean(means), *([of_rows] if of_rows else [])]
    return interval(float(means.mean()), errors, n_rows if name in ("accuracy", "shared_accuracy") else None)


def compare(results: Iterable[Result], reference: str = "static") -> pd.DataFrame:
    """One row per task, budget or cost weight, and agent, with its differences from `reference` and from ``static``."""
    settings: dict[tuple[Any, ...], dict[str, dict[int, Result]]] = {}
    for result in results:
        record = result.record
        by_agent = settings.setdefault((record["task"], record["trade"]), {})
        by_agent.setdefault(record["agent"], {})[record["seed"]] = result
    return pd.DataFrame(
        [_row(runs, by_agent, reference) for by_agent in settings.values() for runs in by_agent.values()]
    )


def under_the_curves(results: Iterable[Result]) -> list[Result]:
    """For each task, agent and seed, a result that holds each row's area under the curve of quality by budget.

    The area is by the trapezoid rule, divided by the range of the budgets, so it is a mean quality. Where a task has
    no budgets, it is the plain mean over the cost weights. A run that lacks a point has no area.
    """
    by_run: dict[tuple[Any, ...], list[Result]] = {}
    for result in results:
        by_run.setdefault(tuple(result.record[name] for name in ("task", "agent", "seed")), []).append(result)
    areas = []
    for runs in by_run.values():
        capped = sorted((run for run in runs if run.record["budget"] is not None), key=lambda run: run.record["budget"])
        runs, edges = capped or runs, np.array([run.record["budget"] for run in capped])
        weights = np.convolve(np.diff(edges), [1, 1]) if len(set(edges)) > 1 else np.ones(len(runs))
        first = next((run for run in runs if run.record["status"] != OK), runs[0]).record
        record = first | {"trade": "budgets" if capped else "cost weights", "budget": None, "cost_weight": None}
        arrays = {}
        if first["status"] == OK:
            arrays = {
                name: np.average([run.arrays[name] for run in runs], 0, weights)
                for name in MEASURES
                if name in runs[0].arrays
            }
            arrays |= {name: rows for name, rows in runs[0].arrays.items() if name == "groups"}
            record |= {
                name: np.average([run.record[name] for run in runs], 0, weights)
                for name in ("mean_spent", "mean_features")
            }
        areas.append(Result("", {name: value for name, value in record.items() if name != "auroc"}, arrays))
    return areas


def mean_ranks(areas: pd.DataFrame) -> pd.DataFrame:
    """Each agent's mean rank over the tasks, by its own predictor and by the shared one; 1 is best.

    A task ranks by the area under its curve, or with no budgets by the return. Only the agents that have finished every
    task are ranked, since a rank among fewer rivals is another measure.
    """
    done = areas[areas["status"] == OK]
    ranks = done.groupby("agent", sort=False).size().rename("n_tasks").to_frame()
    done = done[done["agent"].map(ranks["n_tasks"]) == areas["task"].nunique()]
    for prefix in ("", "shared_"):
        own = done.reindex(columns=[prefix + name for name in ("accuracy", "mae", "mean_return")]).to_numpy(float)
        merit = np.where(done["trade"] == "budgets", np.where(np.isnan(own[:, 0]), -own[:, 1], own[:, 0]), own[:, 2])
        places = pd.Series(merit.round(9), done.index).groupby(done["task"]).rank(ascending=False)
        ranks[f"{prefix}mean_rank"] = places.groupby(done["agent"]).mean()
    return ranks.sort_values("mean_rank", kind="stable").reset_index()


def main_measure(rows: pd.DataFrame) -> str:
    """What one task's rows are judged by: ``accuracy`` or ``mae``."""
    return "accuracy" if "accuracy" in rows and rows["accuracy"].notna().any() else "mae"


def _row(runs: BySeed, by_agent: Mapping[str, BySeed], reference: str) -> dict[str, Any]:
    first, done = next(iter(runs.values())).record, _finished(runs)
    status = OK if done else NOT_APPLICABLE if first["status"] == NOT_APPLICABLE else FAILED
    row = {name: first[name] for name in ("task", "agent", "trade", "budget", "cost_weight")}
    row |= {
        "status": status,
        "n_seeds": len(done),
        "published": first.get("published", False),
        "n_failed": sum(r.record["status"] == FAILED for r in runs.values()),
    }
    if not done:
        return row
    records = pd.DataFrame([result.record for result in done.values()])
    row |= {name: records[name].astype(float).mean() for name in _MEANS if name in records}
    same_rows = records["test_rows"].nunique() == 1
    measures = [name for name in MEASURES if name in next(iter(done.values())).arrays]

    def add(name: str, by_seed: Mapping[int, np.ndarray]) -> None:
        if outcomes := list(by_seed.values()):
            groups = done[next(iter(by_seed))].arrays.get("groups")
            of_rows = error_of_mean(np.mean(outcomes, axis=0, dtype=float) if same_rows else outcomes[0], groups)
            means = np.array([one.mean(dtype=float) for one in outcomes])
            found = over_seeds(name, means, of_rows if same_rows or len(outcomes) == 1 else None, of_rows.n)
            row.update(zip((name, f"{name}_low", f"{name}_high"), found, strict=True))

    def minus(agent: str, name: str, sign: int = 1) -> dict[int, np.ndarray]:
        others = _finished(by_agent.get(agent, {})) if agent != first["agent"] else {}
        return {
            seed: sign * (done[seed].arrays[name] - others[seed].arrays[name])
            for seed in done
            if seed in others and name in others[seed].arrays and name in measures
        }

    for name in measures:
        add(name, {seed: result.arrays[name] for seed, result in done.items()})
    for other, name in product(dict.fromkeys(("static", reference)), measures):
        add(f"{name}_minus_{other}", minus(other, name))
    add("regret", minus("bayes", "mean_return", -1))
    if "accuracy" in measures:
        add("accuracy_regret", minus("bayes", "accuracy", -1))
    return row


def _finished(runs: BySeed) -> BySeed:
    return {seed: result for seed, result in runs.items() if result.record["status"] == OK}
