"""What Stable-Baselines3 expects."""

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common import env_util
from stable_baselines3.common.vec_env import VecMonitor, VecNormalize

import acqenv
import agents
from tests.helpers import by_hand, run_python

CUBE = "FeatureAcquisition-Cube-v0"
POINT_NET = {"features_extractor_class": agents.PointNetExtractor}
SHORT = {"n_steps": 8, "batch_size": 32, "n_epochs": 1, "seed": 0}


def test_the_adapter_keeps_the_vec_env_contract():
    venv = agents.make_vec_env(CUBE, 3, seed=0, env_kwargs={"budget": 2})
    assert isinstance(venv, VecMonitor)
    first = venv.reset()
    observations, rewards, dones, infos = venv.step(np.array([20, 1, 2]))
    assert dones.tolist() == [True, False, False] and observations[0].tolist() == first[0].tolist()
    assert infos[0]["episode"]["r"] == rewards[0] < 0 and infos[0]["terminal_observation"].shape == first[0].shape
    assert len({id(info) for info in infos}) == 3 and "target" not in infos[1]
    assert [mask.sum() for mask in venv.env_method("action_masks")] == [21, 20, 20]
    assert len(venv.env_method("action_masks", indices=[1])) == 1
    assert venv.has_attr("action_masks") and venv.get_attr("cost_weight", 0) == [0]
    with pytest.raises(AttributeError):
        venv.get_attr("nothing")


def test_seeds_apply_at_the_next_reset_only_and_share_no_stream():
    def first_values():
        venv.reset()
        return venv.step(np.zeros(4, int))[0][:, 0].tolist()

    venv = agents.make_vec_env(CUBE, 4, seed=0)
    first, resumed = first_values(), first_values()
    venv.seed(1)
    assert len({*first, *resumed, *first_values()}) == 12
    venv.seed(0)
    assert first_values() == first


def test_set_options_reaches_the_next_reset(cube):
    venv = agents.make_vec_env(cube, 2, split="val")
    venv.set_options([{"row": 3}, {"row": 5}])
    venv.reset()
    assert venv.step(np.zeros(2, int))[0][:, 0].tolist() == cube.val.values[[3, 5], 0].tolist()


def test_sb3s_own_make_vec_env_takes_a_reward_through_env_kwargs():
    venv = env_util.make_vec_env(CUBE, 2, seed=0, env_kwargs={"reward": "order"})
    venv.reset()
    reward = venv.step(np.array([3, 3]))[1]
    assert reward[0] > 0 and venv.step(np.array([20, 20]))[3][0]["episode"]["r"] == pytest.approx(reward[0], abs=1e-5)


@pytest.mark.parametrize("shared", [True, False])
def test_the_masked_policy_takes_only_legal_actions_of_785_under_large_logits(shared):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(10, 784))).assign(y=[0, 1] * 5)
    task = acqenv.Task.from_frame(frame, "y")
    venv = agents.make_vec_env("FeatureAcquisition-Tabular-v1", 8, seed=0, illegal="raise", **by_hand(task))
    policy = PPO(
        agents.MaskedPolicy, venv, policy_kwargs={**POINT_NET, "share_features_extractor": shared}, **SHORT
    ).policy
    policy.action_net.bias.data = torch.linspace(1e9, -1e9, 785)
    observations = venv.reset()
    for expected in range(4):
        tensor = torch.tensor(observations)
        actions, _, log_prob = policy(tensor)
        _, again, entropy = policy.evaluate_actions(tensor, actions)
        assert actions.tolist() == policy.predict(observations)[0].tolist() == [expected] * 8
        assert torch.equal(log_prob, again) and torch.isfinite(entropy).all()
        observations = venv.step(actions.numpy())[0]


def test_the_extractor_ignores_hidden_values_and_sees_the_budget(clinic):
    extractor, layout = agents.PointNetExtractor(clinic.layout.space()), clinic.layout
    observed = np.tile([True, True, False, False, True, False], (3, 1))
    values = np.array([[1, 2, 0, 0, 1, 0], [1, 2, np.nan, 5, 1, 2], [1, 2, 0, 0, 1, 0]])
    bits = np.zeros((3, 4)), np.zeros((3, 1)), np.ones((3, 5))
    output = extractor(torch.tensor(layout.build(values, observed, *bits, np.array([1, 1, 0.5]))))
    assert torch.allclose(output[0], output[1]) and not torch.allclose(output[0], output[2])


def test_ortho_init_false_keeps_a_pretrained_encoder():
    class Pretrained(agents.PointNetExtractor):
        def __init__(self, space):
            super().__init__(space)
            self.points.shared.weight.data.fill_(0.5)

    kwargs = {"features_extractor_class": Pretrained, "ortho_init": False}
    policy = PPO(agents.MaskedPolicy, agents.make_vec_env(CUBE, 4), policy_kwargs=kwargs, **SHORT).policy
    assert (policy.features_extractor.points.shared.weight == 0.5).all()


def test_vec_normalize_is_detected(cube):
    with pytest.raises(ValueError, match="norm_obs=False"):
        PPO(agents.MaskedPolicy, VecNormalize(agents.make_vec_env(CUBE, 4)), **SHORT).learn(32)
    with pytest.raises(ValueError, match="norm_obs=False"):
        agents.Acquirer.from_policy(cube, PPO("MlpPolicy", VecNormalize(agents.make_vec_env(CUBE, 4)), **SHORT))


def test_another_env_is_refused():
    with pytest.raises(ValueError, match="not that of an acqenv environment"):
        PPO(agents.MaskedPolicy, gym.make("CartPole-v1"))


@pytest.mark.slow
def test_a_users_ppo_save_loads_in_another_process(tmp_path):
    venv = agents.make_vec_env(CUBE, 4)
    model = PPO(agents.MaskedPolicy, venv, policy_kwargs=POINT_NET, **SHORT).learn(64)
    model.save(tmp_path / "ppo")
    code = f"""
import sys, gymnasium as gym, stable_baselines3 as sb3
model = sb3.PPO.load(sys.argv[1])
print(type(model.policy).__module__, model.predict(gym.make("{CUBE}").reset()[0], deterministic=True)[0])
"""
    assert (
        run_python(code, tmp_path / "ppo") == f"agents.networks {model.predict(venv.reset()[0], deterministic=True)[0]}"
    )


@pytest.mark.parametrize(
    ("algorithm", "policy", "options"),
    [
        (PPO, "MlpPolicy", SHORT),
        (PPO, agents.MaskedPolicy, {**SHORT, "policy_kwargs": POINT_NET}),
        (MaskablePPO, "MlpPolicy", SHORT),
        (A2C, "MlpPolicy", {"seed": 0}),
        (DQN, "MlpPolicy", {"buffer_size": 500, "learning_starts": 16, "seed": 0, "policy_kwargs": POINT_NET}),
    ],
)
def test_stock_agents_train_and_once_wrapped_act_legally_and_save(algorithm, policy, options, cube, tmp_path):
    rules = {"budget": 4, "allow_stop": False}
    model = algorithm(policy, agents.make_vec_env(CUBE, 4, **rules), **options).learn(64)
    masks = algorithm is MaskablePPO or policy is agents.MaskedPolicy
    assert (acqenv.evaluate(model, cube, split="val", **rules)["illegal_rate"] == 0) == masks
    wrapped = agents.Acquirer.from_policy(cube, model, **rules)
    scores = acqenv.evaluate(wrapped, cube, split="val")
    assert (scores["illegal_rate"], scores["mean_features"]) == (0, 4)
    wrapped.save(tmp_path)
    assert acqenv.evaluate(agents.load(tmp_path), cube, split="val") == scores
