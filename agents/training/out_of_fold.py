"""Scoring candidate policies on rows that their models did not learn from, and the one rule for choosing."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from acqenv.episode.policies import ScoringPolicy
from acqenv.models.choice import Models
from acqenv.models.registry import MANY_ROWS
from acqenv.scoring.validation import Holdout
from agents.serving.acquirer import Acquirer
from agents.serving.levels import Change
from agents.training.run import Run
from agents.training.spending import SpendTuner
from generative.fitting.checkpoints import first_as_good

_EPISODES = (1000, 4000)  # the fewest and the most, over all folds, that a candidate is scored on


class Candidate(NamedTuple):
    """A way to buy."""

    agent: str  # "static" or "lookahead"
    words: str  # what the summary calls it
    policy: Callable[[int | None], ScoringPolicy]  # with a fold's models or, for None, with those of all the rows
    tuned: Any = None  # a predictor that its training has moved on
    n_folds: int | None = None  # if it has learned from the validation rows of the later ones


class Score(NamedTuple):
    """How a candidate does, at the level of spending that meets the run's goal if it has one."""

    by_row: np.ndarray
    level: Change
    meets_goal: bool = True


class OutOfFold:
    """Plays candidates on the validation rows of each fold, with that fold's predictor giving the answers."""

    def __init__(self, run: Run, models: Models, standard_errors: float) -> None:
        self.run, self.models, self.standard_errors = run, models, standard_errors
        folds, self._scores = models.candidates.folds, dict[Any, Score]()
        terms = run.terms.but(budget=float(np.max(run.terms.budget))) if run.goal and run.terms.budget else run.terms
        # Where money has no weight, users judge by accuracy. On few rows that is too noisy to choose by.
        is_by_accuracy = (
            run.task.target.n_classes and not run.terms.cost_weight and models.candidates.n_rows >= MANY_ROWS
        )
        self._bonus = 2.0 if is_by_accuracy else 0.0
        least, most = (n // len(folds) for n in _EPISODES)
        self.holdouts = [
            Holdout(fold, terms, most if models.candidates.n_rows >= MANY_ROWS else max(least, len(fold.val)))
            for fold in folds
        ]

    def fold_models(self, candidate: Candidate, predictors: Sequence[Any] = ()) -> list[Acquirer]:
        """The candidate in each fold."""
        run, each = self.run, enumerate(predictors or self.models.predictors())
        return [Acquirer(run.task.schema, candidate.policy(fold), predictor, run.terms) for fold, predictor in each]

    def score(self, candidate: Candidate) -> Score:
        """Its returns or, under a goal, what that leaves to be made high."""
        if candidate.policy in self._scores:
            return self._scores[candidate.policy]
        holdouts, models = self.holdouts[: candidate.n_folds], self.fold_models(candidate)[: candidate.n_folds]
        if self.run.goal:
            level = (tuner := SpendTuner(self.run.goal, holdouts, models)).settle()
            score = Score(tuner.scores(level), level.change, tuner.meets(level))
        else:
            returns = [
                own.returns(one.policy, one.predictor, self._bonus) for own, one in zip(holdouts, models, strict=True)
            ]
            score = Score(np.concatenate(returns), lambda model: model)
        return self._scores.setdefault(candidate.policy, score)

    def best(self, candidates: Sequence[Candidate]) -> Candidate:
        """The first, and so the simplest, that is within the standard errors of the best."""
        if len(candidates) == 1:
            return candidates[0]
        able = [one for one in candidates if self.score(one).meets_goal] or candidates
        best = None
        for size in sorted({len(self.score(one).by_row) for one in able}, reverse=True):  # on the rows that they share
            own = [one for one in able if one is best or len(self.score(one).by_row) == size]
            best = own[first_as_good([self.score(one).by_row[:size] for one in own], self.standard_errors)]
        return best or able[0]
