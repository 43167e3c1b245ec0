"""Model-based against model-free on Boston and Energy, by training size (ODIN's Figs. 6 and 7)."""

from __future__ import annotations

from itertools import product
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from benchmarks.report.plots import panels
from benchmarks.reproductions import drawing
from benchmarks.reproductions.protocol import RECIPES, UCI_STEPS, plan, samples, tasks_by, twins
from benchmarks.runner.jobs import Job

SIZES = (64, 160, 400)
_PAPERS_DECODER = {"vae": {"decoder_hidden": (50, 100)}}  # for these two tables; the preset has the one for Cube


def runs(quick: bool) -> list[Job]:
    """Validation rows are an eighth of the training rows, as in a split of 80, 10 and 10."""
    tasks: dict[str, Any] = {}
    for name in ("Boston", "Energy"):
        for size in SIZES[:1] if quick else SIZES:
            tasks |= tasks_by(name, "n_train", [size], n_val=size // 8)
    return plan(tasks, twins(_PAPERS_DECODER, total_timesteps=UCI_STEPS), quick, probe=samples)


def figure(rows: pd.DataFrame) -> Figure:
    """Error, features bought and return by the number of training rows."""
    drawn, grid = panels(3, 2)
    for line, (name, own) in zip(grid.reshape(2, 3), drawing.with_option(rows).groupby("name"), strict=False):
        for axes, measure in zip(line, ("mae", "mean_features", "mean_return"), strict=True):
            drawing.draw_lines(axes, own, measure, f"training rows of {name}")
            drawing.log_ticks(axes, SIZES)
    return drawing.finish(drawn, "Regression at a cost of 0.005: means of the seeds, with 95% intervals")


def table(rows: pd.DataFrame) -> list[dict[str, str]]:
    """For each recipe: the error and the features with roll-outs and without, and paired differences."""
    lines, settings = [], drawing.with_option(rows).groupby(["name", "x"])
    for (recipe, pair), ((name, size), own) in product(RECIPES.items(), settings):
        line = {"recipe": recipe, "task": name, "training rows": f"{size:g}"}
        for title, agent in zip(("with roll-outs", "model-free"), pair, strict=True):
            mine = own[own["agent"] == agent]
            line[f"{title}: MAE, features"] = f"{mine['mae'].mean():.2f}, {mine['mean_features'].mean():.1f}"
        for measure, title, form in (("mae", "MAE", "+.2f"), ("mean_return", "return", "+.4f")):
            ahead = drawing.difference(own, pair[0], pair[1], measure)
            line[f"difference in {title}"] = drawing.cell(ahead, measure, form)
        lines.append(line)
    return lines
