import dataclasses

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

import acqenv
from generative import BinnedVAESettings, Rows
from tests.helpers import Counting, Resampling, line_task, need_data


def frame(n, rng):
    base = rng.normal(size=n)
    return pd.DataFrame({"a": base, "b": base + 0.1 * rng.normal(size=n), "c": rng.normal(size=n), "y": base > 0})


@pytest.fixture(scope="module")
def task():
    train, val, test = (frame(500, np.random.default_rng(seed)) for seed in range(3))
    return acqenv.Task.from_frame(train, "y", val=val, test=test, keep=True)


class Truth:
    def __init__(self, task, shuffled=False):
        self.task, self.shuffled = task, shuffled

    def sample(self, n, rng):
        new = frame(n, rng)
        values = np.column_stack([feature.encode(new[feature.name]) for feature in self.task.features])
        return rng.permuted(values, axis=0) if self.shuffled else values, new["y"].to_numpy(int)


def test_the_true_distribution_is_ideal(task):
    ideal = {"detection_auc": 0.5, "quality_on_samples": 1, "quality_on_real": 1, "nearer_to_train": 0.5}
    assert acqenv.fidelity(task, Truth(task)) == pytest.approx(ideal, abs=0.05)


def test_right_columns_with_no_dependence_are_detected_and_teach_nothing(task):
    found = acqenv.fidelity(task, Truth(task, shuffled=True))
    assert found["detection_auc"] > 0.9 and found["quality_on_samples"] < 0.7 < 0.97 < found["quality_on_real"]


def test_copies_fail_the_third_figure(task):
    found = acqenv.fidelity(task, Resampling(task))
    assert found["nearer_to_train"] == 1 and found["quality_on_samples"] > 0.97


@pytest.mark.slow
def test_a_numeric_target_is_scored_in_its_own_units():
    task = line_task()
    wider = dataclasses.replace(
        task,
        schema=dataclasses.replace(task.schema, target=dataclasses.replace(task.target, span=10 * task.target.span)),
    )
    narrow, wide = (acqenv.fidelity(one, "mixture", split="val")["quality_on_real"] for one in (task, wider))
    assert wide == pytest.approx(10 * narrow)


def test_too_few_held_out_rows_are_refused(task):
    with pytest.raises(ValueError, match="at least 2 held-out rows"):
        acqenv.fidelity(dataclasses.replace(task, test=Rows(task.test.values[:1], [0])), Truth(task))


def test_an_env_takes_real_rows_in_place_of_a_default_generator_that_fits_badly(task, monkeypatch):
    bad = acqenv.fit_generator(task, BinnedVAESettings(max_steps=1))
    monkeypatch.setattr("acqenv.models.choice.default_model", lambda *_: bad.vae)

    def share_of_real(advice, **how):
        with pytest.warns(UserWarning, match=f"fits this table badly.*AUC of 0.9.*{advice}"):
            env = acqenv.AcquisitionVectorEnv(200, task, predictor=Counting(task), **how)
        env.reset(seed=0), env.step(np.zeros(200, int))
        return 1 - env._episodes._sampled.mean()

    assert share_of_real("this env takes real rows") == 1 > 0.5 > share_of_real("use transitions", generator="pvae")


@dataclasses.dataclass
class Named:
    family: str

    def rollouts(self, rows, n, rng):
        return rows.values[:n], rows.targets[:n]

    def predict(self, values, observed):
        return np.zeros(len(values))


def test_an_env_shows_the_models_that_are_named_or_else_the_tasks(task, monkeypatch):
    monkeypatch.setattr("acqenv.models.choice.default_model", lambda name, *_: Named(name))
    for make in (gym.make, gym.make_vec):
        named = {"predictor": "pointnet", "generator": "gaussian-pvae"}
        old, new = (make("FeatureAcquisition-Tabular-v1", task=task, **own).unwrapped for own in (named, {}))
        assert (old.predictor, old.generator.vae) == (Named("pointnet"), Named("gaussian-pvae"))
        assert (new.predictor, new.generator.vae) == (Named("network"), Named("binned-pvae"))
    assert "FeatureAcquisition-Cube-v1" not in gym.registry and "FeatureAcquisition-Letter-v1" not in gym.registry


@pytest.mark.slow
def test_the_default_generator_passes_for_spambase():
    need_data("Spambase")
    found = acqenv.fidelity(acqenv.load_task("Spambase"))
    assert found["detection_auc"] < 0.7 and found["nearer_to_train"] < 0.65
    assert found["quality_on_samples"] > found["quality_on_real"] - 0.025
