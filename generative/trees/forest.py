"""Extremely randomised trees (Geurts et al. 2006), which need no tuning and so suit few rows."""

from __future__ import annotations

from functools import cached_property
from typing import Any, Self

import numpy as np

from generative.columns import Columns
from generative.data.masks import Masks
from generative.data.rows import Rows, slices
from generative.fitting.weights import Arrays, nested, part_of
from generative.frozen import PointPredictor, loss_mark
from generative.settings import ForestSettings

_RARE = 0.05  # a column, or a number of columns, that fewer of the masks show gets no trees
_CHUNK_ROWS = 128


class Forest(PointPredictor):
    """A forest each on the 1, 2, 4 and so on columns that are shown most. Build one with :meth:`fit` or :meth:`load`.

    A case is answered by the forest whose columns are most like those that it has. Where a tree asks for a cell that
    is unseen, both branches answer, each by its share of the training rows.

    Examples
    --------
    >>> import acqenv
    >>> task = acqenv.load_task("BreastCancer")
    >>> model = Forest.fit(task.train, task.val, columns=task.schema.columns, n_classes=2)
    >>> model.predict(task.val.values, task.val.present).shape
    (114, 2)
    """

    name = "forest"
    settings_class = ForestSettings

    @classmethod
    def fit(
        cls,
        train: Rows,
        val: Rows,
        *,
        columns: Columns,
        n_classes: int,
        settings: ForestSettings | None = None,
        seed: int = 0,
        masks: Masks | None = None,
        loss: str = "absolute",
    ) -> Self:
        """Grow trees on `train`, for the columns that `masks` show of `val`. `n_classes` is 0 for regression."""
        cls._check_rows(columns, n_classes, train=train, val=val)
        held_out = (masks or Masks.of(train, columns, n_classes)).draw(val, 200, np.random.default_rng(seed))
        usage, n_seen = held_out.observed.mean(axis=0), held_out.observed.sum(axis=1)
        sizes = np.minimum(2 ** np.ceil(np.log2(n_seen.clip(1))), max((usage >= _RARE).sum(), 1))
        sizes, counts = np.unique(sizes, return_counts=True)
        sets = np.argsort(-usage, kind="stable").argsort() < sizes[counts >= _RARE * len(n_seen), None]
        blank = cls(columns, n_classes, settings or ForestSettings(), {"sets": sets, **loss_mark(loss)})
        return blank.refit(train, masks, seed)._measured(held_out)

    def refit(self, rows: Rows, masks: Any, seed: int) -> Self:
        """The forests for the same columns, from other rows."""
        from sklearn import config_context
        from sklearn.tree import ExtraTreeRegressor

        weights = {key: array for key, array in self._weights.items() if "/" not in key}
        inputs, rng = self._inputs(rows.values, rows.present), np.random.RandomState(seed % 2**32)
        wanted = np.eye(self.n_classes)[rows.targets] if self.n_classes else rows.targets
        for place, own in enumerate(weights["sets"]):
            used = np.flatnonzero(own[self._owners])
            with config_context(skip_parameter_validation=True):
                tree = ExtraTreeRegressor(min_samples_leaf=self.settings.min_rows, random_state=rng)
                trees = [tree.fit(inputs[:, used], wanted, rows.weights).tree_ for _ in range(self.settings.n_trees)]
            weights |= nested(place, _flattened(trees, used))
        return type(self)(self.columns, self.n_classes, self.settings, weights)

    @property
    def work(self) -> int:
        """About how many multiplications a prediction takes as long as."""
        return 20_000 * self.settings.n_trees

    def predict(self, values: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """Return class probabilities (B, C) or target means (B,)."""
        (values, observed), sets = self._checked(values, observed), self._weights["sets"]
        # A column that is seen counts for a forest, and one that is unseen half as much against it.
        chosen = ((np.where(observed, 2, -1) @ sets.T) + np.arange(len(sets)) / len(sets)).argmax(axis=1)
        answers = np.empty((len(values), self.n_classes or 1))
        for place, forest in enumerate(self._forests):
            own = np.flatnonzero(chosen == place)
            for rows in (own[chunk] for chunk in slices(len(own), _CHUNK_ROWS)):
                answers[rows] = _mean_leaf(forest, self._inputs(values[rows], observed[rows]))
        if not self.n_classes:
            return answers[:, 0].astype(values.dtype)
        return ((answers + 3e-3 / self.n_classes) / (1 + 3e-3)).astype(values.dtype)  # no leaf is that sure

    def _inputs(self, values: np.ndarray, observed: np.ndarray) -> np.ndarray:
        return np.where(observed[:, self._owners], self.columns.widen(values, observed), np.float32("nan"))

    @cached_property
    def _owners(self) -> np.ndarray:
        return np.append(self.columns.numeric, self.columns.slot_columns)

    @cached_property
    def _forests(self) -> list[Arrays]:
        return [part_of(place, self._weights) for place in range(len(self._weights["sets"]))]


def _flattened(trees: list[Any], used: np.ndarray) -> Arrays:
    sizes = [tree.node_count for tree in trees]
    roots = np.cumsum(sizes) - sizes
    names = ("children_left", "children_right", "feature", "threshold", "value", "weighted_n_node_samples")
    left, right, feature, cut, value, n_rows = (np.concatenate([getattr(one, key) for one in trees]) for key in names)
    children = (np.column_stack([left, right]) + np.repeat(roots, sizes)[:, None]) * (left >= 0)[:, None]
    return {
        "roots": roots.astype(np.int32),
        "children": children.astype(np.int32),  # 0 in a leaf
        "column": used[feature.clip(0)].astype(np.int32),
        "cut": cut.clip(-1e30, 1e30).astype(np.float32),
        "value": value[..., 0].astype(np.float32),
        "n_rows": n_rows.astype(np.float32),
    }


def _mean_leaf(forest: Arrays, inputs: np.ndarray) -> np.ndarray:
    """(B, C): the mean over the trees of the leaves that each row reaches."""
    children, column, cut, value, n_rows = (forest[key] for key in ("children", "column", "cut", "value", "n_rows"))
    n_trees, total = len(forest["roots"]), np.zeros((len(inputs), value.shape[1]))
    rows, nodes = np.repeat(np.arange(len(inputs)), n_trees), np.tile(forest["roots"], len(inputs))
    shares = np.full(len(rows), 1 / n_trees)
    while len(rows):  # take is quicker than indexing, which counts for a live case
        left, right = children.take(nodes, axis=0).T
        if len(ended := (left == 0).nonzero()[0]):
            np.add.at(total, rows.take(ended), shares.take(ended)[:, None] * value.take(nodes.take(ended), axis=0))
            going = left.nonzero()[0]
            rows, nodes, shares, left, right = (one.take(going) for one in (rows, nodes, shares, left, right))
        cells = inputs.take(rows * inputs.shape[1] + column.take(nodes))
        taken, unseen = np.where(cells > cut.take(nodes), right, left), np.isnan(cells).nonzero()[0]
        others = right.take(unseen)
        split = shares.take(unseen) * n_rows.take(others) / n_rows.take(nodes.take(unseen))
        shares[unseen] -= split
        rows, nodes, shares = map(np.concatenate, ((rows, rows.take(unseen)), (taken, others), (shares, split)))
    return total
