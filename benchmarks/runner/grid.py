"""The benchmark: lay out the runs, do those that are not done yet, and write the tables."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from acqenv.problem.prices import Budget
from acqenv.tables.writing import write_table
from benchmarks.report.plots import to_png
from benchmarks.runner.comparison import compare
from benchmarks.runner.completion import complete, tell
from benchmarks.runner.figures import agents_by_spend
from benchmarks.runner.planning import lay_out
from benchmarks.runner.store import Store, as_table
from benchmarks.runner.work import OK, Result
from generative.files import write_whole

_MARK, _FORMAT = "benchmark.json", "acqenv-benchmark"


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

    Returns
    -------
    Benchmark

    Examples
    --------
    >>> benchmark(["Cube"], ["static", "dime"], budgets=[3, 5], out="runs/cube").summary  # doctest: +SKIP
    """
    trades: dict[str, Any] = {"budgets": budgets, "cost_weights": cost_weights, "train_once": train_once}
    jobs, store = lay_out(tasks, agents, seeds, settings=settings, **trades), Store(Path(out, "results.csv"))
    _mark(Path(out), _earlier_pictures(Path(out)))
    if progress and (others := len(store.keys() - {job.key for job in jobs})):
        tell(f"{others} runs of other agents, settings or code stay stored in {out}. The tables leave them out.")
    return _write(Path(out), complete(jobs, store, n_jobs=n_jobs, scheduler=scheduler, progress=progress))


def _write(folder: Path, results: list[Result]) -> Benchmark:
    summary, pictures = compare(results), {}
    write_table(folder / "summary.csv", summary)
    for number, (label, rows) in enumerate(summary.groupby("task", sort=False), 1):
        if len(rows := rows[rows["status"] == OK]):
            pictures[f"{number}-{re.sub(r'[^A-Za-z0-9]+', '-', label)[:60]}.png"] = to_png(agents_by_spend(rows))
    for name in _earlier_pictures(folder):
        (folder / Path(name).name).unlink(missing_ok=True)
    _mark(folder, list(pictures))
    for name, content in pictures.items():
        write_whole(folder / name, content)
    return Benchmark(as_table(results), summary, [folder / name for name in pictures])


def _earlier_pictures(folder: Path) -> list[str]:
    """Raises unless `folder` is new, empty or a benchmark's."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        if (mark := json.loads((folder / _MARK).read_bytes()))["format"] == _FORMAT:
            return mark["pictures"]
    if folder.is_file() or (folder.is_dir() and any(folder.iterdir())):
        raise FileExistsError(f"{folder} is not a benchmark's folder and is not empty. Choose another.")
    return []


def _mark(folder: Path, pictures: list[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    write_whole(folder / _MARK, json.dumps({"format": _FORMAT, "format_version": 1, "pictures": pictures}).encode())
