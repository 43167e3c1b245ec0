"""One raw value, as a user gives it for a live case."""

from __future__ import annotations

import math
import warnings
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from acqenv.checks import listing, suggest
from acqenv.problem.encoding import Feature
from acqenv.problem.names import find_label
from generative.columns import VALUE_BOUND


def check_value(feature: Feature, value: Any) -> Any:
    """Return the float or the category that `value` stands for, or None if it is missing. Otherwise raise."""
    value = value.item() if isinstance(value, np.generic) else value
    if value is None or type(value).__name__ == "NAType" or (isinstance(value, float) and math.isnan(value)):
        return None
    if feature.categories is not None:
        index = find_label(value, feature.categories) if isinstance(value, str | Real) else None
        if index is None:
            raise ValueError(
                f"{feature.name!r} must be one of {listing(feature.categories)}; got {value!r}."
                f"{suggest(value, feature.categories) if isinstance(value, str) else ''}"
            )
        return feature.categories[index]
    number = _number(feature, value)
    if abs(encoded := feature.encode(np.array([number]))[0]) >= VALUE_BOUND:
        warnings.warn(
            f"{feature.name!r} = {number:g} is far outside the training rows, and counts as "
            f"{feature.decode(encoded):g}. Check its units.",
            stacklevel=5,
        )
    return number


def _number(feature: Feature, value: Any) -> float:
    number = math.nan
    if isinstance(value, Real | Decimal) and not isinstance(value, bool):
        number = float(value)
    elif isinstance(value, str):
        try:
            number = float(value)
        except ValueError:
            from acqenv.tables.numbers import read_number

            number = read_number(value)
    if not math.isfinite(number):
        raise ValueError(f"{feature.name!r} must be a finite number, such as {feature.median:g}; got {value!r}.")
    return number
