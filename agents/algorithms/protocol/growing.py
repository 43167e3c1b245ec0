"""Grow a flowchart on the training rows, and prune it on the validation rows.

At each node the most promising questions are each followed to the end, and the one whose subtree earns most, less
what its tests cost, is kept. So a dear test is bought where it pays, and a question may just prepare another.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from acqenv.problem.prices import MICRO
from agents.algorithms.protocol.questions import Question, Questions
from agents.training.run import Run
from generative.rows import at_most
from generative.trees.chart import NO_RESULT, Chart, ChartSettings

_MOST_ROWS = 20_000
_MOST_FEATURES = 80  # of more, only those that tell most at the root are asked about
_SEARCHED_LEVELS = 4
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
    price: float = 0.0
    children: tuple[Node, ...] = ()


class Grower:
    """Builds the chart for a run's objective, cost weight and highest budget."""

    def __init__(self, run: Run, settings: ChartSettings) -> None:
        task, self._run, self._settings = run.task, run, settings
        self._rows = at_most(_MOST_ROWS, task.train, np.random.default_rng(run.policy_seed))
        self._objective, self._prices = task.target.objective, task.prices
        self._questions = Questions(task, self._rows, settings.min_rows)
        self._codes, self._cap = self._questions.codes(self._rows), task.prices.budget_range(run.budget)[-1]
        self._features = list(range(len(task.features)))

    def chart(self) -> Chart:
        """Grow and prune."""
        task, rows, n_classes = self._run.task, np.arange(len(self._rows)), self._objective.n_classes
        if len(self._features) > _MOST_FEATURES:
            self._features = [one.feature for one, _ in self._candidates(rows, frozenset(), len(self._features))][
                :_MOST_FEATURES
            ]
        root = self._grow(rows, np.full(n_classes, 1 / max(n_classes, 1)), frozenset(), 0)
        nodes = [self._pruned(root, self._questions.codes(task.val), task.val.targets)[0]]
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
        arrays = {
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

    def _grow(self, rows: np.ndarray, above: np.ndarray, bought: frozenset[int], depth: int) -> Node:
        best, settings = self._leaf(rows, above), self._settings
        if depth == settings.max_depth or len(rows) < 2 * settings.min_rows:
            return best
        leaf, n_tried = best, settings.n_tried if depth < _SEARCHED_LEVELS else 1
        for question, price in self._candidates(rows, bought, n_tried):
            branches = _branches(question, self._codes[question.feature, rows])
            cost = (
                self._run.cost_weight * self._paid(price, branches).sum()
                + (1 + _DOUBT * len(rows) ** 0.5) * self._run.task.blind_loss
            )
            if -cost <= best.value:  # no subtree earns more than 0
                continue
            after = bought | {int(self._prices.test_of_feature[question.feature])} - {-1}
            children = tuple(self._grow(rows[branches == branch], leaf.belief, after, depth + 1) for branch in range(3))
            if (value := sum(child.value for child in children) - cost) > best.value:
                best = leaf._replace(value=value, question=question, price=price, children=children)
        return best

    def _leaf(self, rows: np.ndarray, above: np.ndarray) -> Node:
        """A leaf with too few rows answers as the node above does, so that it gives none of them away."""
        targets, n, objective = self._rows.targets[rows], len(rows), self._objective
        if n < self._settings.min_rows and n < len(self._rows):
            return Node(above, n, float(objective.merit(np.broadcast_to(above, (n, *above.shape)), targets).sum()))
        if not objective.n_classes:
            median = np.array(np.median(targets))
            return Node(median, n, float(-np.abs(targets - median).sum() * (n + 1) / n))
        counts, classes = np.bincount(targets, minlength=objective.n_classes), np.arange(objective.n_classes)
        total = counts + _PRIOR_ROWS * above
        without = np.maximum(total - np.eye(len(classes)), 0) / (n - 1 + _PRIOR_ROWS)
        return Node(total / total.sum(), n, float(counts @ objective.merit(without + 1e-12, classes)))

    def _candidates(self, rows: np.ndarray, bought: frozenset[int], n: int) -> list[tuple[Question, float]]:
        """Affordable questions with their prices: in turn the best by net gain, by gain per price, and by gain."""
        prices, found = self._prices, []
        have = np.isin(range(len(prices.tests)), list(bought))
        spent, asking = prices.micro_bill(have), prices.micro_asking((have @ prices.in_group)[None])[0] * ~have
        for feature in self._features:
            price = 0 if prices.known[feature] else asking[prices.test_of_feature[feature]]
            if spent + price <= self._cap and (question := self._questions.best(feature, rows)) is not None:
                found.append((question, float(price) / MICRO))
        gains, costs = np.array([[question.gain, price] for question, price in found]).reshape(-1, 2).T
        scores = (gains - self._run.cost_weight * costs * len(rows), gains / (costs + 0.1 * prices.cheapest), gains)
        turns = np.column_stack([np.argsort(-score, kind="stable") for score in scores]).ravel()
        return [found[place] for place in list(dict.fromkeys(turns.tolist()))[:n]]

    def _paid(self, price: float, branches: np.ndarray) -> np.ndarray:
        return price * ((branches != NO_RESULT) | (self._run.missing == "charge"))

    def _pruned(self, node: Node, codes: np.ndarray, targets: np.ndarray) -> tuple[Node, np.ndarray]:
        """The subtree without what does harm or changes no answer, and the return of each of these validation rows."""
        leaf = Node(node.belief, node.n_rows, node.value)
        stopping = self._objective.merit(np.broadcast_to(node.belief, (len(targets), *node.belief.shape)), targets)
        if node.question is None:
            return leaf, stopping
        branches, children = _branches(node.question, codes[node.question.feature]), []
        returns = -self._run.cost_weight * self._paid(node.price, branches)
        for branch, child in enumerate(node.children):
            kept, own = self._pruned(child, codes[:, branches == branch], targets[branches == branch])
            returns[branches == branch] += own
            children.append(kept)
        gains, answers = returns - stopping, self._objective.decide(np.array([child.belief for child in children]))
        answers = answers[[child.n_rows > 0 for child in children]]
        is_idle = not any(child.children for child in children) and (answers == answers[0]).all()
        if is_idle or (len(gains) and gains.sum() < -_PRUNING_ERRORS * gains.std() * len(gains) ** 0.5):
            return leaf, stopping
        return node._replace(children=tuple(children)), returns


def _branches(question: Question, codes: np.ndarray) -> np.ndarray:
    return np.append(question.yes, NO_RESULT)[codes]
