"""The column ``requires`` of a price list: prerequisites and skip logic."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from acqenv.checks import as_tuple, listing, suggest
from acqenv.problem.encoding import Feature
from acqenv.problem.gates import COMPARISONS
from acqenv.problem.names import Names, find_label
from acqenv.problem.prices import Condition, PriceList
from acqenv.tables.columns.values import check_value
from generative.columns import VALUE_BOUND

_RELATION = re.compile(r"<=|>=|=[=<>]|[<>=≤≥]")
_SPELLINGS = {"==": "=", "=<": "<=", "=>": ">=", "≤": "<=", "≥": ">="}
_ROOM = 0.95 * VALUE_BOUND


class ConditionReader:
    """Reads conditions on these features and tests."""

    def __init__(self, features: Mapping[str, Feature], tests: Names) -> None:
        self._features, self._names, self._tests = features, Names(features), tests

    def read(self, test: str, written: Any) -> tuple[Condition, ...]:
        """A text of conditions joined by ``;``, or a list of such texts, in an order of their own."""
        texts = [str(text) for text in as_tuple(written)]
        parts = [part.strip() for text in texts for part in ([text] if self._tests.find(text) else text.split(";"))]
        conditions = set()
        for part in filter(None, parts):
            try:
                conditions.add(self._condition(part))
            except ValueError as error:
                raise ValueError(f"The test {test!r} requires {part!r}, but {error}") from None
        return tuple(sorted(conditions, key=str))

    def _condition(self, text: str) -> Condition:
        if (name := self._tests.find(text) or self._names.find(text)) is not None:
            return Condition(name)
        signs = list(_RELATION.finditer(text))
        for sign in reversed(signs):  # a name may itself hold such a sign
            if (name := self._names.find(text[: sign.start()])) is not None:
                return _comparison(self._features[name], _SPELLINGS.get(sign[0], sign[0]), text[sign.end() :].strip())
        if signs:
            name = text[: signs[0].start()].strip()
            raise ValueError(f"{name!r} is not a feature.{suggest(name, self._names)}")
        raise ValueError(f"that is neither a test nor a feature.{suggest(text, [*self._tests, *self._names])}")


def _comparison(feature: Feature, relation: str, text: str) -> Condition:
    categories = feature.categories
    if relation == "=":
        parts = [text] if find_label(text, categories or ()) is not None else text.split("|")
        return Condition(feature.name, "=", tuple(dict.fromkeys(_value(feature, part.strip(), True) for part in parts)))
    if categories is None:
        return Condition(feature.name, relation, (_value(feature, text, False),))
    if any(isinstance(label, str) for label in categories):
        raise ValueError(f"{feature.name!r} holds categories, so it takes = with some of {listing(categories)}.")
    limit = _value(Feature(feature.name, std=np.inf), text, False)
    if not (passing := tuple(label for label in categories if COMPARISONS[relation](label, limit))):
        raise ValueError(f"that is true of none of its values {listing(categories)}.")
    return Condition(feature.name, "=", passing)


def _value(feature: Feature, text: str, must_occur: bool) -> Any:
    notation = feature.notation
    lenient = dataclasses.replace(feature, std=np.inf, notation=dataclasses.replace(notation, low=None, other=None))
    is_bound = feature.categories is None and re.search(r"[<>≤≥]|\+$", text)
    if is_bound or (value := check_value(lenient, text)) is None:
        raise ValueError(f"{text!r} is no value of {feature.name!r}.")
    if must_occur and notation.is_scale and (value % 1 or not notation.low <= value <= notation.high):
        raise ValueError(f"{feature.name!r} holds whole numbers from {notation.low:g} to {notation.high:g}.")
    return value


def check_no_circle(prices: PriceList) -> None:
    """Raise if some tests can never be bought, because each waits for another of them."""
    if not (stuck := [test for test in range(len(prices.tests)) if test not in prices.depths]):
        return
    path = [stuck[0]]
    while path[-1] not in path[:-1]:
        needs = filter(None, map(prices.openers, prices.tests[path[-1]].requires))
        path.append(next(own[0] for own in needs if not prices.depths.keys() & own))
    first, *others = (repr(prices.tests[test].name) for test in path[path.index(path[-1]) :])
    raise ValueError(f"The requirements go in a circle: {first} requires {', which requires '.join(others)}.")


def with_room_for_limits(feature: Feature, prices: PriceList) -> Feature:
    """The feature, scaled so that no number in a condition on it is clipped. Clipped numbers cannot be told apart."""
    conditions = (one for test in prices.tests for one in test.requires if one.name == feature.name)
    if feature.categories is not None or not (limits := [value for one in conditions for value in one.values]):
        return feature
    reach = float(np.abs(feature.scaled(np.array(limits))).max())
    return feature if reach <= _ROOM else dataclasses.replace(feature, std=feature.std * reach / _ROOM)
