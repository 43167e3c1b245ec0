"""Error costs, intervals and protocols. Each figure is from seed 0."""

from __future__ import annotations

import os
import warnings
from pathlib import Path
from typing import Any

import numpy as np

import acqenv
from acqenv import Task
from acqenv.scoring.intervals import mean_interval
from tools.measure import screening
from tools.measure.harness import header, row

_RATIOS = (1, 5, 20)
_QUIET: dict[str, Any] = {"progress": False, "n_threads": 1}


def optimum() -> None:
    """Expected total cost on a screening problem with five tests, beside the exact optimum."""
    import agents

    header("a miss costs so many false alarms", "optimum", "auto", "protocol")
    for ratio in _RATIOS:
        task, best = screening.screening_task(ratio), screening.optimum(ratio)
        costs = (screening.expected_cost(agents.train(task, agent, **_QUIET), ratio) for agent in ("auto", "protocol"))
        row(ratio, f"{best:.2f}", *(f"{cost:.2f} ({cost / best - 1:+.1%})" for cost in costs))


def error_costs(*names: str) -> None:
    """Total cost on the test rows of auto with error costs, and of plain auto with its best threshold."""
    import agents

    warnings.simplefilter("ignore", UserWarning)
    header("task", "with error costs", "plain, best threshold", "difference (95% interval)")
    for name in names or ("Thyroid", "ICU"):
        task, plain_task = (_load(name, with_costs) for with_costs in (True, False))
        model, plain = (agents.train(one, "auto", **_QUIET) for one in (task, plain_task))
        costs, usual = task.target.objective.cost_matrix, np.bincount(task.train.targets).argmax()

        def plain_costs(
            split: str, plain: Any = plain, task: Task = task, costs: Any = costs, usual: Any = usual
        ) -> np.ndarray:
            """(thresholds, rows): the usual class is the answer where it is likely enough."""
            rows = task.rows(split)
            state, chances, _ = plain.replay(rows.values)
            other = np.where(np.arange(len(costs)) == usual, -1, chances).argmax(axis=1)
            answers = np.where(chances[:, usual] >= np.linspace(0.01, 0.999, 300)[:, None], usual, other)
            return state.spent + costs[rows.targets, answers]

        theirs, result = plain_costs("test")[plain_costs("val").mean(axis=1).argmin()], model.replay(task.test.values)
        ours = model.rules.total_cost(result.state, result.predictions, task.test.targets)
        value, low, high = mean_interval(ours - theirs)
        row(name, f"{ours.mean():.1f}", f"{theirs.mean():.1f}", f"{value:+.1f} ({low:+.1f} to {high:+.1f})")


def intervals() -> None:
    """Coverage and width on California's test rows of 90% intervals, from one training for all budgets."""
    import agents

    warnings.simplefilter("ignore", UserWarning)
    task, budgets = acqenv.load_task("California"), (0, 1, 2, 3, 5, 8)
    model = agents.train(task, "auto", (1, 8), interval=0.9, **_QUIET)
    scores = [acqenv.evaluate(model, task, budget=budget) for budget in budgets]
    header("budget", *map(str, budgets))
    for label, key in (("coverage", "coverage"), ("mean width", "mean_width")):
        row(label, *(f"{one[key]:.3f}" for one in scores))


def protocol(*names: str) -> None:
    """A protocol of depth 4 beside auto, at the task's default cost weight."""
    import agents

    header("task", "agent", "test accuracy", "mean spend")
    for name in names or ("Thyroid",):
        task = acqenv.load_task(name)
        for agent in ("protocol", "auto"):
            scores = acqenv.evaluate(agents.train(task, agent, **_QUIET), task)
            row(name, f"`{agent}`", f"{scores['accuracy']:.3f}", f"{scores['mean_spent']:.2f}")


def _load(name: str, with_costs: bool) -> Task:
    """The intensive-care table is read from ACQENV_DATA, and its prices from a checkout's examples."""
    if name == "Thyroid":
        classes = acqenv.load_task(name).target.classes or ()
        usual = classes[np.bincount(acqenv.load_task(name).train.targets).argmax()]
        return acqenv.load_task(
            name, error_costs={one: 100 if one == usual else 1000 for one in classes} if with_costs else None
        )
    file = Path(os.environ.get("ACQENV_DATA", ""), "physionet2012", "physionet.csv")
    return Task.from_file(
        file, "Outcome", prices="examples/icu_prices.csv", error_costs={1: 2000, 0: 400} if with_costs else None
    )
