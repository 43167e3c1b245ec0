"""How the training of ``auto`` grows with the rows, columns and classes of a table."""

from __future__ import annotations

import json
import sys
import tempfile
import time
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import acqenv
from acqenv import Task
from tools.measure.harness import header, raw_rows, remembered, row, waits_ms

_LIVE_CASES = 30
#: The decimals with which each cost of a training is shown.
DIGITS = {"seconds": 0, "peak_mb": 0, "saved_mb": 1, "replay_ms": 2, "request_ms": 1}

_SHAPES = ((300, 200, 2), (300, 2000, 2), (5000, 20, 2), (50_000, 20, 2), (10_000, 20, 250))
_TELLING = 10


def shapes() -> None:
    """auto with budget=(2, 8) on Gaussian tables of which ten columns tell the class, with one seed."""
    header(
        "rows",
        "columns",
        "classes",
        "accuracy at 8",
        "CPU s",
        "peak MB",
        "saved MB",
        "replay, ms a row",
        "next request, ms",
    )
    for shape in _SHAPES:
        run = remembered("-m", __name__, *shape)
        row(
            *(f"{size:,}" for size in shape),
            f"{run['quality'][-1]:.3f}",
            *(f"{run[key]:.{n}f}" for key, n in DIGITS.items()),
        )


def _table(n_rows: int, n_columns: int, n_classes: int) -> Task:
    rng = np.random.default_rng(0)
    labels, values = rng.integers(n_classes, size=n_rows), rng.normal(size=(n_rows, n_columns))
    values[:, :_TELLING] += rng.normal(0, np.log(n_classes) / 2.5 + 0.3, (n_classes, _TELLING))[labels]
    return Task.from_frame(pd.DataFrame(values).add_prefix("x").assign(y=labels), "y", kind="classification")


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
    print(json.dumps(measure_auto(_table(*map(int, sys.argv[1:])), (2, 8), seed=0)))
