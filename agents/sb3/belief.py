"""Observations extended by the predictor's output.

The predictions follow from the observation, so they leak nothing. They spare a policy from learning the
predictor again from rewards alone.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector import VectorEnv
from gymnasium.vector.utils import batch_space

from acqenv.envs.wrapping import BatchWrapper, core_of
from acqenv.problem.schema import Schema

_LOG_FLOOR = -8.0


def with_belief(observations: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    """Append the predicted mean, or the probabilities and the log of the doubt about the likeliest class."""
    if predictions.ndim == 1:
        extra = [np.clip(predictions, 0, 1)[:, None]]
    else:
        # On a log scale 0.99 and 0.999 are far apart, and whether a cheap test pays depends on the difference.
        doubt = np.log(np.maximum(1 - predictions.T.copy().max(axis=0)[:, None], np.exp(_LOG_FLOOR)))
        extra = [np.clip(predictions, 0, 1), doubt / _LOG_FLOOR]
    return np.concatenate([observations, *extra], axis=1, dtype=np.float32)


def belief_part(schema: Schema, extended: np.ndarray) -> np.ndarray:
    """A view of what :func:`with_belief` has appended."""
    return extended[:, schema.layout.size :][:, : schema.target.n_classes + 1]


def belief_space(schema: Schema) -> spaces.Box:
    """The space of :func:`with_belief`'s results."""
    return schema.layout.space(appended=schema.target.n_classes + 1)


class BeliefObservation(BatchWrapper):
    """Applies :func:`with_belief` to a vector env, reusing the predictions that its reward has made."""

    def __init__(self, env: VectorEnv) -> None:
        super().__init__(env)
        self._core: Any = core_of(env)
        self.single_observation_space = belief_space(self._core.task.schema)
        self.observation_space = batch_space(self.single_observation_space, env.num_envs)

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """Reset the envs."""
        observations, info = self.env.reset(seed=seed, options=options)
        return with_belief(observations, self._core.predictions()), info

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        """Step the envs."""
        observations, rewards, terminated, truncated, info = self.env.step(actions)
        if "final_obs" in info:
            ended = np.flatnonzero(terminated)
            final = with_belief(np.stack(info["final_obs"][ended]), self._core.last_step.final_predictions)
            for lane, observation in zip(ended.tolist(), final, strict=True):
                info["final_obs"][lane] = observation
        return with_belief(observations, self._core.predictions()), rewards, terminated, truncated, info
