"""The real tasks at their usual budgets: ``auto`` beside a fixed set of features under LightGBM."""

from __future__ import annotations

import json
import os
import sys
import tempfile
import time
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

import acqenv
from acqenv import Task
from acqenv.datasets import BUILDERS
from tools.measure.harness import SEEDS, header, raw_rows, remembered, row, waits_ms

BUDGETS: dict[str, Sequence[int]] = {
    "Letter": (2, 3, 4, 6, 8),
    "California4": range(1, 9),
    "California": (2, 3, 4),
    "Splice": (3, 5, 8, 12),
    "Spambase": range(1, 11),
    "Digits": (2, 4, 8, 16),
    "Fashion20": range(1, 21),
    "Fashion": (5, 10, 20),
    "FashionPatches": (2, 4, 8),
}
_MOST_FOR_SEEDS = 10_000_000  # a task with more training cells is run once, and without the yardstick
_SPLIT_FILES = {"Spambase": "spambase", "California4": "california"}
_SHOWN = (1, 2, 3, 4, 5, 10, 20)  # of a long range of budgets
_LIVE_CASES = 30
#: The decimals with which each cost of a training is shown.
DIGITS = {"seconds": 0, "peak_mb": 0, "saved_mb": 1, "replay_ms": 2, "request_ms": 1}


def tables(*names: str) -> None:
    """auto and the LightGBM yardstick on the real tasks: quality by budget, CPU time, size and speed in use.

    Finished runs are kept in runs/measure, and are not done again.
    """
    header(
        "task",
        "budgets",
        "method",
        "test accuracy or MAE",
        "mean",
        "CPU s",
        "peak MB",
        "saved MB",
        "replay, ms a row",
        "next request, ms",
    )
    for name in names or BUDGETS:
        first = remembered("-m", __name__, "auto", name, SEEDS[0])
        is_large = first["cells"] > _MOST_FOR_SEEDS
        runs = [first, *(remembered("-m", __name__, "auto", name, seed) for seed in SEEDS[1:] if not is_large)]
        budgets = list(BUDGETS[name])
        shown = [budget for budget in budgets if len(budgets) <= 8 or budget in _SHOWN]
        methods = {"`auto`": runs} | ({} if is_large else {"fixed set": [remembered("-m", __name__, "fixed", name, 0)]})
        for method, own in methods.items():
            quality = np.array([run["quality"] for run in own])
            by_budget = " ".join(f"{quality[:, budgets.index(budget)].mean():.3f}" for budget in shown)
            mean = f"{quality.mean():.4f}" + (f" ± {quality.mean(axis=1).std(ddof=1):.4f}" if len(own) > 1 else "")
            costs = (
                f"{np.mean([run[key] for run in own]):.{n}f}" if method == "`auto`" or key == "seconds" else ""
                for key, n in DIGITS.items()
            )
            row(name, ", ".join(map(str, shown)), method, by_budget, mean, *costs)


def load(name: str) -> Task:
    """A built-in task. If ACQENV_DATA holds a peer_split.txt for it, its line i says to which split row i goes."""
    import pandas as pd

    file = Path(os.environ.get("ACQENV_DATA", ""), _SPLIT_FILES.get(name, name), "peer_split.txt")
    if name not in _SPLIT_FILES or not file.is_file():
        return acqenv.load_task(name)
    table, split = BUILDERS[name](np.random.default_rng(0)), np.array(file.read_text().split())
    frame = pd.concat(table.frames.values()).sort_index()
    train, val, test = (frame[split == part] for part in ("train", "val", "test"))
    return Task.from_frame(train, table.target, val=val, test=test, keep=True, name=name)


def measure_auto(task: Task, budgets: Sequence[int], seed: int) -> dict[str, Any]:
    """Train once for all budgets on one thread, save and load, and score the test rows."""
    import agents

    started = time.process_time()
    model = agents.train(task, "auto", (min(budgets), max(budgets)), seed=seed, n_threads=1, progress=False)
    found: dict[str, Any] = {"seconds": time.process_time() - started, "cells": task.train.values.size}
    with tempfile.TemporaryDirectory() as folder:
        model.save(folder)
        found["saved_mb"] = sum(file.stat().st_size for file in Path(folder).iterdir()) / 1e6
        model = agents.load(folder)
    quality = []
    for budget in budgets:
        started = time.process_time()
        scores = acqenv.evaluate(model, task, budget=budget)
        quality.append(scores.get("accuracy", scores.get("mae")))
    warnings.filterwarnings("ignore", ".*far outside the training rows")
    found["replay_ms"] = 1e3 * (time.process_time() - started) / len(task.test)
    waits = waits_ms(model, raw_rows(task, _LIVE_CASES))
    return {**found, "quality": quality, "request_ms": float(np.median(waits)), "chosen": model.details["chosen"]}


if __name__ == "__main__":
    method, name, seed = sys.argv[1:]
    if method == "auto":
        print(json.dumps(measure_auto(load(name), BUDGETS[name], int(seed))))
    else:
        from tools.measure.yardstick import lightgbm as fixed_set

        print(json.dumps(fixed_set(load(name), BUDGETS[name])))
