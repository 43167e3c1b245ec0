"""Learning from records in which someone chose whom to test, and from a policy's own logs."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient

import acqenv
import agents
from tests.helpers import (
    HUNCH_PRICES,
    barely_trained,
    clinic_frame,
    hunch_frame,
    hunch_task,
    scripted_model,
    survey_frame,
    survey_task,
)

pytestmark = [barely_trained, pytest.mark.filterwarnings("ignore:The recorded results of 'noise'")]
QUIET = {"progress": False, "n_threads": 1}
NEW = hunch_frame(5000, 9, complete=True)


def accuracy(model):
    return (model.acquire(NEW).predictions == NEW["state"]).mean()


@pytest.fixture(scope="module")
def task():
    return hunch_task(test=hunch_frame(1000, 1))


@pytest.fixture(scope="module")
def model(task):
    return agents.train(task, cost_weight=0.01, **QUIET)


@pytest.mark.parametrize(
    "agent", ["auto", "static", "protocol", "composite", pytest.param("eddi", marks=pytest.mark.slow)]
)
def test_noise_that_was_ordered_for_the_ill_is_not_bought_and_the_score_comes_true(task, model, agent):
    if agent != "auto":
        model = agents.train(task, agent, budget=3, predictor="linear", **QUIET)
    assert not any("noise" in order for order in model.acquire(NEW).order) and accuracy(model) > 0.82
    assert acqenv.evaluate(model, task)["accuracy"] == pytest.approx(accuracy(model), abs=0.035)


def test_read_as_no_result_the_same_records_mislead():
    task = hunch_task(empty="no result")
    model = agents.train(task, "static", budget=1, **QUIET)
    assert acqenv.evaluate(model, task)["accuracy"] > 0.85 and accuracy(model) < 0.45


def test_a_saved_model_still_leaves_that_test_alone_and_copes_with_one_that_fails(model, tmp_path):
    model.save(tmp_path)
    case = agents.load(tmp_path).start({"age": 50}, cost_weight=0)
    assert case.next().test == "a"
    case.tell({"a": None})
    assert case.probabilities["ill"] == pytest.approx(0.35, abs=0.1) and case.next().test == "b"
    case.tell({"b": 4})
    assert (case.next(), case.prediction) == (None, "ill")


def test_a_guarantee_holds_in_use_or_is_refused():
    how = {"agent": "static", "budget": 2, "positive": "ill", "predictor": "linear", **QUIET}
    model, ill = agents.train(hunch_task(3000), sensitivity=0.9, **how), NEW[NEW["state"] == "ill"]
    assert 0.9 <= (model.acquire(ill).predictions == "ill").mean() < 0.98
    assert model.guarantee.restored_share == pytest.approx(0.3, abs=0.1)
    frame = hunch_frame(3000, complete=True)
    with pytest.raises(ValueError, match=r"records cannot support .* \d\d% of the tests"):
        agents.train(hunch_task(frame=frame.assign(a=frame["a"][::9])), sensitivity=0.9, **how)


def test_explore_gives_that_share_of_the_cases_the_other_tests(model):
    plain, trace = model.acquire(NEW), model.acquire(NEW, explore=0.05, seed=9)
    further = trace.spent != plain.spent
    assert further.mean() == pytest.approx(0.05, abs=0.012) and set(trace.spent[further]) == {6}
    assert (NEW["state"][further] == "ill").mean() == pytest.approx(0.35, abs=0.1)  # though NEW has the same seed
    assert all(order[: len(own)] == own for order, own in zip(trace.order, plain.order, strict=True))
    assert model.acquire(NEW, budget=4, explore=1).spent.max() <= 4
    with pytest.raises(ValueError, match="explore must be"):
        model.start(explore=5)


def test_further_tests_keep_to_what_a_test_requires():
    rows = survey_frame()
    trace = scripted_model(survey_task(), ["smoker"]).acquire(rows, explore=1, seed=0)
    assert ["biopsy" in order for order in trace.order] == (rows["age"] >= 50).tolist()
    assert ["packs per day" in order for order in trace.order] == (rows["smoker"] == "yes").tolist()


def test_an_exploring_case_says_so_and_resumes_with_the_same_draw(model):
    case, asked = model.start({"age": 50}, explore=1), []
    while request := case.next():
        assert model.resume(case.to_json()).next() == request
        asked.append((request.test, request.at_random))
        case.tell({request.test: 6})
    assert sorted(asked) == [("a", False), ("b", True), ("noise", True)]
    with TestClient(agents.create_app(model), base_url="http://localhost") as client:
        body = {"known": {"age": 50, "a": 6}, "explore": 1}
        assert client.post("/step", json=body).json()["detail"][0]["loc"] == ["body", "seed"]
        assert client.post("/step", json=body | {"seed": 7}).json()["request"]["at_random"]


@pytest.mark.filterwarnings("ignore:Columns have drifted")
def test_a_work_list_explores_the_same_cases_every_day(model):
    today = pd.DataFrame({"id": range(400), "age": 50, "a": 6.0, "b": np.nan, "noise": np.nan})
    first, second = (model.predict_table(rows, id="id", next_test=True, explore=0.2) for rows in (today, today[::-1]))
    assert first["next_test"].equals(second["next_test"][::-1])
    assert first["next_test"].notna().mean() == pytest.approx(0.2, abs=0.07)


def test_a_log_holds_what_was_bought_and_nothing_else(clinic):
    rows = clinic_frame(40)
    log = scripted_model(clinic, ["sugar"]).predict_table(rows)
    assert log["sugar"].tolist() == rows["sugar"].astype(object).fillna("no result").tolist()
    assert log[["marker", "pulse", "ward"]].isna().all(axis=None) and log["state"].equals(rows["state"])


def test_drift_is_not_seen_in_a_policys_own_blanks_but_in_its_values(model):
    log = model.predict_table(NEW)[NEW.columns]
    assert model.predict_table(log)["prediction"].tolist() == model.acquire(NEW).predictions.tolist()
    with pytest.warns(UserWarning, match="'a'"):
        model.predict_table(log.assign(a=log["a"] + 3))


@pytest.mark.filterwarnings("ignore:The columns .* own answers")
@pytest.mark.slow
def test_from_records_to_a_report_a_log_and_the_next_model(command):
    hunch_frame(500).to_csv("records.csv", index=False)
    NEW[:1500].to_csv("new.csv", index=False), NEW[1500:].to_csv("later.csv", index=False)
    pd.Series(HUNCH_PRICES, name="price").rename_axis("feature").to_csv("prices.csv")
    table = "--target state --prices prices.csv"
    assert "% of ill" in command(f"inspect records.csv {table}")
    first = command(f"train records.csv {table} --cost-weight 0.01 --cv 2 --out old --json")
    assert first["n_rows"] == 500 and 0.4 < first["restored_share"] < 0.7
    ordered = hunch_frame(500)[list(HUNCH_PRICES)].notna() @ list(HUNCH_PRICES.values())
    assert first["yardsticks"]["current_practice"]["mean_spent"] == pytest.approx(ordered.mean())
    page = Path("old/report.html").read_text()
    assert page.index("current practice") < page.index("buying everything") and "The verdict on current" in page

    command("predict old --data new.csv --explore 0.05 --seed 0 --out log.csv")
    assert "own answers" in command(f"train log.csv {table} --cost-weight 0.01 --cv 0 --out new --json")["notices"][0]
    assert accuracy(agents.load("new")) > accuracy(agents.load("old")) - 0.01
    command(f"train records.csv {table} --budget 1 --empty no-result --cv 0 --out misled")
    assert command("evaluate old --data later.csv --against old --json")["against"]["verdict"] == "not clear"
    found = command("evaluate new --data later.csv --against misled --json")["against"]
    assert [one["verdict"] for one in found["differences"].values()] == ["better", "worse"]
    assert "better in one way and worse in another" in command("evaluate new --data log.csv --against misled")
