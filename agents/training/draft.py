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


class Draft(NamedTuple):
    """A trained policy, a predictor to judge it by for now, and the step that gives its own."""

    policy: Policy
    predictor: Predictor
    finish: Callable[[], Predictor]


class DraftingAgent(BuiltInAgent[Settings]):
    """A subclass gives :meth:`draft`."""

    def draft(self, run: Run) -> Draft:
        """Train the policy."""
        raise NotImplementedError

    def fit(self, run: Run) -> tuple[Policy, Predictor]:
        """Train, and return the policy with its predictor."""
        draft = self.draft(run)
        return draft.policy, draft.finish()

    def model(self, run: Run) -> Acquirer:
        """As for any agent, but on a wide table with a shortlist of the tests."""
        return on_shortlist(run, self.settings.max_tests, super().model)
