"""What the tests require, checked on encoded values."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from acqenv.problem.encoding import Feature
from acqenv.problem.prices import Condition, PriceList

COMPARISONS = {"<=": np.less_equal, ">=": np.greater_equal, "<": np.less, ">": np.greater}


class Unjudged(NamedTuple):
    """A test whose worth the records cannot tell, so that it is not on offer."""

    test: str
    where: Condition | None = None  # for the cases that are seen to be so, or else for all


class Gate(NamedTuple):
    """One condition of one test."""

    test: int
    condition: Condition
    features: list[int]
    values: np.ndarray  # the condition's, encoded

    def holds(self, values: np.ndarray, observed: np.ndarray, settled: np.ndarray) -> np.ndarray:
        """(B,) bool. A feature is `settled` once its test is done, with or without a result."""
        if not (relation := self.condition.relation):
            return np.asarray(settled[:, self.features].all(axis=1))
        column = values[:, self.features[0]].astype(np.float32)
        fits = np.isin(column, self.values) if relation == "=" else COMPARISONS[relation](column, self.values[0])
        return observed[:, self.features[0]] & fits


class Gates:
    """All conditions of a price list, and those under which a test is not on offer because it is `unjudged`."""

    def __init__(self, features: Sequence[Feature], prices: PriceList, unjudged: Sequence[Unjudged] = ()) -> None:
        self._prices, places = prices, {feature.name: place for place, feature in enumerate(features)}

        def gate(test: str, condition: Condition) -> Gate:
            own = [places[name] for name in prices.features_of(condition)]
            encoded = features[own[0]].encode(np.array(condition.values, dtype=object))
            return Gate(prices.index[test], condition, own, encoded)

        self.gates = [gate(test.name, condition) for test in prices.tests for condition in test.requires]
        self._closing = [gate(test, where) for test, where in unjudged if where is not None]
        self._never = np.isin(list(prices.index), [test for test, where in unjudged if where is None])

    def closed(self, values: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """(B, n_tests) bool: the tests that are unjudged for cases that have shown these values."""
        tests = np.tile(self._never, (len(values), 1))
        for gate in self._closing:
            tests[:, gate.test] |= gate.holds(values, observed, observed)
        return tests

    def on_offer(self, rows: np.ndarray) -> np.ndarray:
        """(B, n_tests) bool: the tests that apply to whole rows, and are not closed to them."""
        return self.applying(rows) & ~self.closed(rows, ~np.isnan(rows))

    def open(self, values: np.ndarray, observed: np.ndarray, settled: np.ndarray) -> np.ndarray:
        """(B, n_tests) bool: the tests whose conditions all hold, and which would reveal something new."""
        tests = self._prices.any_of(~settled)
        for gate in self.gates:
            tests[:, gate.test] &= gate.holds(values, observed, settled)
        return tests

    def applying(self, rows: np.ndarray, unknown: np.ndarray | None = None) -> np.ndarray:
        """(B, n_tests) bool: the tests that whole rows could get, if all that those require were bought first.

        An `unknown` cell may have any value.
        """
        tests = np.tile([not test.requires for test in self._prices.tests], (len(rows), 1))
        while self.gates:
            settled, before, tests = self.features_in(tests), tests, np.ones_like(tests)
            for gate in self.gates:
                may_hold = unknown is not None and (unknown & settled)[:, gate.features].all(axis=1)
                tests[:, gate.test] &= gate.holds(rows, settled & ~np.isnan(rows), settled) | may_hold
            if (tests == before).all():
                break
        return tests

    def features_in(self, tests: np.ndarray) -> np.ndarray:
        """(B, n_features) bool: the known features, and those of the `tests` (B, n_tests)."""
        return self._prices.known | self._prices.features_in(tests)

    def obtainable(self, rows: np.ndarray, unknown: np.ndarray | None = None) -> np.ndarray:
        """(B, n_features) bool: the features that apply to whole rows, whether or not they have a value."""
        return self.features_in(self.applying(rows, unknown)) if self.gates else np.ones(rows.shape, dtype=bool)
