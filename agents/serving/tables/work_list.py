"""Where each row of a work list stands: what it has bought, what that cost, and what it needs next."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from acqenv.episode.replay import Player, play_on
from acqenv.episode.state import State
from agents.serving.exploring import further_tests
from agents.serving.model import TrainedModel


class Standing(NamedTuple):
    """The rows, as live cases that have been told their filled cells."""

    state: State
    actions: np.ndarray  # each row's next test, or STOP
    strayed: np.ndarray  # whether the row has results that the policy would not have asked for


class WorkList:
    """`values` are encoded rows, `filled` the cells whose tests were done, and `free` the features that came free."""

    def __init__(self, model: TrainedModel, values: np.ndarray, filled: np.ndarray, free: np.ndarray) -> None:
        self._model, self._rules = model, model.rules.under(missing="charge")
        prices = model.schema.prices
        self._values, self._reveals = values, np.pad(prices.reveals, ((0, 1), (0, 0)))
        self._in_hand = (prices.known | free) & ~np.isnan(values)
        self._bought = filled & ~self._in_hand & ~prices.known

    def standing(self, budget: float, unavailable: Sequence[int], turns: np.ndarray) -> Standing:
        """Each row is played from its start, so a list that is followed day by day orders what a live case would.

        `turns` are those of further tests.
        """
        caps = np.full(len(self._values), self._model.schema.prices.budget_range(budget).start)
        start = self._rules.start(np.where(self._in_hand, self._values, np.nan), caps, unavailable, in_hand=True)
        state, actions, unexplained = self._follow(start, self._bought)
        strayed, goes_on = unexplained.sum(axis=1) > 0, turns.any(axis=1) & (actions == self._rules.stop)
        state = self._rules.pay_for(state, unexplained & goes_on[:, None], self._values)
        if (anew := strayed & ~goes_on).any():
            paid = self._rules.pay_for(start, self._bought & anew[:, None], self._values)
            again = self._follow(paid, np.zeros_like(unexplained))
            state, actions = (
                state.with_rows(np.flatnonzero(anew), again[0][anew]),
                np.where(anew, again[1], actions),
            )
        actions = np.where(actions == self._rules.stop, further_tests(state, self._rules, turns, unavailable), actions)
        return Standing(state.but(done=actions == self._rules.stop), actions, strayed)

    def _follow(self, state: State, unexplained: np.ndarray) -> tuple[State, np.ndarray, np.ndarray]:
        """Answer the policy until it asks for a test that was not done. A panel was if a new cell is filled."""
        rules, player = self._rules, Player(self._model.policy, self._rules)
        waiting, unexplained = np.full(len(state), rules.stop), unexplained.copy()

        def if_done(now: State) -> np.ndarray:
            actions = player(now)
            is_open = rules.buys(actions) & ~(self._reveals[actions] & unexplained).any(axis=1)
            waiting[is_open], actions[is_open] = actions[is_open], rules.stop
            unexplained[self._reveals[actions]] = False
            return actions

        *_, last = play_on(state, rules, self._values, if_done)
        return last, waiting, unexplained
