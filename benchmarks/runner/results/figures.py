"""A benchmark's pictures: each agent's quality against its spend, and its learning curves."""

from __future__ import annotations

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from acqenv.checks import printable
from acqenv.episode.summary import cut
from acqenv.scoring.metrics import LABELS
from acqenv.scoring.parts import LOWER_IS_BETTER
from benchmarks.report.plots import panels, plain_text

Styles = dict[str, dict[str, Any]]


@plain_text
def agents_by_spend(summary: pd.DataFrame, styles: Styles) -> Figure:
    """One task's finished rows of the summary, by the shared predictor and by each agent's own."""
    measure, (figure, grid), lines = summary["metric"].iloc[0], panels(2), {}
    for agent, rows in summary.groupby("agent", sort=False):
        rows, style = rows.sort_values("mean_spent"), dict(styles[agent])
        if rows["published"].any():  # they stand behind the agents that were run here
            style |= {"alpha": 0.7, "linewidth": 0.9, "zorder": 1}
        for axes, name in zip(grid, (f"shared_{measure}", measure), strict=True):
            spent, low, mean, high = (
                rows.reindex(columns=["mean_spent", f"{name}_low", name, f"{name}_high"]).to_numpy(float).T
            )
            lines[agent] = axes.errorbar(spent, mean, (mean - low, high - mean), capsize=2, **style)
    for axes, whose in zip(grid, ("the shared", "its own"), strict=True):
        axes.set(xlabel="mean spend", title=f"each agent with {whose} predictor")
    grid[0].set_ylabel(LABELS[measure] + " (lower is better)" * (measure in LOWER_IS_BETTER))
    return _finished(figure, summary, "test rows, with 95% intervals", lines)


@plain_text
def learning_curves(curves: pd.DataFrame, styles: Styles) -> Figure:
    """One task's curves under one budget or cost weight: a line for each seed, and a mark for its finished model."""
    (figure, grid), lines = panels(2), {}
    for agent, rows in curves.groupby("agent", sort=False):
        style = styles[agent]
        for _, own in rows.groupby("seed"):
            during, final = own.dropna(subset="env_steps"), own[own["env_steps"].isna()]
            for axes, name in zip(grid, ("env_steps", "cpu_seconds"), strict=True):
                axes.plot(during[name], during["val_return"], **style | {"marker": ""})
            (lines[agent],) = grid[1].plot(final["cpu_seconds"], final["val_return"], **style | {"markersize": 6})
    grid[0].set(xlabel="env steps", ylabel="return, with the shared predictor")
    grid[1].set(xlabel="CPU seconds, with pretraining")
    grid[0].ticklabel_format(axis="x", scilimits=(0, 4))
    return _finished(figure, curves, f"validation rows, {curves['trade'].iloc[0]}; a mark is a finished model", lines)


def _finished(figure: Figure, rows: pd.DataFrame, title: str, lines: dict[str, Any]) -> Figure:
    figure.set_size_inches(10.5, 4.4)
    figure.axes[1].sharey(figure.axes[0])
    figure.suptitle(f"{cut(printable(rows['task'].iloc[0]), 50)}: {title}")
    # A label that begins with an underscore would be left out of the legend.
    labels = [f" {cut(printable(agent), 28)}" for agent in lines]
    figure.legend(lines.values(), labels, loc="outside right center", frameon=False, fontsize=9)
    return figure
