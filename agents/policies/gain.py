"""A network that predicts what each test gains over stopping, and the policy that acts on it.

``dqn`` and ``lookahead`` share both, and differ in the gains that they teach it.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from acqenv import Layout, Predictor
from acqenv.episode.policies import ScoringPolicy
from acqenv.episode.prediction import checked_predict
from acqenv.episode.rules import Rules
from acqenv.episode.state import State
from acqenv.models.registry import restore
from acqenv.problem.objective import Objective
from acqenv.problem.prices import MICRO
from acqenv.problem.schema import Schema
from agents.policies.belief import with_belief
from agents.policies.one_step import OneStepGains, margins_of, sparing_the_budget
from agents.policies.requirements import undercut
from generative.fitting.forward import Layers, SetEncoder
from generative.fitting.weights import Arrays, Saved, nested, part_of

_RUNGS = np.arange(8, dtype=np.float32)  # the budget left is also given as "at least k typical tests"
N_TERMS = len(_RUNGS) + 3  # the inputs that follow the observation and the belief
_SHARPNESS = 20
_LEAST_SCALE = 0.03  # of the blind loss
_LEAST_SHARE = 0.02  # of the favourite that any test is taken to replace
_UNDERCUT = 10.0  # times the expected loss: taken off the score of a test whose features can be had for less


@dataclass(frozen=True)
class Design:
    """The shape of a gain network, and the units that make its inputs and outputs about 1."""

    hidden: tuple[int, ...]
    set_size: int  # the length of a PointNet code of the values; 0 feeds them in as they are
    blind_loss: float
    greedy: bool  # as in a ``dime`` of formats 1 and 2: gains are those of one step, and are ranked per price


class Inputs(NamedTuple):
    """What the network reads, and the unit of its outputs in each row."""

    features: np.ndarray
    scale: np.ndarray


class GainNetwork:
    """Maps :attr:`Inputs.features` to one number per test: a value shared by all, plus each test's advantage."""

    def __init__(self, layout: Layout, weights: Arrays) -> None:
        self.weights, self._layout, self._layers = weights, layout, Layers(weights, "layers")
        self._points = SetEncoder.of(layout.columns, weights, "points") if "points.bias" in weights else None

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """(B, n_tests), in units of :attr:`Inputs.scale`."""
        if self._points is not None:
            code = self._points.code(*self._layout.features(features[:, : self._layout.size]))
            features = np.concatenate([code, features[:, self._layout.columns.width :]], axis=1)
        output = self._layers(features)
        return output[:, :-1] - output[:, :-1].mean(axis=1, keepdims=True) + output[:, -1:]


def expected_loss(objective: Objective, predictions: np.ndarray, blind: float) -> np.ndarray:
    """(B,): no test gains more than the loss that the predictor expects, which falls a hundredfold in an episode."""
    loss = -objective.expected_merit(predictions) if objective.n_classes else np.full(len(predictions), blind / 2)
    return (loss + _LEAST_SCALE * blind).astype(np.float32)


def sharpened(state: State, rules: Rules, scores: np.ndarray, loss: np.ndarray) -> np.ndarray:
    """Logits from each action's margin and the expected `loss`. A test that others offer for less comes last."""
    if rules.schema.prices.overlapping:
        scores[:, :-1] -= undercut(state, rules) * _UNDERCUT * loss[:, None]
    return scores * (_SHARPNESS / loss[:, None])


@dataclass(eq=False)
class GainPolicy(ScoringPolicy):
    """Buys the test whose gain most exceeds its cost, or if greedy the best per price, and stops when none pays."""

    heeds_prices = True

    schema: Schema
    design: Design
    network: GainNetwork
    predictor: Predictor
    cost_weight: float = 0.0
    cost_weight_range: tuple[float, float] | None = None  # if it was trained for any in this range, and for 0
    one_step: OneStepGains | None = None
    keeps_predictor: bool = False  # whether it saves its predictor, which it must if another gives the answers
    shunned: Sequence[int] = ()  # tests that look like noise, whose small gains are the network's own errors

    @property
    def work(self) -> int:
        """About how many multiplications its exact gains take in one state."""
        return self.one_step.model.gain_work if self.one_step and self.one_step.weight else 0

    def imagined(self, state: State, rng: Any) -> tuple[np.ndarray, np.ndarray] | None:
        """From the model of its exact gains."""
        return self.one_step.model.sample_missing(state.values, state.observed, rng) if self.one_step else None

    def scores(self, state: State, rules: Rules) -> np.ndarray:
        """Under the cost weight of the rules, if it was trained for any, and otherwise under its own."""
        predictions = checked_predict(self.predictor, self.schema.target, state.values, state.observed)
        weight = self.cost_weight if self.cost_weight_range is None else rules.terms.cost_weight
        return self.scores_given(state, rules, predictions, np.full(len(state), weight))

    def scores_given(self, state: State, rules: Rules, predictions: np.ndarray, cost_weights: np.ndarray) -> np.ndarray:
        """The scores, where the predictor's output is at hand and each row has a cost weight of its own."""
        inputs = self.inputs(state, rules, predictions, cost_weights)
        gains, asking = self.gains(inputs), rules.asking_prices(state)
        if self.design.greedy:  # a gain is never below 0, so lower estimates are squeezed in just above it
            least = 1e-3 * np.exp(np.minimum(gains, 0)) * inputs.scale[:, None]
            return self.per_price(np.maximum(gains, least), asking, self.cost_weight)
        if self.shunned:
            state = state.but(legal=state.legal & ~np.isin(np.arange(rules.stop + 1), self.shunned))
        scores = np.zeros((len(gains), gains.shape[1] + 1), dtype=np.float32)
        scores[:, :-1] = gains - cost_weights[:, None] * asking
        if rules.trained_prices is not None:
            scores[:, :-1] = self._at_new_prices(state, rules, gains, cost_weights, inputs.scale)
        one_step = self.one_step
        if one_step and one_step.weight and len(own := np.flatnonzero(state.n_attempted >= one_step.lead)):
            exact = one_step.gains(state[own], rules, cost_weights[own], self.schema)
            exact = margins_of(state[own], rules, exact, cost_weights[own], inputs.scale[own])
            scores[own, :-1] = (1 - one_step.weight) * scores[own, :-1] + one_step.weight * exact
        scores[:, list(self.shunned)] = scores.min(axis=1, keepdims=True) - inputs.scale[:, None]
        return sharpened(state, rules, scores, inputs.scale)

    def _at_new_prices(
        self, state: State, rules: Rules, gains: np.ndarray, cost_weights: np.ndarray, loss: np.ndarray
    ) -> np.ndarray:
        """(B, n_tests): each test's gain less its cost, where the network has learned its gains at other prices.

        A test's gain includes what the old favourite would add afterwards, at its old price. So even a useless test has
        a high gain. Only as far as a test replaces that favourite is its gain taken at its word.
        """
        rows, one_step = np.arange(len(gains))[:, None], self.one_step
        old, new = self.schema.prices.micro_asking(state.fees_paid) / MICRO, rules.asking_prices(state)
        margins = np.where(state.legal[:, :-1], gains - cost_weights[:, None] * old, -np.inf)
        favourite = margins.argmax(axis=1)[:, None]
        onward = np.maximum(margins[rows, favourite], 0)
        own = gains - onward if one_step is None else one_step.gains(state, rules, cost_weights, self.schema)
        replaces = np.clip((own + 1e-9) / (own[rows, favourite] + 1e-9).clip(1e-9), _LEAST_SHARE, 1)
        change = gains - cost_weights[:, None] * new - onward
        margins = onward + np.where(onward > 0, np.minimum(change, change / replaces), change)
        return sparing_the_budget(state, rules, margins, replaces * (new / rules.inflation - old), loss)

    def sharpness(self, state: State, predictions: np.ndarray) -> np.ndarray:
        """(B,): a score is a test's gain, less its cost, times this."""
        return _SHARPNESS / self._scale(state, predictions)

    def _scale(self, state: State, predictions: np.ndarray) -> np.ndarray:
        return expected_loss(self.schema.objective(state.values), predictions, self.design.blind_loss)

    def gains(self, inputs: Inputs) -> np.ndarray:
        """(B, n_tests): what buying each test adds to the return of stopping, before its own price."""
        return self.network(inputs.features) * inputs.scale[:, None]

    def inputs(self, state: State, rules: Rules, predictions: np.ndarray, cost_weights: np.ndarray) -> Inputs:
        """The observation, the belief, the budget left in typical tests, and a typical test's cost beside the loss."""
        prices, blind, scale = self.schema.prices, self.design.blind_loss, self._scale(state, predictions)
        left = self.schema.layout.split(observations := rules.observe(state)).budget_left * np.float32(
            prices.total / prices.typical
        )
        relative_cost = (
            np.log1p(100 * cost_weights * prices.typical / np.stack([np.full_like(scale, blind), scale])) / 2
        )
        terms = (np.clip(left - _RUNGS, 0, 1), relative_cost.T, cost_weights[:, None] == 0)
        return Inputs(np.concatenate([with_belief(observations, predictions), *terms], axis=1, dtype=np.float32), scale)

    def state(self) -> Saved:
        """JSON data and arrays for :meth:`restore`."""
        config: dict[str, Any] = {"cost_weight": self.cost_weight, "cost_weight_range": self.cost_weight_range}
        arrays, models = dict(self.network.weights), {"predictor": self.predictor} if self.keeps_predictor else {}
        if self.one_step is not None:
            config["guidance"] = {name: value for name, value in vars(self.one_step).items() if name != "model"}
            models["guide"] = self.one_step.model
        for name, model in models.items():
            config[name], own = model.state()  # type: ignore[attr-defined]
            arrays |= nested(name, own)
        return {"design": dataclasses.asdict(self.design), "shunned": list(self.shunned), **config}, arrays

    @classmethod
    def restore(cls, config: dict[str, Any], arrays: Arrays, schema: Schema, predictor: Predictor) -> Self:
        """Undo :meth:`state`."""
        design = Design(**{**config["design"], "hidden": tuple(config["design"]["hidden"])})
        network = GainNetwork(schema.layout, {key: array for key, array in arrays.items() if "/" not in key})
        own = {name: restore(config[name], part_of(name, arrays)) for name in ("predictor", "guide") if name in config}
        one_step = OneStepGains(own["guide"], **config["guidance"]) if "guide" in own else None
        terms = (config["cost_weight"], config["cost_weight_range"], one_step, "predictor" in own)
        return cls(schema, design, network, own.get("predictor", predictor), *terms, config.get("shunned", ()))
