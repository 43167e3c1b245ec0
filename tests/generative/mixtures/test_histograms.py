import numpy as np
import pytest

from generative import Columns, Rows
from generative.mixtures.histograms import HistogramMixture
from generative.settings import HistogramSettings


@pytest.fixture(scope="module")
def model():
    """The class is a category's echo, and within each class two numbers move together. A third is mostly 0."""
    rng = np.random.default_rng(0)
    y, shared = rng.integers(2, size=3000), rng.normal(size=3000)
    echo, spiky = np.where(rng.random(3000) < 0.9, y, 1 - y), (rng.random(3000) < 0.2) * rng.uniform(1, 3, 3000)
    rows = Rows(np.column_stack([echo, shared, shared + rng.normal(0, 0.2, 3000), spiky]), y)
    return HistogramMixture.fit(rows[:2400], rows[2400:], columns=Columns((2, 0, 0, 0)), n_classes=2)


def test_samples_keep_the_class_the_dependence_and_the_exact_zeros(model):
    values, targets = model.sample(4000, np.random.default_rng(0))
    assert (values[:, 0] == targets).mean() == pytest.approx(0.9, abs=0.03)
    assert np.corrcoef(values[:, 1], values[:, 2])[0, 1] > 0.4  # it is smoothed for predicting
    assert 0.6 < (values[:, 3] == 0).mean() < 0.83  # of the real 0.8, smoothing moves some to the next bin


def test_missing_cells_are_drawn_given_those_seen_and_the_class(model):
    values, seen = np.tile(np.float32([0, 1.5, 0, 0]), (1000, 1)), np.tile([False, True, False, False], (1000, 1))
    drawn, _ = model.sample_missing(values, seen, np.random.default_rng(0), np.ones(1000, int))
    assert (drawn[:, 1] == 1.5).all() and drawn[:, 2].mean() > 0.7 and drawn[:, 0].mean() > 0.75


def test_no_component_stands_for_fewer_rows_than_the_floor_and_a_rare_class_is_not_counted():
    rng = np.random.default_rng(0)
    rows = Rows(rng.normal(size=(400, 3)), np.append(rng.integers(2, size=398), [2, 2]))
    how = {"columns": Columns((0, 0, 0)), "n_classes": 3, "settings": HistogramSettings(min_rows=7)}
    weights = HistogramMixture.fit(rows, rows, **how).state()[1]
    rare, shares = weights["stratum"] == 2, np.exp(weights["log_weight"])
    assert (shares[~rare] / shares[rare][0] * 2).min() > 7 - 1e-3
    assert np.ptp(weights["surprise"][:, rare]) <= 2  # as even as the quantile bins are over all rows
