"""A policy beside other ways to buy. Each is played once here, for the report, the terminal and the JSON alike."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd

from acqenv import Task
from acqenv.episode.policies import FixedOrder
from acqenv.episode.replay import Replay
from acqenv.episode.state import State
from acqenv.models.choice import model_name
from acqenv.problem.prices import Budget
from acqenv.problem.records import unordered_tests
from acqenv.scoring.evaluation import Played, against_labels, labels_of, play, summarise
from acqenv.scoring.intervals import of_rows, paired_interval, restored_groups
from acqenv.scoring.metrics import LABELS
from acqenv.scoring.practice import blend_for, play_practice
from agents import Acquirer
from agents.cross_validation import Part
from agents.serving.calibration import refutation
from benchmarks.report import rivals
from benchmarks.report.judge import Judge, Lead, Point
from generative import Rows
from generative.data.rows import joined

POLICY, EVERYTHING, NOTHING = "this policy", "buying everything", "buying nothing"
PRACTICE = "current practice"
FIXED, FULL, REGRESSION = "the best fixed set of tests", "the full policy", "plain regression on every test"
_KEYS = {
    PRACTICE: "current_practice",
    NOTHING: "buy_nothing",
    EVERYTHING: "buy_everything",
    REGRESSION: "regression",
    FIXED: "fixed_set",
}
_MOST_TESTS, _WORTH_ROWS, _WORTH_WORK = 15, 2000, 1e10
_WORTH_RESTORATIONS = 4


class Comparison:
    """A model on one split of a task, beside buying everything and nothing, and current practice if that ordered less.

    `with_rivals` trains those two, and others, on the task's rows. Without, the model's own predictor answers for them.
    Given `refits`, each of those is scored on its own test rows in the model's place, and so are its rivals.
    The test rows of `task` are all that are played: each case once for each repeat and each restoration.
    """

    def __init__(
        self,
        model: Acquirer,
        task: Task,
        *,
        split: str = "test",
        budget: Budget = None,
        cost_weight: float | None = None,
        with_rivals: bool = False,
        refits: Sequence[Part] = (),
    ) -> None:
        self.model, self.refits, self._split, self.recorded = model, refits, split, task
        trained = refits or [Part(model, task)]
        each_rows = [own.restorations(split) for _, own in trained]
        self._n_restorations = max(map(len, each_rows))
        self._parts = [
            Part(one, dataclasses.replace(own, **{split: rows[k % len(rows)]}))  # type: ignore[arg-type]
            for k in range(self._n_restorations)
            for (one, own), rows in zip(trained, each_rows, strict=True)
        ]
        whole = _of_all(self._parts, split, self._n_restorations) if len(self._parts) > 1 else task
        self.task = dataclasses.replace(whole, schema=model.schema)
        how: dict[str, Any] = {"budget": model.highest_budget if budget is None else budget, "cost_weight": cost_weight}
        own = self._joined([play(*part, split=split, **how) for part in self._parts], [one for one, _ in self._parts])
        own = own._replace(cost_weight=model.cost_weight) if refits else own
        self.judge = Judge(model, own.targets, own.result, own.groups, is_cross_validated=bool(refits))
        each = [self._others(*part, own.cost_weight, with_rivals) for part in trained]
        #: The fixed set of the model's own rows.
        self.fixed_tests = _tests_of(rivals.fixed_set(model, task) if refits else each[0].get(FIXED))
        #: By name, each with the threshold that it is held to.
        self.played: dict[str, Played] = {POLICY: own}
        for name in each[0]:
            plays = [self._play(name, others[name], part.task) for others, part in zip(cycle(each), self._parts)]
            one = self._joined(plays)._replace(cost_weight=own.cost_weight)
            rules = dataclasses.replace(one.rules, schema=self.judge.schema_for(one.result))
            label = f"its own {model_name(each[0][name].predictor)}" if with_rivals else own.predictor
            self.played[name] = one._replace(rules=rules, predictor=label)

    @cached_property
    def scores(self) -> dict[str, Any]:
        """The policy's, as :func:`acqenv.evaluate` gives them."""
        return summarise(self.played[POLICY])

    @cached_property
    def yardsticks(self) -> dict[str, dict[str, Any]]:
        """The same for ``buy_nothing`` and ``buy_everything``, which have no budget, and for any others."""
        return {key: summarise(self.played[name]) for name, key in _KEYS.items() if name in self.played}

    @cached_property
    def points(self) -> dict[str, Point]:
        """Each one's bill and quality, with their intervals."""
        return {name: self.judge.point(one.result) for name, one in self.played.items()}

    @cached_property
    def leads(self) -> dict[str, Lead]:
        """How far the policy is ahead of each other one."""
        return {name: self.judge.lead(one.result) for name, one in self.played.items() if name != POLICY}

    @cached_property
    def refutation(self) -> str | None:
        """A sentence if the rows fall clearly short of the model's guarantee."""
        own, n = self.played[POLICY], self.scores["n_rows"]
        result = own.result._replace(state=own.result.state[:n], predictions=own.result.predictions[:n])
        bounds = None if own.intervals is None else own.intervals[:n]
        return refutation(self.model, result, own.targets[:n], of_rows(own.groups, slice(n)), bounds)

    @cached_property
    def true_loss(self) -> str | None:
        """Where a model is followed and there are true labels: a sentence on what is lost against them."""
        if (own := self.played[POLICY]).labels is None:
            return None
        name, rows, ours, theirs = against_labels(own)
        change, low, high = paired_interval(ours, theirs, of_rows(own.groups, rows))
        return (
            f"Against the true labels its {LABELS[name]} is {ours.mean():.3f}, and the followed model's is "
            f"{theirs.mean():.3f}: a difference of {change:+.3f} ({low:+.3f} to {high:+.3f})."
        )

    def worth_of_tests(self) -> dict[int, Lead]:
        """For the tests that are bought most: the policy's lead over itself when that test cannot be had."""
        use, m = self.played[POLICY].result.state.attempted.mean(axis=0), min(self._n_restorations, _WORTH_RESTORATIONS)
        n, size = self.rows_within(_WORTH_WORK / m, 300, _WORTH_ROWS // min(m, 2)), len(self.played[POLICY].targets)
        judge = self.judge.of((np.arange(m)[:, None] * (size // self._n_restorations) + np.arange(n)).ravel())
        tests = [test for test in np.argsort(-use, kind="stable")[:_MOST_TESTS].tolist() if use[test] >= 0.01]
        return {test: judge.lead(self.replay(n, n_restorations=m, unavailable=[test])) for test in tests}

    def rows_within(self, work: float, least: int, most: int) -> int:
        """How many of the rows can be played again in about so many multiplications."""
        per_row = (1 + self.played[POLICY].result.state.n_attempted.mean()) * getattr(self.model.policy, "work", 0)
        return min(int(np.clip(work / max(per_row, 1), least, most)), self.scores["n_rows"])

    def replay(
        self,
        n: int | None = None,
        change: Callable[[Acquirer], Acquirer] = lambda model: model,
        *,
        n_restorations: int = 1,
        cells: Callable[[Rows], np.ndarray] = lambda rows: rows.values,
        **how: Any,
    ) -> Replay:
        """Play all rows again, or the first `n` of the first restorations, after a change to the model or the cells."""
        results, size = [], len(self._parts) // self._n_restorations
        for first in range(0, len(self._parts) if n is None else size * n_restorations, size):
            left = n
            for model, task in self._parts[first : first + size]:
                if len(rows := task.rows(self._split)[:left]):
                    results.append(self._at_one_threshold(change(model).replay(cells(rows), **how), model))
                    left = left and left - len(rows)
        return _one_replay(results)

    def _play(self, name: str, other: Acquirer, task: Task) -> Played:
        task = dataclasses.replace(task, schema=other.schema)
        if name == PRACTICE:
            return play_practice(task, other.predictor, self._split, other.cost_weight)
        return play(other, task, split=self._split)

    def _others(self, model: Acquirer, task: Task, cost_weight: float, with_rivals: bool) -> dict[str, Acquirer]:
        """By name. Of current practice, only the predictor is used."""
        task, has_practice = dataclasses.replace(task, schema=model.schema), self._n_restorations > 1
        if not with_rivals or model.schema.followed is not None:
            terms = model.terms.but(budget=math.inf, cost_weight=cost_weight, allow_stop=True)
            predictor = model.predictor if model.schema.followed is None else model.generator
            names = (*[PRACTICE] * has_practice, EVERYTHING, NOTHING)
            policies = {name: rivals.buying(task, everything=name == EVERYTHING) for name in names}
            plain = {name: Acquirer(task.schema, policy, predictor, terms) for name, policy in policies.items()}
            return ({FIXED: rivals.fixed_set(model, task)} if with_rivals else {}) | plain
        task = task.restored
        others = {PRACTICE: Acquirer(task.schema, model.policy, blend_for(task), model.terms)} if has_practice else {}
        others[FIXED] = rivals.fixed_set(model, task)
        others |= {FULL: rivals.full_policy(model, task)} if model.agent == "protocol" else {}
        return others | dict(zip((EVERYTHING, REGRESSION, NOTHING), rivals.extremes(model, task), strict=True))

    def _joined(self, plays: list[Played], models: Sequence[Acquirer] = ()) -> Played:
        """The parts' episodes as those of one table, in which a row's repeats are one group."""
        if len(plays) == 1:
            return plays[0]
        results = [self._at_one_threshold(one.result, model) for one, model in zip(plays, models, strict=False)]
        bounds = None if plays[0].intervals is None else np.concatenate([np.array(one.intervals) for one in plays])
        return plays[0]._replace(
            result=_one_replay(results or [one.result for one in plays]),
            rules=dataclasses.replace(plays[0].rules, schema=self.model.schema),
            targets=self.task.test.targets,
            intervals=bounds,
            labels=labels_of(self.task, "test"),
            groups=self.task.groups["test"],
            repeats=len(self.task.test)
            // len(set(np.concatenate([_places(own, self._split) for _, own in self._parts]))),
            unordered=None if plays[0].unordered is None else unordered_tests(self.task.schema, self.task.test),
        )

    def _at_one_threshold(self, result: Replay, model: Acquirer) -> Replay:
        """Each refit has its own threshold. Its odds are scaled so that the model's gives the same answers."""
        own, common = model.schema.target.decision, self.model.schema.target.decision
        if own.threshold is None or common.threshold is None or own.threshold == common.threshold:
            return result
        ours, theirs = np.clip([common.threshold, own.threshold], 1e-9, 1 - 1e-9)
        scaled = result.predictions.astype(np.float64)
        scaled[:, own.positive] *= ours / (1 - ours) * (1 - theirs) / theirs
        return result._replace(predictions=scaled / scaled.sum(axis=1, keepdims=True))


def _one_replay(results: list[Replay]) -> Replay:
    states, predictions, illegal = zip(*results, strict=True)
    return Replay(State.joined(states), np.concatenate(predictions), float(np.mean(illegal)))


def _places(task: Task, split: str) -> Sequence[int]:
    """The rows' positions in their table."""
    return (
        range(len(task.rows(split))) if task.test_table is None or split != "test" else task.test_table.attrs["places"]
    )


def _of_all(parts: Sequence[Part], split: str, n_restorations: int) -> Task:
    """A task whose test rows are those of `split` in all the parts."""
    tasks, table = [part.task for part in parts], None
    if tasks[0].test_table is not None and split == "test":
        table = pd.concat(tables := [task.test_table for task in tasks])
        table.attrs = {
            key: own if key == "ids" else [x for one in tables for x in one.attrs[key]]
            for key, own in tables[0].attrs.items()
        }
    groups = np.concatenate([task.groups.get(split, _places(task, split)) for task in tasks])
    if n_restorations > 1:
        groups = restored_groups(groups[: len(groups) // n_restorations], n_restorations)
    rows = joined(*(task.rows(split) for task in tasks))
    return dataclasses.replace(tasks[0], test=rows, test_table=table, groups={"test": groups})


def _tests_of(fixed: Acquirer | None) -> list[int]:
    return fixed.policy.order[: fixed.policy.length] if fixed and isinstance(fixed.policy, FixedOrder) else []
