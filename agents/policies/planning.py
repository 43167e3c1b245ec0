"""Choose the tests of a round together: each by what it adds to those that are already ordered."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from acqenv.episode.rounds import Rounds
from acqenv.episode.rules import Rules
from acqenv.episode.state import State
from acqenv.problem.schema import Schema
from agents.policies.one_step import OneStepGains
from generative.data.noise import SharedNoise
from generative.data.rows import distinct, slices

_DRAWS, _BLIND_DRAWS = 8, 256  # of the open orders' results. Cases that have seen nothing share theirs.
_CHUNK_ROWS = 4096


@dataclass(frozen=True)
class Pace:
    """When a round is closed, if another may follow."""

    haste: float = 1.0  # where money has no weight: as in :meth:`Rounds.is_full`
    patience: float = 1.0  # elsewhere: a test is ordered now if it is worth this share of the best after the results
    copies: Sequence[Sequence[int]] = ()  # pairs of features that repeat each other, which a smoothed model misses

    @property
    def work(self) -> int:
        """About how many times as long a step takes as one with no order open."""
        return _DRAWS // 2

    def gains(self, one_step: OneStepGains, state: State, rules: Rules, schema: Schema) -> np.ndarray:
        """(B, n_tests): what each test adds, less the waiting that it brings. Below 0 where the round is closed."""
        rounds, weight = Rounds(rules.schema, rules.terms), rules.terms.cost_weight
        weights, legal, delays = np.full(len(state), weight), state.legal[:, :-1], rules.schema.prices.delays
        costs, waits = (
            np.broadcast_to(weight * rules.asking_prices(state), legal.shape),
            weight * rules.terms.wait_price,
        )
        is_open, left = np.asarray(state.ordered.any(axis=1)), rounds.left(state)
        # With a round to spare for each test, there is no need to order blind.
        is_closed = is_open & state.legal[:, -1] & (left > 1) & (not waits)
        is_closed &= rounds.is_full(state, self.haste) if not weight else left >= rounds.room(state)
        bonus = one_step.bonus(state, rules, weights, schema)
        gains, later = np.zeros(legal.shape, np.float32), np.zeros(len(state))
        for rows, each in _by_draw(one_step, state, ~is_closed, bonus, schema):
            gains[rows] = each.mean(axis=1)
            margins = np.where(legal[rows, None], each - (costs[rows] + waits * delays)[:, None], 0)
            later[rows] = margins.max(axis=2).clip(0).mean(axis=1)
        if self.copies:
            coming = state.observed | schema.prices.features_in(state.ordered)
            is_known = coming.copy()
            for one, other in self.copies:
                is_known[:, one] |= coming[:, other]
            gains = np.where(schema.prices.any_of(~is_known), gains, -1)
        if rules.schema.gates.gates:  # what a gateway opens needs a round of its own
            gains = np.where(left[:, None] > (delays > 0), one_step.opening(state, rules, weights, gains), gains)
        if waits:  # the first order of a round shares its wait with those that will join it
            worth = np.where(legal & (delays > 0), gains - costs, 0).clip(0)
            shares = np.where(is_open[:, None], 1, worth / (np.linalg.norm(worth, axis=1, keepdims=True) + 1e-12))
            gains = gains - waits * shares * (delays - (state.ordered * delays).max(axis=1, keepdims=True)).clip(0)
        if weight:
            now = np.max(gains - costs, axis=1, where=legal, initial=0)
            is_closed |= is_open & state.legal[:, -1] & (left > 1) & (now < self.patience * later)
        return np.where(is_closed[:, None], -1, gains)


def _by_draw(
    one_step: OneStepGains, state: State, wanted: np.ndarray, bonus: np.ndarray, schema: Schema
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Some of the `wanted` episodes, and their gains (n, n_draws, n_tests) under draws of the open orders' results.

    Every episode has the same random numbers, so its choice does not depend on the others in its batch.
    """
    hidden = schema.prices.features_in(state.ordered) & ~state.observed
    n_draws = np.where(hidden.any(axis=1), np.where(state.observed.any(axis=1), _DRAWS, _BLIND_DRAWS), 1)
    for n in np.unique(n_draws[wanted]).tolist():
        alike = np.flatnonzero(wanted & (n_draws == n))
        keys = np.column_stack([state.values[alike], state.observed[alike], hidden[alike], bonus[alike]])
        firsts, which = distinct(keys)
        for part in slices(len(firsts), _CHUNK_ROWS // n):
            rows = np.repeat(alike[firsts[part]], n)
            values, observed = state.values[rows], state.observed[rows]
            if n > 1:
                drawn = one_step.model.sample_missing(values, observed, noise := SharedNoise(n))[0]
                observed = observed | (hidden[rows] & (noise.random(values.shape) < one_step.model.presence))
                values = np.where(observed, drawn, 0).astype(np.float32)
            each = one_step.given(values, observed, bonus[rows], schema).reshape(len(rows) // n, n, -1)
            members = np.flatnonzero((which >= part.start) & (which < part.start + len(each)))
            for some in slices(len(members), _CHUNK_ROWS // n):
                yield alike[members[some]], each[which[members[some]] - part.start]
