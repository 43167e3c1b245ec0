"""A class-conditional mixture of low-rank Gaussians: a generator and a predictor with exact conditionals."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, cached_property
from typing import Any, Self

import numpy as np

from generative.columns import VALUE_BOUND, Columns
from generative.data.noise import Random, noise
from generative.data.rows import Rows, at_most, slices, target_scaling
from generative.frozen import FrozenModel
from generative.mixtures.coordinate_search import CoordinateSearch
from generative.mixtures.em import Cells, Components, eliminate, fit_group, fit_pooled, latent_terms
from generative.settings import MixtureSettings

_CHUNK_CELLS = 2**18
_MOST_CELLS = 400_000  # on a wide table, fewer rows are used
# A prediction's time grows with components x (rank + 1)², and an agent asks for millions of them.
_MOST_WORK = 900
_MOST_CORRELATED = 1000  # with more numeric columns than this, the covariance is diagonal


def _even(most: int, rows: Rows, rng: np.random.Generator) -> Rows:
    """Up to `most` rows that count alike."""
    return at_most(most, rows if rows.weights is None else rows[rows.cycle(len(rows), rng)], rng)


class GaussianMixture(FrozenModel):
    """Each class has its own components. Build one with :meth:`fit` or :meth:`load`.

    Within a component, numbers are Gaussian with a covariance of low rank plus a diagonal, and categories are
    independent. A numeric target is one more number. It has far fewer parameters than the Partial VAE, so it needs
    fewer rows, and it cannot follow as many shapes. The methods are those of :class:`PartialVAE`.

    Examples
    --------
    >>> import acqenv
    >>> task = acqenv.load_task("Cube")
    >>> how = {"columns": task.schema.columns, "n_classes": 8, "settings": MixtureSettings(n_components=(1,), ranks=())}
    >>> GaussianMixture.fit(task.train, task.val, **how).size
    (8, 0)
    """

    name = "mixture"
    settings_class = MixtureSettings

    @classmethod
    def fit(
        cls,
        train: Rows,
        val: Rows,
        *,
        columns: Columns,
        n_classes: int,
        settings: MixtureSettings | None = None,
        seed: int = 0,
    ) -> Self:
        """Fit to `train`. Each size grows, in turn, for as long as that makes `val` likelier.

        It uses at most ``settings.max_rows`` rows, and fewer on a wide table: :attr:`n_rows` says how many.
        """
        cls._check_rows(columns, n_classes, train=train, val=val)
        chosen, rng = settings or MixtureSettings(), np.random.default_rng(seed)
        most = min(chosen.max_rows, max(500, _MOST_CELLS // columns.width))
        train, val = (_even(most, rows, rng) for rows in (train, val))
        scaling = {**target_scaling(train, n_classes), "n_rows": np.array([len(train)])}
        blank = cls(columns, n_classes, chosen, scaling)
        cells = blank._cells(train.values, train.present, train.targets)
        groups = train.targets if n_classes else np.zeros(len(train), dtype=np.int64)
        labels, sizes = np.unique(groups, return_counts=True)
        pooled = cache(lambda rank: fit_pooled(blank._variables, cells, groups, rank))

        @cache
        def trial(rank: int, n_parts: int, prior_rows: int) -> tuple[float, Self]:
            how = (pooled(rank), n_parts, prior_rows, chosen.max_iterations, np.random.default_rng(seed))
            fits = [fit_group(blank._variables, cells.take(groups == label), *how) for label in labels]
            arrays = {name: np.concatenate(part) for name, *part in zip(Components._fields, *fits, strict=True)}
            counts = [len(one.mean) for one in fits]
            arrays["log_weight"] += np.repeat(np.log(sizes / sizes.sum()), counts)
            weights = {name: np.ascontiguousarray(array, dtype=np.float32) for name, array in arrays.items()}
            model = cls(columns, n_classes, chosen, {**weights, **scaling, "label": np.repeat(labels, counts)})
            likelihoods = model.log_likelihood(val.values, val.present, val.targets)
            model._weights["sizes"] = np.array([rank, n_parts, prior_rows])
            return float(likelihoods[np.isfinite(likelihoods)].sum() / len(val)), model

        ranks = (0, *(rank for rank in chosen.ranks if rank < len(blank._variables.numeric) <= _MOST_CORRELATED))
        grids, places = (ranks, chosen.n_components, chosen.prior_rows), [0, 0, min(1, len(chosen.prior_rows) - 1)]

        search = CoordinateSearch(grids, places, lambda new, old: trial(*new)[0] > trial(*old)[0] + 0.01)

        def too_slow(rank: int, n_parts: int, _: int) -> bool:
            return len(labels) * n_parts * (rank + 1) ** 2 > _MOST_WORK

        search.climb(0, 1, too_slow)
        wants_more = search.climb(1, 1, too_slow)
        search.climb(2, 1, too_slow)
        search.climb(2, -1)
        search.climb(0, -1)
        if wants_more:  # a lower rank may have made room for more components
            search.climb(1, 1, too_slow)
            search.climb(0, -1)
        return trial(*search.values)[1]

    def refit(self, rows: Rows, masks: Any, seed: int) -> Self:
        """The same sizes, from other rows."""
        rank, n_parts, prior_rows = self._weights["sizes"].tolist()
        sizes = replace(self.settings, ranks=(rank,) * (rank > 0), n_components=(n_parts,), prior_rows=(prior_rows,))
        return self.fit(rows, rows, columns=self.columns, n_classes=self.n_classes, settings=sizes, seed=seed)

    @property
    def size(self) -> tuple[int, int]:
        """The number of components in all, and their rank."""
        return self._parts.loadings.shape[0], self._parts.loadings.shape[2]

    @property
    def work(self) -> int:
        """About how many multiplications a prediction takes as long as."""
        return self.size[0] * (self.size[1] + 1) ** 2 * (60 + self.columns.width) + 500 * self.columns.width

    def sample(self, n: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Draw `n` whole rows and their targets."""
        chances = np.exp(self._parts.log_weight.astype(np.float64))
        which = rng.choice(len(chances), n, p=chances / chances.sum())
        return self._decode(which, noise(rng, "normal", (n, self.size[1])), rng)

    def sample_missing(
        self, values: np.ndarray, observed: np.ndarray, rng: Random, targets: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Draw the unobserved values given the observed ones and any targets. Return whole rows and their targets."""
        values, observed = self._checked(values, observed)
        cells, parts = self._cells(values, observed, targets), self._parts
        density = np.concatenate([density for density, _ in self._conditionals(cells)], axis=1)
        which = (self._given(density, targets).T + noise(rng, "gumbel", density.T.shape)).argmax(axis=1)
        loadings = parts.loadings[which]
        scaled = (loadings * (cells.seen / parts.variance[which])[..., None]).transpose(0, 2, 1)
        spread = np.linalg.inv(scaled @ loadings + np.eye(self.size[1]))
        z = spread @ scaled @ (cells.numbers - parts.mean[which])[..., None]
        z += np.linalg.cholesky(spread) @ noise(rng, "normal", z.shape[:2])[..., None]
        rows, drawn = self._decode(which, z[..., 0], rng)
        return np.where(observed, values, rows), drawn if targets is None else np.asarray(targets)

    def predict(self, values: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """Return class probabilities (B, C) or target means (B,)."""
        results = []
        for density, means in self._conditionals(self._cells(*self._checked(values, observed))):
            odds = np.exp(density - density.max(axis=0))
            odds /= odds.sum(axis=0)
            results.append(
                odds.T @ self._classes if self.n_classes else self._unstandardise((odds * means).sum(axis=0))
            )
        return np.concatenate(results)

    def log_prob(self, values: np.ndarray, observed: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Return log p(target | observed values), (B,)."""
        return self.log_likelihood(values, observed, targets) - self.log_likelihood(values, observed)

    def log_likelihood(self, values: np.ndarray, observed: np.ndarray, targets: np.ndarray | None = None) -> np.ndarray:
        """Return the log-density of each row's observed values, together with its target if given."""
        cells = self._cells(*self._checked(values, observed), targets)
        density = np.concatenate([density for density, _ in self._conditionals(cells)], axis=1)
        units = 0 if targets is None else np.log(self._weights["target_std"])
        return np.logaddexp.reduce(self._given(density, targets), axis=0) - units

    @cached_property
    def _parts(self) -> Components:
        return Components(*(self._weights[name] for name in Components._fields))

    @cached_property
    def _classes(self) -> np.ndarray:
        return np.eye(self.n_classes, dtype=np.float32)[self._weights["label"]]

    @cached_property
    def _variables(self) -> Columns:
        return self.columns if self.n_classes else Columns((*self.columns.cardinalities, 0))

    def _cells(self, values: np.ndarray, observed: np.ndarray, targets: np.ndarray | None = None) -> Cells:
        dtype = np.float64 if targets is not None else values.dtype.type
        if not self.n_classes:
            values = np.column_stack([values, np.zeros(len(values)) if targets is None else self._standardise(targets)])
            observed = np.column_stack([observed, np.full(len(values), targets is not None)])
        return Cells.of(self._variables, values, observed, dtype)

    def _given(self, density: np.ndarray, targets: np.ndarray | None) -> np.ndarray:
        """Rule out the components of other classes."""
        if targets is None or not self.n_classes:
            return density
        return np.where(self._weights["label"][:, None] == targets, density, -np.inf)

    def _conditionals(self, cells: Cells) -> Iterator[tuple[np.ndarray, np.ndarray | None]]:
        """For a few rows at a time, each (K, B): the joint log-density, and for regression the target's mean."""
        (n_parts, rank), parts = self.size, self._parts
        step = max(64, _CHUNK_CELLS // (n_parts * (rank + 1) ** 2))
        for chunk in slices(len(cells.seen), step):
            density, precision, pull = latent_terms(parts, cells.take(chunk))
            if self.n_classes:
                vectors = pull[:, None]
            else:
                vectors = np.stack([pull, np.broadcast_to(parts.loadings[:, -1].T[..., None], pull.shape)], axis=1)
            if rank:
                density -= eliminate(precision, vectors)
                density += np.square(vectors[:, 0]).sum(axis=0) / 2
            yield density, None if self.n_classes else parts.mean[:, -1:] + vectors.prod(axis=1).sum(axis=0)

    def _decode(self, which: np.ndarray, z: np.ndarray, rng: Random) -> tuple[np.ndarray, np.ndarray]:
        parts = self._parts
        numbers = parts.mean[which] + np.einsum("bnr,br->bn", parts.loadings[which], z)
        numbers += np.sqrt(parts.variance)[which] * noise(rng, "normal", numbers.shape)
        scores = parts.log_shares[which] + noise(rng, "gumbel", (len(which), parts.log_shares.shape[1]))
        rows = self._variables.assemble(np.clip(numbers, -VALUE_BOUND, VALUE_BOUND), scores)
        if self.n_classes:
            return rows, self._weights["label"][which]
        return rows[:, :-1], self._unstandardise(rows[:, -1])
