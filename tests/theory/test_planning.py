import math

import numpy as np
import pytest

import theory
from theory.scores import score


def test_the_limit_by_hand_and_its_dependence_on_n_squared_times_l():
    assert theory.limit(L=1000, n=10, r=4, m=100, eta=0.01) == pytest.approx(10 / math.log(100))
    assert theory.limit(250, 20, 4, 100, 0.01) == pytest.approx(theory.limit(1000, 10, 4, 100, 0.01))


def test_the_families_have_the_stated_distributions():
    counts, relevant = theory.planted_family(L=20_000, n=40, r=4, m=20, eta=0.04, seed=0)
    counts = counts.toarray()
    assert (counts.sum(axis=1) == 40).all() and relevant.sum() == 4
    np.testing.assert_allclose(counts.mean(axis=0), 2, atol=0.06)
    np.testing.assert_allclose(score(counts, 40, 0.05, "unbiased").mean(axis=0), relevant * 1.6**2 / 2, atol=0.1)

    counts, relevant = theory.hard_family(L=20_000, n=40, r=4, m=20, eta=0.04, seed=0)
    first, second, *steady = np.flatnonzero(relevant)
    assert (first % 2, second - first, steady) == (0, 1, [18, 19])
    np.testing.assert_allclose(counts.mean(axis=0), [2] * 18 + [0.4, 3.6], atol=0.06)


@pytest.mark.parametrize(("statistic", "n"), [("paper", 20), ("unbiased", 20), ("unbiased", 200)])
@pytest.mark.parametrize("confidence", [0.5, 0.9])
def test_the_planner_agrees_with_simulation(statistic, n, confidence):
    sizes = {"n": n, "r": 6, "m": 60, "eta": 0.9 / 60, "statistic": statistic}
    L = theory.sequences_needed(confidence=confidence, **sizes)
    assert theory.recovery_probability(L - 1, **sizes) < confidence <= theory.recovery_probability(L, **sizes)
    assert theory.simulate_recovery(L, n_runs=150, **sizes) == pytest.approx(confidence, abs=0.11)


def test_the_planner_says_when_the_papers_score_cannot_work():
    with pytest.raises(ValueError, match="too biased"):
        theory.sequences_needed(n=600, r=6, m=60, eta=0.9 / 60)


@pytest.mark.parametrize(("r", "eta", "message"), [(3, 0.01, "even"), (60, 0.01, "below m"), (4, 0.5, "at most 1 / m")])
def test_an_impossible_family_is_explained(r, eta, message):
    with pytest.raises(ValueError, match=message):
        theory.planted_family(10, 10, r, 60, eta)


def test_detection_keeps_its_level_and_gains_from_selection():
    anomalous, relevant = theory.planted_family(L=500, n=400, r=20, m=400, eta=1 / 400, seed=0)
    normal = np.random.default_rng(0).multinomial(np.resize([100, 400], 2000), np.full(400, 1 / 400))

    def rejected(counts, support):
        return (theory.detect(counts, "uniform", support, n_simulations=1999).pvalue <= 0.05).mean()

    assert 0.02 < rejected(normal, relevant) < 0.065
    assert rejected(anomalous, relevant) > 2 * rejected(anomalous, None) > 0.1


def test_detection_by_hand():
    """Both of two draws on a symbol of chance 0.1: the highest score there is, with a chance of 0.01."""
    found = theory.detect([2, 0], [0.1, 0.9], [0], n_simulations=50_000)
    assert found.statistic[0] == pytest.approx((4 - 0.8 + 0.04) / 2)
    assert found.pvalue[0] == pytest.approx(0.01, abs=0.002)
    with pytest.raises(ValueError, match="selects no symbol"):
        theory.detect([2, 0], "uniform", [False, False])
