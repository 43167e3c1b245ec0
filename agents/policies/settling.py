"""Buy until a followed model's answer is settled: the test that could most often turn it, for its price."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from acqenv.episode.policies import ScoringPolicy
from acqenv.episode.prediction import settled
from acqenv.episode.rules import Rules
from acqenv.episode.state import State
from acqenv.models.completions import Completions, Drawn, Memory
from acqenv.problem.schema import Schema
from agents.policies.requirements import undercut, with_what_they_open
from generative.fitting.weights import Arrays, Saved

_TRIED, _DISSENTERS = 8, 24  # tests whose influence is measured in a state, and on so many completions
_PRIOR = 3  # the completions' worth of what holds over all cases
_PROXY = 0.5  # of the doubt that a test's own value explains, which it is credited with in any case
_LEAST = 1e-5  # every input has this much influence, so that at a cost weight of 0 it is bought
_TESTS_TO_COME = 4  # the stopping rule stops where the doubt is worth less than so many typical tests
_TESTS_A_WAIT = 4  # where a wait costs as much as so many typical tests, one more round is planned for


def influence(completions: Completions, seed: int, n: int = 1000) -> np.ndarray:
    """(n_tests,): how often, or how far, the answer changes when a test's values are those of another row."""
    prices, rng = completions.schema.prices, np.random.default_rng(seed)
    blank = np.zeros((n, len(prices.features)), dtype=bool)
    raw = completions.schema.raw(completions.sample_missing(blank.astype(np.float32), blank, rng)[0])
    first, found = completions.targets(raw), np.zeros(len(prices.tests))
    for test in np.flatnonzero(prices.reveals[:, completions.followed.places].any(axis=1)).tolist():
        again = completions.targets(np.where(prices.reveals[test], np.roll(raw, 1, axis=0), raw))
        found[test] = _LEAST + np.mean(again != first if completions.schema.target.n_classes else abs(again - first))
    return found


@dataclass(eq=False)
class SettlingPolicy(ScoringPolicy):
    """A test gains its share of the expected loss, and the policy stops when none gains its cost.

    For classes the share is the test's *influence*: how many of the completions that dissent from the answer come round
    when only that test is drawn again. Unlike the gain of one step, it sees tests that matter only together. For a
    number it is the share of the variance that the test explains.
    """

    heeds_prices = plans_rounds = True

    schema: Schema
    completions: Completions
    overall: np.ndarray  # (n_tests,): each one's influence before anything is known
    cost_weight: float = 0.0
    cost_weight_range: tuple[float, float] | None = None

    @property
    def work(self) -> int:
        """About how many multiplications a step takes as long as."""
        return 10_000_000

    def imagined(self, state: State, rng: Any) -> tuple[np.ndarray, np.ndarray]:
        """From the completions."""
        return self.completions.sample_missing(*self._shown(state), rng)

    def scores(self, state: State, rules: Rules) -> np.ndarray:
        """By gain per price, with STOP at the cost weight."""
        weights, asking = np.full(len(state), rules.terms.cost_weight), rules.asking_prices(state)
        gains = self.gains(state)
        if rules.schema.gates.gates:
            gains = with_what_they_open(state, rules, gains, weights, self.completions.copula.presence)
        if rules.schema.prices.overlapping:
            gains = gains * ~undercut(state, rules)
        gains = np.where(gains > 0, gains, -1.0)
        if rules.rounds:
            gains = np.where(self._in_this_round(state, rules, gains, asking), gains, -1.0)
        return self.per_price(gains, asking, rules.terms.cost_weight)

    def gains(self, state: State) -> np.ndarray:
        """(B, n_tests)."""
        values, observed = self._shown(state)
        gains, own = np.zeros((len(state), len(self.overall))), ~self.completions.has_all(observed)
        if own.any():
            found = self._memory(self._gains, values[own], observed[own], self.completions.chunk)
            gains[own] = np.array(found)
        return gains

    def _shown(self, state: State) -> tuple[np.ndarray, np.ndarray]:
        return self.completions.with_gaps(state.values, state.observed, settled(self.schema, state))

    @cached_property
    def _memory(self) -> Memory:
        return Memory()

    def _gains(self, values: np.ndarray, observed: np.ndarray) -> np.ndarray:
        target, prices = self.schema.target, self.schema.prices
        belief = self.completions.believe(values, observed, drawn := self.completions.draw(values, observed))
        is_open = prices.any_of(~observed)
        overall = self.overall * is_open / self.overall.sum().clip(_LEAST)
        if not target.n_classes:
            errors = drawn.targets - belief[:, None]
            loss = (drawn.weights * (np.square(errors) if target.loss == "squared" else abs(errors))).sum(axis=1)
            told = self._explained(drawn, errors[..., None])
            shares = np.maximum(told, np.square(overall) / _PRIOR)
            shares = shares if target.loss == "squared" else 1 - np.sqrt(1 - shares.clip(max=1))
            return (loss[:, None] + _LEAST * _LEAST) * shares * is_open
        objective = self.schema.objective(values)
        dissents = drawn.targets != belief.argmax(axis=1)[:, None]
        n, classes = dissents.sum(axis=1, keepdims=True), np.argsort(-belief, axis=1)[:, None, :4]
        told = self._explained(drawn, drawn.targets[..., None] == classes) * n / (n + _PRIOR)
        guess = (told + np.square(overall) * _PRIOR / (n + _PRIOR)) * overall**0.7
        shares = np.maximum(self._influence(drawn, dissents, guess, overall), _PROXY * (told - 0.05))
        return -objective.expected_merit(belief)[:, None] * shares * is_open

    def _explained(self, drawn: Drawn, answers: np.ndarray) -> np.ndarray:
        """(B, n_tests): the share of the variance of `answers` (B, n_draws, k) that a line in each test explains."""
        weights = drawn.weights.astype(np.float32)[:, None]
        terms = self.completions.terms(drawn.values)
        terms, answers = terms - weights @ terms, (answers - weights @ answers).astype(np.float32)
        moments = np.square((weights * answers.swapaxes(1, 2)) @ terms).sum(axis=1)
        variances = (weights @ np.square(terms))[:, 0] + 1e-4
        shares = moments / variances / ((weights @ np.square(answers)).sum(axis=2) + 1e-12)
        features, starts = self.schema.prices.members
        return np.sqrt(np.add.reduceat(np.square(shares[:, features]), starts, axis=1)).clip(max=1)

    def _influence(self, drawn: Drawn, dissents: np.ndarray, guess: np.ndarray, overall: np.ndarray) -> np.ndarray:
        """(B, n_tests): measured for the tests with the best `guess` for their price, and from that for the others."""
        prices, found = self.schema.prices, overall.copy()
        if not len(own := np.flatnonzero(dissents.any(axis=1))):
            return found
        rows, guess, n = own[:, None], guess[own], dissents[own].sum(axis=1, keepdims=True)
        tests = np.argsort(-guess / (prices.micro_first + 1), axis=1, kind="stable")[:, :_TRIED]
        mixed = np.random.default_rng(0).permutation(dissents.shape[1])
        first = mixed[np.argsort(~dissents[own][:, mixed], axis=1, kind="stable")]
        sources, others = np.take_along_axis(first, np.arange(_DISSENTERS) % n, axis=1), np.resize(mixed, _DISSENTERS)
        changed = np.where(
            prices.reveals[tests][:, :, None], drawn.raw[rows, others][:, None], drawn.raw[rows, sources][:, None]
        )
        turned = (self.completions.targets(changed) != drawn.targets[rows, sources][:, None]).mean(axis=2) + 0.02
        tried = np.take_along_axis(guess, tests, axis=1)
        turned = turned * (tried > 0)
        shares = (
            np.sqrt(guess) * turned.sum(axis=1, keepdims=True) / (np.sqrt(tried).sum(axis=1, keepdims=True) + 1e-30)
        )
        shares = shares.clip(max=turned.max(axis=1, keepdims=True)) / 2
        np.put_along_axis(shares, tests, turned, axis=1)
        found[own] = shares * (guess / (guess.max(axis=1, keepdims=True) + 1e-30)) ** 0.2
        return found

    def _in_this_round(self, state: State, rules: Rules, gains: np.ndarray, asking: np.ndarray) -> np.ndarray:
        """(B, n_tests) bool. The rounds share the way from the best gain per price down to the cost weight."""
        prices, terms, left = rules.schema.prices, rules.terms, rules.rounds.left(state)  # type: ignore[union-attr]
        waits = terms.wait_price * prices.delays
        if waits.any():
            left = np.minimum(left, 1 + _TESTS_A_WAIT * prices.typical / waits.max())
        rates, is_open = gains / np.maximum(asking, 1e-6), state.ordered.any(axis=1)
        best = np.max(rates, axis=1, where=state.legal[:, :-1] | state.ordered, initial=1e-30)
        least = np.maximum(terms.cost_weight, 1e-3 * best)
        fits = (rates >= (best * (least / best) ** (1 / left.clip(1)))[:, None]) | (left <= 1)[:, None]
        fits &= ~(rules.rounds.is_full(state) & (left > 1))[:, None]  # type: ignore[union-attr]
        worth = np.where(fits & state.legal[:, :-1], gains - terms.cost_weight * asking, 0).clip(0)
        pays = worth.sum(axis=1) >= terms.cost_weight * (waits * (worth > 0)).max(axis=1)
        return fits & (pays | is_open)[:, None] | (prices.delays == 0)

    def state(self) -> Saved:
        """JSON data and arrays for :meth:`restore`."""
        config = {"settling": {"cost_weight": self.cost_weight, "cost_weight_range": self.cost_weight_range}}
        return config, {"overall": self.overall}

    @classmethod
    def restore(cls, config: dict[str, Any], arrays: Arrays, schema: Schema, predictor: Any) -> Self:
        """Undo :meth:`state`. The predictor is the completions."""
        return cls(schema, predictor, arrays["overall"], **config["settling"])


class StoppingRulePolicy(SettlingPolicy):
    """One order for everyone, by overall influence per price, until nearly all completions agree."""

    heeds_prices = plans_rounds = False

    def scores(self, state: State, rules: Rules) -> np.ndarray:
        """The cost weight sets the doubt at which it stops."""
        values, observed = self._shown(state)
        belief, prices = self.completions.predict(values, observed), self.schema.prices
        if self.schema.target.n_classes:
            doubt = -self.schema.objective(values).expected_merit(belief)
        else:
            doubt = self.completions.spread(values, observed, belief)
        goes_on = (doubt > _TESTS_TO_COME * rules.terms.cost_weight * prices.typical) & ~self.completions.has_all(
            observed
        )
        ranks = (self.overall / (prices.micro_first + 1)).argsort(kind="stable").argsort()
        return np.column_stack([np.tile(10.0 * ranks, (len(state), 1)), np.where(goes_on, -10, 10 * len(ranks))])
