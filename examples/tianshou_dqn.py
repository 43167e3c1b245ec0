"""Tianshou's DQN, which reads the mask from a Dict observation with the keys ``obs`` and ``mask``."""

import gymnasium as gym
import numpy as np
import torch
from tianshou.algorithm import DQN
from tianshou.algorithm.modelfree.dqn import DiscreteQLearningPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Batch, Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv
from tianshou.trainer import OffPolicyTrainerParams
from tianshou.utils.net.common import Net

import acqenv

task = acqenv.load_task("Cube")


def make_env() -> gym.Env:
    env = gym.make("FeatureAcquisition-Cube-v0", task=task, reward="shaped")
    return acqenv.DictObservation(env, observation_key="obs", mask_key="mask", mask_dtype=bool)


class Greedy:
    """Tianshou's policy behind the `predict` that acqenv.evaluate calls."""

    def predict(self, observation: np.ndarray, deterministic: bool = True) -> tuple[np.ndarray, None]:
        mask = task.layout.split(observation).legal > 0
        return policy(Batch(obs=Batch(obs=observation, mask=mask), info={})).act, None


torch.manual_seed(0)
np.random.seed(0)  # noqa: NPY002 (Tianshou explores with the global generator)
envs, actions = DummyVectorEnv([make_env] * 16), make_env().action_space
envs.seed(0)
network = Net(state_shape=task.layout.size, action_shape=actions.n, hidden_sizes=[128])
policy = DiscreteQLearningPolicy(model=network, action_space=actions, eps_training=0.3)
algorithm = DQN(policy=policy, optim=AdamOptimizerFactory(lr=3e-3), gamma=0.9, target_update_freq=50)
algorithm.run_training(
    OffPolicyTrainerParams(
        training_collector=Collector(algorithm, envs, VectorReplayBuffer(20_000, 16), exploration_noise=True),
        max_epochs=1,
        epoch_num_steps=6400,
        collection_step_num_env_steps=64,
        update_step_num_gradient_steps_per_sample=1 / 16,
        batch_size=256,
        show_progress=False,
        verbose=False,
    )
)

print(acqenv.evaluate(Greedy(), task))
