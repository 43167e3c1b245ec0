"""Training on a task that follows the user's model, whichever the agent. The answers come from completions."""

from __future__ import annotations

import dataclasses
from typing import Any

from acqenv import Task
from acqenv.models.completions import Completions
from acqenv.problem.folds import Pool, folds_of
from acqenv.scoring.validation import Holdout
from agents.policies.settling import influence
from agents.serving.acquirer import Acquirer
from agents.training.agent import BuiltInAgent, Trained
from agents.training.run import Goal, Run
from agents.training.spending import SpendTuner
from generative import Rows

_FOLDS = 5
_MOST_PLAYED = 4000  # rows. Up to so many, all are played out of fold, and none is set aside.
_LOWEST = 1e-4  # of the task's default: the lowest cost weight above 0 that is tried


def settles(agent: BuiltInAgent[Any], predictor: Any, generator: Any) -> bool:
    """Whether the agent needs nothing but the completions."""
    return agent.settling is not None and predictor is None and generator is None


def cross_fits(task: Task) -> bool:
    """Whether an agent that :func:`settles` gives folds on which a guarantee can be set."""
    return not task.times and len(task.train) + len(task.val) <= _MOST_PLAYED


def train_following(agent: BuiltInAgent[Any], run: Run) -> Trained:
    """The agent's model, at the level of spending that meets any goal."""
    task, is_settling = run.task, settles(agent, run.predictor, run.generator)
    trained = _settling(agent, run) if is_settling else _learned(agent, run)
    if not run.goal:
        return trained
    everyone = dataclasses.replace(task, val=Pool.of(task).rows, groups={})  # a bill needs no held-out rows
    folds = trained.folds or [(trained.model, task if run.goal.mean_spend is None else everyone)]
    terms = run.terms.but(budget=trained.model.highest_budget)
    tuner = SpendTuner(run.goal, [Holdout(own, terms) for _, own in folds], [model for model, _ in folds])
    level = tuner.settle()
    changed = [(level.change(model), own) for model, own in trained.folds]
    summary = [*trained.summary, tuner.describe(level)]
    return trained._replace(model=level.change(trained.model), summary=summary, folds=changed)


def _settling(agent: BuiltInAgent[Any], run: Run) -> Trained:
    task, (kind, settings) = run.task, agent.settling  # type: ignore[misc]
    rows, default = Pool.of(task).sorted().rows, max(task.resolve_cost_weight(), 1e-12)
    whole = Completions.fit(task.schema, rows, settings, run.policy_seed)
    span = (_LOWEST * default, max(4 * task.blind_loss / task.prices.cheapest, default))
    terms = (influence(whole, run.policy_seed), run.terms.cost_weight, span)

    def model_of(own: Rows) -> Acquirer:
        completions = whole if own is rows else Completions.fit(task.schema, own, settings, run.policy_seed)
        return Acquirer(
            task.schema, kind(task.schema, completions, *terms), completions, run.terms, generator=completions
        )

    folds = folds_of(task, _FOLDS) if cross_fits(task) else [task]
    held_out = [(model_of(fold.train), fold) for fold in folds if run.goal.tolerance is not None or run.needs_folds]
    sentence = f"At each step it asks your model about {whole.copula.settings.n_draws} completions of the case."
    return Trained(model_of(rows), [sentence], folds=held_out)


def _learned(agent: BuiltInAgent[Any], run: Run) -> Trained:
    """The agent learns the model's answers as it would any target. A chart, or the user's predictor, still answers."""
    trained = agent.train(dataclasses.replace(run, goal=Goal()))
    model, rows = trained.model, run.task.train if run.goal else Pool.of(run.task).rows
    completions = Completions.fit(run.task.schema, rows, seed=run.policy_seed)
    if run.predictor is None and not agent.gives_answers:
        completions.learned, model = model.predictor, dataclasses.replace(model, predictor=completions)
    return trained._replace(model=dataclasses.replace(model, generator=completions), folds=())
