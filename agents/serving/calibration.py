"""Set a finished model's threshold or intervals on rows that it has not seen, and check them on others."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from acqenv.episode.replay import Replay
from acqenv.episode.state import State
from acqenv.episode.summary import show
from acqenv.problem.encoding import Target
from acqenv.problem.prices import MICRO
from acqenv.problem.records import restorations, unordered_tests
from acqenv.problem.schema import Schema
from acqenv.problem.task import N_RESTORATIONS
from acqenv.scoring.bounds import conformal_quantile, lower_bound, rows_needed
from acqenv.scoring.evaluation import restored_share
from acqenv.scoring.intervals import error_of_mean
from acqenv.scoring.metrics import coverage
from agents.serving.agreement import agrees, thriftiest
from agents.serving.guarantee import Guarantee
from agents.serving.intervals import Intervals
from agents.serving.model import TrainedModel
from generative import Rows

Model = TypeVar("Model", bound=TrainedModel)

_ROUNDING = 1e-5  # a probability's last digits differ between a batch and a live case
_N_BUDGETS = 12
MOST_RESTORED = 0.8  # of the purchases. Beyond it, a guarantee would be about the draws and not about the records.
_BY_CHANCE = 0.005  # rows refute a guarantee if they would miss so often with less than this chance


def counted(asked: Guarantee, target: Target, targets: np.ndarray) -> np.ndarray:
    """Which rows a guarantee is about."""
    if asked.is_of_all:
        return np.ones(len(targets), dtype=bool)
    return (targets == target.decision.positive) == (asked.measure == "sensitivity")


def are_enough(asked: Guarantee, groups: np.ndarray) -> bool:
    """Whether it can be set on rows of these groups."""
    scores = np.zeros(len(groups))
    if asked.confidence is None:
        return math.isfinite(conformal_quantile(scores, asked.rate, groups))
    return math.isfinite(lower_bound(scores, asked.rate, asked.confidence, groups))


def needs(asked: Guarantee, target: Target, groups: np.ndarray) -> str:
    """The start of a sentence on the rows that it takes. `groups` are those of the rows at hand that count."""
    n, sizes = rows_needed(asked.rate, asked.confidence), np.unique(groups, return_counts=True)[1]
    unit = "rows" if sizes.max(initial=1) == 1 else "groups (more where their sizes differ)"
    if asked.confidence is None:
        return f"An interval of {asked.rate} needs {n} calibration {unit}"
    if asked.is_of_all:
        return f"An agreement of {asked.rate} at a confidence of {asked.confidence} needs {n} calibration {unit}"
    label, whose = (target.classes or ())[target.decision.positive or 0], asked.measure == "sensitivity"
    what = f"A {asked.measure} of {asked.rate} at a confidence of {asked.confidence}"
    return f"{what} needs {n} calibration {unit} {'of' if whose else 'other than'} the class {label!r}"


def shortfalls(model: TrainedModel, asked: Guarantee, rows: Rows, budget: float | None = None) -> np.ndarray:
    """For rows that the guarantee is about: a score that is high where the model is near to a miss."""
    state, predictions, _ = model.replay(rows.values, budget)
    if asked.measure == "agreement":
        return -model.schema.target.objective.quality(predictions, rows.targets).astype(float)
    if model.intervals is not None:
        return np.abs(predictions - rows.targets) / model.intervals.spread(state, predictions)
    return predictions[:, model.schema.target.decision.positive] * (-1 if asked.measure == "sensitivity" else 1)


def threshold_for(name: str, level: float, confidence: float, scores: np.ndarray, groups: Any = None) -> float:
    """The probability from which on to answer positive. `scores` are of the rows that the rate `name` is about."""
    if name == "sensitivity":
        return lower_bound(scores, level, confidence, groups) * (1 - _ROUNDING)
    return -lower_bound(-scores, level, confidence, groups) * (1 + _ROUNDING) + 1e-30


def stricter(asked: Guarantee, times: float = 4) -> Guarantee:
    """What is asked of out-of-fold plays. The final model is none of the folds', which is one more source of luck."""
    return dataclasses.replace(asked, confidence=asked.confidence and 1 - (1 - asked.confidence) / times)


def allowing_for(restored: float, asked: Guarantee) -> Guarantee:
    """What is asked of rows with this share of restored purchases, which tell only as much as the recorded share."""
    from scipy.special import ndtr, ndtri

    if not restored or asked.confidence is None or asked.confidence <= 0.5:
        return asked
    return dataclasses.replace(asked, confidence=float(ndtr(ndtri(asked.confidence) / (1 - restored) ** 0.5)))


def to_calibrate_on(schema: Schema, rows: Rows, *beside: Rows) -> Rows:
    """The rows with new draws where a test was not ordered, from each of several restorations in turn."""
    if not rows.unrecorded.any():
        return rows
    each, places = restorations(schema, [rows, *beside], N_RESTORATIONS // 2), np.arange(len(rows))
    values = np.array([own.values[: len(rows)] for own in each])[places % len(each), places]
    return dataclasses.replace(rows, values=values, is_restored=True)


def calibrated(
    model: Model,
    asked: Guarantee,
    rows: Rows,
    groups: np.ndarray | None,
    folds: Sequence[tuple[TrainedModel, int]] = (),
    *,
    may_spend_less: bool = True,
) -> Model:
    """The model with a guarantee of the rate that is `asked`, under the terms that it now has.

    If it has learned from `rows`, then `folds` has models that stand in for it, each for so many of the rows in turn.
    An agreement sets the level of spending, which stays at least as high unless it `may_spend_less`.
    """
    target, prices, model = model.schema.target, model.schema.prices, model.without_guarantee()
    gaps = tuple(prices.features[place] for place in np.flatnonzero(~rows.present.all(axis=0)))
    own, held_to = counted(asked, target, rows.targets), stricter(asked) if folds else asked
    players, sizes = zip(*(folds or [(model, len(rows))]), strict=True)
    rows, groups = rows[own], (np.arange(len(own)) if groups is None else groups)[own]
    parts = [rows[np.repeat(range(len(sizes)), sizes)[own] == place] for place in range(len(sizes))]

    def scores(budget: float | None = None) -> np.ndarray:
        return np.concatenate(
            [shortfalls(one, asked, part, budget) for one, part in zip(players, parts, strict=True) if len(part)]
        )

    restored = 0.0
    if rows.unordered is not None and len(rows):
        ends = [one.replay(part.values).state for one, part in zip(players, parts, strict=True) if len(part)]
        restored = restored_share(State.joined(ends), unordered_tests(model.schema, rows))
    if restored > MOST_RESTORED or not are_enough(held_to := allowing_for(restored, held_to), groups):
        raise ValueError(_why_too_few(asked, target, groups, restored))
    asked = dataclasses.replace(asked, restored_share=restored)
    highest = prices.budget_range(model.highest_budget)[-1]
    budgets, sentence = (highest / MICRO,), str(asked)
    if asked.measure == "agreement":
        plays = [(one, part) for one, part in zip(players, parts, strict=True) if len(part)]
        model = thriftiest(model, held_to, plays, groups, may_spend_less)(model)
        if asked.tolerance is not None:
            model.intervals = Intervals(model.generator, asked.rate, asked.tolerance / target.span, is_fixed=True)
        model.details["guarantee"] = {"agreement": asked.rate, "confidence": asked.confidence, "n_rows": len(rows)}
    elif model.intervals is not None:
        ladder = prices.round_budgets(np.geomspace(min(prices.cheapest * MICRO, highest) + 1, highest + 1, _N_BUDGETS))
        budgets = tuple((np.unique([0, *np.minimum(ladder, highest), highest]) / MICRO).tolist())
        factors = tuple(conformal_quantile(scores(cap), asked.rate, groups) for cap in budgets)
        model.intervals = dataclasses.replace(model.intervals, budgets=budgets, factors=factors)
    else:
        threshold = threshold_for(asked.measure, asked.rate, held_to.confidence or 0, np.abs(scores()), groups)
        model = dataclasses.replace(model, schema=model.schema.deciding(threshold=threshold))
        record = {asked.measure: asked.rate, "confidence": asked.confidence, "threshold": threshold}
        model.details["guarantee"] = record | {"n_rows": len(rows)}
        label = show((target.classes or ())[target.decision.positive or 0])
        sentence += f": it answers {label} from a probability of {threshold:.1%} on"
    model.details["promise"] = (
        f"{sentence}, as set on {len(rows):,} {'rows, each out of fold' if folds else 'calibration rows'}."
    )
    model.guarantee = dataclasses.replace(asked, n_rows=len(rows), budgets=budgets, gaps=gaps, **model._fixed_terms)
    return model


def _why_too_few(asked: Guarantee, target: Target, groups: np.ndarray, restored: float) -> str:
    n = len(np.unique(groups))
    if not restored:
        return f"{needs(asked, target, groups)}, but there are {n}."
    return (
        f"The records cannot support a {asked.measure} of {asked.rate}. On the {n:,} calibration cases that count, "
        f"{restored:.0%} of the tests that the policy buys were not ordered. Add rows that have them, or ask for less."
    )


def refutation(
    model: TrainedModel, result: Replay, targets: np.ndarray, groups: np.ndarray | None, bounds: np.ndarray | None
) -> str | None:
    """A sentence if held-out rows, in this replay of them and with these `bounds`, clearly miss the guarantee."""
    from scipy.stats import beta

    if (promised := model.guarantee) is None:
        return None
    target, (state, predictions, _) = model.schema.target, result
    own = counted(promised, target, targets) & model._covers(state)
    if promised.measure == "agreement":
        hits = agrees(target, promised, predictions, targets)[own]
    elif bounds is not None:
        hits = coverage(target, bounds, targets)[0][own]
    else:
        hits = (target.objective.decide(predictions) == target.decision.positive)[own] == (
            promised.measure == "sensitivity"
        )
    if not len(hits) or (rate := hits.mean()) >= promised.rate:
        return None
    error = error_of_mean(hits, None if groups is None else groups[own])
    n = min(rate * (1 - rate) / error.variance, len(hits)) if error.variance else error.n
    if promised.confidence is None:  # coverage holds only on average, so the luck of calibration counts too
        n = 1 / (1 / n + len(hits) / n / (promised.n_rows or n))
    if beta.sf(promised.rate, n * rate + 1, n * (1 - rate)) >= _BY_CHANCE:
        return None
    found = f"its {promised.measure} there is {rate:.1%} ({hits.sum():,} of {len(hits):,})"
    return f"The held-out rows refute the guarantee of {100 * promised.rate:g}%: {found}."
