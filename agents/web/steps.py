"""One step of a case, from all that has happened in it so far."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
from fastapi.exceptions import RequestValidationError

from acqenv.problem.names import Names
from acqenv.problem.prices import MICRO, to_micro
from acqenv.tables.stakes import check_stakes
from agents.serving.acquirer import Acquirer
from agents.serving.case import Case, check_agree
from agents.serving.stepping import answer_from, known_among, read_answer, reply
from agents.web import checking, messages


class Steps:
    """Replays cases with one model."""

    def __init__(self, model: Acquirer) -> None:
        self._model, self._features = model, {feature.name: feature for feature in model.schema.features}
        self._names, self._tests = Names(self._features), Names(model.schema.prices.index)

    def take(self, body: messages.Step) -> dict[str, Any]:
        """The reply, or a RequestValidationError with every field that is wrong."""
        with warnings.catch_warnings(action="ignore"):  # they quote values, and would go to the log
            mistakes, check = list[dict[str, Any]](), {self._names.find(name) for name in body.check or ()}
            values, have = (
                self._values(part, getattr(body, part) or {}, check, mistakes) for part in ("known", "have")
            )
            if mistakes:
                raise RequestValidationError(mistakes)
            with blaming("skip"):
                refused = {self._tests.require("skip", name, "tests") for name in body.skip or ()}
            with blaming("seed"):
                if body.explore and body.seed is None:
                    raise ValueError("explore needs a seed that is the case's own, and the same at each of its steps.")
            if (stakes := self._model.schema.target.stakes) is not None:
                with blaming("known", stakes):
                    check_stakes(self._features[stakes], np.array([(have | values).get(stakes)], float))
            with blaming("have"):
                check_agree(values, have)
                known = known_among(self._model.schema, values)
                case = self._model.start(known, body.budget, have=have, explore=body.explore, seed=body.seed)
            with blaming("done"):
                paid = [self._redo(case, one, values, refused) for one in body.done or ()]
            answer_from(case, values, refused)
            found = reply(self._model.schema, case)
        if body.done is None:
            return found
        used = {name: checking.shown(self._features[name], value) for name, value in case.values.items()}
        return found | {"paid": paid, "values": used}

    def _values(
        self, part: str, given: Mapping[str, Any], check: set[Any], mistakes: list[dict[str, Any]]
    ) -> dict[str, Any]:
        values = {}
        for written, value in given.items():
            try:
                if (name := self._names.require(part, written, "features")) in values:
                    raise ValueError(f"{name!r} is given twice, in different spellings.")
                if name in check and (found := checking.query(self._features[name], value)):
                    mistakes.append({"loc": ("body", part, written), **found._asdict()})
                else:
                    values[name] = read_answer(self._features[name], value)
            except ValueError as error:
                mistakes.append({"loc": ("body", part, written), "msg": str(error), "type": "value_error"})
        return values

    def _redo(self, case: Case, done: messages.Done, values: Mapping[str, Any], refused: set[str]) -> float:
        """Enter a test that was done or refused, and return what it cost."""
        prices, before = self._model.schema.prices, to_micro(case.spent)
        if (test := self._tests.require("done", done.test, "tests")) in case.order:
            raise ValueError(f"done has {test!r} twice.")
        results = {name: values.get(name) for name in prices.tests[prices.index[test]].features}
        case._redo(test, None if test in refused else results, None if done.paid is None else to_micro(done.paid))
        return (to_micro(case.spent) - before) / MICRO


@contextmanager
def blaming(*field: str) -> Iterator[None]:
    """Turn a ValueError into the refusal of a field."""
    try:
        yield
    except ValueError as error:
        raise RequestValidationError([{"loc": ("body", *field), "msg": str(error), "type": "value_error"}]) from None
