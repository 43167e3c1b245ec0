"""Features bought against their cost on Boston, under both rewards (ODIN's Fig. 9)."""

from __future__ import annotations

import pandas as pd
from matplotlib.figure import Figure

from benchmarks.report.plots import panels
from benchmarks.reproductions import drawing
from benchmarks.reproductions.protocol import UCI_STEPS, plan, seeded
from benchmarks.runner.jobs import Job

COSTS = (0.001, 0.005, 0.02, 0.08)


def runs(quick: bool) -> list[Job]:
    """Both rewards are the literal ones, with the absolute error as their merit."""
    agents = {
        f"{reward} reward": ("odin", {"total_timesteps": UCI_STEPS, "train": {"reward": reward}})
        for reward in ("order", "terminal")
    }
    return plan({"Boston": seeded("Boston")}, agents, quick, cost_weights=COSTS[::3] if quick else COSTS)


def figure(rows: pd.DataFrame) -> Figure:
    """Features bought and the error by the cost."""
    drawn, grid = panels(2)
    for axes, measure in zip(grid, ("mean_features", "mae"), strict=True):
        drawing.draw_lines(axes, rows.assign(x=rows["cost_weight"]), measure, "cost of a feature")
        drawing.log_ticks(axes, COSTS)
    return drawing.finish(drawn, "odin on Boston: means of the seeds, with 95% intervals")


def table(rows: pd.DataFrame) -> list[dict[str, str]]:
    """The same as numbers."""
    lines = []
    for cost, own in rows.groupby("cost_weight"):
        line = {"cost": f"{cost:g}"}
        for agent, mine in own.groupby("agent", sort=False):
            line[f"{agent}: features"] = drawing.cell(mine, "mean_features", ".1f")
            line[f"{agent}: MAE"] = drawing.cell(mine, "mae", ".2f")
        lines.append(line)
    return lines
