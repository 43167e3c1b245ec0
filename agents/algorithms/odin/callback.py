"""Keep the policy that earns most on the real validation rows."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback

from acqenv import Policy, Predictor
from acqenv.envs.episodes import Episodes
from acqenv.episode.replay import Player
from acqenv.episode.rewards import resolve_reward, score
from agents.algorithms.odin.settings import OdinSettings
from agents.policies.adoption import export
from agents.policies.network import NetworkPolicy
from agents.training.run import Run
from generative.fitting.checkpoints import Checkpoints

_MOST_ROWS = 2000


class Validation:
    """Measures a policy's mean return on the validation rows, always under the same budgets.

    The return is that of the reward the user named, since the terminal return is blind to what others ask
    for, such as the order of purchases.
    """

    def __init__(self, run: Run, predictor: Predictor) -> None:
        task, self._rng = run.task, np.random.default_rng(0)
        rows = self._rng.permutation(len(task.val))[:_MOST_ROWS]
        self._lanes = np.arange(len(rows))
        self._episodes = Episodes(len(rows), task, split="val", predictor=predictor, **vars(run.terms))
        for lane in self._lanes.tolist():
            self._episodes.seed(lane, self._rng)
        self._episodes.reset(self._lanes, {"row": rows})
        self._rng_state = self._rng.bit_generator.state
        self._options = {"row": rows, "budget": self._episodes.state.budget}
        self._reward = resolve_reward(run.reward or "terminal", task.schema, run.terms.cost_weight)

    def __call__(self, policy: Policy) -> dict[str, float]:
        episodes, total = self._episodes, 0.0
        self._rng.bit_generator.state = self._rng_state  # so that the same tests are out every time
        episodes.reset(self._lanes, self._options)
        player = Player(policy, episodes.rules)
        while not episodes.state.done.all():  # the env steps, since a reward needs its snapshots
            total += score(self._reward, episodes.step(player(episodes.state))).mean()
        return {"val_spent": float(episodes.state.spent.mean()), "val_return": float(total)}


class KeepBest(BaseCallback):
    """Validates the model's policy at regular steps and at the end."""

    def __init__(self, predictor: Predictor, run: Run, settings: OdinSettings, log: Callable[..., None]) -> None:
        super().__init__()
        self._predictor, self._run, self._settings, self._log = predictor, run, settings, log
        self._next_check = self._interval = settings.total_timesteps / settings.n_checks
        self._validate, self.checkpoints = Validation(run, predictor), Checkpoints[NetworkPolicy]()

    def _on_step(self) -> bool:
        return True

    def _on_rollout_start(self) -> None:
        if self.model.num_timesteps >= self._next_check:
            self._next_check += self._interval
            self._check()

    def _on_training_end(self) -> None:
        self._check()

    def _check(self) -> None:
        saved: Any = export(
            self.model.policy, reads_belief=self._settings.reads_belief, rounds=self._run.terms.has_rounds
        )
        scores = self._validate(policy := NetworkPolicy(saved[0], saved[1], self._run.task.schema, self._predictor))
        self.checkpoints.add(policy, scores["val_return"])
        self._log(self.model.num_timesteps, **scores, best_val_return=self.checkpoints.best_score)
        if self._run.callback is not None:
            self._run.callback(policy, self.model.num_timesteps)
