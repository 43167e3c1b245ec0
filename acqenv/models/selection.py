"""Choose a task's predictor on its validation rows. With few rows it is the predictor that limits an agent."""

from __future__ import annotations

import dataclasses
from itertools import combinations
from typing import Any, NamedTuple, cast

import numpy as np

from acqenv.models.fitting import fit_mixture, fit_predictor
from acqenv.models.interactions import find_interactions
from acqenv.problem.task import Task
from generative import GaussianMixture, Monitor, PredictorSettings, Rows
from generative.ensemble import Ensemble, Member

FEW_ROWS = 1000  # above this, samples no longer add to what the rows teach
_SAMPLES = 40_000
_TRIAL_CELLS = 2**20
_MEMBER_COST = 0.003  # each further member has to lower the loss by this share, as it slows every prediction


class Selection(NamedTuple):
    """The candidates by name, the validation loss of each and of their means, and the name of the best."""

    candidates: dict[str, Member]
    losses: dict[str, float]
    chosen: str  # a mean of several is named "a + b"
    interactions: np.ndarray  # (n_sets, n_features) bool: features that were found to tell only together

    @property
    def predictor(self) -> Member | Ensemble:
        """The chosen predictor."""
        members = [self.candidates[name] for name in self.chosen.split(" + ")]
        return members[0] if len(members) == 1 else Ensemble(members)

    @property
    def mixture(self) -> GaussianMixture:
        """The mixture, whether chosen or not."""
        return cast(GaussianMixture, self.candidates["mixture"])

    def among_pointnets(self) -> Selection:
        """The same, choosing the best single PointNet."""
        names = [name for name in self.candidates if name != "mixture"]
        return self._replace(chosen=min(names, key=self.losses.__getitem__))

    @property
    def trusts_mixture(self) -> bool:
        """Whether the mixture predicts about as well as the PointNet, which is the test of its samples."""
        return self.losses["mixture"] <= 1.03 * self.losses["pointnet"] and "interactions" not in self.chosen


def select_predictor(
    task: Task,
    settings: PredictorSettings | None = None,
    *,
    seed: int = 0,
    device: str = "cpu",
    monitor: Monitor | None = None,
) -> Selection:
    """Try the PointNet, the Gaussian mixture, and the means of any of the candidates.

    With few rows, another candidate is a PointNet trained on the mixture's samples too. If the first PointNet has
    missed an interaction, so is one trained with a focus on it.

    They are compared by their loss on the validation rows, each met several times under random masks.
    """
    rng, mixture = np.random.default_rng(seed), fit_mixture(task, seed=seed)
    settings = settings or PredictorSettings()
    models: dict[str, Member] = {"mixture": mixture}
    models["pointnet"] = fit_predictor(task, settings, seed=seed, device=device, monitor=monitor)
    if len(interactions := find_interactions(task, models["pointnet"])):
        how: dict[str, Any] = {"seed": seed, "device": device, "monitor": monitor, "focus": interactions}
        models["pointnet on interactions"] = fit_predictor(task, settings, **how)
    if len(task.train) <= FEW_ROWS:
        n = min(_SAMPLES, 4 * _TRIAL_CELLS // len(task.features))
        real, (values, targets) = task.train[rng.integers(len(task.train), size=n // 3)], mixture.sample(n, rng)
        grown = Rows(np.concatenate([real.values, values]), np.concatenate([real.targets, targets]))
        shorter = dataclasses.replace(settings, max_steps=-(-settings.max_steps // 2))
        models["pointnet on samples"] = fit_predictor(
            dataclasses.replace(task, train=grown), shorter, seed=seed + 1, device=device, monitor=monitor
        )

    val = task.val[np.resize(rng.permutation(len(task.val)), min(8192, _TRIAL_CELLS // len(task.features)))]
    shown = val.present & (task.prices.known | (rng.random(val.values.shape) < rng.random((len(val), 1))))
    predictions = {name: model.predict(val.values, shown) for name, model in models.items()}
    losses = {
        names: -float(
            task.target.objective.merit(np.mean([predictions[name] for name in names], axis=0), val.targets).mean()
        )
        for size in range(1, len(models) + 1)
        for names in combinations(models, size)
    }
    best = min(losses, key=lambda names: losses[names] * (1 + _MEMBER_COST * len(names)))
    by_name = {" + ".join(names): loss for names, loss in losses.items()}
    return Selection(models, by_name, " + ".join(best), interactions)
