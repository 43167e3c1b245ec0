"""Several predictors as one, each weighted by how well it does on validation rows with that many cells seen."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Self

import numpy as np

from generative.adding import each_addition
from generative.data.masks import Shown
from generative.data.rows import loss_by_row
from generative.ensemble import Group
from generative.fitting.forward import softmax
from generative.frozen import PointPredictor
from generative.protocols import Additive

_FLOOR = 1e-4  # added to each member's probabilities, so that no single one can rule a class out
_MEMBER_COST = 0.003  # each member has to lower the loss by this share, as it slows every prediction
_PRIOR_ROWS = 40.0  # how strongly the weights are drawn to an even split
_SMOOTHING_ROWS = 25.0  # and to those at the neighbouring counts


class Blend(Group, PointPredictor):
    """A weighted sum of its members' log-probabilities, which also calibrates them, or a weighted mean of numbers.

    The weights are fitted at counts of observed features that grow by a factor of about 1.4, and interpolated between.
    """

    name = "blend"

    def __init__(self, members: Sequence[Any], weights: Mapping[str, np.ndarray]) -> None:
        super().__init__(members[0].columns, members[0].n_classes, None, weights)
        self.members = tuple(members)

    @staticmethod
    def weigh(
        held_out: Shown, predictions: Sequence[np.ndarray], n_rows: int, loss: str, *, may_drop: bool
    ) -> tuple[list[int], dict[str, np.ndarray], np.ndarray]:
        """From models' `predictions` for `held_out`, which repeats `n_rows` rows: those to keep, the weights, and the
        blend's own predictions.
        """
        knots = _knots(held_out.observed.sum(axis=1), held_out.observed.shape[1])
        terms, kept = _terms(predictions), np.arange(len(predictions))

        def fitted(kept: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
            shares = _best_shares(terms[kept], knots, held_out.targets, min(n_rows, len(knots)), loss)
            pooled = _pooled(terms[kept], knots @ shares)
            return shares, pooled, float(loss_by_row(pooled, held_out.targets, loss).mean())

        shares, pooled, best = fitted(kept)
        while len(kept) > 1 and may_drop:
            fewer = np.delete(kept, (knots.mean(axis=0) @ shares).argmin())
            if (trial := fitted(fewer))[2] > (1 + _MEMBER_COST) * best:
                break
            kept, (shares, pooled, best) = fewer, trial
        scale = np.array([max(float(loss_by_row(pooled, held_out.targets).mean()), 1e-4)])
        return kept.tolist(), {"shares": shares, "error_scale": scale}, pooled

    def of(self, members: Sequence[Any]) -> Self:
        """Other models of the same families, under the same weights."""
        return type(self)(members, self._weights)

    @property
    def work(self) -> int:
        """About how many multiplications a prediction takes as long as."""
        return sum(member.work for member in self.members)

    def predict(self, values: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """Return class probabilities (B, C) or point predictions (B,)."""
        values, observed = self._checked(values, observed)
        terms = _terms([member.predict(values, observed) for member in self.members])
        return self._answers(terms, observed.sum(axis=1)).astype(values.dtype)

    def predict_adding(self, values: np.ndarray, observed: np.ndarray, additions: np.ndarray) -> np.ndarray:
        """Predict once for each of M sets of features, as if it were observed too: (B, M, C) or (B, M)."""
        values, observed = self._checked(values, observed)
        each = [
            (one.predict_adding if isinstance(one, Additive) else partial(each_addition, one.predict))(
                values, observed, additions
            )
            for one in self.members
        ]
        n_seen = observed.sum(axis=1, keepdims=True) + (~observed & ~np.isnan(values)) @ additions.T.astype("f4")
        terms = _terms([one.reshape(n_seen.size, *one.shape[2:]) for one in each])
        return self._answers(terms, n_seen.ravel()).reshape(each[0].shape)

    def _answers(self, terms: np.ndarray, n_seen: np.ndarray) -> np.ndarray:
        return _pooled(terms, _knots(n_seen, len(self.columns)) @ self._weights["shares"])

    @classmethod
    def of_members(cls, members: Sequence[Any], weights: Mapping[str, np.ndarray]) -> Self:
        """From the members that the registry of families has restored."""
        return cls(members, {name: weights[name] for name in ("shares", "error_scale")})


def _knots(n_seen: np.ndarray, n_features: int) -> np.ndarray:
    """(B, n_knots): how much each knot's weights count in each row."""
    places = np.arange(np.ceil(2 * np.log2(1 + n_features)) + 1)
    return np.maximum(1 - np.abs(2 * np.log2(1 + n_seen[:, None]) - places), 0)


def _terms(predictions: Sequence[np.ndarray]) -> np.ndarray:
    terms = np.array(predictions)
    return np.log(terms + _FLOOR / terms.shape[2]) if terms.ndim == 3 else terms


def _pooled(terms: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """From (M, B, C) log-probabilities or (M, B) numbers, and their weights (B, M)."""
    if terms.ndim == 3:
        return softmax(np.einsum("mbc,bm->bc", terms, shares.astype(terms.dtype)))
    return (terms.T * shares).sum(axis=1) / shares.sum(axis=1)


def _best_shares(terms: np.ndarray, knots: np.ndarray, targets: np.ndarray, n_rows: int, loss: str) -> np.ndarray:
    """(n_knots, M)."""
    from scipy.optimize import minimize

    even, rows = np.full((knots.shape[1], len(terms)), 1 / len(terms)), np.arange(len(targets))
    power = 2 if loss == "squared" else 1
    unit = 1.0 if terms.ndim == 3 else (np.abs(terms - targets) ** power).mean(axis=1).min() ** (1 / power) + 1e-9
    truth = terms[:, rows, targets].T if terms.ndim == 3 else None

    def cost(flat: np.ndarray) -> tuple[float, np.ndarray]:
        shares = flat.reshape(even.shape)
        pooled = _pooled(terms, by_row := knots @ shares)
        if truth is not None:
            losses = -np.log(pooled[rows, targets] + 1e-30)
            slopes = np.einsum("mbc,bc->bm", terms, pooled) - truth
        else:
            sizes = np.hypot(errors := (pooled - targets) / unit, 0.05)  # an absolute error without its kink
            losses = sizes**power / power
            slopes = (errors / sizes ** (2 - power) / unit / by_row.sum(axis=1))[:, None] * (terms - pooled).T
        steps, gaps = np.diff(shares, axis=0), (shares - even) / len(even) ** 0.5
        pull = _PRIOR_ROWS * gaps / len(even) ** 0.5 - _SMOOTHING_ROWS * np.diff(steps, axis=0, prepend=0, append=0)
        penalty = (_PRIOR_ROWS * np.square(gaps).sum() + _SMOOTHING_ROWS * np.square(steps).sum()) / 2
        return losses.mean(dtype=np.float64) + penalty / n_rows, (knots.T @ slopes / len(rows) + pull / n_rows).ravel()

    how: dict[str, Any] = {"jac": True, "bounds": [(1e-4, 4)] * even.size, "options": {"maxiter": 40}}
    return minimize(cost, even.ravel(), method="L-BFGS-B", **how).x.reshape(even.shape)
