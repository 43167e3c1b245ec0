"""The loop that trains a gain network: run episodes, learn from their states, tune the predictor, keep the best."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from acqenv import Predictor
from acqenv.episode.prediction import checked_predict
from acqenv.episode.rules import Rules
from acqenv.episode.state import State
from acqenv.problem.prices import draw_budgets
from agents.policies.gain import Design, GainNetwork, GainPolicy, Inputs
from agents.training.run import Run
from agents.training.settings import PredictorChoice
from generative.data.masks import random_masks
from generative.fitting.checkpoints import Checkpoints
from generative.fitting.weights import arrays_of


@dataclass(frozen=True, kw_only=True)
class GainSettings(PredictorChoice):
    """What the agents with a gain network share."""

    n_rounds: int = 300  # each moves every episode one step, and learns from the states
    n_envs: int = 1024  # episodes side by side
    n_minibatches: int = 4  # per round
    hidden: tuple[int, ...] = (128, 128)
    set_size: int = 0  # the length of a PointNet code of the values; 0 feeds them in as they are
    learning_rate: float = 4e-3  # falls to 0
    weight_decay: float = 0.02
    common_weight: float = 1.0  # of the error that a state's tests share, beside that of their differences
    exploration: float = 0.1  # the share of random purchases; it starts at 0.5
    predictor_learning_rate: float = 1e-3  # on the states that the policy visits; 0 leaves the predictor as it is
    n_checks: int = 15  # looks at the validation rows over the run
    positive = ("n_rounds", "n_envs", "n_minibatches", "n_checks", "buffer_rounds", "learning_rate")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.n_minibatches > self.n_envs:
            raise ValueError(f"n_minibatches must be at most n_envs, which is {self.n_envs}; got {self.n_minibatches}.")


@dataclass(frozen=True, eq=False)
class Lanes:
    """Episodes with what is hidden in them, which training may use for its targets but never shows the policy."""

    state: State
    rows: np.ndarray
    targets: np.ndarray
    cost_weights: np.ndarray

    def __getitem__(self, index: Any) -> Lanes:
        return Lanes(self.state[index], self.rows[index], self.targets[index], self.cost_weights[index])

    def after(self, rules: Rules, actions: np.ndarray) -> Lanes:
        """The same episodes, one action later."""
        return dataclasses.replace(self, state=rules.apply(self.state, actions, self.rows))


class GainTrainer:
    """A subclass gives :meth:`teach`. The running `policy` has averaged weights, and the predictor as tuned so far."""

    may_overfit = True  # if not, the last version is kept, whatever the validation rows say

    def __init__(self, run: Run, settings: GainSettings, predictor: Predictor) -> None:
        self.run, self.settings, self.task = run, settings, run.task
        self.rng, self.holdout = np.random.default_rng(run.policy_seed), run.holdout()
        self.rules, self.n_steps = self.holdout.rules, 0
        self._predictor, self._budgets = predictor, run.task.prices.budget_range(run.terms.budget)

    def teach(self, lanes: Lanes, predictions: np.ndarray, actions: np.ndarray) -> None:
        """Call :meth:`learn`, given running episodes, their predictions, and the actions about to be taken."""
        raise NotImplementedError

    def draw_rows(self, n: int) -> tuple[np.ndarray, np.ndarray]:
        """Hidden rows and targets for new episodes."""
        index = self.rng.integers(len(self.task.train), size=n)
        return self.task.train.values[index], self.task.train.targets[index]

    def draw_terms(self, n: int) -> tuple[np.ndarray, np.ndarray]:
        """Budgets, in micro-units, and cost weights for new episodes."""
        return draw_budgets(self._budgets, n, self.rng), np.full(n, self.run.terms.cost_weight)

    def fit(self) -> tuple[GainPolicy, Predictor]:
        """Train, and return the policy and predictor that earn most on the validation rows."""
        from agents.training.gains.network import GainModule
        from generative.fitting.training import Learner, isolated

        run, settings, schema = self.run, self.settings, self.task.schema
        design = Design(settings.hidden, settings.set_size, max(self.task.blind_loss, 1e-6), greedy=False)
        with isolated(run.policy_seed, run.device), run.monitor.stage("policy", settings.n_rounds) as log:
            network, steps = GainModule(schema, design).to(run.device), settings.n_rounds * settings.n_minibatches
            self.learner = Learner(network, settings.learning_rate, settings.weight_decay, steps)
            self.policy = GainPolicy(schema, design, self.frozen(network), self._predictor, run.terms.cost_weight)
            tune, lanes = self._tuning(), self._start(settings.n_envs)
            checkpoints = Checkpoints[GainPolicy](standard_errors=2)
            for done in range(1, settings.n_rounds + 1):
                predictions = self.predict(lanes.state)
                actions = self._explore(lanes, predictions, done / settings.n_rounds)
                self.teach(lanes, predictions, actions)
                lanes = self.step(lanes, actions)
                tune(lanes)
                lanes = self._restart(lanes)
                if done * settings.n_checks % settings.n_rounds < settings.n_checks:
                    checkpoints.add(dataclasses.replace(self.policy), returns := self.validate())
                    log(done, val_return=returns.mean())
                    if run.callback is not None:
                        run.callback(dataclasses.replace(self.policy), self.n_steps)
        kept = checkpoints.best() if self.may_overfit else self.policy
        return kept, kept.predictor

    def step(self, lanes: Lanes, actions: np.ndarray) -> Lanes:
        """The episodes one action later. Each counts as an env step."""
        self.n_steps += len(actions)
        return lanes.after(self.rules, actions)

    def frozen(self, network: Any) -> GainNetwork:
        """A torch network as it stands."""
        return GainNetwork(self.task.layout, arrays_of(network))

    def validate(self) -> np.ndarray:
        """The running policy's return on each validation row."""
        return self.holdout.returns(self.policy, self.policy.predictor)

    def predict(self, state: State) -> np.ndarray:
        """The running predictor's output."""
        return checked_predict(self.policy.predictor, self.task.target, state.values, state.observed)

    def scores(self, lanes: Lanes, predictions: np.ndarray) -> np.ndarray:
        """The running policy's scores, with minus infinity for illegal actions."""
        scores = self.policy.scores_given(lanes.state, self.rules, predictions, lanes.cost_weights)
        return np.where(lanes.state.legal, scores, -np.inf)

    def inputs(self, lanes: Lanes, predictions: np.ndarray) -> Inputs:
        """What the network reads in these episodes."""
        return self.policy.inputs(lanes.state, self.rules, predictions, lanes.cost_weights)

    def learn(self, *minibatches: tuple[Inputs, np.ndarray, np.ndarray]) -> None:
        """Take a step on each minibatch of inputs, gains and their weights, and bring the running policy up to date."""
        for minibatch in minibatches:
            self.learner.step(self.learner.network.loss(*minibatch, self.settings.common_weight))
        self.policy.network = self.frozen(self.learner.average)

    def shuffled(self, legal: np.ndarray) -> np.ndarray:
        """(B, n_tests): random priorities from 0 to 2, above 1 for legal tests."""
        return self.rng.random(legal.shape) + legal

    def _explore(self, lanes: Lanes, predictions: np.ndarray, progress: float) -> np.ndarray:
        legal, least = lanes.state.legal[:, :-1], self.settings.exploration
        wanders = (self.rng.random(len(legal)) < max(least, 0.5 - progress)) & legal.any(axis=1)
        random = self.shuffled(legal).argmax(axis=1)
        return np.where(wanders, random, self.scores(lanes, predictions).argmax(axis=1))

    def _start(self, n: int) -> Lanes:
        (rows, targets), (budgets, cost_weights) = self.draw_rows(n), self.draw_terms(n)
        return Lanes(self.rules.start(rows, budgets, uniform=self.rng.random), rows, targets, cost_weights)

    def _restart(self, lanes: Lanes) -> Lanes:
        if not len(ended := np.flatnonzero(lanes.state.done)):
            return lanes
        fresh, arrays = self._start(len(ended)), [lanes.rows.copy(), lanes.targets.copy(), lanes.cost_weights.copy()]
        for array, new in zip(arrays, (fresh.rows, fresh.targets, fresh.cost_weights), strict=True):
            array[ended] = new
        return Lanes(lanes.state.with_rows(ended, fresh.state), *arrays)

    def _tuning(self) -> Callable[[Lanes], None]:
        """A function that trains the predictor on a round's states. The user's own predictor is left alone."""
        rate, predictor = self.settings.predictor_learning_rate, self._predictor
        if not self.run.may_tune(predictor) or not rate:
            return lambda lanes: None
        tuner = predictor.tuner(rate, self.settings.n_rounds, self.run.device)  # type: ignore[attr-defined]

        def tune(lanes: Lanes) -> None:
            shown, n = lanes.state.observed.copy(), len(lanes.rows) // 4  # these keep it able under other masks
            shown[:n] = random_masks(~np.isnan(lanes.rows[:n]), self.rng.random)
            tuner.step(lanes.rows, shown, lanes.targets)
            self.policy.predictor = tuner.current()

        return tune
