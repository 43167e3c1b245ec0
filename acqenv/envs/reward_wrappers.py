"""The reward wrappers."""

from __future__ import annotations

import dataclasses
import inspect
from abc import ABC
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils import RecordConstructorArgs
from gymnasium.vector import VectorEnv

from acqenv.checks import check_number
from acqenv.envs.wrapping import BatchWrapper, EitherWrapper, core_of
from acqenv.episode.rewards import RewardLike, check_reward, make_order_sensitive, resolve_reward, score
from acqenv.problem.prices import Budget


class _Scorer:
    """Scores a core's last step."""

    def __init__(self, env: Any, reward: RewardLike, cost_weight: float | None, merit: str | None = None) -> None:
        self._core = core = core_of(env)
        self._own_weight = None if cost_weight is None else check_number("cost_weight", cost_weight)
        check_reward(reward, core._episodes.terms)
        if merit is None:
            self._function = resolve_reward(reward, core.task.schema, self.weight)
        else:
            self._function = make_order_sensitive(core.task.schema, self.weight, merit)

    @property
    def weight(self) -> float:
        return self._core.cost_weight if self._own_weight is None else self._own_weight

    @weight.setter
    def weight(self, value: float) -> None:
        self._core.cost_weight, self._own_weight = value, None

    def __call__(self) -> np.ndarray:
        step = self._core.last_step
        assert step is not None
        if step.cost_weight != self.weight:
            step = dataclasses.replace(step, cost_weight=self.weight)
        return score(self._function, step)


class _Scored:
    """Passes the terms that a curriculum sets on to the env."""

    _scorer: _Scorer

    @property
    def cost_weight(self) -> float:
        """The cost weight that the reward uses. Setting it sets the env's."""
        return self._scorer.weight

    @cost_weight.setter
    def cost_weight(self, value: float) -> None:
        self._scorer.weight = value

    @property
    def budget(self) -> Budget:
        """The env's budget."""
        return core_of(self).budget

    @budget.setter
    def budget(self, value: Budget) -> None:
        core_of(self).budget = value


class _VectorRewardWrapper(_Scored, BatchWrapper):
    def __init__(self, env: VectorEnv, scorer: _Scorer) -> None:
        super().__init__(env)
        self._scorer = scorer

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        observations, _, terminated, truncated, info = self.env.step(actions)
        return observations, self._scorer(), terminated, truncated, info


class RewardWrapper(_Scored, EitherWrapper, ABC):
    """Replace an env's reward. It never adds to the reward underneath.

    Parameters
    ----------
    env : Env or VectorEnv
        From ``gym.make`` or ``gym.make_vec``. The result is of the same kind, and a ``RewardWrapper`` too.
    reward : str, Reward or function
        ``"terminal"``, ``"order"``, ``"shaped"``, or your own function of a :class:`acqenv.Step`.
    cost_weight : float, optional
        In place of the env's.

    Examples
    --------
    >>> import acqenv
    >>> env = acqenv.AcquisitionEnv("Cube")
    >>> env = RewardWrapper(env, lambda step: -step.price)
    >>> _ = env.reset(seed=0)
    >>> env.step(0)[1]
    -1.0
    """

    _reward_name: str | None = None

    def __init__(self, env: Any, reward: RewardLike, *, cost_weight: float | None = None) -> None:
        self._wrap(env, reward=reward, cost_weight=cost_weight)

    def _wrap(self, env: Any, **arguments: Any) -> None:
        self._scorer = self._make_scorer(env, **arguments)
        RecordConstructorArgs.__init__(self, _disable_deepcopy=True, **arguments)
        gym.Wrapper.__init__(self, env)

    @classmethod
    def _make_scorer(
        cls, env: Any, reward: Any = None, *, cost_weight: float | None = None, merit: str | None = None
    ) -> _Scorer:
        return _Scorer(env, cls._reward_name or reward, cost_weight, merit)

    @classmethod
    def _vector_twin(cls, env: VectorEnv, *args: Any, **kwargs: Any) -> BatchWrapper:
        inspect.signature(cls.__init__).bind(None, env, *args, **kwargs)  # the same TypeErrors as for one env
        return _VectorRewardWrapper(env, cls._make_scorer(env, *args, **kwargs))

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Step the env and score the step."""
        observation, _, terminated, truncated, info = self.env.step(action)
        return observation, float(self._scorer()[0]), terminated, truncated, info


RewardWrapper.register(_VectorRewardWrapper)  # Gymnasium gives single and vector wrappers no common base


class TerminalReward(RewardWrapper):
    """Each purchase costs ``cost_weight * price``, and the end pays the prediction's merit (Eq. 2 and 3).

    The merit is log p(true class), or minus the absolute error with the target scaled to [0, 1].

    Parameters
    ----------
    env, cost_weight
        As in :class:`RewardWrapper`.

    Examples
    --------
    >>> import acqenv
    >>> env = acqenv.AcquisitionEnv("Cube")
    >>> env = TerminalReward(env, cost_weight=0.25)
    >>> _ = env.reset(seed=0)
    >>> env.step(0)[1]
    -0.25
    """

    _reward_name = "terminal"

    def __init__(self, env: Any, *, cost_weight: float | None = None) -> None:
        self._wrap(env, cost_weight=cost_weight)


class ShapedReward(RewardWrapper):
    """Each step pays the change in terminal merit, minus the cost.

    With ``gamma=1`` it has the terminal reward's best policy. Stable-Baselines3's default is 0.99.

    Parameters
    ----------
    env, cost_weight
        As in :class:`RewardWrapper`.

    Examples
    --------
    >>> import acqenv
    >>> env = acqenv.AcquisitionEnv("Cube")
    >>> env = ShapedReward(env)
    >>> _ = env.reset(seed=0)
    >>> env.step(20)[1]  # STOP changes nothing
    0.0
    """

    _reward_name = "shaped"

    def __init__(self, env: Any, *, cost_weight: float | None = None) -> None:
        self._wrap(env, cost_weight=cost_weight)


class OrderSensitiveReward(RewardWrapper):
    """Each purchase pays ``merit - earlier purchases * cost_weight * price``, and STOP pays 0 (Eq. 1).

    This is an objective for *ordering* tests. It pays at every step and the first purchase is free, so its
    best policy buys nearly everything, best first.

    Parameters
    ----------
    merit : {"probability", "absolute_error", "log_likelihood"}, optional
        By default the probability of the true class, or for regression minus the absolute error. The last
        two are measured from their value at the episode's start.

    Examples
    --------
    >>> import acqenv
    >>> env = acqenv.AcquisitionEnv("Cube")
    >>> env = OrderSensitiveReward(env)
    >>> _ = env.reset(seed=0)
    >>> 0 < env.step(0)[1] < 1
    True
    """

    _reward_name = "order"

    def __init__(self, env: Any, *, cost_weight: float | None = None, merit: str | None = None) -> None:
        self._wrap(env, cost_weight=cost_weight, merit=merit)
