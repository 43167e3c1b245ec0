"""The agents whose predictor is fitted anew to their finished policy, so that ``auto`` can spare that for a loser."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, TypeVar

from acqenv import Policy, Predictor
from agents.serving.acquirer import Acquirer
from agents.training.agent import BuiltInAgent
from agents.training.run import Run
from agents.training.settings import FamilySettings
from agents.training.shortlist import on_shortlist

Settings = TypeVar("Settings", bound=FamilySettings)


class TrainedPolicy(NamedTuple):
    """A trained policy, a predictor to judge it by for now, and the step that gives its own."""

    policy: Policy
    predictor: Predictor
    finish: Callable[[], Predictor]


class TwoStageAgent(BuiltInAgent[Settings]):
    """A subclass gives :meth:`fit_policy`."""

    def fit_policy(self, run: Run) -> TrainedPolicy:
        """Train the policy."""
        raise NotImplementedError

    def fit(self, run: Run) -> tuple[Policy, Predictor]:
        """Train, and return the policy with its predictor."""
        trained = self.fit_policy(run)
        return trained.policy, trained.finish()

    def model(self, run: Run) -> Acquirer:
        """As for any agent, but on a wide table with a shortlist of the tests."""
        return on_shortlist(run, self.settings.max_tests, super().model)
