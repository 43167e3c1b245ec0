"""DIME (Gadgil et al. 2024): learn what one more test gains, and buy the best gain per price.

A network regresses the drop in the predictor's loss along epsilon-greedy episodes, while the predictor trains on the
same states. It stops when the best gain per price falls below the cost weight. The paper learns from the one test
that was bought; a training row holds every value, so here each state teaches the gains of all tests.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from acqenv import Predictor
from acqenv.episode.prediction import merits_adding
from agents.policies.gain import GainPolicy, Inputs
from agents.training.agent import BuiltInAgent
from agents.training.gains.training import GainSettings, GainTrainer, Lanes
from agents.training.run import Run


@dataclass(frozen=True, kw_only=True)
class DimeSettings(GainSettings):
    """Settings of ``dime``."""


class _DimeTrainer(GainTrainer):
    greedy = True

    def teach(self, lanes: Lanes, predictions: np.ndarray, actions: np.ndarray) -> None:
        schema, state, legal = self.task.schema, lanes.state, lanes.state.legal[:, :-1]
        tests = self.task.prices.reveals
        after = merits_adding(self.policy.predictor, schema, lanes.rows, lanes.targets, state.observed, tests)
        gains = after - schema.objective(state.values).merit(predictions, lanes.targets)[:, None]
        parts = (*self.inputs(lanes, predictions), gains, legal / len(tests))
        chunks = zip(*(np.array_split(part, self.settings.n_minibatches) for part in parts), strict=True)
        self.learn(*((Inputs(features, scale), gain, weight) for features, scale, gain, weight in chunks))


class Dime(BuiltInAgent[DimeSettings]):
    """Greedy by a network's estimate of each test's gain per price (DIME)."""

    settings_class = DimeSettings
    restore = GainPolicy.restore
    takes = ("outages",)

    def fit(self, run: Run) -> tuple[GainPolicy, Predictor]:
        """Train, and return the policy with its predictor."""
        return _DimeTrainer(run, self.settings, run.models(self.settings).predictor()).fit()
