import numpy as np
import pytest
from scipy import stats

import acqenv
from acqenv.models.registry import restore
from generative import Columns, GaussianMixture, MixtureSettings, Rows
from generative.ensemble import Ensemble
from generative.fitting.weights import unpack

#: Two numbers, a third, and a category. The first two share a factor, and the class moves the first and the category.
COLUMNS = Columns((0, 0, 0, 3))
COVARIANCE = np.array([[1, 0.8, 0], [0.8, 1, 0], [0, 0, 0.5]])
SHARES = np.array([[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]])


def draw(n, seed, missing=0.0):
    rng = np.random.default_rng(seed)
    y = (rng.random(n) < 0.3).astype(int)
    numbers = rng.multivariate_normal(np.zeros(3), COVARIANCE, n) + np.outer(y, [1, 0, 0])
    values = np.column_stack([numbers, (rng.random((n, 1)) > SHARES.cumsum(axis=1)[y]).sum(axis=1)])
    return Rows(np.where(rng.random(values.shape) < missing, np.nan, values), y)


@pytest.fixture(scope="module", params=[0.0, 0.4], ids=["whole", "gaps"])
def mixture(request):
    settings = MixtureSettings(max_rows=12_000)
    train, val = (draw(n, seed, request.param) for n, seed in ((12_000, 0), (2000, 1)))
    return GaussianMixture.fit(train, val, columns=COLUMNS, n_classes=2, settings=settings)


@pytest.mark.parametrize("seen", [[], [0], [1], [0, 1], [3], [0, 1, 2, 3]])
def test_its_posterior_is_the_true_one(mixture, seen):
    values, numbers = draw(200, 2).values, [j for j in seen if j < 3]
    joint = np.tile([0.7, 0.3], (200, 1))
    for k in (0, 1):
        if numbers:
            normal = stats.multivariate_normal(np.array([k, 0, 0])[numbers], COVARIANCE[np.ix_(numbers, numbers)])
            joint[:, k] *= normal.pdf(values[:, numbers])
        joint[:, k] *= SHARES[k, values[:, 3].astype(int)] if 3 in seen else 1
    observed = np.tile(np.isin(range(4), seen), (200, 1))
    found = mixture.predict(np.where(observed, values, 99), observed)
    assert np.abs(found - joint / joint.sum(axis=1, keepdims=True)).mean() < 0.02
    np.testing.assert_allclose(np.exp(mixture.log_prob(values, observed, np.ones(200, int))), found[:, 1], atol=1e-4)


def test_it_stays_as_small_as_the_truth_and_samples_it(mixture):
    values, y = mixture.sample(40_000, np.random.default_rng(0))
    assert mixture.size == (2, 1) and y.mean() == pytest.approx(0.3, abs=0.02)
    np.testing.assert_allclose(np.cov(values[y == 0, :3].T), COVARIANCE, atol=0.07)
    np.testing.assert_allclose(np.bincount(values[y == 1, 3].astype(int)) / (y == 1).sum(), SHARES[1], atol=0.03)


def test_conditional_samples(mixture):
    """Given x1 = 1 in class 1, x0 is N(1 + 0.8, 1 - 0.8²)."""
    n = 20_000
    given = np.tile([0, 1, 0, 0], (n, 1))
    values, y = mixture.sample_missing(given, given > 0, np.random.default_rng(0), np.ones(n, int))
    assert (values[:, 1] == 1).all() and (y == 1).all()
    assert (values[:, 0].mean(), values[:, 0].var()) == pytest.approx((1.8, 0.36), abs=0.07)


def test_regression_finds_two_branches():
    rng = np.random.default_rng(0)
    side, x = rng.integers(2, size=3000), rng.normal(size=3000)
    rows = Rows(np.column_stack([x, side]), 0.5 + 0.1 * x * (2 * side - 1) + rng.normal(0, 0.01, 3000))
    model = GaussianMixture.fit(rows[:2000], rows[2000:], columns=Columns((0, 2)), n_classes=0)
    predictions = model.predict([[1, 0], [1, 1], [1, 1]], [[1, 1], [1, 1], [1, 0]])
    np.testing.assert_allclose(predictions, [0.4, 0.6, 0.5], atol=0.025)
    grid = np.linspace(0, 1, 2001)
    density = np.exp(model.log_prob(np.ones((2001, 2)), np.ones((2001, 2), bool), grid))
    assert density.mean() == pytest.approx(1, abs=0.01)


def test_many_classes_bound_the_rank_so_that_predicting_stays_quick():
    def rank(n_classes):
        rng = np.random.default_rng(0)
        values = rng.normal(size=(2400, 8)) @ rng.normal(size=(8, 20)) + rng.normal(0, 0.3, (2400, 20))
        rows = Rows(values / 3, np.arange(2400) % n_classes)
        options = {"columns": Columns((0,) * 20), "n_classes": n_classes, "settings": MixtureSettings(max_iterations=5)}
        return GaussianMixture.fit(rows[:1800], rows[1800:], **options).size[1]

    assert (rank(2), rank(12)) == (8, 4)


def test_components_grow_again_once_a_lower_rank_has_made_room():
    """Each class of CubeContext is five diagonal Gaussians, which at first look like one of a high rank."""
    n_components, rank = acqenv.fit_mixture(acqenv.load_task("CubeContext", n_test=1)).size
    assert n_components >= 8 * 5 and rank == 0


def test_an_ensemble_averages_and_saves(mixture, tmp_path):
    other = GaussianMixture.fit(draw(12, 3), draw(5, 4), columns=COLUMNS, n_classes=2)
    Ensemble([mixture, other]).save(tmp_path / "model")
    rows = draw(20, 5, missing=0.5)
    first, second, both = (
        m.predict(rows.values, rows.present)
        for m in (mixture, other, restore(*unpack((tmp_path / "model").read_bytes())))
    )
    np.testing.assert_allclose(both, (first + second) / 2, atol=1e-6)
