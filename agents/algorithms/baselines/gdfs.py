"""GDFS (Covert et al. 2023): a selector that learns the greedy choice through its predictor's gradient."""

from __future__ import annotations

from acqenv import Policy, Predictor
from agents.policies.selector import GdfsPolicy
from agents.training.agent import BuiltInAgent
from agents.training.run import Run
from agents.training.selectors.settings import SelectorSettings


class Gdfs(BuiltInAgent[SelectorSettings]):
    """Greedy by a selector that is trained through the predictor (GDFS)."""

    settings_class = SelectorSettings
    restore = GdfsPolicy.restore
    takes = ("outages",)

    def fit(self, run: Run) -> tuple[Policy, Predictor]:
        """Train, and return the policy with its predictor."""
        from agents.training.selectors.training import GdfsTrainer

        return GdfsTrainer.trained(run, self.settings)
