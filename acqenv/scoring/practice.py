"""Current practice: the tests that the records really ordered."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from acqenv.episode.prediction import answer
from acqenv.episode.protocols import Predictor
from acqenv.episode.replay import Replay
from acqenv.episode.rules import Rules
from acqenv.models.choice import Models, model_name
from acqenv.models.selection import Candidates
from acqenv.models.threads import side_by_side, using_threads
from acqenv.problem.task import Task
from acqenv.problem.terms import Terms
from acqenv.scoring.evaluation import Played, summarise


def current_practice(
    task: Task, *, split: str = "test", cost_weight: float | None = None, predictor: Any = None
) -> dict[str, Any]:
    """Score the tests that the records really ordered: what they cost, and what a model makes of their results.

    The model reads the results alone. That a test was ordered tells it nothing, as it would tell a policy nothing.

    Parameters
    ----------
    task : Task
    split, cost_weight
        As in :func:`evaluate`.
    predictor : optional
        By default a blend, as ``predictor="auto"`` gives, that has learned from the training and validation rows.

    Returns
    -------
    dict
        With the keys of :func:`evaluate`.

    Examples
    --------
    >>> import acqenv
    >>> task = acqenv.load_task("BreastCancer", missing_rate=0.5, missing_by="random")
    >>> round(current_practice(task, split="val")["mean_features"])
    15
    """
    task.rows(split)  # a mistake should surface before anything is fitted
    scorer = blend_for(task) if predictor is None else Models(task, predictor).predictor()
    return summarise(play_practice(task, scorer, split, task.resolve_cost_weight(cost_weight)))


def blend_for(task: Task) -> Predictor:
    """A predictor for any set of tests."""
    with using_threads():
        selection = (candidates := Candidates(task)).selection
        return selection.predictors[0].of(side_by_side(partial(candidates.refitted, one) for one in selection.members))


def play_practice(task: Task, predictor: Predictor, split: str, cost_weight: float) -> Played:
    """The episodes in which each row buys what was ordered for it. No restored value is read."""
    rows, rules = task.rows(split), Rules(task.schema, Terms(cost_weight=cost_weight))
    values = np.where(rows.unrecorded, np.nan, rows.values)
    done = ~rows.unrecorded & (rows.present | task.schema.gates.obtainable(values, rows.unordered))
    start = rules.start(values, np.full(len(rows), task.prices.micro_total))
    state = rules.pay_for(start, done & ~task.prices.known, values)
    result = Replay(state, answer(predictor, task.schema, state), 0.0)
    name = f"its own {model_name(predictor)}"
    return Played(result, rules, rows.targets, split, cost_weight, name, groups=task.groups.get(split))
