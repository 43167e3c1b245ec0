"""The masks that a trained policy visits, for fitting the predictor that gives its answers."""

from __future__ import annotations

from copy import copy
from threading import Lock
from typing import Self

import numpy as np

from acqenv.episode.protocols import Policy
from acqenv.episode.replay import Player
from acqenv.episode.rules import Rules
from acqenv.problem.task import Task
from generative import Rows
from generative.data.masks import Masks, Shown
from generative.data.rows import slices

_NEVER = np.iinfo(np.int16).max
_WORK_PER_ROW = 2e7  # what playing the rows may take, in multiplications
# What the other masks are for: a live case shows a belief at every step, and a test may be refused.
_SHORTENED, _BORROWED, _GENERAL = 0.3, 0.08, 0.1
_STRICT = 0.25


class VisitedMasks:
    """Draws masks as ``Masks`` does, from episodes that the policy plays on a fold's own rows.

    Each row is played up to four times, under other budgets. Where that is too dear, a row that is left over borrows
    a random other's mask.
    """

    _strays = 1.0

    def __init__(self, policy: Policy, fold: Task, rules: Rules, general: Masks, seed: int) -> None:
        self._policy, self._fold, self._rules, self._general, self._seed = policy, fold, rules, general, seed
        self._plays, self._lock = dict[Rows, tuple[np.ndarray, np.ndarray]](), Lock()

    def strictly(self) -> Self:
        """The same, with far fewer masks other than those at which the policy stops."""
        strict = copy(self)
        strict._strays = _STRICT
        return strict

    def draw(self, rows: Rows, n: int, rng: np.random.Generator) -> Shown:
        """`n` of the fold's training or validation rows, each under a mask of its own. Other `rows` stand for both."""
        if rows not in (parts := (self._fold.train, self._fold.val)):
            draws = (self.draw(part, n * len(part) // sum(map(len, parts)), rng) for part in parts)
            return Shown.joined(draws)
        with self._lock:
            first_play, steps = self._plays[rows] = self._plays.get(rows) or self._played(rows)
        index, kind = rows.cycle(n, rng), rng.random(n) / self._strays
        n_own = (len(steps) - first_play[index] + len(rows) - 1) // len(rows)
        own = first_play[index] + len(rows) * (_turns(n, len(rows), rng) * n_own).astype(np.int64)
        steps = steps[np.where((kind < _BORROWED) | (n_own == 0), rng.integers(len(steps), size=n), own)]
        last = np.where(steps == _NEVER, 0, steps).max(axis=1)
        shown = steps <= np.minimum(rng.random(n) / (self._strays * _SHORTENED) * (last + 1), last)[:, None]
        values, general = rows.values[index], (kind > _BORROWED) & (kind < _BORROWED + _GENERAL)
        shown[general] = self._general.over(values[general], rng)
        return Shown(values, shown & ~np.isnan(values), rows.targets[index])

    def _played(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """Each row's first play, and for every play the step at which each feature's test was tried: 0 if known."""
        rules, prices, rng = self._rules, self._rules.schema.prices, np.random.default_rng(self._seed)
        span, order = prices.budget_range(rules.terms.budget), rng.permutation(len(rows))
        index = np.tile(order, min(len(span), 4))
        budgets = span.start + span.step * (_turns(len(index), len(rows), rng) * len(span)).astype(np.int64)
        work_left, parts = _WORK_PER_ROW * max(len(rows), 2000), []
        per_step = 300_000 + getattr(self._policy, "work", 0)
        for chunk in slices(len(index), 2000):
            state = Player(self._policy, rules, rng).play_out(values := rows.values[index[chunk]], budgets[chunk])
            steps = prices.step_seen(state.position)  # the tests that were out come first, and have shown nothing
            is_shown = state.observed | ((steps > 0) & np.isnan(values))
            parts.append(np.where(is_shown | prices.known, steps, _NEVER).astype(np.int16))
            if (work_left := work_left - int(state.n_attempted.sum()) * per_step) < 0:
                break
        return order.argsort(), np.concatenate(parts)


def _turns(n: int, n_rows: int, rng: np.random.Generator) -> np.ndarray:
    """(n,), from 0 to 1, for rows that repeat every `n_rows`: those of one row lie far apart."""
    return (np.resize(rng.random(min(n, n_rows)), n) + np.arange(n) // n_rows / -(-n // n_rows)) % 1
