"""A policy beside other ways to buy. Each is played once here, for the report, the terminal and the JSON alike."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from acqenv import Task
from acqenv.episode.policies import FixedOrder
from acqenv.episode.replay import Replay
from acqenv.episode.state import State
from acqenv.models.choice import model_name
from acqenv.problem.prices import Budget
from acqenv.scoring.evaluation import Played, play, summarise
from acqenv.scoring.intervals import of_rows
from agents import Acquirer
from agents.cross_validation import Part
from agents.serving.calibration import refutation
from benchmarks.report import rivals
from benchmarks.report.judge import Judge, Lead, Point
from generative.data.rows import joined

POLICY, EVERYTHING, NOTHING = "this policy", "buying everything", "buying nothing"
FIXED, FULL, REGRESSION = "the best fixed set of tests", "the full policy", "plain regression on every test"
_KEYS = {NOTHING: "buy_nothing", EVERYTHING: "buy_everything", REGRESSION: "regression", FIXED: "fixed_set"}
_MOST_TESTS, _WORTH_ROWS, _WORTH_WORK = 15, 2000, 1e10


class Comparison:
    """A model on one split of a task, beside buying everything and nothing.

    `with_rivals` trains those two, and others, on the task's rows. Without, the model's own predictor answers for them.
    Given `refits`, each of those is scored on its own test rows in the model's place, and so are its rivals.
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
        self.model, self.refits, self._split = model, refits, split
        self._parts = refits or [Part(model, task)]
        self.task = dataclasses.replace(_of_all(refits) if refits else task, schema=model.schema)
        how: dict[str, Any] = {"budget": model.highest_budget if budget is None else budget, "cost_weight": cost_weight}
        own = self._joined([play(*part, split=split, **how) for part in self._parts], [one for one, _ in self._parts])
        own = own._replace(cost_weight=model.cost_weight) if refits else own
        self.judge = Judge(model, own.targets, own.result, own.groups, is_cross_validated=bool(refits))
        each = [self._others(*part, own.cost_weight, with_rivals) for part in self._parts]
        #: The fixed set of the model's own rows.
        self.fixed_tests = _tests_of(rivals.fixed_set(model, task) if refits else each[0].get(FIXED))
        #: By name, each with the threshold that it is held to.
        self.played: dict[str, Played] = {POLICY: own}
        for name in each[0]:
            pairs = zip(each, self._parts, strict=True)
            plays = [
                play(others[name], dataclasses.replace(part.task, schema=others[name].schema), split=split)
                for others, part in pairs
            ]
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

    def worth_of_tests(self) -> dict[int, Lead]:
        """For the tests that are bought most: the policy's lead over itself when that test cannot be had."""
        use, n = (
            self.played[POLICY].result.state.attempted.mean(axis=0),
            self.rows_within(_WORTH_WORK, 300, _WORTH_ROWS),
        )
        judge, tests = self.judge.of_first(n), np.argsort(-use, kind="stable")[:_MOST_TESTS].tolist()
        return {test: judge.lead(self.replay(n, unavailable=[test])) for test in tests if use[test] >= 0.01}

    def rows_within(self, work: float, least: int, most: int) -> int:
        """How many of the rows can be played again in about so many multiplications."""
        per_row = (1 + self.played[POLICY].result.state.n_attempted.mean()) * getattr(self.model.policy, "work", 0)
        return min(int(np.clip(work / max(per_row, 1), least, most)), self.scores["n_rows"])

    def replay(self, n: int, change: Callable[[Acquirer], Acquirer] = lambda model: model, **how: Any) -> Replay:
        """Play the first `n` rows again, after a change to the model."""
        results = []
        for model, task in self._parts:
            if len(values := task.rows(self._split).values[:n]):
                results.append(self._at_one_threshold(change(model).replay(values, **how), model))
                n -= len(values)
        return _one_replay(results)

    def _others(self, model: Acquirer, task: Task, cost_weight: float, with_rivals: bool) -> dict[str, Acquirer]:
        task = dataclasses.replace(task, schema=model.schema)
        if not with_rivals:
            terms = model.terms.but(budget=math.inf, cost_weight=cost_weight, allow_stop=True)
            policies = {name: rivals.buying(task, everything=name == EVERYTHING) for name in (EVERYTHING, NOTHING)}
            return {name: Acquirer(task.schema, policy, model.predictor, terms) for name, policy in policies.items()}
        others = {FIXED: rivals.fixed_set(model, task)}
        others |= {FULL: rivals.full_policy(model, task)} if model.agent == "protocol" else {}
        return others | dict(zip((EVERYTHING, REGRESSION, NOTHING), rivals.extremes(model, task), strict=True))

    def _joined(self, plays: list[Played], models: Sequence[Acquirer] = ()) -> Played:
        """The folds' episodes as those of one table, in which a row's repeats are one group."""
        if not self.refits:
            return plays[0]
        results = [self._at_one_threshold(one.result, model) for one, model in zip(plays, models, strict=False)]
        bounds = None if plays[0].intervals is None else np.concatenate([np.array(one.intervals) for one in plays])
        return plays[0]._replace(
            result=_one_replay(results or [one.result for one in plays]),
            rules=dataclasses.replace(plays[0].rules, schema=self.model.schema),
            targets=self.task.test.targets,
            intervals=bounds,
            groups=self.task.groups["test"],
            repeats=len(places := self.task.test_table.attrs["places"]) // len(set(places)),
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


def _of_all(parts: Sequence[Part]) -> Task:
    """A task whose test rows are those of all the parts."""
    tasks, tables = [part.task for part in parts], [part.task.test_table for part in parts]
    table = pd.concat(tables)
    table.attrs = {
        key: own if key == "ids" else [x for one in tables for x in one.attrs[key]]
        for key, own in tables[0].attrs.items()
    }
    groups = np.concatenate([task.groups.get("test", task.test_table.attrs["places"]) for task in tasks])
    return dataclasses.replace(
        tasks[0], test=joined(*(task.test for task in tasks)), test_table=table, groups={"test": groups}
    )


def _tests_of(fixed: Acquirer | None) -> list[int]:
    return fixed.policy.order[: fixed.policy.length] if fixed and isinstance(fixed.policy, FixedOrder) else []
