"""The user's Stable-Baselines3 model as a policy. It is known by its attributes, so nothing here imports torch."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from acqenv import Policy
from acqenv.episode.policies import ScoringPolicy, best_actions
from acqenv.episode.replay import RESCALED, as_trained, check_policy, reads
from acqenv.episode.rules import Rules
from acqenv.episode.state import State
from acqenv.problem.schema import Schema
from agents.policies.network import ACTIVATIONS
from generative.fitting.weights import Saved, arrays_of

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

# How to get the logits or Q-values of a network that has each part.
_SCORES: dict[str, Callable[[Any, Any], Any]] = {
    "q_net": lambda network, inputs: network.q_net(inputs),
    "quantile_net": lambda network, inputs: network.quantile_net(inputs).mean(dim=1),
    "get_distribution": lambda network, inputs: network.get_distribution(inputs).distribution.logits,
    "action_net": lambda network, inputs: network.action_net(inputs.float()),
}


class AdoptedPolicy(ScoringPolicy):
    """Takes the best legal action by the logits or Q-values of a torch `network`."""

    def __init__(self, network: Any, schema: Schema) -> None:
        super().__init__(schema)
        self.network, self.plans_rounds = network, reads(network) == schema.layout.size_with_rounds

    def scores(self, state: State, rules: Rules) -> np.ndarray:
        """The logits or Q-values."""
        network = self.network
        network.set_training_mode(False)
        inputs = network.obs_to_tensor(as_trained(network, rules.observe(state)))[0]
        read = next(read for part, read in _SCORES.items() if hasattr(network, part))
        return read(network, inputs).detach().cpu().numpy()

    def state(self) -> Saved | None:
        """What :class:`NetworkPolicy` takes, or None if the network has parts of the user's own."""
        return export(self.network, reads_belief=False, rounds=self.plans_rounds)


class AdoptedRecurrentPolicy:
    """Takes the best legal action by the logits of a network with an LSTM. Its state is that of Stable-Baselines3."""

    def __init__(self, network: Any, schema: Schema) -> None:
        self.network, self._layout = network, schema.layout
        self.observation_space = schema.layout.space((reads(network) or 0) - schema.layout.size)  # it takes flat ones

    def predict(
        self, observation: np.ndarray, state: Any = None, episode_start: Any = None, deterministic: bool = True
    ) -> tuple[np.ndarray, Any]:
        """The action for one observation or each of a batch, and the state after it."""
        network, observations = self.network, np.atleast_2d(np.asarray(observation, dtype=np.float32))
        network.set_training_mode(False)
        inputs = network.obs_to_tensor(as_trained(network, observations))[0]
        n_layers, _, width = network.lstm_hidden_state_shape
        memory = np.zeros((2, n_layers, len(observations), width)) if state is None else np.asarray(state)
        starts = np.zeros(len(observations)) if episode_start is None else np.reshape(episode_start, -1).astype(float)
        tensor = next(network.parameters()).new_tensor
        choice, later = network.get_distribution(inputs, tuple(tensor(memory)), tensor(starts))
        logits, legal = choice.distribution.logits.detach().cpu().numpy(), self._layout.split(observations).legal > 0
        actions = best_actions(np.where(legal, logits, -np.inf), deterministic).reshape(np.shape(observation)[:-1])
        return actions, tuple(part.detach().cpu().numpy() for part in later)


def export(network: Any, *, reads_belief: bool, rounds: bool = False) -> Saved | None:
    """A network's description and weights. With `reads_belief`, it reads the predictor's output too."""
    kinds = {
        "network": type(network),
        "extractor": network.features_extractor_class,
        "activation": getattr(network, "activation_fn", object),
    }
    config = {
        part: _PARTS.get((kind.__module__.partition(".")[0], getattr(kind, "__name__", "")))
        for part, kind in kinds.items()
    }
    inputs = {"reads_belief": reads_belief, "rounds": rounds}
    is_ours = None not in config.values() and not hasattr(network.observation_space, "from_flat")
    return (config | inputs, arrays_of(network)) if is_ours else None


def adopt(policy: Any, schema: Schema) -> Policy:
    """Make a Stable-Baselines3 model take its best legal action. Other policies stay as they are."""
    check_policy(policy)
    if getattr(getattr(policy, "get_vec_normalize_env", lambda: None)(), "norm_obs", False):
        raise ValueError(RESCALED)
    network = getattr(policy, "policy", policy)
    if not hasattr(network, "obs_to_tensor") or not any(hasattr(network, part) for part in _SCORES):
        return policy
    if network.action_space.n > schema.layout.n_tests + 1:
        raise ValueError("A policy from an env with answers=True cannot become a model. Score it with acqenv.evaluate.")
    shape = getattr(network.observation_space, "from_flat", network.observation_space).shape
    if shape not in ((schema.layout.size,), (schema.layout.size_with_rounds,)):
        raise ValueError(
            f"The policy reads observations of shape {shape}, but this task's have shape ({schema.layout.size},)."
        )
    return (AdoptedRecurrentPolicy if hasattr(network, "lstm_actor") else AdoptedPolicy)(network, schema)
