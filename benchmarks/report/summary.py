"""What a trained model does on held-out rows, beside buying nothing and buying everything."""

from __future__ import annotations

import dataclasses
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from acqenv import Task
from acqenv.episode.replay import Replay
from acqenv.episode.summary import Finding, findings, show, why_not_likeliest
from acqenv.problem.schema import Schema
from acqenv.scoring.evaluation import play, summarise
from agents import Acquirer
from benchmarks.report.comparison import Judge

_BANDS = 4


@dataclass(frozen=True)
class Yardstick:
    """A policy that buys every test it may, or none. Of tests that overlap it takes the largest first."""

    schema: Schema
    buys: bool

    def predict(self, observation: np.ndarray, *, deterministic: bool = True) -> tuple[np.ndarray, None]:
        """The first legal action, or STOP."""
        prices, layout = self.schema.prices, self.schema.layout
        appeal = np.append(np.ones(layout.n_tests), 0.5)
        appeal[prices.overlapping] = prices.reveals[prices.overlapping].sum(axis=1)
        first = (layout.split(observation).legal * appeal).argmax(axis=-1)
        return (first if self.buys else np.full_like(first, layout.n_tests)), None


class Example(NamedTuple):
    """One episode."""

    row: Any  # its line in the file, its label in the DataFrame, or its number among a built-in task's test rows
    findings: list[Finding]
    spent: float
    prediction: Any
    confidence: float | None
    truth: Any
    reason: str | None = None  # why the answer is not the likeliest class


def yardsticks(
    model: Acquirer, task: Task, split: str = "test", cost_weight: float | None = None
) -> dict[str, dict[str, Any]]:
    """The scores of ``buy_nothing`` and ``buy_everything``, with the model's predictor and no budget.

    Under a guarantee, each gets the threshold at which it reaches the same rate as the model does.
    """
    same = {**model.evaluation_defaults(task), "budget": math.inf, "allow_stop": True}
    task = dataclasses.replace(task, schema=dataclasses.replace(task.schema, prices=model.schema.prices))
    if cost_weight is not None:
        same["cost_weight"] = cost_weight
    judge, found = None, {}
    if model.guarantee is not None and model.intervals is None:
        judge = Judge(model, task.rows(split).targets, model.replay(task.rows(split).values))
    for name, buys in (("buy_nothing", False), ("buy_everything", True)):
        played = play(Yardstick(task.schema, buys), task, split=split, **same)
        schema = model.schema if judge is None else judge.schema_for(played.result.predictions)
        found[name] = summarise(played._replace(rules=dataclasses.replace(played.rules, schema=schema)))
    return found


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
    """The first test row of up to `n` groups, spread from the first group to the last."""
    target, firsts = task.target, [int(rows[0]) for rows in groups(task, task.test.targets).values()]
    answers, truths = target.objective.decide(result.predictions), target.decode(task.test.targets).tolist()
    predictions = target.decode(answers).tolist()
    return [
        Example(
            row if task.test_table is None else task.test_table.index[row],
            findings(task.schema, result.state, row),
            float(result.state.spent[row]),
            predictions[row],
            float(result.predictions[row, answers[row]]) if target.n_classes else None,
            truths[row],
            why_not_likeliest(target, result.predictions[row]),
        )
        for row in (firsts[i] for i in np.unique(np.linspace(0, len(firsts) - 1, n).round().astype(int)))
    ]
