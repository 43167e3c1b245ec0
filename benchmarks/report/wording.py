"""Measures and differences in words, for a reader who is no statistician."""

from __future__ import annotations

from dataclasses import dataclass

from markupsafe import Markup

from acqenv.problem.schema import Schema
from acqenv.scoring.intervals import Interval
from acqenv.tables.reading.numbers import SECONDS
from benchmarks.report.judge import Lead

_NAMES = {"MAE": "average error", "MSE": "average squared error", "AUROC": "ranking score (AUROC)"}
_MONEY = ("total cost", "mean spend")
MEANINGS = {
    "accuracy": "Accuracy is the share of the cases that get the right answer.",
    "agreement": "Agreement is the share of the cases that get the followed model's own answer.",
    "balanced accuracy": "Balanced accuracy is the same with every class counted alike, however rare.",
    "sensitivity": "Sensitivity is the share of the cases sought that are found.",
    "specificity": "Specificity is the share of the other cases that raise no false alarm.",
    "total cost": "The total cost is what a case spends on tests, plus what a wrong answer for it costs.",
    "MAE": "The average error is how far an answer lies from the truth, in either direction.",
    "MSE": "The average squared error counts a large miss far more than several small ones.",
    "AUROC": "The ranking score is the chance that two cases of different classes are put in the right order: "
    "0.5 is a coin toss and 1 is perfect.",
}


@dataclass(frozen=True)
class Wording:
    """Writes the figures of one task."""

    schema: Schema

    def name(self, measure: str) -> str:
        """What a measure is called on the page."""
        if measure == "accuracy" and self.schema.followed is not None:
            return "agreement"
        return _NAMES.get(measure, measure.replace("mean", "average"))

    def number(self, value: float, measure: str) -> str:
        """Money in the price list's currency, an error in the target's unit, and a share as a decimal."""
        if measure in _MONEY:
            return self.schema.prices.money(value)
        unit, span = self.schema.target.notation.unit, self.schema.target.span
        if measure not in ("MAE", "MSE"):
            return f"{value:.3f}"
        text = f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3f}" if span >= 0.1 else f"{value:.3g}"
        return text if unit in (None, "%") or measure == "MSE" else f"{text}\xa0{'s' if unit == SECONDS else unit}"

    def with_range(self, found: Interval, measure: str) -> Markup:
        """A figure and its interval. One that cannot vary has none, and no amount is below 0."""
        value, low, high = (self.number(max(one, 0) if found.value >= 0 else one, measure) for one in found)
        return Markup("{} <small>({} to {})</small>" if low != high else "{}").format(value, low, high)

    def change(self, lead: Lead, measure: str, sign: int = 1) -> Markup:
        """A difference in the measure, with words in place of signs. With a `sign` of -1 it is the other's."""
        value, (low, high) = sign * lead.score.value, sorted(sign * end for end in lead.score[1:])
        least, most, size = (self.number(abs(one), measure) for one in (low, high, value))
        if low == high == 0:
            return Markup("the same for every one of these cases")
        if low <= 0 <= high:
            start = "the same for these cases" if lead.is_same else "not clearly different"
            return Markup("{} <small>(from {} lower to {} higher)</small>").format(start, least, most)
        ends = (least, most) if value > 0 else (most, least)
        return Markup("{} {} <small>({} to {})</small>").format(size, "higher" if value > 0 else "lower", *ends)
