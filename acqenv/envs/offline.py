"""A policy's episodes as a Minari data set, for offline reinforcement learning."""

from __future__ import annotations

import re
import warnings
from typing import Any

import gymnasium as gym
import numpy as np

from acqenv.checks import check_count
from acqenv.envs.registration import env_id, make_env
from acqenv.episode.protocols import Policy
from acqenv.episode.replay import act, check_policy
from acqenv.problem.task import Task
from acqenv.problem.terms import TERM_NAMES
from acqenv.scoring.evaluation import rules_for

_ID = re.compile(r"([-\w]{2,}/)*[-\w]+-v\d+")  # for any other, Minari would keep a folder that it cannot list


def to_minari(
    policy: Policy, task: Task | str, dataset_id: str, *, episodes: int = 1000, seed: int = 0, **arguments: Any
) -> Any:
    """Play a policy in the task's env, and store the episodes where Minari keeps its data sets.

    It needs the extra ``minari``. Each step's ``action_mask`` is in an episode's ``infos``. A data set of the same id
    is never replaced.

    Parameters
    ----------
    policy : Policy
        It plays its deterministic actions. A model from ``agents.train`` plays under the terms it was trained with.
    task : Task or str
        With the name of a built-in task, the data set's ``recover_environment`` works.
    dataset_id : str
        Such as ``"acqenv/cube/expert-v0"``.
    episodes, seed : int
    **arguments
        The env's, as for ``gym.make``. With ``transitions="data"`` the episodes hold values of real rows.

    Returns
    -------
    minari.MinariDataset

    Examples
    --------
    >>> to_minari(model, "Cube", "acqenv/cube/expert-v0", episodes=100).total_episodes  # doctest: +SKIP
    100
    """
    try:
        import minari
        from minari.data_collector import EpisodeBuffer
    except ImportError as error:
        raise ImportError("to_minari needs Minari. Install acqenv with its extra, as acqenv[minari].") from error
    check_policy(policy)
    if not isinstance(dataset_id, str) or not _ID.fullmatch(dataset_id):
        raise ValueError(
            "dataset_id must end in a version, and be a name that Minari takes, "
            f"such as 'acqenv/cube/expert-v0'; got {dataset_id!r}."
        )
    if dataset_id in minari.list_local_datasets():
        raise ValueError(f"Minari already has a data set {dataset_id!r}. Give another id, or delete that one first.")
    given = {name: arguments.pop(name) for name in TERM_NAMES if name in arguments}
    own = make_env(task=task, **arguments).unwrapped.task  # type: ignore[attr-defined]
    arguments |= vars(rules_for(policy, own, given).terms)
    is_built_in = isinstance(task, str)
    env = gym.make(env_id(own.name), **arguments) if is_built_in else make_env(task=own, **arguments)
    numbers = range(check_count("episodes", episodes))
    buffers = [EpisodeBuffer(**_episode(policy, env, own, None if number else seed)) for number in numbers]
    is_plain = all(isinstance(one, str | int | float | tuple | None) for one in arguments.values())
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # Minari asks for an author and a link
        return minari.create_dataset_from_buffers(
            dataset_id,
            buffers,
            env=env if is_built_in and is_plain else None,
            observation_space=env.observation_space,
            action_space=env.action_space,
            algorithm_name=type(getattr(policy, "policy", policy)).__name__,
            description=f"Active feature acquisition on {own.name}.",
            data_format="arrow",
            jpeg_encoding=False,
        )


def _episode(policy: Policy, env: gym.Env, task: Task, seed: int | None) -> dict[str, Any]:
    core: Any = env.unwrapped
    (observation, info), memory, done = env.reset(seed=seed), None, False
    observations, masks, actions, rewards = [observation], [info["action_mask"]], [], []
    while not done:
        chosen, memory = act(policy, core._episodes.observe(), task.layout, deterministic=True, state=memory)
        observation, reward, done, _, info = env.step(action := int(chosen[0]))
        observations.append(observation)
        masks.append(info["action_mask"])
        actions.append(action)
        rewards.append(float(reward))
    return {
        "seed": seed,
        "observations": np.array(observations),
        "actions": np.array(actions),
        "rewards": rewards,
        "terminations": [False] * (len(actions) - 1) + [True],
        "truncations": [False] * len(actions),
        "infos": {"action_mask": np.array(masks)},
    }
