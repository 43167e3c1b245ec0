"""The composite-hypothesis selector of :mod:`theory`, under the registry's interface."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from acqenv import Predictor
from acqenv.episode.policies import FixedOrder
from agents.training.agent import BuiltInAgent
from agents.training.run import Run
from agents.training.settings import PredictorChoice


@dataclass(frozen=True, kw_only=True)
class CompositeSettings(PredictorChoice):
    """Settings of ``composite``. The first two are those of :class:`theory.CompositeHypothesisAgent`."""

    n_bins: tuple[int, ...] = (3, 5, 8)
    normal: Any = None
    tuning_steps: int = 300  # minibatches that fit the predictor to the chosen tests

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.normal, np.generic):  # settings are saved as JSON
            object.__setattr__(self, "normal", self.normal.item())


class Composite(BuiltInAgent[CompositeSettings]):
    """One order for everyone, by Huang and Meyn's composite-hypothesis score per price."""

    settings_class = CompositeSettings
    restore = FixedOrder.restore

    def fit(self, run: Run) -> tuple[FixedOrder, Predictor]:
        """Train, and return the policy with its predictor."""
        from theory import CompositeHypothesisAgent  # it imports scikit-learn, which a live case should not wait for

        agent = CompositeHypothesisAgent(self.settings.n_bins, self.settings.normal)
        agent.feature_scores(run.task)  # a wrong `normal` should surface before pretraining
        models = run.models(self.settings)
        predictor = models.predictor()
        policy = agent.train(run.task, predictor=predictor, **vars(run.terms))
        return policy, run.refit(models, [policy], self.settings.tuning_steps).predictor
