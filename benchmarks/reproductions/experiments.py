"""Run an experiment by name, and draw it from its result file."""

from __future__ import annotations

import importlib
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

import pandas as pd

from acqenv.checks import check_choice
from benchmarks.report.plots import to_png
from benchmarks.reproductions.rows import read_rows, set_aside
from benchmarks.runner.completion import complete
from benchmarks.runner.execution.store import Store
from benchmarks.runner.execution.work import FAILED, OK
from generative.fitting.files import write_whole

NAMES = (
    "data-efficiency",
    "missing-data",
    "reward-order",
    "uci-efficiency",
    "eddi-curves",
    "cost-sweep",
    "phase-transition",
    "detection",
    "leaderboard",
)


@dataclass(frozen=True, eq=False)
class Reproduction:
    """What :func:`reproduce` found.

    Attributes
    ----------
    results : DataFrame
        One row per run, as in the result file.
    tables : dict
        The experiment's summary. Under each title, which may be empty, is a list of lines of text by column.
    picture : Path or None
        None if no run has finished.
    """

    results: pd.DataFrame
    tables: dict[str, list[dict[str, str]]]
    picture: Path | None


def reproduce(
    name: str,
    *,
    out: str | Path,
    quick: bool = False,
    n_jobs: int = -1,
    scheduler: str | None = None,
    progress: bool = True,
) -> Reproduction:
    """Run one of the papers' experiments, or the leaderboard, into ``NAME.csv`` and ``NAME.png`` in the folder `out`.

    Each run is saved when it ends, and calling this again does only what is missing or failed. With `quick`, a small
    form goes into ``NAME-quick.csv``: it runs every stage, and its numbers mean nothing. The other arguments are those
    of :func:`benchmark`.

    Parameters
    ----------
    name : str
        One of the experiments in ``acqenv list``.
    out : path
    quick : bool
    n_jobs, scheduler, progress

    Returns
    -------
    Reproduction

    Examples
    --------
    >>> reproduce("detection", out="runs/reproduce", quick=True).picture  # doctest: +SKIP
    """
    module, table = experiment(name), Path(out, f"{name}-quick.csv" if quick else f"{name}.csv")
    runs, store = module.runs(quick), Store(table, brief=True)
    set_aside(table, store.keys() & {run.key for run in runs})
    complete(runs, store, n_jobs=n_jobs, scheduler=scheduler, progress=progress)
    return draw(name, table)


def draw(name: str, table: Path) -> Reproduction:
    """Summarise a result file, and write its picture beside it. Nothing is trained, and no data is needed."""
    rows, picture = read_rows(table), table.with_suffix(".png")
    if not (rows["status"] == OK).any():
        return Reproduction(rows, {}, None)
    write_whole(picture, to_png(experiment(name).figure(rows[rows["status"] != FAILED])))
    return Reproduction(rows, tables(name, rows), picture)


def tables(name: str, rows: pd.DataFrame) -> dict[str, list[dict[str, str]]]:
    """The summary of an experiment's rows, by title."""
    found = experiment(name).table(rows[rows["status"] != FAILED])
    return found if isinstance(found, dict) else {"": found}


def experiment(name: str) -> ModuleType:
    """An experiment's module."""
    check_choice("The experiment", name, NAMES)
    return importlib.import_module(f"{__package__}.{name.replace('-', '_')}")
