"""A network that predicts what each test gains over stopping, and the policy that acts on it.

``dime``, ``dqn`` and ``lookahead`` share both, and differ in the gains that they teach it.
"""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from acqenv import Predictor
from acqenv.episode.policies import PolicyState, ScoringPolicy
from acqenv.episode.step import checked_predict
from acqenv.problem.schema import Schema
from agents.sb3.belief import with_belief
from generative.layers import PointNet, mlp

_RUNGS = np.arange(8, dtype=np.float32)  # the budget left is also given as "at least k typical tests"
_SHARPNESS = 20
_LEAST_SCALE = 0.03  # of the blind loss


@dataclass(frozen=True)
class Design:
    """The shape of a gain network, and the units that make its inputs and outputs about 1."""

    hidden: tuple[int, ...]
    set_size: int  # the length of a PointNet code of the values; 0 feeds them in as they are
    blind_loss: float
    greedy: bool  # gains are those of one step, and are ranked per price


class Inputs(NamedTuple):
    """What the network reads, and the unit of its outputs in each row."""

    features: np.ndarray
    scale: np.ndarray


class GainNetwork(nn.Module):
    """Maps :attr:`Inputs.features` to one number per test: a value shared by all, plus each test's advantage."""

    def __init__(self, schema: Schema, design: Design) -> None:
        super().__init__()
        self.layout = layout = schema.layout
        self.points = PointNet(layout.columns, design.set_size) if design.set_size else None
        width = layout.size + schema.target.n_classes + 1 + len(_RUNGS) + 3
        width += design.set_size - layout.columns.width if design.set_size else 0
        self.layers = mlp([width, *design.hidden, layout.n_tests + 1])

    def forward(self, features: Tensor) -> Tensor:
        """(B, n_tests), in units of :attr:`Inputs.scale`."""
        if self.points is not None:
            parts = self.layout.split(features[:, : self.layout.size])
            rest = features[:, self.layout.columns.width :]
            features = torch.cat([self.points(parts.values, parts.observed), rest], dim=1)
        output = self.layers(features)
        return output[:, :-1] - output[:, :-1].mean(dim=1, keepdim=True) + output[:, -1:]


@dataclass(eq=False)
class GainPolicy(ScoringPolicy):
    """Buys the test whose gain most exceeds its cost, or if greedy the best per price, and stops when none pays."""

    schema: Schema
    design: Design
    network: GainNetwork
    predictor: Predictor
    cost_weight: float
    cost_weight_range: tuple[float, float] | None = None  # if it was trained for any in this range, and for 0

    def scores(self, observations: np.ndarray) -> np.ndarray:
        """The scores under this policy's cost weight."""
        predictions = checked_predict(self.predictor, self.schema.target, *self.schema.layout.features(observations))
        return self.scores_given(observations, predictions, np.full(len(observations), self.cost_weight))

    def with_cost_weight(self, cost_weight: float) -> Self:
        """The same network, acting on another cost weight."""
        return dataclasses.replace(self, cost_weight=cost_weight)

    def scores_given(self, observations: np.ndarray, predictions: np.ndarray, cost_weights: np.ndarray) -> np.ndarray:
        """The scores, where the predictor's output is at hand and each row has a cost weight of its own."""
        inputs = self.inputs(observations, predictions, cost_weights)
        gains = self.gains(inputs)
        if self.design.greedy:  # a gain is never below 0, so lower estimates are squeezed in just above it
            least = 1e-3 * np.exp(np.minimum(gains, 0)) * inputs.scale[:, None]
            return self.per_price(np.maximum(gains, least), observations, self.cost_weight)
        scores = np.zeros((len(gains), gains.shape[1] + 1), dtype=np.float32)
        scores[:, :-1] = gains - cost_weights[:, None] * self.asking_prices(observations)
        return scores * (_SHARPNESS / inputs.scale[:, None])

    def sharpness(self, predictions: np.ndarray) -> np.ndarray:
        """(B,): a score is a test's gain, less its cost, times this."""
        return _SHARPNESS / self._scale(predictions)

    def _scale(self, predictions: np.ndarray) -> np.ndarray:
        """No test gains more than the loss that the predictor expects, which falls a hundredfold in an episode."""
        target, blind = self.schema.target, self.design.blind_loss
        loss = (
            -target.objective.expected_merit(predictions) if target.n_classes else np.full(len(predictions), blind / 2)
        )
        return (loss + _LEAST_SCALE * blind).astype(np.float32)

    def gains(self, inputs: Inputs) -> np.ndarray:
        """(B, n_tests): what buying each test adds to the return of stopping, before its own price."""
        with torch.no_grad():
            features = torch.from_numpy(inputs.features).to(next(self.network.parameters()).device)
            return self.network(features).cpu().numpy() * inputs.scale[:, None]

    def inputs(self, observations: np.ndarray, predictions: np.ndarray, cost_weights: np.ndarray) -> Inputs:
        """The observation, the belief, the budget left in typical tests, and how dear a typical test is."""
        prices, blind, scale = self.schema.prices, self.design.blind_loss, self._scale(predictions)
        left = self.schema.layout.split(observations).budget_left * np.float32(prices.total / prices.typical)
        dearness = np.log1p(100 * cost_weights * prices.typical / np.stack([np.full_like(scale, blind), scale])) / 2
        parts = [
            with_belief(observations, predictions),
            np.clip(left - _RUNGS, 0, 1),
            dearness.T,
            cost_weights[:, None] == 0,
        ]
        return Inputs(np.concatenate(parts, axis=1, dtype=np.float32), scale)

    def state(self) -> PolicyState:
        """JSON data and arrays for :meth:`restore`."""
        arrays = {key: value.cpu().numpy().copy() for key, value in self.network.state_dict().items()}
        terms = {"cost_weight": self.cost_weight, "cost_weight_range": self.cost_weight_range}
        return {"design": dataclasses.asdict(self.design), **terms}, arrays

    @classmethod
    def restore(
        cls, config: dict[str, Any], arrays: dict[str, np.ndarray], schema: Schema, predictor: Predictor
    ) -> Self:
        """Undo :meth:`state`."""
        design = Design(**{**config["design"], "hidden": tuple(config["design"]["hidden"])})
        with torch.random.fork_rng([]):  # initial weights are drawn, and loading should not move the caller's stream
            network = GainNetwork(schema, design)
        network.load_state_dict({key: torch.tensor(value) for key, value in arrays.items()})
        return cls(schema, design, network, predictor, config["cost_weight"], config["cost_weight_range"])
