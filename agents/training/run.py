"""What an agent is asked to do."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from acqenv import Policy, Predictor, Task
from acqenv.checks import check_number
from acqenv.episode.rewards import RewardLike
from acqenv.models.choice import Models
from acqenv.models.selection import Candidates
from acqenv.problem.terms import Terms
from acqenv.scoring.validation import Holdout
from agents.training.sampled import Sampled
from agents.training.settings import PredictorChoice
from generative import Monitor, PredictorSettings
from generative.protocols import Tunable
from generative.settings import Settings


@dataclass(frozen=True)
class Goal:
    """What to settle for, in place of a cost weight. At most one is set; see :func:`agents.train`."""

    mean_spend: float | None = None
    tolerance: float | None = None

    def __post_init__(self) -> None:
        if self.mean_spend is not None and self.tolerance is not None:
            raise ValueError("Give either mean_spend or tolerance, not both.")
        for name, value in vars(self).items():
            if value is not None:
                check_number(name, value, high=1 if name == "tolerance" else math.inf)

    def __bool__(self) -> bool:
        return self.mean_spend is not None or self.tolerance is not None


@dataclass(frozen=True, kw_only=True)
class Run:
    """The checked arguments of :func:`agents.train`."""

    task: Task
    terms: Terms
    reward: RewardLike | None = None
    predictor: Any = None
    generator: Any = None
    seed: int = 0
    device: str = "cpu"
    monitor: Monitor = field(default_factory=Monitor)
    callback: Callable[[Policy, int], Any] | None = None
    goal: Goal = field(default_factory=Goal)
    fitted: dict[Any, Candidates] = field(default_factory=dict)  # by settings, so that auto's agents share theirs
    summary: list[str] = field(default_factory=list)  # sentences for the user on what training chose
    sampled: list[Sampled] = field(default_factory=list)  # the generator that a policy was trained on, if any

    def under(self, **changes: Any) -> Run:
        """The same run, with some terms changed."""
        return dataclasses.replace(self, terms=self.terms.but(**changes))

    @property
    def policy_seed(self) -> int:
        """The seed of whatever follows pretraining."""
        return self._seed(2)

    def models(
        self, settings: PredictorChoice | None = None, *, usual: str | None = None, vae: str | None = None
    ) -> Models:
        """The user's predictor and generator, or else new ones, which are the same for every agent with this seed.

        `usual` and `vae` are the agent's own families of predictor and of Partial VAE, in place of the task's.
        """
        settings = settings or PredictorChoice()
        usual, vae = settings.predictor_family or usual or self.task.families[0], vae or self.task.families[1]
        predictor = usual if self.predictor is None else self.predictor
        if self.predictor is None and usual != "pointnet" and settings.predictor != PredictorSettings():
            raise ValueError(
                "The setting predictor is for a PointNet, which is not in use. Also set predictor_family to "
                "'pointnet', or change the setting network."
            )
        how: dict[str, Any] = {"device": self.device, "candidates": self.candidates(settings)}
        return Models(self.task, predictor, self.generator, families=(usual, vae), **how)

    def candidates(self, settings: PredictorChoice) -> Candidates:
        """The families' models under an agent's settings, each of which is fitted once in a run."""
        sizes = tuple(
            value
            for value in vars(settings).values()
            if isinstance(value, Settings) and not isinstance(value, PredictorChoice)
        )
        if (key := frozenset(sizes)) not in self.fitted:
            seeds = self._seed(0), self._seed(1)
            self.fitted[key] = Candidates(self.task, sizes, seeds=seeds, device=self.device, monitor=self.monitor)
        return self.fitted[key]

    def may_tune(self, predictor: Predictor) -> bool:
        """Whether an agent may train the predictor further. The user's own is left alone."""
        return isinstance(predictor, Tunable) and isinstance(self.predictor, str | None)

    def accuracy_bonus(self, weight: float) -> float:
        """What a right answer is worth beside the merit. Where money has no weight, users judge by accuracy."""
        return weight if self.task.target.n_classes and not self.terms.cost_weight else 0.0

    def holdout(self, **options: Any) -> Holdout:
        """The validation rows under this run's terms."""
        return Holdout(self.task, self.terms, **options)

    def _seed(self, stage: int) -> int:
        return int(np.random.SeedSequence(self.seed).generate_state(3)[stage])
