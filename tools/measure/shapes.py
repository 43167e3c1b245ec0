"""How the training of ``auto`` grows with the rows, columns and classes of a table."""

from __future__ import annotations

import json
import sys

import numpy as np
import pandas as pd

from acqenv import Task
from tools.measure.harness import header, remembered, row
from tools.measure.tables import DIGITS, measure_auto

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


if __name__ == "__main__":
    print(json.dumps(measure_auto(_table(*map(int, sys.argv[1:])), (2, 8), seed=0)))
