"""Hand work to local processes or to a Dask cluster, so that no run can take the benchmark down with it."""

from __future__ import annotations

import importlib
import os
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import loky

from benchmarks.runner.execution.identity import pickled, users_files, users_modules
from benchmarks.runner.execution.work import FAILED, Result, Work, execute

#: The default for how many seconds one training may take.
TIME_LIMIT = 6 * 3600.0
_CONNECT_SECONDS, _WORKER_SECONDS, _IDLE_SECONDS = 10, 60, 300
_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}


class Workers(NamedTuple):
    """Where work is done."""

    submit: Callable[..., Future[Any]]
    room: Callable[[], int]  # how many runs may be under way at once
    crash: type[Exception]  # by which a future says that its worker died


@contextmanager
def workers(n_jobs: int, scheduler: str | None) -> Iterator[Workers]:
    """Local processes, which stay a while for the next benchmark, or those of a cluster."""
    if scheduler is None:
        n = loky.cpu_count() if n_jobs == -1 else n_jobs
        how = {"max_workers": n, "timeout": _IDLE_SECONDS, "env": _ONE_THREAD}
        executor = partial(loky.get_reusable_executor, initializer=_end_with, initargs=(os.getpid(),), **how)
        here = partial(_as_if_in, Path.cwd(), list(sys.path), os.environ | _ONE_THREAD)
        try:
            yield Workers(lambda *call: executor().submit(here, *call), lambda: n, BrokenProcessPool)
        except BaseException:
            executor().shutdown(kill_workers=True)
            raise
        return
    try:
        import distributed
    except ImportError as error:
        raise ValueError("A scheduler needs Dask. Install acqenv with its extra: pip install '.[dask]'.") from error
    try:
        client = distributed.Client(scheduler, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise OSError(f"No Dask scheduler answers at {scheduler} ({error}).") from error

    def room() -> int:
        try:
            client.wait_for_workers(1, timeout=_WORKER_SECONDS)
        except TimeoutError:
            raise OSError(f"The Dask scheduler at {scheduler} has had no worker for a minute.") from None
        return max(len(client.nthreads()), 1)

    with client:
        yield Workers(client.get_executor(pure=False).submit, room, distributed.KilledWorker)


def _as_if_in(folder: Path, path: list[str], environment: dict[str, str], call: Any, *arguments: Any) -> Any:
    """In a worker, which may have served another benchmark: take this one's surroundings, and forget users' modules."""
    for module in users_modules():
        del sys.modules[module.__name__]
    os.chdir(folder)
    sys.path[:] = path
    os.environ.clear()
    os.environ.update(environment)
    importlib.invalidate_caches()
    return call(*arguments)


def _end_with(parent: int) -> None:
    """In a worker: end when the benchmark does, however it was stopped."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def run_all(pieces: Sequence[Work], pool: Workers, time_limit: float) -> Iterator[tuple[Work, list[Result]]]:
    """Each piece of work with its results, as they finish.

    A run that kills its process takes those beside it along, and nothing says which it was. So the runs that were
    under way are repeated one at a time.
    """
    waiting, suspects, running = list(pieces), list[Work](), dict[Future[Any], tuple[Work, float]]()
    crowded, alone = set[Future[Any]](), False
    while waiting or suspects or running:
        room, alone = pool.room(), bool(suspects) or (alone and bool(running))
        while (queue := suspects if alone else waiting) and len(running) < (1 if alone else room):
            work = queue.pop(0)
            try:
                call = (execute, pickled(work), users_files() if work.is_users else [], time_limit)
            except Exception:
                yield work, work.unfinished(FAILED, f"The run could not be sent to a worker.\n{traceback.format_exc()}")
                continue
            running[pool.submit(*call)] = work, time.monotonic()
            crowded.update(running if len(running) > 1 else ())
        for future in wait(running, timeout=_CONNECT_SECONDS, return_when=FIRST_COMPLETED).done:
            work, started = running.pop(future)
            try:
                outcome = future.result()
            except pool.crash:
                if future in crowded:
                    suspects.append(work)
                    continue
                is_late = time.monotonic() - started >= time_limit
                late = f"The run was stopped at the time limit of {time_limit:g} s. Raise time_limit= (--time-limit)."
                outcome = late if is_late else "The run killed its worker, or ran out of memory."
            yield work, work.unfinished(FAILED, outcome) if isinstance(outcome, str) else outcome
