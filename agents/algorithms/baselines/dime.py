"""DIME (Gadgil et al. 2024): estimate each test's conditional mutual information, and buy the most per price."""

from __future__ import annotations

from dataclasses import dataclass

from acqenv import Policy, Predictor
from agents.policies.selector import DimePolicy
from agents.training.agent import BuiltInAgent
from agents.training.run import Run
from agents.training.selectors.settings import SelectorSettings


@dataclass(frozen=True, kw_only=True)
class DimeSettings(SelectorSettings):
    """Settings of ``dime``."""

    exploration: float = 0.3  # the share of random purchases, which falls to a tenth of that


class Dime(BuiltInAgent[DimeSettings]):
    """Greedy by a network's estimate of each test's information per price (DIME)."""

    settings_class = DimeSettings
    restore = DimePolicy.restore
    takes = ("outages",)

    def fit(self, run: Run) -> tuple[Policy, Predictor]:
        """Train, and return the policy with its predictor."""
        from agents.training.selectors.training import DimeTrainer

        return DimeTrainer.trained(run, self.settings)
