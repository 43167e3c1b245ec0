"""Search for the best set of tests, by the mean return that a predictor earns with it out of fold.

Forward selection adds the test, or interaction, with the best gain per price. Where there are many, all race on a
few rows and only the leaders go on to more, so a step takes about the same time however wide the table is.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain

import numpy as np

from acqenv.episode.prediction import merits_adding
from acqenv.models.choice import Models
from acqenv.problem.prices import MICRO
from acqenv.problem.schema import Schema
from agents.algorithms.static.bills import Bills, obtainable
from agents.training.run import Run
from agents.training.shortlist import relevance_of_tests
from generative.data.rows import at_most, joined
from generative.fitting.checkpoints import first_as_good
from generative.protocols import Additive

_ROWS = 3000  # on which gains are measured
_PATIENCE = 6  # forward selection ends after this many tests that do not raise the return
_MOST_TESTS = 400  # of more, only those that tell most by themselves, or in an interaction, are tried
_HEAT = 32_000  # predictions in one heat of the race
_HEAT_CELLS = 2**23  # for a predictor that reads every row whole for every test, also at most this many cells
_FINALISTS = 10
_INTERACTION_STARTS = 2
_AFTER_INTERACTION = 2  # steps that are searched after an interaction that was put first; the main order follows

Move = tuple[int, ...]


class Search:
    """Values sets of tests within the run's highest budget."""

    def __init__(self, run: Run, models: Models) -> None:
        task, prices, masks, folds = run.task, run.task.prices, models.candidates.masks, models.candidates.folds
        parts, self._predictors = [fold.val for fold in folds], models.predictors()
        if len(folds) == 1:  # its validation rows are to judge the set that is found, so the others serve here
            parts = [at_most(_ROWS, folds[0].train, np.random.default_rng(run.policy_seed))]
            self._predictors = [models.candidates.selection.quick if models.is_auto else models.predictor()]
        self._rows, self._folds = obtainable(task, joined(*parts)), np.repeat(range(len(parts)), [*map(len, parts)])
        self._bills, self._run, predictor = Bills(task.schema, self._rows.values, run.terms), run, self._predictors[0]
        self._prices, self._cap = prices, prices.budget_range(run.terms.budget)[-1]
        self._heat = _HEAT if isinstance(predictor, Additive) else min(_HEAT, _HEAT_CELLS // len(task.features))
        interactions = (
            tuple(sorted(set(prices.test_of_feature[interaction].tolist()) - {-1}))
            for interaction in masks.interactions
        )
        self._interactions = [
            prices.route(interaction) for interaction in dict.fromkeys(interactions) if len(interaction) > 1
        ]
        self._by_relevance = np.argsort(-relevance_of_tests(masks, prices), kind="stable").tolist()
        self._merits: dict[frozenset[int], np.ndarray] = {}
        self._steps: dict[tuple[frozenset[int], bool], list[Move]] = {}

    def needs_looking_ahead(self) -> bool:
        """Whether some tests gain twice as much together as apart, beyond doubt."""
        nothing = self._merit(())
        for tests in self._best_interactions():
            apart = sum(max(float((self._merit([test]) - nothing).mean()), 0) for test in tests)
            if first_as_good([nothing + 2 * apart, self._merit(tests)], 2.0):
                return True
        return False

    def _merit(self, tests: Sequence[int]) -> np.ndarray:
        return self.returns(tests) + self._run.terms.cost_weight * self._bills.mean(tests) / MICRO

    def opening(self, order: Sequence[int]) -> tuple[int, float]:
        """How many of the first tests of `order` are an interaction, if any are, and the merit that they gain."""
        for tests in self._interactions:
            if set(tests) == set(order[: len(tests)]):
                return len(tests), float((self._merit(tests) - self._merit(())).mean())
        return 0, 0.0

    def _best_interactions(self) -> list[Move]:
        return [interaction for interaction in self._interactions if self.bill(interaction) <= self._cap][
            :_INTERACTION_STARTS
        ]

    def returns(self, tests: Sequence[int]) -> np.ndarray:
        """The return on each row of buying `tests`."""
        if (key := frozenset(tests)) not in self._merits:
            self._merits[key] = self._adding(tests, [()], slice(None), self._run.task.schema)[:, 0]
        return self._merits[key] - self._run.terms.cost_weight * self._bills.mean(tests) / MICRO

    def value(self, tests: Sequence[int]) -> float:
        """Their mean."""
        return float(self.returns(tests).mean())

    def bill(self, tests: Sequence[int]) -> int:
        """The most that `tests` cost together, in micro-units."""
        return self._bills.most(tests)

    def within(self, order: Sequence[int], cap: int) -> list[int]:
        """The tests that following `order` buys under a budget."""
        bought: list[int] = []
        for place, test in enumerate(order):
            move = self._move([test], bought)
            bought += move if set(move) <= set(order[: place + 1]) and self.bill([*bought, *move]) <= cap else ()
        return bought

    def best_set(self) -> list[int]:
        """The best of the :meth:`starts`, improved by dropping, exchanging or adding one test at a time."""
        tests = max((order[:length] for order, length in self.starts()), key=self.value)
        for _ in range(2):
            before = tests
            for test in [*tests, None]:
                rest = self._without(tests, test)
                added = self.step(rest, per_price=False)[:1]
                best = max([rest, *([*rest, *move] for move in added)], key=self.value)
                tests = best if self.value(best) > self.value(tests) + 1e-6 else tests
            if (tests := self._repacked(tests)) == before:
                break
        return tests

    def _without(self, tests: Sequence[int], test: int | None) -> list[int]:
        """The `tests` but for one, and but for those that then lack what they require."""
        rest = [other for other in tests if other != test]
        stranded = (one for one in rest if len(self._prices.route([one], set(rest) - {one})) > 1)
        return rest if (other := next(stranded, None)) is None else self._without(rest, other)

    def _repacked(self, tests: list[int]) -> list[int]:
        """Exchange tests for a bundle that holds them, or a bundle for its parts, while that is better or cheaper."""
        prices, others = self._prices, []
        for bundle in prices.overlapping:
            if bundle not in tests:
                is_held = ~(prices.reveals & ~prices.reveals[bundle]).any(axis=1)
                others.append([*(test for test in tests if not is_held[test]), bundle])
                continue
            parts = (
                [one for one in prices.sellers[name] if one != bundle][:1] for name in prices.tests[bundle].features
            )
            other = list(prices.route([*(test for test in tests if test != bundle), *chain(*parts)]))
            for part in set(other) - set(tests):
                other = max(self._without(other, part), other, key=self.value)
            others.append(other)

        def merit(own: list[int]) -> float:
            return self.value(own) - 1e-5 * self._bills.mean(own) / prices.micro_total

        fitting = [other for other in map(list, map(prices.route, others)) if self.bill(other) <= self._cap]
        best = max([tests, *fitting], key=merit)
        return self._repacked(best) if merit(best) > merit(tests) + 1e-9 else tests

    def starts(self, *, by_gain_too: bool = False) -> list[tuple[list[int], int]]:
        """:meth:`forward` in each way that may give another order.

        Gain per price can spend a budget on cheap tests and never afford the good one, so gain alone is tried too. A
        interaction may be the best that a budget can buy though it is not the best per price, or be of no use
        cut short.
        """
        differ = np.ptp(self._prices.micro_first)
        ways = (True, False) if differ and (by_gain_too or self._cap < self._prices.micro_total) else (True,)
        found = [
            self.forward(per_price=way, interactions=interactions) for way in ways for interactions in (True, False)
        ]
        for interaction in self._best_interactions():
            found.append(self.forward(per_price=True, first=interaction, then=found[0][0]))
        return [one for place, one in enumerate(found) if one not in found[:place]]

    def forward(
        self, *, per_price: bool, interactions: bool = True, first: Sequence[int] = (), then: Sequence[int] = ()
    ) -> tuple[list[int], int]:
        """An order of all tests, and the length of its best beginning.

        It begins with `first`. Given another order to go on with, `then`, it searches only a little further.
        """
        order = self.ranked(first)
        values, moves = {0: self.value(()), len(order): self.value(order)}, list[Move]()
        while len(order) - max(values, key=values.__getitem__) < _PATIENCE:
            if then and len(order) >= len(first) + _AFTER_INTERACTION:
                moves = self._allowed([(test,) for test in then], order)
            else:
                moves = self.step(order, per_price=per_price, interactions=interactions)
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
        moves: list[Move] = [self._prices.route([test], before) for test in tests]
        rates = self._rates(before, moves, slice(None), True)
        ranked = [tests[place] for place in np.argsort(-rates, kind="stable")]
        return [test for test in self._prices.route(ranked, before) if test in tests]

    def stand_ins(self, tests: Sequence[int]) -> list[int]:
        """An order of all tests that begins with `tests`. The others follow by what they add, whatever they cost."""
        moves = filter(None, (self._move([test], tests) for test in self._by_relevance[:_MOST_TESTS]))
        return list(dict.fromkeys(chain(self.ranked(tests), *self._race(tests, list(moves), True), self._by_relevance)))

    def step(self, tests: Sequence[int], *, per_price: bool, interactions: bool = True) -> list[Move]:
        """The moves that the budget still allows, best first."""
        if (key := (frozenset(tests), per_price)) not in self._steps:
            groups = [*((test,) for test in self._by_relevance[:_MOST_TESTS]), *self._interactions]
            self._steps[key] = self._race(tests, self._allowed(groups, tests), per_price)
        return [move for move in self._steps[key] if interactions or move == self._prices.route(move[-1:], tests)]

    def _allowed(self, groups: Sequence[Move], tests: Sequence[int]) -> list[Move]:
        moves = dict.fromkeys(self._move(group, tests) for group in groups)
        return [move for move in moves if move and self.bill([*tests, *move]) <= self._cap]

    def _move(self, wanted: Sequence[int], tests: Sequence[int]) -> Move:
        """Those of the `wanted` that add something to `tests`, each after what it requires."""
        if self._prices.overlapping:
            unseen = ~self._prices.reveals[list(tests)].any(axis=0)
            wanted = [test for test in wanted if self._prices.reveals[test, unseen].any()]
        return self._prices.route(wanted, tests)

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
        now, *after = self._adding(tests, [(), *moves], rows, self._run.task.schema.smooth).mean(axis=0)
        gains = np.array(after) - now
        prices = (np.array([self._bills.mean([*tests, *move]) for move in moves]) - self._bills.mean(tests)) / MICRO
        if not per_price:
            return gains - self._run.terms.cost_weight * prices
        # Of tests that do harm, a dear one is not the better.
        return np.where(gains > 0, gains / np.maximum(prices, 1 / MICRO), gains)

    def _adding(self, tests: Sequence[int], moves: list[Move], part: slice, schema: Schema) -> np.ndarray:
        additions = np.array([self._prices.reveals[list(move)].any(axis=0) for move in moves])
        shown, index, merits = self._prices.shown_by(tests), np.arange(len(self._rows))[part], []
        for fold, predictor in enumerate(self._predictors):
            if len(rows := self._rows[index[self._folds[index] == fold]]):
                own = merits_adding(predictor, schema, rows.values, rows.targets, shown & rows.present, additions)
                merits.append(own * rows.counts[:, None] / self._rows.counts.mean())
        return np.concatenate(merits)
