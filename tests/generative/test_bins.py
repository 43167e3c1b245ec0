import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from generative import Columns
from generative.data.bins import Bins


def test_a_spike_gets_a_bin_of_its_own_and_leaves_the_others_to_the_rest():
    values = np.append(np.zeros(900), np.linspace(1, 5, 100)).astype("f4")[:, None]
    bins = Bins.fit(Columns((0,)), values, 5)
    assert np.bincount(bins.codes(values)[:, 0]).tolist() == [900, 25, 25, 25, 25]
    assert (bins.centres[0], bins.reaches[0]) == (0, 0)


def test_a_value_lies_between_its_two_knots_and_stays_at_the_last_beyond_them():
    bins = Bins.fit(Columns((3, 0)), np.array([[0, 0], [1, 1], [2, 3]], "f4"), 8)
    slots, weights = bins.knots(np.array([2, 1.5, 9, -9], "f4"), np.array([0, 1, 1, 1]))
    assert slots.tolist() == [[2, 2], [4, 5], [5, 5], [3, 3]]
    np.testing.assert_allclose(weights, [[1, 0], [0.75, 0.25], [1, 0], [1, 0]])


@given(st.integers(0, 1000), st.integers(2, 12))
def test_both_ways_of_finding_a_bin_agree(seed, n_bins):
    rng = np.random.default_rng(seed)
    values = np.column_stack([rng.normal(size=60).round(1), rng.integers(4, size=60), np.full(60, np.nan)]).astype("f4")
    values[rng.random(values.shape) < 0.2] = np.nan
    bins, present = Bins.fit(Columns((0, 4, 0)), values, n_bins), ~np.isnan(values)
    assert bins.one_hot(values, present).indices.tolist() == (bins.codes(values) + bins.starts)[present].tolist()
