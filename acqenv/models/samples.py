"""Asking a generator for rows, and refusing an answer that would spoil episodes silently."""

from __future__ import annotations

import numpy as np

from acqenv.episode.protocols import Generator
from acqenv.problem.task import Task
from generative import Columns, Rows
from generative.columns import VALUE_BOUND


def draw_samples(task: Task, generator: Generator, n: int, rng: np.random.Generator) -> Rows:
    """`n` sampled rows as an env would hide them, but with the generator's own targets."""
    values, targets = generator.sample(n, rng)
    values = with_gaps(task, checked_rows(task, values, n), task.train.values[rng.integers(len(task.train), size=n)])
    return Rows(values, checked_targets(task, targets, n))


def with_gaps(task: Task, values: np.ndarray, unrelated: np.ndarray) -> np.ndarray:
    """Take the gaps of unrelated real rows, so tests fail as often as in the table, and a failure tells nothing.

    A question that does not apply to the real row has not failed. One that does not apply to the sample has no value.
    """
    gates = task.schema.gates
    if not gates.gates:
        return np.where(np.isnan(unrelated), np.nan, values)
    values = np.where(np.isnan(unrelated) & gates.obtainable(unrelated), np.nan, values)
    return np.where(gates.obtainable(values), values, np.nan)


def checked_rows(task: Task, values: np.ndarray, n: int) -> np.ndarray:
    """A generator's `n` rows, with their numbers held within the encoding's bounds."""
    values, columns = np.array(values, dtype=np.float32), task.schema.columns
    columns.check(values, "The generator's rows")
    if len(values) != n:
        raise ValueError(f"The generator was asked for {n} rows and gave {len(values)}.")
    values[:, columns.numeric] = np.clip(values[:, columns.numeric], -VALUE_BOUND, VALUE_BOUND)
    return values


def checked_targets(task: Task, targets: np.ndarray, n: int) -> np.ndarray:
    """A generator's `n` targets."""
    targets = np.asarray(targets, dtype=np.float32)
    if targets.shape != (n,) or np.isnan(targets).any():
        raise ValueError(f"The generator must give {n} targets, none of them NaN; got shape {targets.shape}.")
    Columns((task.target.n_classes,)).check(targets[:, None], "The generator's targets")
    return targets.astype(task.train.targets.dtype)
