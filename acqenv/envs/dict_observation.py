"""Dict observations, for libraries that read the action mask from there.

An observation space carries its :class:`DictForm`, so a user's ``PPO.save`` refers to this module by its path.
"""

from __future__ import annotations

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils import RecordConstructorArgs
from gymnasium.vector import VectorEnv

from acqenv.envs.wrapping import BatchObservation, EitherWrapper
from acqenv.layout import Layout


class DictForm:
    """Turns flat observations, one or a batch, into dicts."""

    def __init__(self, space: gym.Space, observation_key: str, mask_key: str, mask_dtype: Any) -> None:
        if observation_key == mask_key or "values" in (observation_key, mask_key):
            raise ValueError(
                "The two keys must differ, and neither may be 'values', which crashes Stable-Baselines3; "
                f"got {observation_key!r} and {mask_key!r}."
            )
        self._layout, self._keys, self._dtype = Layout.of(space), (observation_key, mask_key), mask_dtype
        mask_space = gym.spaces.Box(0, 1, (self._layout.n_tests + self._layout.n_answers,), dtype=mask_dtype)
        self.space = gym.spaces.Dict({observation_key: space, mask_key: mask_space})
        self.space.from_flat = self  # type: ignore[attr-defined]
        self.shape = space.shape  # of a flat observation

    def __call__(self, observation: np.ndarray) -> dict[str, np.ndarray]:
        mask = self._layout.mask(self._layout.split(observation).legal)
        return {self._keys[0]: observation, self._keys[1]: mask.astype(self._dtype)}


def _batched(
    env: VectorEnv, *, observation_key: str = "observations", mask_key: str = "action_mask", mask_dtype: Any = "int8"
) -> BatchObservation:
    form = DictForm(env.single_observation_space, observation_key, mask_key, mask_dtype)
    return BatchObservation(env, form, form.space)


class DictObservation(EitherWrapper, gym.ObservationWrapper):
    """Give observations as a dict of the flat observation and the action mask.

    The default keys are RLlib's. Tianshou wants ``observation_key="obs", mask_key="mask", mask_dtype=bool``, and
    TorchRL the last two of those.

    Parameters
    ----------
    env : Env or VectorEnv
    observation_key, mask_key : str
        The keys of the dict.
    mask_dtype : dtype

    Examples
    --------
    >>> import acqenv
    >>> env = acqenv.AcquisitionEnv("Cube")
    >>> sorted(DictObservation(env).reset(seed=0)[0])
    ['action_mask', 'observations']
    """

    _vector_twin = _batched

    def __init__(
        self,
        env: Any,
        *,
        observation_key: str = "observations",
        mask_key: str = "action_mask",
        mask_dtype: Any = "int8",
    ) -> None:
        RecordConstructorArgs.__init__(self, observation_key=observation_key, mask_key=mask_key, mask_dtype=mask_dtype)
        gym.ObservationWrapper.__init__(self, env)
        self._form = DictForm(env.observation_space, observation_key, mask_key, mask_dtype)
        self.observation_space = self._form.space

    def observation(self, observation: np.ndarray) -> dict[str, np.ndarray]:
        """Add the mask."""
        return self._form(observation)
