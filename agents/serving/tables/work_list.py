"""Where each row of a work list stands: what it has bought, what that cost, and what it needs next."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from acqenv.episode.replay import Player
from acqenv.episode.state import State
from agents.serving.exploring import further_tests
from agents.serving.model import TrainedModel
from agents.serving.total_budget import TotalBudget


class Standing(NamedTuple):
    """The rows, as live cases that have been told their filled cells."""

    state: State
    wanted: np.ndarray  # (n, n_tests) bool: each row's next test, or those of its round that are still to come
    strayed: np.ndarray  # whether the row has results that the policy would not have asked for


class WorkList:
    """`values` are encoded rows, `filled` the cells whose tests were done, and `free` the features that came free."""

    def __init__(self, model: TrainedModel, values: np.ndarray, filled: np.ndarray, free: np.ndarray) -> None:
        self._model, self._rules = model, model.rules.under(missing="charge")
        self._prices = prices = model.schema.prices
        self._values, self._in_hand = values, (prices.known | free) & ~np.isnan(values)
        self._bought = filled & ~self._in_hand & ~prices.known

    def standing(self, budget: float, unavailable: Sequence[int], turns: np.ndarray) -> Standing:
        """Each row is played from its start, so a list that is followed day by day orders what a live case would.

        `turns` are those of further tests.
        """
        start = self._start(budget, unavailable)
        state, wanted, unexplained = self._follow(start, self._bought)
        strayed, goes_on = unexplained.sum(axis=1) > 0, turns.any(axis=1) & ~wanted.any(axis=1)
        state = self._rules.pay_for(state, unexplained & np.c_[goes_on], self._values)
        if len(anew := np.flatnonzero(strayed & ~goes_on)):
            paid = self._rules.pay_for(start, self._bought & strayed[:, None], self._values)
            if self._rules.rounds:  # the rounds that it has had still count
                paid = self._rules.rounds.settled(paid.but(n_rounds=state.n_rounds, waited=state.waited), paid.done)
            again = self._follow(paid, np.zeros_like(unexplained))
            state, wanted[anew] = state.with_rows(anew, again[0][anew]), again[1][anew]
        further = self._tests(further_tests(state, self._rules, turns, unavailable))
        wanted |= further & ~wanted.any(axis=1, keepdims=True)
        return Standing(state.but(done=wanted.sum(axis=1) == 0), wanted, strayed)

    def sharing(self, shared: TotalBudget, budget: float, unavailable: Sequence[int]) -> Standing:
        """The same, where all the rows share a budget."""
        state = self._rules.pay_for(self._start(budget, unavailable), self._bought, self._values)
        wanted = self._tests(shared.actions(state))
        return Standing(state.but(done=wanted.sum(axis=1) == 0), wanted, np.ones(len(state), dtype=bool))

    def _start(self, budget: float, unavailable: Sequence[int]) -> State:
        caps = np.full(len(self._values), self._prices.budget_range(budget).start)
        return self._rules.start(np.where(self._in_hand, self._values, np.nan), caps, unavailable, in_hand=True)

    def _tests(self, actions: np.ndarray) -> np.ndarray:
        return actions[:, None] == np.arange(self._rules.stop)

    def _follow(self, state: State, unexplained: np.ndarray) -> tuple[State, np.ndarray, np.ndarray]:
        """Answer the policy until it waits for a test that was not done. A panel was if a new cell is filled."""
        rules, rounds, player = self._rules, self._rules.rounds, Player(self._model.policy, self._rules)
        wanted, unexplained = np.zeros((len(state), rules.stop), dtype=bool), unexplained.copy()
        while not state.done.all():
            tests = self._tests(actions := player(state))
            if rounds:  # an order brings nothing, and STOP brings the results of all that are open
                tests = tests & (self._prices.delays == 0) | state.ordered & ~rules.buys(actions)[:, None]
            lacking = tests & ~self._prices.any_of(unexplained) & ~state.done[:, None]
            wanted, is_waiting = wanted | lacking, lacking.any(axis=1)
            unexplained &= ~self._prices.features_in(tests)
            after = rules.apply(state, np.where(is_waiting, rules.stop, actions), self._values)
            if rounds and len(own := np.flatnonzero(is_waiting)):  # only the results that are there count
                told = rounds.received(state[own], (tests & ~lacking)[own], self._values[own])
                after = after.with_rows(own, rounds.withdrawn(told))
            state = after
        return state, wanted, unexplained
