"""What :func:`acqenv.evaluate` takes from an env, so that a policy is scored as it would play there."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

import gymnasium as gym
from gymnasium.vector import VectorActionWrapper, VectorEnv, VectorObservationWrapper

from acqenv.episode.policies import ScoringPolicy
from acqenv.problem.task import Task
from acqenv.problem.terms import TERM_NAMES

_CHANGING = (gym.ObservationWrapper, gym.ActionWrapper, VectorObservationWrapper, VectorActionWrapper)


def from_env(env: Any, policy: Any, is_trained: bool) -> tuple[Any, Task, dict[str, Any]]:
    """The policy, which is shown the env's form of observation; the env's task; and its arguments that bear on a score.

    A policy that `is_trained` keeps its own predictor. An env of the training rows stands for the test rows.
    """
    *wrappers, core = layers = _layers(env)
    if not isinstance(getattr(core, "task", None), Task):
        raise ValueError(
            f"evaluate takes a Task, or an acqenv env in this process; got {env!r}. "
            "Pass acqenv.load_task(NAME), with the env's arguments as keywords."
        )
    for wrapper, inner in zip(wrappers, layers[1:], strict=True):
        changes = isinstance(wrapper, _CHANGING) or _space(wrapper) != _space(inner)
        if changes and not type(wrapper).__module__.startswith("acqenv."):
            raise ValueError(
                f"evaluate plays many rows at once, so it cannot apply the wrapper {type(wrapper).__name__}, which "
                "changes observations or actions. Pass the env inside it, and a policy whose predict does the same."
            )
    says_what_it_reads = is_trained or isinstance(policy, ScoringPolicy) or hasattr(policy, "observation_space")
    if hasattr(_space(env), "from_flat") and hasattr(policy, "predict") and not says_what_it_reads:
        policy = SimpleNamespace(predict=policy.predict, observation_space=_space(env))
    found = {name: getattr(core, name) for name in (*TERM_NAMES, *["predictor"] * (not is_trained))}
    split = "val" if core._episodes.source.split == "val" else "test"
    return policy, core.task, found | {"illegal": core._episodes.rules.illegal, "split": split}


def _layers(env: Any) -> list[Any]:
    """From the outermost wrapper inwards, Gymnasium's and Stable-Baselines3's alike. Of a list of envs, the first."""
    own = getattr(env, "__dict__", {})
    inner = own.get("venv", own.get("env", own.get("envs", [None])[0]))
    return [env] if inner is None else [env, *_layers(inner)]


def _space(env: Any) -> gym.Space:
    return env.single_observation_space if isinstance(env, VectorEnv) else env.observation_space
