"""Stock Stable-Baselines3 DQN. With no mask, it learns best where an illegal action buys a random legal test."""

from stable_baselines3 import DQN

import acqenv
import agents

venv = agents.make_vec_env("FeatureAcquisition-Cube-v0", n_envs=64, reward="shaped", illegal="random")
model = DQN(
    "MlpPolicy",
    venv,
    learning_rate=2e-3,
    buffer_size=100_000,
    batch_size=256,
    gamma=0.9,
    train_freq=1,
    target_update_interval=3000,
    exploration_fraction=0.5,
    seed=0,
    device="cpu",
).learn(60_000)

task = acqenv.load_task("Cube")
print(acqenv.evaluate(agents.Acquirer.from_policy(task, model), task))  # which takes the best legal action
