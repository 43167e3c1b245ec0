"""The loop in which a selector and its predictor learn together, and each method's loss."""

from __future__ import annotations

from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from acqenv.episode.policies import FixedOrder, ScoringPolicy
from acqenv.episode.state import State
from acqenv.problem.prices import MICRO
from agents.policies.selector import DimePolicy, GdfsPolicy, selector_inputs
from agents.training.run import Run
from agents.training.selectors.settings import SelectorSettings, along_the_way, micro_reach, pretrained, with_stopping
from generative.fitting.checkpoints import Checkpoints
from generative.fitting.training import Learner, isolated
from generative.fitting.weights import arrays_of

_ILLEGAL = -1e4
_DRAWS = 16  # of CAE's selectors, which the rows of a minibatch share
_PACE = 10.0  # CAE's logits are no network's outputs, so they need larger steps


class SelectorTrainer:
    """A subclass gives :meth:`new_selector`, :meth:`loss` and :meth:`policy`."""

    def __init__(self, run: Run, settings: SelectorSettings, model: Any) -> None:
        self.run, self.settings, self.schema, self._model = run, settings, run.task.schema, model
        self.rng, self.holdout = np.random.default_rng(run.policy_seed), along_the_way(run)
        self.reveals = self.tensor(self.schema.prices.reveals)

    def new_selector(self) -> nn.Module:
        """The selector, before it has learned."""
        raise NotImplementedError

    def loss(self, progress: float) -> Tensor:
        """That of the next minibatch."""
        raise NotImplementedError

    def policy(self, selector: Any, model: Any) -> ScoringPolicy:
        """A policy that never stops by itself."""
        raise NotImplementedError

    def fit(self) -> tuple[Any, Any]:
        """The policy and the predictor that do best on the validation rows."""
        run, settings, n_rows = self.run, self.settings, len(self.run.task.train)
        n_rounds, rate = settings.n_rounds or int(np.clip(n_rows / 2, 2000, 8000)), settings.predictor_learning_rate
        rate = float(np.clip(n_rows / 4e6, 2e-4, 3e-3)) if rate is None else rate  # few rows are soon learned by heart
        with isolated(run.policy_seed, run.device), run.monitor.stage("policy", n_rounds) as log:
            self.selector, self.predictor = self.new_selector().to(run.device), self._model.module().to(run.device)
            learners = [
                Learner(network, own, settings.weight_decay, n_rounds)
                for network, own in ((self.selector, settings.learning_rate), (self.predictor, rate))
            ]
            checkpoints = Checkpoints[tuple[Any, Any]](standard_errors=1)
            for done in range(1, n_rounds + 1):
                self.loss((done - 1) / n_rounds).backward()
                for learner in learners:
                    learner.follow_gradients()
                if done * settings.n_checks % n_rounds < settings.n_checks:
                    policy = self.policy(learners[0].average, model := cast(Any, learners[1].average).frozen())
                    checkpoints.add((policy, model), returns := self.holdout.returns(policy, model))
                    log(done, val_return=returns.mean())
                    if run.callback is not None:
                        run.callback(policy, done * settings.n_envs)
        return checkpoints.best()

    def rows(self, n: int) -> tuple[np.ndarray, np.ndarray]:
        """Training rows and their targets."""
        train = self.run.task.train
        return train.values[index := self.rng.integers(len(train), size=n)], train.targets[index]

    def tensor(self, array: np.ndarray | Any) -> Tensor:
        """On the device; as floats, unless it holds classes or actions."""
        return torch.tensor(array, dtype=None if array.dtype == np.int64 else torch.float32, device=self.run.device)


class _Greedy(SelectorTrainer):
    """Episodes move one step a round, so a minibatch holds states of every depth. A subclass gives :meth:`step`."""

    def __init__(self, run: Run, settings: SelectorSettings, model: Any) -> None:
        super().__init__(run, settings, model)
        self._rules, self._reach = self.holdout.rules, micro_reach(run)
        self._values, self._targets = self.rows(settings.n_envs)
        # The first episodes end at different times.
        self._state = self._start(self._values, self.rng.integers(self._reach + 1, size=settings.n_envs))

    @classmethod
    def trained(cls, run: Run, settings: SelectorSettings) -> tuple[ScoringPolicy, Any]:
        """The policy with its rule for stopping, and the predictor that gives its answers."""
        start, other = pretrained(run, settings)
        policy, own = cls(run, settings, start).fit()
        return with_stopping(run, policy, other or own), other or own

    def step(
        self, state: State, values: Tensor, targets: Tensor, outputs: Tensor, progress: float
    ) -> tuple[Tensor, Any]:
        """The loss of each episode, and its scores for the tests."""
        raise NotImplementedError

    def new_selector(self) -> nn.Module:
        layers, width = list[nn.Module](), selector_inputs(self.schema, self._state).shape[1]
        for size in self.settings.hidden:
            layers, width = [*layers, nn.Linear(width, size), nn.ReLU(), nn.Dropout(self.settings.dropout)], size
        return nn.Sequential(*layers, nn.Linear(width, self._rules.stop))

    def weights(self, selector: Any) -> dict[str, np.ndarray]:
        """The selector's, as the policy names them."""
        linear = nn.ModuleList(one for one in selector if isinstance(one, nn.Linear))
        return arrays_of(nn.ModuleDict({"layers": linear}))

    def loss(self, progress: float) -> Tensor:
        state, legal = self._state, self._state.legal[:, :-1]
        outputs = self.selector(self.tensor(selector_inputs(self.schema, state)))
        losses, actions = self.step(state, self.tensor(self._values), self.tensor(self._targets), outputs, progress)
        state = self._rules.apply(state, np.where(legal.any(axis=1), actions, self._rules.stop), self._values)
        if len(ended := np.flatnonzero(state.done)):
            self._values[ended], self._targets[ended] = self.rows(len(ended))
            state = state.with_rows(ended, self._start(self._values[ended], np.full(len(ended), self._reach)))
        self._state = state
        return (losses * self.tensor(legal.any(axis=1))).mean()

    def _start(self, values: np.ndarray, budgets: np.ndarray) -> State:
        return self._rules.start(values, budgets, uniform=self.rng.random)

    @staticmethod
    def best(state: State, scores: np.ndarray) -> np.ndarray:
        """(B,): the legal test with the highest score."""
        return np.where(state.legal[:, :-1], scores, -np.inf).argmax(axis=1)


class DimeTrainer(_Greedy):
    """Regresses the bought test's information on the drop in the loss, and trains the predictor on the same states."""

    def step(
        self, state: State, values: Tensor, targets: Tensor, outputs: Tensor, progress: float
    ) -> tuple[Tensor, Any]:
        shares, asking = outputs.sigmoid(), self._rules.asking_prices(state)
        wanders = self.rng.random((len(state), 1)) < self.settings.exploration * 0.1**progress  # type: ignore[attr-defined]
        rates = shares.detach().cpu().numpy() / np.maximum(asking, 1 / MICRO)
        actions = self.best(state, np.where(wanders, self.rng.random(rates.shape), rates))
        seen = self.tensor(state.observed)
        masks = torch.cat([seen, torch.maximum(seen, self.reveals[bought := self.tensor(actions)])])
        predictions = self.predictor(values.repeat(2, 1), masks)
        before, after = self.predictor.losses(predictions, targets.repeat(2)).chunk(2)
        information = shares.gather(1, bought[:, None])[:, 0]
        if predictions.ndim == 2:
            information = information * torch.special.entr(predictions[: len(state)].detach().softmax(1)).sum(dim=1)
        return (before + after) / 2 + (information - (before - after).detach()).square(), actions

    def policy(self, selector: Any, model: Any) -> ScoringPolicy:
        return DimePolicy(self.schema, model, self.weights(selector), 0.0)


class GdfsTrainer(_Greedy):
    """Takes the predictor's loss under a Concrete sample of the next test, and then moves on by a hard choice."""

    def step(
        self, state: State, values: Tensor, targets: Tensor, outputs: Tensor, progress: float
    ) -> tuple[Tensor, Any]:
        temperature = 0.1 ** (int(5 * progress) / 4)
        sample = functional.gumbel_softmax(outputs + _ILLEGAL * self.tensor(~state.legal[:, :-1]), temperature)
        mask = torch.maximum(self.tensor(state.observed), (sample @ self.reveals).clamp(max=1))
        costs = self.run.terms.cost_weight * (sample * self.tensor(self._rules.asking_prices(state))).sum(dim=1)
        losses = self.predictor.losses(self.predictor(values, mask), targets)
        return losses + costs, self.best(state, outputs.detach().cpu().numpy())

    def policy(self, selector: Any, model: Any) -> ScoringPolicy:
        return GdfsPolicy(self.schema, model, self.weights(selector), self._rules.stop)


class CaeTrainer(SelectorTrainer):
    """One Concrete selector for each test that the budget buys. A row is shown the first few, so they form an order."""

    def new_selector(self) -> nn.Module:
        prices = self.schema.prices
        n = int(np.clip(micro_reach(self.run) / MICRO / prices.typical, 1, len(prices.tests)))
        return nn.Embedding(n, len(prices.tests), _weight=0.01 * torch.randn(n, len(prices.tests)))

    def loss(self, progress: float) -> Tensor:
        prices, (values, targets) = self.schema.prices, map(self.tensor, self.rows(self.settings.n_envs))
        logits = _PACE * self.selector.weight + _ILLEGAL * self.tensor(prices.micro_first > micro_reach(self.run))  # type: ignore[operator]
        samples = functional.gumbel_softmax(logits.expand(_DRAWS, -1, -1), 10 * 0.01**progress)
        budgets = prices.budget_range(self.run.terms.budget)
        least = 1 if self.run.terms.cost_weight else int(np.clip(budgets[0] / MICRO / prices.typical, 1, len(logits)))
        counts = self.rng.integers(least, len(logits) + 1, (_DRAWS, 1))
        tests = 1 - (1 - samples * self.tensor(np.arange(len(logits)) < counts)[..., None]).prod(dim=1)
        masks = torch.maximum(self.tensor(prices.known), (tests @ self.reveals).clamp(max=1))
        costs = self.run.terms.cost_weight * tests @ self.tensor(prices.micro_first / MICRO)
        outputs = self.predictor(values, masks[self.tensor(np.arange(len(values)) % _DRAWS)])
        return self.predictor.losses(outputs, targets).mean() + costs.mean()

    def policy(self, selector: Any, model: Any) -> ScoringPolicy:
        logits, chosen = selector.weight.detach().cpu().numpy(), list[int]()
        for own in logits:  # a selector whose favourite is taken gets its next
            chosen.append(next(test for test in np.argsort(-own).tolist() if test not in chosen))
        return FixedOrder(self.schema, self.schema.prices.route([*chosen, *np.argsort(-logits.max(axis=0)).tolist()]))
