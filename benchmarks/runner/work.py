"""What a worker is handed, and what it sends back."""

from __future__ import annotations

import hashlib
import json
import threading
import traceback
import warnings
from importlib.metadata import version
from platform import python_version
from typing import Any, NamedTuple, Protocol

import cloudpickle
import numpy as np
from threadpoolctl import threadpool_limits

import acqenv
from benchmarks.runner.identity import stable_repr

OK, FAILED, NOT_APPLICABLE = "ok", "failed", "not applicable"
_VERSIONED = ("torch", "stable-baselines3", "gymnasium", "numpy", "scikit-learn")
# Seeds and CPU time belong to a process, so a worker with several threads takes its work in turn.
_ONE_AT_A_TIME = threading.Lock()


class Result(NamedTuple):
    """A run's row of the table, and its outcome on each test row."""

    key: str
    record: dict[str, Any]
    arrays: dict[str, np.ndarray]


class Work(Protocol):
    """A piece of work that gives one or more results."""

    @property
    def title(self) -> str:
        """It in a few words."""

    def pack(self) -> bytes:
        """Itself, for :func:`execute`."""

    def run(self) -> list[Result]:
        """Do it."""

    def unfinished(self, status: str, reason: str) -> list[Result]:
        """The results if it gave no scores."""


def execute(number: int, packed: bytes) -> tuple[int, list[Result] | str]:
    """What a worker calls. It returns `number`, with the results or with the traceback of a failure."""
    with _ONE_AT_A_TIME, threadpool_limits(1), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        try:
            results = cloudpickle.loads(packed).run()
        except (Exception, SystemExit):
            return number, traceback.format_exc()
    versions = {"acqenv": acqenv.__version__, "python": python_version()} | {name: version(name) for name in _VERSIONED}
    for result in results:
        result.record.update({f"{name}_version": value for name, value in versions.items()})
        result.record["warnings"] = " ".join(dict.fromkeys(str(warning.message) for warning in caught))
    return number, results


def key_of(*parts: Any) -> str:
    """A hash of all that decides a result, which is `parts` and the package's version."""
    return hashlib.sha256(as_json([*parts, acqenv.__version__]).encode()).hexdigest()[:24]


def as_json(data: Any) -> str:
    """JSON that is the same in every process, also for objects that have no JSON form."""
    return json.dumps(data, sort_keys=True, default=stable_repr)
