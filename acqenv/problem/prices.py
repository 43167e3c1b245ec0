"""What can be bought and what it costs. Money is counted in integer micro-units, so sums are exact."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from acqenv.checks import check_number

MICRO = 1_000_000

Budget = float | tuple[float, float] | None


@dataclass(frozen=True)
class Condition:
    """One thing that a test requires: that a test has been done, or that a feature has been seen to be so."""

    name: str  # a test's or a feature's
    relation: str = ""  # "=", "<", "<=", ">" or ">=" for a feature's value; empty for "has been done"
    values: tuple[Any, ...] = ()  # in the user's units; "=" takes any of several

    def __str__(self) -> str:
        shown = (f"{value:.12g}" if isinstance(value, float) else str(value) for value in self.values)
        return f"{self.name}{self.relation}{'|'.join(shown)}"

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        """Undo ``dataclasses.asdict``."""
        return cls(data["name"], data["relation"], tuple(data["values"]))


@dataclass(frozen=True)
class Test:
    """What one action buys: one feature, or a panel of several."""

    __test__ = False  # not a pytest class

    name: str
    features: tuple[str, ...]
    price: float
    fee_group: str | None = None
    fee: float = 0.0
    requires: tuple[Condition, ...] = ()

    def to_json(self) -> dict[str, Any]:
        """Plain data that :meth:`from_json` reads. It has the key ``requires`` only if the test requires something."""
        return {key: value for key, value in asdict(self).items() if key != "requires" or value}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        """Undo :meth:`to_json`."""
        requires = tuple(map(Condition.from_json, data.get("requires", ())))
        return cls(**{**data, "features": tuple(data["features"]), "requires": requires})


@dataclass(frozen=True)
class PriceList:
    """The tests on offer, in action order. A feature may be in several. One that is in none is known from the start."""

    features: tuple[str, ...]
    tests: tuple[Test, ...]
    currency: str = field(default="", compare=False, repr=False)  # as the price list writes it, such as "$" or "CHF"
    always_ordered: tuple[str, ...] = field(default=(), compare=False, repr=False)  # an empty cell is no result there
    own_delays: tuple[float, ...] = field(default=(), compare=False, repr=False)  # by test, unless all are 1

    @cached_property
    def delays(self) -> np.ndarray:
        """(n_tests,): how long each result takes. It counts only where there are rounds."""
        return np.array(self.own_delays or [1.0] * len(self.tests))

    def waits(self, tests: Iterable[int]) -> list[float]:
        """How long each round lasts, if each of the `tests` is ordered as soon as it may be."""
        ends, waits = dict[int, int](), dict[int, float]()
        for test in sorted(tests, key=self.depths.__getitem__):
            start = max((ends.get(one, 0) for one in self._behind.get(test, ())), default=0)
            ends[test] = start + bool(self.delays[test])
            waits[start] = max(waits.get(start, 0.0), float(self.delays[test]))
        return list(filter(None, waits.values()))

    @cached_property
    def decimals(self) -> int:
        """How many to show in every amount: two, or as many as a price has."""
        amounts = np.append(self.micro_prices, self.micro_fees)
        return next(digits for digits in range(2, 7) if not (amounts % 10 ** (6 - digits)).any())

    def money(self, amount: float) -> str:
        """An amount as text."""
        digits = f"{abs(amount):,.{self.decimals}f}"
        text = f"{digits}\xa0{self.currency}" if len(self.currency) > 1 else f"{self.currency}{digits}"
        return f"-{text}" if round(amount, self.decimals) < 0 else text

    @cached_property
    def known(self) -> np.ndarray:
        """(n_features,) bool: observed from the start at no charge."""
        return self.test_of_feature < 0

    @cached_property
    def test_of_feature(self) -> np.ndarray:
        """(n_features,): the cheapest test that reveals each feature, or -1."""
        return np.array([next(iter(self.sellers[feature]), -1) for feature in self.features])

    @cached_property
    def sellers(self) -> dict[str, list[int]]:
        """The tests that reveal each feature, cheapest first."""
        sellers: dict[str, list[int]] = {feature: [] for feature in self.features}
        for index, test in sorted(enumerate(self.tests), key=lambda pair: pair[1].price + pair[1].fee):
            for feature in test.features:
                sellers[feature].append(index)
        return sellers

    @cached_property
    def overlapping(self) -> list[int]:
        """The tests that share a feature with another."""
        return sorted({test for own in self.sellers.values() if len(own) > 1 for test in own})

    @cached_property
    def has_rules(self) -> bool:
        """Whether buying one test can make another legal, or pointless."""
        return bool(self.overlapping) or any(test.requires for test in self.tests)

    @cached_property
    def index(self) -> dict[str, int]:
        """Each test's action, by its name."""
        return {test.name: index for index, test in enumerate(self.tests)}

    def features_of(self, condition: Condition) -> tuple[str, ...]:
        """The features whose results settle a condition."""
        is_test = not condition.relation and condition.name in self.index
        return self.tests[self.index[condition.name]].features if is_test else (condition.name,)

    def openers(self, condition: Condition) -> list[int]:
        """The tests of which any one settles a condition, cheapest first. None if it is settled from the start."""
        first, *others = (self.sellers[feature] for feature in self.features_of(condition))
        return [test for test in first if all(test in own for own in others)]

    @cached_property
    def depths(self) -> dict[int, int]:
        """How many tests must come one after another before each. A test in or behind a circle is left out."""
        depths: dict[int, int] = {}
        needs = [list(filter(None, map(self.openers, test.requires))) for test in self.tests]
        for depth in range(len(self.tests)):
            ready = [i for i, own in enumerate(needs) if i not in depths and all(depths.keys() & one for one in own)]
            if not ready:
                break
            depths |= dict.fromkeys(ready, depth)
        return depths

    def route(self, wanted: Iterable[int], having: Collection[int] = ()) -> tuple[int, ...]:
        """The `wanted` tests that are not among `having`, each after the cheapest tests that it still requires."""
        route: list[int] = []
        for test in wanted:
            if test in having or test in route:
                continue
            for condition in self.tests[test].requires:
                before = [other for other in (*having, *route) if test not in self._behind.get(other, ())]
                lacking = set(self.features_of(condition)).difference(*(self.tests[one].features for one in before))
                earlier = [one for one in self.openers(condition) if self.depths[one] < self.depths[test]]
                if lacking and earlier:
                    ways = (self.route([opener], [*having, *route]) for opener in earlier)
                    route += min(ways, key=lambda way: sum(self.tests[one].price for one in way))
            route.append(test)
        return tuple(route)

    @cached_property
    def _behind(self) -> dict[int, set[int]]:
        """For each test that has requirements, the tests that it may have to wait for."""
        behind: dict[int, set[int]] = {}
        for test in (test for test in self.depths if self.tests[test].requires):
            direct = {one for condition in self.tests[test].requires for one in self.openers(condition)}
            behind[test] = direct.union(*(behind.get(one, ()) for one in direct))
        return behind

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
    def micro_first(self) -> np.ndarray:
        """(n_tests,): what each test costs as the first, fee included."""
        return self.micro_prices + self.in_group @ self.micro_fees

    @cached_property
    def micro_total(self) -> int:
        """The sum of all prices and fees, which no bill exceeds."""
        return int(self.micro_prices.sum() + self.micro_fees.sum())

    @property
    def total(self) -> float:
        """The same, in the user's units."""
        return self.micro_total / MICRO

    @cached_property
    def cheapest(self) -> float:
        """The lowest price above 0 of a first test, fee included, in the user's units."""
        return min(filter(None, (test.price + test.fee for test in self.tests)))

    @cached_property
    def typical(self) -> float:
        """The median price above 0 of a first test, fee included, in the user's units."""
        return float(np.median([test.price + test.fee for test in self.tests if test.price or test.fee]))

    @cached_property
    def reveals(self) -> np.ndarray:
        """(n_tests, n_features) bool: the features of each test."""
        reveals = np.zeros((len(self.tests), len(self.features)), dtype=bool)
        for place, feature in enumerate(self.features):
            reveals[self.sellers[feature], place] = True
        return reveals

    @cached_property
    def members(self) -> tuple[np.ndarray, np.ndarray]:
        """The features of all tests in one row, and where each test's begin, as ``reduceat`` takes them."""
        tests, features = np.nonzero(self.reveals)
        return features, np.searchsorted(tests, np.arange(len(self.tests)))

    def shown_by(self, tests: Iterable[int]) -> np.ndarray:
        """(n_features,) bool: the known features, and those of these tests."""
        return self.known | self.reveals[list(tests)].any(axis=0)

    def any_of(self, features: np.ndarray) -> np.ndarray:
        """(B, n_tests) bool: whether any of each test's features is set in `features` (B, n_features)."""
        return np.logical_or.reduceat(features[:, self.members[0]], self.members[1], axis=1)

    def features_in(self, tests: np.ndarray) -> np.ndarray:
        """(B, n_features) bool: the features of the `tests` (B, n_tests)."""
        return tests.astype(np.float32) @ self.reveals > 0

    def useless(self, features: np.ndarray) -> list[int]:
        """The tests that reveal only these `features` (n_features,), and that no other test has to wait for."""
        useful = set(np.flatnonzero(self.any_of(~features[None])[0]).tolist())
        useful = useful.union(*(self._behind.get(test, ()) for test in useful))
        return [test for test in range(len(self.tests)) if test not in useful]

    def micro_asking(self, fees_paid: np.ndarray) -> np.ndarray:
        """What each test would cost now, unpaid fee included. Broadcasts to (B, n_tests)."""
        if not self.fee_groups:
            return self.micro_prices[None]
        return self.micro_prices + (~fees_paid * self.micro_fees) @ self.in_group.T

    def step_seen(self, position: np.ndarray) -> np.ndarray:
        """(B, n_features), from a state's `position`: the first step that tried a test of each feature, else 0."""
        steps = np.where(self.known, 0, position[:, self.test_of_feature])
        for test in self.overlapping:
            own, step = steps[:, self.reveals[test]], position[:, test, None]
            steps[:, self.reveals[test]] = np.where((own == 0) | ((step > 0) & (step < own)), step, own)
        return steps

    def micro_bill(self, tests: np.ndarray, fees_paid: np.ndarray | bool = False) -> np.ndarray:
        """What each set of tests (..., n_tests) costs together, with the fees that are not yet paid."""
        return tests @ self.micro_prices + ((tests @ self.in_group) & np.logical_not(fees_paid)) @ self.micro_fees

    def micro_bill_of(self, tests: Iterable[int]) -> int:
        """What these tests cost together."""
        chosen = np.zeros(len(self.tests), dtype=bool)
        chosen[list(tests)] = True
        return int(self.micro_bill(chosen))

    def prices_along(self, route: Sequence[int], having: Collection[int] = ()) -> np.ndarray:
        """What each test of `route` adds to the bill, in the user's units, after `having` and the earlier ones."""
        return np.diff([self.micro_bill_of([*having, *route[:n]]) for n in range(len(route) + 1)]) / MICRO

    def micro_unspent(self, attempted: np.ndarray, fees_paid: np.ndarray) -> np.ndarray:
        """What it would still cost to buy everything, from an observation's bits."""
        return self.micro_total - (attempted > 0) @ self.micro_prices - (fees_paid > 0) @ self.micro_fees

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
