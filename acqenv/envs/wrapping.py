"""Bases for wrappers that take a single env or a natively batched one."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils import RecordConstructorArgs
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper
from gymnasium.vector.utils import batch_space

from acqenv.envs.single import AcquisitionEnv
from acqenv.envs.vector import AcquisitionVectorEnv


def core_of(env: Any) -> AcquisitionEnv | AcquisitionVectorEnv:
    """The zero-reward env under any wrappers."""
    core = getattr(env, "unwrapped", env)
    if not isinstance(core, AcquisitionEnv | AcquisitionVectorEnv):
        raise ValueError(
            f"This wrapper needs an acqenv environment from gym.make or gym.make_vec; got {type(core).__name__}. "
            "With sync or async vectorisation, wrap each single env."
        )
    return core


class BatchWrapper(VectorWrapper):
    """Forwards what Gymnasium's vector wrapper does not."""

    @property
    def autoreset_mode(self) -> AutoresetMode:
        """TorchRL reads this on the outermost wrapper."""
        return self.metadata["autoreset_mode"]

    def action_masks(self) -> np.ndarray:
        """Which actions are legal."""
        return core_of(self).action_masks()


class BatchObservation(BatchWrapper):
    """Gives a batch's observations, final ones too, in another `form`, of which `space` holds one."""

    def __init__(self, env: VectorEnv, form: Callable[[np.ndarray], Any], space: gym.Space) -> None:
        super().__init__(env)
        self._form, self.single_observation_space = form, space
        self.observation_space = batch_space(space, env.num_envs)

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        observations, info = self.env.reset(seed=seed, options=options)
        return self._form(observations), info

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        observations, rewards, terminated, truncated, info = self.env.step(actions)
        for lane in np.flatnonzero(info.get("_final_obs", False)):
            info["final_obs"][lane] = self._form(info["final_obs"][lane])
        return self._form(observations), rewards, terminated, truncated, info


class EitherWrapper(gym.Wrapper, RecordConstructorArgs):
    """A wrapper whose constructor returns its vector twin when it is given a vector env."""

    _vector_twin: Callable[..., BatchWrapper]

    def __new__(cls, env: Any = None, *args: Any, **kwargs: Any) -> Any:
        return cls._vector_twin(env, *args, **kwargs) if isinstance(env, VectorEnv) else super().__new__(cls)

    def action_masks(self) -> np.ndarray:
        """Which actions are legal."""
        return core_of(self).action_masks()
