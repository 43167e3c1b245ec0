"""Signs that a trained policy is of no use, which its accuracy alone would hide."""

from __future__ import annotations

import numpy as np

from acqenv import Task
from acqenv.checks import listing
from acqenv.tables.reading.options import flag
from agents.serving.acquirer import Acquirer
from agents.training.run import Goal

_MOST_ROWS = 2000
_LOW_RECALL = 0.5
_ENOUGH_ROWS = 10


def diagnose(model: Acquirer, task: Task, goal: Goal) -> list[str]:
    """Look at the validation rows for a policy that buys nothing, or that mostly misses a class for the majority."""
    rows, target = task.val[:_MOST_ROWS], model.schema.target
    state, predictions, _ = model.replay(rows.values)
    if not state.position.any():
        return [f"The trained policy buys nothing on the validation rows. {_why_idle(model, goal)}"]
    if not target.n_classes or target.error_costs or target.decision.threshold is not None:  # then the user has chosen
        return []
    answers, counts = target.objective.decide(predictions), np.bincount(rows.targets, minlength=target.n_classes)
    found = np.bincount(rows.targets[answers == rows.targets], minlength=target.n_classes)
    majority = int(np.bincount(task.train.targets).argmax())
    missed = np.flatnonzero((counts >= _ENOUGH_ROWS) & (found < _LOW_RECALL * counts))
    share = (answers == majority).mean()
    if share < 0.8 or not (len(missed) or (share == 1 and counts[majority] < len(rows))):
        return []
    missed = missed if len(missed) else np.flatnonzero(found < counts)
    advice = "" if target.weights else f" If those rows matter, set {flag('class_weight')} to 'balanced'."
    return [
        f"The model answers the majority class {target.decode(np.array([majority]))[0]!r} for {share:.0%} of the "
        f"validation rows, and finds only {found[missed].sum()} of the {counts[missed].sum()} rows of class "
        f"{listing(target.decode(missed))}.{advice}"
    ]


def _why_idle(model: Acquirer, goal: Goal) -> str:
    cheapest = model.schema.prices.cheapest
    if model.highest_budget < cheapest:
        return f"The budget is below the cheapest test, which costs {cheapest:g}."
    if goal.mean_spend is not None:
        return f"No test that helps fits a mean spend of {goal.mean_spend:g}; the cheapest costs {cheapest:g}."
    if goal.tolerance is not None:
        return "That is already within the tolerance of buying everything."
    if model.schema.target.error_costs is not None:
        return "At these error costs no test is worth its price."
    if model.cost_weight:
        return f"At a cost weight of {model.cost_weight:.3g} no test was worth its price; try a lower one, or a budget."
    return "No test improved the predictions."
