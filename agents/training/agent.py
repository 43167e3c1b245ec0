"""What the built-in agents have in common."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from acqenv import Policy, Predictor, Task
from agents.serving.acquirer import Acquirer
from agents.training.run import Run
from agents.training.sampled import Sampled
from generative.settings import CopulaSettings

Settings = TypeVar("Settings")


class Trained(NamedTuple):
    """What training gives."""

    model: Acquirer
    summary: Sequence[str] = ()  # sentences for the user on what was chosen
    details: dict[str, Any] | None = None  # JSON data on the same
    sampled: Sampled | None = None  # the generator that the policy learned from
    folds: Sequence[tuple[Acquirer, Task]] = ()  # the same training without each task's validation rows


class BuiltInAgent(Generic[Settings]):
    """A subclass gives :meth:`fit` or :meth:`train`. The first line of its docstring is for ``acqenv list``."""

    settings_class: ClassVar[Any]  # a frozen dataclass
    restore: ClassVar[Callable[..., Policy] | None] = None  # undoes its policy's `state()`
    takes: ClassVar[tuple[str, ...]] = ()  # the optional arguments of `agents.train` that it uses
    plans_rounds: ClassVar[bool] = False  # if not, it is trained without them, and takes its favourites in turn
    gives_answers: ClassVar[bool] = False  # its policy is its predictor too
    settling: ClassVar[tuple[Any, CopulaSettings | None] | None] = None  # its policy and copula for a followed model
    weighs_rows: ClassVar[bool] = False  # if not, a row is repeated about as often as it counts

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    @staticmethod
    def why_not(task: Task) -> str | None:
        """Why this agent does not apply to `task`, or None if it does."""
        return None

    def cross_fits(self, task: Task, predictor: Any) -> bool:
        """Whether :meth:`train` gives `folds` on which a guarantee can be set, so that no row need be set aside."""
        return False

    def fit(self, run: Run) -> tuple[Policy, Predictor]:
        """Train, and return the policy with its predictor."""
        raise NotImplementedError

    def train(self, run: Run) -> Trained:
        """:meth:`fit`, as a model."""
        return Trained(Acquirer(run.task.schema, *self.fit(run), run.terms))
