"""Hand jobs to joblib: in this process, in local processes, or on a Dask cluster."""

from __future__ import annotations

import traceback
from collections.abc import Callable, Iterator
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager

import joblib

from benchmarks.runner.jobs import FAILED, Job, Result, execute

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


def run_all(
    jobs: list[Job], pack: Callable[[Job], bytes], crashes: tuple[type[Exception], ...]
) -> Iterator[tuple[Job, Result]]:
    """Each job with its result, as they finish. Call it inside :func:`workers`.

    A run that kills its process takes those beside it along, and nothing says which it was. So the runs that were
    under way are repeated one at a time.
    """
    waiting = {job.key: job for job in jobs}
    while waiting:
        sent: list[Job] = []
        try:
            yield from _run(list(waiting.values()), pack, waiting, sent)
        except crashes:
            for job in [job for job in sent if job.key in waiting]:
                try:
                    yield from _run([job], pack, waiting, [])
                except crashes:
                    yield (
                        waiting.pop(job.key),
                        job.unfinished(FAILED, "The run killed its worker, or ran out of memory."),
                    )


def _run(
    jobs: list[Job], pack: Callable[[Job], bytes], waiting: dict[str, Job], sent: list[Job]
) -> Iterator[tuple[Job, Result]]:
    def calls() -> Iterator[tuple]:
        for job in jobs:
            sent.append(job)
            try:
                call = joblib.delayed(execute)(job.key, pack(job))
            except Exception:
                call = joblib.delayed(tuple)(
                    [job.key, f"The run could not be sent to a worker.\n{traceback.format_exc()}"]
                )
            yield call

    for outcome in joblib.Parallel(return_as="generator_unordered", batch_size=1)(calls()):
        job = waiting.pop(outcome[0])
        yield job, outcome if isinstance(outcome, Result) else job.unfinished(FAILED, outcome[1])
