"""What an agent is asked to do."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from acqenv import Policy, Predictor, Task
from acqenv.checks import check_number
from acqenv.episode.rewards import RewardLike
from acqenv.episode.rules import Rules
from acqenv.models.choice import Models
from acqenv.models.refitting import Refitted, refit
from acqenv.models.selection import Candidates, stage_seeds
from acqenv.problem.terms import Terms
from acqenv.scoring.validation import Holdout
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
                check_number(name, value)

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
    needs_folds: bool = False  # a guarantee is to be set on them, so nothing may learn from their validation rows

    def under(self, **changes: Any) -> Run:
        """The same run, with some terms changed."""
        return dataclasses.replace(self, terms=self.terms.but(**changes))

    @property
    def policy_seed(self) -> int:
        """The seed of whatever follows pretraining."""
        return self._seed(2)

    def models(
        self, settings: Settings | None = None, *, usual: str | None = None, vae: str | None = None, n_folds: int = 1
    ) -> Models:
        """The user's predictor and generator, or else new ones, which are the same for every agent with this seed.

        `usual` and `vae` are the agent's own families of predictor and of Partial VAE, in place of the task's.
        Only a blend is fitted to `n_folds` folds.
        """
        settings = settings or Settings()
        choice = settings if isinstance(settings, PredictorChoice) else PredictorChoice()
        usual, vae = choice.predictor_family or usual or self.task.families[0], vae or self.task.families[1]
        predictor = usual if self.predictor is None else self.predictor
        if self.predictor is None and usual != "pointnet" and choice.predictor != PredictorSettings():
            raise ValueError(
                "The setting predictor is for a PointNet, which is not in use. Also set predictor_family to "
                "'pointnet', or change the setting network."
            )
        how: dict[str, Any] = {"seeds": (self._seed(0), self._seed(1)), "device": self.device, "monitor": self.monitor}
        candidates = Candidates(
            self.task, vars(settings).values(), n_folds=n_folds if predictor == "auto" else 1, **how
        )
        return Models(
            self.task, predictor, self.generator, device=self.device, candidates=candidates, families=(usual, vae)
        )

    def refit(self, models: Models, policies: Sequence[Policy], steps: int | None, tuned: Any = None) -> Refitted:
        """The predictor for the finished policy of each fold. The user's own is left alone."""
        if not isinstance(self.predictor, str | None):
            return Refitted(self.predictor, [self.predictor])
        return refit(models, policies, Rules(self.task.schema, self.terms), self.policy_seed, steps, tuned)

    def may_tune(self, predictor: Predictor) -> bool:
        """Whether an agent may train the predictor further. The user's own is left alone."""
        return isinstance(predictor, Tunable) and isinstance(self.predictor, str | None)

    def holdout(self, **options: Any) -> Holdout:
        """The validation rows under this run's terms."""
        return Holdout(self.task, self.terms, **options)

    def _seed(self, stage: int) -> int:
        return stage_seeds(self.seed)[stage]
