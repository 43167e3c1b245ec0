"""On a wide table, train with only the tests that exact gains ask for most.

Every later stage then takes the same time however wide the table is, and spends its capacity on tests that are bought.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numpy as np

from acqenv import Task
from acqenv.episode.gains import exact_gains
from acqenv.models.memo import fit_once
from acqenv.problem.prices import MICRO, PriceList
from agents.policies.narrowed import Narrowed
from agents.serving.acquirer import Acquirer
from agents.training.agent import BuiltInAgent, Trained
from agents.training.run import Run
from agents.training.settings import ShortlistSettings
from generative import Rows
from generative.data.masks import Masks
from generative.data.rows import at_most
from generative.mixtures.histograms import HistogramMixture
from generative.settings import HistogramSettings
from generative.subset import Subset

_PER_PURCHASE = 4  # the shortlist has at least this many tests for each that the budget can buy
_ROUGH = HistogramSettings(n_bins=5, max_components=700)
_ROUGH_ROWS = 15_000
_EPISODES = 600
_PURCHASES = 16

Settings = TypeVar("Settings", bound=ShortlistSettings)


class ShortlistingAgent(BuiltInAgent[Settings]):
    """One whose every step works out each test's worth anew."""

    def train(self, run: Run) -> Trained:
        """:meth:`fit`, on a wide table with a shortlist of the tests."""
        return on_shortlist(run, self.settings.max_tests, super().train)


def on_shortlist(run: Run, size: int, train: Callable[[Run], Trained]) -> Trained:
    """`train`'s model, from a shortlist of `size` tests if the table has half as many again. 0 is no shortlist."""
    task, prices = run.task, run.task.prices
    cap = prices.budget_range(run.terms.budget)[-1]
    size = size and max(size, round(_PER_PURCHASE * cap / MICRO / prices.typical) if cap < prices.micro_total else 0)
    if not size or len(task.tests) < 1.5 * size or run.predictor not in (None, "auto") or run.generator is not None:
        return train(run)
    key = ("shortlist", task.fingerprint, task.schema.fingerprint, run.policy_seed, cap)
    tests = sorted(prices.route(fit_once(key, partial(_most_wanted, run, cap))[:size].tolist()))
    narrow, kept = narrowed_task(task, tests)

    def callback(policy: Any, steps: int) -> Any:
        return run.callback and run.callback(Narrowed(task.schema, tests, policy), steps)

    model = (trained := train(dataclasses.replace(run, task=narrow, callback=run.callback and callback))).model
    parts = (Narrowed(task.schema, tests, model.policy), Subset(model.predictor, task.schema.columns, kept))
    sentence = f"Training used the {size} most promising of the {len(task.tests):,} tests (setting max_tests)."
    wide = Acquirer(task.schema, *parts, run.terms.but(cost_weight=model.cost_weight))
    return trained._replace(model=wide, summary=[sentence, *trained.summary])


def narrowed_task(task: Task, tests: list[int]) -> tuple[Task, np.ndarray]:
    """The task with only these tests and no test rows, and the numbers of its features."""
    schema, kept = task.schema.narrowed(tests)
    train, val = (
        Rows(rows.values[:, kept], rows.targets, rows.weights) for rows in (task.restored.train, task.restored.val)
    )
    how: dict[str, Any] = {"published_cost_weight": task.resolve_cost_weight(), "picture": None}
    return dataclasses.replace(task, schema=schema, train=train, val=val, test=val[:0], **how), kept


def relevance_of_tests(masks: Masks, prices: PriceList) -> np.ndarray:
    """(n_tests,): the sum of what each test's features tell by themselves."""
    features, starts = prices.members
    return np.add.reduceat(masks.relevance[features].astype(np.float64), starts)


def _most_wanted(run: Run, cap: int) -> np.ndarray:
    """All tests, by what they gain when bought in greedy episodes under a rough model. Interactions come first."""
    task, prices, rng = run.task, run.task.prices, np.random.default_rng(run.policy_seed)
    columns, n_classes, train = task.schema.columns, task.target.n_classes, at_most(_ROUGH_ROWS, task.train, rng)
    masks = Masks.of(train, columns, n_classes, prices.test_of_feature)
    how = {"columns": columns, "n_classes": n_classes, "settings": _ROUGH, "seed": run.policy_seed, "masks": masks}
    model = HistogramMixture.fit(train, task.val, loss=task.target.loss, **how)  # type: ignore[arg-type]
    rows, asking = train[train.cycle(_EPISODES, rng)], prices.micro_first
    # Half of the episodes go by gain and half by gain per price.
    appeal = (asking <= cap) / np.maximum(asking, 1) ** (np.arange(_EPISODES) % 2)[:, None]
    bought, votes = np.zeros((_EPISODES, len(task.tests)), bool), np.zeros(len(task.tests))
    seen = np.tile(prices.known, (_EPISODES, 1))
    for _ in range(_PURCHASES):
        gains = exact_gains(model, task.schema.smooth, rows.values, seen & rows.present, np.zeros(_EPISODES))
        chosen = np.where(bought, -1, gains * appeal).argmax(axis=1)
        bought[np.arange(_EPISODES), chosen] = True
        seen |= prices.reveals[chosen]
        votes += np.bincount(chosen, np.sqrt(gains[np.arange(_EPISODES), chosen]), len(votes))
    return np.lexsort((-relevance_of_tests(masks, prices), -votes, ~(prices.reveals @ masks.interactions.any(axis=0))))
