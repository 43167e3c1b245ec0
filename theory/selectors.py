"""The composite-hypothesis selector, and a chi-square selector to compare it with."""

from __future__ import annotations

import warnings
from typing import Any, Self

import numpy as np
from scipy import sparse, stats
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from acqenv.checks import check_choice, check_count, check_number
from theory.counts import Null, as_counts, count_sequences, null_symbols, pool_sequences, resolve_null, totals
from theory.false_alarms import familywise_thresholds
from theory.scores import STATISTICS, mean_scores, midway_threshold, score

_DEFAULT_ALPHA = 0.05
_SMALL_COUNT = 0.5  # the expected count per sequence up to which the paper's score is nearly unbiased
_DOMINANT = 20  # times the uniform probability


class AssumptionWarning(UserWarning):
    """The data is outside the setting in which the paper's guarantees hold."""


class _Selector(SelectorMixin, BaseEstimator):
    """Reads counts or sequences and a null, scores the symbols, and keeps the best or those above a threshold."""

    null: Any
    n_features: int | None
    alpha: float | None
    input: str
    scores_: np.ndarray
    threshold_: Any

    def fit(self, X: Any, y: Any = None) -> Self:
        """Score the symbols on the anomalous sequences `X`. `y` is ignored."""
        check_choice("input", self.input, ("counts", "sequences"))
        rules = [name for name in ("eta", "n_features", "alpha") if getattr(self, name, None) is not None]
        if len(rules) > 1:
            raise ValueError(f"Give only one rule for selecting; got {' and '.join(rules)}.")
        alpha = _DEFAULT_ALPHA if self.alpha is None else check_number("alpha", self.alpha, high=1)
        if not alpha:
            raise ValueError("alpha must be above 0.")
        given = pool_sequences(self.null) if self.input == "sequences" else self.null
        counts, symbols = self._read(X, given)
        m = counts.shape[1]
        if self.n_features is not None and check_count("n_features", self.n_features) > m:
            raise ValueError(f"n_features is {self.n_features}, but there are only {m} symbols.")
        if not counts.data.any():
            raise ValueError("Every sequence is empty.")
        null = resolve_null(given, counts, symbols)
        self.null_, self.symbols_ = null.probabilities, np.arange(m) if symbols is None else _objects(symbols)
        self._fit(counts, null, alpha)
        self.ranking_ = np.argsort(-self.scores_, kind="stable")
        if self.n_features is None:
            self.support_ = self.scores_ >= self.threshold_
        else:
            self.threshold_ = float(self.scores_[self.ranking_[self.n_features - 1]])
            self.support_ = np.zeros(m, dtype=bool)
            self.support_[self.ranking_[: self.n_features]] = True
        self._warn(counts)
        return self

    def transform(self, X: Any) -> Any:
        """Keep the columns of the selected symbols. Raw sequences are counted first."""
        check_is_fitted(self)
        if self.input == "sequences":
            return count_sequences(X, self.symbols_, extend=False)[0][:, self.support_]
        return super().transform(X)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The selected symbols' names."""
        check_is_fitted(self)
        if self.input == "sequences":
            return _objects([str(symbol) for symbol in self.symbols_[self.support_]])
        return super().get_feature_names_out(input_features)

    def _read(self, X: Any, null: Any) -> tuple[sparse.csr_array, list[Any] | None]:
        if self.input == "sequences":
            counts, symbols = count_sequences(X, null_symbols(null), extend=True)
            self.n_features_in_ = len(symbols)
            return counts, symbols
        counts = as_counts(X)
        validate_data(self, X, skip_check_array=True)
        return counts, list(X.columns) if hasattr(X, "columns") else None

    def _fit(self, counts: sparse.csr_array, null: Null, alpha: float) -> None:
        """Set `scores_` and, unless `n_features` is given, `threshold_`."""
        raise NotImplementedError

    def _warn(self, counts: sparse.csr_array) -> None:
        """Say where the result cannot be trusted."""

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        return tags


class CompositeHypothesisSelector(_Selector):
    """Find the symbols on which anomalous sequences depart from the null, in whichever direction each does.

    Give at most one of `eta`, `n_features` and `alpha`. With none, `alpha` is 0.05.

    Parameters
    ----------
    null : array, table, mapping, "uniform" or "pooled"
        The probability of each symbol in normal sequences. Counts of normal symbols, as a vector or with one row per
        sequence, give an estimate, and "pooled" estimates it from the sequences being fitted. With
        ``input="sequences"``, give raw normal sequences in place of such rows.
    eta : float, optional
        The least mean departure of a relevant symbol's probability. The threshold is then
        ``n**2 * (eta**2 + tolerance**2) / 4``.
    n_features : int, optional
        Keep this many of the best symbols.
    alpha : float, optional
        The highest allowed chance of selecting any irrelevant symbol, if a sequence's symbols are independent
        draws. It allows for the error of an estimated null.
    statistic : {"paper", "unbiased"}
        The paper's score is biased unless each symbol is expected well under once per sequence.
    tolerance : float
        An irrelevant symbol may depart from the null by this much.
    input : {"counts", "sequences"}
        `fit` takes an (L, m) table of counts, dense or sparse, or L sequences of symbols. Lengths may differ.

    Attributes
    ----------
    scores_ : ndarray of shape (m,)
    threshold_ : float, or with `alpha` an ndarray of shape (m,)
    ranking_ : ndarray of shape (m,)
        The symbols' columns, best first.
    symbols_, null_ : ndarray of shape (m,)

    Warns
    -----
    AssumptionWarning

    Examples
    --------
    >>> import theory
    >>> counts, relevant = theory.planted_family(L=2000, n=50, r=4, m=200, eta=0.005, seed=0)
    >>> selector = CompositeHypothesisSelector("uniform", n_features=4).fit(counts)
    >>> bool((selector.get_support() == relevant).all())
    True
    """

    def __init__(
        self,
        null: Any = "pooled",
        *,
        eta: float | None = None,
        n_features: int | None = None,
        alpha: float | None = None,
        statistic: str = "paper",
        tolerance: float = 0.0,
        input: str = "counts",
    ) -> None:
        self.null = null
        self.eta = eta
        self.n_features = n_features
        self.alpha = alpha
        self.statistic = statistic
        self.tolerance = tolerance
        self.input = input

    def _fit(self, counts: sparse.csr_array, null: Null, alpha: float) -> None:
        check_choice("statistic", self.statistic, STATISTICS)
        tolerance = check_number("tolerance", self.tolerance, high=1)
        if self.eta is not None and check_number("eta", self.eta, high=1) <= tolerance:
            raise ValueError(f"eta must be above the tolerance, which is {tolerance:g}; got {self.eta!r}.")
        lengths = totals(counts, axis=1)
        if (short := lengths < 2).all():
            raise ValueError("No sequence has two symbols or more, and the score counts repeats within a sequence.")
        if short.any():
            _warn(f"{short.sum()} of the {len(short)} sequences have fewer than two symbols, and were left out.")
            counts, lengths = counts[np.flatnonzero(~short)], lengths[~short]
        self.scores_ = mean_scores(counts, lengths, null.probabilities, self.statistic)
        if self.eta is not None:
            self.threshold_ = midway_threshold(lengths, self.eta, tolerance)
            self._check_noise(lengths, null.probabilities)
        elif self.n_features is None:
            self.threshold_ = familywise_thresholds(lengths, null, self.statistic, alpha, tolerance)

    def _check_noise(self, lengths: np.ndarray, null: np.ndarray) -> None:
        """Warn if irrelevant symbols will cross the threshold by chance. Their scores vary like λ²/2 per sequence."""
        spread = np.sqrt(np.mean(np.square(lengths)) / 2 / len(lengths)) * null[null > 0]
        expected = stats.norm.sf(self.threshold_ / spread).sum()
        if expected > 1:
            _warn(
                f"{len(lengths)} sequences are too few for eta={self.eta:g}: about {expected:.0f} irrelevant symbols "
                "will pass by chance. See theory.sequences_needed, or select by alpha."
            )

    def _warn(self, counts: sparse.csr_array) -> None:
        m, top = len(self.null_), float(self.null_.max())
        n = float(totals(counts, axis=1).mean())
        if self.statistic == "paper" and n * top > _SMALL_COUNT:
            seen = np.arange(3)
            chances = np.append(stats.binom.pmf(seen[:2], round(n), top), stats.binom.sf(1, round(n), top))
            _warn(
                f"The paper's score assumes rare symbols, but one is expected {n * top:.3g} times per sequence, where "
                f"an irrelevant symbol scores {chances @ score(seen, n, top, 'paper'):.2g} in place of 0. "
                "Use the unbiased statistic."
            )
        if top * m > _DOMINANT and np.ndim(self.threshold_) == 0:
            _warn(
                f"The paper assumes that no symbol dominates, but one has {top * m:.0f} times the mean probability. "
                "Frequent symbols score higher for the same relative change; selecting by alpha allows for that."
            )
        if self.n_features is None and self.support_.sum() > m / 2:
            _warn(
                f"{self.support_.sum()} of the {m} symbols were selected, where the paper assumes few. Check the null."
            )


class ChiSquareSelector(_Selector):
    """Pearson's statistic on the pooled counts. It misses a symbol whose departures cancel between sequences.

    The parameters and attributes are those of :class:`CompositeHypothesisSelector`. `alpha` is split evenly over the
    symbols, and the null counts as exact.

    Examples
    --------
    >>> ChiSquareSelector(n_features=1).fit([[30, 10, 10], [28, 11, 11]]).get_support().tolist()
    [True, False, False]
    """

    def __init__(
        self, null: Any = "uniform", *, n_features: int | None = None, alpha: float | None = None, input: str = "counts"
    ) -> None:
        self.null = null
        self.n_features = n_features
        self.alpha = alpha
        self.input = input

    def _fit(self, counts: sparse.csr_array, null: Null, alpha: float) -> None:
        if isinstance(self.null, str) and self.null == "pooled":
            raise ValueError("The pooled counts cannot differ from a pooled null. Give a null of its own.")
        pooled = totals(counts, axis=0)
        # An estimated null may lack a symbol, which then counts as seen half a time.
        chance = np.maximum(null.probabilities, 0.5 / (null.n_samples or np.inf))
        with np.errstate(divide="ignore", invalid="ignore"):
            scores = (pooled - pooled.sum() * null.probabilities) ** 2 / (pooled.sum() * chance * (1 - chance))
        self.scores_ = np.where(np.isnan(scores), 0.0, scores)
        self.threshold_ = float(stats.chi2.isf(alpha / len(pooled), 1))


def _objects(items: list[Any]) -> np.ndarray:
    return np.fromiter(items, dtype=object, count=len(items))


def _warn(message: str) -> None:
    warnings.warn(message, AssumptionWarning, stacklevel=4)
