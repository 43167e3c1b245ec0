"""Whether the columns of new rows still look like those that a model was trained on."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np

from acqenv.episode.summary import show
from acqenv.problem.encoding import Feature
from acqenv.problem.schema import Schema
from agents.serving.model import TrainedModel
from generative import Rows

# A difference counts if it is large enough to matter, and beyond this many standard errors as well.
_STANDARD_ERRORS = 4.0
_SHIFT = 0.5  # of the mean, in standard deviations
_STRETCH = 2.0  # of the standard deviation, either way
_SHARE = 0.2  # of the rows, that changed their category or are newly empty
_FULL = 0.95  # the share of a full column's cells that have a value
_LEAST_ROWS, _MOST_ROWS = 20, 1000
_MOST_NAMED = 8


def training_profile(schema: Schema, rows: Rows) -> list[dict[str, Any]]:
    """The profile of restored rows. A column that has restored cells also says how many."""
    each = zip(profile_of(schema, rows.values), rows.unrecorded.sum(axis=0).tolist(), strict=True)
    return [own | {"n_restored": n} if n else own for own, n in each]


def profile_of(schema: Schema, values: np.ndarray) -> list[dict[str, Any]]:
    """For each encoded column: its rows, how many have a value, and their moments or the shares of its categories."""
    return [_profile(feature, column) for feature, column in zip(schema.features, values.T, strict=True)]


def _profile(feature: Feature, column: np.ndarray) -> dict[str, Any]:
    present = column[~np.isnan(column)].astype(np.float64)
    found: dict[str, Any] = {"n_rows": len(column), "n_present": len(present)}
    if len(present) < _LEAST_ROWS:
        return found
    if feature.categories is not None:
        counts = np.bincount(present.astype(np.int64), minlength=len(feature.categories))
        return found | {"shares": (counts / len(present)).round(4).tolist()}
    squares = (present - present.mean()) ** 2
    moments = {"mean": present.mean(), "variance": squares.mean(), "variance_of_squares": squares.var()}
    return found | {name: round(float(value), 6) for name, value in moments.items()}


def drift_notice(
    schema: Schema,
    trained: list[dict[str, Any]] | None,
    values: np.ndarray,
    *,
    is_partial: bool,
    ignore: Collection[str],
) -> str:
    """A sentence on the encoded columns that have drifted, or nothing.

    In rows that are `is_partial`, cells are filled for the cases that needed them. So only full columns are compared.
    The same goes for a test that was not always ordered in training.
    A model that was saved with no profile still knows that its numbers were scaled to a mean of 0 and a variance of 1.
    """
    scaled = {"n_present": np.inf, "mean": 0.0, "variance": 1.0, "variance_of_squares": 2.0}
    found = []
    for place, (feature, new) in enumerate(zip(schema.features, profile_of(schema, values), strict=True)):
        old = scaled if trained is None else trained[place]
        if feature.name in ignore:
            continue
        changes = [*_emptied(old, new)] if not is_partial else []
        if new["n_present"] >= _FULL * new["n_rows"] or not (is_partial or "n_restored" in old):
            changes += _changes(feature, old, new)
        found += [f"{feature.name!r} {change}" for change in changes[:1]]
    more = f"; and {len(found) - _MOST_NAMED} more" if len(found) > _MOST_NAMED else ""
    listed = "; ".join(found[:_MOST_NAMED]) + more
    return listed and f"Columns have drifted from the training rows, so the answers may be worse: {listed}."


def left_by_the_policy(model: TrainedModel, values: np.ndarray, budget: float, unavailable: Sequence[int]) -> list[str]:
    """The features whose empty cells are mostly those that the policy does not ask for, as in its own logs."""
    prices, values = model.schema.prices, values[:: -(-len(values) // _MOST_ROWS)]
    if not (empty := np.isnan(values) & ~prices.known).any():
        return []
    asked = prices.features_in(model.replay(values, budget, unavailable=unavailable).state.attempted)
    in_vain = (empty & asked).sum(axis=0) / np.maximum(asked.sum(axis=0), 1)
    return np.array(prices.features)[(empty.mean(axis=0) > 1 - _FULL) & (in_vain < empty.mean(axis=0) / 2)].tolist()


def _beyond_chance(difference: float, variance: float, *sizes: float) -> bool:
    return abs(difference) > _STANDARD_ERRORS * (variance * sum(1 / max(size, 1) for size in sizes)) ** 0.5


def _emptied(old: dict[str, Any], new: dict[str, Any]) -> Iterator[str]:
    if "n_rows" in old:
        was, now = (min(1 - (one["n_present"] - one.get("n_restored", 0)) / one["n_rows"], 1) for one in (old, new))
        if now - was > _SHARE and _beyond_chance(now - was, max(was * (1 - was), 0.1), old["n_rows"], new["n_rows"]):
            yield f"is empty in {now:.0%} of the rows, against {was:.0%}"


def _changes(feature: Feature, old: dict[str, Any], new: dict[str, Any]) -> Iterator[str]:
    def beyond_chance(difference: float, variance: float) -> bool:
        return _beyond_chance(difference, variance, old["n_present"] - old.get("n_restored", 0), new["n_present"])

    if "shares" in old and "shares" in new:
        differences = np.subtract(new["shares"], old["shares"])
        most = int(np.abs(differences).argmax())
        if np.abs(differences).sum() / 2 > _SHARE and beyond_chance(
            differences[most], max(old["shares"][most], new["shares"][most]) / 2
        ):
            label = show(feature.decode(most))
            yield f"is {label} in {new['shares'][most]:.0%} of the rows, against {old['shares'][most]:.0%}"
    if "mean" in old and "mean" in new:
        shift, (low, high) = new["mean"] - old["mean"], sorted((old["variance"], new["variance"]))
        if abs(shift) > _SHIFT * old["variance"] ** 0.5 and beyond_chance(shift, old["variance"]):
            yield f"centres on {show(feature.decode(new['mean']))}, against {show(feature.decode(old['mean']))}"
        if high > _STRETCH**2 * low and beyond_chance(high - low, old["variance_of_squares"]):
            yield f"varies far {'more' if new['variance'] == high else 'less'} than before"
