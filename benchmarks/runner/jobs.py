"""One run of a benchmark: an agent is trained on a task, and scored on its test rows."""

from __future__ import annotations

import dataclasses
import hashlib
import re
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from acqenv import Predictor, Task
from acqenv.episode.prediction import answer
from acqenv.models.memo import reusing_models
from acqenv.problem.prices import Budget
from acqenv.scoring.evaluation import Played, play, summarise, terminal_returns
from acqenv.scoring.intervals import error_of_mean
from acqenv.scoring.parts import metrics_for, on_all_rows, parts
from acqenv.tables.writing import as_csv
from agents import Acquirer
from agents.serving.tables.results import results_table
from benchmarks.runner.competitors import Competitor
from benchmarks.runner.execution.identity import as_json, key_of, pickled
from benchmarks.runner.execution.work import OK, Result
from benchmarks.runner.learning import Curve
from benchmarks.runner.shared import Shared

_WITH_ERRORS = ("mean_return", "accuracy", "mae")
#: Gives further columns of a run's row, from the trained model, the task and the test episodes.
Probe = Callable[[Acquirer, Task, Played], dict[str, Any]]


@dataclass(frozen=True, eq=False)
class Job:
    """One row of the results."""

    label: str
    task: Task
    competitor: Competitor
    seed: int
    budget: Budget
    cost_weight: float | None  # None is the task's default
    trained_for: Budget = None  # a range of budgets, if one training serves several jobs
    probe: Probe | None = None
    shared: Shared | None = None  # the predictor that scores the purchases too
    keeps: frozenset[str] = frozenset()  # what is wanted beside the scores: "purchases", "model", "curve"
    rounds: int | None = None
    n_rows: int | None = None  # a slow agent is scored on so many of the test rows
    front_to: float | None = None  # among cost weights, the spend up to which the front counts

    @cached_property
    def key(self) -> str:
        """A hash of all that decides the result."""
        task = (self.task.fingerprint, self.task.schema.fingerprint, *self.task.prices.own_delays * bool(self.rounds))
        shared = self.shared.identity if self.shared else []
        return key_of(
            self.record(OK), *task, self.competitor.identity, self.probe, *shared, *filter(None, [self.n_rows])
        )

    def is_served_by(self, result: Result, folder: Path) -> bool:
        """Whether a stored result is of this run, and has all that is wanted beside the scores."""
        has = {
            name for name in ("purchases", "model") if name in result.record and (folder / result.record[name]).exists()
        }
        return self.keeps <= has | set(result.arrays) and self.record(OK).items() <= result.record.items()

    @property
    def trade(self) -> str:
        """The budget or cost weight in words. Runs that agree on it and on the task are compared."""
        return _in_words(self.budget, self.cost_weight) + (f", rounds {self.rounds}" if self.rounds else "")

    @property
    def rules(self) -> dict[str, Any]:
        """The budget and the resolved cost weight, and any cap on the rounds."""
        own = {"budget": self.budget, "cost_weight": self.task.resolve_cost_weight(self.cost_weight, self.budget)}
        return own | ({"rounds": self.rounds} if self.rounds else {})

    @cached_property
    def test_rows(self) -> str:
        """A short hash of the test rows."""
        return hashlib.sha256(self.task.test.values.tobytes() + self.task.test.targets.tobytes()).hexdigest()[:12]

    def record(self, status: str, **fields: Any) -> dict[str, Any]:
        """The columns that say which run this is, and then `fields`."""
        run = {"task": self.label, "agent": self.competitor.label, "trade": self.trade, **self.rules, "seed": self.seed}
        run["budget"] = None if self.budget is None else float(np.max(self.budget))
        if self.trained_for is not None:
            run["trained_for"] = _in_words(self.trained_for, None)
        return {
            **run,
            "status": status,
            **fields,
            "test_rows": self.test_rows,
            "settings": as_json(self.competitor.settings),
        }

    def unfinished(self, status: str, reason: str) -> Result:
        """The result of a run that gave no scores."""
        return Result(self.key, self.record(status, error=reason), {})

    def score(self, model: Acquirer, shared: Predictor | None, cpu_seconds: float) -> Result:
        """The result of a model whose training took `cpu_seconds`."""
        started, n = time.process_time(), len(self.task.test)
        rows = np.sort(np.random.default_rng(0).permutation(n)[: self.n_rows])
        task = self.task if len(rows) == n else dataclasses.replace(self.task, test=self.task.test[rows])
        played = play(model, task, **self.rules)
        times = {"cpu_seconds": cpu_seconds, "ms_per_row": 1000 * (time.process_time() - started) / len(played.targets)}
        scores, arrays, state = _numbers(played), outcomes(played), played.result.state
        scores |= {
            f"{name}_se": error_of_mean(arrays[name], played.groups).variance ** 0.5
            for name in _WITH_ERRORS
            if name in arrays
        }
        if shared is not None:  # it sees the same purchases, so the difference is that of the predictors alone
            again = played._replace(result=played.result._replace(predictions=answer(shared, self.task.schema, state)))
            same = ("mean_spent", "mean_features", "illegal_rate", "predictor", "split", "n_rows", "cost_weight")
            scores |= {f"shared_{name}": value for name, value in _numbers(again).items() if name not in same}
            arrays |= {f"shared_{name}": own for name, own in outcomes(again).items()}
        if self.probe is not None:
            scores |= self.probe(model, self.task, played)
        arrays = {"mean_spent": state.spent, **arrays}
        arrays = {name: own if len(rows) == n else on_all_rows(own, rows, n) for name, own in arrays.items()}
        arrays = {name: own.astype(np.float32) for name, own in arrays.items()}
        arrays |= {} if played.groups is None else {"groups": played.groups}
        if "purchases" not in self.keeps:
            return Result(self.key, self.record(OK, **scores, **times), arrays)
        path, table = f"purchases/{self.file_name}.csv", results_table(model, task, played.result)
        table = table.drop(columns=[name for name in table if name.startswith("probability of ")]).reset_index()
        return Result(self.key, self.record(OK, **scores, **times, purchases=path), arrays, {path: as_csv(table, 6)})

    @property
    def file_name(self) -> str:
        """The run in words that are safe in any file system, and enough of its key to set it apart."""
        return f"{slug(self.label)}_{slug(self.competitor.label)}_{slug(self.trade)}_seed-{self.seed}_{self.key[:8]}"


@dataclass(frozen=True, eq=False)
class Training:
    """The jobs that one training serves, as a piece of work. They differ at most in their budget."""

    jobs: tuple[Job, ...]
    shared: Predictor | None  # that of the jobs, whose own stays at home
    is_users_predictor: bool  # then every agent is given it to train with

    @property
    def title(self) -> str:
        """The training in a few words."""
        job = self.jobs[0]
        trade = _in_words(job.trained_for or job.budget, job.cost_weight)
        return f"{job.competitor.label} on {job.label}, {trade}, seed {job.seed}"

    @property
    def is_users(self) -> bool:
        """Whether it runs code of the user's own."""
        return not isinstance(self.jobs[0].competitor.recipe, str)

    def run(self) -> list[Result]:
        """Train, and score each job. The time of training includes that of any model reused from an earlier run."""
        job, started = self.jobs[0], time.process_time()
        with reusing_models() as spared:
            rules = {**job.rules, "budget": job.trained_for or job.budget}
            extras: dict[str, Any] = {"predictor": self.shared} if self.is_users_predictor else {}
            task = job.task.restored.without_test_rows
            curve = Curve(task, self.shared, rules, spared) if self.shared and "curve" in job.keeps else None
            model = job.competitor.train(
                task, self.shared, job.seed, rules, extras | ({"callback": curve} if curve else {})
            )
            if curve is not None:
                curve(model)
        seconds = time.process_time() - started + sum(spared) - (curve.own_seconds if curve else 0)
        results = [job.score(model, self.shared, seconds) for job in self.jobs]
        for result in results:
            result.arrays.update({"curve": np.array(curve.points)} if curve else {})
            result.record.update({"model": f"models/{job.file_name}"} if "model" in job.keeps else {})
        if "model" in job.keeps:
            files = {f"models/{job.file_name}/{name}": content for name, content in _saved(model).items()}
            results[0] = results[0]._replace(outputs={**results[0].outputs, **files})
        return results

    def unfinished(self, status: str, reason: str) -> list[Result]:
        """The results if it gave no scores."""
        return [job.unfinished(status, reason) for job in self.jobs]


def trainings(jobs: Iterable[Job]) -> list[Training]:
    """Group jobs, and obtain the shared predictors. Trainings that can reuse each other's models come together."""
    groups: dict[tuple[str, int], dict[Any, list[Job]]] = {}
    for job in jobs:
        which = (job.competitor.label, job.trained_for or job.trade)
        groups.setdefault((job.label, job.seed), {}).setdefault(which, []).append(job)
    batches = ((tuple(own), own[0].shared) for group in groups.values() for own in group.values())
    return [
        Training(tuple(map(_travelling, own)), shared.predictor if shared else None, bool(shared and shared.identity))
        for own, shared in batches
    ]


def _travelling(job: Job) -> Job:
    """The job as a worker gets it: with its key, but without the user's recipe for the shared predictor."""
    twin = dataclasses.replace(job, shared=None)
    twin.__dict__["key"] = job.key
    return twin


def slug(text: str) -> str:
    """Text as part of a file's name."""
    return re.sub(r"[^A-Za-z0-9]+", "-", text)[:60]


def _saved(model: Acquirer) -> dict[str, bytes]:
    """The files of a saved model, which travel since a worker may have no shared disk.

    A policy or a predictor of the user's own is no part of that format, so it is pickled beside it.
    """
    with tempfile.TemporaryDirectory() as folder:
        model.save(folder)
        files = {path.name: path.read_bytes() for path in Path(folder).iterdir()}
    parts = (part for part in ("policy", "predictor") if not any(name.startswith(f"{part}-") for name in files))
    return {f"{part}.pkl": pickled(getattr(model, part)) for part in parts} | files


def _in_words(budget: Budget, cost_weight: float | None) -> str:
    if budget is not None:
        return "budget " + ":".join(f"{end:.12g}" for end in np.ravel(budget))
    return "default cost weight" if cost_weight is None else f"cost weight {cost_weight:.12g}"


def outcomes(played: Played) -> dict[str, np.ndarray]:
    """Each test row's part in the return, and in each metric."""
    target, predictions, targets = played.rules.schema.target, played.result.predictions, played.targets
    return {"mean_return": terminal_returns(played)} | {
        name: parts(name, target, predictions, targets) for name in metrics_for(target)
    }


def _numbers(played: Played) -> dict[str, Any]:
    """The scores that fit in a cell of a table."""
    return {name: value for name, value in summarise(played).items() if name != "confusion"}
