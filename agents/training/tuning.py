"""Fit the predictor that gives a policy's answers to the masks at which that policy stops."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from acqenv import Policy, Predictor
from acqenv.models.choice import Models
from acqenv.models.registry import FAMILIES, FINISHING
from acqenv.models.selection import compare
from acqenv.models.threads import side_by_side
from agents.training.run import Run
from agents.training.visited_masks import VisitedMasks
from generative.data.masks import random_masks
from generative.data.rows import at_most
from generative.fitting.tuning import tune
from generative.protocols import Tunable

_LEARNING_RATE = 4e-3
_MOST_VALIDATION_ROWS = 5000
_WORK_PER_ROW = 4e7  # what playing the training rows may take, in multiplications
_STEP_WORK = 300_000  # a step of the rules and of a small network
_MOST_STEPS = 1_000_000
_FAR_BEHIND = 1.1  # times the best loss


def with_random_masks(shown: np.ndarray, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A copy of `shown` in which a quarter are random, so that a tuned predictor still knows other masks."""
    shown, n = shown.copy(), len(rows) // 4
    shown[:n] = random_masks(~np.isnan(rows[:n]), rng.random)
    return shown


def specialise(policy: Policy, models: Models, run: Run, steps: int | None, tuned: Any = None) -> Predictor:
    """The predictor for `policy`'s answers. The user's own is left alone, and one asked for by name is only tuned.

    One that the validation rows choose is chosen anew, among the candidates as tuned and the families that finish.
    `steps` is the minibatches of tuning, and None suits them to the table. `tuned` is a candidate that the policy's
    own training has already moved on.
    """
    if not models.is_auto and not (run.may_tune(models.predictor()) and steps != 0):
        return models.predictor()
    rng, candidates = np.random.default_rng(run.policy_seed), models.candidates
    task = dataclasses.replace(run.task, val=at_most(_MOST_VALIDATION_ROWS, run.task.val, rng))
    steps = int(np.clip(len(task.train) / 15, 200, 3000)) if steps is None else steps
    work = _STEP_WORK + 50 * task.layout.size + getattr(policy, "work", 0)
    n_steps = min(_MOST_STEPS, int(_WORK_PER_ROW * max(len(task.train), 5000) / work))
    visited: Any = VisitedMasks(policy, run, task.val, candidates.masks, n_steps)

    def further(model: Any) -> Any:
        how = (_LEARNING_RATE, np.random.default_rng(run.policy_seed), run.device, run.monitor, "tuning")
        return tune(model, task.train, task.val, visited, steps, *how)

    if not models.is_auto:
        visited.play_training_rows()
        return further(models.predictor())
    selection, jobs = candidates.select(), dict[str, Callable[[], Any]]()
    members = {name: tuned if type(tuned) is type(model) else model for name, model in selection.models.items()}
    for name in FINISHING:
        if FAMILIES[name].suits(task.train, task.target.n_classes, settings := candidates.settings_of(name)):
            shape = {"columns": task.schema.columns, "n_classes": task.target.n_classes, "seed": run.policy_seed}
            fit = partial(FAMILIES[name].fit, task.train, task.val, settings=settings, loss=task.target.loss, **shape)
            jobs[name] = partial(fit, masks=visited.strictly())
    for name, model in members.items():
        # One that is far behind stays behind, and is not worth the time.
        if (
            steps
            and isinstance(model, Tunable)
            and selection.losses[name] < _FAR_BEHIND * min(selection.losses.values())
        ):
            jobs[name] = partial(further, model)
    if jobs:
        visited.play_training_rows()
    members |= zip(jobs, side_by_side(jobs.values()), strict=True)
    return compare(task, members, visited.strictly(), rng).predictor
