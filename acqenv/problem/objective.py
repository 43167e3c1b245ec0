"""What a prediction is worth, and which answer follows from it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

MIN_PROBABILITY = 1e-6  # log-probabilities stop here, so that one overconfident miss costs at most 13.8


@dataclass(frozen=True)
class Objective:
    """The one definition of a good prediction, for rewards, training, scores and live cases alike.

    A prediction is a row of class probabilities, or a number on the scale of the encoded target. Its *merit* is what
    rewards pay, and judges the whole prediction. Its *quality* judges only the answer that follows from it.
    """

    n_classes: int  # 0 for regression
    weights: tuple[float, ...] | None = None  # of the classes, scaled to a mean of 1 over the training rows

    @cached_property
    def class_weights(self) -> np.ndarray:
        """(n_classes,): the weights, all 1 if none were given."""
        return np.ones(self.n_classes) if self.weights is None else np.array(self.weights)

    @property
    def quality_name(self) -> str:
        """What :meth:`mean_quality` is called. For regression it is minus this."""
        return "MAE" if not self.n_classes else "accuracy" if self.weights is None else "class-weighted accuracy"

    def decide(self, predictions: np.ndarray) -> np.ndarray:
        """The encoded target to answer with: the class with the most weighted probability, or the number itself."""
        if not self.n_classes:
            return predictions
        return (predictions if self.weights is None else predictions * self.class_weights).argmax(axis=1)

    def true_probability(self, predictions: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """The probability of each true class, after tilting the predictions by the class weights.

        The tilt keeps a weighted log score proper: calibrated predictions still earn the most.
        """
        weights = self.class_weights
        return predictions[np.arange(len(targets)), targets] * weights[targets] / (predictions @ weights)

    def merit(self, predictions: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """The terminal merit: weighted log p(true class), or minus the absolute error of the scaled target."""
        if not self.n_classes:
            return -np.abs(predictions - targets).astype(np.float64)
        probability = np.maximum(self.true_probability(predictions, targets), MIN_PROBABILITY)
        return self.class_weights[targets] * np.log(probability)

    def expected_merit(self, probabilities: np.ndarray) -> np.ndarray:
        """The merit that class probabilities expect of themselves. With no class weights it is minus their entropy."""
        tilted = probabilities * self.class_weights.astype(np.float32)
        ones = np.ones(self.n_classes, dtype=np.float32)  # a product sums short rows several times faster than sum
        return (tilted * np.log(np.maximum(tilted / (tilted @ ones)[:, None], MIN_PROBABILITY))) @ ones

    def quality(self, predictions: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """The true class's weight where the answer is right and 0 elsewhere, or minus the absolute error."""
        if not self.n_classes:
            return self.merit(predictions, targets)
        return self.class_weights[targets] * (self.decide(predictions) == targets)

    def expected_quality(self, probabilities: np.ndarray) -> np.ndarray:
        """The quality that class probabilities expect of their own answer."""
        answers = self.decide(probabilities)
        return self.class_weights[answers] * probabilities[np.arange(len(answers)), answers]

    def mean_quality(self, predictions: np.ndarray, targets: np.ndarray) -> float:
        """The accuracy with each row counted by its class's weight, or minus the mean absolute error."""
        total = self.class_weights[targets].sum() if self.n_classes else len(targets)
        return float(self.quality(predictions, targets).sum() / max(total, 1e-12))
