"""Hand work to joblib: in this process, in local processes, or on a Dask cluster."""

from __future__ import annotations

import traceback
from collections.abc import Iterator, Sequence
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager

import joblib

from benchmarks.runner.identity import pickled, users_files
from benchmarks.runner.work import FAILED, Result, Work, execute

_CONNECT_SECONDS = 10


@contextmanager
def workers(n_jobs: int, scheduler: str | None) -> Iterator[tuple[type[Exception], ...]]:
    """Choose joblib's backend, and yield the errors by which it reports a worker that a run has killed."""
    if scheduler is None:
        with joblib.parallel_config("loky", n_jobs=n_jobs, inner_max_num_threads=1):
            yield (BrokenProcessPool,)
        return
    try:
        import distributed
    except ImportError as error:
        raise ValueError("A scheduler needs Dask. Install acqenv with its extra: pip install '.[dask]'.") from error
    try:
        client = distributed.Client(scheduler, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise OSError(f"No Dask scheduler answers at {scheduler} ({error}).") from error
    with client, joblib.parallel_config("dask", n_jobs=-1, wait_for_workers_timeout=60):
        yield (distributed.KilledWorker,)


def run_all(pieces: Sequence[Work], crashes: tuple[type[Exception], ...]) -> Iterator[tuple[Work, list[Result]]]:
    """Each piece of work with its results, as they finish. Call it inside :func:`workers`.

    A run that kills its process takes those beside it along, and nothing says which it was. So the runs that were
    under way are repeated one at a time.
    """
    waiting = dict(enumerate(pieces))
    while waiting:
        sent: list[int] = []
        try:
            yield from _run(list(waiting), waiting, sent)
        except crashes:
            for number in [number for number in sent if number in waiting]:
                try:
                    yield from _run([number], waiting, [])
                except crashes:
                    work = waiting.pop(number)
                    yield work, work.unfinished(FAILED, "The run killed its worker, or ran out of memory.")


def _run(numbers: list[int], waiting: dict[int, Work], sent: list[int]) -> Iterator[tuple[Work, list[Result]]]:
    def calls() -> Iterator[tuple]:
        for number in numbers:
            sent.append(number)
            try:
                work = waiting[number]
                call = joblib.delayed(execute)(number, pickled(work), users_files() if work.is_users else [])
            except Exception:
                problem = f"The run could not be sent to a worker.\n{traceback.format_exc()}"
                call = joblib.delayed(tuple)([number, problem])
            yield call

    for number, outcome in joblib.Parallel(return_as="generator_unordered", batch_size=1)(calls()):
        work = waiting.pop(number)
        yield work, work.unfinished(FAILED, outcome) if isinstance(outcome, str) else outcome
