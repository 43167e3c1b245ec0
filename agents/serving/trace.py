"""Many rows at once: from a table, or from paid sources that are called only when a test is bought."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from acqenv.checks import check_choice
from acqenv.episode.state import State
from acqenv.problem.names import Names
from acqenv.problem.schema import Schema
from agents.serving.case import Case
from agents.serving.model import TrainedModel
from agents.serving.request import Request
from agents.serving.total_budget import CAVEAT, TotalBudget, lots_of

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
    rounds, waited : ndarray of shape (n,)
        How often each row waited for results, and for how long in all. Both are 0 for a model without rounds.
    referred : ndarray of shape (n,)
        Whether each row should go to a person. Its prediction is then only a leaning.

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
    rounds: np.ndarray = field(default_factory=lambda: np.zeros(0, dtype=np.int32))
    waited: np.ndarray = field(default_factory=lambda: np.zeros(0))
    referred: np.ndarray = field(default_factory=lambda: np.zeros(0, dtype=bool))


class SourceError(RuntimeError):
    """A source failed or gave a wrong value. `cases` holds all that was paid for; some are unfinished.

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
    total_budget: float | None,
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
    turns, shared = (
        draw(len(values)),
        None if total_budget is None else TotalBudget(model, total_budget, lots_of(frame.index)),
    )
    if sources is None:
        rows, names, cases = encode_features(schema, values), list(tests), None
        result = model.replay(rows, budget) if shared is None else shared.replay(rows, budget)
        state, predictions, further = model._explored(result, rows, turns)
        order = [[names[test] for test in state.order(row)] for row in range(len(values))]
        covered = model._covers(state, np.isnan(values) & (model.missing == "unavailable")) & ~further & (not shared)
    else:
        cases = _live(
            model,
            frame,
            [_raw(schema, own) for own in values],
            budget,
            paid,
            turns,
            shared,
            failures if on_error == "skip" else None,
        )
        state, predictions = (
            State.joined([case._state for case in cases]),
            np.concatenate([case._predict() for case in cases]),
        )
        order, covered = [case.order for case in cases], np.array([case.guaranteed for case in cases])
        values = np.concatenate([case._raw() for case in cases])
    predictions, answers = model.final(state, predictions, values)
    rounds, waited = (np.zeros(len(state), np.int32) + own for own in (state.n_rounds, state.waited))
    about = (covered, problems, rounds, waited, schema.objective(state.values).refers(predictions))
    bounds = model.bounds(state, predictions, covered)
    return Trace(*_answers(schema, frame, predictions, answers), state.spent, order, cases, bounds, failures, *about)


def _live(
    model: TrainedModel,
    frame: pd.DataFrame,
    raws: list[dict[str, Any]],
    budget: float,
    paid: Sources,
    turns: np.ndarray,
    shared: TotalBudget | None,
    failures: list[Failure] | None,
) -> list[Case]:
    """Each row as a case that calls its sources. A failure goes into `failures`, or without them is raised."""
    cases, rows = list[Case](), list(frame.iterrows())

    def get(place: int, request: Request) -> None:
        case, source, (label, row) = cases[place], paid.get(request.test), rows[place]
        try:
            own = {name: raws[place][name] for name in request.features}
            _answer(model, case, request, own if source is None else source(row))
        except Exception as error:
            if failures is None:
                raise SourceError(f"Getting {request.test!r} for row {label} failed: {error!r}", cases) from error
            failures.append(Failure(label, request.test, error.with_traceback(None)))
            case.skip(request.test)

    for place, raw in enumerate(raws):
        cases.append(case := _start(model, raw, budget, paid, turns[place]))
        while shared is None and (requests := case._wanted()):
            get(place, requests[0])
    while shared and model.rules.buys(actions := shared.actions(State.joined([one._state for one in cases]))).any():
        for place in np.flatnonzero(model.rules.buys(actions)).tolist():
            cases[place]._ask(int(actions[place]))
            get(place, cases[place]._pending()[0])
    for case in cases if shared else ():
        case._end(CAVEAT)
    return cases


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


def _answer(model: TrainedModel, case: Case, request: Request, result: Any) -> None:
    """Tell a source's result. A test with none is charged or not as in training."""
    import pandas as pd

    features, prices = request.features, model.schema.prices
    if not hasattr(result, "items"):
        if len(prices.tests[prices.index[request.test]].features) > 1 and result is not None:
            raise ValueError(f"The source of a panel must return a mapping with {list(features)}; got {result!r}.")
        result = dict.fromkeys(features, result)
    seen = case.values
    if model.missing != "charge" and all(pd.isna(value) is True for name, value in result.items() if name not in seen):
        case.skip(request.test)
    else:
        case.tell(result)


def _answers(
    schema: Schema, frame: pd.DataFrame, predictions: np.ndarray, answers: np.ndarray
) -> tuple[np.ndarray, pd.DataFrame | None]:
    import pandas as pd

    target = schema.target
    if target.classes is None:
        return answers, None
    probabilities = pd.DataFrame(predictions, index=frame.index, columns=list(target.classes), dtype=float)
    same_type = len(set(map(type, target.classes))) == 1
    return np.array(answers.tolist()) if same_type else answers, probabilities
