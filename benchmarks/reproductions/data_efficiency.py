"""Model-based against model-free on Cube, with 48 to 480 training rows (ODIN's Fig. 3)."""

from __future__ import annotations

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from benchmarks.report.plots import panels
from benchmarks.reproductions import drawing
from benchmarks.reproductions.protocol import plan, tasks_by
from benchmarks.runner.jobs import Job

SIZES = (48, 96, 128, 192, 480)
AGENTS: dict[str, tuple[str, dict[str, Any]]] = {
    "odin": ("odin", {}),
    "odin-model-free": ("odin-model-free", {}),
    "the paper's recipe": ("odin", {"preset": "paper"}),
}


def runs(quick: bool) -> list[Job]:
    """Validation rows are half as many as training rows, and there are 1,000 test rows."""
    return plan(tasks_by("Cube", "n_train", SIZES[:2] if quick else SIZES, n_test=1000), AGENTS, quick)


def figure(rows: pd.DataFrame) -> Figure:
    """Accuracy, features bought and return by the number of training rows."""
    drawn, grid = panels(3)
    for axes, measure in zip(grid, ("accuracy", "mean_features", "mean_return"), strict=True):
        drawing.draw_lines(axes, drawing.with_option(rows), measure, "training rows")
        drawing.log_ticks(axes, SIZES)
    return drawing.finish(drawn, "Cube at a cost of 0.05: means of the seeds, with 95% intervals")


def table(rows: pd.DataFrame) -> list[dict[str, str]]:
    """Each agent's return, and its paired difference from the model-free one."""
    lines = []
    for size, own in drawing.with_option(rows).groupby("x"):
        line = {"training rows": f"{size:g}"}
        line |= {agent: drawing.cell(own[own["agent"] == agent], "mean_return") for agent in AGENTS}
        for agent, name in (("odin", "odin"), ("the paper's recipe", "recipe")):
            ahead = drawing.difference(own, agent, "odin-model-free", "mean_return")
            line[f"{name} minus model-free"] = drawing.cell(ahead, "mean_return", "+.3f")
        lines.append(line)
    return lines
