"""Check the actions that a policy gives, and deal with the illegal ones."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from acqenv.episode.rules import Rules
from acqenv.episode.state import State
from acqenv.problem.prices import MICRO


class Choice(NamedTuple):
    """The actions to carry out, after the rule for illegal ones."""

    actions: np.ndarray
    illegal: np.ndarray


def choose(rules: Rules, state: State, actions: Any, rng_of: Callable[[int], np.random.Generator]) -> Choice:
    """Check `actions` and replace the illegal ones. `rng_of` gives an episode's random generator."""
    actions = np.asarray(actions)
    if actions.dtype.kind not in "iu" or actions.shape != state.done.shape:
        raise ValueError(
            f"Expected one whole-number action for each of {len(state)} episodes; "
            f"got {actions.dtype} values of shape {actions.shape}."
        )
    actions = actions.astype(np.int64)
    last, legal = rules.stop + rules.layout.n_answers - 1, rules.layout.mask(state.legal)
    if not 0 <= actions.item(actions.view(np.uint64).argmax()) <= last:  # there, a negative number is huge
        wrong, name = actions[(actions < 0) | (actions > last)][0], "the last class" if last > rules.stop else "STOP"
        raise ValueError(f"An action must be from 0 to {last} ({name}); got {wrong}.")
    if np.count_nonzero(state.done):
        actions[state.done] = rules.stop
    illegal = ~legal.take(_row_starts(*legal.shape) + actions)
    if not np.count_nonzero(illegal):
        return Choice(actions, illegal)
    if rules.illegal == "stop" and rules.terms.allow_stop and not rules.terms.answers:
        actions[illegal] = rules.stop
        return Choice(actions, illegal)
    for row in np.flatnonzero(illegal).tolist():
        if rules.illegal == "raise":
            raise ValueError(f"Action {actions[row]} is illegal: {_why_illegal(rules, state, row, actions[row])}.")
        if len(tests := np.flatnonzero(state.legal[row, :-1])):
            actions[row] = tests[rng_of(row).integers(len(tests))]
        else:
            actions[row] = rng_of(row).integers(rules.stop, last + 1) if last > rules.stop else rules.stop
    return Choice(actions, illegal)


def _why_illegal(rules: Rules, state: State, row: int, action: int) -> str:
    if action >= rules.stop:
        return "allow_stop is False and an affordable test is left"
    name = rules.schema.prices.tests[action].name
    if state.attempted[row, action]:
        return f"{name!r} was already tried"
    price = rules.schema.prices.micro_asking(state.fees_paid[row : row + 1])[0, action]
    left = state.micro_budget[row] - state.micro_spent[row]
    if price > left:
        return f"{name!r} costs {price / MICRO:g} and {left / MICRO:g} is left"
    if rules.rounds and rules.rounds.left(state)[row] < 1 and rules.schema.prices.delays[action]:
        return f"{name!r} needs a round, and none is left"
    if rules.schema.gates.closed(state.values[row, None], state.observed[row, None])[0, action]:
        return f"the records cannot tell the worth of {name!r} for such a case"
    if rules.schema.prices.has_rules and state.offered[row, action]:
        seen = (state.values[row, None], state.observed[row, None], state.settled[row, None])
        unmet = [one.condition for one in rules.schema.gates.gates if one.test == action and not one.holds(*seen)[0]]
        return f"{name!r} requires {unmet[0]}" if unmet else f"{name!r} would reveal nothing new"
    return f"{name!r} is unavailable for this row"


@lru_cache(maxsize=16)
def _row_starts(n_rows: int, width: int) -> np.ndarray:
    return np.arange(n_rows) * width
