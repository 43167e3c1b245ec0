"""What an agent is asked to do."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from acqenv import Task, fit_generator, fit_predictor
from acqenv.holdout import Holdout
from acqenv.models.choice import Models
from acqenv.prices import Budget
from acqenv.rewards import RewardLike
from generative import Monitor, PredictorSettings, VAESettings


@dataclass(frozen=True, kw_only=True)
class Run:
    """The checked arguments of :func:`agents.train`, with the cost weight resolved."""

    task: Task
    budget: Budget
    cost_weight: float
    missing: str
    allow_stop: bool
    reward: RewardLike | None
    predictor: Any
    generator: Any
    seed: int
    device: str
    monitor: Monitor

    @property
    def rules(self) -> dict[str, Any]:
        """The arguments that define the problem, for an env or for :func:`acqenv.evaluate`."""
        return {name: getattr(self, name) for name in ("budget", "cost_weight", "missing", "allow_stop")}

    @property
    def policy_seed(self) -> int:
        """The seed of whatever follows pretraining."""
        return self._seed(2)

    def models(self, predictor: PredictorSettings | None, vae: VAESettings | None = None) -> Models:
        """The user's predictor and generator, or else new ones, which are the same for every agent with this seed."""
        return Models(
            self.task,
            self.predictor,
            self.generator,
            device=self.device,
            make_predictor=partial(fit_predictor, settings=predictor, seed=self._seed(0), monitor=self.monitor),
            make_generator=partial(fit_generator, settings=vae, seed=self._seed(1), monitor=self.monitor),
        )

    def holdout(self, **options: Any) -> Holdout:
        """The validation rows under this run's rules."""
        return Holdout(self.task, **self.rules, **options)

    def _seed(self, stage: int) -> int:
        return int(np.random.SeedSequence(self.seed).generate_state(3)[stage])
