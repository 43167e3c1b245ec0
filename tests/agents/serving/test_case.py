import json
import math
import re

import numpy as np
import pandas as pd
import pytest

import acqenv
import agents
from generative import PredictorSettings
from tests.helpers import (
    CLINIC_PRICES,
    ECG,
    MARKER,
    SUGAR,
    TINY,
    WARD,
    Counting,
    Script,
    barely_trained,
    clinic_frame,
    line_task,
)

NEW = clinic_frame(40, seed=1)


@pytest.fixture
def scripted(clinic):
    return agents.Acquirer.from_policy(clinic, Script(clinic, [MARKER, SUGAR, ECG, WARD]), Counting(clinic))


def play(model, row, **arguments):
    case = model.start({"age": row["age"]}, **arguments)
    while (request := case.next()) is not None:
        values = {name: row[name] for name in request.features}
        case.skip() if model.missing == "refund" and pd.isna([*values.values()]).all() else case.tell(values)
    return case


def test_a_case_worked_by_hand(scripted):
    case = scripted.start(known={"age": 61})
    assert case.probabilities == pytest.approx({"ill": 0.5, "well": 0.5})
    assert case.next() is case.next() and case.next() == agents.Request("marker", ("marker",), 7.27)
    case.tell({"marker": None})
    assert (case.spent, case.next().price, case.probabilities["ill"]) == (7.27, 3.1, 0.5)
    case.skip()
    assert (case.spent, case.next().features) == (7.27, ("pulse", "rhythm"))
    case.tell({"Pulse": "71,5", "rhythm": " REGULAR"})
    assert (case.prediction, case.probabilities["ill"]) == ("ill", pytest.approx(0.7))
    case.tell({"ward": "east"})
    assert (case.next(), case.done, case.spent, case.order) == (None, True, 28.27, ["marker", "sugar", "ecg", "ward"])
    assert case.values == {"age": 61, "marker": None, "pulse": 71.5, "rhythm": "regular", "ward": "east"}
    with pytest.raises(ValueError, match="finished"):
        case.skip()


def test_a_skipped_test_leaves_its_fee_unpaid_and_an_absent_known_feature_is_missing(scripted):
    case = scripted.start()
    case.skip()
    assert (case.next().price, case.probabilities["ill"]) == (5.2, pytest.approx(0.4))


def test_a_request_says_why(clinic_model):
    request = clinic_model.start({"age": 50}).next()
    assert request.test == "marker" and request.runner_up in ("sugar", "ecg", "ward", "STOP")
    assert 1 >= request.preference + request.runner_up_preference > request.preference > 0.5
    chance, worth = re.fullmatch(
        r".* a (\d+)% chance .* from well to ill.* about ([\d.]+), .* price of 7.27.", request.why
    ).groups()
    # The marker shows who is ill, which 40% are. That removes two thirds of a nat.
    assert 25 <= int(chance) <= 55 and 0.45 < float(worth) * clinic_model.cost_weight < 0.7


@barely_trained
def test_a_refused_test_is_never_asked_again(clinic):
    case = agents.train(clinic, "odin", allow_stop=False, settings=TINY, progress=False).start()
    while case.next():
        case.skip()
    assert (sorted(case.order), case.spent) == (["ecg", "marker", "sugar", "ward"], 0)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"pulse": "fast", "rhythm": "regular"}, "'pulse' must be a finite number"),
        ({"pulse": math.inf, "rhythm": "regular"}, "finite number"),
        ({"pulse": "1,234", "rhythm": "regular"}, "finite number"),
        ({"pulse": [70], "rhythm": "regular"}, "finite number"),
        ({"pulse": 70, "rhythm": "regulr"}, "Did you mean 'regular'"),
        ({"pulse": 70}, "also gives 'rhythm'"),
        ({"pulse": 70, "rhythm": "regular", "ward": "east"}, "'ward' was not asked for"),
        ({"puls": 70}, "Did you mean 'pulse'"),
        ({"pulse": 7000, "rhythm": "regular"}, "Check its units"),
        (70, "mapping"),
    ],
)
def test_a_wrong_value_leaves_the_case_as_it_was(scripted, values, message):
    case = scripted.start(unavailable=["marker", "sugar"])
    before = case.next(), case.to_json(), case.probabilities
    with pytest.raises((ValueError, UserWarning), match=message):
        case.tell(values)
    assert (case.next(), case.to_json(), case.probabilities) == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"known": {"marker": 3}}, "'marker' is bought"),
        ({"known": {"age": "old"}}, "'age'"),
        ({"budget": -1}, "budget"),
        ({"budget": (1, 2)}, "one number"),
    ],
)
def test_a_bad_start_is_explained(scripted, arguments, message):
    with pytest.raises(ValueError, match=message):
        scripted.start(**arguments)


def test_the_default_budget_is_the_highest_trained_and_others_warn(clinic):
    model = agents.Acquirer.from_policy(clinic, Script(clinic, range(4)), Counting(clinic), budget=(5, 8))
    row = NEW.dropna().iloc[0]
    assert (play(model, row).spent, play(model, row, budget=6).spent) == (7.27, 5.2)
    for budget, spent in ((math.inf, 31.37), (1, 1)):
        with pytest.warns(UserWarning, match="trained with a budget of"):
            assert play(model, row, budget=budget).spent == spent


def test_a_case_resumes_from_json_at_every_point(scripted):
    case, row = scripted.start({"age": np.int64(61)}), NEW.dropna().iloc[0]
    while True:
        twin = scripted.resume(case.to_json())
        assert (twin.next(), twin.spent, twin.probabilities, twin.to_json()) == (
            case.next(),
            case.spent,
            case.probabilities,
            case.to_json(),
        )
        if case.done:
            break
        case.skip() if case.next().test == "sugar" else case.tell(row[list(case.next().features)])
    assert len(case.order) == 4


def test_a_foreign_or_spoiled_case_is_refused(scripted):
    case, line = scripted.start(), line_task()
    case.skip()
    record = json.loads(case.to_json())
    with pytest.raises(ValueError, match="other features or prices"):
        agents.Acquirer.from_policy(line, Script(line, []), Counting(line)).resume(case.to_json())
    for text in (
        "",
        "[]",
        "{}",
        json.dumps(record | {"format_version": 3}),
        json.dumps(record | {"history": record["history"] * 2}),
    ):
        with pytest.raises(ValueError, match="cannot be resumed"):
            scripted.resume(text)


@barely_trained
@pytest.mark.parametrize("missing", ["charge", "refund", "unavailable"])
def test_live_cases_acquire_and_sources_agree(clinic, missing):
    model = agents.train(clinic, "odin", budget=26, missing=missing, allow_stop=False, settings=TINY, progress=False)
    gone = [["sugar"] if missing == "unavailable" and np.isnan(sugar) else [] for sugar in NEW["sugar"]]
    cases = [play(model, row, unavailable=tests) for (_, row), tests in zip(NEW.iterrows(), gone, strict=True)]
    for trace in (
        model.acquire(NEW),
        model.acquire(NEW.drop(columns="ward"), sources={"ward": lambda row: NEW["ward"][row.name]}),
    ):
        assert trace.order == [case.order for case in cases]
        assert trace.spent.tolist() == [case.spent for case in cases]
        assert trace.predictions.tolist() == [case.prediction for case in cases]
        np.testing.assert_allclose(trace.probabilities, [[*case.probabilities.values()] for case in cases], atol=1e-5)


def test_acquire_agrees_with_evaluate_on_raw_rows(clinic):
    task = acqenv.Task.from_frame(clinic_frame(), "state", prices=CLINIC_PRICES, test=NEW)
    model = agents.Acquirer.from_policy(
        task, Script(task, [MARKER]), acqenv.fit_predictor(task, PredictorSettings(max_steps=100))
    )
    trace = model.acquire(NEW[NEW.columns[::-1]].rename(columns=str.upper))
    assert (trace.predictions == NEW["state"]).mean() == acqenv.evaluate(model, task)["accuracy"] > 0.9


def test_regression_answers_are_in_the_targets_units():
    task = line_task()
    model = agents.Acquirer.from_policy(task, Script(task, []), Counting(task))
    expected = task.target.low + 0.4 * task.target.span
    assert (model.start().prediction, model.start().probabilities) == (pytest.approx(expected), None)
    assert model.acquire(pd.DataFrame({"a": [0], "b": [0], "c": [0]})).predictions == pytest.approx([expected])


def test_a_paid_source_is_called_only_when_bought(clinic):
    model, calls = agents.Acquirer.from_policy(clinic, Script(clinic, [ECG]), Counting(clinic)), []

    def source(test, result):
        return lambda row: calls.append((test, row["id"])) or result

    sources = {name: source(name, 1) for name in ("marker", "sugar", "ward")} | {
        "ecg": source("ecg", {"pulse": 60, "rhythm": None})
    }
    trace = model.acquire(pd.DataFrame({"id": ["p", "q"], "age": [30, 40]}), sources=sources)
    assert calls == [("ecg", "p"), ("ecg", "q")] and trace.cases[1].values == {"age": 40, "pulse": 60, "rhythm": None}


def test_a_failing_source_loses_nothing_that_was_paid_for(scripted):
    with pytest.raises(agents.SourceError, match="'sugar' for row 2") as caught:
        scripted.acquire(NEW, sources={"sugar": lambda row: 5 + 0 / (row.name - 2)})
    assert [case.done for case in caught.value.cases] == [True, True, False]
    assert caught.value.cases[2].values["marker"] == NEW["marker"][2]


def test_acquire_reports_what_it_cannot_use(scripted):
    with pytest.raises(ValueError, match="lack the column 'ward'"):
        scripted.acquire(NEW.drop(columns="ward"))
    with pytest.raises(ValueError, match="no rows"):
        scripted.acquire(NEW[:0])
    spoiled = {
        "never seen 'west'": NEW.assign(ward="west"),
        "'high' in row 0": NEW.assign(pulse="high"),
        "known feature 'age'": NEW.drop(columns="age"),
    }
    for message, frame in spoiled.items():
        with pytest.warns(UserWarning, match=message):
            assert len(scripted.acquire(frame).spent) == 40
