"""Search for the best set of tests, by the mean return that a predictor earns with it on training rows.

Forward selection adds the test, or the team of tests, with the best gain per price. Where there are many, all race on a
few rows and only the leaders go on to more, so a step takes about the same time however wide the table is.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from acqenv import Predictor
from acqenv.episode.prediction import merits_adding
from acqenv.problem.encoding import Target
from acqenv.problem.prices import MICRO
from agents.algorithms.static.teams import underrated_by
from agents.training.run import Run
from generative.masks import Masks
from generative.rows import at_most

_MOST_TESTS = 400  # of more, only those that tell most by themselves, or in a team, are tried
_HEAT = 32_000  # predictions in one heat of the race
_HEAT_CELLS = 2**23  # for a predictor that reads every row whole for every test, also at most this many cells
_FINALISTS = 10
_TEAM_STARTS = 2
_AFTER_TEAM = 2  # steps that are searched after a team that was put first; the main order follows

Move = tuple[int, ...]


class Search:
    """Values sets of tests within the run's highest budget."""

    def __init__(self, run: Run, predictor: Predictor, masks: Masks, n_rows: int, patience: int) -> None:
        task, prices = run.task, run.task.prices
        # Training rows only: auto goes on to compare the chosen set with other policies on the validation rows.
        self._rows = at_most(n_rows, task.train, np.random.default_rng(run.policy_seed))
        self._run, self._predictor, self._patience = run, predictor, patience
        self._prices, self._cap = prices, prices.budget_range(run.budget)[-1]
        self._heat = _HEAT if hasattr(predictor, "predict_adding") else min(_HEAT, _HEAT_CELLS // len(task.features))
        teams = (tuple(sorted(set(prices.test_of_feature[team].tolist()) - {-1})) for team in masks.teams)
        self._teams = [team for team in dict.fromkeys(teams) if len(team) > 1]
        self._by_relevance = np.argsort(-masks.test_relevance, kind="stable").tolist()
        self._merits: dict[frozenset[int], np.ndarray] = {}
        self._steps: dict[tuple[frozenset[int], bool], list[Move]] = {}

    def credit_teams(self) -> None:
        """Value each of the best teams, when bought by itself, as trees would."""
        for team in self._best_teams():
            self.returns(team)
            self._merits[frozenset(team)] += underrated_by(self._run.task, team, self._predictor, self._run.policy_seed)

    def _best_teams(self) -> list[Move]:
        return [team for team in self._teams if self.bill(team) <= self._cap][:_TEAM_STARTS]

    def returns(self, tests: Sequence[int]) -> np.ndarray:
        """The return on each row of buying `tests`."""
        if (key := frozenset(tests)) not in self._merits:
            self._merits[key] = self._adding(tests, [()], slice(None), self._run.task.target)[:, 0]
        return self._merits[key] - self._run.cost_weight * self.bill(tests) / MICRO

    def value(self, tests: Sequence[int]) -> float:
        """Their mean."""
        return float(self.returns(tests).mean())

    def bill(self, tests: Sequence[int]) -> int:
        """What `tests` cost together, in micro-units."""
        prices, own = self._prices, list(tests)
        return int(prices.micro_prices[own].sum() + prices.in_group[own].any(axis=0) @ prices.micro_fees)

    def within(self, order: Sequence[int], cap: int) -> list[int]:
        """The tests that following `order` buys under a budget."""
        bought: list[int] = []
        for test in order:
            bought += [test] * (self.bill([*bought, test]) <= cap)
        return bought

    def starts(self, *, by_gain_too: bool = False) -> list[tuple[list[int], int]]:
        """:meth:`forward` in each way that may give another order.

        Gain per price can spend a budget on cheap tests and never afford the good one, so gain alone is tried too. A
        team may be the best that a budget can buy though it is not the best per price, or be of no use cut short.
        """
        differ = np.ptp(self._prices.micro_asking(np.zeros((1, len(self._prices.fee_groups)), bool)))
        ways = (True, False) if differ and (by_gain_too or self._cap < self._prices.micro_total) else (True,)
        found = [self.forward(per_price=way, teams=teams) for way in ways for teams in (True, False)]
        for team in self._best_teams():
            found.append(self.forward(per_price=True, first=team, then=found[0][0]))
        return [one for place, one in enumerate(found) if one not in found[:place]]

    def forward(
        self, *, per_price: bool, teams: bool = True, first: Sequence[int] = (), then: Sequence[int] = ()
    ) -> tuple[list[int], int]:
        """An order of all tests, and the length of its best beginning.

        It begins with `first`. Given another order to go on with, `then`, it searches only a little further.
        """
        order = self.ranked(first)
        values, moves = {0: self.value(()), len(order): self.value(order)}, list[Move]()
        while len(order) - max(values, key=values.__getitem__) < self._patience:
            if then and len(order) >= len(first) + _AFTER_TEAM:
                moves = [(test,) for test in then if test not in order and self.bill([*order, test]) <= self._cap]
            else:
                moves = self.step(order, per_price=per_price, teams=teams)
            if not moves:
                break
            order += self.ranked(moves[0], order)
            values[len(order)] = self.value(order)
        rest = (*then, *(test for move in moves for test in move), *self._by_relevance)
        return list(dict.fromkeys([*order, *rest])), max(values, key=values.__getitem__)

    def ranked(self, tests: Sequence[int], before: Sequence[int] = ()) -> list[int]:
        """The `tests`, by what each adds per price to those `before`."""
        if len(tests) < 2:
            return list(tests)
        moves: list[Move] = [(test,) for test in tests]
        return [tests[place] for place in np.argsort(-self._rates(before, moves, slice(None), True), kind="stable")]

    def swapped(self, tests: list[int], passes: int) -> list[int]:
        """Drop, exchange or add one test at a time, as long as that raises the value."""
        for _ in range(passes):
            before = tests
            for test in [*tests, None]:
                rest = [other for other in tests if other != test]
                added = self.step(rest, per_price=False)[:1]
                best = max([rest, *([*rest, *move] for move in added)], key=self.value)
                tests = best if self.value(best) > self.value(tests) + 1e-6 else tests
            if tests == before:
                break
        return tests

    def stand_ins(self, tests: Sequence[int]) -> list[int]:
        """An order of all tests that begins with `tests`. The others follow by what they add, whatever they cost."""
        moves = self._race(tests, [(test,) for test in self._by_relevance[:_MOST_TESTS] if test not in tests], True)
        return list(dict.fromkeys([*self.ranked(tests), *(test for (test,) in moves), *self._by_relevance]))

    def step(self, tests: Sequence[int], *, per_price: bool, teams: bool = True) -> list[Move]:
        """The moves that the budget still allows, best first."""
        if (key := (frozenset(tests), per_price)) not in self._steps:
            groups = [*((test,) for test in self._by_relevance[:_MOST_TESTS]), *self._teams]
            moves = dict.fromkeys(tuple(test for test in group if test not in key[0]) for group in groups)
            allowed = [move for move in moves if move and self.bill([*tests, *move]) <= self._cap]
            self._steps[key] = self._race(tests, allowed, per_price)
        return [move for move in self._steps[key] if teams or len(move) == 1]

    def _race(self, tests: Sequence[int], moves: list[Move], per_price: bool) -> list[Move]:
        beaten: list[Move] = []
        while moves:
            n_rows = len(self._rows) if len(moves) <= _FINALISTS else max(self._heat // len(moves), 32)
            first = 97 * len(tests) % max(len(self._rows) - n_rows, 1)  # so that no few rows have the say in every step
            rates = self._rates(tests, moves, slice(first, first + n_rows), per_price)
            moves = [moves[place] for place in np.argsort(-rates, kind="stable")]
            if n_rows >= len(self._rows):
                break
            kept = max(len(moves) // 4, _FINALISTS)
            moves, beaten = moves[:kept], moves[kept:] + beaten
        return moves + beaten

    def _rates(self, tests: Sequence[int], moves: list[Move], rows: slice, per_price: bool) -> np.ndarray:
        now, *after = self._adding(tests, [(), *moves], rows, self._run.task.schema.smooth.target).mean(axis=0)
        gains = np.array(after) - now
        prices = (np.array([self.bill([*tests, *move]) for move in moves]) - self.bill(tests)) / MICRO
        if not per_price:
            return gains - self._run.cost_weight * prices
        # Of tests that do harm, a dear one is not the better.
        return np.where(gains > 0, gains / np.maximum(prices, 1 / MICRO), gains)

    def _adding(self, tests: Sequence[int], moves: list[Move], part: slice, target: Target) -> np.ndarray:
        reveals, values, targets = self._prices.reveals, self._rows.values[part], self._rows.targets[part]
        observed = (self._prices.known | reveals[list(tests)].any(axis=0)) & ~np.isnan(values)
        additions = np.array([reveals[list(move)].any(axis=0) for move in moves])
        return merits_adding(self._predictor, target, values, targets, observed, additions)
