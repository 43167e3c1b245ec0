"""Reuse fitted models between the runs of a benchmark, where many agents pretrain the same ones.

A fit depends only on what its key holds, and its model never changes afterwards. So reuse changes no result.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from cachetools import LRUCache

Model = TypeVar("Model")

_kept: LRUCache[Hashable, tuple[Any, float]] = LRUCache(maxsize=32)  # each with the CPU seconds that it took
_spared: ContextVar[list[float] | None] = ContextVar("spared", default=None)


@contextmanager
def reusing_models() -> Iterator[list[float]]:
    """Within it, a repeated fit returns the earlier model, and the yielded list gains the CPU seconds that took."""
    spared: list[float] = []
    token = _spared.set(spared)
    try:
        yield spared
    finally:
        _spared.reset(token)


def fit_once(key: Hashable, fit: Callable[[], Model]) -> Model:
    """Call `fit`, unless :func:`reusing_models` is in force and this process has lately done so for `key`."""
    if (spared := _spared.get()) is None:
        return fit()
    if key in _kept:
        spared.append(_kept[key][1])
    else:
        started = time.process_time()
        _kept[key] = fit(), time.process_time() - started
    return _kept[key][0]
