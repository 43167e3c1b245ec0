"""Fit the PointNet predictor and the Partial VAE to a task."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from acqenv.task import Task
from generative import Monitor, PartialVAE, PointNetModel, PredictorSettings, Rows, VAESettings
from generative.vae import Random


@dataclass(frozen=True, eq=False)
class VAEGenerator:
    """A Partial VAE as a :class:`acqenv.Generator`: it samples roll-outs of the training rows."""

    vae: PartialVAE
    rows: Rows

    def sample(self, n: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Draw `n` whole rows and their targets."""
        return self.vae.rollouts(self.rows, n, rng)

    def sample_missing(
        self, values: np.ndarray, observed: np.ndarray, rng: Random, targets: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Draw the unobserved values given the observed ones."""
        return self.vae.sample_missing(values, observed, rng, targets)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self


def fit_predictor(
    task: Task,
    settings: PredictorSettings | None = None,
    *,
    seed: int = 0,
    device: str = "cpu",
    monitor: Monitor | None = None,
) -> PointNetModel:
    """Train a PointNet predictor on the task's training rows, stopping early on its validation rows."""
    return PointNetModel.fit(
        task.train, task.val, settings=settings, seed=seed, device=device, monitor=monitor, **_shape(task)
    )


def fit_generator(
    task: Task,
    settings: VAESettings | None = None,
    *,
    seed: int = 0,
    device: str = "cpu",
    monitor: Monitor | None = None,
) -> VAEGenerator:
    """Train a Partial VAE in the same way. The model itself is the result's ``.vae``."""
    vae = PartialVAE.fit(
        task.train, task.val, settings=settings, seed=seed, device=device, monitor=monitor, **_shape(task)
    )
    return VAEGenerator(vae, task.train)


def _shape(task: Task) -> dict[str, Any]:
    return {"columns": task.schema.columns, "n_classes": task.target.n_classes}
