import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.base import clone

import theory
from acqenv.tables.reading.options import ReadOptions
from theory import AssumptionWarning, ChiSquareSelector, CompositeHypothesisSelector
from theory.scores import score
from theory.tables import read_counts

quiet = pytest.mark.filterwarnings("ignore::theory.AssumptionWarning")
NULL = [0.5, 0.25, 0.25]
COUNTS = [[0, 1, 3], [2, 0, 0]]  # lengths 4 and 2


@quiet
@pytest.mark.parametrize(
    ("statistic", "expected"),
    [
        ("paper", [(2 + 1) / 2, (-1 + 0.125) / 2, (1 + 0.125) / 2]),
        ("unbiased", [(2 + 0.5) / 2, (-0.5 + 0.125) / 2, (1.5 + 0.125) / 2]),
    ],
)
@pytest.mark.parametrize("form", [list, np.array, sparse.csc_array, sparse.coo_matrix, pd.DataFrame])
def test_scores_worked_by_hand(statistic, expected, form):
    selector = CompositeHypothesisSelector(NULL, eta=0.6, statistic=statistic).fit(form(COUNTS))
    np.testing.assert_allclose(selector.scores_, expected)
    assert selector.threshold_ == pytest.approx((16 + 4) / 2 * 0.36 / 4)
    assert selector.get_support().tolist() == [True, False, False]
    assert selector.transform(np.array(COUNTS)).tolist() == [[0], [2]]


@quiet
def test_raw_sequences_give_the_scores_of_their_counts():
    by_counts = CompositeHypothesisSelector(NULL, n_features=1).fit(COUNTS)
    words = CompositeHypothesisSelector(dict(zip("abc", NULL, strict=True)), n_features=1, input="sequences")
    numbers = CompositeHypothesisSelector(NULL, n_features=1, input="sequences").fit([np.array([2, 1, 2, 2]), [0, 0]])
    np.testing.assert_allclose(clone(words).fit(["cbcc", ["a", "a"]]).scores_, by_counts.scores_)
    np.testing.assert_allclose(numbers.scores_, by_counts.scores_)
    assert words.fit(["cbcc", "aa"]).get_feature_names_out().tolist() == ["a"]
    assert words.transform(["azaa"]).toarray().tolist() == [[3]]


@quiet
def test_a_null_is_matched_by_name_and_estimated_from_counts():
    frame = pd.DataFrame(COUNTS, columns=list("abc"))
    normal = pd.DataFrame({"c": [1, 0], "a": [1, 1], "b": [0, 1]})
    for null in (normal, normal.sum(), [2, 1, 1], sparse.csr_array([[2, 1, 1]])):
        assert CompositeHypothesisSelector(null, n_features=1).fit(frame).null_.tolist() == NULL
    assert CompositeHypothesisSelector(n_features=1).fit(frame).null_.tolist() == [2 / 6, 1 / 6, 3 / 6]


@quiet
def test_a_null_by_column_number_or_as_raw_sequences():
    assert CompositeHypothesisSelector({2: 1, 0: 3}, n_features=1).fit(COUNTS).null_.tolist() == [0.75, 0, 0.25]
    for normal in (np.array([[7, 8], [7, 7]]), [[7], [8, 7, 7]]):
        selector = CompositeHypothesisSelector(normal, n_features=1, input="sequences").fit([[8, 8, 9]])
        assert dict(zip(selector.symbols_, selector.null_, strict=True)) == {7: 0.75, 8: 0.25, 9: 0}


@pytest.mark.parametrize("truth", [0.0, 0.02, 0.3])
def test_the_unbiased_score_has_the_stated_mean(truth):
    k = np.arange(51)
    mean = stats.binom.pmf(k, 50, truth) @ score(k, 50, 0.02, "unbiased")
    assert mean == pytest.approx(50**2 * (truth - 0.02) ** 2 / 2, abs=1e-9)


def test_it_recovers_the_planted_set_where_pooled_chi_square_fails():
    ours = theirs = 0
    for seed in range(20):
        counts, relevant = theory.planted_family(L=16_000, n=100, r=20, m=500, eta=0.9 / 500, seed=seed)
        ours += np.array_equal(
            CompositeHypothesisSelector("uniform", eta=0.9 / 500).fit(counts).get_support(), relevant
        )
        theirs += np.array_equal(ChiSquareSelector(n_features=20).fit(counts).get_support(), relevant)
    assert ours >= 19 and theirs == 0


def test_chi_square_finds_only_the_steady_symbols_of_the_hard_family():
    counts, relevant = theory.hard_family(L=8000, n=100, r=10, m=250, eta=0.9 / 250, seed=0)
    assert np.flatnonzero(ChiSquareSelector().fit(counts).get_support()).tolist() == list(range(242, 250))
    assert np.array_equal(CompositeHypothesisSelector("uniform").fit(counts).get_support(), relevant)


@quiet
@pytest.mark.parametrize("statistic", ["paper", "unbiased"])
@pytest.mark.parametrize("case", ["rare", "frequent", "zipf with unequal lengths", "estimated", "tolerated"])
def test_false_alarms_stay_within_alpha(statistic, case):
    rng, m, L, runs = np.random.default_rng(0), 150, 40, 400
    null = 1 / np.arange(1, m + 1) if case.startswith("zipf") else np.ones(m)
    null /= null.sum()
    lengths = rng.integers(10, 2000, L) if case.startswith("zipf") else np.full(L, 20 if case == "rare" else 900)
    tolerance = 0.5 / m if case == "tolerated" else 0
    truth, alarms = null + tolerance * np.resize([-1, 1], m), 0
    for run in range(runs if case != "estimated" else 30):
        counts = rng.multinomial(lengths, truth)
        if case == "estimated" or not run:  # otherwise the thresholds are the same in every run
            given = rng.multinomial(3000, null) if case == "estimated" else null
            limits = CompositeHypothesisSelector(given, alpha=0.1, statistic=statistic, tolerance=tolerance).fit(counts)
        scores = score(counts, lengths[:, None], limits.null_, statistic).mean(axis=0)
        alarms += (scores >= limits.threshold_).any()
    assert alarms / (run + 1) <= 0.1


def test_the_tolerance_keeps_slight_departures_out():
    rng, null = np.random.default_rng(0), np.full(20, 0.05)
    counts = rng.multinomial(200, null + np.array([0.04, -0.04, 0.025, -0.025] + [0] * 16), size=500)
    for rule in ({"eta": 0.033}, {"alpha": 0.05}):
        found = [
            CompositeHypothesisSelector(null, statistic="unbiased", tolerance=tolerance, **rule)
            .fit(counts)
            .support_.sum()
            for tolerance in (0, 0.025)
        ]
        assert found == [4, 2]


@pytest.mark.parametrize(
    ("arguments", "counts", "message"),
    [
        ({"n_features": 1}, [[5, 5], [4, 6]], "assumes rare symbols"),
        ({"null": [0.5] + [0.005] * 100, "n_features": 1, "statistic": "unbiased"}, np.ones((2, 101)), "dominates"),
        ({"null": "uniform", "eta": 0.005, "statistic": "unbiased"}, np.ones((2, 100)), "too few"),
        ({"null": "uniform", "statistic": "unbiased"}, [[900, 100, 0]] * 5, "Check the null"),
        ({"n_features": 1, "statistic": "unbiased"}, [[1, 0], [2, 2]], "1 of the 2 sequences"),
    ],
)
def test_it_warns_when_an_assumption_fails(arguments, counts, message):
    with pytest.warns(AssumptionWarning, match=message):
        CompositeHypothesisSelector(**arguments).fit(counts)


@pytest.mark.parametrize(
    ("arguments", "counts", "message"),
    [
        ({}, [[0.5, 0.5]], "not frequencies; row 0, column 0"),
        ({}, [[1, 2], [3, -1]], "row 1, column 1"),
        ({}, [[1, np.nan]], "whole numbers"),
        ({}, [1, 2], "shape"),
        ({}, [["a", "b"], ["c"]], "input='sequences'"),
        ({}, [[0, 0]], "empty"),
        ({}, [[1, 0], [0, 1]], "two symbols or more"),
        ({"input": "sequences"}, ["to be or not"], "Split it"),
        ({"input": "sequences"}, [1, 2], "sequence of symbols"),
        ({"null": [0.5, 0.5]}, COUNTS, "each of the 3 symbols"),
        ({"null": [0.5, 0.2, 0.2]}, COUNTS, "sums to 0.9"),
        ({"null": [1.5, -0.5, 0]}, COUNTS, "below 0"),
        ({"null": {"z": 1.0}}, pd.DataFrame(COUNTS, columns=list("abc")), "names 'z'"),
        ({"null": dict(zip("abc", NULL, strict=True))}, COUNTS, "only the numbers 0 to 2"),
        ({"null": "flat"}, COUNTS, "uniform"),
        ({"eta": 0.1, "alpha": 0.1}, COUNTS, "only one rule"),
        ({"eta": 0.1, "tolerance": 0.2}, COUNTS, "above the tolerance"),
        ({"n_features": 4}, COUNTS, "only 3 symbols"),
        ({"alpha": 0}, COUNTS, "above 0"),
        ({"statistic": "unbiassed"}, COUNTS, "Did you mean 'unbiased'"),
    ],
)
def test_invalid_input_is_explained(arguments, counts, message):
    with pytest.raises(ValueError, match=message):
        CompositeHypothesisSelector(**arguments).fit(counts)


@quiet
def test_upon_tells_madison_from_hamilton():
    path = Path(os.environ.get("ACQENV_DATA", ""), "federalist", "word_counts.csv")
    if not path.is_file():
        pytest.skip("set ACQENV_DATA to a folder that holds federalist/word_counts.csv")
    table = read_counts(path, ReadOptions(), sequence="paper", symbol="word", count=None, group="author")
    null, counts = table.divide("hamilton", ["madison"])
    assert table.symbols[CompositeHypothesisSelector(null).fit(counts).ranking_[0]] == "upon"
