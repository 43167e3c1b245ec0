"""The validation rows as agents use them: to compare policies, and to settle when a policy stops."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from acqenv.episode.policies import ScoringPolicy
from acqenv.episode.prediction import checked_predict
from acqenv.episode.protocols import Policy, Predictor
from acqenv.episode.replay import Player, play_on
from acqenv.episode.rules import Rules
from acqenv.episode.state import State
from acqenv.problem.prices import draw_budgets
from acqenv.problem.task import Task
from acqenv.problem.terms import Terms

_THRESHOLDS = 200
# A few dear mistakes would decide every comparison by luck. So this share of an error cost is its expectation, and the
# rest, which keeps an overconfident predictor in check, is what the row really cost.
# Beyond a thousand rows, the share falls.
_BELIEF_WEIGHT = 0.5


class Holdout:
    """Up to `most_rows` validation rows, each always under the same budget."""

    def __init__(self, task: Task, terms: Terms, most_rows: int = 2000) -> None:
        rng, budgets = np.random.default_rng(0), task.prices.budget_range(terms.budget)
        # Under a range of budgets, a few rows are met several times, so that the draw of budgets adds little noise.
        size = min(most_rows, len(task.val) * min(len(budgets), 10))
        self._index = np.resize(rng.permutation(len(task.val)), size)
        self.rows, distinct = task.val[self._index], np.unique(self._index)
        groups = task.groups.get("val", np.arange(len(task.val)))[distinct]
        self._weights, self._groups = task.val.counts[distinct], np.unique(groups, return_inverse=True)[1]
        self.micro_budgets = draw_budgets(budgets, size, rng)
        self.rules = Rules(task.schema, terms)
        self.cost_weight = terms.cost_weight

    def returns(self, policy: Policy, predictor: Predictor, bonus: float = 0.0) -> np.ndarray:
        """Each row's terminal return, plus `bonus` times the quality of its answer."""
        return self.returns_at(self.ends(policy), predictor, bonus)

    def ends(self, policy: Policy) -> State:
        """How every episode ends, which does not depend on who gives the answers."""
        return Player(policy, self.rules).play_out(self.rows.values, self.micro_budgets)

    def returns_at(self, state: State, predictor: Predictor, bonus: float = 0.0) -> np.ndarray:
        """:meth:`returns`, from the :meth:`ends`."""
        return self.by_row(self._stopping(state, predictor, bonus))

    def by_row(self, outcomes: np.ndarray) -> np.ndarray:
        """The outcome of each row, or of each group, weighted so that their mean is that over all the rows.

        Only those are independent of each other, and a row's several episodes are not.
        """
        repeats = np.bincount(self._index)
        means = np.bincount(self._index, outcomes)[repeats > 0] / repeats[repeats > 0]
        return np.bincount(self._groups, means * self._weights) * (self._groups.max() + 1) / self._weights.sum()

    def best_prefix(self, order: Sequence[int], predictor: Predictor, least: int = 0) -> tuple[int, float]:
        """The length, of at least `least`, at which a :class:`FixedOrder` earns most, and its mean return."""
        return best_prefix([(self, predictor)], order, least)

    def prefix_returns(self, order: Sequence[int], predictor: Predictor) -> Iterator[tuple[float, float]]:
        """The mean return and the mean cost of following none of `order`, then its first test, and so on."""
        state, tests, before = self._start(self.rules), np.array(order), None
        for length in range(len(order) + 1):  # a test may open earlier ones that had to wait for it
            while len(lanes := np.flatnonzero((legal := state.legal[:, tests[:length]]).any(axis=1))):
                actions = tests[legal[lanes].argmax(axis=1)]
                state = state.with_rows(lanes, self.rules.apply_at_once(state[lanes], actions, self.rows.values[lanes]))
            if state is not before:
                before, mean = state, float(self.by_row(self._stopping(state, predictor)).mean())
            yield mean, self.cost_weight * float(state.spent.mean())

    def best_length(self, policy: ScoringPolicy, predictor: Predictor) -> int:
        """After how many of its tests the mean return peaks. The policy's own STOP is ignored."""
        return int(self._unroll(policy, predictor, slack=1)[0].mean(axis=1).argmax())

    def best_stop_score(self, policy: ScoringPolicy, predictor: Predictor) -> tuple[float, float]:
        """The constant score for STOP that gives the highest mean return, and that return."""
        returns, scores = self._unroll(policy, predictor, slack=2)
        met = scores[np.isfinite(scores)]
        if not len(met):
            return 0.0, float(returns[0].mean())
        candidates = [met.min() - 1]
        if self.rules.terms.allow_stop:  # halfway between scores that were met, so that rounding decides nothing
            levels = np.unique([*np.quantile(met, np.linspace(0, 1, _THRESHOLDS), method="lower"), met.max() + 1])
            candidates += [*(levels[1:] + levels[:-1]) / 2]
        lanes = np.arange(returns.shape[1])
        means = [returns[(scores < candidate).argmax(axis=0), lanes].mean() for candidate in candidates]
        return float(candidates[int(np.argmax(means))]), float(np.max(means))

    def _start(self, rules: Rules) -> State:
        return rules.start(self.rows.values, self.micro_budgets, uniform=np.random.default_rng(0).random)

    def _stopping(self, state: State, predictor: Predictor, bonus: float = 0.0) -> np.ndarray:
        """Each row's return if it stopped now."""
        target = self.rules.schema.target
        predictions = checked_predict(predictor, target, state.values, state.observed)
        objective = self.rules.schema.objective(state.values)
        merit, quality = (judge(predictions, self.rows.targets) for judge in (objective.merit, objective.quality))
        if target.error_costs is not None:
            merit += _BELIEF_WEIGHT * min(1000 / len(merit), 1) * (objective.expected_merit(predictions) - merit)
        return merit + bonus * quality - self.cost_weight * self.rules.outlay(state)

    def _unroll(self, policy: ScoringPolicy, predictor: Predictor, slack: float) -> tuple[np.ndarray, np.ndarray]:
        """Buy on and on. For each step and row: the return of stopping there, and the score of the next test.

        It ends once the bill alone is `slack` times the loss of the best return so far.
        """
        rules, returns, scores = self.rules.under(allow_stop=False), list[np.ndarray](), list[np.ndarray]()

        def best_test(state: State) -> np.ndarray:
            running = state.legal[:, :-1].any(axis=1)
            actions, ranked = np.full(len(state), rules.stop), policy.legal_scores(state[running], rules)
            actions[running], scores[-1][running] = ranked.argmax(axis=1), ranked.max(axis=1)
            return actions

        for state in play_on(self._start(rules), rules, self.rows.values, best_test):
            returns.append(self._stopping(state, predictor))
            scores.append(np.full(len(state), -np.inf))
            too_dear = self.cost_weight * state.spent.mean() > -slack * max(one.mean() for one in returns)
            if (too_dear and self.rules.terms.allow_stop) or not state.legal[:, :-1].any():
                break
        return np.array(returns), np.array(scores)


def best_prefix(folds: Sequence[tuple[Holdout, Predictor]], order: Sequence[int], least: int = 0) -> tuple[int, float]:
    """:meth:`Holdout.best_prefix` over several folds, each with its own predictor."""
    terms, means = folds[0][0].rules.terms, list[float]()
    for each in zip(*(holdout.prefix_returns(order, predictor) for holdout, predictor in folds), strict=True):
        mean, cost = np.mean(each, axis=0)
        means.append(float(mean))
        if terms.allow_stop and len(means) > least and cost > -max(means):
            break
    best = least + int(np.argmax(means[least:]))
    # Where money is no object and only the budget ends the order, the rest stand by for tests that cannot be had.
    if not terms.allow_stop or (not terms.cost_weight and means[-1] == means[best]):
        return len(order), means[-1]
    return best, means[best]
