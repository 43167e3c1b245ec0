"""ODIN against EDDI on Boston and Energy: the test log-likelihood at each step (ODIN's Fig. 8)."""

from __future__ import annotations

import dataclasses
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from acqenv import Step, Task
from acqenv.episode.rewards import order_sensitive
from acqenv.scoring.evaluation import Played
from agents import Acquirer
from benchmarks.report.plots import panels
from benchmarks.reproductions import drawing
from benchmarks.reproductions.protocol import UCI_STEPS, as_column, plan, seeded, seen_by_step
from benchmarks.runner.jobs import Job


def log_likelihood(step: Step) -> np.ndarray:
    """The order reward, with the target's log-likelihood as its merit."""
    return order_sensitive(step, "log_likelihood")


def runs(quick: bool) -> list[Job]:
    """With a seed's Partial VAE as the predictor of all three agents, and no STOP. It averages 100 samples."""
    same = {"predictor": "pvae", "allow_stop": False}
    ordering = {"total_timesteps": UCI_STEPS, "labels": "generator", "train": {**same, "reward": log_likelihood}}
    agents: dict[str, Any] = {"odin": ("odin", ordering)}
    agents |= {name: (name, {"train": same}) for name in ("eddi", "random")}
    if quick:
        del agents["random"]  # it has no settings by which to shrink its Partial VAE
    tasks = {name: partial(_with_gaussian_vae, name) for name in ("Boston", "Energy")}
    return plan(tasks, agents, quick, cost_weights=[0.0], probe=information_curve)


def _with_gaussian_vae(name: str, seed: int) -> Task:
    """``eddi`` always takes the Gaussian Partial VAE, and the other agents take the task's."""
    task = seeded(name)(seed)
    return dataclasses.replace(task, families=(task.families[0], "gaussian-pvae"))


def information_curve(model: Acquirer, task: Task, played: Played) -> dict[str, Any]:
    """The negative log-likelihood of the target, scaled to [0, 1], by step; and its mean over the steps from 1."""
    state, vae = played.result.state, model.predictor
    losses = [-vae.log_prob(state.values, seen, played.targets).mean() for seen in seen_by_step(task, state)]  # type: ignore[attr-defined]
    return {"curve": as_column(losses), "mean_loss": float(np.mean(losses[1:]))}


def figure(rows: pd.DataFrame) -> Figure:
    """The curves."""
    drawn, grid = panels(2)
    for axes, (name, own) in zip(grid, rows.groupby("task"), strict=False):
        steps = drawing.by_step(own, "curve")
        drawing.draw_lines(axes, steps, "curve", "features bought", "negative log-likelihood")
        axes.set(title=name, xticks=range(0, steps["x"].max() + 1, 2))
    return drawing.finish(drawn, "Lower is better: means of the seeds, with 95% intervals")


def table(rows: pd.DataFrame) -> list[dict[str, str]]:
    """Each curve's mean, and the paired difference."""
    return [
        {
            "task": name,
            **{agent: drawing.cell(mine, "mean_loss") for agent, mine in own.groupby("agent", sort=False)},
            "odin minus eddi": drawing.cell(drawing.difference(own, "odin", "eddi", "mean_loss"), "mean_loss", "+.3f"),
        }
        for name, own in rows.groupby("task")
    ]
