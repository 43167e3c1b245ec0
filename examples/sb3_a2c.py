"""Stock Stable-Baselines3 A2C, on the shaped reward, which pays at every step."""

from stable_baselines3 import A2C

import acqenv
import agents

venv = agents.make_vec_env("FeatureAcquisition-Cube-v0", n_envs=128, reward="shaped")
model = A2C(
    "MlpPolicy", venv, n_steps=4, learning_rate=3e-3, gamma=1.0, gae_lambda=0.7, ent_coef=0.01, seed=0, device="cpu"
)
model.learn(100_000)

print(acqenv.evaluate(model, acqenv.load_task("Cube")))
