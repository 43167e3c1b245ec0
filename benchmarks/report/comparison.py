"""A policy beside other ways to buy. Each is played once here, for the report, the terminal and the JSON alike."""

from __future__ import annotations

import dataclasses
import math
from functools import cached_property
from typing import Any

import numpy as np

from acqenv import Task
from acqenv.episode.policies import FixedOrder
from acqenv.models.choice import model_name
from acqenv.problem.prices import Budget
from acqenv.scoring.evaluation import Played, play, summarise
from agents import Acquirer
from benchmarks.report.judge import Judge, Lead, Point

POLICY, EVERYTHING, NOTHING = "this policy", "buying everything", "buying nothing"
FIXED, FULL = "the best fixed set of tests", "the full policy"
_MOST_TESTS, _WORTH_ROWS, _WORTH_WORK = 15, 2000, 1e10


def buying(task: Task, *, everything: bool) -> FixedOrder:
    """A policy that buys every test it may, or none. Of tests that overlap it takes the largest first."""
    prices, sizes = task.prices, np.ones(len(task.tests))
    sizes[prices.overlapping] = prices.reveals[prices.overlapping].sum(axis=1)
    return FixedOrder(task.schema, np.argsort(-sizes, kind="stable").tolist(), len(sizes) * everything)


class Comparison:
    """A model on one split of a task, beside buying everything and nothing.

    `with_rivals` also trains the best fixed set of tests and, for a ``protocol``, the full policy.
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
    ) -> None:
        own = play(
            model, task, split=split, budget=model.highest_budget if budget is None else budget, cost_weight=cost_weight
        )
        self.model, self.task = model, (task := dataclasses.replace(task, schema=model.schema))
        self.judge, self.fixed_tests = Judge(model, own.targets, own.result, own.groups), list[int]()
        trained = {}
        if with_rivals:
            from benchmarks.report import rivals

            self.fixed_tests, trained[FIXED] = rivals.fixed_set(model, task, own.result)
            trained |= {FULL: rivals.full_policy(model, task)} if model.details.get("agent") == "protocol" else {}
        others = {name: play(rival, task, split=split) for name, rival in trained.items()}
        # A flowchart makes no use of further tests, so there the full policy's predictor says what they are all worth.
        predictor, whose = (
            trained.get(FULL, model).predictor,
            "the full policy's" if FULL in trained else "the model's own",
        )
        same: dict[str, Any] = {"cost_weight": own.cost_weight, "missing": model.missing, "budget": math.inf}
        for name in (EVERYTHING, NOTHING):
            played = play(buying(task, everything=name == EVERYTHING), task, split=split, predictor=predictor, **same)
            others[name] = played._replace(predictor=f"{whose} {model_name(predictor)}")
        #: By name, each with the threshold that it is held to.
        self.played: dict[str, Played] = {POLICY: own} | {
            name: one._replace(rules=dataclasses.replace(one.rules, schema=self.judge.schema_for(one.result)))
            for name, one in others.items()
        }

    @cached_property
    def scores(self) -> dict[str, Any]:
        """The policy's, as :func:`acqenv.evaluate` gives them."""
        return summarise(self.played[POLICY])

    @cached_property
    def yardsticks(self) -> dict[str, dict[str, Any]]:
        """The same for ``buy_nothing`` and ``buy_everything``, which have no budget."""
        return {"buy_nothing": summarise(self.played[NOTHING]), "buy_everything": summarise(self.played[EVERYTHING])}

    @cached_property
    def points(self) -> dict[str, Point]:
        """Each one's bill and quality, with their intervals."""
        return {name: self.judge.point(one.result) for name, one in self.played.items()}

    @cached_property
    def leads(self) -> dict[str, Lead]:
        """How far the policy is ahead of each other one."""
        return {name: self.judge.lead(one.result) for name, one in self.played.items() if name != POLICY}

    def worth_of_tests(self) -> dict[int, Lead]:
        """For the tests that are bought most: the policy's lead over itself when that test cannot be had."""
        own, model = self.played[POLICY], self.model
        use = own.result.state.attempted.mean(axis=0)
        work = (1 + own.result.state.n_attempted.mean()) * getattr(model.policy, "work", 0)
        values = self.task.rows(own.split).values[: int(np.clip(_WORTH_WORK / max(work, 1), 300, _WORTH_ROWS))]
        judge, tests = self.judge.of_first(len(values)), np.argsort(-use, kind="stable")[:_MOST_TESTS].tolist()
        return {test: judge.lead(model.replay(values, unavailable=[test])) for test in tests if use[test] >= 0.01}
