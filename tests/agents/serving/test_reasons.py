"""What each value did to an answer, and what a test could do."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import acqenv
import agents
from tests.helpers import CLINIC_PRICES, clinic_frame, line_task, scripted_model, survey_frame, survey_task

pytestmark = pytest.mark.filterwarnings("ignore:Columns have drifted")
QUIET = {"progress": False, "n_threads": 1}


def test_reasons_worked_by_hand(clinic):
    """`Counting` believes in 40% ill, and in 10 points more for each value."""
    case = scripted_model(clinic, ["ecg", "sugar", "marker"]).start({"age": 61}, have={"ward": "east"})
    case.tell({"pulse": 70, "rhythm": "regular"}), case.tell({"sugar": None}), case.skip()
    assert (case.prediction, case.prior) == ("ill", pytest.approx(0.4))
    assert [(one.name, one.value, round(one.change, 6)) for one in case.reasons] == [
        ("age", 61, 0.1),
        ("ward", "east", 0.1),
        ("ecg", {"pulse": 70, "rhythm": "regular"}, 0.2),
        ("sugar", None, 0),
    ]
    assert str(case.reasons[2]) == "ecg: pulse = 70, rhythm = regular raised the chance of ill by 20 points"


def test_the_reasons_and_the_prior_cost_one_call_of_the_predictor(clinic, monkeypatch):
    model = scripted_model(clinic, ["ecg", "sugar", "marker"])
    case, calls, predict = model.start({"age": 61}, have={"ward": "east"}), [], model.predictor.predict
    case.tell({"pulse": 70, "rhythm": "regular"}), case.tell({"sugar": 5})
    assert case.prediction == "ill"
    monkeypatch.setattr(model.predictor, "predict", lambda *shown: calls.append(1) or predict(*shown))
    assert case.prior + sum(one.change for one in case.reasons) == pytest.approx(0.9) and len(calls) == 1


@pytest.fixture(scope="module")
def models(clinic_model):
    def rule(rows):
        return (rows["packs per day"] > 1.2) | (rows["glucose"] > 6)

    survey = survey_frame(150).drop(columns="state")
    prices = dict.fromkeys(survey, 1) | {"age": 0, "packs per day": {"price": 1, "requires": "smoker=yes"}}
    followed = agents.train(acqenv.Task.from_frame(survey, follow=rule, prices=prices), rounds=3, **QUIET)
    line = line_task(100)
    numbers = pd.DataFrame(np.random.default_rng(1).normal(size=(40, 3)), columns=list("abc"))
    return [
        (clinic_model, clinic_frame(40, 1)),
        (scripted_model(survey_task(), ["smoker", "packs per day", "glucose", "metabolic panel"]), survey),
        (followed, survey),
        (scripted_model(line, ["a", "c"]), numbers),
    ]


@settings(max_examples=40)
@given(data=st.data())
def test_reasons_add_up_at_every_step(models, data):
    model, rows = data.draw(st.sampled_from(models))
    row, some = (
        rows.iloc[data.draw(st.integers(0, 39))],
        st.lists(st.sampled_from(model.schema.prices.features), max_size=2),
    )
    known, closed = (
        {one.name: row[one.name] for one in model.schema.known},
        st.sampled_from(list(model.schema.prices.index)),
    )
    have = {name: row[name] for name in data.draw(some)}
    case = model.start(known, have=have, unavailable=data.draw(st.lists(closed, max_size=1)))
    while True:
        belief = case.prediction if case.probabilities is None else case.probabilities[case.prediction]
        assert case.prior + sum(one.change for one in case.reasons) == pytest.approx(belief, abs=1e-6)
        if (request := case.next()) is None:
            break
        kind = data.draw(st.sampled_from(["value", "value", "none", "skip"]))
        case.skip() if kind == "skip" else case.tell(
            {name: row[name] if kind == "value" else None for name in request.features}
        )


def test_the_planted_cause_is_named_live_and_in_a_table(clinic):
    """Every test is bought, and only the marker tells."""
    model, rows = agents.train(clinic, "static", allow_stop=False, **QUIET), clinic_frame(30, 1)
    table = model.predict_table(rows)
    assert table["reasons"].str.match(r"marker = [\d.]+ raised the chance of (ill|well) by").mean() > 0.9
    case = model.acquire(rows[:1], sources={"marker": lambda row: row["marker"]}).cases[0]
    assert table["reasons"][0].startswith(max(case.reasons, key=lambda one: one.change).text)


def test_a_known_cause_is_named_among_known_features():
    frame = clinic_frame()
    task = acqenv.Task.from_frame(frame, "state", prices=CLINIC_PRICES | {"marker": 0, "ward": 0})
    with pytest.warns(UserWarning, match="buys nothing"):
        case = agents.train(task, "static", **QUIET).start({"age": 50, "marker": 16, "ward": "east"})
    changes = {one.name: one.change for one in case.reasons}
    assert changes["marker"] > 0.5 and abs(changes["age"]) + abs(changes["ward"]) < 0.1


def test_a_work_list_says_why_as_a_live_case_does(clinic_model):
    today = clinic_model.predict_table(
        pd.DataFrame({"age": [61, 45], "marker": [None, 17]}).reindex(columns=list(CLINIC_PRICES)), next_test=True
    )
    assert today["why"][0] == clinic_model.start({"age": 61}).next().why and pd.isna(today["why"][1])


def test_why_for_a_number_and_under_a_budget():
    why = agents.train(line_task(), "static", budget=1, **QUIET).start().next().why
    swing, share = (float(word.strip(",%")) for word in why.split() if word[0].isdigit() and word[-1] in ",%")
    assert 6 < swing < 10 and share > 50  # the mean size of 10 a is 8
