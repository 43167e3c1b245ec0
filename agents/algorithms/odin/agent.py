"""ODIN (Zannone et al. 2019): PPO with a PointNet, trained on roll-outs from a Partial VAE.

It fits a predictor and the generators, settles which rows to train on, and runs stock Stable-Baselines3 PPO.
The policy that is kept is the one that earns most on the real validation rows, and the predictor is then fitted to it.
The model-free twin replays the training rows, with the same networks and steps.
"""

from __future__ import annotations

from typing import ClassVar

import numpy as np

import acqenv
from acqenv.episode.rewards import shaped
from agents.algorithms.odin.settings import OdinSettings
from agents.algorithms.odin.transitions import Transitions, choose_transitions
from agents.policies.network import NetworkPolicy
from agents.serving.acquirer import Acquirer
from agents.training.agent import BuiltInAgent
from agents.training.run import Run
from agents.training.sampled import Sampled
from agents.training.shortlist import on_shortlist
from agents.training.tuning import specialise
from generative import VAESettings


class Odin(BuiltInAgent[OdinSettings]):
    """PPO with a PointNet, trained on roll-outs from a Partial VAE."""

    settings_class = OdinSettings
    restore = NetworkPolicy
    takes = ("reward", "generator", "outages")
    model_based: ClassVar[bool] = True

    def model(self, run: Run) -> Acquirer:
        """As for any agent, but on a wide table with a shortlist of the tests, unless a reward may count on all."""
        return on_shortlist(run, 0 if run.reward else self.settings.max_tests, super().model)

    def fit(self, run: Run) -> tuple[NetworkPolicy, acqenv.Predictor]:
        """Train, and return the policy with its predictor."""
        from agents.algorithms.odin.ppo import learn  # loading a saved model must not import torch

        task, settings = run.task, self.settings
        vae = settings.vae_family or task.families[1]
        if run.generator is None and vae != "gaussian-pvae" and settings.vae != VAESettings():
            raise ValueError(
                "The setting vae is for the Gaussian Partial VAE, which is not in use. Also set vae_family to "
                "'gaussian-pvae', or change the setting binned_vae."
            )
        models = run.models(settings, usual="auto", vae=vae)
        samples = self.model_based and settings.transitions != "data" and settings.real_fraction != 1
        transitions = choose_transitions(run, models, settings) if samples else Transitions(None, 1.0)
        predictor = models.quick_predictor()
        if transitions.real_fraction < 1:
            run.sampled.append(Sampled(task, *transitions))
        env = acqenv.AcquisitionVectorEnv(
            settings.n_envs,
            task,
            autoreset_mode="SameStep",
            transitions=settings.transitions,
            real_fraction=transitions.real_fraction,
            labels=settings.labels,
            predictor=predictor,
            generator=transitions.generator,
            **vars(run.terms),
        )
        reward = run.reward or (_belief_shaped if settings.shaping else "terminal")
        policy = learn(acqenv.RewardWrapper(env, reward), predictor, run, settings)
        if not models.is_auto:
            return policy, predictor
        return policy.keeping_predictor(), specialise(policy, models, run, settings.tuning_steps, tuned=predictor)


def _belief_shaped(step: acqenv.Step) -> np.ndarray:
    """The terminal reward, shaped by the merit that the predictor expects. The best policy stays the same.

    The shaped reward measures progress against the label, so a rare class pays hundreds of times a cheap test's price
    and drowns the signal. Here the label counts only at the end. A predicted mean expects no merit of itself, so
    regression keeps the shaped reward.
    """
    objective = step.schema.target.objective
    if not objective.n_classes:
        return shaped(step)
    after = np.where(
        step.done, objective.reward(step.predictions, step.target), objective.expected_merit(step.predictions)
    )
    return after - objective.expected_merit(step.predictions_before) - step.cost_weight * step.price


class OdinModelFree(Odin):
    """The same networks and steps as odin, trained on the real rows alone."""

    model_based = False
