"""Results in hand, failing sources, new prices and whole tables, with policies that can be followed by hand."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier

import acqenv
import agents
from acqenv.episode.policies import FixedOrder, FixedOrders, ScoringPolicy
from acqenv.problem.terms import Terms
from tests.helpers import (
    CLINIC_PRICES,
    ECG,
    MARKER,
    SUGAR,
    WARD,
    Counting,
    clinic_frame,
    scripted_model,
    survey_frame,
    survey_task,
)

DEARER = CLINIC_PRICES | {
    "ward": 3,
    "marker": {"price": 8, "fee_group": "blood", "fee": 1},
    "sugar": {"price": 0, "fee_group": "blood", "fee": 1},
}


@pytest.fixture(scope="module")
def survey():
    return scripted_model(survey_task(), ["biopsy", "packs per day", "ultrasound", "smoker", "metabolic panel"])


def test_results_in_hand_are_free_never_asked_for_and_open_what_requires_them(survey):
    case = survey.start({"age": 60}, have={"ultrasound": 5, "Smoker": "YES", "glucose": "5.4", "sodium": None})
    assert case.spent == 0 and case.values == {"age": 60, "ultrasound": 5, "smoker": "yes", "glucose": 5.4}
    asked = []
    while request := case.next():
        asked.append((request.test, request.features, request.price))
        case.tell(dict.fromkeys(request.features, 3))
    assert asked == [
        ("biopsy", ("biopsy",), 400),
        ("packs per day", ("packs per day",), 1),
        ("metabolic panel", ("sodium",), 11),
    ]
    assert survey.resume(case.to_json()).values == case.values


def test_a_refused_prerequisite_opens_nothing_but_one_without_a_result_does(survey):
    refused, failed = survey.start({"age": 60}), survey.start({"age": 60})
    refused.skip(), failed.tell({"ultrasound": None})
    assert (refused.next().test, failed.next().test) == ("smoker", "biopsy")


def test_a_failing_source_is_a_refused_test_and_is_recorded(clinic):
    def lab(row):
        return 10 / (row["age"] % 2) and row["marker"]

    model, rows = scripted_model(clinic, ["marker", "ward"]), clinic_frame()[:6].assign(age=[21, 22, 23, 24, 25, 27])
    trace = model.acquire(rows, sources={"marker": lab}, on_error="skip")
    assert trace.spent.tolist() == [8.27, 1, 8.27, 1, 8.27, 8.27]
    assert [(row, test, type(error)) for row, test, error in trace.errors] == [
        (k, "marker", ZeroDivisionError) for k in (1, 3)
    ]
    with pytest.raises(agents.SourceError):
        model.acquire(rows, sources={"marker": lab})
    with pytest.raises(ValueError, match="on_error must be one of"):
        model.acquire(rows, on_error="ignore")


def test_a_fixed_order_is_billed_at_new_prices_and_says_that_it_cannot_choose_anew(clinic):
    model = scripted_model(clinic, ["marker", "sugar", "ward"], budget=11.5)
    with pytest.warns(UserWarning, match="cannot choose anew"):
        repriced = model.with_prices(DEARER)
    assert acqenv.evaluate(repriced, clinic)["mean_spent"] == 9  # the ward no longer fits
    assert acqenv.evaluate(model, clinic)["mean_spent"] == pytest.approx(11.37)
    assert model.with_prices(CLINIC_PRICES) is model


@pytest.mark.filterwarnings("ignore:.*cannot choose anew")
def test_a_fee_that_the_new_prices_do_not_name_stays(clinic):
    model = scripted_model(clinic, ["marker"]).with_prices(CLINIC_PRICES | {"marker": 5, "sugar": 3})
    assert model.start().next().price == 7.1


def test_a_result_in_hand_does_not_change_which_order_a_budget_gets(clinic):
    orders = [FixedOrder(clinic.schema, order) for order in ([MARKER, WARD, SUGAR, ECG], [WARD, SUGAR, MARKER, ECG])]
    model = agents.Acquirer(
        clinic.schema, FixedOrders(clinic.schema, orders, [9 * 10**6]), Counting(clinic), Terms((1, 30))
    )
    asked = [model.start(budget=budget, have={"pulse": 70, "rhythm": "regular"}).next().test for budget in (8, 9)]
    assert asked == ["marker", "ward"]


@pytest.mark.parametrize("missing", ["refund", "unavailable"])
def test_a_bundle_that_adds_nothing_is_free_by_every_way_in(missing):
    model, rows = (
        scripted_model(survey_task(), ["glucose", "metabolic panel"], missing=missing),
        survey_frame(2).assign(sodium=np.nan),
    )
    ways = (None, {}, {"metabolic panel": lambda row: row[["glucose", "sodium"]]})
    assert [model.acquire(rows, sources=sources).spent.tolist() for sources in ways] == [[6, 6]] * 3


def test_a_policy_that_heeds_prices_chooses_by_the_new_ones(clinic):
    class Thrifty(ScoringPolicy):
        heeds_prices = True

        def scores(self, state, rules):
            return self.per_price(np.ones((len(state), 4)), rules.asking_prices(state), 0)

    model = agents.Acquirer.from_policy(clinic, Thrifty(clinic.schema), "histograms")
    assert (model.start().next().test, model.with_prices(DEARER).start().next().test) == ("ward", "sugar")


@pytest.mark.filterwarnings("ignore:.*cannot choose anew")
def test_new_prices_are_saved_and_a_network_acts_the_same_in_another_currency(clinic_model, clinic, tmp_path):
    cents = {
        name: own | {key: 100 * own[key] for key in ("price", "fee") if key in own}
        if isinstance(own, dict)
        else 100 * own
        for name, own in CLINIC_PRICES.items()
    }
    clinic_model.with_prices(cents).save(tmp_path / "model")
    old, new = (model.acquire(clinic_frame()) for model in (clinic_model, agents.load(tmp_path / "model")))
    assert new.order == old.order
    np.testing.assert_allclose(new.spent, 100 * old.spent)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"wart": 2}, "'wart', which matches no feature"),
        ({"ward": []}, "leave out the test 'ward'"),
        ({"ward": -1}, "The price of 'ward' must be"),
        ({"age": 2}, "charge for 'age'"),
        ({"ward": {"price": 20, "test": "ecg"}}, "change the features of the test 'ecg'"),
        ({"ward": {"price": 1, "requires": "ecg"}}, "change the requires of the test 'ward'"),
        ({"ward": [1, {"price": 2, "test": "visit"}]}, "add the test 'visit'"),
    ],
)
def test_new_prices_must_be_for_the_same_tests(clinic_model, changes, message):
    with pytest.raises(ValueError, match=message):
        clinic_model.with_prices(CLINIC_PRICES | changes)


def test_a_table_of_answers_agrees_with_acquire(clinic_model):
    rows = clinic_frame(seed=1).assign(patient_id=lambda frame: frame.index + 100)[::-1]
    table, trace = clinic_model.predict_table(rows), clinic_model.acquire(rows)
    assert list(table) == [
        "patient_id",
        "prediction",
        "probability of ill",
        "probability of well",
        "spent",
        "tests",
        "problems",
        "reasons",
        *rows.columns[:-1],
    ]
    assert table["patient_id"].equals(rows["patient_id"]) and table["prediction"].tolist() == trace.predictions.tolist()
    assert table["tests"].tolist() == ["; ".join(order) for order in trace.order]


def test_a_work_list_agrees_with_cases_that_have_the_filled_cells_in_hand(survey):
    rows = survey_frame()[:40].drop(columns=["state", "biopsy"])
    rows = rows.mask((np.random.default_rng(0).random(rows.shape) < 0.3) & (rows.columns != "age"))
    with pytest.warns(UserWarning, match="no column for 'biopsy'"):
        table = survey.predict_table(rows, next_test=True, unavailable="biopsy", have=rows.columns)
    assert table["next_test"].nunique() > 2 and table["next_test"].isna().any()
    for (_, row), (_, line) in zip(rows.iterrows(), table.iterrows(), strict=True):
        case = survey.start(have=row, unavailable="biopsy")
        expected = [request.test, request.price] if (request := case.next()) else []
        assert line[["next_test", "next_price"]].dropna().tolist() == expected and line["prediction"] == case.prediction


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"age": lambda rows: rows["age"] + 15}, r"'age' centres on 7[01]\S*, against 5[45]"),
        ({"ward": "north"}, "'ward' is north in 100% of the rows"),
        ({"pulse": lambda rows: 70 + (rows["pulse"] - 70) / 10}, "'pulse' varies far less"),
        ({"marker": np.nan}, "'marker' is empty in 100% of the rows, against 0%"),
    ],
)
def test_a_column_that_has_drifted_is_named_and_no_other(clinic_model, change, message):
    with pytest.warns(UserWarning, match=f"answers may be worse: {message}[^;]*$"):
        clinic_model.predict_table(clinic_frame(seed=1).assign(**change))


def test_rows_from_the_same_source_raise_no_alarm(clinic_model, recwarn):
    for seed in range(1, 25):
        clinic_model.predict_table(clinic_frame(n=5 * seed, seed=seed))
    assert not [one for one in recwarn if "drifted" in str(one.message)]


@pytest.mark.slow
def test_a_predictor_of_the_users_own_works_with_all_of_it(tmp_path):
    from fastapi.testclient import TestClient

    task, rows = survey_task(), survey_frame()
    own = acqenv.SklearnPredictor(HistGradientBoostingClassifier(max_iter=15, learning_rate=0.3)).fit(task)
    model = agents.train(task, "lookahead", predictor=own, outages=0.05, progress=False)
    prices = pd.DataFrame(
        [{"feature": name, **test.to_json(), "test": test.name} for test in task.tests for name in test.features]
    )
    model.with_prices(prices[["feature", "price", "test", "fee_group", "fee"]].assign(price=prices["price"] * 2)).save(
        tmp_path / "m"
    )
    model = agents.load(tmp_path / "m", predictor=own)
    assert (model.predict_table(rows)["prediction"] == rows["state"]).mean() > 0.9
    with pytest.warns(UserWarning, match="counts as not yet done"):
        orders = model.predict_table(rows[["age", "smoker"]], next_test=True)["next_test"]
    assert orders[rows["smoker"] == "yes"].eq("packs per day").all()
    reply = TestClient(agents.create_app(model)).post("/step", json={"have": {"smoker": "yes"}}).json()
    assert (reply["request"]["test"], reply["request"]["price"]) == ("packs per day", 2)
