"""The agent ``lookahead``."""

from __future__ import annotations

import dataclasses
from functools import partial

from acqenv.models.memo import fit_once
from agents.algorithms.lookahead.settings import LookaheadSettings, cost_weight_range
from agents.algorithms.lookahead.trainer import LookaheadTrainer
from agents.policies.gain import GainPolicy
from agents.training.run import Run
from agents.training.tuning import specialise
from agents.training.two_stage import TrainedPolicy, TwoStageAgent


class Lookahead(TwoStageAgent[LookaheadSettings]):
    """Looks ahead by playing branches out; one training serves every budget and cost weight."""

    settings_class = LookaheadSettings
    restore = GainPolicy.restore
    takes = ("generator", "mean_spend", "tolerance", "outages")

    def fit_policy(self, run: Run) -> TrainedPolicy:
        """Train the policy."""
        models, span = run.models(self.settings, usual="auto"), cost_weight_range(run)

        def train() -> GainPolicy:
            return LookaheadTrainer(run, self.settings, models).fit()[0]

        if not models.is_auto:
            policy = dataclasses.replace(train(), cost_weight_range=span)
            return TrainedPolicy(policy, policy.predictor, lambda: policy.predictor)
        answering = models.predictor()
        # In a benchmark, `auto` asks for the very training that `lookahead` has had.
        key = (
            run.task.fingerprint,
            run.task.schema.fingerprint,
            repr(run.terms),
            run.seed,
            run.device,
            self.settings,
        )
        once = fit_once if run.generator is None and run.callback is None else lambda _, fit: fit()
        policy = once((key, span), train)
        policy = dataclasses.replace(policy, cost_weight_range=span, keeps_predictor=True)
        finish = partial(specialise, policy, models, run, self.settings.tuning_steps, tuned=policy.predictor)
        return TrainedPolicy(policy, answering, partial(once, (key, span, "predictor"), finish))
