"""What a calibrated model promises, and the terms under which it does."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import Any, Self


@dataclass(frozen=True)
class Guarantee:
    """A rate that holds on new cases, if they are like the calibration rows and keep to the same terms.

    Attributes
    ----------
    measure : {"sensitivity", "specificity", "coverage", "agreement"}
    rate : float
        The share of the cases that is promised.
    confidence : float or None
        The chance that the rate holds. None for the coverage of intervals, which holds on average.
    n_rows : int or None
        The calibration rows that the measure is about. None if an older model did not record them.
    budgets : tuple of float
        The caps on a bill under which it holds. A cap that is the price of all tests is no cap.
    cost_weight : float
    prices : str
        A checksum of the price list.
    missing : str
        The rule for a test with no result.
    gaps : tuple of str
        The features that some calibration rows lacked. A case that lacks any other leaves the terms.
    restored_share : float
        The share of the purchases on the calibration rows that the records lacked. Above 0, the rate holds only if
        whom to test was decided by what the table records.
    tolerance : float or None
        For the agreement with a model that gives a number: how far from it an answer may be.

    Examples
    --------
    >>> agents.train(task, "auto", positive="ill", sensitivity=0.9).guarantee.rate  # doctest: +SKIP
    0.9
    """

    measure: str
    rate: float
    confidence: float | None
    n_rows: int | None = None
    budgets: tuple[float, ...] = ()
    cost_weight: float = 0.0
    prices: str = ""
    missing: str = "charge"
    gaps: tuple[str, ...] = ()
    restored_share: float = 0.0
    tolerance: float | None = None

    @property
    def is_of_all(self) -> bool:
        """Whether the rate is a share of all cases, and not of one class."""
        return self.measure in ("coverage", "agreement")

    @property
    def terms(self) -> dict[str, Any]:
        """The attributes that say when it holds."""
        return {name: getattr(self, name) for name in ("budgets", "cost_weight", "prices", "missing", "gaps")}

    def to_json(self) -> dict[str, Any]:
        """Plain data that :meth:`from_json` reads."""
        return dataclasses.asdict(self)

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        """Undo :meth:`to_json`."""
        return dataclasses.replace(cls(**data), budgets=tuple(data["budgets"]), gaps=tuple(data["gaps"]))

    def __str__(self) -> str:
        proviso = ", if whom to test was decided by what the table records" * (self.restored_share > 0)
        if self.confidence is None:
            return f"Its intervals hold the target in {100 * self.rate:g}% of new cases{proviso}"
        sure = f"With {100 * self.confidence:g}% confidence"
        if self.measure == "agreement":
            what = "gives" if self.tolerance is None else f"is within {self.tolerance:g} of"
            return f"{sure} it {what} the followed model's own answer for at least {100 * self.rate:g}% of new cases"
        return f"{sure} its {self.measure} on new cases is at least {100 * self.rate:g}%{proviso}"
