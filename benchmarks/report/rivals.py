"""The other ways to buy that a report trains for comparison. Each gets a predictor of its own."""

from __future__ import annotations

import dataclasses
import warnings
from typing import Any

import numpy as np

import agents
from acqenv import Task
from acqenv.episode.policies import FixedOrder
from acqenv.models.registry import MANY_ROWS
from acqenv.models.threads import using_threads
from agents import Acquirer
from agents.algorithms.static.search import Search
from agents.training.run import Run
from agents.training.shortlist import narrowed_task
from benchmarks.report.fixed_columns import FixedColumns

_MOST_TESTS = 60


def buying(task: Task, *, everything: bool) -> FixedOrder:
    """A policy that buys every test it may, or none. Of tests that overlap it takes the largest first."""
    prices, sizes = task.prices, np.ones(len(task.tests))
    sizes[prices.overlapping] = prices.reveals[prices.overlapping].sum(axis=1)
    return FixedOrder(task.schema, np.argsort(-sizes, kind="stable").tolist(), len(sizes) * everything)


def extremes(model: Acquirer, task: Task) -> tuple[Acquirer, Acquirer, Acquirer]:
    """Buying everything, the same with a plain regression to answer, and buying nothing. None has a budget."""
    terms, every = model.terms.but(budget=None, allow_stop=True), buying(task, everything=True)
    with using_threads():
        full, blind = (FixedColumns.fit(task, task.prices.shown_by(own)) for own in (range(len(task.tests)), ()))
    return (
        Acquirer(task.schema, every, full, terms),
        Acquirer(task.schema, every, full.regression_alone(), terms),
        Acquirer(task.schema, buying(task, everything=False), blind, terms),
    )


def fixed_set(model: Acquirer, task: Task) -> Acquirer:
    """The best tests to buy for everyone, under the model's own budget and cost weight.

    On a wide table, only the tests that the policy itself buys most are tried.
    """
    if model.schema.followed is not None:
        return _most_bought(model, task)
    task = task.restored
    use = model.replay(task.val.values[:500]).state.attempted.mean(axis=0) if len(task.tests) > _MOST_TESTS else 0
    tests = sorted(task.prices.route(np.argsort(np.zeros(len(task.tests)) - use, kind="stable")[:_MOST_TESTS].tolist()))
    run = Run(task=narrowed_task(task, tests)[0], terms=model.terms.but(budget=model.highest_budget, allow_stop=True))
    family = (
        "linear" if len(task.train) + len(task.val) < MANY_ROWS and run.task.schema.columns.width < 1000 else "network"
    )
    with using_threads():
        chosen = [tests[test] for test in Search(run, run.models(usual=family)).best_set()]
        predictor = FixedColumns.fit(task, task.prices.shown_by(chosen))
    order = [*chosen, *(test for test in range(len(task.tests)) if test not in chosen)]
    return Acquirer(task.schema, FixedOrder(task.schema, order, len(chosen)), predictor, run.terms)


def _most_bought(model: Acquirer, task: Task) -> Acquirer:
    """Where a model is followed: the tests that the policy buys most, for about what it spends on average."""
    state, prices = model.replay(task.val.values[:500]).state, task.prices
    order = prices.route(np.argsort(-state.attempted.mean(axis=0), kind="stable").tolist())
    length = int(np.abs(np.append(0, prices.prices_along(order).cumsum()) - state.spent.mean()).argmin())
    terms = model.terms.but(budget=model.highest_budget, allow_stop=True)
    return Acquirer(task.schema, FixedOrder(task.schema, order, length), model.generator, terms)


def full_policy(model: Acquirer, task: Task) -> Acquirer:
    """``auto`` under the same terms as the model."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        how: dict[str, Any] = {"missing": model.missing, "progress": False}
        how |= {"rounds": model.rounds, "wait_price": model.wait_price}
        task = dataclasses.replace(task, schema=task.schema.deciding(threshold=None))
        return agents.train(task, "auto", model.highest_budget, model.cost_weight, model.details.get("seed", 0), **how)
