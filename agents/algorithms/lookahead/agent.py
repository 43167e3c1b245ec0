"""The agent ``lookahead``, and the adaptive candidates that ``auto`` shares with it."""

from __future__ import annotations

import dataclasses
from functools import partial
from typing import Any

import numpy as np

from acqenv import Predictor, Task
from acqenv.episode.policies import ScoringPolicy
from acqenv.problem.schema import Schema
from agents.algorithms.lookahead.settings import LookaheadSettings, PlanningSettings, cost_weight_range
from agents.algorithms.lookahead.trainer import LookaheadTrainer
from agents.policies.gain import GainPolicy
from agents.policies.greedy import GreedyPolicy
from agents.policies.one_step import OneStepGains
from agents.policies.planning import Pace
from agents.policies.settling import SettlingPolicy
from agents.training.learner import Learner
from agents.training.out_of_fold import Candidate, OutOfFold
from generative.data.links import copies, unlinked
from generative.fitting.weights import Arrays


def greedy(
    folds: OutOfFold, settings: PlanningSettings, fold: int | None, curiosity: float = 0.0, **leaning: Any
) -> GreedyPolicy:
    """The policy of exact gains."""
    run, one_step = (
        folds.run,
        OneStepGains(folds.models.of_outcomes(fold), settings.accuracy_weight, curiosity=curiosity),
    )
    terms = (max(run.task.blind_loss, 1e-6), run.terms.cost_weight, cost_weight_range(run))
    return GreedyPolicy(run.task.schema, one_step, *terms, **leaning)


def in_rounds(folds: OutOfFold, settings: PlanningSettings) -> list[Candidate]:
    """Policies that choose the tests of a round together, at several paces. None if no case will lack a round."""
    task, terms = folds.run.task, folds.run.terms
    delayed = np.sort(task.prices.micro_prices[task.prices.delays > 0])
    room = (delayed.cumsum() <= task.prices.budget_range(terms.budget)[-1]).sum()
    if not terms.has_rounds or not room or (not terms.wait_price and (terms.rounds or 0) >= room):
        return []
    ways = [("large early rounds", Pace(haste=1.7), 0.0), ("even rounds", Pace(), 0.0)]
    if terms.cost_weight or folds.run.goal:
        ways = [("large rounds", Pace(patience=0.4), 0.0), ("small rounds", Pace(patience=0.8), 0.0)]
    if task.target.error_costs is not None:
        ways[1] = ("small rounds, with credit for tests that only prepare an answer", ways[1][1], 1.0)
    elif terms.rounds == 1:  # the last round has no pace
        ways = [("each case's best tests together", Pace(), 0.0)]
    paced = partial(dataclasses.replace, copies=copies(task.train, task.schema.columns))
    return [
        Candidate("lookahead", words, partial(greedy, folds, settings, curiosity=curiosity, pace=paced(pace)))
        for words, pace, curiosity in ways
    ]


def planned(folds: OutOfFold, settings: PlanningSettings) -> Candidate:
    """The network that looks ahead. It is trained, and so can be judged, in the first fold alone."""
    run, models = dataclasses.replace(folds.run, terms=folds.run.terms.without_rounds), folds.models
    policy = LookaheadTrainer(run, settings, models).fit()[0]
    if run.generator is None:  # one of the user's may know more than the rows show
        task, own = run.task, models.candidates
        noise = unlinked(own.rows, task.schema.columns, task.target.n_classes, own.masks.interactions)
        policy = dataclasses.replace(policy, shunned=task.prices.useless(noise))

    def with_gains(fold: int | None) -> GainPolicy:  # they are for new prices
        own: dict[str, Any] = {"one_step": OneStepGains(models.of_outcomes(fold), settings.accuracy_weight, 0.0)}
        own["keeps_predictor"] = isinstance(run.predictor, str | None)
        return dataclasses.replace(policy, cost_weight_range=cost_weight_range(run), **own)

    return Candidate("lookahead", "a network that looks ahead", with_gains, policy.predictor, n_folds=1)


def restore(config: dict[str, Any], arrays: Arrays, schema: Schema, predictor: Predictor) -> ScoringPolicy:
    """Undo the ``state()`` of any of its kinds of policy, or ``auto``'s."""
    kind: Any = SettlingPolicy if "settling" in config else GainPolicy if "design" in config else GreedyPolicy
    return kind.restore(config, arrays, schema, predictor)


class Lookahead(Learner[LookaheadSettings]):
    """Looks ahead by playing branches out; one training serves every budget and cost weight."""

    settings_class = LookaheadSettings
    restore = restore
    takes = ("generator", "mean_spend", "tolerance", "outages", "agreement")

    def cross_fits(self, task: Task, predictor: Any) -> bool:
        """Its network learns from the validation rows of all folds but the first."""
        return False

    def fit_policies(self, folds: OutOfFold) -> list[Candidate]:
        """The network, and exact gains in case it has not learned enough. Where rounds are scarce, plans of those."""
        exact = Candidate("lookahead", "each case's best next test", partial(greedy, folds, self.settings))
        return in_rounds(folds, self.settings) or [planned(folds, self.settings), exact]
