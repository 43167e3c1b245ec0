"""A benchmark's pictures: each agent's quality against its spend, and its learning curves."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import cycle
from typing import Any

import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure

from acqenv.checks import printable
from acqenv.episode.summary import cut
from benchmarks.report.plots import panels, plain_text
from benchmarks.runner.results.comparison import main_measure


@plain_text
def agents_by_spend(summary: pd.DataFrame) -> Figure:
    """One task's finished rows of the summary, by each agent's own predictor and by the shared one."""
    measure, (figure, grid), lines = main_measure(summary), panels(2), {}
    for agent, rows, style in _styled(summary):
        rows = rows.sort_values("mean_spent")
        if rows["published"].any():  # they stand behind the agents that were run here
            style |= {"alpha": 0.5, "linewidth": 0.8, "zorder": 1}
        for axes, name in zip(grid, (measure, f"shared_{measure}"), strict=True):
            spent, low, mean, high = rows[["mean_spent", f"{name}_low", name, f"{name}_high"]].to_numpy(float).T
            lines[agent] = axes.errorbar(spent, mean, (mean - low, high - mean), capsize=2, **style)
    for axes, whose in zip(grid, ("its own", "the shared"), strict=True):
        axes.set(xlabel="mean spend", title=f"each agent with {whose} predictor")
    grid[0].set_ylabel("accuracy" if measure == "accuracy" else "MAE (lower is better)")
    return _finished(figure, summary, "test rows, with 95% intervals", lines)


@plain_text
def learning_curves(curves: pd.DataFrame) -> Figure:
    """One task's curves under one budget or cost weight: a line for each seed, and a mark for its finished model."""
    (figure, grid), lines = panels(2), {}
    for agent, rows, style in _styled(curves):
        for _, own in rows.groupby("seed"):
            during, final = own.dropna(subset="env_steps"), own[own["env_steps"].isna()]
            for axes, name in zip(grid, ("env_steps", "cpu_seconds"), strict=True):
                axes.plot(during[name], during["val_return"], **style | {"marker": ""})
            (lines[agent],) = grid[1].plot(final["cpu_seconds"], final["val_return"], **style | {"markersize": 6})
    grid[0].set(xlabel="env steps", ylabel="return, with the shared predictor")
    grid[1].set(xlabel="CPU seconds, with pretraining")
    grid[0].ticklabel_format(axis="x", scilimits=(0, 4))
    return _finished(figure, curves, f"validation rows, {curves['trade'].iloc[0]}; a mark is a finished model", lines)


def _styled(rows: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame, dict[str, Any]]]:
    for index, ((agent, own), marker) in enumerate(zip(rows.groupby("agent", sort=False), cycle("osD^vP<"))):
        style = (
            {"color": "black", "linestyle": "--"}
            if agent == "bayes"
            else {"color": colormaps["tab20"]((2 * index + index // 10) % 20)}
        )
        yield agent, own, {"marker": marker, "markersize": 4, "linewidth": 1.3, **style}


def _finished(figure: Figure, rows: pd.DataFrame, title: str, lines: dict[str, Any]) -> Figure:
    figure.set_size_inches(10.5, 4.4)
    figure.axes[1].sharey(figure.axes[0])
    figure.suptitle(f"{cut(printable(rows['task'].iloc[0]), 50)}: {title}")
    # A label that begins with an underscore would be left out of the legend.
    labels = [f" {cut(printable(agent), 28)}" for agent in lines]
    figure.legend(lines.values(), labels, loc="outside right center", frameon=False, fontsize=9)
    return figure
