"""Every Stable-Baselines3 model is treated alike, also after saving, resuming or a change of its env's terms."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import ARS, QRDQN, RecurrentPPO
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecNormalize

import acqenv
import agents
from tests.helpers import Counting, by_hand

CUBE = "FeatureAcquisition-Cube-v0"


def clinic_env(clinic, seed=None):
    return agents.make_vec_env(clinic, 4, seed, predictor=Counting(clinic), transitions="data")


@pytest.mark.parametrize(
    ("kind", "policy"), [(QRDQN, "MlpPolicy"), (RecurrentPPO, "MlpLstmPolicy"), (ARS, "MlpPolicy")]
)
def test_a_model_with_q_values_or_logits_takes_its_best_legal_action(kind, policy, clinic):
    how = {"zero_policy": False} if kind is ARS else {}
    raw, rules = kind(policy, clinic_env(clinic), seed=1, device="cpu", **how), {"allow_stop": False}
    model = agents.Acquirer.from_policy(clinic, raw, Counting(clinic), **rules)
    assert acqenv.evaluate(raw, clinic, predictor=Counting(clinic), **rules)["illegal_rate"] > 0
    assert acqenv.evaluate(model, clinic, illegal="raise")["mean_spent"] == pytest.approx(clinic.prices.total)
    observations = clinic_env(clinic, seed=0).reset()  # with every action legal, it acts as the model itself does
    np.testing.assert_array_equal(
        agents.Acquirer.from_policy(clinic, raw, Counting(clinic)).predict(observations)[0],
        raw.predict(observations, deterministic=True)[0],
    )


def test_a_recurrent_model_keeps_its_state_and_forgets_it_at_an_episodes_start(clinic):
    raw, observations = (
        RecurrentPPO("MlpLstmPolicy", clinic_env(clinic), seed=0, device="cpu"),
        clinic_env(clinic, 0).reset(),
    )
    model, starts = agents.Acquirer.from_policy(clinic, raw, Counting(clinic)), np.array([True, False, False, True])
    first = model.predict(observations)[1]
    second = model.predict(observations, first, starts)[1]
    np.testing.assert_allclose(second, raw.predict(observations, first, starts)[1], atol=1e-6)
    assert np.isclose(second[0], first[0], atol=1e-6).all(axis=(0, 2)).tolist() == starts.tolist()


@pytest.mark.parametrize("norm_obs", [True, False])
def test_the_guard_against_rescaled_observations_outlives_saving(norm_obs, clinic, tmp_path):
    env = VecNormalize(clinic_env(clinic), norm_obs=norm_obs)
    PPO("MlpPolicy", env, n_steps=16, n_epochs=1, seed=0, device="cpu").learn(64).save(tmp_path / "ppo")
    loaded = PPO.load(tmp_path / "ppo", device="cpu")
    if norm_obs:
        with pytest.raises(ValueError, match="rescaled by VecNormalize"):
            agents.Acquirer.from_policy(clinic, loaded, Counting(clinic))
        with pytest.raises(ValueError, match="rescaled by VecNormalize"):
            acqenv.evaluate(PPO.load(tmp_path / "ppo", clinic_env(clinic), device="cpu"), clinic)
    else:
        assert (
            acqenv.evaluate(agents.Acquirer.from_policy(clinic, loaded, Counting(clinic)), clinic)["illegal_rate"] == 0
        )


@pytest.mark.parametrize("seeds", [{"seed": 0}, {}], ids=["the model's seed", "the env's seed"])
def test_a_resumed_run_meets_other_rows_and_the_same_ones_each_time(seeds, clinic, tmp_path):
    def first_rows(model, **how):
        return model.learn(64, **how).rollout_buffer.observations.reshape(4, 16, -1)[:, 0, 0].tolist()

    model = PPO("MlpPolicy", clinic_env(clinic, 0), n_steps=16, n_epochs=1, device="cpu", **seeds)
    first = first_rows(model)
    model.save(tmp_path / "ppo")
    resumed = [
        first_rows(PPO.load(tmp_path / "ppo", clinic_env(clinic, 0), device="cpu"), reset_num_timesteps=False)
        for _ in range(2)
    ]
    assert (
        first != resumed[0] == resumed[1] == first_rows(PPO.load(tmp_path / "ppo", clinic_env(clinic, 0), device="cpu"))
    )


def test_a_curriculum_sets_the_cost_weight_and_the_budget_of_a_batch():
    venv = agents.make_vec_env(CUBE, 2, seed=0)
    venv.reset()
    venv.set_attr("cost_weight", 0.5)
    assert venv.step(np.array([0, 0]))[1].tolist() == [-0.5, -0.5]
    venv.env_method("set_wrapper_attr", "budget", 1)
    venv.reset()
    assert venv.step(np.array([0, 1]))[2].all()
    with pytest.raises(AttributeError, match="missing cannot be changed"):
        venv.set_attr("missing", "refund")


@pytest.mark.parametrize("wrap", [lambda env: env, lambda env: acqenv.TerminalReward(env, cost_weight=9)])
def test_a_curriculum_sets_them_on_a_single_env(wrap):
    env = gym.wrappers.RecordEpisodeStatistics(wrap(gym.make(CUBE)))
    env.set_wrapper_attr("cost_weight", 0.5), env.set_wrapper_attr("budget", 2)
    env.reset(seed=0)
    assert (env.step(0)[1], env.step(1)[2]) == (-0.5, True)
    with pytest.raises(ValueError, match="cost_weight must be"):
        env.set_wrapper_attr("cost_weight", -1)
    with pytest.raises(AttributeError, match="cannot be changed"):
        env.set_wrapper_attr("transitions", "data")


class Summing(torch.nn.Module):
    """Its one output is the number of values seen, less 1. In training mode it is noise."""

    def __init__(self):
        super().__init__()
        self.dropout, self.shift = torch.nn.Dropout(0.9), torch.nn.Parameter(torch.ones(1))

    def forward(self, values, observed):
        return self.dropout(observed.sum(dim=1) - self.shift + 0 * values.sum(dim=1))


def test_a_torch_module_as_predictor(clinic):
    module, values, observed = Summing(), np.full((2, 6), np.nan), np.zeros((2, 6), bool)
    values[:, 0], values[1, 1], observed[:, 0], observed[1, 1] = 0, 0, True, True
    np.testing.assert_allclose(
        acqenv.TorchPredictor(module).predict(values, observed)[:, 1], [0.5, 1 / (1 + np.e**-1)], 1e-6
    )
    assert (
        acqenv.TorchPredictor(module, "values").predict(values, observed).tolist() == [0, 1] and module.dropout.training
    )
    with pytest.raises(ValueError, match=r"Pass acqenv\.TorchPredictor"):
        acqenv.AcquisitionEnv(**by_hand(clinic, predictor=module))
