"""The other ways to buy that a report trains for comparison."""

from __future__ import annotations

import dataclasses
import warnings
from itertools import islice
from typing import Any

import numpy as np

import agents
from acqenv import Task
from acqenv.episode.policies import FixedOrder
from acqenv.episode.replay import Replay
from acqenv.models.threads import using_threads
from acqenv.problem.objective import MIN_PROBABILITY
from agents import Acquirer
from agents.algorithms.static.bills import obtainable
from agents.algorithms.static.search import Search
from agents.training.run import Run
from agents.training.shortlist import narrowed_task
from generative import Rows
from generative.data.rows import at_most, loss_by_row
from generative.fidelity import boosted_trees, filled

_MOST_TESTS, _MOST_ROWS, _SEARCH_ROWS, _PATIENCE = 60, 20_000, 2000, 4
_MOST_TREES, _MOST_ROUNDS = 1500, 150


def fixed_set(model: Acquirer, task: Task, result: Replay) -> tuple[list[int], Acquirer]:
    """The best tests to buy for everyone, under the model's own budget and cost weight, with boosted trees to answer.

    On a wide table, only the tests that the policy itself buys most are tried.
    """
    tests = sorted(
        task.prices.route(np.argsort(-result.state.attempted.mean(axis=0), kind="stable")[:_MOST_TESTS].tolist())
    )
    train = at_most(_MOST_ROWS, task.train, np.random.default_rng(0))
    narrow = narrowed_task(dataclasses.replace(task, train=train), tests)[0]
    run = Run(task=narrow, terms=model.terms.but(budget=model.highest_budget, allow_stop=True))
    with using_threads():
        chosen = [tests[test] for test in Search(run, run.models(usual="auto")).best_set()]
        trees = _Trees(task, obtainable(task, train), task.prices.shown_by(chosen))
    order = [*chosen, *(test for test in range(len(task.tests)) if test not in chosen)]
    policy = FixedOrder(task.schema, order, len(chosen))
    return chosen, Acquirer(task.schema, policy, trees, run.terms)


def full_policy(model: Acquirer, task: Task) -> Acquirer:
    """``auto`` under the same terms as the model."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        how: dict[str, Any] = {"missing": model.missing, "progress": False}
        task = dataclasses.replace(task, schema=task.schema.deciding(threshold=None))
        return agents.train(task, "auto", model.highest_budget, model.cost_weight, model.details.get("seed", 0), **how)


class _Trees:
    """Boosted trees on fixed columns, with as many rounds as suit the validation rows."""

    name = "boosted trees"

    def __init__(self, task: Task, train: Rows, columns: np.ndarray) -> None:
        self._columns, self._n_classes, loss = columns, task.target.n_classes, task.target.loss
        values, held_out = self._inputs(train.values), self._inputs(task.val.values)
        rounds = int(np.clip(_MOST_TREES // max(self._n_classes, 1), 5, _MOST_ROUNDS))
        self._model = boosted_trees(Rows(values, train.targets), rounds, is_class=self._n_classes > 0)
        self._model.set_params(**{} if self._n_classes else {"loss": f"{loss}_error"}).fit(values, train.targets)
        stages = (self._model.staged_predict_proba if self._n_classes else self._model.staged_predict)(held_out)
        losses = [loss_by_row(self._widened(one), task.val.targets, loss).mean() for one in stages]
        self._stage = int(np.argmin(losses))

    def predict(self, values: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """Class probabilities or scaled numbers."""
        inputs = self._inputs(np.where(observed, values, np.nan))
        stages = (self._model.staged_predict_proba if self._n_classes else self._model.staged_predict)(inputs)
        return self._widened(next(islice(stages, self._stage, None)))

    def _inputs(self, values: np.ndarray) -> np.ndarray:
        """A constant column stands in for none at all."""
        return np.pad(filled(values[:, self._columns]), ((0, 0), (0, 1)))

    def _widened(self, predictions: np.ndarray) -> np.ndarray:
        if not self._n_classes:
            return predictions
        chances = np.full((len(predictions), self._n_classes), MIN_PROBABILITY)
        chances[:, self._model.classes_] += predictions[:, : len(self._model.classes_)]
        return chances / chances.sum(axis=1, keepdims=True)
