"""Model-based against model-free on Cube, with 48 to 480 training rows (ODIN's Fig. 3)."""

from __future__ import annotations

from itertools import product

import pandas as pd
from matplotlib.figure import Figure

from benchmarks.report.plots import panels
from benchmarks.reproductions import drawing
from benchmarks.reproductions.protocol import RECIPES, plan, samples, tasks_by, twins
from benchmarks.runner.jobs import Job

SIZES = (48, 96, 128, 192, 480)


def runs(quick: bool) -> list[Job]:
    """Validation rows are half as many as training rows, and there are 1,000 test rows."""
    return plan(tasks_by("Cube", "n_train", SIZES[:2] if quick else SIZES, n_test=1000), twins(), quick, probe=samples)


def figure(rows: pd.DataFrame) -> Figure:
    """Accuracy, features bought and return by the number of training rows."""
    drawn, grid = panels(3)
    for axes, measure in zip(grid, ("accuracy", "mean_features", "mean_return"), strict=True):
        drawing.draw_lines(axes, drawing.with_option(rows), measure, "training rows")
        drawing.log_ticks(axes, SIZES)
    return drawing.finish(drawn, "Cube at a cost of 0.05: means of the seeds, with 95% intervals")


def table(rows: pd.DataFrame) -> list[dict[str, str]]:
    """For each recipe: the returns with roll-outs and without, and their paired difference."""
    lines = []
    for (recipe, pair), (size, own) in product(RECIPES.items(), drawing.with_option(rows).groupby("x")):
        line = {"recipe": recipe, "training rows": f"{size:g}"}
        for title, agent in zip(("with roll-outs", "model-free"), pair, strict=True):
            line[title] = drawing.cell(own[own["agent"] == agent], "mean_return")
        ahead = drawing.difference(own, pair[0], pair[1], "mean_return")
        lines.append(line | {"difference": drawing.cell(ahead, "mean_return", "+.3f")})
    return lines
