"""Many rows at once: from a table, or from paid sources that are called only when a test is bought."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from acqenv.checks import check_choice
from acqenv.problem.names import Names
from acqenv.problem.schema import Schema
from agents.serving.case import Case
from agents.serving.model import TrainedModel

if TYPE_CHECKING:
    import pandas as pd

Sources = Mapping[str, Callable[["pd.Series"], Any]]


class Failure(NamedTuple):
    """A source's failure that was passed over."""

    row: Any
    test: str
    error: Exception


@dataclass(frozen=True, eq=False)
class Trace:
    """What happened to each row.

    Attributes
    ----------
    predictions : ndarray of shape (n,)
        The user's own labels, or numbers in the target's units.
    probabilities : DataFrame or None
        One column per label, on the rows' index; None for regression.
    spent : ndarray of shape (n,)
    order : list of list of str
        The tests asked for, first to last.
    cases : list of Case or None
        With `sources`, each row's case, which holds the values that were paid for.
    intervals : ndarray of shape (n, 2) or None
        For a model that was trained with ``interval``, the two ends of each row's.
    errors : list of (row, test, exception)
        With ``on_error="skip"``, each time that a source failed: the row's label, the test's name, and what was raised.
    guaranteed : ndarray of shape (n,)
        Whether the model has a guarantee, and each row has kept to its terms.
    problems : ndarray of shape (n,)
        Text that names each row's unreadable or impossible cells. It is empty for most.

    Examples
    --------
    >>> trace = model.acquire(patients)  # doctest: +SKIP
    >>> patients.assign(answer=trace.predictions, bill=trace.spent)  # doctest: +SKIP
    """

    predictions: np.ndarray
    probabilities: pd.DataFrame | None
    spent: np.ndarray
    order: list[list[str]]
    cases: list[Case] | None = None
    intervals: np.ndarray | None = None
    errors: list[Failure] = field(default_factory=list)
    guaranteed: np.ndarray = field(default_factory=lambda: np.zeros(0, dtype=bool))
    problems: np.ndarray = field(default_factory=lambda: np.zeros(0, dtype=object))


class SourceError(RuntimeError):
    """A source failed or gave a wrong value. `cases` holds all that was paid for; the last is unfinished.

    Examples
    --------
    >>> try:  # doctest: +SKIP
    ...     model.acquire(applicants, sources={"bureau": call_bureau})
    ... except SourceError as error:
    ...     paid_for = [case.to_json() for case in error.cases]
    """

    def __init__(self, message: str, cases: list[Case] | None = None) -> None:
        super().__init__(message)
        self.cases = cases or []


def acquire(
    model: TrainedModel,
    frame: pd.DataFrame,
    budget: float,
    sources: Sources | None,
    on_error: str,
    draw: Callable[[int], np.ndarray],
) -> Trace:
    """Do the work of :meth:`Acquirer.acquire`. `draw` gives so many cases' turns of further tests."""
    from acqenv.tables.columns.new_rows import encode_features, read_features
    from acqenv.tables.reading.table import Table, as_frame

    check_choice("on_error", on_error, ("raise", "skip"))
    schema, notices, failures = model.schema, list[str](), list[Failure]()
    tests = {test.name: test for test in schema.prices.tests}
    paid = {Names(tests).require("sources", name, "tests"): source for name, source in (sources or {}).items()}
    if uncallable := [name for name, source in paid.items() if not callable(source)]:
        raise ValueError(f"The source of {uncallable[0]!r} must be a function of a row; got {paid[uncallable[0]]!r}.")
    sold = {name for test in paid for name in tests[test].features}
    optional = sold.difference(*(test.features for name, test in tests.items() if name not in paid))
    values, _, problems = read_features(
        schema, Table.of(frame := as_frame(frame), "The rows"), notices, optional=optional
    )
    if not len(values):
        raise ValueError("There are no rows to acquire for.")
    for notice in notices:
        warnings.warn(notice, stacklevel=3)
    turns = draw(len(values))
    if sources is None:
        rows = encode_features(schema, values)
        state, predictions, further = model._explored(model.replay(rows, budget), rows, turns)
        names = list(tests)
        order = [[names[test] for test in state.order(row)] for row in range(len(values))]
        covered = model._covers(state, np.isnan(values) & (model.missing == "unavailable")) & ~further
        about: dict[str, Any] = {"intervals": model.bounds(state, predictions, covered), "guaranteed": covered}
        return Trace(*_answers(schema, frame, predictions), state.spent, order, **about, problems=problems)
    cases: list[Case] = []
    for (label, row), own, its_turns in zip(frame.iterrows(), values, turns, strict=True):
        raw = _raw(schema, own)
        cases.append(case := _start(model, raw, budget, paid, its_turns))
        while (request := case.next()) is not None:
            try:
                source = paid.get(request.test)
                _answer(model, case, {name: raw[name] for name in request.features} if source is None else source(row))
            except Exception as error:
                if on_error == "raise":
                    raise SourceError(f"Getting {request.test!r} for row {label} failed: {error!r}", cases) from error
                failures.append(Failure(label, request.test, error.with_traceback(None)))
                case.skip()
    predictions = np.concatenate([case._predict() for case in cases])
    bounds = None if model.intervals is None else np.array([case.interval for case in cases])
    spent, covered = np.array([case.spent for case in cases]), np.array([case.guaranteed for case in cases])
    answers, order = _answers(schema, frame, predictions), [case.order for case in cases]
    return Trace(*answers, spent, order, cases, bounds, failures, guaranteed=covered, problems=problems)


def _raw(schema: Schema, row: np.ndarray) -> dict[str, Any]:
    """A row of :func:`read_features` as numbers and labels, by feature."""
    return {
        feature.name: None if np.isnan(value) else value if feature.categories is None else feature.decode(value)
        for feature, value in zip(schema.features, row.tolist(), strict=True)
    }


def _start(model: TrainedModel, raw: dict[str, Any], budget: float, paid: Sources, turns: np.ndarray) -> Case:
    prices = model.schema.prices
    known = {feature.name: raw[feature.name] for feature in model.schema.known}
    empty = [
        test.name for test in prices.tests if test.name not in paid and all(raw[name] is None for name in test.features)
    ]
    return Case(model, known, budget, empty if model.missing == "unavailable" else (), turns=turns)


def _answer(model: TrainedModel, case: Case, result: Any) -> None:
    """Tell a source's result. A test with none is charged or not as in training."""
    import pandas as pd

    features, prices = (request := case._pending()).features, model.schema.prices
    if not hasattr(result, "items"):
        if len(prices.tests[prices.index[request.test]].features) > 1 and result is not None:
            raise ValueError(f"The source of a panel must return a mapping with {list(features)}; got {result!r}.")
        result = dict.fromkeys(features, result)
    seen = case.values
    if model.missing != "charge" and all(pd.isna(value) is True for name, value in result.items() if name not in seen):
        case.skip()
    else:
        case.tell(result)


def _answers(schema: Schema, frame: pd.DataFrame, predictions: np.ndarray) -> tuple[np.ndarray, pd.DataFrame | None]:
    import pandas as pd

    target = schema.target
    answers = target.decode(target.objective.decide(predictions))
    if target.classes is None:
        return answers, None
    probabilities = pd.DataFrame(predictions, index=frame.index, columns=list(target.classes), dtype=float)
    same_type = len(set(map(type, target.classes))) == 1
    return np.array(answers.tolist()) if same_type else answers, probabilities
