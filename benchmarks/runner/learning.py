"""Learning curves: how a policy does on the validation rows while it trains."""

from __future__ import annotations

import time
from typing import Any

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback

from acqenv import Policy, Predictor, Task
from acqenv.problem.terms import Terms
from acqenv.scoring.validation import Holdout
from agents.policies.adoption import adopt

COLUMNS = ("env_steps", "cpu_seconds", "val_return")
_ROWS = 1000
_SB3_CHECKS = 15


class Curve:
    """Call it with a policy and its env steps so far. The time that it takes itself is not counted as training."""

    def __init__(self, task: Task, predictor: Predictor, rules: dict[str, Any], spared: list[float]) -> None:
        """`spared` gains the CPU seconds of the models that training reuses from earlier runs."""
        self._holdout, self._predictor = Holdout(task, Terms.of(task, **rules), _ROWS), predictor
        self._spared, self._started = spared, time.process_time()
        self.points: list[tuple[float, float, float]] = []
        self.own_seconds = 0.0

    def __call__(self, policy: Policy, env_steps: float = np.nan) -> None:
        now = time.process_time()
        value = self._holdout.returns(adopt(policy, self._holdout.rules.schema), self._predictor).mean()
        self.points.append((env_steps, now - self._started - self.own_seconds + sum(self._spared), float(value)))
        self.own_seconds += time.process_time() - now


class Checks(BaseCallback):
    """Shows a Stable-Baselines3 model to `curve` at regular steps."""

    def __init__(self, curve: Curve, total_timesteps: int) -> None:
        super().__init__()
        self._curve, self._interval, self._next = curve, total_timesteps / _SB3_CHECKS, 0.0

    def _on_step(self) -> bool:
        if self.num_timesteps >= self._next:
            self._next = self.num_timesteps + self._interval
            self._curve(self.model, self.num_timesteps)
        return True

    def _on_training_end(self) -> None:
        self._curve(self.model, self.num_timesteps)
