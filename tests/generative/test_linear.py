"""The linear family and the forest, against known answers."""

import numpy as np
import pytest
from scipy.special import expit

from acqenv.models.registry import restore
from generative import Columns, Rows
from generative.adding import each_addition
from generative.data.masks import Masks
from generative.fitting.weights import pack, unpack
from generative.linear.model import LinearModel
from generative.mixtures.histograms import HistogramMixture
from generative.settings import LinearSettings
from generative.trees.forest import Forest

COVARIANCE, SHIFT = np.array([[1, 0.7, 0], [0.7, 1, 0], [0, 0, 1]]), np.array([1.0, 0.0, 0.8])
NUMBERS, MIXED = Columns((0, 0, 0)), Columns((0, 0, 0, 2))


def gaussians(n, seed=0):
    """The second column tells nothing alone, and much beside the first."""
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=n)
    return Rows(rng.multivariate_normal(np.zeros(3), COVARIANCE, n) + (y[:, None] - 0.5) * SHIFT, y)


def mixed(n, n_classes):
    rows, rng = gaussians(n), np.random.default_rng(1)
    values = np.column_stack([rows.values, rng.random(n) < 0.2 + 0.6 * rows.targets])
    values[rng.random(values.shape) < 0.1] = np.nan
    return Rows(values, rows.targets if n_classes else 0.5 + 0.1 * rows.values[:, 0])


@pytest.mark.parametrize("seen", [[], [0], [1], [0, 1], [0, 1, 2]])
@pytest.mark.parametrize(("settings", "error"), [(LinearSettings(n_steps=0), 0.01), (None, 0.03)])
def test_under_any_mask_it_gives_the_true_posterior_of_gaussian_classes(seen, settings, error):
    """By default effects may bend, and those terms are not Gaussian."""
    rows, new = gaussians(40_000), gaussians(500, 1)
    model = LinearModel.fit(rows, rows, columns=NUMBERS, n_classes=2, settings=settings)
    truth = expit(new.values[:, seen] @ np.linalg.solve(COVARIANCE[np.ix_(seen, seen)], SHIFT[seen]))
    found = model.predict(new.values, np.tile(np.isin(range(3), seen), (500, 1)))[:, 1]
    assert np.abs(found - truth).mean() < error


def test_an_effect_may_bend():
    x = np.random.default_rng(0).normal(size=(400, 3))
    model = LinearModel.fit(rows := Rows(x, np.abs(x[:, 0]) / 3), rows, columns=NUMBERS, n_classes=0)
    assert np.abs(model.predict(rows.values, rows.present) - rows.targets).mean() < 0.04  # a line errs by 0.16


def test_its_outcomes_add_up_and_know_what_a_column_tells_beside_another():
    model = LinearModel.fit(rows := gaussians(4000), rows, columns=NUMBERS, n_classes=2)

    def told_by_the_second(seen):
        chances, each = model.outcomes(np.zeros((1, 3)), np.array([seen]))
        joint = np.array([one[0] for _, _, one in each])[:, model.bins.owners == 1]
        np.testing.assert_allclose(joint.sum(axis=1), chances[0], atol=1e-4)
        return (joint * np.log(joint / joint.sum(axis=0) / chances.T)).sum()

    assert told_by_the_second([False] * 3) < 0.003 and told_by_the_second([True, False, False]) > 0.07


def test_its_samples_keep_the_dependence_and_the_cells_that_are_given():
    model, rng = LinearModel.fit(rows := mixed(4000, 2), rows, columns=MIXED, n_classes=2), np.random.default_rng(0)
    values, targets = model.sample(4000, rng)
    assert np.corrcoef(values[targets == 1, :2].T)[0, 1] == pytest.approx(0.7, abs=0.12)
    assert values[targets == 1, 3].mean() == pytest.approx(0.8, abs=0.05)
    given = np.tile([0, 1.5, 0, 0], (2000, 1))
    drawn, _ = model.sample_missing(given, given > 0, rng, np.ones(2000, int))
    assert (drawn[:, 1] == 1.5).all() and drawn[:, 0].mean() == pytest.approx(0.5 + 0.7 * 1.5, abs=0.2)


@pytest.mark.parametrize("n_classes", [2, 0])
@pytest.mark.parametrize("family", [LinearModel, HistogramMixture])
def test_adding_features_is_predicting_with_them(family, n_classes):
    model = family.fit(rows := mixed(300, n_classes), rows, columns=MIXED, n_classes=n_classes)
    observed = rows.present & (np.random.default_rng(0).random(rows.values.shape) < 0.3)
    asked = rows.values, observed, np.array([[0, 0, 0, 0], [1, 0, 0, 0], [0, 1, 1, 1]], bool)
    np.testing.assert_allclose(model.predict_adding(*asked), each_addition(model.predict, *asked), atol=1e-4)


@pytest.mark.parametrize("family", [LinearModel, HistogramMixture, Forest])
def test_a_row_counts_by_its_weight_also_after_saving(family):
    rows = gaussians(600)
    rows = Rows(rows.values, rows.targets, np.where(rows.targets, 1.5, 0.5))
    model = restore(*unpack(pack(*family.fit(rows, rows, columns=NUMBERS, n_classes=2).state())))
    assert model.predict(np.zeros((1, 3)), np.zeros((1, 3), bool))[0, 1] == pytest.approx(0.75, abs=0.04)


def test_a_class_of_two_rows_leaves_no_mean():
    rows = gaussians(100)
    rows = Rows(rows.values, np.append(rows.targets[:-2], [2, 2]))
    assert not LinearModel.fit(rows, rows, columns=NUMBERS, n_classes=3).state()[1]["means"][2].any()


def test_the_forest_learns_a_product_and_averages_over_an_unseen_factor():
    x = np.random.default_rng(0).choice([-1.0, 1.0], size=(400, 3))
    rows, both = Rows(x, x[:, 0] * x[:, 1]), Masks(np.array([-1, -1, -1]), np.ones(3), np.zeros((0, 3), bool))
    forest = Forest.fit(rows, rows, columns=NUMBERS, n_classes=0, masks=both)
    np.testing.assert_allclose(forest.predict(x, rows.present), rows.targets, atol=0.01)
    assert np.abs(forest.predict(x, rows.present & [True, False, True])).max() < 0.3
    assert min(array.min() for key, array in forest.state()[1].items() if key.endswith("n_rows")) >= 5
