"""One episode in the user's terms: the tests tried, their results and prices, and the belief."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from acqenv.checks import printable
from acqenv.episode.state import State
from acqenv.problem.encoding import Target
from acqenv.problem.schema import Schema


class Finding(NamedTuple):
    """A test that was tried, or the known features."""

    test: str
    results: dict[str, Any]  # raw values by feature; None where there was no result

    def __str__(self) -> str:
        shown = [f"{printable(name)} = {show(value)}" for name, value in self.results.items()]
        return shown[0] if list(self.results) == [self.test] else f"{printable(self.test)}: {', '.join(shown)}"


def show(value: Any) -> str:
    """A raw value as short, safe text."""
    if value is None:
        return "no result"
    if isinstance(value, float):
        return np.format_float_positional(value, precision=4, fractional=abs(value) >= 1e4, trim="-")
    return printable(value)


def cut(text: str, width: int) -> str:
    """Shorten text to `width` characters."""
    return text if len(text) <= width else text[: width - 1] + "…"


def findings(schema: Schema, state: State, row: int) -> list[Finding]:
    """The known features, if there are any, and then each test in the order it was tried."""
    raw = {
        feature.name: feature.decode(state.values[row, index]) if state.observed[row, index] else None
        for index, feature in enumerate(schema.features)
    }
    known = {feature.name: raw[feature.name] for feature in schema.known}
    waiting = state.ordered[row] if hasattr(state, "ordered") else np.zeros(len(schema.prices.tests), dtype=bool)
    for name in (name for index in np.flatnonzero(waiting) for name in schema.prices.tests[index].features):
        raw[name] = "ordered" if raw[name] is None else raw[name]
    tests = [schema.prices.tests[index] for index in state.order(row)]
    tried = [Finding(test.name, {name: raw[name] for name in test.features}) for test in tests]
    return [Finding("known", known), *tried] if known else tried


def likeliest(target: Target, probabilities: np.ndarray, most: int) -> list[tuple[str, float]]:
    """The most probable classes, as safe text, with their probabilities."""
    best = np.argsort(-probabilities, kind="stable")[:most]
    return [(show(label), float(probabilities[index])) for label, index in zip(target.decode(best), best, strict=True)]


def why_not_likeliest(schema: Schema, values: np.ndarray, prediction: np.ndarray, purpose: str = "") -> str | None:
    """Why one case, with these `values`, is referred or not answered with its likeliest class. Else None."""
    classes = schema.target.classes
    return schema.objective(values[None]).reason(prediction, list(map(show, classes)), purpose) if classes else None
