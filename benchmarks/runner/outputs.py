"""What a benchmark writes into its folder, once its runs are done."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from acqenv.tables.writing import as_csv
from benchmarks.report.plots import to_files
from benchmarks.runner import learning
from benchmarks.runner.execution.store import as_table
from benchmarks.runner.execution.work import OK, Result
from benchmarks.runner.jobs import slug
from benchmarks.runner.results import figures, tables
from benchmarks.runner.results.areas import mean_ranks, merit, under_the_curves
from benchmarks.runner.results.comparison import compare
from benchmarks.runner.results.styles import styles
from generative.fitting.files import DRAFT, write_whole

_MARK, _FORMAT = "benchmark.json", "acqenv-benchmark"
_FORMATS = ("png", "pdf", "svg")
_LINES = 5  # in a picture, unless more agents were run here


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
        PNG files. Beside each are a PDF and an SVG of the same name.
    areas : DataFrame
        One row per task and agent, with the summary's columns for the area under the curve of quality by budget.
    ranks : DataFrame
        One row per agent, with its mean rank over the tasks.
    learning_curves : DataFrame
        One row per look at the validation rows, if they were asked for.
    """

    results: pd.DataFrame
    summary: pd.DataFrame
    pictures: list[Path]
    areas: pd.DataFrame = field(default_factory=pd.DataFrame)
    ranks: pd.DataFrame = field(default_factory=pd.DataFrame)
    learning_curves: pd.DataFrame = field(default_factory=pd.DataFrame)


def claim_folder(folder: Path) -> None:
    """Mark a new or empty folder as a benchmark's. Raise if it holds anything else."""
    _mark(folder, _earlier_files(folder))


def write_outputs(
    folder: Path, results: list[Result], everything: list[Result], reference: str, regime: str, shown: Sequence[str]
) -> Benchmark:
    """Write the tables and the pictures, and remove those that an earlier command wrote and this one does not.

    `everything` is the `results` and any published runs, as they are compared. Tables for a paper and pictures have
    only the agents that are `shown`, if any are named.
    """
    summary, areas = compare(everything, reference), compare(under_the_curves(everything), reference)
    areas, ranks, curves = areas.drop(columns=["budget", "cost_weight"]), mean_ranks(areas), _curves(results)
    chosen = [own[own["agent"].isin(shown)] if shown else own for own in (summary, areas)]
    for_paper = list(tables.paper_tables(chosen[0], chosen[1], mean_ranks(chosen[1]), reference, regime))
    looks, drawn = styles(summary["agent"]), {}
    for number, (task, rows) in enumerate(chosen[0].groupby("task", sort=False), 1):
        if len(rows := rows[rows["status"] == OK]):
            few = shown or _readable_few(areas[areas["task"] == task], reference)
            drawn[f"{number}-{slug(task)}"] = figures.agents_by_spend(rows[rows["agent"].isin(few)], looks)
        for trade, own in curves[curves["task"] == task].groupby("trade", sort=False):
            drawn[f"{number}-{slug(task)}-learning-{slug(trade)}"] = figures.learning_curves(own, looks)
    sheets = {"summary": summary, "areas": areas, "ranks": ranks} | ({"learning_curves": curves} if len(curves) else {})
    files = {f"{name}.csv": as_csv(table) for name, table in sheets.items()}
    files |= {"summary.tex": tables.latex(for_paper).encode(), "summary.md": tables.markdown(for_paper).encode()}
    for name, figure in drawn.items():
        files |= zip((f"{name}.{suffix}" for suffix in _FORMATS), to_files(figure, *_FORMATS), strict=True)
    for name in set(_earlier_files(folder)) - set(files):
        (folder / Path(name).name).unlink(missing_ok=True)
    _mark(folder, list(files))
    for name, content in files.items():
        write_whole(folder / name, content)
    return Benchmark(as_table(results), summary, [folder / f"{name}.png" for name in drawn], areas, ranks, curves)


def _readable_few(areas: pd.DataFrame, reference: str) -> list[str]:
    """For one task's picture: the agents that were run here, the reference, and the best of the published ones."""
    own = areas.loc[~areas["published"] | (areas["agent"] == reference), "agent"].tolist()
    others = (row for row in areas.to_dict("records") if row["agent"] not in own and row["status"] == OK)
    best = sorted(others, key=lambda row: -np.nan_to_num(merit(row, "shared_"), nan=merit(row, "")))
    return own + [row["agent"] for row in best[: max(_LINES - len(own), 0)]]


def _curves(results: list[Result]) -> pd.DataFrame:
    """The learning curve of each training, which several runs may share."""
    by_training = {
        (run["task"], run["agent"], run.get("trained_for", run["trade"]), run["seed"]): arrays["curve"]
        for _, run, arrays, _ in results
        if "curve" in arrays
    }
    rows = [(*training, *point) for training, points in by_training.items() for point in points]
    return pd.DataFrame(rows, columns=["task", "agent", "trade", "seed", *learning.COLUMNS])


def _earlier_files(folder: Path) -> list[str]:
    with suppress(OSError, ValueError, KeyError, TypeError):
        if (mark := json.loads((folder / _MARK).read_bytes()))["format"] == _FORMAT:
            return mark["pictures"]
    if folder.is_file() or (folder.is_dir() and any(not path.name.startswith(DRAFT) for path in folder.iterdir())):
        raise FileExistsError(f"{folder} is not a benchmark's folder and is not empty. Choose another.")
    return []


def _mark(folder: Path, files: list[str]) -> None:
    """The key ``pictures`` lists all files that the next command writes anew."""
    folder.mkdir(parents=True, exist_ok=True)
    write_whole(folder / _MARK, json.dumps({"format": _FORMAT, "format_version": 1, "pictures": files}).encode())
