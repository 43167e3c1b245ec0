"""A reward of your own: one function of a batched step, which serves single and batched envs alike."""

import numpy as np
from stable_baselines3 import PPO

import acqenv
import agents


def confident_or_fined(step: acqenv.Step) -> np.ndarray:
    """At the end the probability of the true class, less a fine for a wrong answer. Tests cost 0.03 each."""
    chance = step.predictions[np.arange(len(step.target)), step.target]
    wrong = step.predictions.argmax(axis=1) != step.target
    return step.done * (chance - 0.5 * wrong) - 0.03 * step.price


venv = agents.make_vec_env("FeatureAcquisition-Cube-v0", n_envs=128, reward=confident_or_fined)
model = PPO(
    agents.MaskedPolicy,
    venv,
    n_steps=16,
    batch_size=512,
    n_epochs=4,
    learning_rate=2e-3,
    gamma=1.0,
    gae_lambda=0.8,
    seed=0,
    device="cpu",
)
model.learn(100_000)

print(acqenv.evaluate(model, acqenv.load_task("Cube")))  # its mean_return is the terminal one, whatever trained it
