"""The agents of a benchmark: ours by name, Stable-Baselines3 classes, and the user's own."""

from __future__ import annotations

import dataclasses
import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from types import SimpleNamespace
from typing import Any

from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm

import agents
from acqenv import Predictor, Task
from acqenv.checks import check_choice, listing, suggest
from acqenv.episode.policies import ScoringPolicy
from acqenv.episode.replay import reads
from acqenv.importing import import_object
from agents.registry import AGENTS
from agents.training.settings import make_settings
from benchmarks.runner.execution.identity import digest
from benchmarks.runner.learning import Checks, Curve
from generative.fitting.training import isolated

_TRAIN_ARGUMENTS = ("reward", "missing", "allow_stop", "predictor", "generator", "device")
_SB3_DEFAULTS = {"total_timesteps": 400_000, "n_envs": 16, "policy": "MlpPolicy", "env": {}}


@dataclass(frozen=True)
class Competitor:
    """One agent with its settings. `recipe` is a name in the registry, or the user's object."""

    label: str
    recipe: Any
    settings: dict[str, Any]

    @classmethod
    def of(cls, label: str | None, agent: Any, settings: Mapping[str, Any]) -> Competitor:
        """Resolve ``module:name``, and check what can be checked before anything is trained."""
        label = label_of(label, agent)
        given = settings.get(label, {})
        if isinstance(agent, str) and ":" not in agent:
            if agent not in AGENTS:
                raise ValueError(
                    f"{agent!r} is neither one of the agents {listing(AGENTS, 30)} nor module:name."
                    f"{suggest(agent, AGENTS)}"
                )
            changes = dict(given) if isinstance(given, Mapping) else given
            arguments = dict(changes.pop("train", {})) if isinstance(changes, dict) else {}
            for name in arguments:
                check_choice(f"An argument under {label}'s 'train'", name, _TRAIN_ARGUMENTS)
            own = dataclasses.asdict(make_settings(AGENTS[agent].settings_class, changes))
            return cls(label, agent, {**own, "train": arguments} if arguments else own)
        recipe = import_object("agent", agent) if isinstance(agent, str) else agent
        if _is_sb3(recipe):
            policy = "MlpPolicy" if "MlpPolicy" in recipe.policy_aliases else next(iter(recipe.policy_aliases), None)
            return cls(label, recipe, {**_SB3_DEFAULTS, "policy": policy, **given})
        if not callable(recipe) and not callable(getattr(recipe, "train", None)):
            raise ValueError(
                f"The agent {label!r} must be a Stable-Baselines3 class, have a train(task, seed=, **options) method, "
                f"or be such a function; got {recipe!r}."
            )
        return cls(label, recipe, dict(given))

    @cached_property
    def identity(self) -> str:
        """What has to stay the same for a finished run to count."""
        return digest([self.label, self.recipe, self.settings])

    def why_not(self, task: Task) -> str | None:
        """Why this agent does not apply to `task`, or None."""
        if isinstance(self.recipe, str):
            return AGENTS[self.recipe].why_not(task)
        return self._own().why_not(task) if hasattr(self.recipe, "why_not") else None

    def _own(self) -> Any:
        return self.recipe(**self.settings) if inspect.isclass(self.recipe) else self.recipe

    def train(
        self, task: Task, shared: Predictor | None, seed: int, rules: dict[str, Any], extras: dict[str, Any]
    ) -> agents.Acquirer:
        """Train under `rules`, which are `budget` and `cost_weight`. A bare policy gets the shared predictor.

        `extras` may hold the user's `predictor` and a `callback`. An outside agent gets those that its function names.
        """
        if isinstance(self.recipe, str):
            settings = dict(self.settings)
            arguments = {"n_threads": 1, **extras, **settings.pop("train", {}), **rules}
            return agents.train(task, self.recipe, seed=seed, settings=settings, progress=False, **arguments)
        with isolated(seed, "cpu"):
            if _is_sb3(self.recipe):
                policy: Any = self._train_sb3(task, shared, seed, rules, extras.get("callback"))
            else:
                agent, settings = self._own(), {} if inspect.isclass(self.recipe) else self.settings
                train = getattr(agent, "train", agent)
                offered, named = {"predictor": shared, **extras}, inspect.signature(train).parameters
                wanted = {name: value for name, value in offered.items() if name in named}
                own = {name: value for name, value in rules.items() if name != "rounds" or name in named}
                policy = train(task, seed=seed, **own, **wanted | settings)
                if own != rules and reads(policy) is None and not isinstance(policy, agents.Acquirer | ScoringPolicy):
                    policy = SimpleNamespace(predict=policy.predict, observation_space=task.layout.space())
        if isinstance(policy, agents.Acquirer):
            return policy
        return agents.Acquirer.from_policy(task, policy, shared, **rules)

    def _train_sb3(
        self, task: Task, shared: Predictor | None, seed: int, rules: dict[str, Any], curve: Curve | None
    ) -> BaseAlgorithm:
        options = dict(self.settings)
        steps, n_envs, policy, own = (options.pop(name) for name in _SB3_DEFAULTS)
        illegal = "random" if issubclass(self.recipe, OffPolicyAlgorithm) else "stop"
        env = {"transitions": "data", "illegal": illegal, "predictor": shared, **own, **rules}
        options.setdefault("device", "cpu")
        model = self.recipe(policy, agents.make_vec_env(task, n_envs, **env), seed=seed, **options)
        return model.learn(steps, curve and Checks(curve, steps))


def label_of(label: str | None, agent: Any) -> str:
    """What an agent is called in the tables."""
    return label or (agent if isinstance(agent, str) else getattr(agent, "__name__", type(agent).__name__))


def _is_sb3(recipe: Any) -> bool:
    return inspect.isclass(recipe) and issubclass(recipe, BaseAlgorithm)
