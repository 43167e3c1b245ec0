"""A Gaussian model of a row's terms: linear discriminant analysis for classes, and ridge regression for a number."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any, Self

import numpy as np

from generative.columns import Columns
from generative.data.bins import Bins
from generative.data.interactions import strata
from generative.data.masks import Shown, patterns
from generative.data.noise import Random, noise
from generative.data.rows import Rows, slices
from generative.fitting.forward import softmax
from generative.frozen import PointPredictor, loss_mark
from generative.linear.conditionals import Gaussians
from generative.linear.terms import Terms
from generative.settings import LinearSettings

_USUAL_TERMS = 600  # a wide table gets fewer steps a column
_MOST_TERMS = 4000
_LEAST_ROWS = 3  # the mean of a smaller class would give its rows away
_CHUNK_CELLS = 2**20


class LinearModel(PointPredictor):
    """The classes have their own means and share a covariance. Build one with :meth:`fit` or :meth:`load`.

    Leaving cells out is leaving out rows and columns of that matrix, so one fit in closed form serves every mask.

    Examples
    --------
    >>> import acqenv
    >>> task = acqenv.load_task("BreastCancer")
    >>> model = LinearModel.fit(task.train, task.val, columns=task.schema.columns, n_classes=2)
    >>> bool((model.predict(task.val.values, task.val.present).argmax(axis=1) == task.val.targets).mean() > 0.9)
    True
    """

    name = "linear"
    settings_class = LinearSettings

    @classmethod
    def fit(
        cls,
        train: Rows,
        val: Rows,
        *,
        columns: Columns,
        n_classes: int,
        settings: LinearSettings | None = None,
        loss: str = "absolute",
    ) -> Self:
        """Take the moments of `train`. Nothing is tuned, so `val` only tells the size of the errors."""
        cls._check_rows(columns, n_classes, train=train, val=val)
        if columns.width > _MOST_TERMS:
            raise ValueError(f"The linear family takes {_MOST_TERMS:,} columns and categories; got {columns.width:,}.")
        chosen, bins = (
            settings or LinearSettings(),
            Bins.fit(columns, train.values, int(np.clip(len(train) / 10, 4, 24))),
        )
        n_steps = int(np.clip((_USUAL_TERMS - columns.width) // max(len(columns.numeric), 1), 0, chosen.n_steps))
        steps = (np.arange(n_steps) - (n_steps - 1) / 2) * 4 / max(n_steps, 1)
        terms = Terms(columns, bins, Terms.scores_of(bins, train.values), steps)
        weights = {"normal_scores": terms.normal_scores, "steps": steps, "presence": train.present.mean(axis=0)}
        weights |= _moments(terms, train, n_classes, chosen) | loss_mark(loss)
        model = cls(columns, n_classes, chosen, {k: v.astype(np.float32) for k, v in weights.items()} | bins.arrays())
        return model._measured(Shown(val.values[:200], val.present[:200], val.targets[:200]))

    @staticmethod
    def suits(train: Rows, columns: Columns, n_classes: int, settings: Any) -> bool:
        """Whether the covariance is of a size to be quick."""
        return columns.width <= 2 * _USUAL_TERMS

    def refit(self, rows: Rows, masks: Any, seed: int) -> Self:
        """The same for other rows."""
        how: dict[str, Any] = {"columns": self.columns, "n_classes": self.n_classes, "settings": self.settings}
        return self.fit(rows, rows, loss=self.loss, **how)

    @cached_property
    def bins(self) -> Bins:
        """The bins in which :meth:`outcomes` counts."""
        return Bins.restore(self._weights)

    @property
    def presence(self) -> np.ndarray:
        """(n_features,): the share of the training rows that have a value."""
        return self._weights["presence"]

    @property
    def levels(self) -> np.ndarray:
        """The mean target in each of the bins of a numeric target."""
        return self._weights["levels"]

    @property
    def work(self) -> int:
        """About how many multiplications a prediction takes as long as."""
        return 300_000 + 500 * len(self._terms.owners)

    @property
    def gain_work(self) -> int:
        """And the same for :meth:`outcomes`."""
        return 1000 * len(self.bins) * len(self._weights["log_prior"])

    def predict(self, values: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """Return class probabilities (B, C) or target means (B,)."""
        values, observed = self._checked(values, observed)
        nothing = np.zeros((1, len(self.columns)), dtype=bool)
        return self.predict_adding(values, observed, nothing)[:, 0]

    def predict_adding(self, values: np.ndarray, observed: np.ndarray, additions: np.ndarray) -> np.ndarray:
        """Predict once for each of M sets of features, as if it were observed too: (B, M, C) or (B, M)."""
        (values, observed), weights, parts = self._checked(values, observed), self._weights, []
        for rows in slices(len(values), _CHUNK_CELLS // max(additions.size, len(self._terms.owners))):
            present = ~np.isnan(values[rows])
            seen = (observed[rows, None] | additions) & present[:, None]
            terms = self._terms(values[rows], seen.any(axis=1)) - weights["centre"]
            sums = self._weighted_sums(terms, seen.reshape(-1, seen.shape[2]), len(additions))
            answers = softmax(sums + weights["log_prior"]) if self.n_classes else sums[:, 0] + weights["target_mean"]
            parts.append(answers.reshape(*seen.shape[:2], *answers.shape[1:]))
        return np.concatenate(parts).astype(values.dtype)

    def outcomes(self, values: np.ndarray, observed: np.ndarray) -> tuple[np.ndarray, Iterator[tuple]]:
        """As for the mixture of histograms. They follow from the main terms."""
        chances, in_bins = self._gaussians.outcomes(*self._checked(values, observed))
        rows = np.arange(len(chances))
        return chances, ((label, rows, chances[:, label, None] * one) for label, one in enumerate(in_bins))

    def sample(self, n: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Draw `n` whole rows and their targets."""
        return self.sample_missing(np.zeros((n, len(self.columns))), np.zeros((n, len(self.columns)), bool), rng)

    def sample_missing(
        self, values: np.ndarray, observed: np.ndarray, rng: Random, targets: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Draw the unobserved values given the observed ones and any targets. Return whole rows and their targets."""
        (values, observed), weights = self._checked(values, observed), self._weights
        if targets is None:
            odds = np.log(self._gaussians.chances(values, observed) + 1e-30)
            targets = (odds + noise(rng, "gumbel", odds.shape)).argmax(axis=1)
            targets = targets if self.n_classes else self.levels[targets]
        means = (
            weights["means"][targets] if self.n_classes else np.outer(targets - weights["target_mean"], self._slopes)
        )
        return self._gaussians.completed(values, observed, means[:, : self.columns.width], rng), np.asarray(targets)

    def _weighted_sums(self, terms: np.ndarray, seen: np.ndarray, n_each: int) -> np.ndarray:
        """(N, C): the discriminants, or the regression, under each mask. `n_each` masks in turn are a row's."""
        masks, which = patterns(seen)
        means, used = self._weights["means"].T, masks[:, self._terms.owners]
        sums, sizes = np.zeros((len(seen), means.shape[1])), used.sum(axis=1)
        for size in np.unique(sizes[sizes > 0]).tolist():
            alike = np.flatnonzero(sizes == size)
            for own in (alike[chunk] for chunk in slices(len(alike), _CHUNK_CELLS // size**2)):
                index = used[own].nonzero()[1].reshape(len(own), size)
                covariance = self._covariance[index[:, :, None], index[:, None]]
                # The more columns share the effect, the smaller each one's is likely to be.
                crowding = np.maximum(masks[own].sum(axis=1, keepdims=True) / self.settings.free_columns, 1)
                covariance[:, range(size), range(size)] += crowding * self._weights["ridge"][index]
                slopes = np.linalg.solve(covariance, means[index])
                cases = np.flatnonzero(np.isin(which, own))
                place = np.searchsorted(own, which[cases])
                sums[cases] = (terms[cases[:, None] // n_each, index[place]][:, None] @ slopes[place])[:, 0]
                sums[cases] -= (self.n_classes > 0) * (slopes * means[index]).sum(axis=1)[place] / 2
        return sums

    @cached_property
    def _terms(self) -> Terms:
        return Terms(self.columns, self.bins, self._weights["normal_scores"], self._weights["steps"])

    @cached_property
    def _covariance(self) -> np.ndarray:
        return self._weights["covariance"].astype(np.float64)

    @property
    def _slopes(self) -> np.ndarray:
        """How the terms move with a numeric target."""
        return self._weights["means"][0] / self._weights["target_variance"]

    @cached_property
    def _gaussians(self) -> Gaussians:
        """The main terms within each class, or within each bin of a numeric target."""
        weights, main = self._weights, slice(self.columns.width)
        means, covariance = weights["means"], self._covariance
        if not self.n_classes:
            covariance = covariance - np.outer(self._slopes, means[0])
            means = np.outer(self.levels - weights["target_mean"], self._slopes)
        spread, axes = np.linalg.eigh(covariance[main, main])  # with gaps, it may have lost its definiteness
        covariance = (axes * spread.clip(0)) @ axes.T + np.diag(weights["ridge"][main] + 1e-3)
        return Gaussians(self._terms, weights["centre"][main], means[:, main], covariance, weights["log_prior"])


def _moments(terms: Terms, rows: Rows, n_classes: int, settings: LinearSettings) -> dict[str, np.ndarray]:
    """For classes, their means and the covariance within them. For a number, the covariances of and with the terms."""
    counts, seen = rows.counts[:, None] / rows.counts.mean(), rows.present[:, terms.owners]
    inputs, totals = terms(rows.values, rows.present), np.maximum((counts * seen).sum(axis=0), 1)
    centre = (counts * seen * inputs).sum(axis=0) / totals
    inputs, labels = (inputs - centre) * seen, strata(rows.targets, n_classes, 12)
    members = np.eye(n_classes or labels.max() + 1)[labels] * counts
    found = {"centre": centre, "log_prior": np.log(members.sum(axis=0) + 0.5)}
    if n_classes:  # a class's mean is drawn to the centre as if by half a row
        found["means"] = members.T @ inputs / (members.T @ seen + 0.5)
        found["means"][np.bincount(labels, minlength=n_classes) < _LEAST_ROWS] = 0
        inputs = (inputs - found["means"][labels]) * seen
    else:
        deviations = rows.targets - (mean := np.average(rows.targets, weights=rows.counts))
        found |= {"means": (counts.T * deviations) @ inputs / totals, "target_mean": np.array([mean])}
        found["target_variance"] = np.array([np.average(deviations**2, weights=rows.counts) + 1e-12])
        found["levels"] = rows.targets @ members / members.sum(axis=0)
    inputs *= np.sqrt(counts / totals)
    prior_rows = np.where(np.arange(len(totals)) < terms.columns.width, 1, 2) * settings.prior_rows
    return found | {"covariance": inputs.T @ inputs, "ridge": prior_rows / totals + 1e-5}
