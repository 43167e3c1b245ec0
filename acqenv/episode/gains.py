"""What one more test is expected to gain, worked out exactly from a model that lists its outcomes."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from acqenv.problem.objective import Objective
from acqenv.problem.schema import Schema
from generative.data.rows import slices

_CHUNK_ROWS = 256
_TINY = np.float32(1e-30)


def exact_gains(model: Any, schema: Schema, values: np.ndarray, observed: np.ndarray, bonus: np.ndarray) -> np.ndarray:
    """(B, n_tests): the expected rise in merit, plus `bonus` (B,) times that in accuracy.

    A test gains nothing in the share of rows that have no result for it. The bins of a panel's features are too many to
    go through together, so a panel gets the root of the sum of its features' squared gains. That lies between the
    largest, which is right if they repeat each other, and the sum, which is right if they do not.
    """
    objective = schema.objective(values)
    # Early in an episode most rows are in one of a few states.
    marks = model.bins.one_hot(values, observed) @ np.sin(np.arange(1.0, len(model.bins) + 1) ** 1.5) + bonus
    marks = marks + np.sqrt(objective.stakes / schema.target.mean_stakes) if schema.target.stakes else marks
    _, firsts, which = np.unique(marks, return_index=True, return_inverse=True)
    parts = []
    for rows in (firsts[part] for part in slices(len(firsts), _CHUNK_ROWS)):
        chances, outcomes = model.outcomes(values[rows], observed[rows])
        as_is = ((label, slice(None), chance[:, None]) for label, chance in enumerate(chances.T))
        how = (objective.of_rows(rows), model, bonus[rows, None].astype(np.float32))
        after = model.bins.by_column(_worth(outcomes, (len(rows), len(model.bins)), *how))
        parts.append(np.maximum(after - _worth(as_is, (len(rows), 1), *how), 0) * model.presence * ~observed[rows])
    features, starts = schema.prices.members
    return np.sqrt(np.add.reduceat(np.square(np.concatenate(parts)[:, features]), starts, axis=1))[which]


def _worth(
    outcomes: Iterator[tuple], shape: tuple[int, int], objective: Objective, model: Any, bonus: np.ndarray
) -> np.ndarray:
    """Each outcome's chance times what the best prediction then expects, summed up one class at a time."""
    total, merit, best = np.zeros((3, *shape), dtype=np.float32)
    if objective.loss == "squared":  # the mean's squared error is a constant, less its own square
        for label, rows, joint in outcomes:
            total[rows] += joint
            merit[rows] += np.float32(model.levels[label] - model.levels.mean()) * joint
        return merit**2 / (total + _TINY)
    if not objective.n_classes:  # the median's absolute error is the area between it and the distribution function
        below = []
        for label, rows, joint in outcomes:
            below.append((model.levels[label], total.copy()))
            total[rows] += joint
        for (low, _), (high, share) in pairwise(below):
            merit -= np.float32(high - low) * np.minimum(share, total - share)
        return merit
    if objective.costs is not None:
        risks, costs = np.zeros((objective.n_classes, *shape), np.float32), objective.cost_matrix.astype(np.float32)
        for label, rows, joint in outcomes:
            risks[:, rows] += costs[label, :, None, None] * joint
            total[rows] += joint
        least = risks.min(axis=0) * np.reshape(objective.stakes, (-1, 1)).astype(np.float32)
        return -least if objective.referral_cost is None else -np.minimum(least, objective.referral_cost * total)
    for label, rows, joint in outcomes:
        own = slice(None) if len(joint) == len(total) else rows
        tilted = joint if objective.weights is None else joint * np.float32(objective.weights[label])
        total[own] += tilted
        best[own] = np.maximum(best[own], tilted)
        merit[own] += tilted * np.log(tilted + _TINY)
    return merit - total * np.log(total + _TINY) + bonus * best
