"""Means over seeds with intervals, paired differences from ``static``, and regret against ``bayes``."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.runner.work import FAILED, NOT_APPLICABLE, OK, Result

MEASURES = ("accuracy", "mae", "mean_return", "shared_accuracy", "shared_mae", "shared_mean_return")
_MEANS = ("mean_spent", "mean_features", "auroc", "cpu_seconds", "ms_per_row")

BySeed = Mapping[int, Result]


def interval(outcomes: list[np.ndarray], *, same_rows: bool = True) -> tuple[float, float, float]:
    """The mean of one array per seed, each with an outcome per test row, and a 95% interval.

    It allows for both the draw of test rows and the seed, with Welch's degrees of freedom. With one seed it can allow
    only for the rows.
    """
    means = np.array([one.mean(dtype=np.float64) for one in outcomes])
    if not same_rows and len(means) > 1:  # the spread between seeds already holds that of the rows
        return interval_of_means(means)
    rows = np.ravel(np.mean(outcomes, axis=0, dtype=np.float64))
    return interval_of_means(means, rows.var(ddof=1) / len(rows) if len(rows) > 1 else 0.0, len(rows))


def interval_of_means(means: np.ndarray, row_variance: float = 0.0, n_rows: int = 0) -> tuple[float, float, float]:
    """The same from each seed's mean, and the variance of the mean that comes from test rows which all seeds share."""
    from scipy import stats

    parts = [(means.var(ddof=1) / len(means), len(means) - 1)] if len(means) > 1 else []
    parts += [(row_variance, n_rows - 1)] if row_variance else []
    mean, variance = float(means.mean()), sum(part for part, _ in parts)
    if not variance:
        return mean, mean, mean
    freedom = 1 / sum((part / variance) ** 2 / degrees for part, degrees in parts)
    half = float(stats.t.ppf(0.975, freedom) * np.sqrt(variance))
    return mean, mean - half, mean + half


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
            row.update(zip((name, f"{name}_low", f"{name}_high"), interval(outcomes, same_rows=same_rows), strict=True))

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
