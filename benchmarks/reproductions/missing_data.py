"""ODIN on Cube as more of the training cells are missing (ODIN's Fig. 4)."""

from __future__ import annotations

import pandas as pd
from matplotlib.figure import Figure

from benchmarks.report.plots import panels
from benchmarks.reproductions import drawing
from benchmarks.reproductions.protocol import plan, tasks_by
from benchmarks.runner.jobs import Job

RATES = (0, 0.25, 0.5, 0.75)


def runs(quick: bool) -> list[Job]:
    """There are 2,000 training, 1,000 validation and 1,000 test rows. The test rows stay whole."""
    return plan(
        tasks_by("Cube", "missing_rate", RATES[::2] if quick else RATES, n_test=1000), {"odin": ("odin", {})}, quick
    )


def figure(rows: pd.DataFrame) -> Figure:
    """Accuracy, features bought and return by the share of missing cells."""
    drawn, grid = panels(3)
    for axes, measure in zip(grid, ("accuracy", "mean_features", "mean_return"), strict=True):
        drawing.draw_lines(axes, drawing.with_option(rows), measure, "share of training cells missing")
        axes.set_xticks(RATES)
    return drawing.finish(drawn, "odin on Cube: means of the seeds, with 95% intervals", legend=False)


def table(rows: pd.DataFrame) -> list[dict[str, str]]:
    """The same as numbers."""
    return [
        {
            "missing": f"{rate:.0%}",
            "accuracy": drawing.cell(own, "accuracy"),
            "features": drawing.cell(own, "mean_features", ".1f"),
            "return": drawing.cell(own, "mean_return"),
        }
        for rate, own in drawing.with_option(rows).groupby("x")
    ]
