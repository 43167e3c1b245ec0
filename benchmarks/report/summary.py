"""The test rows by their true target, and a few of them as examples."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from acqenv import Task
from acqenv.episode.replay import Replay
from acqenv.episode.summary import Finding, findings, show, why_not_likeliest
from acqenv.problem.records import unordered_tests
from acqenv.scoring.evaluation import answered

_BANDS = 4


class Example(NamedTuple):
    """One episode."""

    row: Any  # its line in the file, its label in the DataFrame, or its number among a built-in task's test rows
    findings: list[Finding]
    spent: float
    prediction: Any
    confidence: float | None
    truth: Any
    reason: str | None = None  # why the answer is not the likeliest class, or why it is referred
    referred: bool = False


def groups(task: Task, targets: np.ndarray) -> dict[str, np.ndarray]:
    """The row numbers of each true class, or of each quartile of a numeric target, under a name."""
    target = task.target
    if target.classes is not None:
        return {show(target.classes[k]): np.flatnonzero(targets == k) for k in np.unique(targets)}
    edges = np.unique(np.quantile(targets, np.arange(1, _BANDS) / _BANDS))
    band, values = np.searchsorted(edges, targets), target.decode(targets)
    members = [np.flatnonzero(band == k) for k in np.unique(band)]
    return {f"{show(float(values[rows].min()))} to {show(float(values[rows].max()))}": rows for rows in members}


def examples(task: Task, result: Replay, n: int = 3) -> list[Example]:
    """The first test row of up to `n` groups, spread from the first group to the last. None has a restored value."""
    target, is_real = task.target, ~(result.state.attempted & unordered_tests(task.schema, task.test)).any(axis=1)
    firsts = [row for rows in groups(task, task.test.targets).values() for row in rows[is_real[rows]][:1].tolist()]
    answers, truths = target.objective.decide(result.predictions), target.decode(task.test.targets).tolist()
    predictions, is_answered = target.decode(answers).tolist(), answered(task.schema, result)
    return [
        Example(
            row if task.test_table is None else task.test_table.index[row],
            findings(task.schema, result.state, row),
            float(result.state.spent[row]),
            predictions[row],
            float(result.predictions[row, answers[row]]) if target.n_classes else None,
            truths[row],
            why_not_likeliest(task.schema, result.state.values[row], result.predictions[row]),
            not is_answered[row],
        )
        for row in (firsts[i] for i in np.unique(np.linspace(0, len(firsts) - 1, n).round().astype(int)) if firsts)
    ]
