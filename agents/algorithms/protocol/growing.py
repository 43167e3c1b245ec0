"""Grow a flowchart on the training rows, and prune it on the validation rows.

At each node the most promising questions are each followed to the end, and the one whose subtree earns most, less
what its tests cost, is kept. So a dear test is bought where it pays, and a question may just prepare another.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from acqenv.problem.prices import MICRO
from agents.algorithms.protocol.questions import Question, Questions
from agents.training.run import Run
from generative.data.rows import Rows, at_most
from generative.trees.chart import NO_RESULT, Chart, ChartSettings

_MOST_ROWS = 20_000
_MOST_FEATURES = 80  # of more, only those that tell most at the root are asked about
_MOST_ROUTES = 3  # to one feature that is sold in several tests
_SEARCHED_LEVELS = 4
_MOST_BESIDE = 4  # tests that are ordered in one round beside the one that is asked about first
_PRIOR_ROWS = 1.0  # how strongly a node's belief is drawn to that of the node above
# The best of many questions gains something by chance, in step with the root of its rows. So a question has to gain
# what one row, and this times that root more, lose with no information.
_DOUBT = 0.15
_PRUNING_ERRORS = 0.5  # the validation rows cut a subtree that is worse by so many standard errors


class Node(NamedTuple):
    """A subtree."""

    belief: np.ndarray
    n_rows: int
    value: float  # the sum of its training rows' returns, each judged without itself
    question: Question | None = None
    route: tuple[int, ...] = ()  # the tests that are done to answer the question
    children: tuple[Node, ...] = ()


class Grower:
    """Builds the chart for a run's objective, cost weight and highest budget."""

    def __init__(self, run: Run, settings: ChartSettings) -> None:
        task, self._run, self._settings = run.task, run, settings
        self._rng = np.random.default_rng(run.policy_seed)
        self._rows, self._applying = self._as_met(at_most(_MOST_ROWS, task.train, self._rng))
        self._objective, self._prices = task.schema.objective(self._rows.values), task.prices
        self._questions = Questions(task, self._rows, settings.min_rows)
        self._codes, self._cap = self._questions.own_codes, task.prices.budget_range(run.terms.budget)[-1]
        self._features = list(range(len(task.features)))

    def _as_met(self, rows: Rows) -> tuple[Rows, np.ndarray]:
        """The rows without the values that do not apply or are out, and the tests that each can get."""
        gates = self._run.task.schema.gates
        tests = gates.on_offer(rows.values)
        if self._run.terms.outages:
            tests &= self._rng.random(tests.shape) >= self._run.terms.outages
        return Rows(np.where(gates.features_in(tests), rows.values, np.nan), rows.targets), tests

    def chart(self) -> Chart:
        """Grow and prune."""
        task, rows, n_classes = self._run.task, np.arange(len(self._rows)), self._objective.n_classes
        if len(self._features) > _MOST_FEATURES:
            ranked = self._candidates(rows, frozenset(), len(self._features), math.inf)
            gated = np.flatnonzero(task.prices.reveals[[gate.test for gate in task.schema.gates.gates]].any(axis=0))
            best = list(dict.fromkeys(one.feature for one, _ in ranked))[:_MOST_FEATURES]
            self._features = list(dict.fromkeys([*best, *gated.tolist()]))
        root = self._grow(
            rows, np.full(n_classes, 1 / max(n_classes, 1)), frozenset(), 0, self._run.terms.rounds or math.inf
        )
        val, applying = self._as_met(task.val)
        nodes = [self._pruned(root, self._questions.codes(val), val, applying, frozenset())[0]]
        children = []
        for node in nodes:  # it grows as it is walked
            children.append([len(nodes) + branch if node.children else 0 for branch in range(3)])
            nodes += node.children
        asked = [node.question or Question(0, -1, np.zeros(0, bool), np.nan) for node in nodes]
        members = np.zeros((len(nodes), max(*task.schema.columns.cardinalities, 1)), bool)
        for place, one in enumerate(asked):
            members[place, np.flatnonzero(one.yes) if np.isnan(one.threshold) else []] = True
        cuts = [
            np.nan if np.isnan(one.threshold) else task.features[one.feature].encode(np.array([one.threshold]))[0]
            for one in asked
        ]
        longest = max(1, *(len(node.route) for node in nodes))
        arrays = {
            "route": np.array([[*node.route, *[-1] * (longest - len(node.route))] for node in nodes]),
            "feature": np.array([one.feature for one in asked]),
            "threshold": np.array([one.threshold for one in asked]),
            "cut": np.array(cuts, np.float32),
            "members": members,
            "children": np.array(children),
            "belief": np.array([node.belief for node in nodes], np.float32),
            "n_cases": np.array([node.n_rows for node in nodes]),
            "error_scale": np.array([max(-root.value / len(rows), 1e-4)]),
        }
        return Chart(task.schema.columns, n_classes, self._settings, arrays)

    def _grow(
        self, rows: np.ndarray, above: np.ndarray, bought: frozenset[int], depth: int, left: float | None
    ) -> Node:
        """The best subtree within the rounds that are `left`. For None, a quick one that ignores the waiting."""
        best, settings = self._leaf(rows, above), self._settings
        if depth == settings.max_depth or len(rows) < 2 * settings.min_rows:
            return best
        leaf, n_tried = best, settings.n_tried if depth < _SEARCHED_LEVELS and left is not None else 1
        for question, own in self._candidates(rows, bought, n_tried, math.inf if left is None else left):
            branches = _branches(question, self._codes[question.feature, rows])
            parts = [rows[branches == branch] for branch in range(3)]
            for route in [own, *self._with_others(own, parts, leaf.belief, bought, depth, left)]:
                paid = self._paid(route, bought, self._applying[rows], branches, waits=left is not None).sum()
                cost = self._run.terms.cost_weight * paid + (1 + _DOUBT * len(rows) ** 0.5) * self._run.task.blind_loss
                if -cost <= best.value:  # no subtree earns more than 0
                    break
                later = left and left - len(self._prices.waits(route))
                children = tuple(self._grow(part, leaf.belief, bought.union(route), depth + 1, later) for part in parts)
                if (value := sum(child.value for child in children) - cost) > best.value:
                    best = leaf._replace(value=value, question=question, route=route, children=children)
        return best

    def _with_others(
        self,
        route: tuple[int, ...],
        parts: list[np.ndarray],
        belief: np.ndarray,
        bought: frozenset[int],
        depth: int,
        left: float | None,
    ) -> Iterator[tuple[int, ...]]:
        """Where rounds are scarce or dear: the route with ever more of the tests that its branches would ask for."""
        prices, n_rounds = self._prices, len(self._prices.waits(route))
        if (
            left is None
            or not n_rounds
            or (left >= self._settings.max_depth - depth and not self._run.terms.wait_price)
        ):
            return
        wanted = sum(
            (_use(self._grow(part, belief, bought.union(route), depth + 1, None)) for part in parts), Counter[int]()
        )
        for test, _ in wanted.most_common(_MOST_BESIDE if left == n_rounds else _MOST_BESIDE // 2):
            if (
                prices.delays[test]
                and prices.route([test], bought) == (test,)
                and prices.micro_bill_of([*bought, *route, test]) <= self._cap
            ):
                yield (route := (test, *route))

    def _leaf(self, rows: np.ndarray, above: np.ndarray) -> Node:
        """A leaf with too few rows answers as the node above does, so that it gives none of them away."""
        targets, n, objective = self._rows.targets[rows], len(rows), self._objective.of_rows(rows)
        if n < self._settings.min_rows and n < len(self._rows):
            return Node(above, n, float(objective.merit(np.broadcast_to(above, (n, *above.shape)), targets).sum()))
        if not objective.n_classes:
            centre = objective.centre(targets)
            return Node(centre, n, float(objective.merit(centre, targets).sum() * (n + 1) / n))
        counts, classes = np.bincount(targets, minlength=objective.n_classes), np.arange(objective.n_classes)
        total = counts + _PRIOR_ROWS * above
        without = np.maximum(total - np.eye(len(classes)), 0) / (n - 1 + _PRIOR_ROWS)
        if np.ndim(objective.stakes):
            return Node(total / total.sum(), n, float(objective.merit(without[targets] + 1e-12, targets).sum()))
        return Node(total / total.sum(), n, float(counts @ objective.merit(without + 1e-12, classes)))

    def _candidates(
        self, rows: np.ndarray, bought: frozenset[int], n: int, left: float
    ) -> list[tuple[Question, tuple[int, ...]]]:
        """`n` questions with each affordable route: in turn the best by net gain, by gain per price, and by gain."""
        found, costs, bill = [], [], self._prices.micro_bill_of
        for feature in self._features:
            routes = [
                route
                for route in self._routes(feature, bought)
                if left == math.inf or len(self._prices.waits(route)) <= left
            ]
            if routes and (question := self._questions.best(feature, rows)):
                found.append((question, routes))
                costs.append((bill([*bought, *routes[0]]) - bill(bought)) / MICRO)
        gains, prices = np.array([question.gain for question, _ in found]), np.array(costs)
        net, rate = (
            gains - self._run.terms.cost_weight * prices * len(rows),
            gains / (prices + 0.1 * self._prices.cheapest),
        )
        turns = np.column_stack([np.argsort(-score, kind="stable") for score in (net, rate, gains)]).ravel()
        best = (found[place] for place in list(dict.fromkeys(turns.tolist()))[:n])
        chosen = [self._first(question, route, rows, bought) for question, routes in best for route in routes]
        return chosen + self._about_stakes(rows) * (n > 1)

    def _about_stakes(self, rows: np.ndarray) -> list[tuple[Question, tuple[int, ...]]]:
        """The question whether the stakes are high. It may tell nothing of the target, but what is worth buying."""
        if (name := self._run.task.target.stakes) is None:
            return []
        stakes = self._objective.stakes[rows]
        question = self._questions.separating(self._prices.features.index(name), rows, stakes > np.median(stakes))
        return [] if question is None else [(question, ())]

    def _first(
        self, question: Question, route: tuple[int, ...], rows: np.ndarray, bought: frozenset[int]
    ) -> tuple[Question, tuple[int, ...]]:
        """The question or, if it applies to only some of the rows, the one that says to which.

        Otherwise the cases to which it does not apply would share a branch with those whose test failed.
        """
        values = self._rows.values[rows]
        for gate in (gate for test in route for gate in self._run.task.schema.gates.gates if gate.test == test):
            if gate.condition.relation and (ways := self._routes(gate.features[0], bought)):
                holds = gate.holds(values, ~np.isnan(values), ~np.isnan(values))
                if (first := self._questions.separating(gate.features[0], rows, holds)) is not None:
                    return first, ways[0]
        return question, route

    def _routes(self, feature: int, bought: frozenset[int]) -> list[tuple[int, ...]]:
        """The affordable ways to a feature, cheapest first."""
        if not (sellers := self._prices.sellers[self._prices.features[feature]]) or bought.intersection(sellers):
            return [()]
        routes = (self._prices.route([test], bought) for test in sellers)
        bills = sorted((self._prices.micro_bill_of([*bought, *route]), route) for route in routes)
        return [route for bill, route in bills[:_MOST_ROUTES] if bill <= self._cap]

    def _paid(
        self,
        route: tuple[int, ...],
        bought: frozenset[int],
        applying: np.ndarray,
        branches: np.ndarray,
        *,
        waits: bool = True,
    ) -> np.ndarray:
        """What each row pays on a route, with the price of waiting."""
        steps = self._prices.prices_along(route, bought)
        bills = applying[:, list(route)] @ steps * ((branches != NO_RESULT) | (self._run.terms.missing == "charge"))
        return bills + waits * self._run.terms.wait_price * sum(self._prices.waits(route))

    def _pruned(
        self, node: Node, codes: np.ndarray, val: Rows, applying: np.ndarray, bought: frozenset[int]
    ) -> tuple[Node, np.ndarray]:
        """The subtree without what does harm or changes no answer, and the return of each of these validation rows."""
        leaf = Node(node.belief, node.n_rows, node.value)
        beliefs = np.broadcast_to(node.belief, (len(val), *node.belief.shape))
        stopping = self._run.task.schema.objective(val.values).merit(beliefs, val.targets)
        if node.question is None:
            return leaf, stopping
        branches, children = _branches(node.question, codes[node.question.feature]), []
        returns = -self._run.terms.cost_weight * self._paid(node.route, bought, applying, branches)
        for branch, child in enumerate(node.children):
            rows = branches == branch
            kept, own = self._pruned(child, codes[:, rows], val[rows], applying[rows], bought.union(node.route))
            returns[rows] += own
            children.append(kept)
        gains, objective = returns - stopping, self._run.task.target.objective
        beliefs = np.array([child.belief for child in children if child.n_rows])
        answers = np.where(objective.refers(beliefs), -1, objective.decide(beliefs))
        is_idle = not any(child.children for child in children) and (answers == answers[0]).all()
        if is_idle or (len(gains) and gains.sum() < -_PRUNING_ERRORS * gains.std() * len(gains) ** 0.5):
            return leaf, stopping
        node = node._replace(children=tuple(children))
        read = {test for feature in _asked(node) for test in self._prices.sellers[self._prices.features[feature]]}
        needed = self._prices.route([test for test in (*node.route, *_use(node)) if test in read], bought)
        is_plain = not self._run.terms.has_rounds  # only a round orders tests that no question may come to read
        return node._replace(route=tuple(test for test in node.route if is_plain or test in needed)), returns


def _use(node: Node) -> Counter[int]:
    """For how many training rows a subtree buys each test."""
    return sum(map(_use, node.children), Counter(dict.fromkeys(node.route, node.n_rows)))


def _asked(node: Node) -> set[int]:
    """The features that a subtree asks about."""
    return {node.question.feature}.union(*map(_asked, node.children)) if node.question else set()


def _branches(question: Question, codes: np.ndarray) -> np.ndarray:
    return np.append(question.yes, NO_RESULT)[codes]
