"""What a worker is handed, and what it sends back."""

from __future__ import annotations

import threading
import traceback
import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

import cloudpickle
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.runner.identity import as_json, noting_files, versions

OK, FAILED, NOT_APPLICABLE = "ok", "failed", "not applicable"
# Seeds and CPU time belong to a process, so a worker with several threads takes its work in turn.
_ONE_AT_A_TIME = threading.Lock()


class Result(NamedTuple):
    """A run's row of the table, its outcome on each test row, and under ``files`` the hashes of the files it read."""

    key: str
    record: dict[str, Any]
    arrays: dict[str, np.ndarray]
    outputs: Mapping[str, bytes] = {}  # further files for the user, by their paths in the benchmark's folder


class Work(Protocol):
    """A piece of work that gives one or more results."""

    @property
    def title(self) -> str:
        """It in a few words."""

    @property
    def is_users(self) -> bool:
        """Whether it runs code of the user's own."""

    def run(self) -> list[Result]:
        """Do it."""

    def unfinished(self, status: str, reason: str) -> list[Result]:
        """The results if it gave no scores."""


def execute(number: int, packed: bytes, modules: list[str]) -> tuple[int, list[Result] | str]:
    """What a worker calls. It returns `number`, with the results or with the traceback of a failure."""
    with _ONE_AT_A_TIME, threadpool_limits(1), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        try:
            with noting_files(modules) as files:
                results = cloudpickle.loads(packed).run()
        except (Exception, SystemExit):
            return number, traceback.format_exc()
    for result in results:
        result.record.update(versions(), warnings=" ".join(dict.fromkeys(str(one.message) for one in caught)))
        result.arrays["files"] = np.array(as_json(files))
    return number, results
