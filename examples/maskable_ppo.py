"""sb3-contrib's MaskablePPO, which finds the env's ``action_masks()`` by itself."""

from sb3_contrib import MaskablePPO

import acqenv
import agents

venv = agents.make_vec_env("FeatureAcquisition-Cube-v0", n_envs=128)
model = MaskablePPO(
    "MlpPolicy",
    venv,
    n_steps=16,
    batch_size=512,
    n_epochs=4,
    learning_rate=lambda remaining: 3e-3 * remaining,
    gamma=1.0,
    gae_lambda=0.8,
    ent_coef=0.01,
    seed=0,
    device="cpu",
).learn(128 * 16 * 195)  # just under 400,000 steps

print(acqenv.evaluate(model, acqenv.load_task("Cube")))  # evaluate passes the masks to policies that take them
