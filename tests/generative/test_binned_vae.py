"""The binned Partial VAE, on a table whose shapes and dependences are planted."""

import numpy as np
import pytest

from generative import BinnedVAESettings, Columns, PartialVAE, Rows
from generative.vae.binned import BinnedVAE

ZEROS, COUNT, CAPPED, TWIN, KIND, TAIL = range(6)
COLUMNS = Columns((0, 0, 0, 0, 4, 0))


def rows(n, seed, numeric=False):
    """The twin follows the capped column, the last category never occurs, and the class shows in the count."""
    rng = np.random.default_rng(seed)
    y, base = rng.integers(2, size=n), rng.normal(size=n)
    x = np.column_stack(
        [
            rng.exponential(size=n) * (rng.random(n) < 0.3),
            rng.integers(3, size=n) + 2 * y,
            np.minimum(base, 1),
            base + 0.2 * rng.normal(size=n),
            rng.integers(3, size=n),
            np.minimum(rng.pareto(2, size=n) / 3, 6),
        ]
    )
    x[rng.random(x.shape) < 0.15] = np.nan
    return Rows(x, (base + 4) / 8 if numeric else y)


TRAIN, VAL = rows(1500, 0), rows(500, 1)


@pytest.fixture(scope="module")
def vae():
    return BinnedVAE.fit(TRAIN, VAL, columns=COLUMNS, n_classes=2, settings=BinnedVAESettings(max_steps=500))


def one_by_one(vae, n, order):
    """Rows as ``pvae-stepwise`` makes them."""
    rng, targets = np.random.default_rng(0), np.arange(n) % 2
    values, seen = np.zeros((n, len(COLUMNS)), "f4"), np.zeros((n, len(COLUMNS)), bool)
    for column in order:
        values[:, column] = vae.sample_missing(values, seen, rng, targets)[0][:, column]
        seen[:, column] = True
    return values, targets


@pytest.fixture(scope="module", params=["roll-outs", "forwards", "backwards"])
def samples(vae, request):
    if request.param == "roll-outs":
        return vae.rollouts(TRAIN, 4000, np.random.default_rng(0))
    return one_by_one(vae, 4000, range(6)[:: 1 if request.param == "forwards" else -1])


def test_every_sampled_value_is_one_that_its_column_holds(samples):
    assert all(np.isin(sampled, real).all() for sampled, real in zip(samples[0].T, TRAIN.values.T, strict=True))


def test_zeros_caps_and_tails_are_as_frequent_as_in_the_table(samples):
    x = samples[0]
    assert [(x[:, ZEROS] == 0).mean(), (x[:, CAPPED] == 1).mean()] == pytest.approx([0.7, 0.159], abs=0.06)
    assert (x[:, TAIL] > 1).mean() == pytest.approx(1 / 16, abs=0.025)


def test_columns_depend_on_each_other_and_on_the_class(samples, request):
    x, y = samples
    # The true correlation is 0.95. The decoder practises its own order of the columns most.
    least, stray = (0.65, 0.1) if "backwards" in request.node.name else (0.85, 0.05)
    assert np.corrcoef(x[:, CAPPED], x[:, TWIN])[0, 1] > least and abs(np.corrcoef(x[:, ZEROS], x[:, TWIN])[0, 1]) < 0.1
    assert y[x[:, COUNT] < 2].mean() < stray and y[x[:, COUNT] > 2].mean() > 1 - stray


def test_samples_are_not_copies(vae):
    values, real = vae.rollouts(TRAIN, 1000, np.random.default_rng(0))[0], {row.tobytes() for row in TRAIN.values}
    assert sum(row.tobytes() in real for row in values) < 10


def test_it_predicts_and_knows_which_column_tells(vae):
    values = np.array([[0, count, 0, 0, 0, 0] for count in (0, 2, 4)], "f4")
    assert vae.predict(values, np.tile(np.arange(6) == COUNT, (3, 1)))[:, 1] == pytest.approx([0, 0.5, 1], abs=0.12)
    told = vae.information(values[:1], np.zeros((1, 6), bool), np.eye(6, dtype=bool), 400)[0]
    assert told == pytest.approx(np.eye(6)[COUNT] * np.log(2) * 2 / 3, abs=0.08)


def test_a_rows_draw_does_not_depend_on_its_neighbours(vae):
    def draw(rows):
        rngs = [np.random.default_rng(row) for row in rows]
        return vae.sample_missing(VAL.values[rows], np.tile(np.arange(6) < 2, (len(rows), 1)), rngs)[0]

    np.testing.assert_array_equal(draw([3]), draw([1, 2, 3])[2:])


def test_it_opens_as_a_partial_vae_and_samples_the_same(vae, tmp_path):
    vae.save(tmp_path / "model")
    first, again = (
        one.rollouts(TRAIN, 600, np.random.default_rng(1)) for one in (vae, PartialVAE.load(tmp_path / "model"))
    )
    np.testing.assert_equal(first, again)


def test_a_numeric_target_follows_its_row():
    train, how = rows(1000, 0, True), {"columns": COLUMNS, "n_classes": 0, "settings": BinnedVAESettings(max_steps=400)}
    vae = BinnedVAE.fit(train, val := rows(300, 1, True), **how)
    x, y = vae.rollouts(train, 2000, np.random.default_rng(0))
    assert np.corrcoef(x[:, TWIN], y)[0, 1] > 0.85
    assert np.abs(vae.predict(val.values, val.present) - val.targets).mean() < 0.03


@pytest.mark.parametrize("n_rows", [1, 7])
def test_a_tiny_table_with_an_empty_column_can_be_fitted(n_rows):
    train = Rows(np.where(np.arange(6) == TAIL, np.nan, TRAIN.values[:n_rows]), TRAIN.targets[:n_rows])
    vae = BinnedVAE.fit(train, train[:2], columns=COLUMNS, n_classes=2, settings=BinnedVAESettings(max_steps=3))
    for n in (0, 5):
        values, targets = vae.rollouts(train, n, np.random.default_rng(0))
        assert values.shape == (n, 6) and np.isfinite(values).all() and np.isin(targets, train.targets).all()
