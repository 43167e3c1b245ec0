"""The known column that multiplies each case's error costs."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np

from acqenv.problem.encoding import Feature
from acqenv.tables.reading.table import Table
from generative.columns import VALUE_BOUND

_ROOM = 1000  # times the highest stakes in training


def fit_stakes(feature: Feature, amounts: np.ndarray) -> Feature:
    """The feature on a logarithmic scale on which no plausible amount is clipped. `amounts` are the training rows'."""
    if feature.categories is not None:
        raise ValueError(
            f"The stakes {feature.name!r} must be numbers. If they are, list them in numeric= (--numeric)."
        )
    if not len(positive := amounts[amounts > 0]):
        raise ValueError(f"The stakes {feature.name!r} are above 0 in no training row.")
    shaped = np.arcsinh(positive / (knee := float(np.median(positive)) / 10))
    scaled = dataclasses.replace(feature, median=0.0, knee=knee, mean=float(shaped.mean()), std=1.0, is_unbounded=False)
    reach = np.abs(scaled.scaled(np.array([0, _ROOM * positive.max()]))).max()
    return dataclasses.replace(scaled, std=max(float(shaped.std()), float(reach) / VALUE_BOUND))


def check_stakes(feature: Feature, amounts: np.ndarray, table: Table | None = None, rows: Any = slice(None)) -> None:
    """Raise unless every one of the `rows` has an amount that can be used."""
    amounts = amounts[rows]
    if not (is_wrong := ~((amounts >= 0) & (feature.scaled(amounts) <= VALUE_BOUND))).any():
        return
    amount, where = amounts[first := is_wrong.argmax()], "The case"
    if table is not None:
        where = f"{'Line' if table.source else 'Row'} {table.frame.index[rows][first]}"
    highest = float(feature.unscaled(np.array(VALUE_BOUND)))
    raise ValueError(
        f"Every case needs its stakes {feature.name!r}, from 0 to {highest:.3g}. "
        f"{where} has {'none' if np.isnan(amount) else format(amount, 'g')}."
    )
