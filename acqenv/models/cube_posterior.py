"""The true model of Cube, as a predictor."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from acqenv.datasets.synthetic import cube_distributions
from acqenv.problem.task import Task
from generative.fitting.forward import softmax
from generative.fitting.weights import Saved


class CubePosterior:
    """The exact class probabilities on Cube, given any subset of the features. Get one from :meth:`of`."""

    name = "true posterior"

    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        self.arrays = dict(arrays)
        self.mean, self.std = arrays["class_mean"], arrays["class_std"]  # (n_classes, n_features), in raw units

    @staticmethod
    def why_not(task: Task) -> str | None:
        """Why `task` is not one whose true model this is, or None."""
        if task.name != "Cube" or task.options is None:
            return f"The true model is known only for the built-in task Cube, not for {task.name!r}."
        if task.target.n_classes != 8 or task.options.get("noise") == 0:
            return "The true model of Cube needs all 8 classes among the training rows, and noise above 0."
        return None

    @classmethod
    def of(cls, task: Task) -> Self:
        """The posterior for a Cube task, in its encoding."""
        if (reason := cls.why_not(task)) is not None:
            raise ValueError(reason)
        noise = {key: value for key, value in (task.options or {}).items() if key == "noise"}
        mean, std = cube_distributions(**noise)
        scaling = [[feature.median, feature.knee or 0.0, feature.mean, feature.std] for feature in task.features]
        return cls({"class_mean": mean, "class_std": std, "scaling": np.array(scaling)})

    def raw(self, values: np.ndarray) -> np.ndarray:
        """Undo the encoding."""
        median, knee, mean, std = self.arrays["scaling"].T
        shaped = values * std + mean
        return median + (np.where(knee > 0, np.sinh(shaped) * knee, shaped) if knee.any() else shaped)

    def predict(self, values: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """Return class probabilities (B, 8)."""
        x, precision = np.where(observed, self.raw(values), 0), self.std**-2
        constant = np.log(self.std) + self.mean**2 * precision / 2
        return softmax(x @ (self.mean * precision).T - x**2 @ precision.T / 2 - observed @ constant.T)

    def state(self) -> Saved:
        """JSON data and arrays for :meth:`restore`."""
        return {}, self.arrays

    @classmethod
    def restore(cls, config: dict[str, Any], weights: Mapping[str, np.ndarray]) -> Self:
        """Undo :meth:`state`."""
        return cls(weights)
