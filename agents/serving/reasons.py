"""What each value did to a case's answer, from the belief before anything was known to the belief now."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from acqenv.episode.prediction import answer_given, settled
from acqenv.episode.state import State
from acqenv.episode.summary import Finding, show
from acqenv.problem.encoding import Target
from acqenv.problem.schema import Schema
from agents.serving.model import TrainedModel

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
    by_feature: np.ndarray  # (B, n_features): of those that came free
    by_test: np.ndarray  # (B, n_tests)


def moves(model: TrainedModel, state: State, predictions: np.ndarray, free: np.ndarray) -> Moves:
    """A test gets the change at the step that brought it.

    The `free` features (B, n_features) came all at once, so each gets its mean change over an order and the reverse.
    """
    schema, target, rows = model.schema, model.schema.target, np.arange(len(state))
    answers, done = target.objective.decide(predictions), settled(schema, state)

    def measured(own: np.ndarray, among: np.ndarray) -> np.ndarray:
        return own[np.arange(len(own)), answers[among]].astype(float) if target.n_classes else target.decode(own)

    final = measured(predictions, rows)

    def changes(start: np.ndarray, shown: np.ndarray, steps: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
        """Each step is the features that it adds."""
        level = start
        for step in steps:
            own, shown, before, level = np.flatnonzero((step > shown).any(axis=1)), shown | step, level, level.copy()
            level[own] = final[own]
            if len(own := own[(state.observed[own] > shown[own]).any(axis=1) | (done[own] > shown[own]).any(axis=1)]):
                seen = state.observed[own] & shown[own]
                parts = (np.where(seen, state.values[own], np.float32(0)), seen, shown[own])
                level[own] = measured(answer_given(model.predictor, target, *parts), own)
            yield level - before

    nothing, blank = np.zeros(free.shape, dtype=bool), np.zeros(free[:1].shape, dtype=np.float32)
    blind = answer_given(model.predictor, target, blank, nothing[:1], nothing[:1])
    prior, by_feature = measured(blind.repeat(len(state), axis=0), rows), np.zeros(free.shape)
    places = np.flatnonzero(free.any(axis=0))
    for order in (places, places[::-1]) if len(places) > 1 else (places,):
        steps = (free & (np.arange(free.shape[1]) == place) for place in order)
        for place, change in zip(order, changes(prior, nothing, steps), strict=True):
            by_feature[:, place] += change / min(len(places), 2)
    by_test, turns = np.zeros(state.position.shape), range(1, state.position.max(initial=0) + 1)
    # The features that a result rules out come with the last step.
    last = np.max(state.position * schema.prices.any_of(done > free), axis=1, keepdims=True)
    steps = (done & (schema.prices.features_in(state.position == turn) | (last == turn)) for turn in turns)
    for turn, change in zip(turns, changes(prior + by_feature.sum(axis=1), free, steps), strict=True):
        by_test += (state.position == turn) * change[:, None]
    return Moves(prior, by_feature, by_test)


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


def reasons_column(schema: Schema, found: Moves, answers: np.ndarray, raw: np.ndarray) -> np.ndarray:
    """Each row's strongest reasons as text. `raw` has the numbers and indices of categories, NaN where unseen."""
    target, features, tests = schema.target, schema.features, schema.prices.tests
    sources = [(one.name, [place]) for place, one in enumerate(features)]
    sources += [(one.name, np.flatnonzero(own).tolist()) for one, own in zip(tests, schema.prices.reveals, strict=True)]

    def value(place: int, cell: float) -> Any:
        labels = features[place].categories
        return None if cell != cell else cell if labels is None else labels[int(cell)]

    changes, texts = np.hstack(found[1:]), []
    for row, strongest in enumerate(np.argsort(-np.abs(changes), axis=1, kind="stable")[:, :_SHOWN].tolist()):
        own, cells = [], raw[row].tolist()
        for source in (source for source in strongest if changes[row, source]):
            name, places = sources[source]
            finding = Finding(name, {features[place].name: value(place, cells[place]) for place in places})
            own.append(reason(target, answers[row], finding, float(changes[row, source])).text)
        texts.append("; ".join(own))
    return np.array(texts, dtype=object)
