import dataclasses
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

import acqenv
from acqenv.models import cache
from acqenv.models.registry import FAMILIES, fit_family
from tests.helpers import Script, cube_posterior, line_task


def test_the_shipped_predictor_is_close_to_the_true_posterior(cube):
    rng, rows = np.random.default_rng(0), cube.test[:3000]
    observed = rng.random(rows.values.shape) < rng.random((len(rows), 1))
    true = cube_posterior(cube, rows.values, observed)
    found = acqenv.default_predictor(cube).predict(rows.values, observed)
    assert (true * np.log((true + 1e-12) / (found + 1e-12))).sum(axis=1).mean() < 0.12


def test_the_shipped_vaes_samples_teach_a_classifier(cube):
    samples = acqenv.default_generator(cube).sample(20_000, np.random.default_rng(0))
    classifier = MLPClassifier((128,), learning_rate_init=3e-3, early_stopping=True, n_iter_no_change=5, random_state=0)
    assert classifier.fit(*samples).score(cube.test.values, cube.test.targets) >= 0.94


@pytest.fixture
def trainings(tmp_path, monkeypatch):
    """An empty cache, and a list of the tasks that default predictors get trained on."""
    monkeypatch.setenv("ACQENV_CACHE", str(tmp_path))
    tasks = []

    def fit(name, task, masks, **options):
        tasks.append(task)
        return fit_family(name, task, FAMILIES[name].settings_class(max_steps=2), masks=masks, **options)

    monkeypatch.setattr(cache, "fit_family", fit)
    return tasks


@pytest.mark.parametrize("options", [{"n_train": 128}, {"seed": 1}, {"noise": 0.2}, {"missing_rate": 0.1}])
def test_another_cube_never_gets_the_shipped_models(trainings, options, cube):
    acqenv.default_predictor(cube)
    task = acqenv.load_task("Cube", **options)
    acqenv.default_predictor(task)
    assert trainings == [task]


def test_the_default_predictor_is_trained_at_make_with_a_bar_and_then_cached(trainings, capsys):
    for _ in range(2):
        gym.make("FeatureAcquisition-Tabular-v1", task=line_task(), transitions="data")
        assert len(trainings) == 1
    printed = capsys.readouterr()
    assert "network" in printed.err and not printed.out


@pytest.mark.parametrize(
    "spoil",
    [
        lambda content: content[:100],
        lambda content: content[:-5000] + bytes(1000) + content[-4000:],
        lambda content: content.replace(b"checksum", b"checksun"),
        lambda content: content.replace(b"0.008", b"0.009"),
    ],
)
def test_a_damaged_cache_entry_is_trained_again(trainings, tmp_path, spoil):
    task = dataclasses.replace(line_task(), families=("pointnet", "gaussian-pvae"))
    acqenv.default_predictor(task)
    (path,) = tmp_path.glob("models/*.safetensors")
    path.write_bytes(spoil(path.read_bytes()))
    acqenv.default_predictor(task), acqenv.default_predictor(task)
    assert len(trainings) == 2


def test_an_unwritable_cache_only_warns(trainings, tmp_path):
    (tmp_path / "models").write_text("in the way")
    with pytest.warns(UserWarning, match="ACQENV_CACHE"):
        assert acqenv.default_predictor(line_task()).n_classes == 0


@pytest.mark.slow
def test_concurrent_processes_train_once(tmp_path, monkeypatch):
    monkeypatch.setenv("ACQENV_CACHE", str(tmp_path))
    code = """
import acqenv, generative
from acqenv.models import cache
def fit(name, task, **_):
    print("trained")
    return acqenv.fit_predictor(task, generative.PredictorSettings(max_steps=50))
cache.fit_family = fit
acqenv.default_predictor(acqenv.load_task("Cube", n_train=40))
"""
    processes = [subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True) for _ in range(3)]
    assert sorted(process.communicate()[0] for process in processes) == ["", "", "trained\n"]
    assert [process.returncode for process in processes] == [0, 0, 0]


def test_a_scikit_learn_model_learns_to_read_partial_rows(clinic):
    predictor = acqenv.SklearnPredictor(LogisticRegression(), n_rows=3000).fit(clinic)
    scores = acqenv.evaluate(Script(clinic, [0]), clinic, predictor=predictor)
    assert scores["accuracy"] > 0.97
    assert scores["predictor"] == "the caller's sklearn LogisticRegression"
    assert not hasattr(predictor.estimator, "coef_")
    line = line_task()
    assert (
        acqenv.evaluate(Script(line, [0]), line, predictor=acqenv.SklearnPredictor(LinearRegression()).fit(line))["mae"]
        < 0.6
    )


def test_unsuitable_predictors_are_explained(clinic, cube):
    class Logits:
        def predict(self, values, observed):
            return np.full((len(values), 2), -1.0)

    class Labels:
        def predict(self, values, observed):
            return np.zeros(len(values))

    cases = [
        (LogisticRegression(), "SklearnPredictor"),
        (acqenv.SklearnPredictor(LogisticRegression()), "not fitted"),
        (acqenv.default_predictor(cube), "other columns"),
        (Logits(), "not logits"),
        (Labels(), r"shape \(120, 2\)"),
    ]
    for predictor, message in cases:
        with pytest.raises(ValueError, match=message):
            acqenv.evaluate(Script(clinic, []), clinic, predictor=predictor)
    with pytest.raises(ValueError, match="predict_proba"):
        acqenv.SklearnPredictor(SVC()).fit(clinic)


@pytest.mark.parametrize("by_dtype", [False, True])
def test_a_pipeline_may_select_its_columns_by_name(clinic, by_dtype):
    from sklearn.compose import make_column_selector, make_column_transformer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    numbers = make_column_selector(dtype_include="number") if by_dtype else ["marker", "sugar"]
    columns = make_column_transformer((StandardScaler(), numbers), (OneHotEncoder(), ["ward"]))
    predictor = acqenv.SklearnPredictor(make_pipeline(columns, LogisticRegression()), n_rows=2000).fit(clinic)
    rows = clinic.test
    assert (predictor.predict(rows.values, rows.present).argmax(axis=1) == rows.targets).mean() > 0.93
    assert predictor.predict(rows.values, rows.present & False)[:, 0] == pytest.approx(0.4, abs=0.06)
    assert len(columns.transformers) == 2
