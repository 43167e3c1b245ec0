"""Run independent jobs side by side.

Each job does its own arithmetic on one thread, so the results do not depend on how many threads there are.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from threading import Semaphore, Thread
from typing import Any, NamedTuple, TypeVar

from threadpoolctl import ThreadpoolController

Result = TypeVar("Result")


class _Pool(NamedTuple):
    spare: Semaphore
    libraries: Any  # looked up once: doing so while another thread imports a library can deadlock


_pool: ContextVar[_Pool | None] = ContextVar("threads", default=None)


@contextmanager
def using_threads(n_threads: int = 1) -> Iterator[None]:
    """Hold torch, BLAS and OpenMP to one thread, and let :func:`side_by_side` keep up to `n_threads` busy.

    Within another use of it, it changes nothing.
    """
    if _pool.get() is not None:
        yield
        return
    import scipy.optimize  # noqa: F401 (a library that is not loaded cannot be limited)
    import sklearn.ensemble  # noqa: F401
    import torch

    before, pool = torch.get_num_threads(), _Pool(Semaphore(n_threads - 1), ThreadpoolController())
    token = _pool.set(pool)
    try:
        with pool.libraries.limit(limits=1):
            torch.set_num_threads(1)
            yield
    finally:
        torch.set_num_threads(before)
        _pool.reset(token)


def side_by_side(jobs: Iterable[Callable[[], Result]]) -> list[Result]:
    """The jobs' results, in order. The caller's own thread takes the first job."""
    waiting = deque((job, Future[Result]()) for job in jobs)
    futures, pool = [future for _, future in waiting], _pool.get()

    def work() -> None:
        for job, future in _drained(waiting):
            if waiting and pool is not None and pool.spare.acquire(blocking=False):
                Thread(target=copy_context().run, args=(assist, pool), daemon=True).start()
            try:
                future.set_result(job())
            except BaseException as error:
                for failed in (future, *(skipped for _, skipped in _drained(waiting))):
                    failed.set_exception(error)
                if isinstance(error, KeyboardInterrupt):  # it does not wait for the other jobs
                    raise

    def assist(pool: _Pool) -> None:
        pool.libraries.limit(limits=1, user_api="openmp")  # OpenMP counts for each thread anew
        work()
        pool.spare.release()

    work()
    if pool is not None and not all(future.done() for future in futures):
        pool.spare.release()  # while this thread waits, another may work
        wait(futures)
        pool.spare.acquire()
    return [future.result() for future in futures]


def _drained(queue: deque[Result]) -> Iterator[Result]:
    with suppress(IndexError):
        while True:
            yield queue.popleft()
