"""Choose a task's predictor on its validation rows. With few rows it is the predictor that limits an agent."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from acqenv.episode.protocols import can
from acqenv.models.interactions import find_interactions
from acqenv.models.registry import FAMILIES, families_that, fit_family
from acqenv.problem.task import Task
from generative import Monitor, Rows
from generative.ensemble import Ensemble
from generative.masks import random_masks
from generative.rows import joined

FEW_ROWS = 1000  # above this, samples no longer add to what the rows teach
_SAMPLES = 40_000
_TRIAL_CELLS = 2**20
_MEMBER_COST = 0.003  # each further member has to lower the loss by this share, as it slows every prediction


class Selection(NamedTuple):
    """The candidates by name, the validation loss of each and of their means, and the name of the best."""

    models: dict[str, Any]
    losses: dict[str, float]
    chosen: str  # a mean of several is named "a + b"
    interactions: np.ndarray  # (n_sets, n_features) bool: features that were found to tell only together

    @property
    def predictor(self) -> Any:
        """The chosen predictor."""
        members = [self.models[name] for name in self.chosen.split(" + ")]
        return members[0] if len(members) == 1 else Ensemble(members)

    def among_those_that(self, ability: str) -> Selection:
        """The same, choosing the best single model with an ability."""
        return self._replace(chosen=min((n for n in self.models if can(self.models[n], ability)), key=self.losses.get))  # type: ignore[arg-type]

    @property
    def trusts_mixture(self) -> bool:
        """Whether the mixture predicts about as well as the PointNet, which is the test of its samples."""
        return self.losses["mixture"] <= 1.03 * self.losses["pointnet"] and "interactions" not in self.chosen


class Candidates:
    """Fits each family to a task once, and chooses among them. A family takes the `settings` of its own class."""

    def __init__(
        self,
        task: Task,
        settings: Iterable[Any] = (),
        *,
        seeds: tuple[int, int] = (0, 0),
        device: str = "cpu",
        monitor: Monitor | None = None,
    ) -> None:
        self._task, self._settings, self._seeds = task, {type(one): one for one in settings}, seeds
        self._how: dict[str, Any] = {"device": device, "monitor": monitor}
        self._fitted: dict[str, Any] = {}
        self.selection: Selection | None = None  # once it has been made

    def fit(self, name: str) -> Any:
        """The family's model. The second of the `seeds` is for those that only generate."""
        if name not in self._fitted:
            settings, seed = (
                self._settings.get(FAMILIES[name].settings_class),
                self._seeds[can(FAMILIES[name], "rollouts")],
            )
            self._fitted[name] = fit_family(name, self._task, settings, seed=seed, **self._how)
        return self._fitted[name]

    def select(self, among: str = "predict") -> Selection:
        """The choice behind ``predictor="auto"``, which is made once. `among` is an ability that it must have."""
        self.selection = self.selection or self._compare()
        self.selection = self.selection if among == "predict" else self.selection.among_those_that(among)
        return self.selection

    def _compare(self) -> Selection:
        """Try each family that competes, and the means of any of the candidates.

        With few rows, another candidate is a PointNet trained on the mixture's samples too. If the first PointNet has
        missed an interaction, so is one trained with a focus on it.

        They are compared by their loss on the validation rows, each met several times under random masks.
        """
        task, seed, rng = self._task, self._seeds[0], np.random.default_rng(self._seeds[0])
        models = {name: self.fit(name) for name in sorted(families_that("compete"))}
        settings = models["pointnet"].settings
        if len(interactions := find_interactions(task, models["pointnet"])):
            focused = fit_family("pointnet", task, settings, seed=seed, focus=interactions, **self._how)
            models["pointnet on interactions"] = focused
        if len(task.train) <= FEW_ROWS:
            n = min(_SAMPLES, 4 * _TRIAL_CELLS // len(task.features))
            real = task.train[rng.integers(len(task.train), size=n // 3)]
            grown = dataclasses.replace(task, train=joined(real, Rows(*models["mixture"].sample(n, rng))))
            shorter = dataclasses.replace(settings, max_steps=-(-settings.max_steps // 2))
            models["pointnet on samples"] = fit_family("pointnet", grown, shorter, seed=seed + 1, **self._how)

        val = task.val[np.resize(rng.permutation(len(task.val)), min(8192, _TRIAL_CELLS // len(task.features)))]
        shown = random_masks(val.present, rng.random) | (val.present & task.prices.known)
        predictions, merit = (
            {name: one.predict(val.values, shown) for name, one in models.items()},
            task.target.objective.merit,
        )
        losses = {
            " + ".join(names): -float(merit(np.mean([predictions[n] for n in names], axis=0), val.targets).mean())
            for size in range(1, len(models) + 1)
            for names in combinations(models, size)
        }
        best = min(losses, key=lambda name: losses[name] * (1 + _MEMBER_COST * (1 + name.count(" + "))))
        return Selection(models, losses, best, interactions)
