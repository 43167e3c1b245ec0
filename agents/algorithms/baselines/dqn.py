"""Model-free double, dueling Q-learning with a set encoder (Shim et al. 2018; Janisch et al. 2019).

The predictor is trained jointly, on the states that the policy visits, and illegal actions are left out of both
exploration and the target's maximum. The reward is the terminal one. The value of STOP is the prediction's merit,
which needs no learning, so the network holds each test's Q-value less that.
"""

from __future__ import annotations

import dataclasses
from collections import deque
from dataclasses import dataclass

import numpy as np

from acqenv import Predictor
from agents.policies.gain import GainPolicy
from agents.training.agent import BuiltInAgent
from agents.training.gains.training import GainSettings, GainTrainer, Lanes
from agents.training.run import Run


@dataclass(frozen=True, kw_only=True)
class DqnSettings(GainSettings):
    """Settings of ``dqn``."""

    n_rounds: int = 1000
    n_envs: int = 512
    n_minibatches: int = 3  # each is all the transitions of one round in the buffer
    buffer_rounds: int = 200
    set_size: int = 32
    exploration: float = 0.2


class _DqnTrainer(GainTrainer):
    def __init__(self, run: Run, settings: DqnSettings, predictor: Predictor) -> None:
        super().__init__(run, settings, predictor)
        self._buffer: deque[tuple[Lanes, np.ndarray]] = deque(maxlen=settings.buffer_rounds)

    def teach(self, lanes: Lanes, predictions: np.ndarray, actions: np.ndarray) -> None:
        if (buying := actions < self.rules.stop).any():
            self._buffer.append((lanes[buying], actions[buying]))
        for _ in range(self.settings.n_minibatches if self._buffer else 0):
            self._replay(*self._buffer[self.rng.integers(len(self._buffer))])

    def _replay(self, lanes: Lanes, actions: np.ndarray) -> None:
        """Rewards are worked out anew, since the predictor has moved on."""
        later, merit = lanes.after(self.rules, actions), self.task.schema.objective(lanes.state.values).merit
        before, after = self.predict(lanes.state), self.predict(later.state)
        costs = self.run.terms.cost_weight * self.rules.asking_prices(later.state)
        # The newest weights choose the next action, and the averaged ones value it.
        online = dataclasses.replace(self.policy, network=self.frozen(self.learner.network))
        inputs = self.inputs(later, after)
        newest, averaged = (np.pad(one.gains(inputs) - costs, ((0, 0), (0, 1))) for one in (online, self.policy))
        onward = averaged[np.arange(len(actions)), np.where(later.state.legal, newest, -np.inf).argmax(axis=1)]
        gains = merit(after, lanes.targets) - merit(before, lanes.targets) + onward
        self.learn((self.inputs(lanes, before), gains[:, None], np.arange(self.rules.stop) == actions[:, None]))


class Dqn(BuiltInAgent[DqnSettings]):
    """Model-free double, dueling Q-learning with a set encoder."""

    settings_class = DqnSettings
    restore = GainPolicy.restore
    takes = ("outages",)

    def fit(self, run: Run) -> tuple[GainPolicy, Predictor]:
        """Train, and return the policy with its predictor."""
        return _DqnTrainer(run, self.settings, run.models(self.settings).predictor()).fit()
