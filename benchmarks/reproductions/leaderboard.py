"""Every agent on the twelve tasks of the standard suite."""

from __future__ import annotations

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

import acqenv
from agents import agent_names
from agents.registry import AGENTS
from benchmarks.report.plots import panels
from benchmarks.reproductions import drawing
from benchmarks.reproductions.protocol import plan
from benchmarks.runner.execution.work import OK
from benchmarks.runner.jobs import Job
from benchmarks.runner.results.comparison import main_measure
from benchmarks.runner.suites import STANDARD, Entry, load_entry

# To keep the whole run at a few CPU hours, the slowest agents leave out the largest tables, and some seeds.
_LARGE = ("Digits", "Splice", "Letter", "California", "California4", "Fashion20")
_LEFT_OUT = {
    **dict.fromkeys(("eddi", "aaco"), ("CubeContext", *_LARGE)),
    **dict.fromkeys(("dqn", "odin-model-free"), _LARGE),
    "odin": ("Digits", "California", "California4", "Fashion20"),
    "dime": ("Fashion20",),
}
_FIRST = ("lookahead", "auto", "static")  # these share their models, if they run one after another
_SEEDS, _ONE_SEED = 3, ("dqn", "eddi", "aaco")
_HEADLINE = ("auto", "odin", "dqn", "aaco", "dime", "eddi", "static", "bayes")
_PRICED = ("Heart", "Thyroid")
_STYLES: dict[str, dict[str, Any]] = {
    "lookahead": {"color": "#2b6cb0", "marker": "o", "zorder": 3},
    "auto": {"color": "#a9d3f7", "linewidth": 6, "zorder": 1.8},  # wide, since it lies under the agent that it keeps
    "odin": {"color": "#dd6b20", "marker": "s"},
    "odin-model-free": {"color": "#f6ad55", "marker": "s"},
    "dqn": {"color": "#c53030", "marker": "^"},
    "aaco": {"color": "#805ad5", "marker": "v"},
    "dime": {"color": "#2f855a", "marker": "D"},
    "eddi": {"color": "#68d391", "marker": "D"},
    "protocol": {"color": "#d53f8c", "marker": "*"},
    "static": {"color": "#4a5568", "marker": "P"},
    "composite": {"color": "#975a16", "marker": "X"},
    "random": {"color": "#a0aec0", "marker": "."},
    "bayes": {"color": "black", "linestyle": "--", "zorder": 4},
}


def runs(quick: bool) -> list[Job]:
    """Default settings on the suite ``standard``.

    One training serves an agent's budgets, but for ``protocol``, whose chart is drawn for one budget.
    """
    jobs = []
    for name, entry in ({"Cube": Entry((2, 3))} if quick else STANDARD).items():
        task = acqenv.load_task(name, n_test=50) if quick else load_entry(name)
        for agent in dict.fromkeys((*_FIRST, *agent_names())):
            if name not in _LEFT_OUT.get(agent, ()) and AGENTS[agent].why_not(task) is None:
                how = {
                    "seeds": 1 if quick or agent in _ONE_SEED else _SEEDS,
                    "budgets": entry.budgets,
                    "train_once": agent != "protocol",
                }
                jobs += plan({name: task}, {agent: (agent, {})}, quick, shares=True, **how)
    return jobs


def headline(rows: pd.DataFrame) -> Figure:
    """Two panels of :func:`figure`, with one agent of each kind."""
    shown = rows["task"].isin(["Letter", "Cube"]) & rows["agent"].isin(_HEADLINE)
    return figure(rows[shown], "Accuracy by budget: means of the seeds, on test rows")


def figure(rows: pd.DataFrame, title: str = "Every agent by budget: means of the seeds, on test rows") -> Figure:
    """Quality by budget, one panel per task. ``random`` may lie outside one, so that the others stand apart."""
    rows = rows[rows["status"] == OK]
    n_tasks = rows["task"].nunique()
    drawn, grid = panels(min(n_tasks, 4), -(-n_tasks // 4))
    for axes, (name, own) in zip(grid, rows.groupby("task", sort=False), strict=False):
        measure = main_measure(own)
        means = own.pivot_table(measure, "budget", "agent")
        for agent in sorted(means, key=lambda agent: [*_STYLES, agent].index(agent)):
            axes.plot(means[agent], **{"linewidth": 1.1, "markersize": 4, **_STYLES.get(agent, {})}, label=agent)
        if (others := means.drop(columns="random", errors="ignore").stack()).nunique() > 1:
            margin = 0.08 * (others.max() - others.min())
            axes.set_ylim(others.min() - margin, others.max() + margin)
        unit = "dollars" if name in _PRICED else "tests"
        axes.set(title=name, xlabel=f"budget, in {unit}", ylabel=drawing.LABELS[measure], xticks=means.index)
    for axes in grid[n_tasks:]:
        axes.remove()
    return drawing.finish(drawn, title)


def table(rows: pd.DataFrame) -> dict[str, list[dict[str, str]]]:
    """Each task's agents, best first by their mean over the budgets."""
    tables: dict[str, list[dict[str, str]]] = {}
    for name, own in rows.groupby("task", sort=False):
        if not (own["status"] == OK).any():
            continue
        measure = main_measure(own)
        form, title = ".2f" if own[measure].max() > 1 else ".3f", "accuracy" if measure == "accuracy" else "MAE"
        for agent in own.groupby("agent")[measure].mean().sort_values(ascending=measure == "mae").index:
            mine = own[own["agent"] == agent]
            done = mine[mine["status"] == OK]
            line = {"agent": agent}
            for budget in own["budget"].unique():
                line[f"{title} at {budget:g}"] = drawing.cell(done[done["budget"] == budget], measure, form)
            if done.empty:
                line[f"{title} at {own['budget'].min():g}"] = mine["status"].iloc[0]
            else:
                line["mean"] = f"{done[measure].mean():{form}}"
                line["mean, shared predictor"] = f"{done[f'shared_{measure}'].mean():{form}}"
                line["CPU s"] = f"{done['cpu_seconds'].mean():.0f}"
                line["ms per row"] = f"{done['ms_per_row'].mean():.2f}"
            tables.setdefault(name, []).append(line)
    return tables
