"""Every agent on the tasks of the suites standard, afabench and soft."""

from __future__ import annotations

import pandas as pd
from matplotlib.figure import Figure

from acqenv import Task
from acqenv.scoring.evaluation import Played
from acqenv.scoring.metrics import LABELS
from acqenv.scoring.parts import LOWER_IS_BETTER
from agents import Acquirer, agent_names
from benchmarks.report.plots import panels
from benchmarks.reproductions import drawing
from benchmarks.reproductions.protocol import plan
from benchmarks.runner import published
from benchmarks.runner.execution.work import OK
from benchmarks.runner.jobs import Job
from benchmarks.runner.results.styles import styles
from benchmarks.runner.suites import SUITES, Entry

_FIRST = ("lookahead", "auto", "static")  # these share their models, if they run one after another
_THREE_SEEDS = ("auto", "static", "composite", "random", "protocol")  # the quickest to train and to score
#: These take long for each test row, so they are scored on fewer.
_ROWS = {"eddi": 300, "aaco": 300, "sefa": 1000}
_WIDE, _ROWS_OF_WIDE = 500, {"eddi": 100, "aaco": 100, "sefa": 500}  # on a task of more tests than that
_BY_RARE_CLASSES = ("balanced_accuracy", "f1")  # a part of the rows holds too few of those
_SHOWN = ("auto", "odin", "aaco", "dime", "gdfs", "sefa", "static", "bayes")
_PRICED = ("Heart", "Thyroid")
_QUICK = {"standard": {"Cube": Entry((2, 3), {"n_test": 50})}, "soft": {"Cube": Entry((), {"n_test": 50}, (0.1,), 8)}}


def runs(quick: bool) -> list[Job]:
    """Default settings. One training serves all of a task's budgets."""
    jobs = []
    for suite, entries in (_QUICK if quick else {name: own for name, own in SUITES.items() if name != "quick"}).items():
        for name, entry in entries.items():
            tasks = {published.label(suite, name): (task := entry.load(name))}
            for agent in ("random",) if quick and suite == "soft" else dict.fromkeys((*_FIRST, *agent_names())):
                n_rows = (_ROWS_OF_WIDE if len(task.tests) > _WIDE else _ROWS).get(agent)
                n_rows = None if task.metric in _BY_RARE_CLASSES else n_rows
                how = {"seeds": 3 if agent in _THREE_SEEDS and not quick else 1, "n_rows": n_rows, **entry.terms}
                jobs += plan(tasks, {agent: (agent, {})}, quick, shares=True, probe=_metric, **how)
    return [job for job in jobs if job.competitor.why_not(job.task) is None or job.competitor.label == "sefa"]


def _metric(model: Acquirer, task: Task, played: Played) -> dict[str, str]:
    return {"metric": task.metric}


def headline(rows: pd.DataFrame) -> Figure:
    """Two panels of :func:`figure`."""
    return figure(rows[rows["task"].isin(["Letter", "Cube"])])


def figure(rows: pd.DataFrame) -> Figure:
    """Quality by budget or by spend, one panel per task, for one agent of each kind."""
    rows, looks = rows[(rows["status"] == OK) & rows["agent"].isin(_SHOWN)], styles(())
    n_tasks = rows["task"].nunique()
    drawn, grid = panels(min(n_tasks, 4), -(-n_tasks // 4))
    for axes, (name, own) in zip(grid, rows.groupby("task", sort=False), strict=False):
        metric, along = _metric_of(own), "budget" if own["budget"].notna().all() else "mean_spent"
        for agent, mine in own.groupby("agent", sort=False):
            means = mine.groupby("trade")[[along, f"shared_{metric}"]].mean().sort_values(along)
            axes.plot(*means.to_numpy().T, **looks[agent], label=agent)
        if along == "budget":
            axes.set_xticks(own["budget"].unique())
        unit = "dollars" if name.endswith(_PRICED) else "tests"
        lower = " (lower is better)" * (metric in LOWER_IS_BETTER)
        axes.set(title=name, xlabel=f"{along.replace('_', ' ')}, in {unit}", ylabel=LABELS[metric] + lower)
    for axes in grid[n_tasks:]:
        axes.remove()
    return drawing.finish(drawn, "With one predictor for all agents: on test rows")


def table(rows: pd.DataFrame) -> dict[str, list[dict[str, str]]]:
    """For each task, every agent's means and its times. Intervals and areas need the rows' outcomes."""
    tables: dict[str, list[dict[str, str]]] = {}
    for (name, agent), own in rows[rows["status"] == OK].groupby(["task", "agent"], sort=False):
        scores = own.groupby("trade", sort=False)[f"shared_{_metric_of(own)}"].mean()
        line = {"agent": agent, "seeds": str(own["seed"].nunique())} | scores.map("{:.3f}".format).to_dict()
        line |= {"CPU s": f"{own['cpu_seconds'].mean():.0f}", "ms per row": f"{own['ms_per_row'].mean():.2f}"}
        tables.setdefault(name, []).append(line)
    return tables


def _metric_of(rows: pd.DataFrame) -> str:
    return rows["metric"].iloc[0] if "metric" in rows else "accuracy" if rows["accuracy"].notna().any() else "mae"
