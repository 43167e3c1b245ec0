"""What requirements and overlapping panels mean for a policy that scores one test at a time."""

from __future__ import annotations

from itertools import groupby

import numpy as np

from acqenv.episode.rules import Rules
from acqenv.episode.state import State
from acqenv.problem.prices import MICRO


def with_what_they_open(
    state: State, rules: Rules, gains: np.ndarray, cost_weights: np.ndarray, presence: np.ndarray
) -> np.ndarray:
    """`gains` (B, n_tests), with each gateway credited for the best test behind it, less what the way there costs.

    `presence` is the share of training rows that have each feature. For a question behind skip logic it stands for the
    chance that the question applies, so it no longer counts once the question is known to apply.
    """
    schema, prices, values, observed = rules.schema, rules.schema.prices, state.values, state.observed
    settled, left = observed | prices.known, state.micro_left / MICRO * (1 + 1e-9)
    asking = np.broadcast_to(rules.asking_prices(state), gains.shape)
    gains, credits, onward = gains.copy(), np.zeros_like(gains), np.zeros(gains.shape)
    by_test = {test: list(gates) for test, gates in groupby(schema.gates.gates, lambda gate: gate.test)}
    for test in sorted(by_test, key=lambda test: -prices.depths[test]):
        is_follow_up = any(gate.condition.relation for gate in by_test[test])
        chance = max(float(presence[prices.reveals[test]].mean()), 1e-3) if is_follow_up else 1.0
        gains[:, test] /= chance
        ways, bill = [], asking[:, test].copy()
        is_waiting = ~state.legal[:, test] & (state.position[:, test] == 0)
        for gate in by_test[test]:
            unmet, openers = ~gate.holds(values, observed, settled), prices.openers(gate.condition)
            is_waiting &= ~(unmet & settled[:, gate.features].all(axis=1))
            if openers:
                ways.append((openers, price := unmet * asking[:, openers].min(axis=1), unmet))
                bill += price
        for openers, price, unmet in ways:
            credit = chance * (gains[:, test] + credits[:, test] - cost_weights * (bill - price))
            for opener in openers:
                further = bill - price + onward[:, test]
                is_better = is_waiting & unmet & (asking[:, opener] + further <= left) & (credit > credits[:, opener])
                credits[is_better, opener], onward[is_better, opener] = credit[is_better], further[is_better]
    return gains + credits


def undercut(state: State, rules: Rules) -> np.ndarray:
    """(B, n_tests) bool: the tests whose new features can all be had for less from other legal tests."""
    prices, asking = rules.schema.prices, np.where(state.legal[:, :-1], rules.asking_prices(state), np.inf)
    found = np.zeros(asking.shape, dtype=bool)
    for test in prices.overlapping:
        own, new = prices.reveals[test], ~state.observed[:, prices.reveals[test]]
        rivals = [other for other in prices.overlapping if other != test and prices.reveals[other, own].any()]
        offers = np.where(prices.reveals[rivals][:, own], asking[:, rivals, None], np.inf)  # (B, rivals, features)
        piecemeal = np.where(new, offers.min(axis=1), 0).sum(axis=1)
        at_once = np.where(new[:, None], offers, 0).max(axis=2).min(axis=1)
        found[:, test] = np.minimum(piecemeal, at_once) < asking[:, test] * (1 - 1e-9)
    return found & np.isfinite(asking)
