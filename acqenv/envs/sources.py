"""Where the hidden rows of episodes come from: a split of the table, or a generator."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from acqenv.checks import check_choice, check_number
from acqenv.episode.prediction import predict_whole
from acqenv.models.choice import Models
from acqenv.models.samples import checked_rows, checked_targets, with_gaps
from acqenv.problem.task import SPLITS, Task
from generative.protocols import ConditionalSampler

REAL_FRACTION = 0.25
LABELS = "predictor"


def check_sampling(transitions: str, real_fraction: float, labels: str) -> None:
    """Raise unless these are valid arguments of an env."""
    check_choice("transitions", transitions, ("pvae", "pvae-stepwise", "data"))
    check_choice("labels", labels, ("predictor", "generator"))
    check_number("real_fraction", real_fraction, high=1)


class Draw(NamedTuple):
    """Hidden rows for new episodes."""

    values: np.ndarray
    targets: np.ndarray
    sampled: np.ndarray  # (n,) bool: from the generator, not the table


@dataclass(frozen=True)
class RowSource:
    """Draws hidden rows. The arguments are those of :class:`acqenv.AcquisitionEnv`."""

    task: Task
    models: Models
    split: str
    transitions: str
    real_fraction: float
    labels: str

    def __post_init__(self) -> None:
        check_choice("split", self.split, SPLITS)
        check_sampling(self.transitions, self.real_fraction, self.labels)

    @property
    def samples(self) -> bool:
        """Whether any row comes from the generator."""
        return self.split == "train" and self.transitions != "data" and self.real_fraction < 1

    @cached_property
    def stepwise(self) -> bool:
        """Whether sampled values are drawn at the moment they are bought."""
        return self.samples and self.transitions == "pvae-stepwise"

    def draw(self, n: int, rng: np.random.Generator) -> Draw:
        """Draw `n` rows, with replacement."""
        rows = self.task.rows(self.split)
        index = rng.integers(len(rows), size=n) if rows.weights is None else rows.cycle(n, rng)
        values, targets = rows.values[index], rows.targets[index]
        sampled = rng.random(n) >= self.real_fraction if self.samples else np.zeros(n, dtype=bool)
        if sampled.any() and (followed := self.task.schema.followed) is not None:  # it labels any row
            drawn = checked_rows(self.task, self.models.generator().sample(int(sampled.sum()), rng)[0], sampled.sum())
            values[sampled] = with_gaps(self.task, drawn.clip(*self._ranges), values[sampled])
            targets[sampled] = followed.targets(self.task.target, self.task.schema.raw(values[sampled]))
        elif sampled.any():
            new_values, targets[sampled] = self._sample(int(sampled.sum()), rng)
            values[sampled] = with_gaps(self.task, new_values, values[sampled])
        return Draw(values, targets, sampled)

    def redraw(
        self, values: np.ndarray, observed: np.ndarray, targets: np.ndarray, rngs: Sequence[np.random.Generator]
    ) -> np.ndarray:
        """Draw whole rows given the values seen and the target, with one random generator per row."""
        generator = self.models.generator()
        if not isinstance(generator, ConditionalSampler):
            raise ValueError(
                "transitions='pvae-stepwise' needs a generator with sample_missing(values, observed, rng, "
                f"targets), and {type(generator).__name__} has none. Use transitions='pvae'."
            )
        return checked_rows(self.task, generator.sample_missing(values, observed, rngs, targets)[0], len(values))

    def _sample(self, n: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        values, targets = self.models.generator().sample(n, rng)
        values, target = checked_rows(self.task, values, n), self.task.target
        if self.labels == "generator":
            return values, checked_targets(self.task, targets, n)
        predictions = predict_whole(self.models.predictor(), target, values)
        if not target.n_classes:
            return values, predictions + rng.choice(self._residuals, n)
        return values, (predictions.cumsum(axis=1)[:, :-1] <= rng.random((n, 1))).sum(axis=1)

    @cached_property
    def _ranges(self) -> tuple[np.ndarray, np.ndarray]:
        return np.fmin.reduce(self.task.train.values), np.fmax.reduce(self.task.train.values)

    @cached_property
    def _residuals(self) -> np.ndarray:
        """The predictor's errors on whole training rows. Labels without them make every test look worth buying."""
        rows = self.task.train
        return rows.targets - predict_whole(self.models.predictor(), self.task.target, rows.values)
