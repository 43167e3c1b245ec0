"""How much data selection takes: the paper's limit, and a planner for a uniform null."""

from __future__ import annotations

import math
import warnings

import numpy as np
from scipy import optimize, special, stats

from acqenv.checks import check_choice, check_count, check_number
from acqenv.datasets.anomaly import check_departure
from theory.families import planted_family
from theory.scores import STATISTICS, midway_threshold, score
from theory.selectors import AssumptionWarning, CompositeHypothesisSelector

_MOST_SEQUENCES = 10**12
_NEGLIGIBLE = 1e-4  # the chance, over all counts together, of one too far out for the planner to consider


def limit(L: int, n: int, r: int, m: int, eta: float) -> float:
    """f(L, n, r, m) of Theorem 1, with the distance ``epsilon = r * eta``.

    As the sizes grow, the relevant symbols can be found if it grows without bound, and by no method if it falls to 0.

    Parameters
    ----------
    L : int
        The number of anomalous sequences.
    n : int
        The length of each sequence.
    r, m : int
        The number of relevant symbols, and of all symbols.
    eta : float
        How far a relevant symbol's probability departs from the null.

    Returns
    -------
    float

    Examples
    --------
    >>> limit(2000, 50, 4, 100, 0.005) > limit(1000, 50, 4, 100, 0.005)
    True
    """
    for name, size in {"L": L, "n": n, "r": r}.items():
        check_count(name, size)
    if r >= check_count("m", m, low=2):
        raise ValueError(f"r must be below m; got r={r} and m={m}.")
    return n**2 * (r * check_number("eta", eta, high=1)) ** 4 * L / ((r / m) ** 4 * m**2 * math.log(m))


def recovery_probability(L: int, n: int, r: int, m: int, eta: float, *, statistic: str = "paper") -> float:
    """The chance that the selector, given `eta`, finds exactly the relevant symbols of :func:`planted_family`.

    It is a saddlepoint approximation that takes the symbols as independent.

    Parameters
    ----------
    L, n, r, m, eta
        As in :func:`limit`.
    statistic : str
        As in :class:`CompositeHypothesisSelector`.

    Returns
    -------
    float

    Examples
    --------
    >>> round(recovery_probability(2000, 50, 4, 100, 0.008), 2)
    0.86
    """
    check_departure(m, r, eta)
    check_choice("statistic", statistic, STATISTICS)
    rare = _NEGLIGIBLE / check_count("L", L) / m
    counts = np.arange(stats.binom.isf(rare, check_count("n", n, low=2), 1 / m + eta) + 1)
    scores, threshold = score(counts, n, 1 / m, statistic), midway_threshold(n, eta)
    irrelevant = stats.binom.pmf(counts, n, 1 / m)
    relevant = np.mean([stats.binom.pmf(counts, n, max(1 / m + sign * eta, 0)) for sign in (-1, 1)], axis=0)
    # The unbiased score's upper tail is heavy, so counts that no irrelevant symbol will reach must not enter it.
    irrelevant[counts > stats.binom.isf(rare, n, 1 / m)] = 0
    false_alarm, miss = _upper_tail(scores, irrelevant, L, threshold), _upper_tail(-scores, relevant, L, -threshold)
    return (1 - false_alarm) ** (m - r) * (1 - miss) ** r


def sequences_needed(n: int, r: int, m: int, eta: float, *, confidence: float = 0.95, statistic: str = "paper") -> int:
    """The fewest anomalous sequences at which :func:`recovery_probability` reaches `confidence`.

    Parameters
    ----------
    n, r, m, eta
        As in :func:`limit`.
    confidence : float
    statistic : str
        As in :class:`CompositeHypothesisSelector`.

    Returns
    -------
    int

    Examples
    --------
    >>> recovery_probability(sequences_needed(50, 4, 100, 0.008), 50, 4, 100, 0.008) >= 0.95
    True
    """
    if not 0 < check_number("confidence", confidence, high=1) < 1:
        raise ValueError(f"confidence must be above 0 and below 1; got {confidence!r}.")

    def enough(L: int) -> bool:
        return recovery_probability(L, n, r, m, eta, statistic=statistic) >= confidence

    low, high = 0, 1
    while not enough(high):
        low, high = high, 2 * high
        if high > _MOST_SEQUENCES:
            cause = (
                "The paper's score is too biased; use the unbiased one" if statistic == "paper" else "Raise n or eta"
            )
            raise ValueError(f"No number of sequences is enough at n={n}, m={m} and eta={eta:g}. {cause}.")
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if enough(middle) else (middle, high)
    return high


def simulate_recovery(
    L: int, n: int, r: int, m: int, eta: float, *, statistic: str = "paper", n_runs: int = 20, seed: int = 0
) -> float:
    """The share of `n_runs` simulations with exact recovery: a check on :func:`recovery_probability`.

    Parameters
    ----------
    L, n, r, m, eta
        As in :func:`limit`.
    statistic : str
        As in :class:`CompositeHypothesisSelector`.
    n_runs, seed : int

    Returns
    -------
    float

    Examples
    --------
    >>> simulate_recovery(2000, 50, 4, 100, 0.008, n_runs=10) > 0.5
    True
    """
    selector, hits = CompositeHypothesisSelector("uniform", eta=eta, statistic=statistic), 0
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", AssumptionWarning)
        for one in np.random.SeedSequence(seed).generate_state(check_count("n_runs", n_runs)).tolist():
            counts, relevant = planted_family(L, n, r, m, eta, seed=one)
            hits += np.array_equal(selector.fit(counts).get_support(), relevant)
    return hits / n_runs


def _upper_tail(scores: np.ndarray, chances: np.ndarray, L: int, threshold: float) -> float:
    """The chance that the mean of `L` scores reaches `threshold`, by the formula of Lugannani and Rice."""
    scores, log_chances = scores[chances > 0] - threshold, np.log(chances[chances > 0] / chances.sum())
    if scores.max() <= 0 or scores.min() >= 0:
        return float(scores.max() > 0)
    scores = scores / np.abs(scores).max()

    def moment(slope: float, power: int = 1) -> float:
        return special.softmax(log_chances + slope * scores) @ scores**power

    reach = 1.0
    while moment(-reach) > 0 or moment(reach) < 0:
        reach *= 4
    slope = optimize.brentq(moment, -reach, reach, xtol=1e-14)
    w = math.copysign(math.sqrt(max(-2 * L * special.logsumexp(log_chances + slope * scores), 0)), slope)
    if abs(w) < 1e-2:
        return 0.5
    u = slope * math.sqrt(L * moment(slope, 2))
    return float(np.clip(stats.norm.sf(w) + stats.norm.pdf(w) * (1 / u - 1 / w), 0, 1))
