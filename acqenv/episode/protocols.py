"""The parts that users can replace. All take and give batched NumPy arrays in the task's encoding."""

from __future__ import annotations

from typing import Any, Protocol, runtime_checkable

import numpy as np

from acqenv.problem.task import Task


@runtime_checkable
class Predictor(Protocol):
    """Maps partial rows to predictions.

    It may also have ``log_prob(values, observed, targets)``, giving (B,), and a ``name`` for reports.

    Examples
    --------
    >>> class Undecided:
    ...     def predict(self, values, observed):
    ...         return np.full((len(values), 2), 0.5)
    >>> isinstance(Undecided(), Predictor)
    True
    """

    def predict(self, values: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """Give class probabilities (B, C) or scaled means (B,). Both arguments are (B, n_features)."""


@runtime_checkable
class ReadsGaps(Protocol):
    """A predictor to which a test that gave no result is something else than one that was not done."""

    def with_gaps(self, values: np.ndarray, observed: np.ndarray, done: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The arguments of its ``predict``, where the features that are `done` but not observed have no value."""


@runtime_checkable
class Generator(Protocol):
    """Samples rows.

    ``transitions="pvae-stepwise"`` also needs ``sample_missing``, as :class:`generative.PartialVAE` has it.

    Examples
    --------
    >>> class Noise:
    ...     def sample(self, n, rng):
    ...         return rng.normal(size=(n, 20)), rng.integers(8, size=n)
    >>> isinstance(Noise(), Generator)
    True
    """

    def sample(self, n: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Give rows (n, n_features) and their targets (n,), using no randomness but `rng`."""


@runtime_checkable
class Policy(Protocol):
    """Maps observations to actions, as a Stable-Baselines3 model does.

    Examples
    --------
    >>> class FirstTest:
    ...     def predict(self, observation, deterministic=True):
    ...         return np.zeros(len(observation), dtype=int), None
    >>> isinstance(FirstTest(), Policy)
    True
    """

    def predict(self, observation: np.ndarray, *, deterministic: bool = ...) -> tuple[np.ndarray, Any]:
        """Give one action per observation, and a recurrent state or None."""


class Agent(Protocol):
    """A recipe that trains a policy on a task.

    Examples
    --------
    >>> class WithPPO:
    ...     def train(self, task, *, seed=0, **options):
    ...         return PPO("MlpPolicy", agents.make_vec_env(task, **options), seed=seed).learn(100_000)
    """

    def train(self, task: Task, *, seed: int = 0, **options: Any) -> Policy:
        """Train and return a policy. `options` are arguments of the environment, such as `budget`."""
