"""What a prediction is worth, and which answer follows from it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

MIN_PROBABILITY = 1e-6  # log-probabilities stop here, so that one overconfident miss costs at most 13.8


@dataclass(frozen=True)
class Objective:
    """The one definition of a good prediction, for rewards, training, scores and live cases alike.

    A prediction is a row of class probabilities, or a number on the scale of the encoded target. Its *merit* is what
    training raises: it judges the whole prediction or, with error costs, is minus the cost of the answer. Its *quality*
    judges only whether the answer is right.

    With stakes, :meth:`Schema.objective` gives the objective of a batch of rows. The target's own is that of a row with
    the mean stakes.
    """

    n_classes: int  # 0 for regression
    weights: tuple[float, ...] | None = None  # of the classes, scaled to a mean of 1 over the training rows
    costs: tuple[tuple[float, ...], ...] | None = None  # of each answer, for each true class
    positive: int | None = None  # the class that a test is meant to find
    threshold: float | None = None  # it is the answer from this probability on
    loss: str = "absolute"  # or "squared": the error of a number that counts
    referral_cost: float | None = None  # of handing a case to a person, who is taken to be right
    stakes: Any = field(default=1.0, compare=False)  # they multiply the error costs: one number, or one for each row

    def of_rows(self, index: Any) -> Objective:
        """The objective of some of its rows."""
        return replace(self, stakes=self.stakes[index]) if np.ndim(self.stakes) else self

    @cached_property
    def cost_matrix(self) -> np.ndarray:
        """(true class, answer): the error costs."""
        return np.array(self.costs)

    @cached_property
    def smooth(self) -> Objective:
        """An objective that any information raises, for ranking. Error costs rise only once an answer changes."""
        if self.costs is None:
            return self
        missed = self.cost_matrix.sum(axis=1) / (self.n_classes - 1) * np.mean(self.stakes)
        return Objective(self.n_classes, tuple(np.maximum(missed, 1e-3 * missed.max()) / 2))

    @cached_property
    def class_weights(self) -> np.ndarray:
        """(n_classes,): the weights, all 1 if none were given."""
        return np.ones(self.n_classes) if self.weights is None else np.array(self.weights)

    @property
    def quality_name(self) -> str:
        """What :meth:`mean_quality` is called. For regression it is minus this."""
        if not self.n_classes:
            return "RMSE" if self.loss == "squared" else "MAE"
        return "accuracy" if self.weights is None else "class-weighted accuracy"

    def centre(self, targets: np.ndarray) -> np.ndarray:
        """The one number that predicts all of these best."""
        return np.array(np.mean(targets) if self.loss == "squared" else np.median(targets))

    def decide(self, predictions: np.ndarray) -> np.ndarray:
        """The encoded target to answer with: the number itself, or the class that is expected to be worth most."""
        if not self.n_classes:
            return predictions
        worth = predictions if self.weights is None else predictions * self.class_weights
        worth = worth if self.costs is None else -(predictions @ self.cost_matrix)
        if self.threshold is None:
            return worth.argmax(axis=1)
        others = np.where(np.arange(self.n_classes) == self.positive, -np.inf, worth).argmax(axis=1)
        return np.where(predictions[:, self.positive].astype(np.float64) >= self.threshold, self.positive or 0, others)

    def refers(self, predictions: np.ndarray) -> np.ndarray:
        """(B,) bool: the cases for which even the best answer is expected to cost more than a referral."""
        if self.referral_cost is None:
            return np.zeros(len(predictions), dtype=bool)
        return self.stakes * (predictions @ self.cost_matrix).min(axis=1) > self.referral_cost

    def error_cost(self, answers: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """What each answer costs. With no error costs, a wrong one costs the weight of the true class."""
        if self.costs is None:
            return self.class_weights[targets] * (answers != targets)
        return self.stakes * self.cost_matrix[targets, answers]

    def _unless_referred(self, costs: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        return costs if self.referral_cost is None else np.where(self.refers(predictions), self.referral_cost, costs)

    def reason(self, probabilities: np.ndarray, names: Sequence[str], purpose: str = "") -> str | None:
        """Why one case is referred or not answered with its likeliest class, or None. `purpose` is the threshold's."""
        if self.refers(probabilities[None])[0]:
            least = np.max(self.stakes) * (probabilities @ self.cost_matrix).min()
            return f"a referral costs {self.referral_cost:.4g}, and the best answer is expected to cost {least:.4g}"
        answer, likeliest = int(self.decide(probabilities[None])[0]), int(probabilities.argmax())
        if probabilities[answer] == probabilities[likeliest]:
            return None
        if self.threshold is not None and self.positive in (answer, likeliest):
            return f"the model answers {names[self.positive or 0]} from {self.threshold:.1%} on{purpose}"
        if self.costs is not None:
            risks = np.max(self.stakes) * probabilities @ self.cost_matrix
            return f"its expected cost is {risks[answer]:.4g}, against {risks[likeliest]:.4g} for {names[likeliest]}"
        ratio = self.class_weights[answer] / self.class_weights[likeliest]
        return f"it weighs {ratio:.3g} times as much as {names[likeliest]}"

    def true_probability(self, predictions: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """The probability of each true class, after tilting the predictions by the class weights.

        The tilt keeps a weighted log score proper: calibrated predictions still earn the most.
        """
        weights = self.class_weights
        return predictions[np.arange(len(targets)), targets] * weights[targets] / (predictions @ weights)

    def merit(self, predictions: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Minus the error cost, or else weighted log p(true class), or minus the scaled target's error."""
        if self.costs is not None:
            return -self._unless_referred(self.error_cost(self.decide(predictions), targets), predictions)
        if not self.n_classes:
            return -(np.abs(predictions - targets).astype(np.float64) ** (2 if self.loss == "squared" else 1))
        probability = np.maximum(self.true_probability(predictions, targets), MIN_PROBABILITY)
        return self.class_weights[targets] * np.log(probability)

    def reward(self, predictions: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """What stopping earns in an env: the merit, but for an error cost its far less noisy expectation."""
        return self.merit(predictions, targets) if self.costs is None else self.expected_merit(predictions)

    def expected_merit(self, probabilities: np.ndarray) -> np.ndarray:
        """The merit that class probabilities expect of themselves. With no class weights it is minus their entropy."""
        if self.costs is not None:
            risks = (probabilities @ self.cost_matrix)[np.arange(len(probabilities)), self.decide(probabilities)]
            return -self._unless_referred(self.stakes * risks, probabilities)
        tilted = probabilities * self.class_weights.astype(np.float32)
        ones = np.ones(self.n_classes, dtype=np.float32)  # a product sums short rows several times faster than sum
        return (tilted * np.log(np.maximum(tilted / (tilted @ ones)[:, None], MIN_PROBABILITY))) @ ones

    def quality(self, predictions: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """The true class's weight where the answer is right and 0 elsewhere, or minus the error."""
        if not self.n_classes:
            return self.merit(predictions, targets)
        return self.class_weights[targets] * (self.decide(predictions) == targets)

    def expected_quality(self, probabilities: np.ndarray) -> np.ndarray:
        """The quality that class probabilities expect of their own answer."""
        answers = self.decide(probabilities)
        return self.class_weights[answers] * probabilities[np.arange(len(answers)), answers]

    def mean_quality(self, predictions: np.ndarray, targets: np.ndarray) -> float:
        """The accuracy with each row counted by its class's weight, or minus the MAE or the RMSE."""
        total = self.class_weights[targets].sum() if self.n_classes else len(targets)
        mean = float(self.quality(predictions, targets).sum() / max(total, 1e-12))
        return -((-mean) ** 0.5) if self.loss == "squared" else mean
