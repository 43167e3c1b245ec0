"""Boosted trees over partial rows. scikit-learn grows them, and NumPy reads them from plain arrays."""

from __future__ import annotations

from functools import cached_property
from typing import Any, Self

import numpy as np

from generative.columns import Columns
from generative.data.masks import Masks, Shown
from generative.data.rows import Rows, slices
from generative.fitting.forward import softmax
from generative.fitting.weights import Arrays, nested, part_of
from generative.frozen import PointPredictor, loss_mark
from generative.settings import TreeSettings
from generative.trees.boosting import Plan, bands, grow, leaves_of, plan_for, tree_inputs

_CHUNK_CELLS = 2**16


class BoostedTrees(PointPredictor):
    """Predicts the target from partial rows, whose unseen cells are NaN. Build one with :meth:`fit` or :meth:`load`.

    Trees learn each mask much by itself, so they are at their best on the few masks that one policy visits. No leaf
    stands for fewer than ``settings.min_rows`` training rows. :attr:`n_rows` says how many rows were used.

    Examples
    --------
    >>> import acqenv
    >>> task = acqenv.load_task("Indicator")
    >>> how = {"columns": task.schema.columns, "n_classes": 2, "settings": TreeSettings(max_rounds=3)}
    >>> BoostedTrees.fit(task.train, task.val, **how).predict(task.val.values, task.val.present).shape
    (1000, 2)
    """

    name = "trees"
    settings_class = TreeSettings

    @classmethod
    def fit(
        cls,
        train: Rows,
        val: Rows,
        *,
        columns: Columns,
        n_classes: int,
        settings: TreeSettings | None = None,
        seed: int = 0,
        masks: Masks | None = None,
        loss: str = "absolute",
    ) -> Self:
        """Grow trees on `train` under `masks`, for as long as `val` gains. `n_classes` is 0 for regression."""
        cls._check_rows(columns, n_classes, train=train, val=val)
        chosen, masks = settings or TreeSettings(), masks or Masks.of(train, columns, n_classes)
        rng, plan = np.random.default_rng(seed), plan_for(len(train), len(columns), n_classes, chosen)
        shown, held_out = masks.draw(train, plan.n_shown, rng), masks.draw(val, 8000, rng)
        weights = {"band_ends": bands(shown.observed.sum(axis=1), len(train)), **loss_mark(loss)}
        blank = cls(columns, n_classes, chosen, weights)
        return blank._grown(len(train), shown, held_out, [plan] * (len(weights["band_ends"]) + 1), seed)._measured(
            held_out
        )

    def refit(self, rows: Rows, masks: Any, seed: int) -> Self:
        """Grow on other rows, with as many rounds for each row as the validation rows allowed."""
        plan = plan_for(len(rows), len(self.columns), self.n_classes, self.settings)
        rounds = (len(one["roots"]) / len(one["outputs"]) for one in self._forests)
        plans = [plan._replace(n_rounds=round(n * min(len(rows), plan.n_shown) / (self.n_rows or 1))) for n in rounds]
        return self._grown(len(rows), masks.draw(rows, plan.n_shown, np.random.default_rng(seed)), None, plans, seed)

    def _grown(self, n_rows: int, shown: Shown, held_out: Shown | None, plans: list[Plan], seed: int) -> Self:
        weights = self._weights | {"n_rows": np.array([min(len(shown.targets), n_rows)])}

        def within(band: int, rows: Shown) -> Shown:
            own = _band_of(rows.observed, weights["band_ends"]) == band
            return Shown(*(part[own] for part in rows)) if own.any() else rows

        for band, plan in enumerate(plans):
            judge = held_out and within(band, held_out)
            weights |= nested(
                band, grow(within(band, shown), judge, self.columns, self.n_classes, plan, seed, self.loss)
            )
        return type(self)(self.columns, self.n_classes, self.settings, weights)

    @staticmethod
    def suits(train: Rows, columns: Columns, n_classes: int, settings: TreeSettings) -> bool:
        """Whether enough rounds are affordable. With many classes they are not, as each needs trees of its own."""
        plan = plan_for(len(train), len(columns), n_classes, settings)
        return bool(settings.max_rounds) or plan.is_enough

    @property
    def work(self) -> int:
        """About how many multiplications a prediction takes as long as."""
        return 4000 * max(len(forest["roots"]) for forest in self._forests)

    def predict(self, values: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """Return class probabilities (B, C), or point predictions (B,) in the scaled target's units."""
        values, observed = self._checked(values, observed)
        band_of, scores = _band_of(observed, self._weights["band_ends"]), np.empty((len(values), self.n_classes or 1))
        for band, forest in enumerate(self._forests):
            if not len(own := np.flatnonzero(band_of == band)):
                continue
            scores[own] = forest["start"]
            for rows in (own[chunk] for chunk in slices(len(own), _CHUNK_CELLS // len(forest["roots"]))):
                leaves = forest["value"][leaves_of(forest, tree_inputs(values[rows], observed[rows], forest))]
                by_round = leaves.reshape(len(rows), -1, len(forest["outputs"]))
                scores[rows[:, None], forest["outputs"]] += by_round.sum(axis=1, dtype=np.float64)
        return (softmax(scores) if self.n_classes else scores[:, 0]).astype(values.dtype)

    @cached_property
    def _forests(self) -> list[Arrays]:
        return [part_of(band, self._weights) for band in range(len(self._weights["band_ends"]) + 1)]


def _band_of(observed: np.ndarray, ends: np.ndarray) -> np.ndarray:
    return np.searchsorted(ends, observed.sum(axis=1))
