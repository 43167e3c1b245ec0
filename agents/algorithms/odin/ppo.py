"""Stock Stable-Baselines3 PPO on a batched env."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from stable_baselines3 import PPO
from stable_baselines3.common.logger import Logger, make_output_format
from stable_baselines3.common.vec_env import VecEnv, VecMonitor, VecNormalize

from acqenv import Predictor
from agents.algorithms.odin.callback import KeepBest
from agents.algorithms.odin.settings import OdinSettings
from agents.networks import MaskedPolicy, PointNetExtractor
from agents.policies.network import NetworkPolicy
from agents.sb3.belief import BeliefObservation
from agents.sb3.vec_env import BatchedVecEnv
from agents.training.run import Run
from generative.fitting.training import isolated


def learn(env: Any, predictor: Predictor, run: Run, settings: OdinSettings) -> NetworkPolicy:
    """Train, and return the policy that earns most on the validation rows."""
    venv: VecEnv = BatchedVecEnv(BeliefObservation(env) if settings.reads_belief else env)
    if run.monitor.log_dir is not None:  # only the logs read episode statistics
        venv = VecMonitor(venv)
    # Rewards differ a hundredfold between tasks; scaled, one set of settings serves them all.
    venv = VecNormalize(venv, norm_obs=False, gamma=1.0, clip_reward=np.inf)
    with isolated(run.policy_seed, run.device), run.monitor.stage("policy", settings.total_timesteps) as log:
        ppo, keep_best = _ppo(venv, run, settings), KeepBest(predictor, run, settings, log)
        try:
            ppo.learn(settings.total_timesteps, callback=keep_best)
        finally:
            ppo.logger.close()
    return keep_best.checkpoints.best()


def _ppo(venv: VecEnv, run: Run, settings: OdinSettings) -> PPO:
    venv.seed(run.policy_seed)  # PPO's own seed= would reseed the caller's GPUs too
    ppo = PPO(
        MaskedPolicy,
        venv,
        learning_rate=lambda remaining: settings.learning_rate * max(remaining, 0.0),
        n_steps=settings.n_steps,
        batch_size=min(settings.batch_size, settings.n_envs * settings.n_steps),
        n_epochs=settings.n_epochs,
        gamma=1.0,  # waiting costs nothing but the price, which the reward already counts
        gae_lambda=settings.gae_lambda,
        clip_range=settings.clip_range,
        ent_coef=settings.ent_coef,
        policy_kwargs={
            "features_extractor_class": PointNetExtractor,
            "features_extractor_kwargs": {"set_size": settings.set_size, "hidden": list(settings.shared_arch)},
            "net_arch": list(settings.net_arch),
            "optimizer_kwargs": {"eps": 1e-5, "fused": True},
        },
        device=run.device,
    )
    folder = None if run.monitor.log_dir is None else str(Path(run.monitor.log_dir, "ppo"))
    ppo.set_logger(Logger(folder, [] if folder is None else [make_output_format("tensorboard", folder)]))
    return ppo
