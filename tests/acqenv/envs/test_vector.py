import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode

import acqenv
from tests.helpers import run_python

CUBE = "FeatureAcquisition-Cube-v0"


def assert_same_info(found, expected):
    assert found.keys() == expected.keys()
    for key, value in expected.items():
        if isinstance(value, dict):
            assert_same_info(found[key], value)
        elif key == "final_obs":
            np.testing.assert_equal(list(found[key]), list(value))
        else:
            np.testing.assert_allclose(found[key], value, atol=1e-4, err_msg=key)


@pytest.mark.parametrize("reward", ["terminal", "order", "shaped"])
@pytest.mark.parametrize("mode", list(AutoresetMode))
def test_each_autoreset_mode_matches_gymnasiums_own_vector_env(mode, reward):
    arguments = {"reward": reward, "budget": (1, 4), "cost_weight": 0.05}
    ours = gym.make_vec(CUBE, 4, autoreset_mode=mode, **arguments)
    theirs = gym.make_vec(CUBE, 4, vectorization_mode="sync", vector_kwargs={"autoreset_mode": mode}, **arguments)
    assert ours.autoreset_mode is mode and ours.observation_space == theirs.observation_space
    rng = np.random.default_rng(0)
    np.testing.assert_equal(ours.reset(seed=[5, 6, 7, 8]), theirs.reset(seed=[5, 6, 7, 8]))
    for _ in range(40):
        actions = rng.integers(15, 21, size=4)
        found, expected = ours.step(actions), theirs.step(actions)
        for one, other in zip(found[:4], expected[:4], strict=True):
            np.testing.assert_allclose(one, other, atol=1e-4)
        assert_same_info(found[4], expected[4])
        if mode is AutoresetMode.DISABLED and found[2].any():
            np.testing.assert_equal(*(envs.reset(options={"reset_mask": found[2]}) for envs in (ours, theirs)))


def test_the_default_is_next_step_and_metadata_is_per_instance():
    first, second = gym.make_vec(CUBE, 2), gym.make_vec(CUBE, 2, autoreset_mode="SameStep")
    assert first.metadata["autoreset_mode"] is AutoresetMode.NEXT_STEP is not second.metadata["autoreset_mode"]
    assert first.metadata is not acqenv.AcquisitionVectorEnv.metadata


def test_rows_and_rewards_differ_between_envs_and_between_neighbouring_seeds():
    rewards = []
    for seed in (0, 1):
        envs = gym.make_vec(CUBE, 8, reward="order")
        envs.reset(seed=seed)
        rewards += envs.step(np.full(8, 4))[1].tolist()
    assert len(set(rewards)) == 16


def test_a_running_env_shows_no_target_when_its_neighbour_ends():
    envs = gym.make_vec(CUBE, 50)
    envs.reset(seed=0)
    info = envs.step([20] + [0] * 49)[4]
    assert info["_target"].tolist() == [True] + [False] * 49
    assert not info["target"][1:].any()


def test_reset_options_are_per_env(cube):
    envs = gym.make_vec(CUBE, 2, split="test", render_mode="ansi")
    envs.reset(options={"row": [7, 9], "budget": [1, None]})
    observations, _, terminated, *_ = envs.step([0, 0])
    assert observations[:, 0].tolist() == cube.test.values[[7, 9], 0].tolist()
    assert terminated.tolist() == [True, False]
    assert envs.action_masks().sum(axis=1).tolist() == [1, 20]
    assert ["ended" in frame for frame in envs.render()] == [True, False]


def test_a_pickled_vector_env_goes_on_identically():
    envs = gym.make_vec(CUBE, 3)
    envs.reset(seed=0)
    np.testing.assert_equal(pickle.loads(pickle.dumps(envs)).step([1, 2, 20]), envs.step([1, 2, 20]))


def test_misuse_is_explained():
    envs = gym.make_vec(CUBE, 2, autoreset_mode="Disabled")
    with pytest.raises(gym.error.ResetNeeded):
        envs.step([0, 0])
    with pytest.raises(ValueError, match="one per env"):
        envs.reset(seed=[1])
    envs.reset()
    with pytest.raises(ValueError, match="each of 2 episodes"):
        envs.step([0])
    envs.step([0, 20])
    with pytest.raises(gym.error.ResetNeeded, match="reset_mask"):
        envs.step([1, 1])
    with pytest.raises(ValueError, match="wrap each single env"):
        acqenv.ShapedReward(gym.make_vec(CUBE, 2, vectorization_mode="sync"))


def test_worker_processes_run_the_prefixed_id():
    code = f"""
import gymnasium as gym
envs = gym.make_vec("acqenv:{CUBE}", 2, vectorization_mode="async", vector_kwargs={{"context": "spawn"}})
envs.reset(seed=0)
print(envs.step([20, 0])[2].tolist())
envs.close()
"""
    assert run_python(code, timeout=120) == "[True, False]"


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_max_episode_steps_truncates_as_in_single_envs(mode):
    how = {"max_episode_steps": 2, "transitions": "data"}
    ours = gym.make_vec("FeatureAcquisition-Cube-v0", 2, autoreset_mode=mode, **how)
    theirs = gym.make_vec("FeatureAcquisition-Cube-v0", 2, "sync", vector_kwargs={"autoreset_mode": mode}, **how)
    ours.reset(seed=[1, 2]), theirs.reset(seed=[1, 2])
    n_truncated = 0
    for actions in ([0, 0], [1, 20], [2, 3], [3, 4], [4, 5], [5, 20], [6, 7]):
        steps = [env.step(np.array(actions))[:4] for env in (ours, theirs)]
        for own, expected in zip(*steps, strict=True):
            np.testing.assert_allclose(own, expected, atol=1e-5)
        n_truncated += steps[0][3].sum()
    assert n_truncated >= 3
