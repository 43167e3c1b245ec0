"""One budget for many cases. They all act on one cost weight: that at which they are expected to use the money up."""

from __future__ import annotations

from bisect import bisect_left
from collections import deque
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from acqenv.checks import check_number
from acqenv.episode.policies import ScoringPolicy
from acqenv.episode.prediction import answer
from acqenv.episode.replay import Player, Replay, play_on
from acqenv.episode.rules import Rules
from acqenv.episode.state import State
from acqenv.problem.prices import MICRO
from agents.serving.model import TrainedModel

CAVEAT = "it shared a total budget"
_LEVELS, _BEYOND = 128, 1000  # of the cost weight, up to so many times the highest that it was trained for
_IMAGINED = 400  # cases, from which the spending of all is foreseen


def lots_of(ids: Any) -> np.ndarray:
    """A number for each label of an index, or each row of a table of ids, that looks random and is always the same."""
    import pandas as pd

    return pd.util.hash_pandas_object(ids, index=False).to_numpy()


class TotalBudget:
    """Chooses the next test of every case, a step at a time. It reads no value that has not been bought.

    Of cases that look alike, those with the lowest `lots` come first.
    """

    def __init__(self, model: TrainedModel, amount: float, lots: np.ndarray) -> None:
        policy, span, own = model.policy, model.cost_weight_range, model.cost_weight
        if not isinstance(policy, ScoringPolicy) or span is None:
            raise ValueError("total_budget (--total-budget) needs a model of auto or lookahead, which can spend less.")
        if model.terms.has_rounds:
            raise ValueError("total_budget (--total-budget) cannot go with a model that has rounds or a wait_price.")
        if not model.allow_stop:
            raise ValueError("total_budget (--total-budget) cannot go with a model that has allow_stop=False.")
        self._predictor = model.predictor
        self._micro = int(check_number("total_budget", amount) * MICRO + 1e-3)
        self._policy, self._lots, weights = policy, lots, np.geomspace(own or span[0], _BEYOND * span[1], _LEVELS)
        self._levels = [model.rules.under(cost_weight=float(weight)) for weight in (own, *weights[1:])]

    def actions(self, state: State) -> np.ndarray:
        """A test or STOP for each case. One that stops may go on later, when money turns out to be left."""
        rules, left = self._levels[0], self._micro - int(state.micro_spent.sum())
        asking = np.broadcast_to(rules.schema.prices.micro_asking(state.fees_paid), (len(state), rules.stop))
        legal = np.column_stack([state.legal[:, :-1] & (asking <= left), np.ones(len(state), dtype=bool)])
        actions = np.full(len(state), rules.stop)
        own = np.lexsort((self._lots, *state.position.T, *state.observed.T, *state.values.T))  # not the table's order
        if not len(own := own[(legal[:, :-1].any(axis=1) & ~state.done)[own]]):
            return actions
        open_ = state.but(legal=legal)[own]
        level = self._level(open_, left)
        while not rules.buys(wanted := self._asked(open_, level)).any() and level:  # what is left goes to the next best
            level = self._keenest(open_, level)
        buying = np.flatnonzero(rules.buys(wanted))
        prices = asking[own[buying], wanted[buying]]
        if prices.sum() > left:
            by_need = np.lexsort((self._lots[own[buying]], -self._last_levels(open_[buying], level)))
            buying = buying[by_need[prices[by_need].cumsum() <= left]]
        actions[own[buying]] = wanted[buying]
        return actions

    def _asked(self, state: State, level: int) -> np.ndarray:
        return self._policy.legal_scores(state, self._levels[level]).argmax(axis=1)

    def _level(self, state: State, left: int) -> int:
        """The most lavish at which the cases are expected to spend no more than is `left`."""
        if state.micro_left.sum() <= left:
            return 0
        some = state[np.linspace(0, len(state), _IMAGINED, endpoint=False).astype(np.int64)]
        if (drawn := self._policy.imagined(some, np.random.default_rng(0))) is None:
            raise ValueError("total_budget (--total-budget) needs a model that is trained anew with this version.")

        @cache
        def fits(level: int) -> bool:
            rules: Rules = self._levels[level]
            (end,) = deque(play_on(some, rules, drawn[0], Player(self._policy, rules)), maxlen=1)
            return bool((end.micro_spent - some.micro_spent).mean() * len(state) <= left)

        return 0 if fits(0) else bisect_left(range(_LEVELS - 1), True, key=fits)

    def _keenest(self, state: State, below: int) -> int:
        """The thriftiest level `below` one at which some case buys, or else 0."""
        stop = self._levels[0].stop
        return max(
            bisect_left(range(below), True, key=lambda one: bool((self._asked(state, one) == stop).all())) - 1, 0
        )

    def _last_levels(self, state: State, level: int) -> np.ndarray:
        """(B,): the thriftiest level at which each case still buys, which says what its money saves."""
        found, own = np.full(len(state), level), np.arange(len(state))
        while len(own) and (level := level + 1) < _LEVELS:
            own = own[self._asked(state[own], level) < self._levels[0].stop]
            found[own] = level
        return found

    def replay(self, rows: np.ndarray, budget: float, *, unavailable: Sequence[int] = ()) -> Replay:
        """Play encoded rows to their ends, each also under its own `budget`."""
        rules = self._levels[0]
        state = rules.start(rows, np.full(len(rows), rules.schema.prices.budget_range(budget).start), unavailable)
        while len(own := np.flatnonzero(rules.buys(actions := self.actions(state)))):
            state = state.with_rows(own, rules.apply(state[own], actions[own], rows[own]))
        return Replay(state, answer(self._predictor, rules.schema, state), 0.0)
