"""Rounds, referral, stakes and a total budget, each beside the policy that does without."""

from __future__ import annotations

import os
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import acqenv
from acqenv import Task
from tools.measure import catalogue, screening
from tools.measure.harness import header, row

_BUDGETS = {"Cube": 5, "Letter": 6, "ICU": None}
_RATIO, _REFERRAL = 5, 20
_HOW: dict[str, Any] = {"n_threads": 1, "progress": False}


def _timed(task: Task, **terms: Any) -> tuple[Any, float]:
    import sklearn.ensemble  # noqa: F401 (imports are not timed)
    import torch._dynamo  # noqa: F401

    import agents

    started = time.process_time()
    return agents.train(task, **terms, **_HOW), time.process_time() - started


def rounds(*names: str) -> None:
    """auto under a cap on the rounds, beside the policy with no cap when it takes its favourites in turn."""
    warnings.simplefilter("ignore", UserWarning)
    header("task", "rounds", "auto", "favourites in turn", "mean rounds", "CPU s")
    for name in names or _BUDGETS:
        task, key = (_icu(), "mean_total_cost") if name == "ICU" else (acqenv.load_task(name), "accuracy")
        digits, (free, seconds) = 1 if name == "ICU" else 3, _timed(task, budget=_BUDGETS[name])
        for cap in (1, 2, 3):
            model, own = _timed(task, budget=_BUDGETS[name], rounds=cap)
            planned, in_turn = (acqenv.evaluate(one, task, rounds=cap) for one in (model, free))
            row(
                name,
                cap,
                *(f"{one[key]:.{digits}f}" for one in (planned, in_turn)),
                f"{planned['mean_rounds']:.2f}",
                f"{own:.0f}",
            )
        scores = acqenv.evaluate(free, task, rounds=len(task.tests))
        row(name, "no cap", f"{scores[key]:.{digits}f}", "", f"{scores['mean_rounds']:.2f}", f"{seconds:.0f}")


def referral_and_stakes() -> None:
    """auto's exact total cost on the screening problem, beside the optimum and a policy trained without the term."""
    warnings.simplefilter("ignore", UserWarning)
    header("term", "rows", "optimum", "auto", "trained without it", "CPU s, with / without")
    terms: dict[str, dict[str, Any]] = {"referral": {"referral_cost": _REFERRAL}, "stakes": {"stakes": "amount"}}
    for name, own in (terms | {"both": terms["referral"] | terms["stakes"]}).items():
        amounts = screening.AMOUNTS if "stakes" in own else (1.0,)
        drop = "scan" if "referral_cost" in own else ""  # it leaves so little doubt that no case would be referred
        best = np.mean([screening.optimum(_RATIO, one, own.get("referral_cost", np.inf), drop) for one in amounts])
        for n_rows in (20_000, 1000):
            tasks = (
                screening.screening_task(_RATIO, n_rows, has_amounts="stakes" in own, drop=drop or (), **options)
                for options in (own, {})
            )
            models, seconds = zip(*map(_timed, tasks), strict=True)
            costs = (np.mean([screening.expected_cost(model, _RATIO, one) for one in amounts]) for model in models)
            row(
                name,
                f"{n_rows:,}",
                f"{best:.2f}",
                *(f"{one:.2f} ({one / best - 1:+.1%})" for one in costs),
                " / ".join(f"{one:.0f}" for one in seconds),
            )


def total_budget() -> None:
    """The total cost of 3,000 screening cases with stakes, when they share a budget and when it is split evenly."""
    warnings.simplefilter("ignore", UserWarning)
    model, _ = _timed(task := screening.screening_task(_RATIO, has_amounts=True, stakes="amount"))
    cases, truths = pd.DataFrame(task.test.values[:3000], columns=task.prices.features), task.test.targets[:3000]
    cases["amount"] = task.features[-1].unscaled(cases["amount"].to_numpy()).round(2)
    free = model.acquire(cases).spent.sum()
    header("share of what it would spend", "shared: spent", "total cost", "split evenly: spent", "total cost", "CPU s")
    for share in (0.25, 0.5, 0.75, 1.0):
        started, cells = time.process_time(), []
        shared, seconds = model.acquire(cases, total_budget=share * free), time.process_time() - started
        for trace in (shared, model.acquire(cases, budget=share * free / len(cases))):
            mistakes = task.schema.objective(task.test.values[:3000]).error_cost(
                task.target.encode(trace.predictions), truths
            )
            cells += [f"{trace.spent.mean():.2f}", f"{(trace.spent + mistakes).mean():.2f}"]
        row(f"{share:.0%}", *cells, f"{seconds:.1f}")


def _icu() -> Task:
    """The tutorial's table, prices and error costs. It is restored before any clock starts."""
    prices, file = Path(__file__).parents[2] / "examples" / "icu_prices.csv", catalogue.FILES["ICU"][0]
    task = Task.from_file(
        Path(os.environ["ACQENV_DATA"], file), "Outcome", prices=prices, error_costs={1: 2000, 0: 400}
    )
    return task.restored
