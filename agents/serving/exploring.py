"""Further tests for a random share of the cases, so that a policy's own logs can train its successor."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from acqenv.checks import check_number
from acqenv.episode.rules import Rules
from acqenv.episode.state import State

CAVEAT = "it got further tests at random"


def own_stream(seed: int | None, *keys: int) -> np.random.Generator:
    """Random numbers that do not repeat those of ``default_rng(seed)``, by which a user may have drawn the rows."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(int.from_bytes(b"explore"), *keys)))


def check_alone(explore: float, total_budget: float | None) -> None:
    """Raise if both are asked for."""
    if explore and total_budget is not None:
        raise ValueError("explore cannot go with total_budget, which spends nothing on tests that save nothing.")


def draw_turns(n: int, n_tests: int, share: float, rng: np.random.Generator) -> np.ndarray:
    """(n, n_tests): for a `share` of the cases a random order, as each test's turn from 1 on. For the others, 0."""
    turns = np.zeros((n, n_tests), dtype=np.int32)
    chosen = np.flatnonzero(rng.random(n) < check_number("explore", share, high=1))
    turns[chosen] = rng.permuted(np.tile(np.arange(1, n_tests + 1), (len(chosen), 1)), axis=1)
    return turns


def further_tests(state: State, rules: Rules, turns: np.ndarray, unavailable: Sequence[int] = ()) -> np.ndarray:
    """Once the policy has stopped: the first test in each case's turns that it can still get, or else STOP.

    The budget and what a test requires still hold. A test that the records could not judge is on offer here.
    """
    prices = rules.schema.prices
    able = (turns > 0) & ~state.attempted & (prices.micro_asking(state.fees_paid) <= state.micro_left[:, None])
    able[:, list(unavailable)] = False
    if prices.has_rules:
        able &= rules.schema.gates.open(state.values, state.observed, state.settled)
    return np.where(able.any(axis=1), np.where(able, turns, turns.max() + 1).argmin(axis=1), rules.stop)


def explored(state: State, rules: Rules, rows: np.ndarray, turns: np.ndarray, unavailable: Sequence[int] = ()) -> State:
    """Finished episodes, after their further tests."""
    own = np.flatnonzero(turns.any(axis=1))
    if not len(own):
        return state
    now, rows, turns = state[own], rows[own], turns[own]
    if rules.terms.missing == "unavailable":
        turns = turns * rules.schema.prices.any_of(~np.isnan(rows))
    while rules.buys(actions := further_tests(now, rules, turns, unavailable)).any():
        now = rules.apply_at_once(now, actions, rows)
    return state.with_rows(own, now)
