"""Redraw every picture and generated table of the manual from the files in ``results/``.

Run ``python -m tools.publish`` at the root of a checkout. Nothing is trained, and no data is needed. A page holds
a table between the lines ``<!-- table: NAME -->`` and ``<!-- end -->``.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path

from acqenv.datasets import describe, task_names
from acqenv.envs.registration import env_id
from acqenv.scoring.metrics import LABELS
from benchmarks.report.plots import to_png
from benchmarks.reproductions import experiments, leaderboard
from benchmarks.reproductions.rows import read_rows
from benchmarks.runner import published
from benchmarks.runner.execution.store import Store
from benchmarks.runner.results.comparison import compare, main_measure, mean_ranks, under_the_curves
from benchmarks.runner.results.tables import cell, markdown_grid, rank_lines
from generative.fitting.files import write_whole

_PLACE = re.compile(r"^(<!-- table: (.+?) -->\n).*?^(<!-- end -->)$", re.MULTILINE | re.DOTALL)

_SHOWN = ("auto", "lookahead", "odin", "dime", "protocol")

Lines = list[dict[str, str]]


def publish(root: Path) -> None:
    """Write the pictures beside the result files, and the tables into the pages."""
    for name in experiments.NAMES:
        experiments.draw(name, root / "results" / f"{name}.csv")
    rows = read_rows(table := root / "results" / "leaderboard.csv")
    write_whole(root / "results" / "headline.png", to_png(leaderboard.headline(rows)))
    if all(runs := [Store(table).read(key) for key in rows["key"]]):  # only in the checkout that ran the leaderboard
        write_whole(published.FILE, published.pack(filter(None, runs)))
    for page, text in pages(root).items():
        write_whole(page, text.encode())


def pages(root: Path) -> dict[Path, str]:
    """What each page under ``docs/`` should say."""
    tables = {"tasks": _tasks(), **_overview()}
    for name in experiments.NAMES:
        rows = read_rows(root / "results" / f"{name}.csv")
        tables |= {f"{name} {part}".strip(): lines for part, lines in experiments.tables(name, rows).items()}
    return {page: fill(page.read_text("utf-8"), tables) for page in sorted((root / "docs").glob("*.md"))}


def fill(text: str, tables: Mapping[str, Lines]) -> str:
    """`text` with each of its generated tables written anew."""

    def replacement(place: re.Match[str]) -> str:
        if place[2] not in tables:
            raise ValueError(f"There is no table {place[2]!r}. The tables are: {', '.join(tables)}.")
        return f"{place[1]}\n{markdown_grid(tables[place[2]])}\n\n{place[3]}"

    return _PLACE.sub(replacement, text)


def _overview() -> dict[str, Lines]:
    """The leaderboard's paired differences and mean ranks, which need each test row's outcome."""
    areas, differences = compare(under_the_curves(published.read())), []
    for task, rows in areas.groupby("task", sort=False):
        by_agent, measure = rows.set_index("agent").to_dict("index"), main_measure(rows)
        line = {"task": task, "measure": LABELS[measure], "static": f"{by_agent['static'][measure]:.3f}"}
        differences.append(
            line | {name: cell(by_agent.get(name, {}), f"{measure}_minus_static", "+.3f") for name in _SHOWN}
        )
    return {"differences": differences, "ranks": rank_lines(mean_ranks(areas))}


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
