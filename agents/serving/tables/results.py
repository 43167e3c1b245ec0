"""What happened to each row, as a table."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from acqenv import Task
from acqenv.episode.replay import Replay
from acqenv.episode.state import State
from acqenv.problem.records import unordered_tests
from agents.serving.model import TrainedModel


def results_table(model: TrainedModel, task: Task, result: Replay) -> pd.DataFrame:
    """For each test row: its line or label and its ids, the truth, the answer, the belief, the bill and the tests.

    Of several restorations it shows the first, and names the tests whose values were drawn.
    """
    target, beside = model.schema.target, task.test_table
    state, predictions = result.state[: len(task.test)], result.predictions[: len(task.test)]
    truths = getattr(beside, "attrs", {}).get("truths") or target.decode(task.test.targets)
    own = {"truth": truths, **answer_columns(model, state, predictions)}
    if target.error_costs is not None:
        own["error_cost"] = 0 - model.schema.objective(state.values).merit(predictions, task.test.targets)
    own |= {"spent": state.spent, "tests": tests_column(model, state), **round_columns(model, state)}
    if task.test.unordered is not None:
        own["restored"] = tests_column(
            model, state.but(position=state.position * unordered_tests(task.schema, task.test))
        )
    if beside is None:
        return pd.DataFrame(own, index=pd.RangeIndex(len(task.test), name="row"))
    return with_ids({name: beside[name].array for name in beside.attrs.get("ids", ())}, own, beside.index)


def answer_columns(
    model: TrainedModel, state: State, predictions: np.ndarray, covered: np.ndarray | None = None, answers: Any = None
) -> dict[str, np.ndarray]:
    """The answer, and the probability of each class or the ends of the interval. See :meth:`TrainedModel.bounds`."""
    target = model.schema.target
    columns = {"prediction": target.decode(target.objective.decide(predictions)) if answers is None else answers}
    if target.referral_cost is not None:
        columns["referred"] = model.schema.objective(state.values).refers(predictions)
    columns |= {f"probability of {label}": predictions[:, place] for place, label in enumerate(target.classes or ())}
    if (bounds := model.bounds(state, predictions, covered)) is not None:
        columns["low"], columns["high"] = bounds.T
    return columns


def round_columns(model: TrainedModel, state: State) -> dict[str, np.ndarray]:
    """How often and how long each row has waited, if the model has rounds."""
    return {"rounds": state.n_rounds, "waited": state.waited} if model.terms.has_rounds else {}


def tests_column(model: TrainedModel, state: State, unavailable: Sequence[int] = ()) -> np.ndarray:
    """Each row's tests in their order, as text."""
    names, position = np.array([f"; {name}" for name in model.schema.prices.index], dtype=object), state.position.copy()
    position[:, list(unavailable)] = 0
    rows, tests = np.nonzero(position)
    by_step = np.full((len(state), position.max(initial=0) + 1), "", dtype=object)
    by_step[rows, position[rows, tests]] = names[tests]
    return np.array([text[2:] for text in by_step.sum(axis=1)], dtype=object)


def with_ids(ids: Mapping[str, Any], columns: Mapping[str, Any], index: pd.Index) -> pd.DataFrame:
    """A table of the `ids` and then the `columns`. An id whose name is taken gets another."""
    own = {f"{name} (id)" if name in columns or name == index.name else name: one for name, one in ids.items()}
    return pd.DataFrame({**own, **columns}, index=index)
