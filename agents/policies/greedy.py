"""The policy of exact gains, which may lean towards one order that is good for everyone."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from acqenv import Predictor
from acqenv.episode.policies import FixedOrders, ScoringPolicy
from acqenv.episode.rules import Rules
from acqenv.episode.state import State
from acqenv.models.registry import restore
from acqenv.problem.prices import MICRO
from acqenv.problem.schema import Schema
from agents.policies.gain import expected_loss, sharpened
from agents.policies.one_step import OneStepGains, margins_of
from agents.policies.planning import Pace
from generative.fitting.weights import Arrays, Saved, nested, part_of


@dataclass(eq=False)
class GreedyPolicy(ScoringPolicy):
    """Buys the test whose exact gain most exceeds its cost, and stops when none pays."""

    heeds_prices = True

    schema: Schema
    one_step: OneStepGains
    blind_loss: float
    cost_weight: float = 0.0
    cost_weight_range: tuple[float, float] | None = None
    order: ScoringPolicy | None = None
    leaning: float = 2.0  # another test has to gain this many times as much as the order's next one
    opening: int = 0  # so many of the order's first tests tell only together, which no gain of one step shows
    opening_gain: float = 0.0
    fixed_within: int = -1  # up to this budget, at its own prices and cost weight, it follows the order and no gain
    pace: Pace | None = None  # if it plans rounds

    @property
    def plans_rounds(self) -> bool:  # type: ignore[override]
        """A fixed set needs no plan."""
        return self.pace is not None or self.is_fixed

    @property
    def is_fixed(self) -> bool:
        """Whether everyone gets the same tests, under the terms that it was trained for."""
        return self.fixed_within >= 0

    @property
    def work(self) -> int:
        """About how many multiplications its exact gains take in one state."""
        return 0 if self.is_fixed else self.one_step.model.gain_work * (self.pace.work if self.pace else 1)

    def imagined(self, state: State, rng: Any) -> tuple[np.ndarray, np.ndarray]:
        """From the model of its gains."""
        return self.one_step.model.sample_missing(state.values, state.observed, rng)

    def scores(self, state: State, rules: Rules) -> np.ndarray:
        """Each test's gain less its cost, and 0 for STOP."""
        scores = np.zeros(state.legal.shape) if self.order is None else self.order.scores(state, rules)
        is_as_trained = rules.trained_prices is None and rules.terms.cost_weight == self.cost_weight
        if len(own := np.flatnonzero((state.micro_budget > self.fixed_within) | (not is_as_trained))):
            scores[own] = self._by_gains(state if len(own) == len(state) else state[own], rules, scores[own, :-1])
        return scores

    def _by_gains(self, state: State, rules: Rules, ranks: np.ndarray) -> np.ndarray:
        weights, prices, rows = np.full(len(state), rules.terms.cost_weight), rules.schema.prices, np.arange(len(state))
        if rules.rounds:
            gains = (self.pace or Pace()).gains(self.one_step, state, rules, self.schema)
        else:
            gains = self.one_step.gains(state, rules, weights, self.schema)
        loss, legal = np.full(len(state), self.blind_loss / 2), state.legal[:, :-1]
        if np.ptp(prices.micro_first) or prices.fee_groups:  # only then does it bear on the choice
            predictions = self.one_step.model.predict(state.values, state.observed)
            loss = expected_loss(self.schema.objective(state.values), predictions, self.blind_loss)
        best = np.max(gains - weights[:, None] * rules.asking_prices(state), 1, where=legal, initial=-self.blind_loss)
        if self.order is not None:
            following = np.where(legal, ranks, -np.inf).argmax(axis=1)
            rise = prices.micro_first / rules.inflation - self.schema.prices.micro_first
            gains[rows, following] *= np.where(rise[following] > 1, 1, self.leaning)  # its place was for another price
        margins = margins_of(state, rules, gains, weights, loss)
        margins += (best - np.max(margins, axis=1, where=legal, initial=-1e9))[:, None]  # leaning does not move STOP
        if self.opening:
            first = (ranks.argsort(axis=1).argsort(axis=1) >= ranks.shape[1] - self.opening) & ~state.attempted
            bill = prices.micro_bill(first, state.fees_paid)
            worth = self.opening_gain - weights * bill / MICRO
            # A case's last purchase needs no looking ahead.
            is_last = (first.sum(axis=1) == 1) & (state.micro_left - bill < prices.cheapest * MICRO)
            opens = np.flatnonzero(first[rows, following] & (bill <= state.micro_left) & (worth > 0) & ~is_last)
            margins[opens, following[opens]] = np.maximum(best, 0)[opens] + worth[opens]
        return sharpened(state, rules, np.pad(margins, ((0, 0), (0, 1))), loss)

    def state(self) -> Saved:
        """JSON data and arrays for :meth:`restore`."""
        names = ("blind_loss", "cost_weight", "cost_weight_range", "leaning", "opening", "opening_gain", "fixed_within")
        config, arrays = {"own": {name: getattr(self, name) for name in names}}, Arrays()
        config["gains"] = {name: value for name, value in vars(self.one_step).items() if name != "model"}
        config |= {"pace": vars(self.pace)} if self.pace else {}
        for name, part in (("outcomes", self.one_step.model), ("order", self.order)):
            if part is not None:
                config[name], own = part.state()  # type: ignore[misc]
                arrays |= nested(name, own)
        return config, arrays

    @classmethod
    def restore(cls, config: dict[str, Any], arrays: Arrays, schema: Schema, predictor: Predictor) -> Self:
        """Undo :meth:`state`."""
        one_step = OneStepGains(restore(config["outcomes"], part_of("outcomes", arrays)), **config["gains"])
        order = (
            FixedOrders.restore(config["order"], part_of("order", arrays), schema, predictor)
            if "order" in config
            else None
        )
        return cls(
            schema, one_step, order=order, pace=Pace(**config["pace"]) if "pace" in config else None, **config["own"]
        )
