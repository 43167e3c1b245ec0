"""Run an experiment by name, and draw it from its result file."""

from __future__ import annotations

import importlib
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

import pandas as pd

from acqenv.checks import check_choice
from acqenv.files import write_whole
from benchmarks.plots import to_png
from benchmarks.reproductions.rows import RowFile, read_rows
from benchmarks.runner.completion import complete
from benchmarks.runner.work import FAILED, OK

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
    table : list of dict
        The experiment's summary, as lines of text by column.
    picture : Path or None
        None if no run has finished.
    """

    results: pd.DataFrame
    table: list[dict[str, str]]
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
    """
    module, table = experiment(name), Path(out, f"{name}-quick.csv" if quick else f"{name}.csv")
    store = RowFile(table)
    complete(module.runs(quick), store, n_jobs=n_jobs, scheduler=scheduler, progress=progress)
    return draw(name, table)


def draw(name: str, table: Path) -> Reproduction:
    """Summarise a result file, and write its picture beside it. Nothing is trained, and no data is needed."""
    module, rows, picture = experiment(name), read_rows(table), table.with_suffix(".png")
    if not (rows["status"] == OK).any():
        return Reproduction(rows, [], None)
    usable = rows[rows["status"] != FAILED]
    write_whole(picture, to_png(module.figure(usable)))
    return Reproduction(rows, module.table(usable), picture)


def experiment(name: str) -> ModuleType:
    """An experiment's module."""
    check_choice("The experiment", name, NAMES)
    return importlib.import_module(f"{__package__}.{name.replace('-', '_')}")
