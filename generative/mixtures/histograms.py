"""A mixture of histograms: a predictor and a generator that says exactly what any unseen cell may show."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np

from generative.adding import each_addition
from generative.columns import Columns
from generative.data.bins import Bins
from generative.data.interactions import strata
from generative.data.masks import Masks, Shown
from generative.data.noise import Random, noise
from generative.data.rows import Rows, slices
from generative.frozen import PointPredictor, loss_mark
from generative.mixtures.counting import FIXED_SMOOTHING, count, smoothed
from generative.settings import HistogramSettings

_STEPS_PER_NAT = 16  # a share is kept as one byte: minus its logarithm, in these steps
_MOST_SLOTS = 1300  # numeric columns get fewer bins on a wide table
_ENOUGH_TO_TUNE = 400  # validation rows
_CHUNK_CELLS = 2**17
_FLOOR = -30.0  # of a component's log-odds; below it, products turn subnormal and a hundred times slower
_NEGLIGIBLE = 3e-3  # a class with less than this share of the doubt is left out of the outcomes


class HistogramMixture(PointPredictor):
    """Each component has a class, a weight, and one histogram per column. Build one with :meth:`fit` or :meth:`load`.

    The log-odds of the components are a sum of one vector per observed feature, so conditioning is exact and cheap.
    A numeric target is cut into bins, which stand in for classes. It uses every training row, and no component stands
    for fewer than ``settings.min_rows`` of them.

    Examples
    --------
    >>> import acqenv
    >>> task = acqenv.load_task("Indicator")
    >>> model = HistogramMixture.fit(task.train, task.val, columns=task.schema.columns, n_classes=2)
    >>> model.predict(task.val.values, task.val.present).shape
    (1000, 2)
    """

    name = "histograms"
    settings_class = HistogramSettings

    @classmethod
    def fit(
        cls,
        train: Rows,
        val: Rows,
        *,
        columns: Columns,
        n_classes: int,
        settings: HistogramSettings | None = None,
        seed: int = 0,
        masks: Masks | None = None,
        loss: str = "absolute",
    ) -> Self:
        """Count `train`. If `val` has enough rows to tell, smooth as far as predicts them best under `masks`."""
        cls._check_rows(columns, n_classes, train=train, val=val)
        masks = masks or Masks.of(train, columns, n_classes)
        blank = cls(columns, n_classes, settings or HistogramSettings(), loss_mark(loss))
        held_out = masks.draw(val, min(10 * len(val), 3000), np.random.default_rng(seed))
        return blank._counted(train, masks, seed, held_out if len(val) >= _ENOUGH_TO_TUNE else None)._measured(held_out)

    def refit(self, rows: Rows, masks: Any, seed: int) -> Self:
        """Count other rows, and smooth them as far."""
        return self._counted(rows, masks, seed, None)

    def _counted(self, rows: Rows, masks: Masks, seed: int, held_out: Shown | None) -> Self:
        n_bins = int(np.clip(min(max(len(rows) ** (1 / 3), 10), _MOST_SLOTS / len(self.columns)), 4, 24))
        bins = Bins.fit(self.columns, rows.values, self.settings.n_bins or n_bins)
        labels = strata(rows.targets, self.n_classes, int(np.clip(np.sqrt(len(rows)) / 2, 2, 12)))
        counts = count(rows, labels, self.columns, bins, masks, self.settings, seed)
        weights = self._weights | bins.arrays()
        weights |= {
            "log_weight": np.log(counts.n_rows / counts.n_rows.sum()).astype(np.float32),
            "stratum": counts.stratum,
            "target": counts.target.astype(np.float32),
            "presence": 1 - np.isnan(rows.values).mean(axis=0, dtype=np.float32),
        }

        def held_out_loss(shares: np.ndarray) -> float:
            trial = type(self)(self.columns, self.n_classes, self.settings, weights)
            trial._log_shares = np.log(shares, out=shares)
            return trial._loss(held_out)  # type: ignore[arg-type]

        given = tuple(weights.get("smoothing", FIXED_SMOOTHING))
        shares, smoothing = smoothed(counts, self.columns, bins, given if held_out is None else held_out_loss)
        steps = np.round(-_STEPS_PER_NAT * np.log(shares))
        weights |= {"surprise": np.clip(steps, 0, 255).astype(np.uint8), "smoothing": np.array(smoothing, float)}
        return type(self)(self.columns, self.n_classes, self.settings, weights)

    @cached_property
    def bins(self) -> Bins:
        """How the columns are cut."""
        return Bins.restore(self._weights)

    @property
    def presence(self) -> np.ndarray:
        """(n_features,): the share of the training rows that have a value."""
        return self._weights["presence"]

    @property
    def work(self) -> int:
        """About how many multiplications a prediction takes as long as."""
        return 400 * len(self._weights["stratum"])

    @property
    def gain_work(self) -> int:
        """And the same for :meth:`outcomes`."""
        return self.work // 2 + self._weights["surprise"].size + 200 * min(len(self._spans), 8) * len(self.bins)

    @cached_property
    def levels(self) -> np.ndarray:
        """The mean target in each of the bins of a numeric target."""
        stratum, chance = self._weights["stratum"], np.exp(self._weights["log_weight"])
        return np.bincount(stratum, chance * self._weights["target"]) / np.bincount(stratum, chance)

    def predict(self, values: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """Return class probabilities (B, C), or the target's mean (B,). Under absolute loss it is a trimmed one."""
        return np.concatenate([self._answers(posterior) for posterior in self._posteriors(values, observed)])

    def predict_adding(self, values: np.ndarray, observed: np.ndarray, additions: np.ndarray) -> np.ndarray:
        """Predict once for each of M sets of features, as if it were observed too: (B, M, C) or (B, M)."""
        values, observed = self._checked(values, observed)
        if (n_most := int(additions.sum(axis=1).max())) > 4:  # a long product of shares would vanish
            return each_addition(self.predict, values, observed, additions)
        slots = np.where(observed | np.isnan(values), -1, self.bins.codes(values) + self.bins.starts)
        features = np.argsort(~additions, axis=1, kind="stable")[:, : max(n_most, 1)]
        slots = np.where(np.take_along_axis(additions, features, axis=1), slots[:, features], -1)
        posterior, parts = np.concatenate(list(self._posteriors(values, observed)), dtype=np.float32), []
        for rows in slices(len(values), _CHUNK_CELLS // (len(additions) * posterior.shape[1])):
            odds = self._shares_by_slot[slots[rows, :, 0]]
            odds *= posterior[rows, None]
            for turn in range(1, n_most):
                larger = additions.sum(axis=1) > turn
                odds[:, larger] *= self._shares_by_slot[slots[rows, :, turn][:, larger]]
            parts.append(self._answers(odds.reshape(-1, odds.shape[2])))
        return np.concatenate(parts).reshape(len(values), len(additions), *parts[0].shape[1:])

    def _answers(self, odds: np.ndarray) -> np.ndarray:
        """From each component's odds."""
        if self.n_classes:
            chances = self._by_stratum(odds)
            return chances / chances.sum(axis=1, keepdims=True)
        odds /= odds.sum(axis=1, keepdims=True)
        if self.loss == "absolute":  # the median would jump from one component to the next
            odds = np.diff(np.clip(odds.cumsum(axis=1), 0.3, 0.7), axis=1, prepend=odds.dtype.type(0.3)) / 0.4
        return odds @ self._weights["target"]

    def spread(self, values: np.ndarray, observed: np.ndarray, centres: np.ndarray) -> np.ndarray:
        """(B,): how far a numeric target is expected to lie from each of the `centres`."""
        parts, start = [], 0
        for posterior in self._posteriors(values, observed):
            own, start = centres[start : start + len(posterior), None], start + len(posterior)
            parts.append((posterior * np.abs(self._weights["target"] - own)).sum(axis=1))
        return np.concatenate(parts)

    def outcomes(self, values: np.ndarray, observed: np.ndarray) -> tuple[np.ndarray, Iterator[tuple]]:
        """The chance of each class (B, C), and how it divides among the bins of every column.

        The iterator gives, for each class in order: its number, the rows in which it is not negligible, and for those
        p(class, bin | observed), (n, n_slots).
        """
        posterior = np.concatenate(list(self._posteriors(values, observed)), dtype=np.float32)
        chances = self._by_stratum(posterior)
        matters = chances > _NEGLIGIBLE * (1 - chances.max(axis=1, keepdims=True))

        def by_class() -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
            for label in np.flatnonzero(matters.any(axis=0)).tolist():
                rows, own = np.flatnonzero(matters[:, label]), self._spans[label]
                yield label, rows, posterior[rows, own] @ self._shares[own]

        return chances * matters, by_class()

    def sample(self, n: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Draw `n` whole rows and their targets."""
        chances = np.exp(self._weights["log_weight"].astype(np.float64))
        return self._decode(rng.choice(len(chances), n, p=chances / chances.sum()), rng)

    def sample_missing(
        self, values: np.ndarray, observed: np.ndarray, rng: Random, targets: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Draw the unobserved values given the observed ones and any targets. Return whole rows and their targets."""
        values, observed = self._checked(values, observed)
        odds = np.log(np.concatenate(list(self._posteriors(values, observed))))
        if targets is not None:
            own = targets if self.n_classes else np.abs(np.asarray(targets)[:, None] - self.levels).argmin(axis=1)
            odds[self._weights["stratum"] != np.asarray(own)[:, None]] -= 1000
        rows, drawn = self._decode((odds + noise(rng, "gumbel", odds.shape)).argmax(axis=1), rng)
        return np.where(observed, values, rows), drawn if targets is None else np.asarray(targets)

    @cached_property
    def _shares(self) -> np.ndarray:
        """(K, n_slots)."""
        shares = np.exp(self._weights["surprise"].T * np.float32(-1 / _STEPS_PER_NAT), order="C")
        shares /= self.bins.by_column(shares)[:, self.bins.owners]
        return shares

    @cached_property
    def _log_shares(self) -> np.ndarray:
        """(n_slots, K)."""
        return np.log(self._shares.T, order="C")

    @cached_property
    def _shares_by_slot(self) -> np.ndarray:
        """(n_slots + 1, K). The last row, of ones, stands for a cell that adds nothing."""
        return np.vstack([self._shares.T, np.ones((1, len(self._shares)), np.float32)]).copy(order="C")

    @cached_property
    def _spans(self) -> list[slice]:
        """The components of each class."""
        stratum = self._weights["stratum"]
        return [
            slice(*ends) for ends in pairwise(np.searchsorted(stratum, range((self.n_classes or stratum[-1] + 1) + 1)))
        ]

    def _by_stratum(self, posterior: np.ndarray) -> np.ndarray:
        labels, firsts = self._firsts
        chances = np.zeros((len(posterior), len(self._spans)), posterior.dtype)
        chances[:, labels] = np.add.reduceat(posterior, firsts, axis=1)
        return chances

    @cached_property
    def _firsts(self) -> tuple[np.ndarray, np.ndarray]:
        return np.unique(self._weights["stratum"], return_index=True)

    def _posteriors(self, values: np.ndarray, observed: np.ndarray) -> Iterator[np.ndarray]:
        """(B, K), for a few rows at a time."""
        values, observed = self._checked(values, observed)
        step, prior = max(1, _CHUNK_CELLS // len(self._weights["stratum"])), self._weights["log_weight"]
        cells = self.bins.one_hot(values, observed)
        for chunk in slices(len(values), step):
            # A sparse product adds in a fixed order, so a row's result does not depend on its neighbours.
            odds = (cells if len(values) <= step else cells[chunk]) @ self._log_shares
            odds += prior
            odds -= odds.max(axis=1, keepdims=True)
            odds = np.exp(np.maximum(odds, _FLOOR, out=odds), out=odds).astype(values.dtype, copy=False)
            odds *= 1 / (odds @ np.ones((odds.shape[1], 1), odds.dtype))
            yield odds

    def _decode(self, which: np.ndarray, rng: Random) -> tuple[np.ndarray, np.ndarray]:
        bins, shape = self.bins, (len(which), len(self.columns))
        pick, place = (np.exp(-np.exp(-noise(rng, "gumbel", shape))) for _ in range(2))
        slots, shares = np.tile(bins.starts, (len(which), 1)), self._shares
        for code in range(bins.sizes.max() - 1):  # walk along each histogram until its shares have used up the pick
            open_ = np.flatnonzero(bins.sizes > code + 1)
            pick[:, open_] -= shares[which[:, None], bins.starts[open_] + code]
            slots[:, open_] += pick[:, open_] > 0
        rows = (bins.centres[slots] + (2 * place - 1) * bins.reaches[slots]).astype(np.float32)
        return rows, self._weights["stratum" if self.n_classes else "target"][which]
