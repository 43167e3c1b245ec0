"""Means over seeds with intervals, paired differences from ``static``, and regret against ``bayes``."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from acqenv.scoring.intervals import Error, Interval, error_of_mean, interval
from benchmarks.runner.work import FAILED, NOT_APPLICABLE, OK, Result

MEASURES = ("accuracy", "mae", "mean_return", "shared_accuracy", "shared_mae", "shared_mean_return")
_MEANS = ("mean_spent", "mean_features", "auroc", "cpu_seconds", "ms_per_row")

BySeed = Mapping[int, Result]


def over_seeds(name: str, means: np.ndarray, of_rows: Error | None, n_rows: int) -> Interval:
    """The mean of one figure per seed, allowing for the seeds and for test rows that they all share.

    Where each seed has rows of its own, `of_rows` is None, since the spread between seeds holds that of the rows.
    """
    errors = [error_of_mean(means), *([of_rows] if of_rows else [])]
    return interval(float(means.mean()), errors, n_rows if name in ("accuracy", "shared_accuracy") else None)


def compare(results: Iterable[Result]) -> pd.DataFrame:
    """One row per task, budget or cost weight, and agent."""
    settings: dict[tuple[Any, ...], dict[str, dict[int, Result]]] = {}
    for result in results:
        record = result.record
        by_agent = settings.setdefault((record["task"], record["trade"]), {})
        by_agent.setdefault(record["agent"], {})[record["seed"]] = result
    return pd.DataFrame([_row(runs, by_agent) for by_agent in settings.values() for runs in by_agent.values()])


def _row(runs: BySeed, by_agent: Mapping[str, BySeed]) -> dict[str, Any]:
    first, done = next(iter(runs.values())).record, _finished(runs)
    status = OK if done else NOT_APPLICABLE if first["status"] == NOT_APPLICABLE else FAILED
    row = {name: first[name] for name in ("task", "agent", "trade", "budget", "cost_weight")}
    row |= {
        "status": status,
        "n_seeds": len(done),
        "n_failed": sum(r.record["status"] == FAILED for r in runs.values()),
    }
    if not done:
        return row
    records = pd.DataFrame([result.record for result in done.values()])
    row |= {name: records[name].astype(float).mean() for name in _MEANS if name in records}
    same_rows, measures = records["test_rows"].nunique() == 1, [name for name in MEASURES if name in records]

    def add(name: str, outcomes: list[np.ndarray]) -> None:
        if outcomes:
            of_rows = error_of_mean(np.mean(outcomes, axis=0, dtype=float)) if same_rows or len(outcomes) == 1 else None
            found = over_seeds(name, np.array([one.mean(dtype=float) for one in outcomes]), of_rows, len(outcomes[0]))
            row.update(zip((name, f"{name}_low", f"{name}_high"), found, strict=True))

    def minus(agent: str, name: str) -> list[np.ndarray]:
        others = _finished(by_agent.get(agent, {})) if agent != first["agent"] else {}
        return [done[seed].arrays[name] - others[seed].arrays[name] for seed in done if seed in others]

    for name in measures:
        add(name, [result.arrays[name] for result in done.values()])
    for name in measures:
        add(f"{name}_minus_static", minus("static", name))
    add("regret", [-difference for difference in minus("bayes", "mean_return")])
    if "accuracy" in measures:
        add("accuracy_regret", [-difference for difference in minus("bayes", "accuracy")])
    return row


def _finished(runs: BySeed) -> BySeed:
    return {seed: result for seed, result in runs.items() if result.record["status"] == OK}
