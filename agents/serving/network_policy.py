"""A Stable-Baselines3 network as a policy that takes its best legal action, and that saves without pickle."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.policies import ActorCriticPolicy, BasePolicy
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.dqn.policies import DQNPolicy
from torch import nn

from acqenv import Policy, Predictor
from acqenv.episode.policies import ScoringPolicy
from acqenv.episode.replay import check_policy
from acqenv.episode.step import checked_predict
from acqenv.problem.schema import Schema
from agents.networks import MaskedPolicy, PointNetExtractor
from agents.sb3.belief import belief_space, with_belief

# A saved model names its parts by these keys, so loading can build nothing else.
_NETWORKS: dict[str, Any] = {"actor-critic": ActorCriticPolicy, "masked": MaskedPolicy, "dqn": DQNPolicy}
_EXTRACTORS = {"flatten": FlattenExtractor, "pointnet": PointNetExtractor}
_ACTIVATIONS = {kind.__name__: kind for kind in (nn.ReLU, nn.Tanh, nn.ELU, nn.GELU, nn.SiLU, nn.LeakyReLU)}


class NetworkPolicy(ScoringPolicy):
    """Scores actions by a network's logits or Q-values.

    Parameters
    ----------
    network : Stable-Baselines3 policy
    schema : Schema
    predictor : Predictor, optional
        Give it if the network reads the predictor's output after the observation.
    """

    def __init__(self, network: BasePolicy, schema: Schema, predictor: Predictor | None = None) -> None:
        super().__init__(schema)
        self.network = network
        self._predictor = predictor

    @staticmethod
    def can_score(network: Any) -> bool:
        """Whether `network` is a feed-forward policy with logits or Q-values."""
        scores = isinstance(network, DQNPolicy) or hasattr(network, "get_distribution")
        return isinstance(network, BasePolicy) and scores and not hasattr(network, "lstm_actor")

    def scores(self, observations: np.ndarray) -> np.ndarray:
        """The logits or Q-values."""
        layout, network = self.schema.layout, self.network
        if self._predictor is not None:
            predictions = checked_predict(self._predictor, self.schema.target, *layout.features(observations))
            observations = with_belief(observations, predictions)
        if network.training:
            network.set_training_mode(False)
        with torch.no_grad():
            inputs = torch.tensor(observations, device=network.device)
            if isinstance(network, DQNPolicy):
                scores = network.q_net(inputs)
            else:
                scores = network.get_distribution(inputs).distribution.logits  # type: ignore[operator]
        return scores.cpu().numpy()

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]] | None:
        """JSON data and arrays for :meth:`restore`, or None if the network has parts of the user's own."""
        network: Any = self.network
        # MaskablePPO's policy has the plain actor-critic's weights, and this class does the masking.
        maskable = f"{type(network).__module__}.{type(network).__name__}" == _MASKABLE
        config = {
            "network": "actor-critic" if maskable else _key(_NETWORKS, type(network)),
            "extractor": _key(_EXTRACTORS, network.features_extractor_class),
            "activation": _key(_ACTIVATIONS, getattr(network, "activation_fn", None)),
        }
        if None in config.values():
            return None
        details = {
            "extractor_arguments": network.features_extractor_kwargs,
            "net_arch": network.net_arch,
            "shared_extractor": getattr(network, "share_features_extractor", None),
            "reads_belief": self._predictor is not None,
        }
        return config | details, {key: value.cpu().numpy().copy() for key, value in network.state_dict().items()}

    @classmethod
    def restore(
        cls, config: dict[str, Any], arrays: dict[str, np.ndarray], schema: Schema, predictor: Predictor
    ) -> Self:
        """Undo :meth:`state`."""
        shared = config["shared_extractor"]
        with torch.random.fork_rng([]):  # initial weights are drawn, and loading should not move the caller's stream
            network = _NETWORKS[config["network"]](
                belief_space(schema) if config["reads_belief"] else schema.layout.space(),
                spaces.Discrete(schema.layout.n_tests + 1),
                lambda _: 0.0,
                net_arch=config["net_arch"],
                activation_fn=_ACTIVATIONS[config["activation"]],
                features_extractor_class=_EXTRACTORS[config["extractor"]],
                features_extractor_kwargs=config["extractor_arguments"],
                optimizer_class=_no_optimizer,
                **({} if shared is None else {"share_features_extractor": shared}),
            )
        network.load_state_dict({key: torch.tensor(value) for key, value in arrays.items()})
        return cls(network, schema, predictor if config["reads_belief"] else None)


def adopt(policy: Any, schema: Schema) -> Policy:
    """Make a Stable-Baselines3 model take its best legal action. Other policies stay as they are."""
    check_policy(policy)
    if getattr(getattr(policy, "get_vec_normalize_env", lambda: None)(), "norm_obs", False):
        raise ValueError(
            "The policy was trained on observations rescaled by VecNormalize. Train it with norm_obs=False."
        )
    network = getattr(policy, "policy", policy)
    if not NetworkPolicy.can_score(network):
        return policy
    if network.observation_space.shape != (schema.layout.size,):
        raise ValueError(
            f"The policy reads observations of shape {network.observation_space.shape}, "
            f"but this task's have shape ({schema.layout.size},)."
        )
    return NetworkPolicy(network, schema)


_MASKABLE = "sb3_contrib.common.maskable.policies.MaskableActorCriticPolicy"


def _key(table: dict[str, Any], value: Any) -> str | None:
    return next((key for key, entry in table.items() if entry is value), None)


def _no_optimizer(*args: Any, **kwargs: Any) -> None:
    """A restored network is not trained, and building torch's first optimizer takes over a second."""
