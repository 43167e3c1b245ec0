"""A live case as JSON, and back: it is resumed by repeating its steps."""

from __future__ import annotations

import json
import math
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from agents.serving.exploring import further_tests
from agents.serving.model import TrainedModel
from agents.storage.migrations import CASE_VERSION, upgraded_case

_FORMAT = "acqenv-case"


def write(case: Any) -> str:
    """The JSON of a :class:`agents.Case`."""
    record = {
        "format": _FORMAT,
        "format_version": CASE_VERSION,
        "schema": case._schema.fingerprint,
        "terms": case._schema.terms,
        "budget": None if math.isinf(case._budget) else case._budget,
        "cost_weight": case._model.cost_weight,
        "known": case._known,
        "have": case._have,
        "unavailable": case._unavailable,
        "history": case._history,
    }
    if case._orders:
        record |= {"ordered": list(case._orders), "sent": case._is_sent, "round": case._n_sent}
    if case._ended_by:
        record["ended_by"] = case._ended_by
    if case._turns.any():
        record |= {"further": dict(zip(case._tests, case._turns.tolist(), strict=True)), "n_own": case._n_own}
    return json.dumps(record, allow_nan=False)


def read(cls: Any, model: TrainedModel, text: str | bytes) -> Any:
    """A case of the class `cls`, from its JSON."""
    given = ""
    try:
        if (record := json.loads(text))["format"] != _FORMAT:
            raise ValueError(f"its format is {record['format']}, not {_FORMAT}.")
        have = (record := upgraded_case(record))["have"]
        values = values_in(record["known"] | have, record["history"]) | record.get("pending", {})
        given = f" The values given so far, for a new case, are {json.dumps(values, ensure_ascii=False)}."
        _check_model(record, model)
        if model.cost_weight_range is not None and record["cost_weight"] is not None:
            model = model._at(record["cost_weight"])
        budget = math.inf if record["budget"] is None else record["budget"]
        turns = [record.get("further", {}).get(test, 0) for test in model.schema.prices.index]
        case = cls(model, record["known"], budget, record["unavailable"], have, turns)
        _replay(case, record)
        if "ended_by" in record:
            case._end(record["ended_by"])
    except (KeyError, TypeError, AttributeError, json.JSONDecodeError) as error:
        raise ValueError(f"The case cannot be resumed: it is not from Case.to_json ({error!r}).") from error
    except ValueError as error:
        raise ValueError(f"The case cannot be resumed: {error}{given}") from error
    return case


def _replay(case: Any, record: Mapping[str, Any]) -> None:
    """Repeat the steps of a saved case, each in its own round, and order again what was still open."""
    rules, history, still_open = case._model.rules, record["history"], record.get("ordered", [])
    for step, entry in enumerate(history):
        if step == record.get("n_own"):
            case._state = rules.apply(case._state, np.array([rules.stop]), case._row({}))
            case._n_own = step
        test = case._tests.require("Its history", entry["test"], "tests")
        if "round" in entry and rules.rounds and not case._is_sent:
            own = [one["test"] for one in history[step:] if one.get("round") == entry["round"]]
            if record.get("sent") and entry["round"] == record["round"]:
                own, still_open = own + still_open, []
            _order(case, own)
            case._is_sent = True
        if test not in case._orders:
            _check_possible(case, test)
        case._redo(test, entry["values"])
    if still_open and rules.rounds:
        _order(case, still_open)
        case._is_sent = record["sent"]


def _check_possible(case: Any, test: str) -> None:
    if further_tests(case._state, case._model.rules, case._only(test), case._refused)[0] == case._model.rules.stop:
        raise ValueError(f"its history has {test!r} twice, beyond the budget, or before what it requires.")


def _order(case: Any, tests: Sequence[str]) -> None:
    """Put tests into the round, where they can in the order in which the policy asks for them."""
    left = [case._tests.require("Its history", test, "tests") for test in tests if test not in case._orders]
    while left:
        action, reasons = case._choice() if case._state.legal[0, :-1].any() else (-1, {})
        if (test := [*case._tests, ""][action]) not in left:
            test, reasons, case._has_strayed = left[0], {}, True
        _check_possible(case, test)
        case._ask(case._schema.prices.index[test], **reasons)
        left.remove(test)


def values_in(known: dict[str, Any], history: list[dict[str, Any]]) -> dict[str, Any]:
    """The `known` values, and those of every step."""
    return known | {name: value for entry in history for name, value in (entry["values"] or {}).items()}


def _check_model(record: dict[str, Any], model: TrainedModel) -> None:
    if record["schema"] == model.schema.fingerprint:
        return
    if record["terms"] is None:
        raise ValueError("it was begun with a model that was trained on other rows, or on other features or prices.")
    if record["terms"] != model.schema.terms:
        raise ValueError("it was begun with a model of other features or prices.")
    warnings.warn(
        "The model has been retrained on other rows since this case began. Its results so far are kept.", stacklevel=5
    )
