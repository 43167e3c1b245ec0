import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import agents
from agents import AcquisitionClassifier, AcquisitionRegressor
from tests.helpers import CLINIC_PRICES, QUICK, QUICK_MODELS, TINY, barely_trained, clinic_frame

pytestmark = barely_trained
SHORT = {**QUICK, "total_timesteps": 6000, "n_envs": 32, "network": {"max_steps": 150}}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks(
    [
        estimator
        for kind in (AcquisitionClassifier, AcquisitionRegressor)
        for estimator in (kind(), kind("odin-model-free", settings=SHORT))
    ]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_a_classifier_takes_a_frame_with_text_gaps_and_prices():
    frame = clinic_frame()
    X, y = frame.drop(columns="state"), frame["state"].map({"ill": "ill", "well": "Well"})
    model = clone(
        AcquisitionClassifier("odin-model-free", prices=CLINIC_PRICES, budget=8, settings=SHORT, random_state=0)
    )
    assert model.fit(X[:400], y[:400]).score(X[400:], y[400:]) > 0.95
    assert model.classes_.tolist() == ["Well", "ill"] and list(model.feature_names_in_) == list(X)
    assert model.acquire(X).spent.max() <= 8 and model.model_.start().next().test == "marker"
    assert (model.predict(X.assign(pulse=np.nan)) == model.predict(X)).all()  # it is never bought
    with pytest.raises(ValueError, match="feature names should match"):
        model.predict(X.rename(columns={"age": "years"}))


def test_a_regressor_cross_validates_in_a_pipeline():
    X = np.random.default_rng(0).normal(size=(300, 3))
    model = AcquisitionRegressor("odin-model-free", prices=[1, 1, 5], budget=1, settings=SHORT, random_state=0)
    assert cross_val_score(make_pipeline(StandardScaler(), model), X, 50 + 9 * X[:, 1], cv=2).min() > 0.9


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", [AcquisitionClassifier, AcquisitionRegressor])
def test_forty_awkward_rows_train_without_nan(kind):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "heavy": rng.standard_cauchy(40) ** 3,
            "outlier": [1e300, *rng.random(39)],
            "tiny": rng.random(40) * 1e-200,
            "sparse": [5.0] + [np.nan] * 39,
            "flat": 1.0,
        }
    )
    y = [2] + [0] * 36 + [1] * 3 if kind is AcquisitionClassifier else [1e9, *rng.random(39)]
    model = kind(
        "odin", settings={**TINY, "network": {"max_steps": 100}, "binned_vae": {"max_steps": 100}}, random_state=0
    ).fit(X, y)
    assert np.isfinite(model.predict_proba(X) if kind is AcquisitionClassifier else model.predict(X)).all()
    assert np.isfinite(model.model_.start().prediction)


def test_the_default_agent_is_auto(clinic):
    short = {**QUICK_MODELS, "lookahead": {"n_rounds": 4}}
    assert agents.train(clinic, settings=short, progress=False).details["agent"] == "auto"
    assert AcquisitionClassifier().agent == AcquisitionRegressor().agent == "auto"
