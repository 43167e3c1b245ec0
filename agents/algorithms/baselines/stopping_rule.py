"""What one would write by hand to follow a model for less."""

from __future__ import annotations

from dataclasses import dataclass

from acqenv import Policy, Predictor, Task
from agents.policies.settling import StoppingRulePolicy
from agents.training.agent import BuiltInAgent
from agents.training.run import Run
from generative.settings import CopulaSettings, Settings


@dataclass(frozen=True, kw_only=True)
class StoppingRuleSettings(Settings):
    """It has none."""


class StoppingRule(BuiltInAgent[StoppingRuleSettings]):
    """For a followed model: one order, until it answers alike for nearly all completions from a Gaussian copula."""

    settings_class = StoppingRuleSettings
    restore = StoppingRulePolicy.restore
    takes = ("mean_spend", "tolerance", "agreement")
    settling = (StoppingRulePolicy, CopulaSettings.plain())

    @staticmethod
    def why_not(task: Task) -> str | None:
        """It learns nothing from labels."""
        return (
            None if task.schema.followed else "The agent 'stopping-rule' needs a model to follow: follow= (--follow)."
        )

    def fit(self, run: Run) -> tuple[Policy, Predictor]:
        """This is reached only with a predictor of the user's."""
        raise ValueError("The agent 'stopping-rule' answers from the followed model, so it takes no predictor.")
