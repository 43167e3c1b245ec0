"""What a followed model will answer: it is asked about many completions of the partial row."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from threading import Lock
from typing import Any, NamedTuple, Self

import numpy as np
from cachetools import LRUCache

from acqenv.episode.protocols import Predictor
from acqenv.problem.followed import Followed
from acqenv.problem.schema import Schema
from generative import Rows
from generative.copula.model import CopulaMixture
from generative.data.masks import as_mask
from generative.data.rows import slices
from generative.settings import CopulaSettings

_DOUBT = 1e-4  # that is left for the other classes where all completions agree, until every input is known
_CHUNK_CELLS, _REMEMBERED = 2**21, 100_000


class Drawn(NamedTuple):
    """The completions of B partial rows."""

    values: np.ndarray  # (B, n_draws, n_features), encoded
    raw: np.ndarray  # the same, as the followed model is asked about them
    weights: np.ndarray  # (B, n_draws)
    targets: np.ndarray  # (B, n_draws): its answers


class Memory:
    """Works out something for each different partial row once. Episodes share their first states, and are replayed."""

    def __init__(self) -> None:
        self._known, self._lock = LRUCache[bytes, Any](_REMEMBERED), Lock()

    def __call__(self, work: Callable[..., Any], values: np.ndarray, observed: np.ndarray, chunk: int) -> list[Any]:
        """By row, what `work` gives for it."""
        keys = self._keys(values, observed)
        with self._lock:
            found = {key: self._known[key] for key in keys if key in self._known}
        new = np.array(list({key: row for row, key in enumerate(keys) if key not in found}.values()), dtype=np.intp)
        for rows in (new[part] for part in slices(len(new), chunk) if len(new)):
            found |= self.keep(values[rows], observed[rows], work(values[rows], observed[rows]))
        return [found[key] for key in keys]

    def keep(self, values: np.ndarray, observed: np.ndarray, results: Any) -> dict[bytes, Any]:
        """Remember a result for each row."""
        with self._lock:
            self._known.update(own := dict(zip(self._keys(values, observed), results, strict=True)))
        return own

    @staticmethod
    def _keys(values: np.ndarray, observed: np.ndarray) -> list[bytes]:
        return [row.tobytes() for row in np.where(observed, values, np.inf).astype(np.float32)]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), ()


class Completions:
    """The predictor of a task that follows a model. With every input known, it is the model's own answer.

    `learned` is the predictor that the policy was trained beside, if that policy reads one.
    """

    name = "completions"

    def __init__(self, schema: Schema, copula: CopulaMixture, learned: Predictor | None = None) -> None:
        self.schema, self.copula, self.learned, self._beliefs = schema, copula, learned, Memory()
        self._spreads = Memory()
        self.followed: Followed = schema.followed  # type: ignore[assignment]
        self._takes_gaps = np.isin(range(len(schema.features)), [one.place for one in self.followed.inputs if one.gaps])
        self.chunk = _CHUNK_CELLS // (copula.settings.n_draws * len(schema.features))

    @classmethod
    def fit(cls, schema: Schema, rows: Rows, settings: CopulaSettings | None = None, seed: int = 0) -> Self:
        """Learn from `rows` what the unseen cells may hold."""
        how: dict[str, Any] = {"columns": schema.columns, "n_classes": schema.target.n_classes, "seed": seed}
        return cls(schema, CopulaMixture.fit(rows, rows, settings=settings, **how))

    def with_gaps(self, values: np.ndarray, observed: np.ndarray, done: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """An observed NaN is an empty cell. In a column that never was empty, the value stays unknown."""
        gaps = done & ~observed & self._takes_gaps
        return np.where(gaps, np.nan, values), observed | gaps

    def predict(self, values: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """Each class's share of the completions (B, C), or their median or mean (B,)."""
        observed = as_mask(observed) & (self._takes_gaps | ~np.isnan(values))
        return np.array(self._beliefs(self._predict, np.asarray(values), observed, self.chunk))

    def _predict(self, values: np.ndarray, observed: np.ndarray) -> np.ndarray:
        target, is_whole = self.schema.target, self.has_all(observed)
        found = np.zeros((len(values), target.n_classes) if target.n_classes else len(values), np.float32)
        if is_whole.any():
            found[is_whole] = self.certain(self.targets(self.schema.raw(values[is_whole], True)))
        if not is_whole.all():
            found[~is_whole] = self._summary(self.draw(values[~is_whole], observed[~is_whole]))
        return found

    def has_all(self, observed: np.ndarray) -> np.ndarray:
        """(B,) bool: the rows that have every input of the followed model."""
        return np.asarray(observed[:, self.followed.places].all(axis=1))

    def certain(self, targets: np.ndarray) -> np.ndarray:
        """Answers as predictions."""
        return np.eye(n, dtype=np.float32)[targets] if (n := self.schema.target.n_classes) else targets

    def targets(self, raw: np.ndarray) -> np.ndarray:
        """The followed model's encoded answers for raw rows (..., n_features)."""
        return self.followed.targets(self.schema.target, raw.reshape(-1, raw.shape[-1])).reshape(raw.shape[:-1])

    def draw(self, values: np.ndarray, observed: np.ndarray) -> Drawn:
        """Complete the rows, and ask the model."""
        cells, weights = self.copula.completions(values, observed)
        encoded, raw = self.copula.table.take(cells), self._raw_table.take(cells)
        rows, columns = np.nonzero(observed)
        encoded[rows, :, columns] = values[rows, columns, None]
        raw[rows, :, columns] = self.schema.raw(np.where(observed, values, 0), True)[rows, columns, None]
        return Drawn(encoded, raw, weights, self.targets(raw))

    def believe(self, values: np.ndarray, observed: np.ndarray, drawn: Drawn) -> np.ndarray:
        """:meth:`predict` for rows that lack an input, where their completions are at hand."""
        self._beliefs.keep(values, observed, found := self._summary(drawn))
        return found

    def _summary(self, drawn: Drawn) -> np.ndarray:
        target, weights = self.schema.target, drawn.weights
        if n := target.n_classes:
            places = drawn.targets + n * np.arange(len(weights))[:, None]
            shares = np.bincount(places.ravel(), weights.ravel(), n * len(weights)).reshape(-1, n)
            return ((shares + _DOUBT / (n - 1)) / (1 + n * _DOUBT / (n - 1))).astype(np.float32)
        order = drawn.targets.argsort(axis=1, kind="stable")
        numbers, weights = (np.take_along_axis(own, order, axis=1) for own in (drawn.targets, weights))
        if target.loss == "absolute":  # the mean of the middle half, which is steadier than the median
            weights = np.diff(weights.cumsum(axis=1).clip(0.25, 0.75), axis=1, prepend=0.25) * 2
        return (numbers * weights).sum(axis=1).astype(np.float32)

    def spread(self, values: np.ndarray, observed: np.ndarray, centres: np.ndarray) -> np.ndarray:
        """(B,): how far a numeric answer is expected to lie from the prediction, which `centres` are taken to be."""
        return np.array(self._spreads(self._spread, values, observed, self.chunk))

    def _spread(self, values: np.ndarray, observed: np.ndarray) -> np.ndarray:
        drawn = self.draw(values, observed)
        return (drawn.weights * np.abs(drawn.targets - self._summary(drawn)[:, None])).sum(axis=1)

    def sample_missing(
        self, values: np.ndarray, observed: np.ndarray, rng: Any, targets: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """One completion of each row, and the model's answer for it."""
        picks, rows, parts = rng.random((len(values), 1)), np.array(values, dtype=np.float32), []
        _, firsts, which = np.unique(np.where(observed, rows, np.inf).view("i4"), True, True, axis=0)
        for own in slices(len(firsts), self.chunk):
            cells, weights = self.copula.completions(rows[firsts[own]], observed[firsts[own]])
            members = np.flatnonzero((which.ravel() >= own.start) & (which.ravel() < own.stop))
            places = which.ravel()[members] - own.start
            parts.append((members, cells[places, (weights.cumsum(axis=1)[places, :-1] < picks[members]).sum(axis=1)]))
        for members, cells in parts:
            rows[members] = np.where(observed[members], rows[members], self.copula.table[cells])
        return rows, self.targets(self.schema.raw(rows, observed))

    def terms(self, values: np.ndarray) -> np.ndarray:
        """Encoded rows (..., n_features) as numbers to draw a line in: a category by its level, and a gap as 0."""
        levels, own, terms = self.copula.levels, self.schema.columns.categorical, np.nan_to_num(values)
        terms[..., own] = levels.ranks[terms[..., own].astype(np.intp) + levels.bins.starts[own]]
        return terms

    @cached_property
    def _raw_table(self) -> np.ndarray:
        table, owners = self.copula.table.astype(np.float64), self.copula.owners
        for place, feature in enumerate(self.schema.features):
            table[owners == place] = feature.raw(table[owners == place])
        return np.where(self.schema.is_whole[owners], table.round() + 0.0, table)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self
