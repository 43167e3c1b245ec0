"""What Gymnasium and the libraries on top of it expect."""

import pickle
import random
import warnings

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env
from stable_baselines3.common.env_checker import check_env as check_sb3_env

import acqenv
from acqenv.envs.registration import env_id
from generative import PredictorSettings, VAESettings
from tests.helpers import (
    ECG,
    MARKER,
    by_hand,
    clinic_frame,
    line_task,
    need_data,
    random_legal,
    run_python,
    with_large_ones_slow,
)

CUBE, TABULAR = "FeatureAcquisition-Cube-v0", "FeatureAcquisition-Tabular-v1"


def trajectory(env, seed=0, steps=30):
    rng, (observation, info) = np.random.default_rng(0), env.reset(seed=seed)
    record = [observation]
    for _ in range(steps):
        result = env.step(random_legal(info["action_mask"], rng))
        record.append(result)
        info = env.reset()[1] if result[2] else result[4]
    return record


def check_both(env):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*is different from the unwrapped version")
        check_env(env)
    check_sb3_env(env, skip_render_check=False)
    np.testing.assert_equal(trajectory(pickle.loads(pickle.dumps(env))), trajectory(env))


@pytest.mark.parametrize("name", [*with_large_ones_slow(acqenv.task_names()), "Tabular"])
def test_every_id_passes_both_checkers(name, clinic):
    """With barely trained models, for speed. The slow twin below uses the defaults."""
    arguments = {"task": clinic} if name == "Tabular" else {}
    if not arguments:
        need_data(name)
    task = arguments.get("task") or acqenv.load_task(name)
    arguments["predictor"] = acqenv.fit_predictor(task, PredictorSettings(max_steps=3))
    arguments["generator"] = acqenv.fit_generator(task, VAESettings(max_steps=3))
    check_both(gym.make(env_id(name), **arguments))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["Cube", "Indicator", "Anomaly", "Diabetes", "Hepatitis", "Splice"])
def test_each_kind_of_task_passes_both_checkers_with_its_default_models(name):
    need_data(name)
    check_both(gym.make(env_id(name)))


@pytest.mark.parametrize(
    "arguments",
    [{}, {"reward": None}, {"reward": "order", "budget": 5, "transitions": "pvae-stepwise"}, {"predictor": "pvae"}],
)
def test_cube_passes_both_checkers(arguments):
    check_both(gym.make(CUBE, **arguments))


def test_the_prefixed_id_plays_cube_without_torch_or_training(tmp_path, monkeypatch):
    monkeypatch.setenv("ACQENV_CACHE", str(tmp_path / "cache"))
    (tmp_path / "agents.py").write_text("raise RuntimeError('the agents module of a user')")
    code = f"""
import sys, gymnasium as gym
env = gym.make("acqenv:{CUBE}")
env.reset(seed=0), env.step(0), env.step(20)
print([name for name in ("torch", "sklearn", "matplotlib") if name in sys.modules])
"""
    assert run_python(code, cwd=tmp_path) == "[]"
    assert not (tmp_path / "cache").exists()


def test_a_spec_makes_the_same_env_again():
    env = gym.make(CUBE, reward="order", budget=4)
    assert (env.spec.max_episode_steps, env.spec.additional_wrappers) == (None, ())
    np.testing.assert_equal(trajectory(gym.make(env.spec)), trajectory(env))
    assert {step[1] for step in trajectory(gym.make(env.spec, reward=None))[1:]} == {0}
    assert isinstance(gym.make_vec(env.spec, 2).unwrapped, acqenv.AcquisitionVectorEnv)
    wrapped = acqenv.DictObservation(acqenv.ShapedReward(env, cost_weight=0.2), mask_key="mask")
    np.testing.assert_equal(trajectory(gym.make(wrapped.spec)), trajectory(wrapped))


def test_specs_share_tasks_and_frozen_models(cube):
    models = {"predictor": acqenv.default_predictor(cube), "generator": acqenv.default_generator(cube)}
    spec = gym.wrappers.RecordEpisodeStatistics(gym.make(TABULAR, task=cube, **models)).spec
    assert all(spec.kwargs[name] is value for name, value in {"task": cube, **models}.items())


@pytest.mark.parametrize("transitions", ["pvae", "pvae-stepwise", "data"])
def test_trajectories_depend_on_the_envs_seed_alone(transitions):
    def play(global_seed, seed):
        random.seed(global_seed), np.random.seed(global_seed), torch.manual_seed(global_seed)  # noqa: NPY002
        return trajectory(gym.make(CUBE, transitions=transitions, budget=(1, 3)), seed, steps=200)

    first = play(0, 5)
    np.testing.assert_equal(play(1, 5), first)
    assert not np.array_equal(play(0, 6)[1][0], first[1][0])


def test_every_step_returns_fresh_arrays():
    env = gym.make(CUBE)
    observation, info = env.reset(seed=0)
    observation[:], info["action_mask"][:], env.action_masks()[:] = 9, 0, False
    first = env.step(0)
    kept = first[0].copy()
    env.step(1)
    assert first[0].tolist() == kept.tolist() and kept in env.observation_space
    assert (first[4]["action_mask"].dtype, first[4]["action_mask"].sum()) == (np.int8, 20)


@pytest.mark.parametrize("keys", [{}, {"observation_key": "obs", "mask_key": "mask"}])
def test_the_dict_wrapper_has_each_librarys_keys(keys):
    flat, mask = keys.values() or ("observations", "action_mask")
    env = acqenv.DictObservation(gym.make(CUBE), **keys)
    env.reset(seed=0)
    observation, *_, info = env.step(3)
    assert set(observation) == {flat, mask} and observation in env.observation_space
    assert observation[mask].tolist() == info["action_mask"].tolist() == env.action_masks().tolist()

    envs = acqenv.DictObservation(gym.make_vec(CUBE, 2, autoreset_mode="SameStep"), **keys)
    envs.reset(seed=0)
    observations, *_, info = envs.step([3, 20])
    assert observations in envs.observation_space and info["final_obs"][1] in envs.single_observation_space


def test_the_dict_wrappers_layout_for_rllib():
    env = acqenv.DictObservation(gym.make(CUBE, budget=3), mask_dtype="float32")
    assert env.observation_space == gym.spaces.Dict(
        action_mask=gym.spaces.Box(0, 1, (env.action_space.n,), np.float32), observations=env.env.observation_space
    )
    env.reset(seed=0)
    observation, *_ = env.step(4)
    assert observation["action_mask"].dtype == np.float32 and np.flatnonzero(observation["action_mask"] == 0) == [4]
    assert observation in env.observation_space and observation["observations"].ndim == 1


def test_the_dict_wrapper_refuses_the_key_that_crashes_sb3():
    with pytest.raises(ValueError, match="values"):
        acqenv.DictObservation(gym.make(CUBE), observation_key="values")


def test_text_rendering_shows_purchases_and_belief(clinic):
    frame = clinic_frame().dropna().head(20)
    task = acqenv.Task.from_frame(
        frame,
        "state",
        keep=True,
        val=frame,
        test=frame,
        prices={
            "age": 0,
            "marker": 5,
            "sugar": 3,
            "pulse": {"price": 20, "test": "ecg"},
            "rhythm": {"price": 20, "test": "ecg"},
            "ward": 1,
        },
    )
    env = gym.make(TABULAR, **by_hand(task, render_mode="ansi", budget=28))
    env.reset(options={"row": 0}), env.step(ECG), env.step(MARKER)
    row = frame.iloc[0]
    assert env.render().splitlines() == [
        "Tabular: spent 25 of 28",
        f"  known: age = {row.age}",
        f"  1. ecg: pulse = {row.pulse:g}, rhythm = {row.rhythm}",
        f"  2. marker = {row.marker:g}",
        "belief about state: ill (80%), well (20%)",
    ]


def test_users_text_is_rendered_as_text():
    task = acqenv.Task.from_frame(
        clinic_frame().rename(columns={"age": "$\\oops{$\x1b[2J"}), "state", empty="no result"
    )
    text, image = (gym.make(TABULAR, **by_hand(task, render_mode=mode)) for mode in ("ansi", "rgb_array"))
    text.reset(), text.step(0), image.reset()
    assert "$\\oops{$\\x1b[2J" in text.render()
    before = image.render()
    image.step(0)
    assert before.shape == (400, 720, 3) and (before != image.render()).any()


@pytest.mark.parametrize(
    "argument",
    [
        {"split": "dev"},
        {"transitions": "vae"},
        {"real_fraction": 2},
        {"labels": "true"},
        {"cost_weight": -1},
        {"budget": (3, 1)},
        {"budget": float("nan")},
        {"allow_stop": "no"},
        {"illegal": "skip"},
        {"missing": None},
        {"predictor": 3},
        {"generator": "gan"},
        {"budgett": 3},
        {"task": None},
    ],
)
def test_a_bad_argument_is_named(argument):
    with pytest.raises(ValueError, match=next(iter(argument))):
        gym.make(TABULAR, **{"task": line_task(), **argument})
