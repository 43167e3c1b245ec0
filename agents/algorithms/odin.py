"""ODIN (Zannone et al. 2019): PPO with a PointNet, trained on roll-outs from a Partial VAE.

Training has three stages: the predictor, the Partial VAE, and stock Stable-Baselines3 PPO. The policy that is
kept is the one that earns most on the real validation rows. The model-free twin skips the Partial VAE and
replays the training rows, with the same networks and steps.

With few rows a Partial VAE's samples teach little. So on a small table the validation rows may put a Gaussian mixture
in its place, and may choose a predictor that was trained on the mixture's samples too.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from stable_baselines3 import PPO
from stable_baselines3.common.logger import Logger, make_output_format
from stable_baselines3.common.vec_env import VecEnv, VecMonitor, VecNormalize

import acqenv
from acqenv.envs.sources import LABELS, REAL_FRACTION, check_sampling
from acqenv.episode.rewards import shaped
from acqenv.models.choice import Models
from acqenv.models.selection import FEW_ROWS
from agents.networks import MaskedPolicy, PointNetExtractor
from agents.sb3.belief import BeliefObservation
from agents.sb3.callback import KeepBest
from agents.sb3.vec_env import BatchedVecEnv
from agents.serving.network_policy import NetworkPolicy
from agents.training.agent import BuiltInAgent
from agents.training.run import Run
from generative import PredictorSettings, VAESettings
from generative.settings import check_numbers
from generative.training import check_device, isolated


@dataclass(frozen=True, kw_only=True)
class OdinSettings:
    """Settings of ``odin`` and ``odin-model-free``. PPO's keep their Stable-Baselines3 names."""

    total_timesteps: int = 1_000_000
    n_envs: int = 512
    n_steps: int = 16  # per env and update; about three episodes
    batch_size: int = 1024
    n_epochs: int = 2
    learning_rate: float = 4e-3  # falls linearly to 0
    gae_lambda: float = 0.7  # episodes are short and their returns noisy, so lean on the critic
    ent_coef: float = 0.01
    clip_range: float = 0.2
    n_checks: int = 25  # looks at the validation rows over the run

    set_size: int = 32  # the length of the policy's PointNet code
    shared_arch: tuple[int, ...] = ()  # the layers after it that the actor and the critic share
    net_arch: tuple[int, ...] = (64, 64)  # and those that each then has of its own
    reads_belief: bool = True  # also give the policy the predictor's output
    shaping: bool = True  # with no reward named, pay the terminal return out along the way

    transitions: str = "pvae"  # these three are arguments of the env; model-free ignores them
    real_fraction: float = REAL_FRACTION
    labels: str = LABELS
    tries_mixture: bool = True  # on a small table; see the module's description

    predictor: PredictorSettings = field(default_factory=PredictorSettings)
    vae: VAESettings = field(default_factory=VAESettings)

    def __post_init__(self) -> None:
        counts = ("total_timesteps", "n_envs", "n_steps", "batch_size", "n_epochs", "n_checks", "set_size")
        check_numbers(self, positive=(*counts, "learning_rate", "clip_range"))
        check_sampling(self.transitions, self.real_fraction, self.labels)
        if min(self.batch_size, self.n_envs * self.n_steps) < 2:
            raise ValueError("PPO needs batch_size and n_envs * n_steps of at least 2.")

    @classmethod
    def paper(cls) -> Self:
        """The paper's recipe: its layer sizes, its plain Partial VAE, no belief input and no shaping."""
        return cls(
            set_size=20,
            shared_arch=(500, 200),
            net_arch=(),
            reads_belief=False,
            shaping=False,
            gae_lambda=0.9,
            learning_rate=1e-3,
            labels="predictor",
            tries_mixture=False,
            predictor=PredictorSettings.paper(),
            vae=VAESettings.paper(),
        )


class Odin(BuiltInAgent[OdinSettings]):
    """PPO with a PointNet, trained on roll-outs from a Partial VAE."""

    settings_class = OdinSettings
    restore = NetworkPolicy.restore
    takes = ("reward", "generator")
    model_based: ClassVar[bool] = True

    def fit(self, run: Run) -> tuple[NetworkPolicy, acqenv.Predictor]:
        """Train, and return the policy with its predictor."""
        task, settings = run.task, self.settings
        samples = self.model_based and settings.transitions != "data" and settings.real_fraction < 1
        models = self._models(run, samples)
        predictor, generator = models.predictor(), models.generator() if samples else None
        env = acqenv.AcquisitionVectorEnv(
            settings.n_envs,
            task,
            autoreset_mode="SameStep",
            transitions=settings.transitions if samples else "data",
            real_fraction=settings.real_fraction,
            labels=settings.labels,
            predictor=predictor,
            generator=generator,
            **run.rules,
        )
        reward = run.reward or (_guided if settings.shaping else "terminal")
        with isolated(run.policy_seed, check_device(run.device)):
            ppo = self._ppo(self._wrap(acqenv.RewardWrapper(env, reward), run), run)
            policy = NetworkPolicy(ppo.policy, task.schema, predictor if settings.reads_belief else None)
            with run.monitor.stage("policy", settings.total_timesteps) as log:
                keep_best = KeepBest(policy, predictor, run, settings.total_timesteps / settings.n_checks, log)
                try:
                    ppo.learn(settings.total_timesteps, callback=keep_best)
                finally:
                    ppo.logger.close()
        return policy, predictor

    def _models(self, run: Run, samples: bool) -> Models:
        settings, is_free = self.settings, run.predictor is None and run.generator is None
        if not (samples and settings.tries_mixture and is_free and len(run.task.train) <= FEW_ROWS):
            return run.models(settings.predictor, settings.vae)
        selection = run.select(settings.predictor, only_pointnets=True)
        generator = "mixture" if selection.trusts_mixture else "pvae"
        run.summary.append(f"The validation rows chose the generator {generator!r}.")
        return run.models(settings.predictor, settings.vae, default_predictor="auto", default_generator=generator)

    def _wrap(self, env: Any, run: Run) -> VecEnv:
        venv: VecEnv = BatchedVecEnv(BeliefObservation(env) if self.settings.reads_belief else env)
        if run.monitor.log_dir is not None:  # only the logs read episode statistics
            venv = VecMonitor(venv)
        # Rewards differ a hundredfold between tasks; scaled, one set of settings serves them all.
        return VecNormalize(venv, norm_obs=False, gamma=1.0, clip_reward=np.inf)

    def _ppo(self, venv: VecEnv, run: Run) -> PPO:
        settings = self.settings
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


def _guided(step: acqenv.Step) -> np.ndarray:
    """The terminal reward, shaped by the merit that the predictor expects. The best policy stays the same.

    The shaped reward measures progress against the label, so a rare class pays hundreds of times a cheap test's price
    and drowns the signal. Here the label counts only at the end. A predicted mean expects no merit of itself, so
    regression keeps the shaped reward.
    """
    target = step.schema.target
    if not target.n_classes:
        return shaped(step)
    after = np.where(
        step.done,
        target.objective.merit(step.predictions, step.target),
        target.objective.expected_merit(step.predictions),
    )
    return after - target.objective.expected_merit(step.predictions_before) - step.cost_weight * step.price


class OdinModelFree(Odin):
    """The same networks and steps as odin, trained on the real rows alone."""

    model_based = False
