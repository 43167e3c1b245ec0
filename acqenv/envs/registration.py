"""The Gymnasium ids, and the factories behind them."""

from __future__ import annotations

from typing import Any

import gymnasium as gym

from acqenv.checks import check_choice
from acqenv.datasets import task_names
from acqenv.envs.image_observation import ImageObservation
from acqenv.envs.reward_wrappers import RewardWrapper
from acqenv.envs.single import AcquisitionEnv
from acqenv.envs.vector import AcquisitionVectorEnv
from acqenv.episode.rewards import RewardLike

#: Any other id is at -v0.
_AT_VERSION_1 = frozenset(
    "CubeOrdered CubeContext Indicator Anomaly BreastCancer Diabetes Digits Boston Energy Heart Thyroid Hepatitis "
    "Liver Spambase Actg175 Tabular".split()
)


class _BuiltInReward(RewardWrapper):
    """The wrapper behind ``reward=``. The factory makes it again, so the spec must not list it."""

    @property
    def spec(self) -> Any:  # type: ignore[override]
        return self.env.spec


def make_env(reward: RewardLike | None = "terminal", observation: str = "flat", **arguments: Any) -> gym.Env:
    """The entry point of ``gym.make``."""
    env = _observed_as(observation, AcquisitionEnv(**arguments))
    return env if reward is None else _BuiltInReward(env, reward)


def make_vector_env(
    num_envs: int, reward: RewardLike | None = "terminal", observation: str = "flat", **arguments: Any
) -> Any:
    """The entry point of ``gym.make_vec``."""
    env = _observed_as(observation, AcquisitionVectorEnv(num_envs, **arguments))
    return env if reward is None else RewardWrapper(env, reward)


def _observed_as(observation: str, env: Any) -> Any:
    check_choice("observation", observation, ("flat", "image"))
    return env if observation == "flat" else ImageObservation(env)


make_env.metadata = AcquisitionEnv.metadata  # type: ignore[attr-defined]


def env_id(name: str) -> str:
    """The id of a built-in task, or of ``"Tabular"``."""
    return f"FeatureAcquisition-{name}-v{int(name in _AT_VERSION_1)}"


def register_envs() -> None:
    """Register the id of each built-in task, and that for the user's own."""
    for name in (*task_names(), "Tabular"):
        gym.register(
            env_id(name),
            entry_point=f"{__name__}:make_env",
            vector_entry_point=f"{__name__}:make_vector_env",
            kwargs={} if name == "Tabular" else {"task": name},
            # The env checks the order of calls itself, and these two wrappers would hide action_masks().
            order_enforce=False,
            disable_env_checker=True,
        )
