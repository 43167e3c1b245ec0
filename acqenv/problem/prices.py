"""What can be bought and what it costs. Money is counted in integer micro-units, so sums are exact."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from acqenv.checks import check_number, listing, suggest
from acqenv.problem.names import Names

MICRO = 1_000_000
_MAX_PRICE = 1e9  # thousands of such prices still add up within int64
_FIELDS = ("price", "test", "fee_group", "fee")

Budget = float | tuple[float, float] | None


@dataclass(frozen=True)
class Test:
    """What one action buys: one feature, or a panel of several."""

    __test__ = False  # not a pytest class

    name: str
    features: tuple[str, ...]
    price: float
    fee_group: str | None = None
    fee: float = 0.0


@dataclass(frozen=True)
class PriceList:
    """The tests on offer, in action order. A feature that is in no test is known from the start."""

    features: tuple[str, ...]
    tests: tuple[Test, ...]

    @classmethod
    def parse(cls, prices: Any, features: Sequence[str], *, ignore: Sequence[str] = ()) -> PriceList:
        """Build from `prices` as :meth:`Task.from_frame` takes it. Entries for columns in `ignore` are skipped."""
        if prices is None:
            prices = dict.fromkeys(features, 1)
        columns, entries = Names([*features, *ignore]), {}
        for written, entry in _entries(prices):
            if (name := columns.find(written)) is None:
                raise ValueError(
                    f"The price list names {written!r}, which matches no feature.{suggest(written, features)}"
                )
            if name in entries:
                raise ValueError(f"The price list names {name!r} twice.")
            entries[name] = entry
        if unpriced := [name for name in features if name not in entries]:
            raise ValueError(
                f"The price list leaves out {listing(unpriced)}. "
                "Give each feature a price (0 if it is known from the start), or drop it."
            )
        return cls(tuple(features), _gather({name: _single(name, entries[name]) for name in features}))

    @cached_property
    def known(self) -> np.ndarray:
        """(n_features,) bool: observed from the start at no charge."""
        return self.test_of_feature < 0

    @cached_property
    def test_of_feature(self) -> np.ndarray:
        """(n_features,): the test that reveals each feature, or -1."""
        owner = {feature: index for index, test in enumerate(self.tests) for feature in test.features}
        return np.array([owner.get(feature, -1) for feature in self.features])

    @cached_property
    def fee_groups(self) -> tuple[str, ...]:
        """The names of the shared fees."""
        return tuple(dict.fromkeys(test.fee_group for test in self.tests if test.fee_group is not None))

    @cached_property
    def in_group(self) -> np.ndarray:
        """(n_tests, n_groups) bool: which fee each test incurs."""
        rows = [[test.fee_group == group for group in self.fee_groups] for test in self.tests]
        return np.array(rows, dtype=bool).reshape(len(self.tests), len(self.fee_groups))

    @cached_property
    def micro_prices(self) -> np.ndarray:
        """(n_tests,): prices without fees."""
        return np.array([to_micro(test.price) for test in self.tests], dtype=np.int64)

    @cached_property
    def micro_fees(self) -> np.ndarray:
        """(n_groups,): the shared fees."""
        fees = {test.fee_group: test.fee for test in self.tests}
        return np.array([to_micro(fees[group]) for group in self.fee_groups], dtype=np.int64)

    @cached_property
    def micro_total(self) -> int:
        """The bill for buying everything."""
        return int(self.micro_prices.sum() + self.micro_fees.sum())

    @property
    def total(self) -> float:
        """The bill for buying everything, in the user's units."""
        return self.micro_total / MICRO

    @cached_property
    def cheapest(self) -> float:
        """The lowest price of a first test, fee included, in the user's units."""
        return min(test.price + test.fee for test in self.tests)

    @cached_property
    def typical(self) -> float:
        """The median price of a first test, fee included, in the user's units."""
        return float(np.median([test.price + test.fee for test in self.tests]))

    @cached_property
    def reveals(self) -> np.ndarray:
        """(n_tests, n_features) bool: the features of each test."""
        return self.test_of_feature == np.arange(len(self.tests))[:, None]

    def micro_asking(self, fees_paid: np.ndarray) -> np.ndarray:
        """What each test would cost now, unpaid fee included. Broadcasts to (B, n_tests)."""
        if not self.fee_groups:
            return self.micro_prices[None]
        return self.micro_prices + (~fees_paid * self.micro_fees) @ self.in_group.T

    def step_seen(self, position: np.ndarray) -> np.ndarray:
        """(B, n_features), from a state's `position`: the step at which each feature's test was tried, else 0."""
        return np.where(self.known, 0, position[:, self.test_of_feature])

    def micro_bill(self, tests: np.ndarray, fees_paid: np.ndarray | bool = False) -> np.ndarray:
        """What each set of tests (..., n_tests) costs together, with the fees that are not yet paid."""
        return tests @ self.micro_prices + ((tests @ self.in_group) & np.logical_not(fees_paid)) @ self.micro_fees

    def budget_range(self, budget: Budget) -> range:
        """The budgets an episode may draw, in micro-units and capped at the total price.

        A range moves in the greatest common divisor of the prices and fees, so (1, 10) at unit prices draws
        each of 1, 2, ..., 10 equally often.
        """
        if not isinstance(budget, tuple | list):
            cap = self._cap(budget)
            return range(cap, cap + 1)
        if len(budget) != 2 or None in budget:
            raise ValueError(f"budget must be None, a number or (low, high); got {budget!r}.")
        low, high = map(self._cap, budget)
        if budget[0] > budget[1]:
            raise ValueError(f"budget=(low, high) needs low <= high; got {budget!r}.")
        return range(-(-low // self._unit) * self._unit, high + 1, self._unit) or range(low, low + 1)

    def round_budgets(self, micro_budgets: np.ndarray) -> np.ndarray:
        """The nearest amounts, in micro-units, among those that a range of budgets moves through."""
        return np.round(micro_budgets / self._unit).astype(np.int64) * self._unit

    @cached_property
    def _unit(self) -> int:
        return math.gcd(*self.micro_prices.tolist(), *self.micro_fees.tolist())

    def _cap(self, budget: float | None) -> int:
        if budget is None or budget == math.inf:
            return self.micro_total
        return to_micro(min(check_number("budget", budget), self.total))


def to_micro(amount: float) -> int:
    """Money in micro-units."""
    return round(amount * MICRO)


def draw_budgets(budgets: range, n: int, rng: np.random.Generator) -> np.ndarray:
    """Draw `n` budgets from a :meth:`PriceList.budget_range`."""
    return budgets.start + budgets.step * rng.integers(len(budgets), size=n)


def priced_names(prices: Any) -> list[str]:
    """The features that a user's price list names, as it spells them."""
    return [] if prices is None else [name for name, _ in _entries(prices)]


def _entries(prices: Any) -> list[tuple[str, Mapping[str, Any]]]:
    """One record per feature, from a mapping, a Series or a DataFrame with the price file's columns."""
    if hasattr(prices, "columns"):
        if lacking := [column for column in ("feature", "price") if column not in prices.columns]:
            raise ValueError(f"The price table has no column {listing(lacking)}; it has {listing(prices.columns)}.")
        records = prices.astype(object).where(prices.notna(), None).to_dict("records")
        pairs = [(record.pop("feature"), record) for record in records]
    elif hasattr(prices, "items"):
        pairs = list(prices.items())
    else:
        raise ValueError(f"prices must be a mapping from feature to price, or a DataFrame; got {prices!r}.")
    return [(str(name), entry if isinstance(entry, Mapping) else {"price": entry}) for name, entry in pairs]


def _single(feature: str, entry: Mapping[str, Any]) -> Test:
    """One feature's entry, as a test of that feature alone."""
    if extra := [key for key in entry if key not in _FIELDS]:
        raise ValueError(
            f"The price of {feature!r} has the unknown field {extra[0]!r}; "
            f"the fields are {listing(_FIELDS)}.{suggest(extra[0], _FIELDS)}"
        )
    given = {key: value for key, value in entry.items() if value is not None and value != ""}
    price = _amount(f"The price of {feature!r}", given.get("price"))
    fee = _amount(f"The fee of {feature!r}", given.get("fee", 0))
    group = given.get("fee_group")
    if fee and group is None:
        raise ValueError(f"{feature!r} has a fee but no fee_group to share it with.")
    if group is not None and "fee" not in given:
        raise ValueError(f"{feature!r} is in the fee group {group!r} but has no fee.")
    return Test(str(given.get("test", feature)), (feature,), price, None if group is None else str(group), fee)


def _amount(what: str, value: Any) -> float:
    amount = check_number(what, value, high=_MAX_PRICE)
    if amount and not to_micro(amount):
        raise ValueError(f"{what} is {amount:g}, below the smallest amount of 0.000001. Use smaller units.")
    return to_micro(amount) / MICRO


def _gather(singles: Mapping[str, Test]) -> tuple[Test, ...]:
    """Merge panels, check that they and the fee groups agree, and leave out the known features."""
    tests: dict[str, Test] = {}
    groups: dict[str, Test] = {}
    for feature, single in singles.items():
        if single.fee_group is not None:
            other = groups.setdefault(single.fee_group, single)
            if other.fee != single.fee:
                raise ValueError(
                    f"The fees of the group {single.fee_group!r} disagree: "
                    f"{other.features[0]!r} has {other.fee:g} and {feature!r} has {single.fee:g}."
                )
        panel = tests.setdefault(single.name, single)
        if panel is single:
            continue
        for field in ("price", "fee_group"):
            if getattr(panel, field) != getattr(single, field):
                raise ValueError(
                    f"The features of the test {single.name!r} disagree on its {field}: {panel.features[0]!r} "
                    f"has {getattr(panel, field)!r} and {feature!r} has {getattr(single, field)!r}."
                )
        tests[single.name] = Test(panel.name, (*panel.features, feature), panel.price, panel.fee_group, panel.fee)
    priced = [test for test in tests.values() if test.price or test.fee]
    if not priced:
        raise ValueError("Every feature has price 0, so there is nothing to buy.")
    return tuple(test if test.fee else Test(test.name, test.features, test.price) for test in priced)
