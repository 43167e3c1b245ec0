"""The PointNet extractor and the self-masking policy, for Stable-Baselines3.

``PPO.save`` refers to these classes by this module's path, so the path is part of the public interface.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from gymnasium import spaces
from stable_baselines3.common.distributions import CategoricalDistribution
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import Tensor, nn

from acqenv import Layout
from generative.fitting.layers import PointNet, mlp


class PointNetExtractor(BaseFeaturesExtractor):
    """Encodes the observed features as a set, and passes on the rest of what a policy needs.

    The output is the PointNet's code, then the attempted bits, the fee-paid bits, the budget left and
    anything that follows the layout in the observation. Stable-Baselines3's ``ortho_init=True`` initialises
    every ``nn.Linear`` again, so turn it off if you load pretrained weights into ``.points``.

    Parameters
    ----------
    observation_space : Box
        That of an acqenv environment.
    set_size : int
        The length of the PointNet's code. The paper's is 20.
    embedding_size : int
        The length of each feature's embedding.
    hidden : sequence of int
        Further layers, which the actor and the critic share. The paper's are (500, 200).

    Examples
    --------
    >>> import acqenv
    >>> PointNetExtractor(acqenv.load_task("Cube").layout.space(), hidden=[64]).features_dim
    64
    """

    def __init__(
        self, observation_space: spaces.Box, set_size: int = 32, embedding_size: int = 16, hidden: Sequence[int] = ()
    ) -> None:
        layout = Layout.of(observation_space)
        appended = observation_space.shape[0] - layout.size
        sizes = [set_size + layout.n_tests + layout.n_fee_groups + 1 + appended, *hidden]
        super().__init__(observation_space, sizes[-1])
        self.trunk = mlp(sizes).append(nn.ReLU(inplace=True)) if hidden else nn.Identity()
        self.layout = layout
        self.points = PointNet(layout.columns, set_size, embedding_size)

    def forward(self, observations: Tensor) -> Tensor:
        """Map (B, observation size) to (B, features_dim)."""
        parts = self.layout.split(observations[:, : self.layout.size])
        _check_bits(parts.observed)
        rest = (parts.attempted, parts.fees_paid, parts.budget_left, observations[:, self.layout.size :])
        return self.trunk(torch.cat([self.points(parts.values, parts.observed), *rest], dim=1))


class MaskedPolicy(ActorCriticPolicy):
    """An actor-critic policy that reads the legal actions from its observation and never takes another.

    It works with stock PPO and A2C and with any features extractor. The defaults differ from
    Stable-Baselines3's: two layers of 128 with ReLU.

    Parameters
    ----------
    observation_space, action_space, *args, **kwargs
        As in Stable-Baselines3's ``ActorCriticPolicy``.

    Examples
    --------
    >>> import acqenv, stable_baselines3
    >>> ppo = stable_baselines3.PPO(MaskedPolicy, acqenv.AcquisitionEnv("Cube"), device="cpu")
    """

    def __init__(self, observation_space: spaces.Space, action_space: spaces.Space, *args: Any, **kwargs: Any):
        if len(args) < 2 and kwargs.get("net_arch") is None:
            kwargs["net_arch"] = [128, 128]
        kwargs.setdefault("activation_fn", nn.ReLU)
        layout = Layout.of(observation_space)
        super().__init__(observation_space, action_space, *args, **kwargs)
        self.layout = layout

    def forward(self, obs: Any, deterministic: bool = False) -> tuple[Tensor, Tensor, Tensor]:
        """Return actions, values and the actions' log-probabilities."""
        distribution, values = self._heads(obs)
        actions = distribution.get_actions(deterministic=deterministic)
        return actions, values, distribution.log_prob(actions)

    def evaluate_actions(self, obs: Any, actions: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return values, the log-probabilities of `actions`, and entropies."""
        distribution, values = self._heads(obs)
        return values, distribution.log_prob(actions), distribution.entropy()

    def get_distribution(self, obs: Any) -> CategoricalDistribution:
        """The distribution over the legal actions."""
        return self._masked(obs, self.mlp_extractor.forward_actor(self.pi_features_extractor(obs.float())))

    def _heads(self, obs: Tensor) -> tuple[CategoricalDistribution, Tensor]:
        features = self.extract_features(obs)
        actor, critic = features if isinstance(features, tuple) else (features, features)
        values = self.value_net(self.mlp_extractor.forward_critic(critic))
        return self._masked(obs, self.mlp_extractor.forward_actor(actor)), values

    def _masked(self, obs: Tensor, latent: Tensor) -> CategoricalDistribution:
        legal = self.layout.mask(self.layout.split(obs[:, : self.layout.size]).legal)
        _check_bits(legal)
        logits = self.action_net(latent)
        # Finite, so that the entropy has no 0 * inf; far enough down that no real logit competes.
        logits = logits.masked_fill(legal == 0, torch.finfo(logits.dtype).min / 2)
        distribution = CategoricalDistribution(logits.shape[1])
        # Validation fails on hundreds of actions, whose probabilities do not quite sum to 1.
        distribution.distribution = torch.distributions.Categorical(logits=logits, validate_args=False)
        return distribution


def _check_bits(bits: Tensor) -> None:
    # The first rows are enough, as whatever rescales observations rescales all. Updates see those of roll-outs again.
    if not torch.is_grad_enabled() and ((first := bits[:8]) * (first - 1)).any():
        raise ValueError(
            "The observation's mask bits are not 0 or 1, so something has rescaled it. "
            "If you use VecNormalize, pass norm_obs=False: the values are already standardised."
        )
