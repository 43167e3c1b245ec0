"""A saved Stable-Baselines3 network as a policy, in NumPy."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from acqenv import Predictor
from acqenv.episode.policies import ScoringPolicy
from acqenv.episode.prediction import checked_predict
from acqenv.episode.rules import Rules
from acqenv.episode.state import State
from acqenv.models.registry import restore
from acqenv.problem.schema import Schema
from agents.policies.belief import with_belief
from generative.fitting.forward import Layers, SetEncoder, relu
from generative.fitting.weights import Arrays, Saved, nested, part_of

#: By the name of torch's class.
ACTIVATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "ReLU": relu,
    "Tanh": np.tanh,
    "ELU": lambda x: np.where(x > 0, x, np.expm1(np.minimum(x, 0))),
    "GELU": lambda x: x * (1 + np.vectorize(math.erf, "f")(x / 2**0.5)) / 2,
    "SiLU": lambda x: x * (1 + np.tanh(x / 2)) / 2,
    "LeakyReLU": lambda x: np.maximum(x, 0.01 * x),
}


class NetworkPolicy(ScoringPolicy):
    """Scores actions by a network's logits or Q-values. `config` and `arrays` are from :func:`export`.

    The belief that it reads is `predictor`'s, unless they hold a predictor of its own.
    """

    def __init__(self, config: dict[str, Any], arrays: Arrays, schema: Schema, predictor: Predictor) -> None:
        super().__init__(schema)
        self._config, self._arrays, self._predictor = config, arrays, predictor
        self.plans_rounds = config.get("rounds", False)
        if "belief" in config:
            self._predictor = restore(config["belief"], part_of("belief", arrays))
        extractor, *head = ("pi_features_extractor", "mlp_extractor.policy_net", "action_net")
        if config["network"] == "dqn":
            extractor, *head = ("q_net.features_extractor", "q_net.q_net")
        self._head = Layers(arrays, *head, activation=ACTIVATIONS[config["activation"]])
        if config["extractor"] == "pointnet":
            self._points = SetEncoder.of(schema.columns, arrays, f"{extractor}.points")
            self._trunk = Layers(arrays, f"{extractor}.trunk")

    def scores(self, state: State, rules: Rules) -> np.ndarray:
        """The logits or Q-values."""
        layout, inputs = self.schema.layout, rules.observe(state)
        seen, parts = (state.values, state.observed), layout.split(inputs)
        if self._config["reads_belief"]:
            inputs = with_belief(inputs, checked_predict(self._predictor, self.schema.target, *seen))
        if self._config["extractor"] == "pointnet":  # as in agents.PointNetExtractor
            rest = (parts.attempted, parts.fees_paid, parts.budget_left, inputs[:, layout.size :])
            inputs = np.concatenate([self._points.code(*seen), *rest], axis=1)
            inputs = relu(self._trunk(inputs)) if self._trunk.layers else inputs
        return self._head(inputs)

    def keeping_predictor(self) -> NetworkPolicy:
        """The same policy, which saves the predictor that it reads, so that another may give the answers."""
        if not self._config["reads_belief"]:
            return self
        config, arrays = self._predictor.state()  # type: ignore[attr-defined]
        saved = {**self._config, "belief": config}, {**self._arrays, **nested("belief", arrays)}
        return NetworkPolicy(*saved, self.schema, self._predictor)

    def state(self) -> Saved:
        """The first two arguments."""
        return self._config, self._arrays
