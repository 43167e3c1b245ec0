"""One run of a benchmark: all that a worker needs, and what it sends back."""

from __future__ import annotations

import hashlib
import json
import threading
import time
import traceback
import warnings
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from platform import python_version
from typing import Any, NamedTuple

import cloudpickle
import numpy as np
from threadpoolctl import threadpool_limits

import acqenv
from acqenv import Predictor, Task
from acqenv.evaluation import play, summarise, terminal_returns
from acqenv.prices import Budget
from acqenv.step import answer
from benchmarks.runner.entrants import Entrant
from benchmarks.runner.identity import plain, users_modules

OK, FAILED, NOT_APPLICABLE = "ok", "failed", "not applicable"
_VERSIONED = ("torch", "stable-baselines3", "gymnasium", "numpy", "scikit-learn")
# Seeds and CPU time belong to a process, so a worker with several threads takes its runs in turn.
_ONE_AT_A_TIME = threading.Lock()


class Result(NamedTuple):
    """A run's row of the table, and its outcome on each test row."""

    key: str
    record: dict[str, Any]
    arrays: dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Job:
    """Train one agent on one task, and score it on the test rows."""

    label: str
    task: Task
    entrant: Entrant
    seed: int
    budget: Budget
    cost_weight: float | None  # None is the task's default

    @cached_property
    def key(self) -> str:
        """A hash of all that decides the result, which names the run's file."""
        parts = [self.record(OK), self.task.fingerprint, self.task.schema.fingerprint, self.entrant.identity]
        return hashlib.sha256(_as_json([*parts, acqenv.__version__]).encode()).hexdigest()[:24]

    @property
    def title(self) -> str:
        """The run in a few words."""
        return f"{self.entrant.label} on {self.label}, {self.trade}, seed {self.seed}"

    @property
    def trade(self) -> str:
        """The budget or cost weight in words. Runs that agree on it and on the task are compared."""
        if self.budget is not None:
            return "budget " + ":".join(f"{end:.12g}" for end in np.ravel(self.budget))
        return "default cost weight" if self.cost_weight is None else f"cost weight {self.cost_weight:.12g}"

    @property
    def rules(self) -> dict[str, Any]:
        """The budget and the resolved cost weight."""
        return {"budget": self.budget, "cost_weight": self.task.resolve_cost_weight(self.cost_weight, self.budget)}

    def record(self, status: str, **fields: Any) -> dict[str, Any]:
        """The columns that say which run this is, and then `fields`."""
        run = {"task": self.label, "agent": self.entrant.label, "trade": self.trade, **self.rules, "seed": self.seed}
        run["budget"] = None if self.budget is None else float(np.max(self.budget))
        test_rows = hashlib.sha256(self.task.test.values.tobytes() + self.task.test.targets.tobytes()).hexdigest()[:12]
        return {**run, "status": status, **fields, "test_rows": test_rows, "settings": _as_json(self.entrant.settings)}

    def unfinished(self, status: str, reason: str) -> Result:
        """The result of a run that gave no scores."""
        return Result(self.key, self.record(status, error=reason), {})

    def pack(self, shared: Predictor) -> bytes:
        """The job as bytes. The user's own modules travel in them, so a worker need not be able to import those."""
        registered = cloudpickle.list_registry_pickle_by_value()
        modules = [module for module in users_modules(self.entrant.recipe) if module.__name__ not in registered]
        with ExitStack() as stack:
            for module in modules:
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
            return cloudpickle.dumps((self, shared))

    def run(self, shared: Predictor) -> Result:
        """Train and score. Only the training counts as ``cpu_seconds``."""
        task, rules = self.task, self.rules
        started = time.process_time()
        model = self.entrant.train(task, shared, self.seed, rules)
        trained = time.process_time()
        played = play(model, task, **rules)
        seconds = time.process_time() - trained
        # The shared predictor sees the same purchases, so the difference is that of the predictors alone.
        state, target, targets = played.result.state, task.target, task.test.targets
        by_shared = played.result._replace(predictions=answer(shared, target, state))
        scores = summarise(played)
        again = summarise(played._replace(result=by_shared))
        same = ("mean_spent", "mean_features", "illegal_rate", "predictor", "split", "n_rows", "cost_weight")
        scores |= {f"shared_{name}": value for name, value in again.items() if name not in same}
        arrays = {"mean_spent": state.spent}
        for prefix, result in (("", played.result), ("shared_", by_shared)):
            arrays[f"{prefix}mean_return"] = terminal_returns(result, target, targets, played.cost_weight)
            if target.n_classes:
                arrays[f"{prefix}accuracy"] = target.decide(result.predictions) == targets
            else:
                arrays[f"{prefix}mae"] = np.abs(target.decode(result.predictions) - target.decode(targets))
        times = {"cpu_seconds": trained - started, "ms_per_row": 1000 * seconds / len(targets)}
        versions = {"acqenv": acqenv.__version__, "python": python_version()} | {n: version(n) for n in _VERSIONED}
        record = self.record(OK, **scores, **times) | {f"{name}_version": value for name, value in versions.items()}
        return Result(self.key, record, {name: array.astype(np.float32) for name, array in arrays.items()})


def execute(key: str, packed: bytes) -> Result | tuple[str, str]:
    """What a worker calls: the result, or the key and the traceback of a run that failed."""
    with _ONE_AT_A_TIME, threadpool_limits(1), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        try:
            job, shared = cloudpickle.loads(packed)
            result = job.run(shared)
        except (Exception, SystemExit):
            return key, traceback.format_exc()
    result.record["warnings"] = " ".join(dict.fromkeys(str(warning.message) for warning in caught))
    return result


def _as_json(data: Any) -> str:
    """JSON that is the same in every process, also for objects that have no JSON form."""
    return json.dumps(data, sort_keys=True, default=plain)
