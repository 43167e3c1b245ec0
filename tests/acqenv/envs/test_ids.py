"""An id is one problem, on every machine."""

import hashlib
import json
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import acqenv
from acqenv.envs.registration import env_id
from acqenv.models import cache
from tests.helpers import Script, need_data, run_python, with_large_ones_slow

FIXTURES = Path(__file__).parents[2] / "fixtures"
TRAJECTORIES = json.loads((FIXTURES / "cube-v0.json").read_text())
RETURNS = json.loads((FIXTURES / "returns.json").read_text())


def trajectory(**arguments):
    """Four episodes of Cube-v0 from seed 0, each with three fixed purchases and STOP."""
    env, episodes = gym.make("FeatureAcquisition-Cube-v0", **arguments), []
    for episode in range(4):
        env.reset(seed=None if episode else 0)
        steps = [env.step(action) for action in (episode + 2, 7, 19 - episode, 20)]
        observation, _, _, _, info = steps[-1]
        episodes.append(
            {
                "observation": observation.astype(float).round(5).tolist(),
                "rewards": np.round([step[1] for step in steps], 5).tolist(),
                "terminated": [step[2] for step in steps],
                "end": [float(info[key]) for key in ("spent", "n_acquired", "prediction", "target")],
            }
        )
    return episodes


def returns(name):
    """Of six episodes from seed 0, each of which buys the first three tests that it may."""
    env, found = gym.make(env_id(name)), []
    for episode in range(6):
        env.reset(seed=None if episode else 0)
        found.append(
            sum(env.step(env.action_masks().argmax())[1] for _ in range(3)) + env.step(env.action_space.n - 1)[1]
        )
    return found


@pytest.mark.parametrize("name", with_large_ones_slow(acqenv.task_names()))
def test_every_id_gives_its_recorded_returns_and_trains_nothing(name, monkeypatch):
    """If this fails, the dynamics have changed, and they need a new id."""
    need_data(name)
    monkeypatch.setattr(cache, "fit_default", None)
    monkeypatch.setattr(cache, "cache_dir", None)
    assert returns(name) == pytest.approx(RETURNS[name], abs=1e-4)


@pytest.mark.parametrize(("name", "feature"), [("Bank", "previous"), ("PhysioNet", "ICUType")])
def test_a_shipped_generator_samples_a_count_at_its_own_values(name, feature):
    need_data(name)
    task = acqenv.load_task(name)
    place = [one.name for one in task.features].index(feature)
    values, _ = acqenv.default_generator(task).sample(200, np.random.default_rng(0))
    assert np.isin(values[:, place], task.train.values[:, place]).mean() > 0.95


def test_a_first_episode_does_not_import_torch():
    code = "env = gym.make('acqenv:FeatureAcquisition-Digits-v1'); env.reset(seed=0); env.step(64)"
    assert run_python(f"import sys, gymnasium as gym; {code}; print('torch' in sys.modules)") == "False"


def test_the_shipped_models_match_their_checksums_and_fit_in_20_mb():
    listed = {one["file"]: one["sha256"] for one in json.loads(cache.FROZEN_INDEX.read_text()).values()}
    contents = {path.name: path.read_bytes() for path in cache.FROZEN_INDEX.parent.glob("*.safetensors")}
    assert listed == {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}
    assert sum(map(len, contents.values())) <= 20_000_000


def test_a_damaged_shipped_model_is_refused_and_not_replaced(cube, tmp_path, monkeypatch):
    (tmp_path / "index.json").write_text(cache.FROZEN_INDEX.read_text())
    (tmp_path / "Cube-pointnet.safetensors").write_bytes(b"cut")
    monkeypatch.setattr(cache, "FROZEN_INDEX", tmp_path / "index.json")
    with pytest.raises(ValueError, match="is damaged"):
        acqenv.default_predictor(cube)


@pytest.mark.filterwarnings("ignore:.*is out of date")
def test_a_retired_id_names_the_one_to_use():
    with pytest.raises(gym.error.DeprecatedEnv, match="FeatureAcquisition-Digits-v1"):
        gym.make("FeatureAcquisition-Digits-v0")


def test_a_tasks_own_option_reaches_it_through_the_env():
    env = acqenv.AcquisitionEnv("Anomaly", n=30, n_train=40, n_test=5, transitions="data", predictor="mixture")
    assert env.task.options["n"] == 30


@pytest.mark.parametrize("recorded", TRAJECTORIES, ids=lambda recorded: str(recorded["arguments"]))
def test_cube_v0_plays_as_on_record(recorded):
    """If this fails, the dynamics have changed, and they need a new id: Cube-v1."""
    for now, then in zip(trajectory(**recorded["arguments"]), recorded["episodes"], strict=True):
        for key, values in then.items():
            assert now[key] == pytest.approx(values, abs=1e-3), key


def test_the_keys_of_evaluate(cube):
    quality = {"accuracy", "balanced_accuracy", "auroc", "log_loss"}
    spending = {"mean_spent", "mean_features", "illegal_rate", "mean_return", "cost_weight"}
    assert set(acqenv.evaluate(Script(cube, [0]), cube, split="val")) >= quality | spending | {"predictor", "split"}
