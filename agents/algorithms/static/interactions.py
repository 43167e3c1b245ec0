"""What an interaction of tests will be worth once trees give the answers.

The search's quick predictor is smooth, and an interaction is often sharp, as a map of prices is. Judged by that
predictor alone, an interaction would lose to a set that the final predictor does far worse with.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from acqenv import Predictor, Task
from generative import Columns, Rows
from generative.data.masks import Masks
from generative.data.rows import at_most
from generative.settings import TreeSettings
from generative.trees.model import BoostedTrees

_MOST_ROWS = 12_000
_LEAST_ROWS = 500
_TREES = TreeSettings(max_rounds=40, learning_rate=0.25)


def underrated_by(task: Task, interaction: Sequence[int], predictor: Predictor, seed: int) -> float:
    """How much more merit trees get from the interaction than `predictor` does, on rows that they did not see."""
    if len(task.train) < _LEAST_ROWS:
        return 0.0
    shown = task.prices.shown_by(interaction)
    rows = at_most(_MOST_ROWS, task.train, np.random.default_rng(seed))
    own, n, cut = Rows(rows.values[:, shown], rows.targets), int(shown.sum()), len(rows) // 5
    columns = Columns(tuple(np.array(task.schema.columns.cardinalities)[shown]))
    whole = Masks(np.full(n, -1), np.ones(n), np.zeros((0, n), dtype=bool))
    how: dict[str, Any] = {"n_classes": task.target.n_classes, "loss": task.target.loss, "settings": _TREES}
    trees = BoostedTrees.fit(own[cut:], own[:cut], columns=columns, seed=seed, masks=whole, **how)
    held_out, merit = rows[:cut], task.target.objective.merit
    sharp = merit(trees.predict(own.values[:cut], own.present[:cut]), held_out.targets)
    smooth = merit(predictor.predict(np.nan_to_num(held_out.values), held_out.present & shown), held_out.targets)
    return max(0.0, float((sharp - smooth).mean() - 2 * (sharp - smooth).std() / np.sqrt(cut)))
