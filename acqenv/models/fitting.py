"""Fit the PointNet predictor, the Partial VAE and the Gaussian mixture to a task."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from acqenv.models.registry import fit_family
from acqenv.problem.task import Task
from generative import (
    BinnedVAESettings,
    GaussianMixture,
    MixtureSettings,
    Monitor,
    PartialVAE,
    PointNetModel,
    PredictorSettings,
    Rows,
    VAESettings,
)
from generative.data.noise import Random
from generative.fidelity import POOR_AUC


@dataclass(frozen=True, eq=False)
class VAEGenerator:
    """A Partial VAE as a :class:`acqenv.Generator`: it samples roll-outs of the training rows."""

    vae: PartialVAE
    rows: Rows

    @property
    def complaint(self) -> str | None:
        """A sentence if its samples are known to be unlike the real rows."""
        if (auc := getattr(self.vae, "detection_auc", 0.5)) <= POOR_AUC:
            return None
        return (
            f"The Partial VAE fits this table badly: boosted trees tell its samples from real rows with an AUC of "
            f"{auc:.2f}, where 0.5 is ideal. acqenv.fidelity says more."
        )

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
    """Train a PointNet predictor on the task's training rows, stopping early on its validation rows.

    Parameters
    ----------
    task : Task
    settings : PredictorSettings, optional
    seed : int
    device : str
        Where torch trains.
    monitor : Monitor, optional
        Progress bars and logs.

    Returns
    -------
    PointNetModel

    Examples
    --------
    >>> import acqenv
    >>> task = acqenv.load_task("Cube")
    >>> fit_predictor(task, PredictorSettings(max_steps=5)).n_classes
    8
    """
    return fit_family("pointnet", task, settings, seed=seed, device=device, monitor=monitor)


def fit_generator(
    task: Task,
    settings: VAESettings | BinnedVAESettings | None = None,
    *,
    seed: int = 0,
    device: str = "cpu",
    monitor: Monitor | None = None,
) -> VAEGenerator:
    """Train a Partial VAE in the same way. The model itself is the result's ``.vae``.

    Parameters
    ----------
    task : Task
    settings : BinnedVAESettings or VAESettings, optional
        The second gives the Gaussian Partial VAE, which is also the default on Cube.
    seed : int
    device : str
        Where torch trains.
    monitor : Monitor, optional
        Progress bars and logs.

    Returns
    -------
    Generator

    Examples
    --------
    >>> import acqenv
    >>> task = acqenv.load_task("Cube")
    >>> fit_generator(task, VAESettings(max_steps=5)).sample(3, np.random.default_rng(0))[0].shape
    (3, 20)
    """
    name = (
        task.families[1]
        if settings is None
        else "gaussian-pvae"
        if isinstance(settings, VAESettings)
        else "binned-pvae"
    )
    return VAEGenerator(
        fit_family(name, task, settings, seed=seed, device=device, monitor=monitor), task.restored.train
    )


def fit_mixture(task: Task, settings: MixtureSettings | None = None, *, seed: int = 0) -> GaussianMixture:
    """Fit a mixture of low-rank Gaussians, sized on the validation rows. It is both a generator and a predictor.

    Parameters
    ----------
    task : Task
    settings : MixtureSettings, optional
    seed : int

    Returns
    -------
    GaussianMixture

    Examples
    --------
    >>> import acqenv
    >>> task = acqenv.load_task("Cube")
    >>> fit_mixture(task, MixtureSettings(n_components=(1,), ranks=())).size
    (8, 0)
    """
    return fit_family("mixture", task, settings, seed=seed)
