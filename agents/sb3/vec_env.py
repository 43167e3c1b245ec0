"""The batched environment as a Stable-Baselines3 ``VecEnv``."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import VecEnv, VecMonitor
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from acqenv import Task
from acqenv.envs.registration import env_id as id_of
from acqenv.envs.vector import spawn_seeds


def make_vec_env(
    env_id: str | Task,
    n_envs: int = 256,
    seed: int | None = None,
    env_kwargs: dict[str, Any] | None = None,
    **arguments: Any,
) -> VecEnv:
    """Make a natively batched env for Stable-Baselines3, with episode statistics.

    Parameters
    ----------
    env_id : str or Task
        A ``FeatureAcquisition-*`` id, or a task.
    n_envs : int
    seed : int, optional
        Applied at the first reset. A model's own ``seed=`` replaces it.
    env_kwargs, **arguments
        Arguments of the env, such as ``reward`` and ``budget``, in either form.

    Returns
    -------
    VecEnv

    Examples
    --------
    >>> make_vec_env("FeatureAcquisition-Cube-v0", n_envs=4, budget=3).reset().shape
    (4, 82)
    """
    arguments = {**(env_kwargs or {}), **arguments}
    if isinstance(env_id, Task):
        env_id, arguments = id_of("Tabular"), {**arguments, "task": env_id}
    venv = BatchedVecEnv(gym.make_vec(env_id, n_envs, autoreset_mode=AutoresetMode.SAME_STEP, **arguments))
    if seed is not None:
        venv.seed(seed)
    return VecMonitor(venv)


class BatchedVecEnv(VecEnv):
    """Adapts an acqenv vector env with same-step autoreset."""

    def __init__(self, env: VectorEnv) -> None:
        if env.metadata.get("autoreset_mode") is not AutoresetMode.SAME_STEP:
            raise ValueError("Stable-Baselines3 needs a vector env made with autoreset_mode='SameStep'.")
        self.env = env
        super().__init__(env.num_envs, env.single_observation_space, env.single_action_space)
        self._actions: np.ndarray | None = None
        self._steps_done = 0

    def seed(self, seed: int | None = None) -> Sequence[int]:
        """Set the seeds of the next reset, and return them."""
        seeds = spawn_seeds(seed, self.num_envs)
        self._seeds, self._steps_done = list(seeds), _steps_of_caller()
        return seeds

    def reset(self) -> np.ndarray:
        """Start new episodes. Seeds and options apply once, so a second reset continues the streams.

        A model that resumes training seeds the env as it did at first. It gets other episodes, by how far it has come.
        """
        keys = {key for options in self._options for key in options}
        if any(set(options) != keys for options in self._options):
            raise ValueError(f"Every env needs the same reset options; some lack one of {sorted(keys)}.")
        options = {key: [options[key] for options in self._options] for key in keys}
        seeds: Any = self._seeds
        if seeds[0] is not None and (steps := self._steps_done or _steps_of_caller()):
            seeds = spawn_seeds([seeds[0], steps], self.num_envs)
        observations, info = self.env.reset(seed=seeds, options=options)
        self._reset_seeds()
        self._reset_options()
        self.reset_infos = [{"action_mask": mask} for mask in info["action_mask"]]
        return observations

    def step_async(self, actions: np.ndarray) -> None:
        """Hold the actions for :meth:`step_wait`."""
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        """Step all envs. As in ``DummyVecEnv``, an ended episode's info describes its last step."""
        observations, rewards, terminated, truncated, info = self.env.step(self._actions)
        dones, cut_short = terminated | truncated, (truncated & ~terminated).tolist()
        illegal_actions = info.get("illegal_action", np.zeros_like(dones)).tolist()  # absent if all have ended
        infos = [
            {"action_mask": mask, "illegal_action": illegal, "TimeLimit.truncated": is_cut}
            for mask, illegal, is_cut in zip(info["action_mask"], illegal_actions, cut_short, strict=True)
        ]
        if "final_info" in info:
            ended = np.flatnonzero(dones)
            final = {key: values[ended] for key, values in info["final_info"].items() if not key.startswith("_")}
            columns = {key: values if values.ndim > 1 else values.tolist() for key, values in final.items()}
            columns["terminal_observation"] = info["final_obs"][ended]
            for lane, *values in zip(ended.tolist(), *columns.values(), strict=True):
                self.reset_infos[lane] = {"action_mask": infos[lane]["action_mask"]}
                infos[lane].update(zip(columns, values, strict=True))
        return observations, rewards.astype(np.float32), dones, infos

    def close(self) -> None:
        """Close the vector env."""
        self.env.close()

    def get_images(self) -> Sequence[np.ndarray | None]:
        """One frame per env."""
        return self.env_method("render")

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        """The batch's attribute, once per env. Raises AttributeError if it has none of that name."""
        value = getattr(self._owner(attr_name), attr_name)
        return [value for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        """Set an attribute of the whole batch."""
        if len(set(self._get_indices(indices))) != self.num_envs:
            raise ValueError(f"The envs share one {attr_name!r}, so it cannot be set for only some of them.")
        setattr(self._owner(attr_name), attr_name, value)

    def env_method(self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any) -> list[Any]:
        """Call ``action_masks``, ``predictions`` or ``render`` on the batch, and return one result per env."""
        if method_name == "set_wrapper_attr":
            self.set_attr(args[0], args[1], indices)
            return [True] * self.num_envs
        method = getattr(self._owner(method_name), method_name)
        if method_name not in ("action_masks", "predictions", "render"):
            raise ValueError(f"{method_name!r} cannot be called on single envs of a batch.")
        results = method(*args, **kwargs)
        return [None if results is None else results[index] for index in self._get_indices(indices)]

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        """False for each env: a batch holds no single-env wrappers."""
        return [False for _ in self._get_indices(indices)]

    def _owner(self, name: str) -> VectorEnv:
        return self.env if hasattr(self.env, name) else self.env.unwrapped


def _steps_of_caller() -> int:
    """The updates made by the model that is seeding or resetting the env, if one is. Nothing else tells an env that."""
    frame = inspect.currentframe()
    while frame is not None:
        is_seeding = frame.f_code.co_name in ("set_random_seed", "_setup_learn")
        if is_seeding and isinstance(model := frame.f_locals.get("self"), BaseAlgorithm):
            return model._n_updates  # learn() sets its count of steps back to 0
        frame = frame.f_back
    return 0
