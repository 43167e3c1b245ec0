"""The order reward at no cost against the terminal reward at several, on CubeOrdered (ODIN's Figs. 5 and 10)."""

from __future__ import annotations

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from acqenv import Task
from acqenv.scoring.evaluation import Played
from agents import Acquirer
from benchmarks.report.plots import panels
from benchmarks.reproductions import drawing
from benchmarks.reproductions.protocol import as_column, plan, seeded, seen_by_step
from benchmarks.runner.jobs import Job

COSTS = (0.005, 0.05, 0.15)
_STEPS = (1, 2, 3, 5, 10, 20)


def runs(quick: bool) -> list[Job]:
    """There are 500 training, 250 validation and 250 test rows.

    The terminal reward is the literal one. The default's shaping would itself favour a good order.
    """
    tasks = {"CubeOrdered": seeded("CubeOrdered", n_train=500, n_val=250, n_test=250)}
    jobs = []
    for reward, cost in (("order", 0.0), *(("terminal", cost) for cost in (COSTS[1:2] if quick else COSTS))):
        agent = {f"{reward}, cost {cost:g}": ("odin", {"train": {"reward": reward}})}
        jobs += plan(tasks, agent, quick, cost_weights=[cost], probe=true_class_curves)
    return jobs


def true_class_curves(model: Acquirer, task: Task, played: Played) -> dict[str, Any]:
    """The mean probability of the true class by step: with each row's last carried on, and over rows still buying."""
    state, filled, unfilled = played.result.state, [], []
    for step, seen in enumerate(seen_by_step(task, state)):
        chances = task.target.objective.true_probability(
            model.predictor.predict(state.values * seen, seen), played.targets
        )
        buying = state.n_attempted >= step
        filled.append(chances.mean())
        unfilled.append(chances[buying].mean() if buying.any() else None)
    return {"filled": as_column(filled), "unfilled": as_column(unfilled)}


def figure(rows: pd.DataFrame) -> Figure:
    """Both curves."""
    drawn, grid = panels(2)
    titles = {"filled": "all rows, with the last value carried on", "unfilled": "rows that buy this many"}
    for axes, (column, title) in zip(grid, titles.items(), strict=True):
        steps = drawing.by_step(rows, column)
        complete = steps.groupby(["agent", "x"])["seed"].transform("size") == rows["seed"].nunique()
        drawing.draw_lines(axes, steps[complete], column, "features bought", "probability of the true class")
        axes.set(title=title, xticks=range(0, 21, 4), ylim=(0, 1))
    return drawing.finish(drawn, "CubeOrdered: means of the seeds, with 95% intervals")


def table(rows: pd.DataFrame) -> list[dict[str, str]]:
    """The order reward's first curve at a few steps, and each terminal reward's paired difference from it."""
    steps, first = drawing.by_step(rows, "filled"), "order, cost 0"
    lines = []
    for agent, own in steps.groupby("agent", sort=False):
        line = {"reward": agent if agent == first else f"{agent}, minus order"}
        line["features"] = f"{rows.loc[rows['agent'] == agent, 'mean_features'].mean():.1f}"
        for step in _STEPS:
            at = steps[steps["x"] == step]
            behind = own[own["x"] == step] if agent == first else drawing.difference(at, agent, first, "filled")
            line[f"after {step}"] = drawing.cell(behind, "filled", ".3f" if agent == first else "+.3f")
        lines.append(line)
    return lines
