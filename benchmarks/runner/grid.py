"""The benchmark: lay out the runs, do those that are not done yet, and write the tables."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from acqenv.problem.prices import Budget
from benchmarks.report.plots import to_png
from benchmarks.runner.comparison import compare
from benchmarks.runner.completion import complete, tell
from benchmarks.runner.figures import agents_by_spend
from benchmarks.runner.planning import lay_out
from benchmarks.runner.store import SUMMARY, Store, as_table
from benchmarks.runner.work import OK, Result


@dataclass(frozen=True, eq=False)
class Benchmark:
    """What :func:`benchmark` found, as it is also written to its folder.

    Attributes
    ----------
    results : DataFrame
        One row per run.
    summary : DataFrame
        One row per task, budget or cost weight, and agent.
    pictures : list of Path
    """

    results: pd.DataFrame
    summary: pd.DataFrame
    pictures: list[Path]


def benchmark(
    tasks: Any,
    agents: Any,
    *,
    out: str | Path,
    seeds: int | Iterable[int] = 3,
    budgets: Iterable[Budget] = (),
    cost_weights: Iterable[float] = (),
    train_once: bool = False,
    settings: Mapping[str, Any] | None = None,
    n_jobs: int = -1,
    scheduler: str | None = None,
    progress: bool = True,
) -> Benchmark:
    """Train every agent on every task, once per seed and per budget or cost weight, and score it on the test rows.

    Each run is saved when it ends, and calling this again with the same `out` does only what is missing or failed.

    Parameters
    ----------
    tasks : sequence, or mapping from label to task
        Each is a built-in name or a :class:`acqenv.Task`. A function from a seed to a task gives each seed other rows.
    agents : sequence, or mapping from label to agent
        Each is one of :func:`agents.agent_names`, a Stable-Baselines3 class, an :class:`acqenv.Agent` or its class, a
        function like its ``train``, or ``"module:name"`` for any of those.
    out : path
    seeds : int or sequence of int
        A number of seeds, or the seeds themselves.
    budgets, cost_weights : sequence
        Each value is one setting. With neither, there is one: no budget, at the task's default cost weight.
    train_once : bool
        Train each agent and seed once, for the range from the lowest budget to the highest, and score it at each.
    settings : mapping, optional
        By agent label: changes to its settings, or keywords for the user's class or function. A Stable-Baselines3
        class also takes ``total_timesteps``, ``n_envs``, ``policy``, and the env's arguments as ``env``. One of our
        agents takes further arguments of :func:`agents.train`, such as its `reward`, as ``train``.
    n_jobs : int
        Local processes; -1 is one per core, and 1 runs in this process.
    scheduler : str, optional
        The address of a Dask scheduler, to run on its workers instead.
    progress : bool
        Print a line per run on stderr.
    """
    trades: dict[str, Any] = {"budgets": budgets, "cost_weights": cost_weights, "train_once": train_once}
    jobs, store = lay_out(tasks, agents, seeds, settings=settings, **trades), Store(Path(out))
    if progress and (others := len(store.keys() - {job.key for job in jobs})):
        tell(
            f"{others} other runs stay stored in {out}. The tables hold only those asked for, so name them to see them."
        )
    return _write(store, complete(jobs, store, n_jobs=n_jobs, scheduler=scheduler, progress=progress))


def _write(store: Store, results: list[Result]) -> Benchmark:
    summary, pictures = compare(results), {}
    store.write_table(SUMMARY, summary)
    for number, (label, rows) in enumerate(summary.groupby("task", sort=False), 1):
        if len(rows := rows[rows["status"] == OK]):
            pictures[f"{number}-{re.sub(r'[^A-Za-z0-9]+', '-', label)[:60]}.png"] = to_png(agents_by_spend(rows))
    return Benchmark(as_table(results), summary, store.write_pictures(pictures))
