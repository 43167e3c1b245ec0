"""Choose a task's predictor on its validation rows. On real tables it is the predictor that limits an agent."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from acqenv.models.registry import COMPETING, FAMILIES, fit_family, masks_of
from acqenv.models.threads import side_by_side
from acqenv.problem.task import Task
from generative import Monitor
from generative.blend import Blend
from generative.data.masks import Masks
from generative.protocols import RolloutSampler

_TRIAL_ROWS = 8192
_TRIAL_CELLS = 2**22
_QUICK = 250_000  # the most work in a prediction that a search can ask for millions of times


class Selection(NamedTuple):
    """The candidates by name, their blend, and the merit of each on each validation row."""

    models: dict[str, Any]
    predictor: Any
    merits: dict[str, np.ndarray]  # the blend's too, under the name `chosen`
    chosen: str  # the blend's members, as "a + b"

    @property
    def losses(self) -> dict[str, float]:
        """Minus the mean of the merits."""
        return {name: -float(merits.mean()) for name, merits in self.merits.items()}

    def best_that(self, ability: type) -> str:
        """The name of the best candidate with a protocol."""
        return min(
            (name for name, model in self.models.items() if isinstance(model, ability)), key=self.losses.__getitem__
        )

    @property
    def quick(self) -> Any:
        """The best candidate that is quick enough to search with."""
        return self.models[min(self.models, key=lambda name: (max(self.models[name].work, _QUICK), self.losses[name]))]


def compare(task: Task, models: Mapping[str, Any], masks: Any, rng: np.random.Generator) -> Selection:
    """Score and blend the models on the validation rows, each of which is met several times under `masks`."""
    size = min(_TRIAL_ROWS, _TRIAL_CELLS // (len(task.features) + 8 * task.target.n_classes))
    held_out, n_rows = masks.draw(task.val, size, rng), min(len(task.val), size)
    each = side_by_side(partial(model.predict, held_out.values, held_out.observed) for model in models.values())
    blend, blended = Blend.of(list(models.values()), held_out, each, n_rows, task.target.loss)
    chosen = " + ".join(name for name, model in models.items() if model in blend.members)
    merits = {
        name: merits_by_row(task, predictions, held_out.targets)
        for name, predictions in {chosen: blended, **dict(zip(models, each, strict=True))}.items()
    }
    return Selection(dict(models), blend, merits, chosen)


def merits_by_row(task: Task, predictions: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The mean merit on each validation row, of predictions for the rows as a draw of masks repeats them."""
    row = np.arange(len(targets)) % len(task.val)
    return np.bincount(row, task.target.objective.smooth.merit(predictions, targets)) / np.bincount(row)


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
        self._task, self._settings, self.seeds = task, {type(one): one for one in settings}, seeds
        self._how: dict[str, Any] = {"device": device, "monitor": monitor}
        self._fitted: dict[str, Any] = {}
        self.selection: Selection | None = None  # once it has been made

    @cached_property
    def masks(self) -> Masks:
        """:func:`masks_of` the task."""
        return masks_of(self._task)

    def settings_of(self, name: str) -> Any:
        """A family's settings."""
        return self._settings.get(kind := FAMILIES[name].settings_class) or kind()

    def fit(self, name: str) -> Any:
        """The family's model. The second of the `seeds` is for those that only generate."""
        if name not in self._fitted:
            seed, masks = self.seeds[issubclass(FAMILIES[name], RolloutSampler)], lambda: self.masks
            self._fitted[name] = fit_family(
                name, self._task, self.settings_of(name), seed=seed, masks=masks, **self._how
            )
        return self._fitted[name]

    def select(self) -> Selection:
        """The choice behind ``predictor="auto"``, which is made once."""
        if self.selection is None:
            names, masks = COMPETING, self.masks  # the masks are made once, before the families ask for them
            models = dict(zip(names, side_by_side(partial(self.fit, name) for name in names), strict=True))
            self.selection = compare(self._task, models, masks, np.random.default_rng(self.seeds[0]))
        return self.selection
