"""Steps per CPU second, each beside its yardstick from the same run. Each figure is the median of three."""

from __future__ import annotations

import json
import time
import warnings
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

import acqenv
from tools.measure.harness import SEEDS, header, peak_mb, row, run_python

_CUBE = "FeatureAcquisition-Cube-v0"
_N_ENVS = 1024
_WIDE = "import sys; from tools.measure.speed import wide; wide(int(sys.argv[1]))"


def envs() -> None:
    """Cube with default arguments, under random legal actions. Resets and sampling are included."""
    task = acqenv.load_task("Cube")
    predictor, visited = acqenv.default_predictor(task), list[np.ndarray]()
    vector_rate(gym.make_vec(_CUBE, _N_ENVS), 100, visited)
    states = [task.layout.features(observations) for observations in visited[50:]]

    def bare() -> float:
        return _rate(lambda: [predictor.predict(*state) for state in states * 6], 6 * len(states) * _N_ENVS)

    measures: dict[str, Callable[[], float]] = {
        "1,024 batched envs, order reward": lambda: vector_rate(gym.make_vec(_CUBE, _N_ENVS, reward="order"), 1500),
        "the bare predictor, on the states that they visit": bare,
        "1,024 single envs in `SyncVectorEnv`, order reward": lambda: vector_rate(
            gym.make_vec(_CUBE, _N_ENVS, "sync", task=task, predictor=predictor, generator=generator, reward="order"),
            20,
        ),
        "1,024 batched envs, terminal reward": lambda: vector_rate(gym.make_vec(_CUBE, _N_ENVS), 1500),
        "one env, terminal reward": _single_rate,
    }
    generator = acqenv.default_generator(task)
    rates = np.median([[measure() for measure in measures.values()] for _ in SEEDS], axis=0)
    header("what", "steps per CPU second", "the first line's ratio to it")
    for name, rate in zip(measures, rates, strict=True):
        row(name, f"{round(rate, -2):,.0f}", f"{rates[0] / rate:.2f}")


def ppo() -> None:
    """ODIN's policy stage on Cube, with its validation, beside stock PPO with an MLP on the same batched env."""
    from stable_baselines3 import PPO

    import agents
    from generative.fitting.training import isolated

    task, steps = acqenv.load_task("Cube"), 40 * 8192
    models: dict[str, Any] = {"predictor": acqenv.default_predictor(task), "generator": acqenv.default_generator(task)}

    def odin(preset: str, seed: int, steps: int = steps) -> None:
        settings = {"preset": preset, "total_timesteps": steps, "n_checks": 8}  # as often as by default
        agents.train(task, "odin", seed=seed, settings=settings, progress=False, **models)

    def stock(preset: str, seed: int) -> None:
        with isolated(seed, "cpu"):
            venv = agents.make_vec_env(task, 512, **models)
            PPO("MlpPolicy", venv, n_steps=16, batch_size=1024, n_epochs=2, seed=seed, device="cpu").learn(steps)

    warnings.simplefilter("ignore", UserWarning)
    odin("default", 0, steps=1)  # so that torch's lazy imports count for none of them
    header("what", "steps per CPU second")
    for name, train, preset in (
        ("`odin`", odin, "default"),
        ("`odin` with the paper's sizes", odin, "paper"),
        ("stock PPO with `MlpPolicy` and the same batch sizes", stock, ""),
    ):
        rates = [_rate(lambda: train(preset, seed), steps) for seed in SEEDS]  # noqa: B023 (called at once)
        row(name, f"{round(np.median(rates), -2):,.0f}")


def scaling() -> None:
    """Time per step and memory at 20, 200 and 784 features, under a budget of 10."""
    runs = {n: [run_python("-c", _WIDE, n) for _ in SEEDS] for n in (20, 200, 784)}
    medians = {
        n: [np.median([run[key] for run in own]) for key in ("env", "ppo", "added_mb")] for n, own in runs.items()
    }
    header("features", "batched env, µs per step", "`odin`, µs per step", "added MB")
    for n, figures in medians.items():
        row(
            f"{n} (x{n / 20:.0f})",
            *(f"{now:.1f} (x{now / base:.1f})" for now, base in zip(figures, medians[20], strict=True)),
        )


def wide(n_features: int) -> None:
    """Print one size's figures for :func:`scaling`. The models are barely trained, as only their size matters."""
    import pandas as pd

    import agents

    def task_of(n: int) -> acqenv.Task:
        frame = pd.DataFrame(np.random.default_rng(0).normal(size=(1000, n)))
        return acqenv.Task.from_frame(frame.assign(y=np.arange(1000) % 8), "y", keep=True)

    def train(task: acqenv.Task, steps: int, **arguments: Any) -> None:
        agents.train(
            task,
            "odin",
            budget=10,
            settings={"total_timesteps": steps, **arguments.pop("settings")},
            progress=False,
            **arguments,
        )

    from generative import PredictorSettings, VAESettings

    warnings.simplefilter("ignore", UserWarning)
    train(task_of(2), 1, settings={"n_envs": 2, "network": {"max_steps": 1}, "binned_vae": {"max_steps": 1}})
    task, before, steps = task_of(n_features), peak_mb(), 6 * 8192
    models: dict[str, Any] = {
        "predictor": acqenv.fit_predictor(task, PredictorSettings(max_steps=2)),
        "generator": acqenv.fit_generator(task, VAESettings(max_steps=2)),
    }
    learning = _rate(lambda: train(task, steps, settings={"n_checks": 1}, **models), steps)
    added = peak_mb() - before
    env = gym.make_vec("FeatureAcquisition-Tabular-v1", _N_ENVS, task=task, budget=10, reward="order", **models)
    print(json.dumps({"env": 1e6 / vector_rate(env, 200), "ppo": 1e6 / learning, "added_mb": added}))


def _rate(work: Callable[[], object], steps: int) -> float:
    started = time.process_time()
    work()
    return steps / (time.process_time() - started)


def vector_rate(env: gym.vector.VectorEnv, steps: int, visited: list[np.ndarray] | None = None) -> float:
    """Only the env's calls are timed, and the idle step in which an env resets does not count as one."""
    rng, seconds, counted = np.random.default_rng(0), 0.0, 0
    info, ended = env.reset(seed=0)[1], np.zeros(env.num_envs, dtype=bool)
    for _ in range(steps):
        actions = (rng.random(info["action_mask"].shape) + info["action_mask"]).argmax(axis=1)
        counted, started = counted + int((~ended).sum()), time.process_time()
        observations, _, ended, _, info = env.step(actions)
        seconds += time.process_time() - started
        if visited is not None:
            visited.append(observations)
    return counted / seconds


def _single_rate(steps: int = 20_000) -> float:
    env, noise = gym.make(_CUBE), np.random.default_rng(0).random((steps, 21))

    def play() -> None:
        info = env.reset(seed=0)[1]
        for draws in noise:
            *_, terminated, _, info = env.step((draws + info["action_mask"]).argmax())
            if terminated:
                info = env.reset()[1]

    return _rate(play, steps)
