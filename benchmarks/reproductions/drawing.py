"""Means with intervals from result rows, as table cells and as lines."""

from __future__ import annotations

import json
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from acqenv.scoring.intervals import Error, Interval
from benchmarks.runner.results.comparison import over_seeds
from benchmarks.runner.results.styles import styles

LABELS = {
    "accuracy": "accuracy",
    "mae": "MAE (lower is better)",
    "mean_return": "return",
    "mean_features": "features bought",
}
COLOURS = ("#2b6cb0", "#dd6b20", "#2f855a", "#805ad5", "#c53030", "#718096")


def estimate(rows: pd.DataFrame, measure: str) -> Interval:
    """The mean over one row per seed, with its 95% interval.

    A row holds only its own standard error, so this is a little wider than the interval of :func:`benchmark`.
    """
    n, shared = rows.get("n_rows", pd.Series([1])).iloc[0], f"{measure}_se" in rows and rows["test_rows"].nunique() == 1
    of_rows = Error((rows[f"{measure}_se"] ** 2).mean(), n) if shared else None
    return over_seeds(measure if "n_rows" in rows else "", rows[measure].to_numpy(float), of_rows, n)


def difference(rows: pd.DataFrame, agent: str, other: str, measure: str) -> pd.DataFrame:
    """One agent's `measure` minus another's, by seed. Each seed must have test rows of its own."""
    by_seed = rows.pivot(index="seed", columns="agent", values=measure).reindex(columns=[agent, other]).dropna()
    return (by_seed[agent] - by_seed[other]).to_frame(measure)


def cell(rows: pd.DataFrame, measure: str, form: str = ".3f") -> str:
    """:func:`estimate` as text."""
    if rows.empty:
        return ""
    mean, low, high = estimate(rows, measure)
    return f"{mean:{form}} " + ("(one seed)" if len(rows) == 1 and low == high else f"({low:{form}} to {high:{form}})")


def with_option(rows: pd.DataFrame) -> pd.DataFrame:
    """Split task labels of the form ``NAME option=value`` into the columns ``name`` and ``x``."""
    return rows.assign(name=rows["task"].str.split().str[0], x=rows["task"].str.split("=").str[-1].astype(float))


def by_step(rows: pd.DataFrame, column: str) -> pd.DataFrame:
    """Unfold a column of JSON lists, which begin at step 0, into one row for each step ``x`` that has a value."""
    unfolded = rows.assign(**{column: rows[column].map(json.loads)}).explode(column)
    return unfolded.assign(x=unfolded.groupby(level=0).cumcount()).dropna(subset=column)


def draw_lines(axes: Axes, rows: pd.DataFrame, measure: str, xlabel: str, ylabel: str | None = None) -> None:
    """One line per agent over the column ``x``, in a band of its 95% interval."""
    looks = styles(rows["agent"])
    for agent, own in rows.groupby("agent", sort=False):
        colour = looks[agent]["color"]
        x, mean, low, high = np.array([(x, *estimate(at, measure)) for x, at in own.groupby("x")]).T
        axes.plot(x, mean, "o-", color=colour, markersize=3.5, linewidth=1.3, label=agent)
        axes.fill_between(x, low, high, color=colour, alpha=0.13, linewidth=0)
    axes.set(xlabel=xlabel, ylabel=ylabel or LABELS[measure])


def log_ticks(axes: Axes, ticks: Sequence[float]) -> None:
    """Make the horizontal axis logarithmic, with exactly these ticks."""
    axes.set_xscale("log")
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.minorticks_off()


def finish(figure: Figure, title: str, *, legend: bool = True) -> Figure:
    """Add the title, and below the panels a legend of their lines."""
    figure.suptitle(title)
    if legend:
        lines = {name: line for own in figure.axes for line, name in zip(*own.get_legend_handles_labels(), strict=True)}
        columns = len(lines) if sum(map(len, lines)) < 50 else 4
        figure.legend(lines.values(), lines, loc="outside lower center", ncols=columns, frameon=False)
    return figure
