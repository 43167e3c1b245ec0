"""What a worker is handed, and what it sends back."""

from __future__ import annotations

import faulthandler
import threading
import traceback
import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

import cloudpickle
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.runner.execution.identity import as_json, file_hash, users_files, versions

OK, FAILED, NOT_APPLICABLE = "ok", "failed", "not applicable"
# Seeds and CPU time belong to a process, so a worker with several threads takes its work in turn.
_ONE_AT_A_TIME = threading.Lock()
_LONGEST = 4e6  # seconds that the timer can count on any system


class Result(NamedTuple):
    """A run's row of the table, its outcome on each test row, and under ``files`` the hashes of the user's modules."""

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


def execute(packed: bytes, modules: list[str], time_limit: float) -> list[Result] | str:
    """What a worker calls. It returns the results or the traceback of a failure, or at the limit ends its process."""
    with _ONE_AT_A_TIME, threadpool_limits(1), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        try:
            work = cloudpickle.loads(packed)
            # This timer needs no turn of the interpreter, and it prints where the run hangs.
            faulthandler.dump_traceback_later(min(time_limit, _LONGEST), exit=True, file=2)
            results = work.run()
        except (Exception, SystemExit):
            return traceback.format_exc()
        finally:
            faulthandler.cancel_dump_traceback_later()
    files = {path: file_hash(path) for path in (*modules, *(users_files() if modules else ()))}
    for result in results:
        result.record.update(versions(), warnings=" ".join(dict.fromkeys(str(one.message) for one in caught)))
        result.arrays["files"] = np.array(as_json(files))
    return results
