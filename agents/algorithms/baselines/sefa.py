"""SEFA (Norcliffe et al. 2025): buy the feature whose stochastic encoding moves the class probabilities most."""

from __future__ import annotations

from dataclasses import dataclass

from acqenv import Policy, Predictor, Task
from acqenv.models.registry import fit_family
from agents.policies.selector import SefaPolicy
from agents.training.run import Run
from agents.training.selectors.settings import with_stopping
from agents.training.settings import ShortlistSettings
from agents.training.shortlist import ShortlistingAgent
from generative.settings import EncodingSettings

_VALIDATION_ROWS = 300  # that settle how many tests to buy


@dataclass(frozen=True, kw_only=True)
class SefaSettings(EncodingSettings, ShortlistSettings):
    """Settings of ``sefa``."""


class Sefa(ShortlistingAgent[SefaSettings]):
    """By the gradients in each feature's own stochastic encoding, with no policy to train (SEFA)."""

    settings_class = SefaSettings
    restore = SefaPolicy.restore
    takes = ("outages",)

    @staticmethod
    def why_not(task: Task) -> str | None:
        """Its score is a sum over the classes."""
        return None if task.target.n_classes else "The agent 'sefa' needs classes, but the target is a number."

    def fit(self, run: Run) -> tuple[Policy, Predictor]:
        """Train, and return the policy with its predictor."""
        own = EncodingSettings(**{name: value for name, value in vars(self.settings).items() if name != "max_tests"})
        model = fit_family("encodings", run.task, own, seed=run.policy_seed, device=run.device, monitor=run.monitor)
        predictor = model if run.predictor is None else run.models().predictor()
        policy = SefaPolicy(run.task.schema, model, {}, len(run.task.tests))
        return with_stopping(run, policy, predictor, _VALIDATION_ROWS), predictor
