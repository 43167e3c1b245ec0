"""The concrete autoencoder (Balin et al. 2019), supervised: one set of tests for everyone, by gradient descent."""

from __future__ import annotations

from acqenv import Policy, Predictor
from acqenv.episode.policies import FixedOrder
from agents.training.agent import BuiltInAgent
from agents.training.run import Run
from agents.training.selectors.settings import SelectorSettings, pretrained


class Cae(BuiltInAgent[SelectorSettings]):
    """The same tests for everyone, by Concrete selectors that are annealed to hard choices (CAE)."""

    settings_class = SelectorSettings
    restore = FixedOrder.restore

    def fit(self, run: Run) -> tuple[Policy, Predictor]:
        """Train, and return the policy with its predictor."""
        from agents.training.selectors.training import CaeTrainer

        start, other = pretrained(run, self.settings)
        policy, own = CaeTrainer(run, self.settings, start).fit()
        if run.terms.cost_weight:
            policy.length = run.holdout().best_prefix(policy.order, other or own)[0]
        return policy, other or own
