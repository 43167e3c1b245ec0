"""Redraw every picture and generated table of the manual from the files in ``results/``.

Run ``python -m tools.publish`` at the root of a checkout. Nothing is trained, and no data is needed. A page holds
a table between the lines ``<!-- table: NAME -->`` and ``<!-- end -->``.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import pandas as pd

from acqenv.datasets import describe, task_names
from acqenv.envs.registration import env_id
from acqenv.scoring.metrics import LABELS
from acqenv.scoring.parts import LOWER_IS_BETTER
from benchmarks.report.plots import to_png
from benchmarks.reproductions import experiments, leaderboard
from benchmarks.reproductions.rows import read_rows
from benchmarks.runner import published
from benchmarks.runner.execution.store import Store
from benchmarks.runner.execution.work import OK, Result
from benchmarks.runner.results.areas import mean_ranks, under_the_curves
from benchmarks.runner.results.comparison import compare
from benchmarks.runner.results.tables import cell, markdown_grid, overview_lines
from benchmarks.runner.suites import SUITES
from benchmarks.runner.yardsticks import judged
from generative.fitting.files import write_whole

_PLACE = re.compile(r"^(<!-- table: (.+?) -->\n).*?^(<!-- end -->)$", re.MULTILINE | re.DOTALL)

Lines = list[dict[str, str]]


def publish(root: Path) -> None:
    """Write the pictures beside the result files, and the tables into the pages."""
    for name in experiments.NAMES:
        experiments.draw(name, root / "results" / f"{name}.csv")
    rows = read_rows(table := root / "results" / "leaderboard.csv")
    write_whole(root / "results" / "headline.png", to_png(leaderboard.headline(rows)))
    if Store(table).keys() >= set(rows.loc[rows["status"] == OK, "key"]):  # only where the leaderboard was run
        write_whole(published.FILE, published.pack(_stored(rows, Store(table))))
    for page, text in pages(root).items():
        write_whole(page, text.encode())


def _stored(rows: pd.DataFrame, store: Store) -> Iterator[Result]:
    """The leaderboard's rows, each with its outcomes on the test rows and its yardsticks."""
    jobs = {(job.label, job.competitor.label, job.trade): job for job in leaderboard.runs(quick=False)}
    for row in rows.to_dict("records"):
        job = jobs[row["task"], row["agent"], row["trade"]]
        run = store.read(row["key"]) if row["status"] == OK else Result("", job.record(row["status"]), {})
        if run is None:
            raise ValueError(f"The stored run {row['key']} is damaged. Run the leaderboard again.")
        yield judged(run._replace(record=run.record | {"seed": row["seed"]}), job)


def pages(root: Path) -> dict[Path, str]:
    """What each page under ``docs/`` should say."""
    tables = {"tasks": _tasks(), **_overview()}
    for name in experiments.NAMES:
        rows = read_rows(root / "results" / f"{name}.csv")
        tables |= {f"{name} {part}".strip(): lines for part, lines in experiments.tables(name, rows).items()}
        if name == "leaderboard":
            tables["times"] = _times(rows)
    return {page: fill(page.read_text("utf-8"), tables) for page in sorted((root / "docs").glob("*.md"))}


def fill(text: str, tables: Mapping[str, Lines]) -> str:
    """`text` with each of its generated tables written anew."""

    def replacement(place: re.Match[str]) -> str:
        if place[2] not in tables:
            raise ValueError(f"There is no table {place[2]!r}. The tables are: {', '.join(tables)}.")
        return f"{place[1]}\n{markdown_grid(tables[place[2]])}\n\n{place[3]}"

    return _PLACE.sub(replacement, text)


def _overview() -> dict[str, Lines]:
    """For each suite that has runs: all areas with the mean ranks, and the paired differences from ``auto``."""
    tables = {}
    for suite in (name for name in SUITES if name != "quick"):
        names = {published.label(suite, name): name for name in SUITES[suite]}
        runs = [
            run._replace(record=run.record | {"task": names[run.record["task"]], "published": False})
            for run in published.read()
            if run.record["task"] in names
        ]
        if runs:
            areas = compare(under_the_curves(runs), "auto")
            tables[f"{suite} areas"] = overview_lines(areas, mean_ranks(areas))
            tables[f"{suite} ahead of auto"] = _ahead_of_auto(areas)
    return tables


def _ahead_of_auto(areas: pd.DataFrame) -> Lines:
    """Each task and agent whose paired interval lies wholly on the better side, by either predictor."""
    lines = []
    for row in areas.to_dict("records"):
        sign, end = (-1, "high") if row["metric"] in LOWER_IS_BETTER else (1, "low")
        names = {
            "shared predictor": f"shared_{row['metric']}_minus_auto",
            "own predictor": f"{row['metric']}_minus_auto",
        }
        if any(sign * row.get(f"{name}_{end}", 0) > 0 for name in names.values()):
            line = {"task": row["task"], "agent": row["agent"], "metric": LABELS[row["metric"]]}
            lines.append(line | {title: cell(row, name, "+.3f") for title, name in names.items()})
    return lines or [{"task": "none"}]


def _times(rows: pd.DataFrame) -> Lines:
    """Over the tasks of the suite ``standard``: the median of each agent's times, and the longest."""
    rows = rows[(rows["status"] == OK) & rows["task"].isin(SUITES["standard"])]
    means = rows.groupby(["agent", "task"], sort=False)[["cpu_seconds", "ms_per_row"]].mean()
    return [
        {
            "agent": agent,
            "training, CPU s": f"{own['cpu_seconds'].median():.0f}",
            "the longest training": f"{own['cpu_seconds'].max():.0f}",
            "ms per test row": f"{own['ms_per_row'].median():.2f}",
        }
        for agent, own in means.groupby("agent", sort=False)
    ]


def _tasks() -> Lines:
    return [
        {
            "name": f"`{task['name']}`",
            "id": f"`{env_id(task['name'])}`",
            "what it is": task["description"].replace("$", r"\$"),
            "source": task["source"],
            "licence": task["licence"] or "",
        }
        for task in map(describe, task_names())
    ]


if __name__ == "__main__":
    if not Path("results").is_dir() or not Path("docs").is_dir():
        raise SystemExit("Run this at the root of a checkout, which has results/ and docs/.")
    publish(Path())
