"""How well the envs of real tasks pass for the real world, and what ODIN gains from them."""

from __future__ import annotations

import json
import sys
import time
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

import acqenv
from acqenv import Task
from acqenv.envs.registration import env_id
from acqenv.scoring import metrics
from acqenv.scoring.intervals import error_of_mean, interval
from benchmarks.runner.suites import STANDARD
from generative.data.rows import at_most
from generative.fidelity import detection_auc
from tools.measure.harness import SEEDS, header, remembered, row, run_python, spread

_FIRST_USE = """
import json, os, sys, tempfile, time
import gymnasium as gym, acqenv
with tempfile.TemporaryDirectory() as os.environ["ACQENV_CACHE"]:
    started, total, done = time.perf_counter(), 0, False
    env = gym.make(sys.argv[1])
    env.reset(seed=0)
    while not done:
        _, reward, done, _, _ = env.step(env.action_masks().argmax())
        total += reward
print(json.dumps({"seconds": time.perf_counter() - started, "torch": "torch" in sys.modules, "return": total}))
"""
BUDGETS = {name: entry.budgets for name, entry in STANDARD.items()}
BUDGETS |= {"Actg175": (2, 4, 8), "Energy": (1, 2, 4), "Splice": (3, 5, 8), "BreastCancer": (2, 4, 8)}
_ODIN_TASKS = ("Cube", "CubeContext")
_FEW_ROWS = (64, 256)
_FEW_ROWS_STEPS = 200_000
_MOST_TEST_ROWS = 4000
_TRANSFER_BUDGET, _TRANSFER_STEPS = 5, 400_000


def fidelity(*names: str) -> None:
    """The three figures of acqenv.fidelity for each task's default generator, with seed 0."""
    header(
        "task",
        "detection AUC",
        "that of the training rows",
        "quality on samples",
        "quality on real rows",
        "nearer to train",
    )
    for name in names or acqenv.task_names():
        found = remembered("-m", __name__, "fidelity", name)
        keys = ("detection_auc", "floor", "quality_on_samples", "quality_on_real", "nearer_to_train")
        row(name, *(f"{found[key]:.{n}f}" for key, n in zip(keys, (2, 2, 3, 3, 2), strict=True)))


def transfer(*names: str) -> None:
    """Test accuracy of a stock MaskablePPO that trains on samples alone, and of one that trains on real rows."""
    header("task", "samples alone", "real rows")
    for name in names or ("Spambase", "Letter"):
        runs = [[remembered("-m", __name__, "transfer", name, share, seed) for seed in SEEDS] for share in (0, 1)]
        row(name, *(spread(own, "accuracy", 3) for own in runs))


def first_use(*names: str) -> None:
    """Seconds for ``gym.make`` and a first whole episode, in a new process with an empty cache."""
    header("task", "seconds", "imports torch", "return")
    for name in names or acqenv.task_names():
        found = run_python("-c", _FIRST_USE, env_id(name))
        row(name, f"{found['seconds']:.2f}", found["torch"], f"{found['return']:.5f}")


def odin(*names: str) -> None:
    """odin beside its model-free twin, each trained once for a task's budgets."""
    header("task", "budgets", "odin", "model-free", "difference (95% interval)", "samples chosen", "CPU s")
    for name in names or _ODIN_TASKS:
        runs = _pair(name, 0)
        seconds = " / ".join(f"{np.mean([run['seconds'] for run in own]):.0f}" for own in runs)
        row(name, ", ".join(map(str, BUDGETS[name])), *_compared(*runs), seconds)


def few_rows(*names: str) -> None:
    """The same with few training rows, and one predictor for both, so that only the roll-outs differ."""
    header("task", "training rows", "odin", "model-free", "difference (95% interval)", "samples chosen")
    for name in names or ("Cube", "Splice", "Spambase", "BreastCancer", "Boston"):
        for n_train in _FEW_ROWS:
            row(name, f"{n_train:,}", *_compared(*_pair(name, n_train)))


def _pair(name: str, n_train: int) -> list[list[dict[str, Any]]]:
    twins = ("odin", "odin-model-free")
    return [[remembered("-m", __name__, agent, name, n_train, seed) for seed in SEEDS] for agent in twins]


def _compared(ours: list[dict[str, Any]], theirs: list[dict[str, Any]]) -> list[str]:
    """The interval allows for the draw of the test rows and for the seeds, each paired."""
    ahead = np.array([run["by_row"] for run in ours]) - np.array([run["by_row"] for run in theirs])
    value, low, high = interval(float(ahead.mean()), [error_of_mean(ahead.mean(axis=axis)) for axis in (0, 1)])
    chosen = ", ".join(run["samples"] for run in ours)
    return [
        spread(ours, "quality", 3),
        spread(theirs, "quality", 3),
        f"{value:+.3f} ({low:+.3f} to {high:+.3f})",
        chosen,
    ]


def _measure_fidelity(task: Task) -> dict[str, Any]:
    """No faithful generator is harder to detect than the training rows themselves."""
    n = min(len(task.train), len(task.test), _MOST_TEST_ROWS, 2**19 // len(task.features))
    rng = np.random.default_rng(0)
    return {
        **acqenv.fidelity(task),
        "floor": detection_auc(at_most(n, task.train, rng), at_most(n, task.test, rng), 100),
    }


def _measure_agent(agent: str, name: str, n_train: int, seed: int) -> dict[str, Any]:
    import agents
    from acqenv.models.selection import Candidates

    task, budgets = acqenv.load_task(name, n_train=n_train or None), BUDGETS[name]
    how: dict[str, Any] = {"seed": seed, "n_threads": 1, "progress": False}
    if n_train:
        how["predictor"] = Candidates(task, seeds=(seed, seed)).quick
        how["settings"] = {"total_timesteps": _FEW_ROWS_STEPS}
    started = time.process_time()
    model = agents.train(task, agent, (min(budgets), max(budgets)), **how)
    seconds, by_row, used = time.process_time() - started, _by_row(model, task, budgets), model.details.get("fidelity")
    samples = f"{1 - used['real_fraction']:.0%} {used['generator']}" if used else "none"
    return {"seconds": seconds, "quality": by_row.mean(), "by_row": by_row.round(4).tolist(), "samples": samples}


def _by_row(model: Any, task: Task, budgets: Sequence[float]) -> np.ndarray:
    """Each test row's hits or absolute error, as a mean over the budgets."""
    rows, target = task.test[:_MOST_TEST_ROWS], task.target
    replays = (model.replay(rows.values, cap) for cap in budgets)
    return np.mean([metrics.by_row(target, one.predictions, rows.targets)[1] for one in replays], 0, float)


def _measure_transfer(name: str, real_fraction: float, seed: int) -> dict[str, Any]:
    from sb3_contrib import MaskablePPO

    import agents

    venv = agents.make_vec_env(env_id(name), 128, seed=seed, budget=_TRANSFER_BUDGET, real_fraction=real_fraction)
    how: dict[str, Any] = {"n_steps": 16, "batch_size": 512, "n_epochs": 4, "gae_lambda": 0.8, "ent_coef": 0.01}
    model = MaskablePPO("MlpPolicy", venv, lambda left: 3e-3 * max(left, 0), gamma=1.0, seed=seed, device="cpu", **how)
    return acqenv.evaluate(model.learn(_TRANSFER_STEPS), acqenv.load_task(name), budget=_TRANSFER_BUDGET)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    job, name, *numbers = sys.argv[1:]
    if job == "fidelity":
        found = _measure_fidelity(acqenv.load_task(name))
    elif job == "transfer":
        found = _measure_transfer(name, *map(int, numbers))
    else:
        found = _measure_agent(job, name, *map(int, numbers))
    print(json.dumps(found))
