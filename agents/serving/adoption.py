"""The user's Stable-Baselines3 model as a policy. It is known by its attributes, so nothing here imports torch."""

from __future__ import annotations

from typing import Any

import numpy as np

from acqenv import Policy
from acqenv.episode.policies import ScoringPolicy
from acqenv.episode.replay import check_policy
from acqenv.problem.schema import Schema
from agents.serving.network_policy import ACTIVATIONS
from generative.weights import Saved, arrays_of

# The classes that can be saved, by package and name, with what a saved model calls them.
_PARTS = {
    ("stable_baselines3", "ActorCriticPolicy"): "actor-critic",
    ("sb3_contrib", "MaskableActorCriticPolicy"): "actor-critic",
    ("agents", "MaskedPolicy"): "masked",
    ("stable_baselines3", "DQNPolicy"): "dqn",
    ("stable_baselines3", "FlattenExtractor"): "flatten",
    ("agents", "PointNetExtractor"): "pointnet",
    **{("torch", name): name for name in ACTIVATIONS},
}


class AdoptedPolicy(ScoringPolicy):
    """Takes the best legal action by the logits or Q-values of a torch `network`."""

    def __init__(self, network: Any, schema: Schema) -> None:
        super().__init__(schema)
        self.network = network

    def scores(self, observations: np.ndarray) -> np.ndarray:
        """The logits or Q-values."""
        network = self.network
        network.set_training_mode(False)
        inputs = network.obs_to_tensor(observations)[0]
        scores = (
            network.q_net(inputs) if hasattr(network, "q_net") else network.get_distribution(inputs).distribution.logits
        )
        return scores.detach().cpu().numpy()

    def state(self) -> Saved | None:
        """What :class:`NetworkPolicy` takes, or None if the network has parts of the user's own."""
        return export(self.network, reads_belief=False)


def export(network: Any, *, reads_belief: bool) -> Saved | None:
    """A network's description and weights. With `reads_belief`, it reads the predictor's output too."""
    kinds = {
        "network": type(network),
        "extractor": network.features_extractor_class,
        "activation": network.activation_fn,
    }
    config = {
        part: _PARTS.get((kind.__module__.partition(".")[0], getattr(kind, "__name__", "")))
        for part, kind in kinds.items()
    }
    return None if None in config.values() else ({**config, "reads_belief": reads_belief}, arrays_of(network))


def adopt(policy: Any, schema: Schema) -> Policy:
    """Make a Stable-Baselines3 model take its best legal action. Other policies stay as they are."""
    check_policy(policy)
    if getattr(getattr(policy, "get_vec_normalize_env", lambda: None)(), "norm_obs", False):
        raise ValueError(
            "The policy was trained on observations rescaled by VecNormalize. Train it with norm_obs=False."
        )
    network = getattr(policy, "policy", policy)
    has_scores = hasattr(network, "q_net") or hasattr(network, "get_distribution")
    if not has_scores or not hasattr(network, "obs_to_tensor") or hasattr(network, "lstm_actor"):
        return policy
    if network.observation_space.shape != (schema.layout.size,):
        raise ValueError(
            f"The policy reads observations of shape {network.observation_space.shape}, "
            f"but this task's have shape ({schema.layout.size},)."
        )
    return AdoptedPolicy(network, schema)
