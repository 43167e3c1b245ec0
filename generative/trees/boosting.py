"""Grow boosted trees with scikit-learn, within a time that suits the table, and copy them into plain arrays."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from generative.columns import Columns
from generative.data.masks import Shown
from generative.settings import TreeSettings

_MOST_COLUMNS = 64  # those shown most often
_FEW_ROWS = 1200  # on fewer, one short forest does best
_MOST_SHOWN = 150_000
_MOST_ROUNDS = 400
_LEAST_ROUNDS = 50
_PATIENCE = 15
_CHECKED_ROWS = 16
_LEVELS_AT_ONCE = 4  # then the paths that have reached a leaf are set aside
_CELLS_PER_LEAF = 10_000  # a leaf, in all forests, takes as long as this many cells do
_WORK_PER_ROW = 80_000  # in cells that one tree reads
_LEAST_WORK, _MOST_WORK = 1.2e8, 3e9


class Plan(NamedTuple):
    """The size of a fit."""

    n_shown: int  # rows, each under one mask
    n_rounds: int
    n_leaves: int
    least_in_leaf: int
    learning_rate: float
    is_enough: bool


def plan_for(n_rows: int, n_features: int, n_classes: int, settings: TreeSettings) -> Plan:
    """Each row is shown under several masks. A leaf needs as many times the rows, as they may all be one."""
    most_repeats, most_rounds = (4, 80) if n_rows < _FEW_ROWS else (6, _MOST_ROUNDS)
    repeats = int(np.clip(100_000 / n_rows, 2, most_repeats))
    n_shown = min(repeats * n_rows, _MOST_SHOWN)
    n_leaves = max(2, settings.max_leaves or int(np.clip(np.sqrt(n_rows), 8, 128)))
    per_tree = n_shown * (min(n_features, _MOST_COLUMNS) + 1) + _CELLS_PER_LEAF * n_leaves
    affordable = (
        np.clip(_WORK_PER_ROW * n_rows, _LEAST_WORK, _MOST_WORK) / per_tree / (n_classes if n_classes > 2 else 1)
    )
    n_rounds = settings.max_rounds or int(np.clip(affordable, 10, most_rounds))
    least = max(20, repeats * settings.min_rows)
    return Plan(n_shown, n_rounds, n_leaves, least, settings.learning_rate, affordable >= _LEAST_ROUNDS)


def bands(n_seen: np.ndarray, n_rows: int) -> np.ndarray:
    """The counts of seen cells above which another forest takes over.

    A few features call for finer cuts than many do, so each doubling gets its own, if it has `n_rows` of the counts.
    """
    ends = [-1]
    for end in (2**power for power in range(1, 16) if n_rows >= _FEW_ROWS):
        if min(((n_seen > ends[-1]) & (n_seen <= end)).sum(), (n_seen > end).sum()) >= n_rows:
            ends.append(end)
    return np.array(ends[1:], dtype=np.int64)


def tree_inputs(values: np.ndarray, observed: np.ndarray, weights: Mapping[str, np.ndarray]) -> np.ndarray:
    """The columns that the trees read, with categories as ranks and NaN where unseen, and how many cells are seen."""
    used, firsts = weights["used"], weights["first_rank"]
    inputs = np.where(observed[:, used], values[:, used], 0).astype(np.float32)
    inputs[:, firsts >= 0] = weights["ranks"][firsts[firsts >= 0] + inputs[:, firsts >= 0].astype(np.int64)]
    inputs[~observed[:, used]] = np.nan
    return np.column_stack([inputs, observed.sum(axis=1).astype(np.float32)])


def grow(
    train: Shown, val: Shown | None, columns: Columns, n_classes: int, plan: Plan, seed: int, loss: str = "absolute"
) -> dict[str, np.ndarray]:
    """The arrays of one forest. With `val`, it ends at the round that is best there."""
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    weights, present = _encoding(train, columns), np.unique(train.targets)
    options = {
        "learning_rate": plan.learning_rate,
        "max_leaf_nodes": plan.n_leaves,
        "min_samples_leaf": plan.least_in_leaf,
        "l2_regularization": 1.0,
        "max_features": 0.6,
        "max_iter": plan.n_rounds,
        "n_iter_no_change": _PATIENCE,
        "random_state": seed % 2**32,
    }
    kind = HistGradientBoostingClassifier if n_classes else HistGradientBoostingRegressor
    inputs, judged = tree_inputs(train.values, train.observed, weights), {}
    if val is not None and (known := np.isin(val.targets, present) | (not n_classes)).any():
        judged = {"X_val": tree_inputs(val.values, val.observed, weights)[known], "y_val": val.targets[known]}
    model = kind(early_stopping=bool(judged), **options, **({} if n_classes else {"loss": f"{loss}_error"}))
    model.fit(inputs, train.targets, **judged)
    n_kept = max(1, int(np.argmax(model.validation_score_))) if judged else plan.n_rounds
    outputs = (present if len(present) > 2 else present[-1:]) if n_classes else np.zeros(1, dtype=np.int64)
    start = np.where(np.isin(range(n_classes or 1), present) | (not n_classes), 0.0, -30.0)
    start[outputs] = model._baseline_prediction.ravel() if len(present) > 1 or not n_classes else 0
    trees = [tree.nodes for own in model._predictors[:n_kept] for tree in own]
    forest = {**weights, **_flattened(trees), "outputs": outputs, "start": start}
    if len(present) > 1:
        _check_copy(forest, model, inputs[:_CHECKED_ROWS], n_kept)
    return forest


def _check_copy(forest: Mapping[str, np.ndarray], model: Any, inputs: np.ndarray, n_rounds: int) -> None:
    """The trees are private attributes of scikit-learn's model, so the copy is held against its public answers."""
    stages = getattr(model, "staged_decision_function", model.staged_predict)(inputs)
    theirs = next(islice(stages, n_rounds - 1, None)).reshape(len(inputs), -1)
    leaves = forest["value"][leaves_of(forest, inputs)].reshape(len(inputs), n_rounds, -1)
    if not np.allclose(forest["start"][forest["outputs"]] + leaves.sum(axis=1), theirs, rtol=1e-3, atol=1e-3):
        raise RuntimeError(
            "This scikit-learn keeps its boosted trees in another form than acqenv reads. Upgrade acqenv."
        )


def _encoding(train: Shown, columns: Columns) -> dict[str, np.ndarray]:
    """The columns to read, and each one's categories ranked by their mean target, so that few cuts part them."""
    counts = train.observed.sum(axis=0)
    used = np.sort(np.argsort(-counts, kind="stable")[: min(_MOST_COLUMNS, np.count_nonzero(counts))])
    sizes, ranks = np.array(columns.cardinalities)[used], list[np.ndarray]([np.zeros(0)])
    centred = train.targets - train.targets.mean()
    for column, size in zip(used[sizes > 0], sizes[sizes > 0], strict=True):
        seen = train.observed[:, column]
        codes = train.values[seen, column].astype(np.int64)
        means = np.bincount(codes, centred[seen], size) / (np.bincount(codes, minlength=size) + 20)
        ranks.append(means.argsort(kind="stable").argsort())
    firsts = np.where(sizes > 0, np.cumsum(sizes) - sizes, -1)
    return {"used": used, "first_rank": firsts, "ranks": np.concatenate(ranks).astype(np.float32)}


def _flattened(trees: list[np.ndarray]) -> dict[str, np.ndarray]:
    sizes = [len(tree) for tree in trees]
    nodes, roots = np.concatenate(trees), np.cumsum(sizes) - sizes
    is_leaf = nodes["is_leaf"] > 0
    children = np.column_stack([nodes["left"], nodes["right"]]) + np.repeat(roots, sizes)[:, None]
    children[is_leaf] = np.flatnonzero(is_leaf)[:, None]
    exact = np.clip(nodes["num_threshold"], -1e30, 1e30)  # an infinite cut parts the seen from the unseen
    cut = exact.astype(np.float32)
    return {
        "roots": roots.astype(np.int32),
        "column": (2 * nodes["feature_idx"] + (nodes["missing_go_to_left"] == 0)).astype(np.int32),
        "cut": np.where(cut > exact, np.nextafter(cut, np.float32(-np.inf)), cut),
        "children": children.astype(np.int32).ravel(),
        "value": np.where(is_leaf, nodes["value"], 0).astype(np.float32),
    }


def leaves_of(forest: Mapping[str, np.ndarray], inputs: np.ndarray) -> np.ndarray:
    """(B, n_trees): where each row ends in each tree."""
    roots, column, cut, children = (forest[name] for name in ("roots", "column", "cut", "children"))
    # Each input is given twice, with NaN as the lowest and as the highest number. A node reads the one it wants.
    both = np.stack([np.where(np.isnan(inputs), side, inputs) for side in (-np.inf, np.inf)], axis=2).ravel()
    ends = np.tile(roots, len(inputs))
    paths, nodes = np.arange(len(ends)), ends.copy()
    rows = np.repeat(np.arange(len(inputs), dtype=np.int32) * (2 * inputs.shape[1]), len(roots))
    while len(paths):
        for _ in range(_LEVELS_AT_ONCE):
            nodes = children.take(2 * nodes + (both.take(rows + column.take(nodes)) > cut.take(nodes)))
        ends[paths] = nodes
        going = np.flatnonzero(children.take(2 * nodes) != nodes)  # a leaf is its own child
        paths, nodes, rows = paths[going], nodes[going], rows[going]
    return ends.reshape(len(inputs), -1)
