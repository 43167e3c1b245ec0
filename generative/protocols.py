"""What a model can do beyond ``predict``. It has an ability if it has the method, and declares nothing."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Protocol, runtime_checkable

import numpy as np

from generative.data.noise import Random
from generative.data.rows import Rows


@runtime_checkable
class Sampler(Protocol):
    """A family that has this is a joint model, so its predictions are the true ones on its own samples."""

    def sample(self, n: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Draw whole rows and their targets."""


@runtime_checkable
class RolloutSampler(Protocol):
    """Samples near the training rows, which it does not hold itself."""

    def rollouts(self, rows: Rows, n: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Draw whole rows and their targets, each from a partly hidden member of `rows`."""


@runtime_checkable
class ConditionalSampler(Protocol):
    """Fills in partial rows."""

    def sample_missing(
        self, values: np.ndarray, observed: np.ndarray, rng: Random, targets: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Draw the unobserved values given the observed ones."""


@runtime_checkable
class Enumerable(Protocol):
    """Lists what a test may show, from which its gain follows exactly."""

    def outcomes(self, values: np.ndarray, observed: np.ndarray) -> tuple[np.ndarray, Iterator[tuple]]:
        """The chances of the target, and its joint chances with each bin of every unseen cell."""


@runtime_checkable
class Tunable(Protocol):
    """Can be trained further, such as on the masks that a policy visits."""

    def tuner(self, learning_rate: float, max_steps: int, device: str) -> Any:
        """A trainer of a copy, with ``step(values, observed, targets)`` and ``current()``."""


@runtime_checkable
class Differentiable(Protocol):
    """Has a form in torch, through which gradients reach a soft mask."""

    def module(self) -> Any:
        """A trainable copy, with ``forward(values, observed)`` and ``frozen()``."""


@runtime_checkable
class Incremental(Protocol):
    """Predicts faster for rows that are revealed a little at a time."""

    def running(self, n_lanes: int) -> Any:
        """A predictor that remembers each lane's last row."""


@runtime_checkable
class Additive(Protocol):
    """Predicts faster for many additions to the same rows."""

    def predict_adding(self, values: np.ndarray, observed: np.ndarray, additions: np.ndarray) -> np.ndarray:
        """(B, M, C) or (B, M): predictions once each of M sets of features is revealed too."""


@runtime_checkable
class Refittable(Protocol):
    """Can learn again from more rows, with the sizes that its validation rows have settled."""

    def refit(self, rows: Rows, masks: Any, seed: int) -> Any:
        """A model of `rows`, which may include the validation rows. `masks` draws what it will be shown."""
