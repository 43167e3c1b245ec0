"""A benchmark's picture: each agent's quality against its spend."""

from __future__ import annotations

from itertools import cycle

import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure

from acqenv.checks import printable
from acqenv.episode.summary import cut
from benchmarks.report.plots import panels, plain_text


@plain_text
def agents_by_spend(summary: pd.DataFrame) -> Figure:
    """One task's finished rows of the summary, by each agent's own predictor and by the shared one."""
    measure = "accuracy" if "accuracy" in summary and summary["accuracy"].notna().all() else "mae"
    (figure, grid), colours = panels(2), colormaps["tab10"]
    figure.set_size_inches(10.5, 4.4)
    grid[1].sharey(grid[0])
    lines, labels = [], []
    for index, ((agent, rows), marker) in enumerate(zip(summary.groupby("agent", sort=False), cycle("osD^vP<"))):
        rows = rows.sort_values("mean_spent")
        style = {"color": "black", "linestyle": "--"} if agent == "bayes" else {"color": colours(index % 10)}
        for axes, name in zip(grid, (measure, f"shared_{measure}"), strict=True):
            arms = (rows[name] - rows[f"{name}_low"], rows[f"{name}_high"] - rows[name])
            drawn = axes.errorbar(
                rows["mean_spent"], rows[name], arms, marker=marker, markersize=4, linewidth=1.1, capsize=2, **style
            )
        lines.append(drawn)
        labels.append(cut(printable(agent), 28))
    for axes, whose in zip(grid, ("its own", "the shared"), strict=True):
        axes.set(xlabel="mean spend", title=f"each agent with {whose} predictor")
    grid[0].set_ylabel("accuracy" if measure == "accuracy" else "MAE (lower is better)")
    figure.suptitle(f"{cut(printable(summary['task'].iloc[0]), 50)}: test rows, with 95% intervals")
    figure.legend(lines, labels, loc="outside right center", frameon=False, fontsize=9)
    return figure
