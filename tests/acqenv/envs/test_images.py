"""Observations as pictures."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from sb3_contrib import RecurrentPPO
from sklearn.datasets import load_digits
from stable_baselines3 import PPO

import acqenv
import agents

DIGITS = "FeatureAcquisition-Digits-v1"


def test_the_planes_hold_the_ink_what_is_seen_what_is_legal_and_the_budget():
    env = gym.make(DIGITS, observation="image", split="test", budget=32)
    first, _ = env.reset(seed=0)
    assert first.shape == (4, 40, 40) and [np.unique(plane).tolist() for plane in first] == [[0], [0], [255], [128]]
    bought = np.arange(8, 39)
    for pixel in bought:
        ink, seen, legal, left = env.step(pixel)[0][:, ::5, ::5].reshape(4, 64)
    assert np.flatnonzero(seen).tolist() == np.flatnonzero(legal == 0).tolist() == bought.tolist()
    assert not ink[seen == 0].any() and set(left) == {4}
    assert np.abs(load_digits().data[:, bought] * 255 / 16 - ink[bought]).max(axis=1).min() <= 0.5


@pytest.mark.filterwarnings("ignore:.*different from the unwrapped version")
def test_it_passes_the_checker_and_a_batch_agrees():
    env = gym.make(DIGITS, observation="image", budget=2)
    check_env(env, skip_render_check=True)
    assert gym.make(env.spec).observation_space == env.observation_space
    envs = gym.make_vec(DIGITS, 3, observation="image", budget=2, autoreset_mode="SameStep")
    env.reset(options={"row": 4}), envs.reset(options={"row": 4})
    assert (envs.step([20] * 3)[0][0] == env.step(20)[0]).all()
    observations, _, _, _, info = envs.step([21] * 3)
    assert observations in envs.observation_space and (info["final_obs"][0] == env.step(21)[0]).all()


@pytest.mark.slow
def test_a_stock_cnn_trains_and_is_scored_as_it_plays(tmp_path):
    env = gym.make(DIGITS, observation="image", budget=3)
    PPO("CnnPolicy", env, n_steps=16, batch_size=16, n_epochs=1, seed=0, device="cpu").learn(16).save(tmp_path / "cnn")
    model, spent = PPO.load(tmp_path / "cnn", device="cpu"), []
    env = gym.make(DIGITS, observation="image", budget=3, split="val")
    for row in range(len(env.unwrapped.task.val)):
        observation, done = env.reset(options={"row": row})[0], False
        while not done:
            observation, _, done, _, info = env.step(model.predict(observation, deterministic=True)[0])
        spent.append(info["spent"])
    assert acqenv.evaluate(model, env, split="val")["mean_spent"] == pytest.approx(np.mean(spent))


@pytest.mark.parametrize("kind", ["Cnn", "Mlp", "MultiInput", "CnnLstm"])
def test_a_policy_of_pictures_or_dicts_becomes_a_model_that_plays_alike(kind, tmp_path):
    make = RecurrentPPO if "Lstm" in kind else PPO
    env = gym.make(DIGITS, budget=1, split="val", observation="flat" if kind == "MultiInput" else "image")
    env, task = acqenv.DictObservation(env) if kind == "MultiInput" else env, env.unwrapped.task
    make(f"{kind}Policy", env, n_steps=8, batch_size=8, seed=0, device="cpu").save(tmp_path / "policy")
    policy = make.load(tmp_path / "policy", device="cpu")
    first = policy.predict(env.reset(seed=0)[0], deterministic=True)[0]
    model = agents.Acquirer.from_policy(task, policy, budget=1)
    assert model.start().next().test == task.tests[first].name
    assert acqenv.evaluate(model, env)["log_loss"] == acqenv.evaluate(policy, env)["log_loss"]
    model.save(tmp_path / "model")
    assert agents.load(tmp_path / "model", policy=policy).start().next().test == task.tests[first].name


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("FeatureAcquisition-Cube-v0", {"observation": "image"}, "needs a task of pictures"),
        (DIGITS, {"observation": "images"}, "Did you mean 'image'"),
        (DIGITS, {"observation": "image", "rounds": 2}, "open orders"),
    ],
)
def test_what_has_no_picture_is_refused(name, arguments, message):
    with pytest.raises(ValueError, match=message):
        gym.make(name, **arguments)
