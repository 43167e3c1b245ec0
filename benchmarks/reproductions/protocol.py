"""What the experiments with agents have in common."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

import acqenv
from acqenv import Task
from acqenv.episode.state import State
from acqenv.scoring.evaluation import Played
from agents import Acquirer
from agents.registry import AGENTS
from benchmarks.runner.jobs import Job
from benchmarks.runner.planning import lay_out

N_SEEDS = 5
#: PPO's steps on Boston and Energy, whose few tests need fewer than the default.
UCI_STEPS = 300_000

#: For each recipe, the labels of the agent with roll-outs and of its twin without.
RECIPES: dict[str, tuple[str, str]] = {
    "defaults": ("odin", "odin-model-free"),
    "paper's recipe": ("the paper's recipe", "the paper's recipe, model-free"),
}

_QUICK_MODEL = {"max_steps": 30}
_QUICK: dict[str, Any] = {
    **{"predictor_family": "pointnet", "predictor": _QUICK_MODEL, "vae_family": "gaussian-pvae", "vae": _QUICK_MODEL},
    **{"total_timesteps": 1024, "n_envs": 32, "n_checks": 1, "n_rounds": 6, "max_steps": 5, "tuning_steps": 0},
    **{"n_rows": 100, "n_val_rows": 20, "max_rows": 100, "n_sets": 5, "n_samples": 3, "n_neighbours": [15]},
}


def tasks_by(name: str, option: str, values: Iterable[float], **fixed: Any) -> dict[str, Callable[[int], Task]]:
    """A built-in task at each value of one option, labelled ``NAME option=value``. Each seed draws its own rows."""
    return {f"{name} {option}={value:g}": seeded(name, **{option: value}, **fixed) for value in values}


def seeded(name: str, **options: Any) -> Callable[[int], Task]:
    """A built-in task whose rows, or whose split, each seed draws anew."""
    return partial(_load, name, options)


def plan(
    tasks: Mapping[str, Any], agents: Mapping[str, tuple[str, dict[str, Any]]], quick: bool, **options: Any
) -> list[Job]:
    """The jobs of `agents`, each a name and settings under a label. If `quick`, they learn next to nothing."""
    names = {label: name for label, (name, _) in agents.items()}
    settings = {
        label: {**own, **_shrunk(AGENTS[name].settings_class())} if quick else own
        for label, (name, own) in agents.items()
    }
    options = {"seeds": 2 if quick else N_SEEDS, "shares": False, **options}
    return lay_out(tasks, names.items(), settings=settings, **options)


def twins(paper: Mapping[str, Any] | None = None, **settings: Any) -> dict[str, tuple[str, dict[str, Any]]]:
    """Each recipe with roll-outs and without. The two share their networks, their predictor and their steps.

    `paper` has the settings that are for the paper's recipe alone.
    """
    return {
        label: (agent, own | settings)
        for recipe, own in (("defaults", {}), ("paper's recipe", {"preset": "paper", **(paper or {})}))
        for label, agent in zip(RECIPES[recipe], ("odin", "odin-model-free"), strict=True)
    }


def samples(model: Acquirer, task: Task, played: Played) -> dict[str, Any]:
    """A probe: the generator that a policy learned from, and the share of its rows that were samples."""
    own = model.details.get("fidelity", {"generator": "none", "real_fraction": 1})
    return {"generator": own["generator"], "sampled_share": 1 - own["real_fraction"]}


def seen_by_step(task: Task, state: State) -> Iterator[np.ndarray]:
    """Which features finished episodes had seen after no test, after one, and so on up to all."""
    step_seen = task.prices.step_seen(state.position)
    return (state.observed & (step_seen <= step) for step in range(len(task.tests) + 1))


def as_column(values: Iterable[float | None]) -> str:
    """A curve as one cell of a result row."""
    return json.dumps([None if value is None else round(float(value), 4) for value in values])


def _load(name: str, options: dict[str, Any], seed: int) -> Task:
    return acqenv.load_task(name, seed=seed, **options)


def _shrunk(settings: Any) -> dict[str, Any]:
    values = {field.name: getattr(settings, field.name) for field in dataclasses.fields(settings)}
    return {
        name: _QUICK[name] if name in _QUICK else _shrunk(value)
        for name, value in values.items()
        if name in _QUICK or dataclasses.is_dataclass(value)
    }
