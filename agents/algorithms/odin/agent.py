"""ODIN (Zannone et al. 2019): PPO with a PointNet, trained on roll-outs from a Partial VAE.

It fits a predictor and a Partial VAE, and on roll-outs and real rows runs stock Stable-Baselines3 PPO.
The policy that is kept is the one that earns most on the real validation rows, and the predictor is then fitted to it.
The model-free twin replays the training rows, with the same networks and steps.
"""

from __future__ import annotations

from typing import ClassVar

import numpy as np

import acqenv
from acqenv.episode.rewards import shaped
from acqenv.models.fitting import VAEGenerator
from acqenv.models.registry import MANY_ROWS
from agents.algorithms.odin.settings import OdinSettings
from agents.policies.network import NetworkPolicy
from agents.serving.acquirer import Acquirer
from agents.training.agent import BuiltInAgent, Trained
from agents.training.run import Run
from agents.training.sampled import Sampled
from agents.training.shortlist import on_shortlist
from generative import VAESettings

_BESIDE_POOR_SAMPLES = 0.75  # the least share of real rows


class Odin(BuiltInAgent[OdinSettings]):
    """PPO with a PointNet, trained on roll-outs from a Partial VAE."""

    settings_class = OdinSettings
    restore = NetworkPolicy
    plans_rounds = True
    takes = ("reward", "generator", "outages")
    model_based: ClassVar[bool] = True

    def train(self, run: Run) -> Trained:
        """Train, on a wide table with a shortlist of the tests, unless a reward may count on all."""
        return on_shortlist(run, 0 if run.reward else self.settings.max_tests, self._trained)

    def _trained(self, run: Run) -> Trained:
        from agents.algorithms.odin.ppo import learn  # loading a saved model must not import torch

        task, settings = run.task, self.settings
        vae = settings.vae_family or task.families[1]
        if run.generator is None and vae != "gaussian-pvae" and settings.vae != VAESettings():
            raise ValueError(
                "The setting vae is for the Gaussian Partial VAE, which is not in use. Also set vae_family to "
                "'gaussian-pvae', or change the setting binned_vae."
            )
        models = run.models(settings, usual="auto", vae=vae)
        share, summary = settings.real_fraction, []
        if not self.model_based or settings.transitions == "data":
            share = 1.0
        elif share is None:  # samples smooth what few rows show, and blur what many do
            share = max(0.5, len(task.train) / (len(task.train) + MANY_ROWS))
        predictor, generator = models.quick_predictor(), models.generator() if share < 1 else None
        if isinstance(generator, VAEGenerator) and generator.complaint and run.generator is None:
            share = max(share, _BESIDE_POOR_SAMPLES)
            summary = [f"{generator.complaint} So {share:.0%} of the rows that the policy learned from were real."]
        env = acqenv.AcquisitionVectorEnv(
            settings.n_envs,
            task,
            autoreset_mode="SameStep",
            transitions=settings.transitions,
            real_fraction=share,
            labels=settings.labels,
            predictor=predictor,
            generator=generator,
            **vars(run.terms),
        )
        reward = run.reward or (_belief_shaped if settings.shaping else "terminal")
        policy = learn(acqenv.RewardWrapper(env, reward), predictor, run, settings)
        if models.is_auto:
            policy = policy.keeping_predictor()
            predictor = run.refit(models, [policy], settings.tuning_steps, tuned=predictor).predictor
        sampled = Sampled(task, generator, share) if share < 1 else None
        return Trained(Acquirer(task.schema, policy, predictor, run.terms), summary, sampled=sampled)


def _belief_shaped(step: acqenv.Step) -> np.ndarray:
    """The terminal reward, shaped by the merit that the predictor expects. The best policy stays the same.

    The shaped reward measures progress against the label, so a rare class pays hundreds of times a cheap test's price
    and drowns the signal. Here the label counts only at the end. A predicted mean expects no merit of itself, so
    regression keeps the shaped reward.
    """
    objective = step.objective
    if not objective.n_classes:
        return shaped(step)
    after = np.where(
        step.done, objective.reward(step.predictions, step.target), objective.expected_merit(step.predictions)
    )
    return after - objective.expected_merit(step.predictions_before) - step.cost_weight * step.price


class OdinModelFree(Odin):
    """The same networks and steps as odin, trained on the real rows alone."""

    model_based = False
