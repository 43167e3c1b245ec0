"""How well ``lookahead``, ``auto`` and ``bayes`` do, with default settings, on the test rows."""

from __future__ import annotations

import math
import time
from typing import Any

import numpy as np

import acqenv
import agents
from acqenv import Task
from acqenv.datasets import describe
from benchmarks import benchmark
from tools.measure.harness import SEEDS, header, row, spread
from tools.measure.puzzles import PUZZLES

_LARGE = ("Letter", "California", "California4", "Fashion20", "Fashion", "FashionPatches")


def cube() -> None:
    """One training of auto on Cube with budget=(1, 10): accuracy by budget, and the return when free to stop."""
    task, budgets = acqenv.load_task("Cube"), (1, 2, 3, 4, 5, 10)
    runs = [_curve(task, "auto", seed, budgets) for seed in SEEDS]
    header(*(f"budget {k}" for k in budgets), "return at c = 0.05", "CPU s")
    row(*(spread(runs, str(k), 3) for k in budgets), spread(runs, "free", 3), spread(runs, "seconds", 0))


def puzzles(*names: str) -> None:
    """Accuracy of auto where greedy choice fails."""
    header("task", "budget", "auto")
    for name in names or PUZZLES:
        make, budget = PUZZLES[name]
        task = make()
        models = [agents.train(task, "auto", budget, seed=seed, n_threads=1, progress=False) for seed in SEEDS]
        scores = [acqenv.evaluate(model, task) for model in models]
        row(name, budget, spread(scores, "accuracy", 3))


def bayes() -> None:
    """The near-optimal policy on 100,000 test rows of Cube."""
    task = acqenv.load_task("Cube", n_test=100_000)
    capped, free = (agents.train(task, "bayes", budget, progress=False) for budget in ((1, 10), None))
    budgets, scores = (1, 2, 3, 4, 5, 10), acqenv.evaluate(free, task)
    header(*(f"budget {k}" for k in budgets), "at c = 0.05: accuracy, features, return")
    found = (f"{acqenv.evaluate(capped, task, budget=k)['accuracy']:.3f}" for k in budgets)
    row(*found, f"{scores['accuracy']:.3f}, {scores['mean_features']:.1f}, {scores['mean_return']:.3f}")


def auto(*names: str) -> None:
    """auto against static on each small real task, at its default cost weight. It resumes from runs/measure-auto."""
    real = [name for name in acqenv.task_names() if describe(name)["origin"] != "synthetic" and name not in _LARGE]
    summary = benchmark(names or real, ["static", "auto"], seeds=SEEDS, out="runs/measure-auto").summary
    header("task", "return", "minus static", "quality", "minus static", "spend", "static's spend", "CPU s")
    for (task,), rows in summary.groupby(["task"], sort=False):
        static, ours = rows.dropna(axis=1, how="all").to_dict("records")
        quality = "accuracy" if "accuracy" in ours else "mae"
        cells = (
            cell
            for name, label in (("mean_return", ""), (quality, "" if quality == "accuracy" else "MAE "))
            for cell in (f"{label}{ours[name]:.3f}", _difference(ours, f"{name}_minus_static"))
        )
        row(task, *cells, f"{ours['mean_spent']:.1f}", f"{static['mean_spent']:.1f}", f"{ours['cpu_seconds']:.0f}")


def _difference(record: dict[str, Any], name: str) -> str:
    return f"{record[name]:+.3f} ± {record[f'{name}_high'] - record[name]:.3f}"


def _curve(task: Task, agent: str, seed: int, budgets: tuple[int, ...]) -> dict[str, float]:
    started = time.process_time()
    model = agents.train(task, agent, (1, 10), seed=seed, n_threads=1, progress=False)
    seconds = time.process_time() - started
    found = {str(k): acqenv.evaluate(model, task, budget=k)["accuracy"] for k in budgets}
    free = acqenv.evaluate(model, task, budget=math.inf, cost_weight=task.resolve_cost_weight())["mean_return"]
    return {**found, "mean": float(np.mean(list(found.values()))), "free": free, "seconds": seconds}
