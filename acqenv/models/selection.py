"""Fit the families of models to a task's folds, and blend them by how they do out of fold."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from acqenv.models.registry import COMPETING, FAMILIES, MANY_ROWS, fit_family, masks_of
from acqenv.models.threads import side_by_side
from acqenv.problem.folds import Pool, folds_of
from acqenv.problem.task import Task
from generative import Monitor, Rows
from generative.blend import Blend
from generative.data.masks import Masks, Shown
from generative.protocols import Refittable, RolloutSampler

_MOST_MASKS = 6000  # under which the models are compared
_QUICK = 250_000  # the most work in a prediction that a search can ask for millions of times


class Selection(NamedTuple):
    """For each fold, the models by name and their blend. `losses` are out of fold, with the blend's as "a + b"."""

    models: list[dict[str, Any]]
    predictors: list[Blend]
    losses: dict[str, float]
    members: list[str]

    def best_that(self, ability: type) -> str:
        """The name of the best model with a protocol."""
        able = (name for name, model in self.models[0].items() if isinstance(model, ability))
        return min(able, key=self.losses.__getitem__)

    @property
    def quick(self) -> Any:
        """The first fold's best model that is quick enough to search with."""
        models = self.models[0]
        return models[min(models, key=lambda name: (max(models[name].work, _QUICK), self.losses[name]))]


def compare(folds: Sequence[Task], models: list[dict[str, Any]], masks: Sequence[Any], seed: int) -> Selection:
    """Score and blend each fold's models on its validation rows, each of which is met several times under `masks`."""
    task, rng, n_rows = folds[0], np.random.default_rng(seed), sum(len(fold.val) for fold in folds)
    share = min(8, min(_MOST_MASKS, 2**22 // (len(task.features) + 8 * task.target.n_classes)) / n_rows)
    shown = [
        own.draw(fold.val, max(round(share * len(fold.val)), 1), rng) for fold, own in zip(folds, masks, strict=True)
    ]

    def out_of_fold(name: str) -> np.ndarray:
        return np.concatenate([own[name].predict(*rows[:2]) for own, rows in zip(models, shown, strict=True)])

    each = dict(zip(models[0], side_by_side(partial(out_of_fold, name) for name in models[0]), strict=True))
    held_out = Shown.joined(shown)
    may_drop = len(task.train) + len(task.val) >= MANY_ROWS  # on fewer, averaging is safer than choosing
    kept, weights, blended = Blend.weigh(held_out, list(each.values()), n_rows, task.target.loss, may_drop=may_drop)
    members, merit = [list(each)[place] for place in kept], task.target.objective.smooth.merit
    each = {" + ".join(members): blended, **each}
    losses = {name: -float(merit(predictions, held_out.targets).mean()) for name, predictions in each.items()}
    return Selection(models, [Blend([own[name] for name in members], weights) for own in models], losses, members)


def stage_seeds(seed: int) -> list[int]:
    """From a user's seed: that of the predictors, that of the generator, and that of whatever follows them."""
    return np.random.SeedSequence(seed).generate_state(3).tolist()


class Candidates:
    """Fits each family to each fold once, and blends them. A family takes the `settings` of its own class.

    A table of few rows is cut into `n_folds`. On one of many, one fold is enough, and that is the task's own split.
    """

    def __init__(
        self,
        task: Task,
        settings: Iterable[Any] = (),
        *,
        n_folds: int = 1,
        seeds: tuple[int, int] = (0, 0),
        device: str = "cpu",
        monitor: Monitor | None = None,
    ) -> None:
        task = task.restored
        self._task, self._settings, self.seeds = task, {type(one): one for one in settings}, seeds
        self.device, self.monitor = device, monitor or Monitor()
        self._fitted: dict[tuple[str, int | None], Any] = {}
        self.n_rows, self.folds = len(task.train) + len(task.val), [task]
        if n_folds > 1 and self.n_rows < MANY_ROWS:
            self.folds = folds_of(task, n_folds)
        elif n_folds > 1 and len(task.val) < min(MANY_ROWS, self.n_rows / 2 / n_folds):
            self.folds = folds_of(task, n_folds)[-1:]

    @cached_property
    def rows(self) -> Rows:
        """All that may be learned from."""
        pool = Pool.of(self._task)
        return (pool.sorted() if len(self.folds) > 1 else pool).rows

    @cached_property
    def masks(self) -> Masks:
        """The masks under which models are fitted before there is a policy."""
        return masks_of(self._task, self.rows if len(self.folds) > 1 else self.folds[0].train)

    def settings_of(self, name: str) -> Any:
        """A family's settings."""
        return self._settings.get(kind := FAMILIES[name].settings_class) or kind()

    def suited(self, families: Mapping[str, range]) -> list[str]:
        """Those of the families that are for a table of this size."""
        task, names = self.folds[0], (name for name, sizes in families.items() if self.n_rows in sizes)
        shape = (task.train, task.schema.columns, task.target.n_classes)
        return [name for name in names if FAMILIES[name].suits(*shape, self.settings_of(name))]

    def fit(self, name: str, fold: int = 0, masks: Any = None) -> Any:
        """The family's model. One for `masks` of its own is not kept. The second seed is for those that generate."""
        seed = self.seeds[issubclass(FAMILIES[name], RolloutSampler)]
        how: dict[str, Any] = {"seed": seed, "device": self.device, "monitor": self.monitor}
        fit = partial(fit_family, name, self.folds[fold], self.settings_of(name), **how)
        if masks is not None:
            return fit(masks=lambda: masks)
        if (name, fold) not in self._fitted:
            self._fitted[name, fold] = fit(masks=lambda: self.masks)
        return self._fitted[name, fold]

    def refitted(self, name: str) -> Any:
        """The family's model of all the rows, if it can learn from them without validation rows."""
        if (name, None) not in self._fitted:
            self._fitted[name, None] = self.refit(self.fit(name), self.masks)
        return self._fitted[name, None]

    def refit(self, model: Any, masks: Any) -> Any:
        """The same for any model of a fold."""
        return model.refit(self.rows, masks, self.seeds[0]) if isinstance(model, Refittable) else model

    @cached_property
    def quick(self) -> Any:
        """The predictor that a network learns beside. On few rows the families for many are tried for that too."""
        if self.n_rows >= MANY_ROWS:
            return self.selection.quick
        models = {name: self.fit(name) for name, sizes in COMPETING.items() if MANY_ROWS in sizes}
        return compare(self.folds[:1], [models], [self.masks], self.seeds[0]).quick

    @cached_property
    def selection(self) -> Selection:
        """The choice behind ``predictor="auto"``."""
        names, masks, places = self.suited(COMPETING), self.masks, range(len(self.folds))
        side_by_side(partial(self.fit, name, fold) for fold in places for name in names)
        models = [{name: self.fit(name, fold) for name in names} for fold in places]
        return compare(self.folds, models, [masks] * len(models), self.seeds[0])
