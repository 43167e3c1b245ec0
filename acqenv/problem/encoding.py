"""How a column's raw values become the numbers that models read, and back."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from acqenv.checks import listing
from acqenv.problem.names import find_label
from acqenv.problem.notation import Notation
from acqenv.problem.objective import Objective
from generative.columns import VALUE_BOUND

_KNEES = (4.0, 2.0, 1.0)  # candidate knees of the tail compression, in median absolute deviations
_BULK, _TAIL = 5.0, 21.0  # an unbounded feature's values beyond the first grow by 1 in so many powers of e
_MIN_GAIN = 0.1  # nats per row by which compressing must improve a Gaussian's fit before it is used


@dataclass(frozen=True)
class Feature:
    """One column of the user's table.

    A category is encoded as its index in `categories`. A number *x* becomes ``(t - mean) / std``, clipped to
    plus or minus 6, where *t* is ``x - median``, or ``asinh((x - median) / knee)`` when the training rows are
    heavy-tailed. Missing values, and categories that the training rows lack, are NaN. `notation` says how text
    becomes a raw value; two features that differ only in it are equal. One that `is_unbounded` has logarithmic tails in
    place of the clip, so that every number can be told again from its encoding.
    """

    name: str
    categories: tuple[Any, ...] | None = None
    median: float = 0.0
    knee: float | None = None
    mean: float = 0.0
    std: float = 1.0
    notation: Notation = field(default=Notation(), compare=False, repr=False)
    is_unbounded: bool = field(default=False, repr=False)

    @classmethod
    def fit_numeric(cls, name: str, numbers: np.ndarray) -> Feature:
        """Fit the scaling to a column's training values, NaN where missing."""
        numbers = numbers[~np.isnan(numbers)]
        median = float(np.median(numbers)) if len(numbers) else 0.0
        centred = numbers - median
        if not centred.any():
            return cls(name, median=median, std=abs(median) or 1.0)
        deviation = float(np.median(np.abs(centred[centred != 0])))
        best, best_loss = None, np.log(_std(centred)) - _MIN_GAIN
        for knee in deviation * np.array(_KNEES):
            loss = np.log(np.arcsinh(centred / knee).std()) + np.log(np.hypot(centred, knee)).mean()
            if loss < best_loss:
                best, best_loss = float(knee), loss
        shaped = centred if best is None else np.arcsinh(centred / best)
        return cls(name, median=median, knee=best, mean=float(shaped.mean()), std=_std(shaped))

    @property
    def type(self) -> str:
        """``"numeric"`` or ``"categorical"``."""
        return "numeric" if self.categories is None else "categorical"

    def encode(self, raw: np.ndarray) -> np.ndarray:
        """Encode a column of raw values."""
        if self.categories is not None:
            return _codes(raw, self.categories)
        return np.clip(self.scaled(raw), -VALUE_BOUND, VALUE_BOUND).astype(np.float32)

    def scaled(self, numbers: np.ndarray) -> np.ndarray:
        """Raw numbers as :meth:`encode` has them before it clips."""
        centred = np.asarray(numbers, dtype=np.float64) - self.median
        shaped = centred if self.knee is None else np.arcsinh(centred / self.knee)
        values = (shaped - self.mean) / self.std
        if self.is_unbounded:
            bulk = np.clip(values, -_BULK, _BULK)
            values = bulk + np.sign(values) * np.log1p(np.abs(values - bulk)) / _TAIL
        return values

    def unscaled(self, values: np.ndarray) -> np.ndarray:
        """Undo :meth:`scaled`."""
        values = np.asarray(values, dtype=np.float64)
        if self.is_unbounded:
            bulk = np.clip(values, -_BULK, _BULK)
            values = bulk + np.sign(values) * np.expm1(np.abs(values - bulk) * _TAIL)
        shaped = values * self.std + self.mean
        return self.median + (shaped if self.knee is None else np.sinh(np.clip(shaped, -600, 600)) * self.knee)

    def raw(self, values: np.ndarray) -> np.ndarray:
        """Undo :meth:`encode`, but for a category, which stays its index. A number loses the digits that are noise."""
        if self.categories is not None:
            return np.asarray(values, dtype=np.float64)
        numbers = self.unscaled(values)
        noise = np.abs(self.unscaled(np.asarray(values, dtype=np.float64) + 6e-7) - numbers)
        digits = np.clip(np.floor(-np.log10(noise + 1e-15 * np.abs(numbers) + 1e-200)), -200, 200)
        up, down = 10.0 ** digits.clip(0), 10.0 ** (-digits).clip(0)
        return np.round(numbers * up / down) * down / up + 0.0

    def decode(self, value: float) -> Any:
        """The raw value behind one encoded value, or None for NaN. A clipped number comes back clipped."""
        if np.isnan(value):
            return None
        if self.categories is not None:
            return self.categories[int(value)]
        digits = 5 - int(np.floor(np.log10(self.std * (self.knee or 1.0))))  # what float32 keeps
        return round(float(self.unscaled(np.array(value))), digits) + 0.0


@dataclass(frozen=True)
class Decision:
    """How one trained model turns probabilities into answers, beyond what its task says."""

    positive: int | None = None
    threshold: float | None = None
    weights: tuple[float, ...] | None = None  # the class weights that it was trained with to suit that threshold


@dataclass(frozen=True)
class Target:
    """The column to predict.

    Classes are encoded as their index. A number is scaled so that the training rows span [0, 1], apart from any that
    lie far off. `loss` is the error of a number that counts, and `floor` a value that it never goes below.
    `weights` are class weights, scaled to a mean of 1 over the training rows. `error_costs` has a row for each true
    class, with the cost of each answer. They are multiplied by the known feature that `stakes` names.
    """

    name: str
    classes: tuple[Any, ...] | None = None
    weights: tuple[float, ...] | None = None
    low: float = 0.0
    span: float = 1.0
    notation: Notation = field(default=Notation(), compare=False, repr=False)
    error_costs: tuple[tuple[float, ...], ...] | None = None
    decision: Decision = field(default=Decision(), compare=False, repr=False)
    loss: str = "absolute"
    floor: float | None = field(default=None, compare=False, repr=False)
    referral_cost: float | None = None
    stakes: str | None = None
    mean_stakes: float = 1.0  # over the training rows

    @property
    def kind(self) -> str:
        """``"classification"`` or ``"regression"``."""
        return "regression" if self.classes is None else "classification"

    @property
    def n_classes(self) -> int:
        """The number of classes, or 0 for regression."""
        return len(self.classes or ())

    @cached_property
    def objective(self) -> Objective:
        """How a prediction of it is scored."""
        own = self.decision
        weights = own.weights or self.weights
        how = (own.positive, own.threshold, self.loss, self.referral_cost, self.mean_stakes)
        return Objective(self.n_classes, weights, self.error_costs, *how)

    def index_of(self, argument: str, label: Any) -> int:
        """The index of the class that an argument names."""
        if self.classes is None:
            raise ValueError(f"{argument} needs classes, but the target {self.name!r} is a number.")
        if (index := find_label(label, self.classes)) is None:
            raise ValueError(f"{argument} names {label!r}, but the classes are {listing(self.classes)}.")
        return index

    def encode(self, raw: np.ndarray) -> np.ndarray:
        """Encode a column of raw targets."""
        if self.classes is not None:
            return _codes(raw, self.classes).astype(np.int64)
        return ((np.asarray(raw, dtype=np.float64) - self.low) / self.span).astype(np.float32)

    def decode(self, targets: np.ndarray) -> np.ndarray:
        """The user's own labels, or numbers in the user's units, to the digits that a float32 keeps."""
        if self.classes is not None:
            return np.array(self.classes, dtype=object)[targets]
        offsets = np.asarray(targets, dtype=np.float64) * self.span
        digits = 6 - np.floor(np.log10(np.fmax(np.abs(offsets), self.span)))
        up, down = 10.0 ** np.clip(digits, 0, 300), 10.0 ** np.clip(-digits, 0, 300)
        return np.round((offsets + self.low) * up / down) * down / up + 0.0

    def floored(self, numbers: np.ndarray) -> np.ndarray:
        """Encoded numbers, of which none decodes to less than the floor."""
        if self.floor is None:
            return numbers
        least = self.encode(np.array(self.floor))
        return np.maximum(
            numbers, np.nextafter(least, np.float32(np.inf)) if self.decode(least) < self.floor else least
        )

    def merit(self, predictions: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """(B,): what the terminal reward pays for predictions, which a user's own reward may build on."""
        return self.objective.merit(predictions, targets)


def _std(numbers: np.ndarray) -> float:
    """The standard deviation, also of numbers whose squares overflow or vanish."""
    exponent = np.frexp(np.abs(numbers).max())[1]
    return float(np.ldexp(np.ldexp(numbers, -exponent).std(), exponent))


def _codes(raw: np.ndarray, categories: tuple[Any, ...]) -> np.ndarray:
    index = {category: code for code, category in enumerate(categories)}
    return np.array([index.get(value, np.nan) for value in np.asarray(raw).tolist()], dtype=np.float32)
