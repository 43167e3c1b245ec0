import copy
import random

import numpy as np
import pytest
import torch

from generative import Columns, Monitor, PartialVAE, PointNetModel, PredictorSettings, Rows, VAESettings

COLUMNS = Columns((0, 0, 3, 0))
SHAPE = {"columns": COLUMNS, "n_classes": 2}


def planted(n, seed):
    """Column 0 shows the class, column 3 copies column 1, and the category is 2 exactly in class 1."""
    rng = np.random.default_rng(seed)
    y, shared = rng.integers(2, size=n), rng.normal(size=n)
    values = np.column_stack(
        [rng.normal(2 * y - 1, 0.3), shared, np.where(y, 2, rng.integers(2, size=n)), shared + rng.normal(0, 0.1, n)]
    )
    return Rows(np.where(rng.random(values.shape) < 0.2, np.nan, values), y)


TRAIN, VAL = planted(800, 0), planted(300, 1)


def only(column, value, n=1):
    values, observed = np.zeros((n, 4), np.float32), np.zeros((n, 4), bool)
    values[:, column], observed[:, column] = value, True
    return values, observed


@pytest.fixture(scope="module")
def vae():
    return PartialVAE.fit(TRAIN, VAL, settings=VAESettings(max_steps=700), **SHAPE)


@pytest.fixture(scope="module")
def predictor():
    return PointNetModel.fit(TRAIN, VAL, settings=PredictorSettings(max_steps=300), **SHAPE)


@pytest.fixture(params=["vae", "predictor"])
def model(request):
    return request.getfixturevalue(request.param)


def test_predictions_follow_the_planted_evidence(model):
    assert model.predict(*only(0, 1.0))[0, 1] > 0.9
    assert model.predict(*only(2, 0))[0, 0] > 0.9
    assert model.predict(*only(1, 0.5))[0, 1] == pytest.approx(0.5, abs=0.12)


def test_log_prob_agrees_with_predict(model):
    chosen = model.predict(VAL.values, VAL.present)[np.arange(len(VAL)), VAL.targets]
    np.testing.assert_allclose(np.exp(model.log_prob(VAL.values, VAL.present, VAL.targets)), chosen, atol=1e-5)


@pytest.mark.parametrize("hidden", [np.nan, np.inf, 1e30, -7])
def test_hidden_values_change_nothing(vae, predictor, hidden):
    observed = VAL.present & (np.random.default_rng(0).random(VAL.values.shape) < 0.5)
    calls = [predictor.predict, vae.predict, vae.posterior, lambda *seen: vae.impute(*seen, n_samples=2)]
    for call in calls:
        np.testing.assert_array_equal(
            call(VAL.values, observed), call(np.where(observed, VAL.values, hidden), observed)
        )


def test_rollouts_keep_classes_correlations_and_spread(vae):
    values, y = vae.rollouts(TRAIN, 4000, np.random.default_rng(0))
    assert not np.isnan(values).any()
    assert y.mean() == pytest.approx(0.5, abs=0.06)
    assert ((values[:, 0] > 0) == y).mean() > 0.95
    assert ((values[:, 2] == 2) == y).mean() > 0.95
    assert np.corrcoef(values[:, 1], values[:, 3])[0, 1] > 0.85
    assert values[:, 1].std() == pytest.approx(1, abs=0.2)


def test_conditional_samples_keep_what_was_seen_and_follow_it(vae):
    values, y = vae.sample_missing(*only(1, 1.5, n=1000), np.random.default_rng(0))
    assert (values[:, 1] == 1.5).all()
    assert values[:, 3].mean() == pytest.approx(1.5, abs=0.3)
    assert 0.3 < y.mean() < 0.7
    assert ((values[:, 0] > 0) == y).mean() > 0.9


def test_conditional_samples_follow_a_given_target(vae):
    values, _ = vae.sample_missing(*only(1, 0, n=500), np.random.default_rng(0), targets=np.ones(500, int))
    assert (values[:, 2] == 2).mean() > 0.9


def test_imputation_gives_the_conditional_mean_and_mode(vae):
    assert vae.impute(*only(1, -1.0))[0, 3] == pytest.approx(-1, abs=0.3)
    assert vae.impute(*only(0, 1.0))[0, 2] == 2


@pytest.mark.parametrize("kind", [PartialVAE, PointNetModel])
def test_regression_densities_integrate_to_one_around_the_planted_line(kind):
    x = np.random.default_rng(0).normal(size=(600, 1))
    rows = Rows(x, 0.5 + 0.1 * x[:, 0] + np.random.default_rng(1).normal(0, 0.02, 600))
    settings = kind.settings_class(max_steps=400)
    model = kind.fit(rows[:400], rows[400:], columns=Columns((0,)), n_classes=0, settings=settings)
    assert model.predict(np.ones((1, 1)), np.ones((1, 1), bool))[0] == pytest.approx(0.6, abs=0.02)
    grid = np.linspace(0, 1.2, 1201)
    density = np.exp(model.log_prob(np.ones((1201, 1)), np.ones((1201, 1), bool), grid))
    assert density.sum() * 0.001 == pytest.approx(1, abs=0.02)


def test_a_saved_model_loads_with_the_same_predictions(model, tmp_path):
    model.save(tmp_path / "model")
    loaded = type(model).load(tmp_path / "model")
    assert loaded.settings == model.settings
    np.testing.assert_array_equal(loaded.predict(VAL.values, VAL.present), model.predict(VAL.values, VAL.present))
    assert copy.deepcopy(loaded) is loaded


def test_loading_another_file_says_what_it_is(vae, tmp_path):
    vae.save(tmp_path / "model")
    with pytest.raises(ValueError, match="holds a PartialVAE"):
        PointNetModel.load(tmp_path / "model")
    (tmp_path / "model").write_bytes(vae.to_bytes()[:-9])
    with pytest.raises(ValueError, match="not a saved PartialVAE"):
        PartialVAE.load(tmp_path / "model")


def test_fitting_is_seeded_and_leaves_global_state_alone():
    def fit(seed):
        return PartialVAE.fit(TRAIN, VAL, settings=VAESettings(max_steps=5), seed=seed, **SHAPE).to_bytes()

    first = fit(0)
    before = torch.get_rng_state(), random.getstate(), torch.get_num_threads()
    assert fit(0) == first != fit(1)
    assert torch.equal(before[0], torch.get_rng_state())
    assert before[1:] == (random.getstate(), torch.get_num_threads())


def test_training_stops_early_and_keeps_the_best_weights(tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    contrary = Rows(VAL.values, 1 - VAL.targets)  # every step makes this loss worse
    settings = PredictorSettings(check_every=5, patience=3)
    model = PointNetModel.fit(TRAIN, contrary, settings=settings, monitor=Monitor(log_dir=tmp_path), **SHAPE)
    losses = EventAccumulator(str(tmp_path / "predictor")).Reload().Scalars("predictor/val_loss")
    assert len(losses) == np.argmin([event.value for event in losses]) + 4 < 10
    assert model.predict(*only(0, 1.0))[0, 1] < 0.8


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"device": "abacus"}, "device='abacus'"),
        ({"columns": Columns((0, 0))}, r"shape \(n, 2\)"),
        ({"columns": Columns((0, 0, 2, 0))}, "category index from 0 to 1"),
        ({"n_classes": 1}, "targets"),
    ],
)
def test_fit_names_a_bad_argument(change, message):
    with pytest.raises(ValueError, match=message):
        PartialVAE.fit(TRAIN, VAL, **{**SHAPE, **change})


@pytest.mark.parametrize("change", [{"max_steps": 0}, {"hidden": 5}, {"learning_rate": "fast"}, {"target_prior": 1}])
def test_settings_name_a_bad_value(change):
    with pytest.raises(ValueError, match=next(iter(change))):
        VAESettings(**change)
