"""The natively batched environment."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Unpack

import gymnasium as gym
import numpy as np
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from acqenv.checks import check_choice, check_count
from acqenv.envs.attributes import Attributes
from acqenv.envs.episodes import EnvArguments, Episodes
from acqenv.envs.rendering import RENDER_METADATA, render
from acqenv.episode.step import Step
from acqenv.problem.task import Task


def spawn_seeds(seed: int | Sequence[int] | None, n: int) -> list[int]:
    """One seed per env. Unlike ``seed + i``, neighbouring seeds share no stream."""
    return np.random.SeedSequence(seed).generate_state(n, dtype=np.uint64).tolist()


class AcquisitionVectorEnv(Attributes, VectorEnv):
    """`num_envs` copies of :class:`acqenv.AcquisitionEnv`, stepped as one batch. It takes the same arguments.

    Given a list of seeds, env *i* plays exactly the episodes of a single env with seed *i* of the list. One
    seed is spread over the envs with ``SeedSequence``. The reset options ``budget`` and ``row`` take one
    value or one per env, and ``reset_mask`` resets some envs only.

    Parameters
    ----------
    autoreset_mode : AutoresetMode or str
        ``"NextStep"``, ``"SameStep"`` or ``"Disabled"``.
    max_episode_steps : int, optional
        Truncate episodes there, as ``gym.make`` does for a single env.

    Examples
    --------
    >>> observations, info = AcquisitionVectorEnv(4, "Cube").reset(seed=0)
    >>> info["action_mask"].shape
    (4, 21)
    """

    metadata = {**RENDER_METADATA, "autoreset_mode": AutoresetMode.NEXT_STEP}  # noqa: RUF012

    def __init__(
        self,
        num_envs: int = 1,
        task: Task | str | None = None,
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
        **arguments: Unpack[EnvArguments],
    ) -> None:
        check_choice("render_mode", render_mode, (None, *RENDER_METADATA["render_modes"]))
        if not isinstance(autoreset_mode, AutoresetMode):
            check_choice("autoreset_mode", autoreset_mode, [mode.value for mode in AutoresetMode])
        self.num_envs = check_count("num_envs", num_envs)
        self._most_steps = (
            None if max_episode_steps in (None, -1) else check_count("max_episode_steps", max_episode_steps)
        )
        self._episodes = Episodes(self.num_envs, task, **arguments)
        self.task, self._elapsed = self._episodes.task, np.zeros(self.num_envs, np.int64)
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        self.metadata = {**self.metadata, "autoreset_mode": self.autoreset_mode}
        self.render_mode = render_mode
        self.single_observation_space, self.single_action_space = self._episodes.spaces()
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self.last_step: Step | None = None  # what reward wrappers score: a snapshot from before the autoreset

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Start new episodes."""
        options = dict(options or {})
        chosen = self._reset_mask(options.pop("reset_mask", None))
        if isinstance(seed, int | np.integer):
            super().reset(seed=int(seed))
            seed = spawn_seeds(int(seed), self.num_envs)
        seeds = [None] * self.num_envs if seed is None else list(seed)
        if len(seeds) != self.num_envs:
            raise ValueError(f"A list of seeds needs one per env ({self.num_envs}); got {len(seeds)}.")
        lanes = np.flatnonzero(chosen)
        for lane in lanes.tolist():
            if (one := seeds[lane]) is not None:
                self._episodes.seed(lane, seeding.np_random(int(one))[0])
            elif lane not in self._episodes.rngs:
                self._episodes.seed(lane, self.np_random.spawn(1)[0])
        self._episodes.reset(lanes, options)
        self.last_step, self._elapsed[lanes] = None, 0
        return self._episodes.observe(), _entry("action_mask", self.action_masks().astype(np.int8), chosen)

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        """Take one action in every env."""
        episodes, everyone = self._running(), np.ones(self.num_envs, dtype=bool)
        waiting = episodes.state.done
        if self.autoreset_mode is AutoresetMode.DISABLED and waiting.any():
            raise gym.error.ResetNeeded(
                f"Env {waiting.argmax()} has ended and autoreset is disabled. "
                "Call reset(options={'reset_mask': terminated}) first."
            )
        self.last_step = step = episodes.step(actions)
        done, same_step = step.done, self.autoreset_mode is AutoresetMode.SAME_STEP
        truncated = ~everyone
        if self._most_steps is not None:
            self._elapsed = np.where(waiting, 0, self._elapsed + 1)
            truncated = self._elapsed >= self._most_steps
            episodes.end(truncated)
        restarting = done | truncated if same_step else waiting
        info = {} if restarting.all() else _entry("illegal_action", step.illegal, ~restarting)
        if (restarting if same_step else done).any():
            info |= self._final_info(step, restarting) if same_step else self._outcome(step)
        if restarting.any():
            self._elapsed[restarting] = 0
            episodes.reset(np.flatnonzero(restarting))
        info |= {"action_mask": episodes.masks().astype(np.int8), "_action_mask": everyone}
        return episodes.observe(), np.zeros(self.num_envs), done.copy(), truncated, info

    def action_masks(self) -> np.ndarray:
        """(num_envs, n_actions) bool: which actions are legal."""
        return self._running().masks().copy()

    def predictions(self) -> np.ndarray:
        """The predictor's output for the current observations. It depends on nothing hidden."""
        return self._running().belief.predictions()

    def render(self) -> Any:
        """One frame per env."""
        if self.render_mode is None:
            return None
        return tuple(render(self._running(), lane, self.render_mode) for lane in range(self.num_envs))

    def _outcome(self, step: Step) -> dict[str, Any]:
        info: dict[str, Any] = {}
        done = step.done
        for key, values in self._episodes.outcome(step).items():
            spread = np.zeros((self.num_envs, *values.shape[1:]), dtype=values.dtype)
            spread[done] = values
            info |= {key: spread, f"_{key}": done.copy()}
        return info

    def _final_info(self, step: Step, done: np.ndarray) -> dict[str, Any]:
        """What a same-step reset would otherwise overwrite."""
        observations = self._episodes.observe()
        final_obs = np.full(self.num_envs, None, dtype=object)
        for lane in np.flatnonzero(done).tolist():
            final_obs[lane] = observations[lane]
        final_info = (self._outcome(step) if step.done.any() else {}) | _entry("illegal_action", step.illegal, done)
        final_info |= _entry("action_mask", self._episodes.masks(step.after).astype(np.int8), done)
        return {"final_obs": final_obs, "_final_obs": done.copy(), "final_info": final_info, "_final_info": done.copy()}

    def _reset_mask(self, mask: Any) -> np.ndarray:
        if mask is None:
            return np.ones(self.num_envs, dtype=bool)
        mask = np.asarray(mask)
        if mask.shape != (self.num_envs,) or mask.dtype != bool:
            raise ValueError(f"reset_mask must be {self.num_envs} booleans; got {mask.dtype} of shape {mask.shape}.")
        if not mask.all():
            self._running()
        return mask

    def _running(self) -> Episodes:
        if not self._episodes.started:
            raise gym.error.ResetNeeded("Call reset() on all envs first.")
        return self._episodes


def _entry(key: str, values: np.ndarray, valid: np.ndarray) -> dict[str, Any]:
    """One info entry in Gymnasium's form: the values, 0 where they do not apply, and where they do."""
    return {key: values * valid.reshape(-1, *[1] * (values.ndim - 1)), f"_{key}": valid.copy()}
