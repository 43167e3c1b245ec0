"""The rules where results come in rounds: an action orders a test, and STOP sends the open orders."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from acqenv.episode.state import State
from acqenv.problem.schema import Schema
from acqenv.problem.terms import Terms


@dataclass(frozen=True, eq=False)
class Rounds:
    """Moves a batch of episodes forward, as :class:`Rules` does. `tests` are always (B, n_tests) bool."""

    schema: Schema
    terms: Terms

    def start(self, state: State) -> State:
        """New episodes, with no order open and no round sent."""
        counts: dict[str, np.ndarray] = {"n_rounds": np.zeros(len(state), np.int32), "waited": np.zeros(len(state))}
        return state.but(ordered=np.zeros_like(state.offered), fees_final=state.fees_paid, **counts)

    def apply(self, state: State, actions: np.ndarray, rows: np.ndarray, *, waits: bool = True) -> State:
        """Carry out legal actions. Unless it `waits`, a test answers at once whatever its delay."""
        tests = actions[:, None] == np.arange(state.ordered.shape[1])
        sent = state.ordered & ~tests.any(axis=1, keepdims=True)
        ended = state.done | ~(tests | sent).any(axis=1)
        arriving = sent | (tests & (self.schema.prices.delays == 0) if waits else tests)
        return self.settled(self.counted(self.received(self.with_orders(state, tests), arriving, rows), sent), ended)

    def with_orders(self, state: State, tests: np.ndarray) -> State:
        """After ordering at most one test each. Its price is taken from the budget now."""
        prices, n_attempted = self.schema.prices, state.n_attempted + tests.any(axis=1)
        return state.but(
            ordered=state.ordered | tests,
            offered=state.offered & ~tests,
            position=np.where(tests, n_attempted[:, None], state.position),
            n_attempted=n_attempted,
            n_purchases=state.n_purchases + tests.any(axis=1),
            micro_spent=state.micro_spent + prices.micro_bill(tests, state.fees_paid),
            fees_paid=state.fees_paid | tests @ prices.in_group,
        )

    def received(self, state: State, tests: np.ndarray, rows: np.ndarray) -> State:
        """After the results of some open orders. Unless failures are charged, a test with none is refunded."""
        if not tests.any():
            return state
        prices, ordered, offered = self.schema.prices, state.ordered & ~tests, state.offered
        results = prices.features_in(tests) & ~np.isnan(rows)
        paid = tests if self.terms.missing == "charge" else tests & prices.any_of(results > state.observed)
        refund = self.micro_open(state) - prices.micro_bill(ordered | paid, state.fees_final)
        fees_final, observed = state.fees_final | paid @ prices.in_group, state.observed | results
        if self.terms.missing == "unavailable":
            offered = offered & prices.any_of(~np.isnan(rows) > observed)
        return state.but(
            values=np.where(results, rows, state.values).astype(np.float32),
            observed=observed,
            settled=state.settled | prices.features_in(paid),
            offered=offered,
            ordered=ordered,
            micro_spent=state.micro_spent - refund,
            n_purchases=state.n_purchases - (tests > paid).sum(axis=1, dtype=np.int32),
            fees_final=fees_final,
            fees_paid=fees_final | ordered @ prices.in_group,
        )

    def withdrawn(self, state: State) -> State:
        """Episodes that end here, as if their open orders had never been placed."""
        n_open = state.ordered.sum(axis=1, dtype=np.int32)
        state = state.but(
            position=state.position * ~state.ordered,
            n_attempted=state.n_attempted - n_open,
            n_purchases=state.n_purchases - n_open,
            micro_spent=state.micro_spent - self.micro_open(state),
            fees_paid=state.fees_final,
            ordered=np.zeros_like(state.ordered),
        )
        return self.settled(state, np.ones(len(state), dtype=bool))

    def counted(self, state: State, tests: np.ndarray) -> State:
        """After waiting for these tests. A round lasts as long as its slowest."""
        lengths = (tests * self.schema.prices.delays).max(axis=1)
        return state.but(n_rounds=state.n_rounds + (lengths > 0), waited=state.waited + lengths)

    def settled(self, state: State, ended: np.ndarray) -> State:
        """With the legal actions worked out anew. An episode also ends once no order is open and no test is legal."""
        prices, gates, left = self.schema.prices, self.schema.gates, self.left(state)
        legal = state.offered & (prices.micro_asking(state.fees_paid) <= state.micro_left[:, None]) & ~ended[:, None]
        legal &= (left > 0)[:, None] | (prices.delays == 0)
        if prices.has_rules:
            legal &= gates.open(state.values, state.observed, state.settled)
            legal &= prices.any_of(~(state.settled | prices.features_in(state.ordered)))
        if self.schema.unjudged:
            legal &= ~gates.closed(state.values, state.observed)
        is_open, is_stuck = state.ordered.any(axis=1), ~legal.any(axis=1)
        may_stop = self.terms.allow_stop | is_stuck | (is_open & (left > 1))
        return state.but(legal=np.column_stack([legal, may_stop]), done=is_stuck & ~is_open)

    def left(self, state: State) -> np.ndarray:
        """(B,): the rounds that may still be sent; infinity with no cap."""
        return (self.terms.rounds or np.inf) - state.n_rounds

    def micro_open(self, state: State) -> np.ndarray:
        """(B,): the part of the bill that is for open orders."""
        return self.schema.prices.micro_bill(state.ordered, state.fees_final)

    def room(self, state: State) -> np.ndarray:
        """(B,): the most tests with a delay that the budget still allows, with the open orders among them."""
        prices = self.schema.prices
        each = np.where(state.offered & (prices.delays > 0), prices.micro_prices, np.inf)
        return state.ordered.sum(axis=1) + (np.sort(each).cumsum(axis=1) <= state.micro_left[:, None]).sum(axis=1)

    def is_full(self, state: State, haste: float = 1.0) -> np.ndarray:
        """(B,) bool: whether the open round has its share of the tests that there is :meth:`room` for.

        At a `haste` of 1 the shares are even, and the larger it is, the more go into the early rounds.
        """
        room, left = self.room(state), np.maximum(self.left(state), 1)
        share = np.minimum(np.ceil(room / left ** (1 / haste) - 0.3), room - left + 1)
        return state.ordered.sum(axis=1) >= np.maximum(np.maximum(share, np.ceil(room / left)), 1)

    def observe(self, state: State) -> np.ndarray:
        """What rounds add to an observation."""
        return np.column_stack([state.ordered, 1 - state.n_rounds / (self.terms.rounds or np.inf)])
