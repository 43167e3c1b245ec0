"""The masks that a trained policy visits, for fitting the predictor that gives its answers."""

from __future__ import annotations

from copy import copy
from functools import partial
from typing import Self

import numpy as np

from acqenv import Policy
from acqenv.episode.replay import Player
from acqenv.episode.rules import Rules
from acqenv.models.threads import side_by_side
from agents.training.run import Run
from generative import Rows
from generative.data.masks import Masks, Shown
from generative.data.rows import slices

_NEVER = np.iinfo(np.int16).max
_LEAST_PLAYS = 3000  # on the validation rows
_MOST_PLAYS_PER_ROW = 8
# What the other masks are for: a live case shows a belief at every step, and a test may be refused.
_SHORTENED = 0.3
_BORROWED = 0.08
_GENERAL = 0.1
_STRICT = 0.25


class VisitedMasks:
    """Draws masks as ``Masks`` does, from episodes that the policy plays on the rows themselves.

    About `n_steps` purchases are played on the training rows. A row that is left over borrows a random other's mask.
    """

    _strays = 1.0

    def __init__(self, policy: Policy, run: Run, val: Rows, general: Masks, n_steps: int) -> None:
        self._policy, self._run, self._general = policy, run, general
        self._rng = np.random.default_rng(run.policy_seed)
        steps = self._played(val, np.resize(np.arange(len(val)), max(len(val), _LEAST_PLAYS)))
        length = 1 + np.where(steps == _NEVER, 0, steps).max(axis=1).mean()
        self._n_plays = int(np.clip(n_steps / length, 1, _MOST_PLAYS_PER_ROW * len(run.task.train)))
        self._plays = {val: (np.arange(len(val)), steps)}

    def play_training_rows(self) -> None:
        """Make ready to draw from the training rows too, which takes most of the time."""
        train = self._run.task.train
        order = self._rng.permutation(len(train))
        self._plays[train] = order.argsort(), self._played(train, np.resize(order, self._n_plays))

    def strictly(self) -> Self:
        """The same, with far fewer masks other than those at which the policy stops."""
        strict = copy(self)
        strict._strays = _STRICT
        return strict

    def draw(self, rows: Rows, n: int, rng: np.random.Generator) -> Shown:
        """`n` of the training or validation rows, each under a mask of its own."""
        first_play, steps = self._plays[rows]
        index, kind = rows.cycle(n, rng), rng.random(n) / self._strays
        n_own = (len(steps) - first_play[index] + len(rows) - 1) // len(rows)
        # A row that is drawn several times gets plays that lie far apart, and so have different budgets.
        turn = np.resize(rng.random(min(n, len(rows))), n) + np.arange(n) // len(rows) / -(-n // len(rows))
        own = first_play[index] + len(rows) * (turn % 1 * n_own).astype(np.int64)
        steps = steps[np.where((kind < _BORROWED) | (n_own == 0), rng.integers(len(steps), size=n), own)]
        last = np.where(steps == _NEVER, 0, steps).max(axis=1)
        shown = steps <= np.minimum(rng.random(n) / (self._strays * _SHORTENED) * (last + 1), last)[:, None]
        values, general = rows.values[index], (kind > _BORROWED) & (kind < _BORROWED + _GENERAL)
        shown[general] = self._general.over(values[general], rng)
        return Shown(values, shown & ~np.isnan(values), rows.targets[index])

    def _played(self, rows: Rows, index: np.ndarray) -> np.ndarray:
        """(len(index), n_features): the step at which each feature's test was tried, which is 0 for a known one."""
        run, prices = self._run, self._run.task.prices
        rules = Rules(run.task.schema, run.terms)
        turn = self._rng.random(len(rows))[index] + np.arange(len(index)) // len(rows) / -(-len(index) // len(rows))
        span = prices.budget_range(run.terms.budget)
        budgets = span.start + span.step * (turn % 1 * len(span)).astype(np.int64)

        def part(chunk: slice) -> np.ndarray:
            values, rng = rows.values[index[chunk]], np.random.default_rng(chunk.start)
            state = Player(self._policy, rules, rng).play_out(values, budgets[chunk])
            # The tests that were out are numbered first, and have shown nothing.
            steps = prices.step_seen(state.position)
            is_shown = state.observed | ((steps > 0) & np.isnan(values))
            return np.where(is_shown | prices.known, steps, _NEVER).astype(np.int16)

        size = max(1024, 2**19 // run.task.layout.size)
        return np.concatenate(side_by_side(partial(part, chunk) for chunk in slices(len(index), size)))
