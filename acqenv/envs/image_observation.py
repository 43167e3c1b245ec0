"""Observations as pictures, for a convolutional network.

An observation space carries its :class:`Planes`, so a user's ``PPO.save`` refers to this module by its path.
"""

from __future__ import annotations

from typing import Any

import gymnasium as gym
import numpy as np

from acqenv.envs.wrapping import BatchObservation, EitherWrapper, core_of
from acqenv.problem.encoding import Feature
from acqenv.problem.task import Task
from generative.columns import VALUE_BOUND

_LEAST_SIDE = 36  # what Stable-Baselines3's CnnPolicy needs


class Planes:
    """Turns flat observations, one or a batch, into uint8 planes: ink, seen, legal, and the budget left."""

    def __init__(self, task: Task) -> None:
        if task.picture is None:
            raise ValueError(f"observation='image' needs a task of pictures, such as Digits; {task.name} is not one.")
        self._layout, self._picture, self._tests = task.layout, task.picture, task.prices.test_of_feature
        self.shape = (task.layout.size,)  # of a flat observation
        self._scale = -(-_LEAST_SIDE // min(task.picture.shape))
        # Each pixel's encoded values between its grey levels, moved apart so that one search serves all pixels.
        greys = (np.arange(255) + 0.5) / 255 * task.picture.full
        steps = np.array([_encoded(feature, greys) for feature in task.schema.features])
        self._offsets = 4.0 * VALUE_BOUND * np.arange(len(steps))
        self._steps = (steps + self._offsets[:, None]).ravel()

    def space(self) -> gym.spaces.Box:
        """A new observation space. By its `from_flat`, :func:`acqenv.evaluate` shows a policy such pictures."""
        space = gym.spaces.Box(0, 255, (4, *(self._scale * side for side in self._picture.shape)), np.uint8)
        space.from_flat = self  # type: ignore[attr-defined]
        return space

    def __call__(self, observation: np.ndarray) -> np.ndarray:
        parts, lead = self._layout.split(observation), observation.shape[:-1]
        values = self._layout.features(np.atleast_2d(observation))[0].reshape(*lead, -1)
        ink = np.searchsorted(self._steps, values + self._offsets) - 255 * np.arange(len(self._offsets))
        planes = np.zeros((*lead, 4, np.prod(self._picture.shape)), np.uint8)
        own = (ink * parts.observed, 255 * parts.observed, 255 * parts.legal[..., self._tests])
        planes[..., :3, self._picture.pixels] = np.stack(own, axis=-2)
        planes[..., 3, :] = np.ceil(255 * parts.budget_left)
        return planes.reshape(*lead, 4, *self._picture.shape).repeat(self._scale, -2).repeat(self._scale, -1)


def _encoded(pixel: Feature, greys: np.ndarray) -> np.ndarray:
    """A pixel with one or two values is a category, so a grey lies between two of its codes."""
    return (
        pixel.encode(greys)
        if pixel.categories is None
        else np.searchsorted(np.array(pixel.categories, float), greys) - 0.5
    )


def _planes_for(env: Any) -> Planes:
    if (core := core_of(env)).rounds or core.wait_price:
        raise ValueError("observation='image' does not show open orders, so it cannot be used with rounds.")
    return Planes(core.task)


def _batched(env: Any) -> BatchObservation:
    return BatchObservation(env, planes := _planes_for(env), planes.space())


class ImageObservation(EitherWrapper, gym.ObservationWrapper):
    """The wrapper behind ``observation="image"``. The factory makes it again, so the spec must not list it."""

    _vector_twin = _batched

    def __init__(self, env: Any) -> None:
        gym.ObservationWrapper.__init__(self, env)
        self._planes = _planes_for(env)
        self.observation_space = self._planes.space()

    @property
    def spec(self) -> Any:  # type: ignore[override]
        return self.env.spec

    def observation(self, observation: np.ndarray) -> np.ndarray:
        """Draw it."""
        return self._planes(observation)
