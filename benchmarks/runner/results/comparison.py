"""Means over seeds with intervals, and paired differences."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from acqenv.scoring.intervals import Error, Interval, error_of_mean, interval
from acqenv.scoring.parts import LOWER_IS_BETTER
from benchmarks.runner.execution.work import FAILED, NOT_APPLICABLE, OK, Result

_MEANS = ("mean_spent", "mean_features", "auroc", "cpu_seconds", "ms_per_row", "front_to")
_SHARES = ("accuracy", "balanced_accuracy", "f1", "auroc")

BySeed = Mapping[int, Result]
Parts = Mapping[int, np.ndarray]  # by seed, each row's part in a measure


def over_seeds(name: str, means: np.ndarray, of_rows: Error | None, n_rows: int) -> Interval:
    """The mean of one figure per seed, allowing for the seeds and for test rows that they all share.

    Where each seed has rows of its own, `of_rows` is None, since the spread between seeds holds that of the rows.
    """
    errors, is_share = [error_of_mean(means), *([of_rows] if of_rows else [])], name.removeprefix("shared_") in _SHARES
    return interval(float(means.mean().clip(0, 1) if is_share else means.mean()), errors, n_rows if is_share else None)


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


def metric_of(result: Result) -> str:
    """What a run's task is judged by."""
    return result.record.get("metric") or ("mae" if "mae" in result.arrays else "accuracy")


def measures_in(result: Result) -> list[str]:
    """Those of a run's arrays that the tables show, by its own predictor and by the shared one."""
    names = dict.fromkeys(("accuracy", "mae", metric_of(result), "mean_return"))
    return [name for prefix, own in product(("", "shared_"), names) if (name := prefix + own) in result.arrays]


def _row(runs: BySeed, by_agent: Mapping[str, BySeed], reference: str) -> dict[str, Any]:
    first, done = next(iter(runs.values())), _finished(runs)
    status = OK if done else NOT_APPLICABLE if first.record["status"] == NOT_APPLICABLE else FAILED
    row = {name: first.record[name] for name in ("task", "agent", "trade", "budget", "cost_weight")}
    row |= {
        "status": status,
        "metric": (metric := metric_of(first := next(iter(done.values()), first))),
        "n_seeds": len(done),
        "published": first.record.get("published", False),
        "is_partial": first.record.get("is_partial", False),
        "n_failed": sum(r.record["status"] == FAILED for r in runs.values()),
    }
    if not done:
        return row
    records = pd.DataFrame([result.record for result in done.values()])
    row |= {name: records[name].astype(float).mean() for name in _MEANS if name in records}

    def add(name: str, ours: Parts, theirs: Parts | None = None, others: BySeed | None = None) -> None:
        if ours and (theirs is None or theirs):
            shares_rows = len({run.record["test_rows"] for run in (*done.values(), *(others or {}).values())}) == 1
            found = _estimate(name, ours, theirs, first if shares_rows or len({*ours, *(theirs or ())}) == 1 else None)
            row.update(zip((name, f"{name}_low", f"{name}_high"), found, strict=True))

    def others_of(agent: str) -> BySeed:
        return _finished(by_agent.get(agent, {})) if agent != row["agent"] else {}

    for name in (measures := measures_in(first)):
        add(name, _parts(done, name))
    for other, name in product(dict.fromkeys(("static", reference)), measures):
        add(f"{name}_minus_{other}", _parts(done, name), _parts(others_of(other), name), others_of(other))
    has_optimum = any(run.record.get("is_optimum", True) for run in _finished(by_agent.get("bayes", {})).values())
    for name in dict.fromkeys(("mean_return", "accuracy", metric)):
        best = _parts(others_of("bayes"), name) if has_optimum else _parts(done, f"bound_{name}")
        pair = (_parts(done, name), best) if name in LOWER_IS_BETTER else (best, _parts(done, name))
        add("regret" if name == "mean_return" else f"{name}_regret", *pair, others_of("bayes"))
    return row | (
        {"regret_from": "bayes" if has_optimum else "bound"} if row.keys() & {"regret", "accuracy_regret"} else {}
    )


def _estimate(name: str, ours: Parts, theirs: Parts | None, on_shared_rows: Result | None) -> Interval:
    """The mean of `ours`, less any of `theirs`. That is always the difference of the two means.

    Seeds are paired if both have the same. `on_shared_rows` is one of the runs, if all have the same test rows.
    """
    if theirs is not None and ours.keys() == theirs.keys():
        ours, theirs = {seed: ours[seed].astype(float) - theirs[seed] for seed in ours}, None
    sides = [list(side.values()) for side in (ours, theirs) if side is not None]
    means, of_rows = [np.array([own.mean(dtype=float) for own in side]) for side in sides], None
    if on_shared_rows is not None:
        rows = [np.mean(side, axis=0, dtype=float) for side in sides]
        of_rows = error_of_mean(rows[0] if theirs is None else rows[0] - rows[1], on_shared_rows.arrays.get("groups"))
    if theirs is None:
        return over_seeds(name, means[0], of_rows, of_rows.n if of_rows else len(sides[0][0]))
    return interval(float(means[0].mean() - means[1].mean()), [*map(error_of_mean, means), *filter(None, [of_rows])])


def _parts(runs: BySeed, name: str) -> Parts:
    return {
        seed: run.arrays[name]
        for seed, run in runs.items()
        if name in run.arrays and np.isfinite(run.arrays[name]).all()
    }


def _finished(runs: BySeed) -> BySeed:
    return {seed: result for seed, result in runs.items() if result.record["status"] == OK}
