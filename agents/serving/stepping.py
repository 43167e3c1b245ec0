"""A case that is driven by the values gathered so far, as ``acqenv ask --json`` and the server do it."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Mapping
from typing import Any

from acqenv.problem.encoding import Feature
from acqenv.problem.schema import Schema
from acqenv.tables.columns.values import check_value, suspect_value
from agents.serving.case import Case
from agents.serving.request import Request

NO_RESULT = "?"


def read_answer(feature: Feature, value: Any) -> Any:
    """The raw value that a person's or a program's answer stands for. None is no result."""
    return None if isinstance(value, str) and value.strip() == NO_RESULT else check_value(feature, value)


def known_among(schema: Schema, values: Mapping[str, Any]) -> dict[str, Any]:
    """The values that a case starts with. The others wait until they are asked for."""
    return {feature.name: values[feature.name] for feature in schema.known if feature.name in values}


def answer_from(case: Case, values: Mapping[str, Any], refused: Collection[str]) -> Request | None:
    """Answer requests from `values`, and refuse the `refused` tests. Return the first request that is left open."""
    while requests := case._wanted():
        ready = (one for one in requests if one.test in refused or all(name in values for name in one.features))
        if (request := next(ready, None)) is None:
            return case.next()
        case.skip(request.test) if request.test in refused else case.tell(
            {name: values[name] for name in request.features}
        )
    return None


def reply(schema: Schema, case: Case) -> dict[str, Any]:
    """Where a case stands, as JSON data."""
    request = case.next()
    found: dict[str, Any] = {"request": request and dataclasses.asdict(request), "done": request is None}
    found |= {"prediction": case.prediction, "probabilities": case.probabilities, "spent": case.spent}
    found |= {key: value for key in ("reason", "interval") if (value := getattr(case, key)) is not None}
    found |= {"prior": case.prior, "reasons": list(map(dataclasses.asdict, case.reasons))}
    if case._model.terms.has_rounds:
        found |= {
            "round": list(map(dataclasses.asdict, case.next_round())),
            "rounds": case.rounds,
            "waited": case.waited,
        }
    if schema.target.referral_cost is not None:
        found["referred"] = case.referred
    if case.guaranteed or case.caveat:
        found |= {"guaranteed": case.guaranteed, "caveat": case.caveat}
    values = case.values
    numbers = {feature: values.get(feature.name) for feature in schema.features if feature.categories is None}
    doubts = [suspect_value(feature, number) for feature, number in numbers.items() if number is not None]
    return found | {"order": case.order} | ({"warnings": list(filter(None, doubts))} if any(doubts) else {})
