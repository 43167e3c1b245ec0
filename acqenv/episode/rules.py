"""The rules of an episode, written once over a batch: buying, prices, legality and the end."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from acqenv.checks import check_choice
from acqenv.episode.rounds import Rounds
from acqenv.episode.state import State
from acqenv.layout import Layout
from acqenv.problem.prices import MICRO, PriceList
from acqenv.problem.schema import Schema
from acqenv.problem.terms import Terms


@dataclass(frozen=True)
class Rules:
    """Moves a batch of episodes forward. `rows` is always (B, n_features), with NaN where a row has no value.

    `illegal` is as in :class:`acqenv.AcquisitionEnv`. Each episode's own budget is in its state. `trained_prices` are
    those that the policy learned with, if they have changed since.
    """

    schema: Schema
    terms: Terms = field(default_factory=Terms)
    illegal: str = "stop"
    trained_prices: PriceList | None = None

    def __post_init__(self) -> None:
        check_choice("illegal", self.illegal, ("stop", "random", "raise"))

    def under(self, **changes: Any) -> Rules:
        """The same rules, with some terms changed."""
        return replace(self, terms=self.terms.but(**changes))

    @cached_property
    def stop(self) -> int:
        """The STOP action."""
        return len(self.schema.prices.tests)

    @cached_property
    def rounds(self) -> Rounds | None:
        """The rules of rounds, if the terms have any."""
        return Rounds(self.schema, self.terms) if self.terms.has_rounds else None

    @cached_property
    def without_rounds(self) -> Rules:
        """The same rules, with every result coming at once."""
        return replace(self, terms=self.terms.without_rounds) if self.rounds else self

    @cached_property
    def layout(self) -> Layout:
        """That of the schema, with the actions that these terms have."""
        layout = self.schema.layout
        return replace(layout, n_answers=self.schema.target.n_classes) if self.terms.answers else layout

    @property
    def observation_size(self) -> int:
        """The length of an observation."""
        return self.layout.size_with_rounds if self.rounds else self.layout.size

    @cached_property
    def _menu(self) -> _Menu:
        return _menu_of(self.schema.prices)

    def start(
        self,
        rows: np.ndarray,
        micro_budgets: np.ndarray,
        unavailable: Sequence[int] = (),
        *,
        uniform: Callable[[tuple[int, int]], np.ndarray] | None = None,
        in_hand: bool = False,
    ) -> State:
        """Open one episode per row, with its known features observed. The `unavailable` tests are not on offer.

        `uniform` draws the outages, as ``rng.random`` does. With `in_hand`, every value in `rows` is seen for free.
        """
        prices, n, present = self.schema.prices, len(rows), ~np.isnan(rows)
        observed = present if in_hand else present & prices.known
        values, fees_paid = np.where(observed, rows, np.float32(0)), np.zeros((n, len(prices.fee_groups)), dtype=bool)
        offered, tried = np.ones((n, self.stop), dtype=bool), np.zeros((n, self.stop), dtype=bool)
        if unavailable:
            offered[:, unavailable] = False
        if self.terms.outages and uniform is not None:
            # A live case learns of an outage beforehand, or by asking in vain. Half of the episodes show it each way.
            draws = uniform((n, self.stop + 1))
            offered &= draws[:, :-1] >= self.terms.outages
            tried = (draws[:, :-1] < self.terms.outages) & (draws[:, -1:] < 0.5)
        for gate in self.schema.gates.gates:  # or a test that cannot be had would look like one that is only waiting
            tried[:, gate.test] |= ~offered[:, gate.test]
        if in_hand:
            tried |= ~prices.any_of(~present)
            offered &= ~tried
        elif self.terms.missing == "unavailable":
            offered &= prices.any_of(present)
        position = tried * tried.cumsum(axis=1, dtype=np.int32) if tried.any() else np.zeros(tried.shape, np.int32)
        legal, settled = offered & (prices.micro_asking(fees_paid) <= micro_budgets[:, None]), observed | prices.known
        if prices.has_rules:
            legal &= self.schema.gates.open(values, observed, settled)
        elif not self.rounds:
            offered = settled = np.empty((n, 0), dtype=bool)
        if self.schema.unjudged:
            legal &= ~self.schema.gates.closed(values, observed)
        state = State(
            values=values,
            observed=observed,
            position=position,
            fees_paid=fees_paid,
            legal=self._with_stop(legal),
            micro_spent=np.zeros(n, dtype=np.int64),
            micro_budget=np.array(micro_budgets, dtype=np.int64),
            n_attempted=tried.sum(axis=1, dtype=np.int32),
            n_purchases=np.zeros(n, dtype=np.int32),
            done=np.zeros(n, dtype=bool),
            offered=offered,
            settled=settled,
        )
        if self.terms.answers:
            return state.but(answer=np.full(n, -1))
        return self.rounds.start(state) if self.rounds else state

    def buys(self, actions: np.ndarray) -> np.ndarray:
        """(B,) bool: the actions that are tests."""
        return actions < self.stop

    def apply(self, state: State, actions: np.ndarray, rows: np.ndarray) -> State:
        """Carry out legal actions. An episode ends at STOP, or when no legal test is left.

        Where answers are actions, only an answer ends it.
        """
        if self.rounds:
            return self.rounds.apply(state, actions, rows)
        if not self.terms.answers:
            return self._bought(state, actions, rows)
        answer = np.where(state.done, state.answer, np.maximum(actions - self.stop, -1))
        return self._bought(state, np.minimum(actions, self.stop), rows).but(answer=answer, done=answer >= 0)

    def apply_at_once(self, state: State, actions: np.ndarray, rows: np.ndarray) -> State:
        """:meth:`apply`, for tests that are done outside any round."""
        return self.rounds.apply(state, actions, rows, waits=False) if self.rounds else self.apply(state, actions, rows)

    def _bought(self, state: State, actions: np.ndarray, rows: np.ndarray) -> State:
        prices, menu, fees_paid = self.schema.prices, self._menu, state.fees_paid
        results = menu.reveals.take(actions, 0)
        results &= rows == rows  # not NaN
        paid = actions
        if self.terms.missing != "charge":
            paid = np.where((results > state.observed) @ menu.all_features, actions, self.stop)
        micro_spent = state.micro_spent + menu.prices[paid]
        if prices.fee_groups:
            due = menu.fee_groups.take(paid, 0) > fees_paid
            micro_spent, fees_paid = micro_spent + due @ prices.micro_fees, fees_paid | due
        values, position = state.values.copy(), state.position.copy()
        n_attempted = state.n_attempted + menu.counts[actions]
        np.copyto(values, rows, where=results)
        np.copyto(position, n_attempted[:, None], where=menu.tries.take(actions, 0))
        legal, left = menu.leaves.take(actions, 0), state.micro_budget - micro_spent
        observed, offered, settled = state.observed | results, state.offered, state.settled
        if prices.has_rules:
            offered, settled = offered & legal[:, :-1], settled | menu.reveals.take(paid, 0)
            if self.terms.missing == "unavailable":
                offered &= prices.any_of((rows == rows) > observed)
            legal[:, :-1] = offered & self.schema.gates.open(values, observed, settled)
        else:  # paying a fee lowers a price by no more than it lowers the budget left, so illegal stays illegal
            legal &= state.legal
        if self.schema.unjudged:
            legal[:, :-1] &= ~self.schema.gates.closed(values, observed)
        if np.count_nonzero(left < menu.dearest):
            legal[:, :-1] &= prices.micro_asking(fees_paid) <= left[:, None]
        done = ~(legal @ menu.all_actions)
        legal[:, -1] = self.terms.allow_stop or done  # a mask is never empty
        return State(
            values=values,
            observed=observed,
            position=position,
            fees_paid=fees_paid,
            legal=legal,
            micro_spent=micro_spent,
            micro_budget=state.micro_budget,
            n_attempted=n_attempted,
            n_purchases=state.n_purchases + menu.counts[paid],
            done=done,
            offered=offered,
            settled=settled,
        )

    def pay_for(self, state: State, cells: np.ndarray, rows: np.ndarray) -> State:
        """Buy these cells, legal or not. Of tests that overlap, take the fullest for its price."""
        prices, cells = self.schema.prices, cells.copy()
        sizes, n_sellers = prices.reveals.sum(axis=1), prices.reveals.sum(axis=0)
        while len(own := np.flatnonzero(cells.any(axis=1))):
            hardest = np.where(cells[own], n_sellers, np.inf).argmin(axis=1)  # the cell that the fewest tests give
            counts = cells[own].astype(np.float32) @ prices.reveals.T * prices.reveals.T[hardest]
            actions = (counts * counts / sizes / (prices.micro_prices + 1)).argmax(axis=1)
            state = state.with_rows(own, self.apply_at_once(state[own], actions, rows[own]))
            cells[own] &= ~prices.reveals[actions]
        return state

    def observe(self, state: State) -> np.ndarray:
        """(B, observation_size): fresh observations."""
        seen = (state.values, state.observed, state.attempted, state.fees_paid, state.legal)
        plain = self.schema.layout.build(*seen, self.share_left(state))
        return np.hstack([plain, self.rounds.observe(state)], dtype=np.float32) if self.rounds else plain

    def outlay(self, state: State) -> np.ndarray:
        """(B,): the bill, and the price of the time waited."""
        return state.spent + self.terms.wait_price * state.waited

    def total_cost(self, state: State, predictions: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """(B,), with error costs: the :meth:`outlay`, and what the answer or the referral costs."""
        return self.outlay(state) - self.schema.objective(state.values).merit(predictions, targets)

    def share_left(self, state: State) -> np.ndarray:
        """(B,): the budget left, as a share of the total price that the policy learned with.

        At new prices a budget counts as many typical tests as it now buys. One that buys everything still does.
        """
        left, old = state.micro_left, self.trained_prices
        if old is None:
            return left / self._menu.total
        was, now = (prices.micro_unspent(state.attempted, state.fees_paid) for prices in (old, self.schema.prices))
        return np.where(left >= now, was, np.minimum(left / self.inflation, was)) / old.micro_total

    @cached_property
    def inflation(self) -> float:
        """How many times as much a typical test costs as in training."""
        return self.schema.prices.typical / (self.trained_prices or self.schema.prices).typical

    def asking_prices(self, state: State) -> np.ndarray:
        """What each test would cost now, in the user's units. Broadcasts to (B, n_tests)."""
        return self.schema.prices.micro_asking(state.fees_paid) / MICRO

    def state_of(self, observations: np.ndarray) -> State:
        """Undo :meth:`observe` at the current prices, as far as it can be: the order of the tests is lost."""
        prices, parts = self.schema.prices, self.schema.layout.split(observations)
        values, observed = self.schema.layout.features(observations)
        attempted, fees_paid, legal = parts.attempted > 0, parts.fees_paid > 0, parts.legal > 0
        paid = attempted if self.terms.missing == "charge" else attempted & prices.any_of(observed)
        waiting = {}
        if self.rounds:
            ordered, share = self.schema.layout.rounds(observations)
            n_rounds = ((1 - share) * (self.terms.rounds or 0)).round().astype(np.int32)
            waiting = {"ordered": ordered > 0, "fees_final": fees_paid, "n_rounds": n_rounds, "waited": 0.0 * share}
            paid = paid | waiting["ordered"]
        spent = paid @ prices.micro_prices + fees_paid @ prices.micro_fees
        left = parts.budget_left[:, 0].astype(np.float64) * prices.micro_total * (1 + 1e-6)  # single precision errs
        return State(
            values=values,
            observed=observed,
            position=attempted * attempted.cumsum(axis=1, dtype=np.int32),
            fees_paid=fees_paid,
            legal=legal,
            micro_spent=spent,
            micro_budget=np.minimum(spent + left.astype(np.int64), prices.micro_total),
            n_attempted=attempted.sum(axis=1, dtype=np.int32),
            n_purchases=paid.sum(axis=1, dtype=np.int32),
            done=np.zeros(len(values), dtype=bool),
            offered=~attempted,
            settled=observed | prices.known,
            **waiting,
        )

    def n_acquired(self, state: State) -> np.ndarray:
        """(B,): features whose values were obtained by buying, so neither known nor failed ones."""
        return (state.observed & ~self.schema.prices.known).sum(axis=1)

    def _with_stop(self, offered: np.ndarray) -> np.ndarray:
        # Even without allow_stop, STOP is legal when nothing else is: a mask is never empty.
        return np.concatenate([offered, self.terms.allow_stop | ~offered.any(axis=1, keepdims=True)], axis=1)


class _Menu:
    """Tables with a row per action, STOP included, so that a step is a few look-ups."""

    def __init__(self, prices: PriceList) -> None:
        def with_stop(table: np.ndarray) -> np.ndarray:
            return np.concatenate([table, np.zeros_like(table[:1])])

        own = np.eye(len(prices.tests), dtype=bool)
        self.tries, self.reveals = with_stop(own), with_stop(prices.reveals)
        self.leaves = np.pad(~own, (0, 1))  # the tests still on offer afterwards; STOP's column is False
        self.prices, self.fee_groups = with_stop(prices.micro_prices), with_stop(prices.in_group)
        self.counts = with_stop(np.ones(len(own), dtype=np.int32))
        # Beside an array, an array of one number is faster than a Python number.
        self.dearest = np.array([prices.micro_first.max()])
        self.total = np.array([float(prices.micro_total)])
        # A product with these is `any` along a row, and three times faster.
        self.all_features, self.all_actions = np.ones(len(prices.features), bool), np.ones(len(own) + 1, bool)


_menu_of = lru_cache(maxsize=8)(_Menu)
