"""The public interface and a Cube-v0 trajectory, as they are now.

After adding to the interface, run ``python -m tests.interface`` to record it. That only ever adds lines.
"""

import dataclasses
import importlib
import inspect
import re
from functools import cached_property
from pathlib import Path

import gymnasium as gym
import numpy as np
import typer

from acqenv.datasets import describe, task_names
from acqenv.envs.episodes import Episodes
from acqenv_cli.app import app
from agents.registry import AGENTS
from benchmarks.reproductions.experiments import NAMES

PACKAGES = ("generative", "acqenv", "theory", "agents", "benchmarks", "acqenv_cli")
RECORD = Path(__file__).parent / "fixtures" / "interface.txt"


def interface():
    """One line for each thing that a user's program can name."""
    lines = []
    for package in map(importlib.import_module, PACKAGES):
        for name in package.__all__:
            lines += _entry(f"{package.__name__}.{name}", getattr(package, name))
    for name in ("MaskedPolicy", "PointNetExtractor"):  # a user's PPO.save refers to them by their module
        lines.append(f"pickled as {getattr(importlib.import_module('agents'), name).__module__}.{name}")
    lines += [f"env {name}" for name in gym.registry if name.startswith("FeatureAcquisition-")]
    lines += _entry("env arguments", Episodes)[:1]
    lines += [f"task {name}: {option}" for name in task_names() for option in describe(name)["options"]]
    lines += [f"agent {name}: {field}" for name, agent in AGENTS.items() for field in _fields(agent.settings_class)]
    lines += [f"experiment {name}" for name in NAMES]
    for name, command in typer.main.get_command(app).commands.items():
        lines += [f"command {name}: {flag}" for option in command.params for flag in option.opts]
    return lines


def extends(old, new):
    """Whether every call that fits the signature `old` means the same under `new`."""
    (name, *before), (other, *after) = (re.split(r"(?<!=)\(|, (?!')", line.removesuffix(")")) for line in (old, new))
    n_positional = [*before, "*"].index("*")
    kept = [part for part in after if part in before or not ("=" in part or part == "*")]
    return name == other and kept == before and after[:n_positional] == before[:n_positional]


def trajectory(**arguments):
    """Four episodes of Cube-v0 from seed 0, each with three fixed purchases and STOP."""
    env, episodes = gym.make("FeatureAcquisition-Cube-v0", **arguments), []
    for episode in range(4):
        env.reset(seed=None if episode else 0)
        steps = [env.step(action) for action in (episode + 2, 7, 19 - episode, 20)]
        observation, _, _, _, info = steps[-1]
        episodes.append(
            {
                "observation": observation.astype(float).round(5).tolist(),
                "rewards": np.round([step[1] for step in steps], 5).tolist(),
                "terminated": [step[2] for step in steps],
                "end": [float(info[key]) for key in ("spent", "n_acquired", "prediction", "target")],
            }
        )
    return episodes


def _entry(name, value):
    if not inspect.isclass(value):
        return [name + _signature(value)]
    is_protocol = getattr(value, "_is_protocol", False)
    lines = [name + ("" if is_protocol or not _is_ours(value.__init__) else _signature(value.__init__))]
    for member in sorted(dir(value)):
        found = inspect.getattr_static(value, member)
        if member.startswith("_") or not any(member in vars(base) for base in value.__mro__ if _is_ours(base)):
            continue
        if isinstance(found, property | cached_property):
            lines.append(f"{name}.{member}")
        elif inspect.isroutine(found) and _is_ours(getattr(value, member)):
            lines.append(f"{name}.{member}{_signature(getattr(value, member))}")
    return lines


def _is_ours(value):
    return getattr(value, "__module__", "").partition(".")[0] in PACKAGES


def _signature(function):
    parameters = inspect.signature(function).parameters.values()
    return str(inspect.Signature([one.replace(annotation=one.empty) for one in parameters if one.name != "self"]))


def _fields(settings_class):
    return [field.name for field in dataclasses.fields(settings_class)]


if __name__ == "__main__":
    RECORD.write_text("\n".join(dict.fromkeys([*RECORD.read_text().splitlines(), *interface()])) + "\n")
