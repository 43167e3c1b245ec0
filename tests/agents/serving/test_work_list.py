"""Every way to use a model gives the same orders, bills and answers, also a work list that is played day by day."""

import io

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from hypothesis import given, settings
from hypothesis import strategies as st

import agents
from acqenv_cli import main
from tests.helpers import SURVEY_PRICES, scripted_model, survey_task

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

PRICES = """feature,price,test,fee_group,fee,requires
age,0,,,,
a,4,,lab,2,
a,6,panel,lab,2,
b,6,panel,lab,2,
c,3,,lab,2,
d,5,pair,,,
e,5,pair,,,
f,2,,,,c
"""


def cases(n, seed, gaps=0.15):
    rng = np.random.default_rng(seed)
    ill = rng.random(n) < 0.5
    frame = pd.DataFrame(rng.normal(ill[:, None], 1, (n, 6)).round(2), columns=list("abcdef"))
    return frame.mask(rng.random(frame.shape) < gaps).assign(age=rng.integers(20, 90, n)), ill


@pytest.fixture(scope="module")
def estimator():
    how = {"prices": pd.read_csv(io.StringIO(PRICES)), "budget": 16, "cost_weight": 0.004, "random_state": 0}
    quick = {"n_rounds": 25, "network": {"max_steps": 100}, "trees": {"max_rounds": 5}}
    return agents.AcquisitionClassifier("lookahead", settings=quick, n_threads=1, **how).fit(*cases(600, 0))


def live(model, row, budget):
    case = model.start({"age": row["age"]}, budget)
    while request := case.next():
        case.tell({name: row[name] for name in request.features})
    return case.order, case.spent, case.prediction


def served(client, row, budget):
    known = {"age": row["age"]}
    while request := (reply := client.post("/step", json={"known": known, "budget": budget}).json())["request"]:
        known |= {name: None if np.isnan(row[name]) else row[name] for name in request["features"]}
    return reply["order"], reply["spent"], reply["prediction"]


def day_by_day(model, rows, predict):
    """Do what each day's list says. A panel's gaps stay empty, unless it has no result at all."""
    sheet, orders = rows[["age"]].reindex(columns=rows.columns).astype(object), [[] for _ in range(len(rows))]
    while (today := predict(sheet))["next_test"].notna().any():
        for row, name in today["next_test"].dropna().items():
            new = [
                one
                for one in model.schema.prices.tests[model.schema.prices.index[name]].features
                if pd.isna(sheet.loc[row, one])
            ]
            sheet.loc[row, new] = rows.loc[row, new] if rows.loc[row, new].notna().any() else "no result"
            orders[row].append(name)
    assert [order for order, *_ in outcomes(today)] == orders
    return outcomes(today)


def outcomes(table):
    orders = [text.split("; ") if text else [] for text in table["tests"].fillna("")]
    return list(zip(orders, table["spent"], table["prediction"], strict=True))


@settings(max_examples=12)
@given(st.integers(1, 1000), st.sampled_from([0.0, 0.2, 0.5]), st.sampled_from([5, 8, 13, 16]))
@pytest.mark.slow
def test_all_ways_agree(estimator, seed, gaps, budget):
    model, rows = estimator.model_, cases(8, seed, gaps)[0]
    expected = [live(model, row, budget) for row in rows.to_dict("records")]
    trace, client = model.acquire(rows, budget), TestClient(agents.create_app(model))
    assert list(zip(trace.order, trace.spent, trace.predictions, strict=True)) == expected
    assert outcomes(model.predict_table(rows, budget)) == expected
    assert day_by_day(model, rows, lambda sheet: model.predict_table(sheet, budget, next_test=True)) == expected
    assert [served(client, row, budget) for row in rows.to_dict("records")] == expected
    usual = [live(model, row, None) for row in rows.to_dict("records")]
    trace = estimator.acquire(rows)
    assert list(zip(trace.order, trace.spent, estimator.predict(rows), strict=True)) == usual


@pytest.mark.slow
def test_the_command_agrees_day_by_day(estimator, tmp_path):
    def predict(sheet, *flags):
        sheet.to_csv(tmp_path / "in.csv", index=False)
        assert not main(
            ["predict", str(tmp_path / "m"), f"--data={tmp_path / 'in.csv'}", f"--out={tmp_path / 'out.csv'}", *flags]
        )
        return pd.read_csv(tmp_path / "out.csv")

    (model := estimator.model_).save(tmp_path / "m")
    rows = cases(150, 1, 0.3)[0]
    expected = [live(model, row, None) for row in rows.to_dict("records")]
    assert day_by_day(model, rows, lambda sheet: predict(sheet, "--next")) == outcomes(predict(rows)) == expected
    assert len({tuple(order) for order, *_ in expected}) > 3 and max(spent for _, spent, _ in expected) > 12


@pytest.fixture(scope="module")
def survey():
    return scripted_model(survey_task(SURVEY_PRICES), ["smoker", "metabolic panel", "ultrasound"], budget=70)


@pytest.mark.parametrize(
    ("cells", "have", "expected"),
    [
        ({}, (), (0, "smoker")),
        ({"smoker": "No Result"}, (), (1, "metabolic panel")),
        ({"smoker": "NA"}, (), (0, "smoker")),
        ({"smoker": "maybe"}, (), (1, "metabolic panel")),
        ({"smoker": "no", "sodium": 5}, (), (12, None)),  # the ultrasound no longer fits the budget
        ({"smoker": "no", "sodium": 5, "glucose": 4}, ("sodium", "glucose"), (1, "ultrasound")),
        ({"glucose": 5, "ultrasound": 4}, (), (66, "smoker")),  # done out of turn
        ({"glucose": 5, "sodium": 4}, (), (11, "smoker")),
        ({"biopsy": 5}, (), (400, None)),
    ],
)
def test_what_filled_cells_cost(survey, cells, have, expected):
    rows = pd.DataFrame([dict.fromkeys(survey.schema.prices.features) | {"age": 60} | cells])
    line = survey.predict_table(rows, next_test=True, have=have).iloc[0]
    assert (line["spent"], None if pd.isna(line["next_test"]) else line["next_test"]) == expected


def test_a_misspelt_column_is_refused(survey):
    with pytest.raises(ValueError, match=r"lack the column 'ultrasound'\. Did you mean 'ultrasund'"):
        survey.predict_table(pd.DataFrame({"age": [60], "ultrasund": [5]}), next_test=True)


def test_problems_name_unreadable_and_impossible_cells(survey):
    rows = pd.DataFrame({"age": [60, 610, -5], "smoker": ["no", "no", "#REF!"]})
    assert survey.predict_table(rows, next_test=True)["problems"].tolist() == [
        "",
        "age: '610' is out of range",
        "age: '-5' is out of range; smoker: '#REF!' is a spreadsheet error",
    ]
