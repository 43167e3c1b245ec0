"""Stock Stable-Baselines3 PPO. It has no mask, so it has to learn that an illegal action ends the episode."""

from stable_baselines3 import PPO

import acqenv
import agents

venv = agents.make_vec_env("FeatureAcquisition-Cube-v0", n_envs=128)  # one batched env, as a VecEnv
model = PPO(
    "MlpPolicy",
    venv,
    n_steps=16,
    batch_size=512,
    n_epochs=4,
    learning_rate=lambda remaining: 3e-3 * remaining,
    gamma=1.0,  # waiting costs nothing but the price
    gae_lambda=0.8,
    ent_coef=0.01,
    seed=0,
    device="cpu",
).learn(128 * 16 * 195)  # just under 400,000 steps

print(acqenv.evaluate(model, acqenv.load_task("Cube")))
