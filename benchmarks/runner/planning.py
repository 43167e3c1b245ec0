"""Turn a benchmark's arguments into its jobs, and find every mistake before anything is trained."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import cache
from itertools import product
from typing import Any

import numpy as np

import acqenv
from acqenv import Task
from acqenv.checks import as_tuple, check_count, check_number, listing, suggest
from acqenv.problem.prices import Budget
from benchmarks.runner.competitors import Competitor
from benchmarks.runner.jobs import Job
from benchmarks.runner.shared import Shared


def lay_out(
    tasks: Any,
    agents: Iterable[tuple[str | None, Any]],
    seeds: Any,
    *,
    budgets: Any = (),
    cost_weights: Any = (),
    settings: Mapping[str, Any] | None = None,
    train_once: bool = False,
    shares: bool = True,
    predictor: Any = None,
    **details: Any,
) -> list[Job]:
    """One job per task, budget or cost weight, agent and seed. `details` are further fields of each :class:`Job`.

    If it `shares`, one predictor scores every agent's purchases too: `predictor`, or else the task's default.
    """
    settings = settings or {}
    seeds = range(check_count("seeds", seeds)) if not isinstance(seeds, Iterable) else seeds
    seeds = list(dict.fromkeys(check_count("Each seed", seed, low=0) for seed in seeds))
    competitors = [Competitor.of(label, agent, settings) for label, agent in agents]
    labels = [competitor.label for competitor in competitors]
    if unknown := [label for label in settings if label not in labels]:
        raise ValueError(f"settings names {unknown[0]!r}, which is not among the agents.{suggest(unknown[0], labels)}")
    given = [(label, _maker(task)) for label, task in labelled("tasks", tasks)]
    if not seeds:
        raise ValueError("seeds must hold at least one seed.")
    makers = [(label or make(seeds[0]).name, make) for label, make in given]
    for what, names in (("agents", labels), ("tasks", [label for label, _ in makers])):
        if twice := {name for name in names if names.count(name) > 1}:
            raise ValueError(f"Two {what} are called {listing(twice)}. Pass a mapping that gives each its own label.")
    trades: list[tuple[Budget, float | None]] = [(_budget(budget), None) for budget in as_tuple(budgets)]
    caps = [end for budget, _ in trades if budget is not None for end in np.ravel(budget).tolist()]
    if train_once and not caps:
        raise ValueError("Training once for all budgets needs at least one budget.")
    trades += [(None, check_number("Each cost weight", weight)) for weight in as_tuple(cost_weights)]
    jobs, shared = [], cache(lambda task: Shared(task, predictor) if shares else None)
    for (label, make), (budget, weight), competitor, seed in product(
        makers, dict.fromkeys(trades or [(None, None)]), competitors, seeds
    ):
        make(seed).prices.budget_range(budget)
        trained_for = (min(caps), max(caps)) if train_once and budget is not None else None
        jobs.append(
            Job(label, make(seed), competitor, seed, budget, weight, trained_for, shared=shared(make(seed)), **details)
        )
    return jobs


def _budget(budget: Any) -> Budget:
    if isinstance(budget, tuple | list):
        return tuple(check_number("Each end of a budget", end) for end in budget)  # type: ignore[return-value]
    return None if budget in (None, float("inf")) else check_number("Each budget", budget)


def labelled(argument: str, items: Any) -> list[tuple[str | None, Any]]:
    """The entries of a sequence or a mapping, each with its label if it has one."""
    pairs: list[Any] = list(items.items()) if isinstance(items, Mapping) else [(None, item) for item in as_tuple(items)]
    if not pairs:
        raise ValueError(f"{argument} must hold at least one entry.")
    return pairs


def _maker(task: Any) -> Callable[[int], Task]:
    if callable(task):
        return cache(lambda seed: _maker(task(seed))(seed))
    task = acqenv.load_task(task) if isinstance(task, str) else task
    if not isinstance(task, Task):
        raise ValueError(
            f"A task must be an acqenv.Task or a built-in name; got {task!r}. For a file, use Task.from_file."
        )
    return lambda seed: task
