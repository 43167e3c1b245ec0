"""One run of a benchmark: an agent is trained on a task, and scored on its test rows."""

from __future__ import annotations

import hashlib
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

import acqenv
from acqenv import Predictor, Task
from acqenv.episode.prediction import answer
from acqenv.models.memo import reusing_models
from acqenv.problem.prices import Budget
from acqenv.scoring.evaluation import Played, play, summarise, terminal_returns
from acqenv.scoring.intervals import error_of_mean
from acqenv.scoring.metrics import by_row
from agents import Acquirer
from benchmarks.runner.entrants import Entrant
from benchmarks.runner.identity import as_json, key_of
from benchmarks.runner.work import OK, Result

#: Gives further columns of a run's row, from the trained model, the task and the test episodes.
Probe = Callable[[Acquirer, Task, Played], dict[str, Any]]


@dataclass(frozen=True, eq=False)
class Job:
    """One row of the results."""

    label: str
    task: Task
    entrant: Entrant
    seed: int
    budget: Budget
    cost_weight: float | None  # None is the task's default
    trained_for: Budget = None  # a range of budgets, if one training serves several jobs
    probe: Probe | None = None
    shares: bool = True  # whether the task's default predictor scores the purchases too

    @cached_property
    def key(self) -> str:
        """A hash of all that decides the result."""
        return key_of(
            self.record(OK), self.task.fingerprint, self.task.schema.fingerprint, self.entrant.identity, self.probe
        )

    @property
    def trade(self) -> str:
        """The budget or cost weight in words. Runs that agree on it and on the task are compared."""
        return _in_words(self.budget, self.cost_weight)

    @property
    def rules(self) -> dict[str, Any]:
        """The budget and the resolved cost weight."""
        return {"budget": self.budget, "cost_weight": self.task.resolve_cost_weight(self.cost_weight, self.budget)}

    def record(self, status: str, **fields: Any) -> dict[str, Any]:
        """The columns that say which run this is, and then `fields`."""
        run = {"task": self.label, "agent": self.entrant.label, "trade": self.trade, **self.rules, "seed": self.seed}
        run["budget"] = None if self.budget is None else float(np.max(self.budget))
        if self.trained_for is not None:
            run["trained_for"] = _in_words(self.trained_for, None)
        test_rows = hashlib.sha256(self.task.test.values.tobytes() + self.task.test.targets.tobytes()).hexdigest()[:12]
        return {**run, "status": status, **fields, "test_rows": test_rows, "settings": as_json(self.entrant.settings)}

    def unfinished(self, status: str, reason: str) -> Result:
        """The result of a run that gave no scores."""
        return Result(self.key, self.record(status, error=reason), {})

    def score(self, model: Acquirer, shared: Predictor | None, cpu_seconds: float) -> Result:
        """The result of a model whose training took `cpu_seconds`."""
        started = time.process_time()
        played = play(model, self.task, **self.rules)
        times = {"cpu_seconds": cpu_seconds, "ms_per_row": 1000 * (time.process_time() - started) / len(played.targets)}
        scores, arrays, state = _numbers(played), _by_row(played), played.result.state
        scores |= {f"{name}_se": error_of_mean(rows).variance ** 0.5 for name, rows in arrays.items()}
        if shared is not None:  # it sees the same purchases, so the difference is that of the predictors alone
            again = played._replace(result=played.result._replace(predictions=answer(shared, self.task.target, state)))
            same = ("mean_spent", "mean_features", "illegal_rate", "predictor", "split", "n_rows", "cost_weight")
            scores |= {f"shared_{name}": value for name, value in _numbers(again).items() if name not in same}
            arrays |= {f"shared_{name}": rows for name, rows in _by_row(again).items()}
        if self.probe is not None:
            scores |= self.probe(model, self.task, played)
        arrays = {name: rows.astype(np.float32) for name, rows in {"mean_spent": state.spent, **arrays}.items()}
        return Result(self.key, self.record(OK, **scores, **times), arrays)


@dataclass(frozen=True, eq=False)
class Training:
    """The jobs that one training serves, as a piece of work. They differ at most in their budget."""

    jobs: tuple[Job, ...]
    shared: Predictor | None

    @property
    def title(self) -> str:
        """The training in a few words."""
        job = self.jobs[0]
        trade = _in_words(job.trained_for or job.budget, job.cost_weight)
        return f"{job.entrant.label} on {job.label}, {trade}, seed {job.seed}"

    @property
    def is_users(self) -> bool:
        """Whether it runs code of the user's own."""
        return not isinstance(self.jobs[0].entrant.recipe, str)

    def run(self) -> list[Result]:
        """Train, and score each job. The time of training includes that of any model reused from an earlier run."""
        job, started = self.jobs[0], time.process_time()
        with reusing_models() as spared:
            rules = {**job.rules, "budget": job.trained_for or job.budget}
            model = job.entrant.train(job.task, self.shared, job.seed, rules)
        seconds = time.process_time() - started + sum(spared)
        return [job.score(model, self.shared, seconds) for job in self.jobs]

    def unfinished(self, status: str, reason: str) -> list[Result]:
        """The results if it gave no scores."""
        return [job.unfinished(status, reason) for job in self.jobs]


def trainings(jobs: Iterable[Job]) -> list[Training]:
    """Group jobs, and obtain the shared predictors. Trainings that can reuse each other's models come together."""
    groups: dict[tuple[str, int], dict[Any, list[Job]]] = {}
    shared: dict[Task, Predictor] = {}
    for job in jobs:
        which = (job.entrant.label, job.trained_for or job.trade)
        groups.setdefault((job.label, job.seed), {}).setdefault(which, []).append(job)
        if job.shares and job.task not in shared:
            shared[job.task] = acqenv.default_predictor(job.task)
    return [Training(tuple(own), shared.get(own[0].task)) for group in groups.values() for own in group.values()]


def _in_words(budget: Budget, cost_weight: float | None) -> str:
    if budget is not None:
        return "budget " + ":".join(f"{end:.12g}" for end in np.ravel(budget))
    return "default cost weight" if cost_weight is None else f"cost weight {cost_weight:.12g}"


def _by_row(played: Played) -> dict[str, np.ndarray]:
    """Each test row's outcome, under the name of its mean."""
    target, result, targets = played.rules.schema.target, played.result, played.targets
    name, rows = by_row(target, result.predictions, targets)
    return {"mean_return": terminal_returns(result, target, targets, played.cost_weight), name: rows}


def _numbers(played: Played) -> dict[str, Any]:
    """The scores that fit in a cell of a table."""
    return {name: value for name, value in summarise(played).items() if name != "confusion"}
