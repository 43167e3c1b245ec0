"""Fit the predictor that gives a policy's answers: to the masks at which that policy stops, and to all the rows."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from acqenv.episode.protocols import Policy, Predictor
from acqenv.episode.rules import Rules
from acqenv.models.choice import Models
from acqenv.models.registry import FINISHING, FINISHING_NUMBERS
from acqenv.models.selection import compare
from acqenv.models.threads import side_by_side
from acqenv.models.visited_masks import VisitedMasks
from generative.fitting.tuning import tune
from generative.protocols import Tunable

_LEARNING_RATE = 4e-3
_NEAR = 1.1  # within so many times the best loss, tuning may yet bring a model into the blend


class Refitted(NamedTuple):
    """The final predictor, and those of the folds, by which it can be judged."""

    predictor: Predictor
    by_fold: Sequence[Predictor]


def refit(
    models: Models, policies: Sequence[Policy], rules: Rules, seed: int, steps: int | None = None, tuned: Any = None
) -> Refitted:
    """For each fold's policy. A predictor that was asked for by name stays of its family.

    A blend is weighed anew, among its members and the families that finish. `steps` is the minibatches of tuning, and
    None suits them to the table. `tuned` is a member that the policy's own training has already moved on.
    """
    candidates, folds, task = models.candidates, models.candidates.folds, models.task
    visited = [VisitedMasks(*pair, rules, candidates.masks, seed) for pair in zip(policies, folds, strict=True)]
    steps = int(np.clip(len(task.train) / 20, 200, 2000)) if steps is None else steps

    def further(model: Any, fold: int) -> Any:
        model = tuned if type(tuned) is type(model) else model
        if not steps or not isinstance(model, Tunable):
            return model
        how = (_LEARNING_RATE, np.random.default_rng(seed), candidates.device, candidates.monitor, "tuning")
        return tune(model, folds[fold].train, folds[fold].val, visited[fold], steps, *how)

    if not models.is_auto:
        own = further(models.predictor(), 0)
        return Refitted(candidates.refit(own, candidates.masks), [own])
    (first, *_), _, losses, in_blend = candidates.selection
    near = (name for name in first if isinstance(first[name], Tunable) and losses[name] < _NEAR * min(losses.values()))
    kept = list(dict.fromkeys([*in_blend, *near]))
    finishing = candidates.suited(FINISHING if task.target.n_classes else FINISHING | FINISHING_NUMBERS)

    def finished(name: str, fold: int) -> Any:
        return (
            candidates.fit(name, fold, visited[fold].strictly())
            if name in finishing
            else further(candidates.fit(name, fold), fold)
        )

    names = [*kept, *finishing]
    each = iter(side_by_side(partial(finished, name, fold) for fold in range(len(folds)) for name in names))
    members = [{name: next(each) for name in names} for _ in folds]
    blend = compare(folds, members, [own.strictly() for own in visited], seed)

    def final(name: str) -> Any:
        own = members[0][name]
        if name in finishing:
            return candidates.refit(own, visited[0].strictly())
        return candidates.refitted(name) if own is candidates.fit(name) else own

    return Refitted(
        blend.predictors[0].of(side_by_side(partial(final, name) for name in blend.members)), blend.predictors
    )
