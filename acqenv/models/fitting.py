"""Fit the PointNet predictor, the Partial VAE and the Gaussian mixture to a task."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from acqenv.models.registry import fit_family
from acqenv.problem.task import Task
from generative import (
    GaussianMixture,
    MixtureSettings,
    Monitor,
    PartialVAE,
    PointNetModel,
    PredictorSettings,
    Rows,
    VAESettings,
)
from generative.noise import Random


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
    focus: np.ndarray | None = None,
) -> PointNetModel:
    """Train a PointNet predictor on the task's training rows, stopping early on its validation rows."""
    return fit_family("pointnet", task, settings, seed=seed, device=device, monitor=monitor, focus=focus)


def fit_generator(
    task: Task,
    settings: VAESettings | None = None,
    *,
    seed: int = 0,
    device: str = "cpu",
    monitor: Monitor | None = None,
) -> VAEGenerator:
    """Train a Partial VAE in the same way. The model itself is the result's ``.vae``."""
    return VAEGenerator(fit_family("pvae", task, settings, seed=seed, device=device, monitor=monitor), task.train)


def fit_mixture(task: Task, settings: MixtureSettings | None = None, *, seed: int = 0) -> GaussianMixture:
    """Fit a mixture of low-rank Gaussians, sized on the validation rows. It is both a generator and a predictor."""
    return fit_family("mixture", task, settings, seed=seed)
