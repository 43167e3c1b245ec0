"""What happened to each test row, as a table."""

from __future__ import annotations

import numpy as np
import pandas as pd

from acqenv import Task
from acqenv.episode.replay import Replay
from agents.serving.model import TrainedModel


def results_table(model: TrainedModel, task: Task, result: Replay) -> pd.DataFrame:
    """For each test row: its line or label and its ids, the truth, the answer, the belief, the bill and the tests."""
    target, (state, predictions, _), beside = model.schema.target, result, task.test_table
    index = pd.RangeIndex(len(task.test), name="row") if beside is None else beside.index
    own = {"truth": target.decode(task.test.targets), "prediction": target.decode(target.objective.decide(predictions))}
    own |= {f"probability of {label}": predictions[:, place] for place, label in enumerate(target.classes or ())}
    if model.intervals is not None:
        own["low"], own["high"] = model.intervals.around(target, state, predictions).T
    if target.error_costs is not None:
        own["error_cost"] = 0 - target.objective.merit(predictions, task.test.targets)
    names = [test.name for test in task.tests]
    own["spent"] = state.spent
    own["tests"] = np.array(["; ".join(names[test] for test in state.order(row)) for row in range(len(state))], object)
    ids = {} if beside is None else {name: beside[name].to_numpy() for name in beside.attrs.get("ids", ())}
    ids = {f"{name} (id)" if name in own or name == index.name else name: column for name, column in ids.items()}
    return pd.DataFrame(ids | own, index=index)
