"""The one learner behind ``auto``, ``static`` and ``lookahead``, for any number of rows."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

from acqenv import Task
from acqenv.models.registry import MANY_ROWS
from acqenv.models.threads import side_by_side
from acqenv.scoring.validation import Holdout
from agents.serving.acquirer import Acquirer
from agents.serving.levels import Change
from agents.training.agent import BuiltInAgent, Trained
from agents.training.out_of_fold import Candidate, OutOfFold
from agents.training.run import Run
from agents.training.settings import LearnerSettings
from agents.training.shortlist import on_shortlist
from agents.training.spending import SpendTuner

Settings = TypeVar("Settings", bound=LearnerSettings)


def learn(run: Run, settings: LearnerSettings, fit_policies: Callable[[OutOfFold], list[Candidate]]) -> Trained:
    """The five stages. `fit_policies` gives an agent's candidates, the simplest first."""
    folds = fit_models(run, settings)
    candidates = fit_policies(folds)
    chosen = select(folds, candidates)
    model, fold_models = refit(folds, chosen, settings)
    level, settled = calibrate(folds, model, fold_models)
    details: dict[str, Any] = {"chosen": chosen.agent} if len({one.agent for one in candidates}) > 1 else {}
    details |= {"predictor_losses": folds.models.candidates.selection.losses} if folds.models.is_auto else {}
    held_out = list(zip(map(level, fold_models), folds.models.candidates.folds, strict=True))
    return Trained(level(model), [*_summary(folds, candidates, chosen, model), *settled], details, folds=held_out)


def fit_models(run: Run, settings: LearnerSettings) -> OutOfFold:
    """Fit the families of models to each fold, and blend them."""
    models = run.models(settings, usual="auto", n_folds=settings.n_folds)
    models.predictors()
    return OutOfFold(run, models, settings.standard_errors)


def select(folds: OutOfFold, candidates: Sequence[Candidate]) -> Candidate:
    """Score the candidates out of fold, and keep the simplest that is as good as any."""
    side_by_side(partial(folds.score, one) for one in candidates if len(candidates) > 1)
    return folds.best(candidates)


def refit(folds: OutOfFold, chosen: Candidate, settings: LearnerSettings) -> tuple[Acquirer, list[Acquirer]]:
    """The model of all the rows, with a predictor that is fitted to its policy, and the same in each fold."""
    run, level = folds.run, folds.score(chosen).level if folds.run.goal else lambda model: model
    playing = [level(model) for model in folds.fold_models(chosen)]
    at_level, policies = run.under(cost_weight=playing[0].cost_weight), [one.policy for one in playing]
    refitted = at_level.refit(folds.models, policies, settings.tuning_steps, chosen.tuned)
    model = Acquirer(run.task.schema, chosen.policy(None), refitted.predictor, run.terms)
    return model, folds.fold_models(chosen, refitted.by_fold)


def calibrate(folds: OutOfFold, model: Acquirer, fold_models: Sequence[Acquirer]) -> tuple[Change, list[str]]:
    """Settle the level of spending, if the run has a goal, and say in a sentence where.

    A guarantee is set afterwards, on the same folds.
    """
    if not (run := folds.run).goal:
        return lambda same: same, []
    tuner = SpendTuner(run.goal, folds.holdouts, fold_models)
    if run.goal.mean_spend is None:
        level = tuner.settle()
    else:  # a bill needs no label, so it is taken from the final model itself
        everyone = dataclasses.replace(run.task, val=folds.models.candidates.rows, groups={})
        own = SpendTuner(run.goal, [Holdout(everyone, folds.holdouts[0].rules.terms, 4000)], [model]).settle()
        level = tuner.measure(own.change)._replace(spent=own.spent)
    return level.change, [tuner.describe(level)]


def _summary(folds: OutOfFold, candidates: Sequence[Candidate], chosen: Candidate, model: Acquirer) -> list[str]:
    own, sentences = folds.models.candidates, []
    if folds.models.is_auto:
        names = " + ".join(one.name for one in model.predictor.members)  # type: ignore[attr-defined]
        sentences.append(f"The predictor is {names!r}, from {own.n_rows:,} rows.")
    if len(candidates) > 1:
        shared = min(len(folds.score(one).by_row) for one in candidates)
        scores = "; ".join(f"{one.words} {folds.score(one).by_row[:shared].mean():.4g}" for one in candidates)
        sentences.append(
            f"Kept {chosen.agent}: {chosen.words}. On held-out rows the scores were, with higher better: {scores}."
        )
    return sentences


class Learner(BuiltInAgent[Settings]):
    """An agent that goes through :func:`learn`. A subclass gives :meth:`fit_policies`."""

    weighs_rows = plans_rounds = True

    def cross_fits(self, task: Task, predictor: Any) -> bool:
        """On few rows that are in no order of time, if no shortlist has been drawn up from all of them."""
        is_few = len(task.train) + len(task.val) < MANY_ROWS and len(task.tests) <= (
            self.settings.max_tests or math.inf
        )
        return is_few and not task.times and self.settings.n_folds > 1 and predictor in (None, "auto")

    def fit_policies(self, folds: OutOfFold) -> list[Candidate]:
        """The candidates, the simplest first."""
        raise NotImplementedError

    def train(self, run: Run) -> Trained:
        """Learn, on a wide table with a shortlist of the tests."""
        return on_shortlist(run, self.settings.max_tests, lambda own: learn(own, self.settings, self.fit_policies))
