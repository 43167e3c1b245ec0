"""The model, and how it completes rows."""

from __future__ import annotations

from functools import cached_property
from typing import Self

import numpy as np

from generative.columns import Columns
from generative.copula.fitting import fit_gaussians
from generative.copula.levels import Levels
from generative.data.rows import Rows, at_most
from generative.fitting.forward import softmax
from generative.frozen import FrozenModel
from generative.settings import CopulaSettings

_MOST_ROWS = 4000
_STEPS, _REACH = 1024, 4.0  # a score from minus to plus the reach is looked up in a table of so many steps
_WIDTH, _WIDE_WEIGHT = 1.6, 0.1  # a wide draw strays so many times as far, and counts so much


class CopulaMixture(FrozenModel):
    """Every column keeps its own distribution, and their scores are Gaussian within each component.

    All rows are completed from the same quasi-random numbers. So the result follows from what is seen alone, and does
    not depend on a row's neighbours in a batch.

    Examples
    --------
    >>> import acqenv
    >>> task = acqenv.load_task("Indicator")
    >>> model = CopulaMixture.fit(task.train[:200], task.val, columns=task.schema.columns, n_classes=2)
    >>> cells, weights = model.completions(task.val.values[:3], task.val.present[:3] & False)
    >>> model.table[cells].shape[:2], weights.sum(axis=1).round(3).tolist()
    ((3, 256), [1.0, 1.0, 1.0])
    """

    name = "copula"
    settings_class = CopulaSettings

    @classmethod
    def fit(
        cls,
        train: Rows,
        val: Rows,
        *,
        columns: Columns,
        n_classes: int,
        settings: CopulaSettings | None = None,
        seed: int = 0,
    ) -> Self:
        """Learn from `train`, gaps included. Nothing is tuned, so `val` is not read."""
        from scipy.special import ndtri
        from scipy.stats import qmc

        cls._check_rows(columns, n_classes, train=train)
        chosen = settings or (CopulaSettings() if n_classes else CopulaSettings.for_numbers())
        rng = np.random.default_rng(seed)
        levels = Levels.fit(columns, rows := at_most(_MOST_ROWS, train[train.repeats()], rng), chosen.spike_share)
        weights = fit_gaussians(levels, rows, n_classes, chosen, rng)
        sobol = qmc.Sobol(2 * len(levels.sizes), seed=rng)
        uniform = sobol.random_base2(int(np.ceil(np.log2(chosen.n_draws))))[: chosen.n_draws]
        weights |= {"noise": ndtri(uniform.clip(1e-6, 1 - 1e-6)), "presence": rows.present.mean(axis=0)}
        weights = {name: own.astype(np.float32) for name, own in weights.items()}
        return cls(columns, n_classes, chosen, weights | levels.arrays())

    @property
    def presence(self) -> np.ndarray:
        """(n_features,): the share of the training rows that have a value."""
        return self._weights["presence"]

    @cached_property
    def levels(self) -> Levels:
        """How cells become levels."""
        return Levels.restore(self._weights)

    @cached_property
    def table(self) -> np.ndarray:
        """Every encoded value that a completion may hold, a column after another and then the marks."""
        from scipy.special import ndtr

        grid, parts = (np.arange(_STEPS) + 0.5) * (2 * _REACH / _STEPS) - _REACH, []
        for column, (start, size) in enumerate(zip(self.levels.starts, self.levels.bins.sizes, strict=False)):
            lows, highs = (ndtr(self._weights[end][start : start + size].astype(float)) for end in ("lows", "highs"))
            own = np.searchsorted(highs[:-1], ndtr(grid))
            parts.append(self.levels.cells(column, own, (ndtr(grid) - lows[own]) / (highs - lows + 1e-12)[own]))
        return np.concatenate([*parts, self.levels.marks], dtype=np.float32)

    @cached_property
    def owners(self) -> np.ndarray:
        """The column of each entry in the :attr:`table`."""
        return np.append(np.repeat(np.arange(len(self.columns)), _STEPS), self.levels.marked)

    def completions(self, values: np.ndarray, observed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Draws of whole rows as entries in the :attr:`table` (B, n_draws, n_features), and their weights (B, n_draws).

        An observed NaN is a cell that is known to be empty. The entries of observed cells mean nothing.
        """
        levels, n = self.levels, len(self.columns)
        scores, weights = map(np.array, zip(*map(self._scores, levels(values, observed)), strict=True))
        cells = ((scores[..., :n] + _REACH) * (_STEPS / 2 / _REACH)).clip(0, _STEPS - 1).astype(np.int32)
        cells += np.arange(n, dtype=np.int32) * _STEPS
        holds = scores[..., n:] > self._weights["highs"][levels.starts[n:]]
        for kind in (~np.isnan(levels.marks), np.isnan(levels.marks)):  # a column has at most one of each
            own = np.flatnonzero(kind)
            cells[..., levels.marked[own]] = np.where(holds[..., own], n * _STEPS + own, cells[..., levels.marked[own]])
        return cells, weights / weights.sum(axis=1, keepdims=True)

    def _scores(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """One row's draws and weights. A draw from a component is moved by how far it is from what was seen.

        A component gets draws by the root of its chance, so that an unlikely one is still explored.
        """
        seen, (blind, noise, counts), weights = np.flatnonzero(places >= 0), self._blind, self._weights
        readings, errors = self._readings[:, places[seen]]
        links = weights["covariances"][:, seen]
        inverse = np.linalg.inv(links[:, :, seen] + np.diag(errors))
        gaps = readings - weights["means"][:, seen]
        fit = np.linalg.slogdet(inverse)[1] - np.einsum("ki,kij,kj->k", gaps, inverse, gaps)
        chances = softmax((np.log(weights["shares"]) + fit / 2)[None])[0]
        shares = np.sqrt(chances).cumsum()
        component = np.searchsorted(shares[:-1] / shares[-1] * len(counts), np.arange(len(counts)) + 0.5)
        slopes, targets = (inverse @ links).astype(np.float32), (readings + errors**0.5 * noise[:, seen]).astype("f4")
        scores, ends = np.empty(noise.shape, np.float32), np.searchsorted(component, np.arange(len(chances) + 1))
        for own in np.flatnonzero(np.diff(ends)).tolist():
            start = blind[own, rows := slice(ends[own], ends[own + 1])]
            scores[rows] = start + (targets[rows] - start[:, seen]) @ slopes[own]
        return scores, counts * chances[component] / np.bincount(component, counts)[component]

    @cached_property
    def _blind(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each component's draws before anything is seen, the noise of their readings, and how much each counts."""
        weights, turns = self._weights, np.arange(self.settings.n_draws + 1)
        is_wide = np.diff(np.floor(turns * self.settings.wide_share)) > 0
        own, noise = np.split(weights["noise"] * np.where(is_wide, _WIDTH, 1)[:, None], 2, axis=1)
        roots = np.linalg.cholesky(weights["covariances"].astype(np.float64))
        draws = weights["means"][:, None] + own @ roots.swapaxes(1, 2)
        return draws.astype(np.float32), noise.astype(np.float32), np.where(is_wide, _WIDE_WEIGHT, 1)

    @cached_property
    def _readings(self) -> np.ndarray:
        """(2, n_levels): a noisy reading of a score that tells as much as its level, and the noise's variance."""
        from scipy.special import ndtr

        ends = np.array([self._weights["lows"], self._weights["highs"]], dtype=np.float64)
        density, (mass,) = np.exp(-np.square(ends) / 2) / np.sqrt(2 * np.pi), np.diff(ndtr(ends), axis=0).clip(1e-12)
        mean = -np.diff(density, axis=0)[0] / mass
        variance = (1 - np.diff(ends * density, axis=0)[0] / mass - mean**2).clip(1e-3, 0.97)
        return np.array([mean, variance]) / (1 - variance)
