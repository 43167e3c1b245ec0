"""Choose on the validation rows how far a policy follows exact one-step gains, and how far its network.

The network looks ahead, but on a table's own rows what a branch earns several purchases later is mostly luck. The
first purchases are where looking ahead pays most and where the network has seen most, since every episode starts there.
"""

from __future__ import annotations

import dataclasses
from functools import partial

import numpy as np

from acqenv import Predictor
from acqenv.models.threads import side_by_side
from agents.policies.gain import GainPolicy
from agents.policies.one_step import OneStepGains
from agents.training.run import Run
from generative.fitting.checkpoints import first_as_good

#: The mixes that are tried: the weight of the exact gains, and the purchases that the network alone makes first.
_MIXES = ((1.0, 2), (0.75, 1), (0.4, 0), (0.0, 0))
_FAR_BEHIND = 0.05  # of the blind loss
_TRIAL_WORK = 1.2e10  # validation rows x the work of exact gains


class MixTrial:
    """Tries policies with and without `one_step`. The `judge` gives the answers of all of them."""

    def __init__(self, run: Run, one_step: OneStepGains, judge: Predictor) -> None:
        self._one_step, self._judge, self._bonus = one_step, judge, run.accuracy_bonus(one_step.accuracy_weight)
        self._holdout = run.holdout(most_rows=int(np.clip(_TRIAL_WORK / one_step.model.gain_work, 1000, 4000)))
        self._far, self._is_behind = _FAR_BEHIND * run.task.blind_loss, False
        self._greedy: np.ndarray | None = None

    def rules_out(self, policy: GainPolicy) -> bool:
        """Whether a network in training is so far behind the exact gains that it is of no use to go on."""
        behind = self._greedy_scores(policy) - self._scores(policy)
        self._is_behind = bool(behind.mean() - behind.std() / np.sqrt(len(behind)) > self._far)
        return self._is_behind

    def best(self, policy: GainPolicy) -> GainPolicy:
        """Of the exact gains, the mixes and the network alone, the first that is within chance of the best."""
        mixes = [dataclasses.replace(self._one_step, weight=weight, lead=lead) for weight, lead in _MIXES]
        greedy, *others = (dataclasses.replace(policy, one_step=one_step) for one_step in (self._one_step, *mixes))
        if self._is_behind:
            return greedy
        scores = [self._greedy_scores(policy), *side_by_side(partial(self._scores, other) for other in others)]
        # One test by itself lowers an error cost only if it can change the answer, so there the network comes first.
        turn = slice(None, None, 1 if policy.schema.target.error_costs is None else -1)
        return [greedy, *others][turn][first_as_good(scores[turn], 1.0)]

    def _greedy_scores(self, policy: GainPolicy) -> np.ndarray:
        if self._greedy is None:
            self._greedy = self._scores(dataclasses.replace(policy, one_step=self._one_step))
        return self._greedy

    def _scores(self, policy: GainPolicy) -> np.ndarray:
        return self._holdout.returns(policy, self._judge, self._bonus)
