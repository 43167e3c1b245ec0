import numpy as np
import pytest
import torch
from stable_baselines3 import DQN, PPO

import agents
from agents.policies.network import ACTIVATIONS
from generative.fitting.forward import softmax
from tests.helpers import Counting, by_hand

POINTS = {"features_extractor_class": agents.PointNetExtractor, "features_extractor_kwargs": {"hidden": [7]}}


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize(
    ("algorithm", "options"), [(PPO, {}), (PPO, {**POINTS, "share_features_extractor": False}), (DQN, POINTS)]
)
def test_a_saved_network_has_the_preferences_of_the_torch_one(clinic, tmp_path, algorithm, options, activation):
    arguments = by_hand(clinic)
    env = agents.make_vec_env(arguments.pop("task"), 16, seed=0, **arguments)
    stock = algorithm(
        "MlpPolicy", env, policy_kwargs={**options, "activation_fn": getattr(torch.nn, activation)}, seed=0
    )
    for weight in stock.policy.parameters():
        torch.nn.init.normal_(weight, std=0.2)
    model = agents.Acquirer.from_policy(clinic, stock, Counting(clinic))
    model.save(tmp_path)
    env.reset()
    seen = model.rules.state_of(env.step(np.arange(16) % 4)[0]), model.rules
    found = agents.load(tmp_path, predictor=Counting(clinic)).policy.legal_scores(*seen)
    np.testing.assert_allclose(softmax(found), softmax(model.policy.legal_scores(*seen)), atol=1e-4)
