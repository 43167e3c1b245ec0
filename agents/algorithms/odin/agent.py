"""ODIN (Zannone et al. 2019): PPO with a PointNet, trained on roll-outs from a Partial VAE.

Training has three stages: the predictor, the Partial VAE, and stock Stable-Baselines3 PPO. The policy that is
kept is the one that earns most on the real validation rows. The model-free twin skips the Partial VAE and
replays the training rows, with the same networks and steps.

With few rows a Partial VAE's samples teach little. So on a small table the validation rows may put a Gaussian mixture
in its place, and may choose a predictor that was trained on the mixture's samples too.
"""

from __future__ import annotations

from typing import ClassVar

import numpy as np

import acqenv
from acqenv.episode.rewards import shaped
from acqenv.models.choice import Models
from agents.algorithms.odin.few_rows import FEW_ROWS, choose_models
from agents.algorithms.odin.settings import OdinSettings
from agents.serving.network_policy import NetworkPolicy
from agents.training.agent import BuiltInAgent
from agents.training.run import Run


class Odin(BuiltInAgent[OdinSettings]):
    """PPO with a PointNet, trained on roll-outs from a Partial VAE."""

    settings_class = OdinSettings
    restore = NetworkPolicy
    takes = ("reward", "generator")
    model_based: ClassVar[bool] = True

    def fit(self, run: Run) -> tuple[NetworkPolicy, acqenv.Predictor]:
        """Train, and return the policy with its predictor."""
        from agents.algorithms.odin.ppo import learn  # loading a saved model must not import torch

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
        return learn(acqenv.RewardWrapper(env, reward), predictor, run, settings), predictor

    def _models(self, run: Run, samples: bool) -> Models:
        settings, is_free = self.settings, run.predictor is None and run.generator is None
        if not (samples and settings.tries_mixture and is_free and len(run.task.train) <= FEW_ROWS):
            return run.models(settings.predictor, settings.vae)
        predictor, generator = choose_models(run, run.candidates(settings.predictor, settings.vae))
        return run.models(settings.predictor, settings.vae, default_predictor=predictor, default_generator=generator)


def _guided(step: acqenv.Step) -> np.ndarray:
    """The terminal reward, shaped by the merit that the predictor expects. The best policy stays the same.

    The shaped reward measures progress against the label, so a rare class pays hundreds of times a cheap test's price
    and drowns the signal. Here the label counts only at the end. A predicted mean expects no merit of itself, so
    regression keeps the shaped reward.
    """
    objective = step.schema.target.objective
    if not objective.n_classes:
        return shaped(step)
    after = np.where(
        step.done, objective.merit(step.predictions, step.target), objective.expected_merit(step.predictions)
    )
    return after - objective.expected_merit(step.predictions_before) - step.cost_weight * step.price


class OdinModelFree(Odin):
    """The same networks and steps as odin, trained on the real rows alone."""

    model_based = False
