"""The built-in rewards, each one function of a batched step."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, Protocol, runtime_checkable

import numpy as np

from acqenv.checks import check_choice
from acqenv.episode.step import Step
from acqenv.problem.schema import Schema
from acqenv.problem.terms import Terms


@runtime_checkable
class Reward(Protocol):
    """Scores a batch of steps. A plain function of the step serves too.

    Examples
    --------
    >>> class Thrift:
    ...     def reward(self, step):
    ...         return -step.price
    >>> isinstance(Thrift(), Reward)
    True
    """

    def reward(self, step: Step) -> np.ndarray:
        """Give (B,) rewards."""


RewardFunction = Callable[[Step], np.ndarray]
RewardLike = str | Reward | RewardFunction


def terminal(step: Step) -> np.ndarray:
    """Eq. 2 and 3 of the ODIN paper: the cost of each purchase, and the merit of the prediction at the end."""
    rewards, done = 0.0 - step.cost_weight * step.price, step.done
    if np.count_nonzero(done):
        objective, targets = step.objective.of_rows(done), step.target[done]
        if step._rules.terms.answers:
            rewards[done] -= objective.error_cost(step.after.answer[done], targets)
        else:
            rewards[done] += objective.reward(step.final_predictions, targets)
    return rewards


def shaped(step: Step) -> np.ndarray:
    """The change in terminal merit, minus the cost. Undiscounted, it has the terminal reward's best policy."""
    merit = step.objective.reward
    gain = merit(step.predictions, step.target) - merit(step.predictions_before, step.target)
    return gain - step.cost_weight * step.price


def order_sensitive(step: Step, merit: str) -> np.ndarray:
    """Eq. 1 of the ODIN paper: each purchase earns the merit after it, minus earlier purchases times its cost.

    A merit that is never positive is measured from the episode's start, or ending at once would be best.
    """
    objective = step.objective
    if merit == "probability":
        quality = objective.class_weights[step.target] * objective.true_probability(step.predictions, step.target)
    elif merit == "log_likelihood" and not objective.n_classes:
        log_prob = getattr(step.predictor, "log_prob", None)
        if log_prob is None:
            raise ValueError(
                f"merit='log_likelihood' on a regression task needs a predictor with log_prob, "
                f"and {type(step.predictor).__name__} has none."
            )
        now, start = (log_prob(state.values, state.observed, step.target) for state in (step.after, step.start))
        quality = now - start
    else:
        quality = objective.merit(step.predictions, step.target) - objective.merit(step.predictions_start, step.target)
    return np.where(step.purchased, quality - step.n_purchases * step.cost_weight * step.price, 0.0)


def make_order_sensitive(schema: Schema, cost_weight: float, merit: str | None = None) -> RewardFunction:
    """:func:`order_sensitive` with a merit that suits the task."""
    default = "probability" if schema.target.n_classes else "absolute_error"
    check_choice(f"For {schema.target.kind}, merit", merit, (None, default, "log_likelihood"))
    prices = schema.prices
    if cost_weight and (prices.fee_groups or np.ptp(prices.micro_prices)):
        warnings.warn(
            "The order-sensitive reward multiplies a price by the number of earlier purchases, so with unequal "
            "prices it favours buying the dearest test first, for free. Use it to rank tests, with "
            "cost_weight=0, or use the terminal reward to save money.",
            stacklevel=2,
        )
    return partial(order_sensitive, merit=merit or default)


def check_reward(reward: Any, terms: Terms) -> None:
    """Raise if a built-in reward has no meaning under these terms."""
    if terms.answers and reward in ("order", "shaped"):
        raise ValueError(f"answers=True cannot go with the {reward} reward, which scores the predictor's answers.")
    if terms.has_rounds and reward == "order":
        raise ValueError("rounds and wait_price cannot go with the order reward, which scores each result at once.")


def resolve_reward(reward: Any, schema: Schema, cost_weight: float) -> RewardFunction:
    """The function behind a reward's name, a :class:`Reward` or a plain function."""
    if isinstance(reward, str):
        check_choice("reward", reward, ("terminal", "order", "shaped"))
        if reward == "order":
            return make_order_sensitive(schema, cost_weight)
        return terminal if reward == "terminal" else shaped
    function = reward.reward if isinstance(reward, Reward) else reward
    if isinstance(reward, type) or not callable(function):
        raise ValueError(
            "reward must be 'terminal', 'order', 'shaped', an object with a reward(step) method, "
            f"a function of the step, or None; got {reward!r}."
        )
    return function


def score(function: RewardFunction, step: Step) -> np.ndarray:
    """Apply a reward function. Episodes that had already ended get 0."""
    rewards = np.array(function(step), dtype=np.float64)
    if rewards.shape != step.action.shape:
        raise ValueError(f"A reward must give one number per episode, shape {step.action.shape}; got {rewards.shape}.")
    rewards[step.before.done] = 0.0
    if np.count_nonzero(np.isfinite(rewards)) < len(rewards):
        raise ValueError("The reward is NaN or infinite.")
    return rewards
