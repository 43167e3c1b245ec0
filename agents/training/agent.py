"""What the built-in agents have in common."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar, Generic, TypeVar

from acqenv import Policy, Predictor, Task
from agents.serving.acquirer import Acquirer
from agents.training.run import Run
from agents.training.spending import SpendTuner

Settings = TypeVar("Settings")


class BuiltInAgent(Generic[Settings]):
    """A subclass gives :meth:`fit`. The first line of its docstring describes it in ``acqenv list``."""

    settings_class: ClassVar[Any]  # a frozen dataclass
    restore: ClassVar[Callable[..., Policy] | None] = None  # undoes its policy's `state()`
    takes: ClassVar[tuple[str, ...]] = ()  # the optional arguments of `agents.train` that it uses

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    @staticmethod
    def why_not(task: Task) -> str | None:
        """Why this agent does not apply to `task`, or None if it does."""
        return None

    def fit(self, run: Run) -> tuple[Policy, Predictor]:
        """Train, and return the policy with its predictor."""
        raise NotImplementedError

    def model(self, run: Run) -> Acquirer:
        """:meth:`fit`, at the level of spending that meets the run's goal, if it has one."""
        model = Acquirer(run.task.schema, *self.fit(run), run.terms)
        if not run.goal:
            return model
        tuner = SpendTuner(run.task, run.goal, model)
        return tuner.adopt(tuner.settle(model))
