"""Run independent jobs side by side.

Each job does its own arithmetic on one thread, so the results do not depend on how many threads there are.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import Any, TypeVar

Result = TypeVar("Result")

#: The number of threads, and the libraries to limit. Looking those up while another thread imports one can deadlock.
_threads: ContextVar[tuple[int, Any] | None] = ContextVar("threads", default=None)


@contextmanager
def using_threads(n_threads: int = 1) -> Iterator[None]:
    """Hold BLAS and OpenMP to one thread, and let :func:`side_by_side` use `n_threads`. Nested, it changes nothing."""
    if _threads.get() is not None:
        yield
        return
    import sklearn.ensemble  # noqa: F401 (a library that is not loaded cannot be limited)
    from threadpoolctl import ThreadpoolController

    token = _threads.set((n_threads, libraries := ThreadpoolController()))
    try:
        with libraries.limit(limits=1):
            yield
    finally:
        _threads.reset(token)


def side_by_side(jobs: Iterable[Callable[[], Result]]) -> list[Result]:
    """The jobs' results, in order. A job that calls it again does those jobs one by one."""
    from joblib import Parallel, delayed

    libraries: Any
    (n_threads, libraries), jobs = _threads.get() or (1, None), list(jobs)
    if min(n_threads, len(jobs)) < 2:
        return [job() for job in jobs]

    def alone(job: Callable[[], Result]) -> Result:
        _threads.set((1, libraries))
        libraries.limit(limits=1, user_api="openmp")  # OpenMP counts for each thread anew
        return job()

    return Parallel(n_threads, backend="threading")(delayed(copy_context().run)(alone, job) for job in jobs)
