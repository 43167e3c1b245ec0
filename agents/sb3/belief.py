"""Observations extended by the predictor's output.

The predictions follow from the observation, so they leak nothing. They spare a policy from learning the
predictor again from rewards alone.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv
from gymnasium.vector.utils import batch_space

from acqenv import Layout
from acqenv.envs.wrapping import BatchWrapper, core_of
from agents.policies.belief import with_belief


class BeliefObservation(BatchWrapper):
    """Applies :func:`with_belief` to a vector env, reusing the predictions that its reward has made."""

    def __init__(self, env: VectorEnv) -> None:
        super().__init__(env)
        self._core: Any = core_of(env)
        own: Any = env.single_observation_space
        layout, size = Layout.of(own), own.shape[0]
        self.single_observation_space = layout.space(size - layout.size + self._core.task.target.n_classes + 1)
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
