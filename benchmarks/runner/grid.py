"""The benchmark: lay out the runs, do those that are not done yet, and write the tables."""

from __future__ import annotations

import re
import sys
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd

import acqenv
from acqenv import Task
from acqenv.checks import check_count, check_number, listing, printable, suggest
from acqenv.prices import Budget
from benchmarks.plots import to_png
from benchmarks.runner import pool
from benchmarks.runner.comparison import compare
from benchmarks.runner.entrants import Entrant
from benchmarks.runner.figures import quality_against_spend
from benchmarks.runner.jobs import FAILED, NOT_APPLICABLE, OK, Job, Result
from benchmarks.runner.store import RESULTS, SUMMARY, Store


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
    settings : mapping, optional
        By agent label: changes to its settings, or keywords for the user's class or function. A Stable-Baselines3
        class also takes ``total_timesteps``, ``n_envs``, ``policy``, and the env's arguments as ``env``.
    n_jobs : int
        Local processes; -1 is one per core, and 1 runs in this process.
    scheduler : str, optional
        The address of a Dask scheduler, to run on its workers instead.
    progress : bool
        Print a line per run on stderr.
    """
    if n_jobs != -1:
        check_count("n_jobs", n_jobs)
    jobs, store = _lay_out(tasks, agents, seeds, budgets, cost_weights, settings or {}), Store(Path(out))
    found = {job.key: store.read(job.key) for job in jobs}
    results = {key: result for key, result in found.items() if result is not None and result.record["status"] == OK}
    for job in jobs:
        if (reason := job.entrant.why_not(job.task)) is not None:
            results[job.key] = job.unfinished(NOT_APPLICABLE, reason)
    waiting = [job for job in jobs if job.key not in results]
    report = (lambda text: print(printable(text), file=sys.stderr, flush=True)) if progress else (lambda text: None)
    report(f"{len(jobs)} runs, of which {len(waiting)} are still to do.")
    if others := len(store.keys() - set(found)):
        report(
            f"{others} other runs stay stored in {out}. The tables hold only those asked for, so name them to see them."
        )

    def ordered() -> list[Result]:
        return [results[job.key] for job in jobs if job.key in results]

    if waiting:
        with pool.workers(n_jobs, scheduler) as crashes:
            store.create()
            shared = {task: acqenv.default_predictor(task) for task in dict.fromkeys(job.task for job in waiting)}
            for number, (job, result) in enumerate(
                pool.run_all(waiting, lambda job: job.pack(shared[job.task]), crashes), 1
            ):
                store.write(result)
                results[job.key] = result
                store.write_table(RESULTS, _table(ordered()))
                report(f"[{number}/{len(waiting)}] {job.title}: {_outcome(result)}")
    store.create()
    if failed := [job for job in jobs if results[job.key].record["status"] == FAILED]:
        warnings.warn(
            f"{len(failed)} of {len(jobs)} runs failed, and {store.folder / RESULTS} has their errors. "
            f"The first is {failed[0].title}: {_outcome(results[failed[0].key])}",
            stacklevel=2,
        )
    return _write(store, ordered())


def _lay_out(
    tasks: Any, agents: Any, seeds: Any, budgets: Any, cost_weights: Any, settings: Mapping[str, Any]
) -> list[Job]:
    seeds = range(check_count("seeds", seeds)) if not isinstance(seeds, Iterable) else seeds
    seeds = list(dict.fromkeys(check_count("Each seed", seed, low=0) for seed in seeds))
    entrants = [Entrant.of(label, agent, settings) for label, agent in _labelled("agents", agents)]
    labels = [entrant.label for entrant in entrants]
    if unknown := [label for label in settings if label not in labels]:
        raise ValueError(f"settings names {unknown[0]!r}, which is not among the agents.{suggest(unknown[0], labels)}")
    given = [(label, _maker(task)) for label, task in _labelled("tasks", tasks)]
    if not seeds:
        raise ValueError("seeds must hold at least one seed.")
    makers = [(label or make(seeds[0]).name, make) for label, make in given]
    for what, names in (("agents", labels), ("tasks", [label for label, _ in makers])):
        if twice := {name for name in names if names.count(name) > 1}:
            raise ValueError(f"Two {what} are called {listing(twice)}. Pass a mapping that gives each its own label.")
    trades: list[tuple[Budget, float | None]] = [(_budget(budget), None) for budget in _several(budgets)]
    trades += [(None, check_number("Each cost weight", weight)) for weight in _several(cost_weights)]
    jobs = []
    for (label, make), (budget, weight), entrant, seed in product(
        makers, dict.fromkeys(trades or [(None, None)]), entrants, seeds
    ):
        make(seed).prices.budget_range(budget)
        jobs.append(Job(label, make(seed), entrant, seed, budget, weight))
    return jobs


def _several(values: Any) -> list[Any]:
    return list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]


def _budget(budget: Any) -> Budget:
    if isinstance(budget, tuple | list):
        return tuple(check_number("Each end of a budget", end) for end in budget)  # type: ignore[return-value]
    return None if budget in (None, float("inf")) else check_number("Each budget", budget)


def _labelled(argument: str, items: Any) -> list[tuple[str | None, Any]]:
    pairs: list[Any] = list(items.items()) if isinstance(items, Mapping) else [(None, item) for item in _several(items)]
    if not pairs:
        raise ValueError(f"{argument} must hold at least one entry.")
    return pairs


def _maker(task: Any) -> Callable[[int], Task]:
    if callable(task):
        return cache(lambda seed: _maker(task(seed))(seed))
    task = acqenv.load_task(task) if isinstance(task, str) else task
    if not isinstance(task, Task):
        raise ValueError(
            f"A task must be an acqenv.Task or a built-in name; got {task!r}. For a file, use Task.from_file."
        )
    return lambda seed: task


def _outcome(result: Result) -> str:
    record = result.record
    if record["status"] != OK:
        return f"{record['status']}: {record['error'].strip().splitlines()[-1]}"
    measure = "accuracy" if "accuracy" in record else "mae"
    return f"{measure} {record[measure]:.3f}, spent {record['mean_spent']:.2f}, {record['cpu_seconds']:.0f} CPU s"


def _table(results: list[Result]) -> pd.DataFrame:
    """The scores first, and the long texts last."""
    table = pd.DataFrame([result.record for result in results])
    return table[sorted(table.columns, key=lambda name: name in ("error", "warnings", "settings"))]


def _write(store: Store, results: list[Result]) -> Benchmark:
    table, summary, pictures = _table(results), compare(results), {}
    store.write_table(RESULTS, table)
    store.write_table(SUMMARY, summary)
    for number, (label, rows) in enumerate(summary.groupby("task", sort=False), 1):
        if len(rows := rows[rows["status"] == OK]):
            pictures[f"{number}-{re.sub(r'[^A-Za-z0-9]+', '-', label)[:60]}.png"] = to_png(quality_against_spend(rows))
    return Benchmark(table, summary, store.write_pictures(pictures))
