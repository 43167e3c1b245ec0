"""Fit a predictor, which was trained on random masks, to the masks at which one policy stops."""

from __future__ import annotations

from typing import Any

import numpy as np

from acqenv import Policy, Predictor
from acqenv.episode.prediction import checked_predict
from acqenv.episode.replay import replay
from acqenv.problem.prices import draw_budgets
from agents.training.run import Run
from generative.checkpoints import Checkpoints
from generative.masks import random_masks
from generative.rows import at_most

_MOST_ROWS = 20_000
_BATCH = 256
_CHECK_EVERY = 25
_LEARNING_RATE = 2e-3
_SHORTENED = 0.25  # the share of masks that are cut short, so that a live case's running prediction stays sound


def with_random_masks(shown: np.ndarray, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A copy of `shown` in which a quarter are random, so that a tuned predictor still knows other masks."""
    shown, n = shown.copy(), len(rows) // 4
    shown[:n] = random_masks(~np.isnan(rows[:n]), rng.random)
    return shown


def specialise(policy: Policy, predictor: Any, run: Run, steps: int) -> Predictor:
    """The version of `predictor` that does best on the validation rows, which may be itself.

    The user's own predictor is left alone. `policy` must not depend on the predictor.
    """
    from generative.training import isolated

    if not run.may_tune(predictor) or not steps:
        return predictor
    task, holdout, rng = run.task, run.holdout(), np.random.default_rng(run.policy_seed)
    rows = at_most(_MOST_ROWS, task.train, rng)
    budgets = draw_budgets(task.prices.budget_range(run.budget), len(rows), rng)
    train = replay(policy, holdout.rules, predictor, rows.values, budgets, rng).state
    val = holdout.play(policy, predictor).state
    step_seen, checkpoints = task.prices.step_seen(train.position), Checkpoints[Predictor]()

    def check(model: Predictor) -> None:
        predictions = checked_predict(model, task.target, val.values, val.observed)
        checkpoints.add(model, task.target.objective.merit(predictions, holdout.rows.targets))

    check(predictor)
    with isolated(run.policy_seed, run.device), run.monitor.stage("tuning", steps) as log:
        tuner = predictor._tuner(_LEARNING_RATE, steps, run.device)
        for step in range(1, steps + 1):
            index = rng.integers(len(rows), size=_BATCH)
            last = rng.random((_BATCH, 1)) / _SHORTENED * (train.position[index].max(axis=1, keepdims=True) + 1)
            batch, shown = rows[index], train.observed[index] & (step_seen[index] <= last)
            tuner.step(batch.values, with_random_masks(shown, batch.values, rng), batch.targets)
            if step % _CHECK_EVERY == 0:
                check(tuner.current())
                log(step)
    return checkpoints.best()
