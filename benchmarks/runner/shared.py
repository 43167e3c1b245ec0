"""The predictor that scores the purchases of every agent."""

from __future__ import annotations

import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import acqenv
from acqenv import Predictor, Task
from acqenv.checks import check_choice
from acqenv.episode.prediction import predict_whole
from acqenv.importing import import_object
from acqenv.models.choice import Models, predictor_names
from acqenv.models.torch_predictor import is_module
from benchmarks.runner.execution.identity import digest
from generative.fitting.training import isolated


@dataclass(frozen=True, eq=False)
class Shared:
    """One task's shared predictor. `given` is the `predictor` of :func:`benchmarks.benchmark`."""

    task: Task
    given: Any = None

    def __post_init__(self) -> None:
        if self._is_ours and self.given is not None:
            check_choice("predictor", self.given, predictor_names())

    @cached_property
    def predictor(self) -> Predictor:
        """The predictor, fitted to the task if it has to be."""
        task, found = self.task.without_test_rows, self.given
        if not self._is_ours:
            with isolated(0, "cpu"):
                found = _fitted(import_object("predictor", found) if isinstance(found, str) else found, task)
        predictor = Models(task, found).predictor()
        predict_whole(predictor, task.target, task.val.values[:8])  # a wrong shape should not cost a training first
        return predictor

    @cached_property
    def identity(self) -> list[str]:
        """What has to stay the same for a finished run to count. The task decides its default predictor."""
        return [self.given] * bool(self.given) if self._is_ours else [digest(self.predictor)]

    @property
    def _is_ours(self) -> bool:
        return self.given is None or (isinstance(self.given, str) and ":" not in self.given)


def _fitted(found: Any, task: Task) -> Any:
    if isinstance(found, type) or (callable(found) and not is_module(found) and not isinstance(found, Predictor)):
        found = found(task)
    if hasattr(found, "get_params"):
        found = acqenv.SklearnPredictor(found)
    if isinstance(found, acqenv.SklearnPredictor) and not hasattr(found, "estimator_"):
        return copy.copy(found).fit(task)
    if is_module(found) and not isinstance(found, Predictor):
        return acqenv.TorchPredictor(found, "logits" if task.target.n_classes else "values")
    return found
