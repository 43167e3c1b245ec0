"""What each value did to a case's answer, from the belief before anything was known to the belief now."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from acqenv.episode.prediction import answer_given, settled
from acqenv.episode.state import State
from acqenv.episode.summary import Finding, show
from acqenv.problem.encoding import Target
from acqenv.problem.schema import Schema
from agents.serving.model import TrainedModel
from generative.data.rows import slices

_CHUNK_CELLS = 2**18
_SHOWN = 3  # in a table's cell
_NOTHING = 0.005  # a smaller change of a probability, or of the target's range, is not worth a figure


@dataclass(frozen=True)
class Reason:
    """What one known feature, or one test, did to the answer.

    Attributes
    ----------
    name : str
        The feature, or the test.
    value : Any
        Its raw value, a dict by feature for a panel, or None if it gave no result.
    change : float
        How far it moved the probability of the case's present answer, or the number. The changes of all reasons add up
        from the case's ``prior``.
    text : str
        The same in words.

    Examples
    --------
    >>> max(case.reasons, key=lambda reason: reason.change).text  # doctest: +SKIP
    'bureau score = 540 raised the chance of decline by 61 points'
    """

    name: str
    value: Any
    change: float
    text: str

    def __str__(self) -> str:
        return self.text


class Moves(NamedTuple):
    """For B cases: the chance of each one's answer, or its number, before anything was known, and what moved it."""

    prior: np.ndarray  # (B,)
    free: np.ndarray  # (B, n_features) bool: those that were there from the start
    by_feature: np.ndarray  # (B, n_features): of those
    by_test: np.ndarray  # (B, n_tests)


def moves(model: TrainedModel, state: State, predictions: np.ndarray, free: np.ndarray) -> Moves:
    """A test gets the change at the step that brought it.

    The `free` features (B, n_features) came all at once, so each gets its mean change over an order and the reverse.
    """
    prices, done = model.schema.prices, settled(model.schema, state)
    places, n_turns = np.flatnonzero(free.any(axis=0)), int(state.position.max(initial=0))
    never = len(places) + n_turns + 1
    forward = np.where(free, free.any(axis=0).cumsum(), never)
    backward = np.where(free, len(places) + 1 - forward, never)
    # The features that a result rules out come with the last step.
    last = np.max(state.position * prices.any_of(done > free), axis=1, keepdims=True)
    for turn in range(n_turns, 0, -1):
        forward[(done > free) & (prices.features_in(state.position == turn) | (last == turn))] = len(places) + turn
    orders = np.stack([forward, backward] if len(places) > 1 else [forward])
    levels = _levels(model, state, predictions, done, orders, never)
    changes, by_feature = np.diff(levels), np.zeros(free.shape)
    for order, own in zip((places, places[::-1]), changes, strict=False):
        by_feature[:, order] += own[:, : len(places)] / len(orders)
    by_turn = np.pad(changes[0, :, len(places) :], ((0, 0), (1, 0)))
    return Moves(levels[0, :, 0], free, by_feature, np.take_along_axis(by_turn, state.position, axis=1))


def _levels(
    model: TrainedModel, state: State, predictions: np.ndarray, done: np.ndarray, orders: np.ndarray, never: int
) -> np.ndarray:
    """(n_orders, B, never): the chance of each case's answer, or its number, before the first step and after each.

    `orders` (n_orders, B, n_features) has the step, from 1, that brings each feature. The predictor is asked about all
    steps at once, since for a live case it takes far longer to call it than to add a row.
    """
    target, every = model.schema.target, np.arange(len(state))
    answers, steps = target.objective.decide(predictions), np.arange(never)

    def measured(own: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return own[np.arange(len(own)), answers[rows]].astype(float) if target.n_classes else target.decode(own)

    brings = np.zeros((*orders.shape[:2], never + 1), dtype=bool)
    np.put_along_axis(brings, orders, True, axis=2)
    is_open = brings[..., :-1] & (steps < (orders * done).max(axis=2, keepdims=True))
    is_open[0, 0, 0] = True  # all cases start alike
    (order, rows, step), found = is_open.nonzero(), []
    for part in slices(len(rows), _CHUNK_CELLS // done.shape[1]):
        shown = orders[order[part], rows[part]] <= step[part, None]
        seen = state.observed[rows[part]] & shown
        values = np.where(seen, state.values[rows[part]], np.float32(0))
        found.append(answer_given(model.predictor, target, values, seen, shown))
    levels = np.tile(measured(predictions, every)[:, None].astype(float), (len(orders), 1, never))
    levels[is_open] = measured(np.concatenate(found), rows)
    levels[..., 0] = measured(found[0][:1].repeat(len(state), axis=0), every)
    return np.take_along_axis(levels, np.maximum.accumulate(steps * brings[..., :-1], axis=2), axis=2)


def reason(target: Target, answer: Any, finding: Finding, change: float) -> Reason:
    """`answer` is the case's own label or number."""
    what = f"the chance of {show(answer)}" if target.n_classes else "the answer"
    size = f"{abs(100 * change):.0f} point{'s' * (round(abs(100 * change)) != 1)}" if target.n_classes else ""
    if abs(change) <= _NOTHING * (1 if target.n_classes else target.span / 10):
        effect = f"hardly moved {what}"
    else:
        effect = f"{'raised' if change > 0 else 'lowered'} {what} by {size or show(float(f'{abs(change):.3g}'))}"
    values = list(finding.results.values())
    value = values[0] if len(values) == 1 else finding.results if any(one is not None for one in values) else None
    return Reason(finding.test, value, float(change), f"{finding} {effect}")


def case_reasons(
    schema: Schema,
    found: Moves,
    answer: Any,
    values: Mapping[str, Any],
    steps: Sequence[tuple[str, bool]],
    unavailable: Sequence[str],
) -> list[Reason]:
    """One case's reasons, in order. Each of its `steps` is a test, and whether that was done rather than refused."""
    prices, (by_feature,), (by_test,) = schema.prices, found.by_feature, found.by_test
    free = ((prices.features[place], by_feature[place]) for place in np.flatnonzero(found.free[0]))
    findings = [(Finding(name, {name: values.get(name)}), change) for name, change in free]
    for test, was_done in steps:
        if (change := by_test[prices.index[test]]) or was_done:
            results = {name: values.get(name) for name in prices.tests[prices.index[test]].features}
            findings.append((Finding(test, results), change))
    findings += [(Finding(name, {name: None}), own) for name in unavailable if (own := by_test[prices.index[name]])]
    return [reason(schema.target, answer, *one) for one in findings]


def reasons_column(schema: Schema, found: Moves, answers: np.ndarray, raw: np.ndarray) -> np.ndarray:
    """Each row's strongest reasons as text. `raw` has the numbers and indices of categories, NaN where unseen."""
    target, features, tests = schema.target, schema.features, schema.prices.tests
    sources = [(one.name, [place]) for place, one in enumerate(features)]
    sources += [(one.name, np.flatnonzero(own).tolist()) for one, own in zip(tests, schema.prices.reveals, strict=True)]

    def value(place: int, cell: float) -> Any:
        labels = features[place].categories
        return None if cell != cell else cell if labels is None else labels[int(cell)]

    changes, texts = np.hstack([found.by_feature, found.by_test]), []
    for row, strongest in enumerate(np.argsort(-np.abs(changes), axis=1, kind="stable")[:, :_SHOWN].tolist()):
        own, cells = [], raw[row].tolist()
        for source in (source for source in strongest if changes[row, source]):
            name, places = sources[source]
            finding = Finding(name, {features[place].name: value(place, cells[place]) for place in places})
            own.append(reason(target, answers[row], finding, float(changes[row, source])).text)
        texts.append("; ".join(own))
    return np.array(texts, dtype=object)
