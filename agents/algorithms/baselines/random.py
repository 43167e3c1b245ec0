"""Tests in random order: the floor that any agent has to clear."""

from __future__ import annotations

import zlib
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from acqenv import Predictor
from acqenv.episode.policies import ScoringPolicy
from acqenv.episode.rules import Rules
from acqenv.episode.state import State
from acqenv.problem.schema import Schema
from agents.training.agent import BuiltInAgent
from agents.training.run import Run
from agents.training.settings import PredictorChoice
from generative.fitting.weights import Arrays, Saved


@dataclass(frozen=True, kw_only=True)
class RandomSettings(PredictorChoice):
    """Settings of ``random``."""


class RandomPolicy(ScoringPolicy):
    """Buys `length` random legal tests.

    The draws are seeded by the batch of observations. So rows differ from each other and a replay repeats, but a row
    gets other tests in another batch, or as a live case.
    """

    def __init__(self, schema: Schema, seed: int, length: int) -> None:
        super().__init__(schema)
        self.seed, self.length = seed, length

    def scores(self, state: State, rules: Rules) -> np.ndarray:
        """All but equal scores for the tests."""
        rng = np.random.default_rng([self.seed, zlib.crc32(rules.observe(state).tobytes())])
        stop = np.where(state.n_attempted >= self.length, 30.0, -30.0)
        return np.column_stack([1e-3 * rng.random(state.position.shape), stop])

    def state(self) -> Saved:
        """JSON data and arrays for :meth:`restore`."""
        return {"seed": self.seed, "length": self.length}, {}

    @classmethod
    def restore(cls, config: dict[str, Any], arrays: Arrays, schema: Schema, predictor: Predictor) -> Self:
        """Undo :meth:`state`."""
        return cls(schema, **config)


class Random(BuiltInAgent[RandomSettings]):
    """Random tests, as many as pay on the validation rows."""

    settings_class = RandomSettings
    restore = RandomPolicy.restore
    takes = ("outages",)

    def fit(self, run: Run) -> tuple[RandomPolicy, Predictor]:
        """Train, and return the policy with its predictor."""
        predictor = run.models(self.settings).predictor()
        policy = RandomPolicy(run.task.schema, run.policy_seed, len(run.task.tests))
        policy.length = run.holdout().best_length(policy, predictor)
        return policy, predictor
