"""A run that trains no agent: one call of a function."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from benchmarks.runner.execution.identity import key_of
from benchmarks.runner.execution.work import OK, Result


@dataclass(frozen=True, eq=False)
class Simulation:
    """Its row holds `label`, the `arguments`, and what ``function(**arguments)`` returns."""

    label: str
    function: Callable[..., dict[str, Any]]
    arguments: dict[str, Any]
    is_users = False

    @cached_property
    def key(self) -> str:
        """A hash of all that decides the result."""
        return key_of(self.label, self.function.__name__, self.arguments)

    @property
    def title(self) -> str:
        """The run in a few words."""
        return ", ".join([self.label, *(f"{name} {value}" for name, value in self.arguments.items())])

    def run(self) -> list[Result]:
        """Call the function."""
        started, scores = time.process_time(), self.function(**self.arguments)
        return self._results(OK, **scores, cpu_seconds=time.process_time() - started)

    def unfinished(self, status: str, reason: str) -> list[Result]:
        """The result if it gave no scores."""
        return self._results(status, error=reason)

    def _results(self, status: str, **fields: Any) -> list[Result]:
        return [Result(self.key, {"task": self.label, **self.arguments, "status": status, **fields}, {})]
