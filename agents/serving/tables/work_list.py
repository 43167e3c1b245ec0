"""Where each row of a work list stands: what it has bought, what that cost, and what it needs next."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from acqenv.episode.replay import Player, play_on
from acqenv.episode.state import State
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

    def standing(self, budget: float, unavailable: Sequence[int]) -> Standing:
        """Each row is played from its start, so a list that is followed day by day orders what a live case would."""
        caps = np.full(len(self._values), self._model.schema.prices.budget_range(budget).start)
        start = self._rules.start(np.where(self._in_hand, self._values, np.nan), caps, unavailable, in_hand=True)
        state, actions, unexplained = self._follow(start, self._bought)
        if (strayed := unexplained.sum(axis=1) > 0).any():
            again = self._follow(self._buy_all(start, self._bought & strayed[:, None]), np.zeros_like(unexplained))
            state, actions = (
                state.with_rows(np.flatnonzero(strayed), again[0][strayed]),
                np.where(strayed, again[1], actions),
            )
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

    def _buy_all(self, state: State, cells: np.ndarray) -> State:
        """Pay for these cells, whatever the budget. Of tests that overlap, take the fullest for its price."""
        prices, cells = self._model.schema.prices, cells.copy()
        sizes, n_sellers = prices.reveals.sum(axis=1), prices.reveals.sum(axis=0)
        while len(rows := np.flatnonzero(cells.any(axis=1))):
            hardest = np.where(cells[rows], n_sellers, np.inf).argmin(axis=1)  # the cell that the fewest tests give
            counts = cells[rows].astype(np.float32) @ prices.reveals.T * prices.reveals.T[hardest]
            actions = (counts * counts / sizes / (prices.micro_prices + 1)).argmax(axis=1)
            state = state.with_rows(rows, self._rules.apply(state[rows], actions, self._values[rows]))
            cells[rows] &= ~prices.reveals[actions]
        return state
