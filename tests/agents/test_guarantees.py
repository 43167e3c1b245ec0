"""A guarantee knows its terms. A change sets it anew or is refused, and a case that leaves them says so."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient

import agents
from acqenv import Task
from acqenv.scoring.bounds import conformal_quantile, lower_bound
from acqenv_cli import main
from tests.helpers import barely_trained
from tools.measure import promises

pytestmark = [barely_trained, pytest.mark.filterwarnings("ignore:.*(guarantee.* may not hold|may buy poorly)")]
QUIET = {"progress": False, "n_threads": 1}
PRICES = {"age": 0, "a": 1, "b": 3}


def patients(n, seed=0):
    rng = np.random.default_rng(seed)
    ill = rng.random(n) < 0.3
    frame = pd.DataFrame({"age": rng.normal(50 + 4 * ill, 9), "a": rng.normal(1.5 * ill), "b": rng.normal(2 * ill)})
    return frame.assign(b=frame["b"].mask(rng.random(n) < 0.1), state=np.where(ill, "ill", "well"))


@pytest.fixture(scope="module")
def model():
    task = Task.from_frame(patients(2500), "state", prices=PRICES, class_weight="balanced", empty="no result")
    how = {"positive": "ill", "sensitivity": 0.9, "predictor": "histograms", "settings": {"n_rounds": 30}, **QUIET}
    return agents.train(task, "lookahead", cost_weight=0.002, **how)


def sensitivity(model):
    new = patients(20_000, 9)
    return (model.acquire(new[new["state"] == "ill"]).predictions == "ill").mean()


def test_it_is_typed_and_saved(model, tmp_path):
    promised = model.guarantee
    assert (promised.measure, promised.rate, promised.confidence) == ("sensitivity", 0.9, 0.95)
    assert (promised.budgets, promised.cost_weight, promised.gaps) == ((4,), 0.002, ("b",))
    model.save(tmp_path)
    assert agents.load(tmp_path).guarantee == promised and model.details["promise"].startswith(str(promised))
    with pytest.warns(UserWarning, match="was for its own parts"):
        assert agents.load(tmp_path, predictor=model.predictor).guarantee is None


@pytest.mark.parametrize(("method", "argument"), [("with_cost_weight", 0.3), ("with_prices", {"a": 90, "b": 200})])
def test_a_change_is_refused_or_sets_it_anew(model, method, argument):
    with pytest.raises(ValueError, match=r"calibrate=.*without_guarantee"):
        getattr(model, method)(argument)
    changed = getattr(model, method)(argument, calibrate=patients(2000, 1))
    assert changed.guarantee.terms != model.guarantee.terms and changed.start({"age": 50}).guaranteed
    assert 0.9 <= sensitivity(changed) < 0.97
    bare = getattr(model.without_guarantee(), method)(argument)
    assert bare.guarantee is None and "promise" not in bare.details and not bare.acquire(patients(5)).guaranteed.any()
    assert model.guarantee is not None and "promise" in model.details


def test_of_the_training_table_only_test_rows_calibrate_and_too_few_are_refused(model):
    with pytest.warns(UserWarning, match="only its 500 held-out rows"):
        assert model.with_cost_weight(0.01, calibrate=patients(2500)).guarantee.n_rows < 200
    with pytest.raises(ValueError, match="trained on these rows"):
        model.with_cost_weight(0.01, calibrate=patients(2500)[::-1])
    with pytest.raises(ValueError, match="needs 29 calibration rows"):
        model.with_cost_weight(0.01, calibrate=patients(40, 1))


@pytest.mark.parametrize(
    ("how", "caveat"),
    [
        ({"budget": 1}, "budget of 4"),
        ({"cost_weight": 0.3}, "cost weight"),
        ({"unavailable": ["a"]}, "not on offer"),
        ({"have": {"a": 1}}, "results in hand"),
        ({"known": {}}, "no result for 'age'"),
    ],
)
def test_a_case_that_starts_outside_the_terms_says_so_also_when_resumed(model, how, caveat):
    case = model.start(**{"known": {"age": 50}, **how})
    for one in (case, model.resume(case.to_json())):
        assert not one.guaranteed and caveat in one.caveat


def test_a_refusal_or_an_unknown_kind_of_gap_ends_it(model):
    def finished(**values):
        case = model.start({"age": 50}, budget=100)
        while request := case.next():
            case.tell({request.test: values[request.test]}) if request.test in values else case.skip()
        assert sorted(case.order) == ["a", "b"] and model.resume(case.to_json()).guaranteed == case.guaranteed
        return case.guaranteed

    assert [finished(a=0.7, b=1), finished(a=0.7, b=None), finished(a=None, b=1), finished(a=0.7)] == [1, 1, 0, 0]


def test_tables_and_the_server_say_it_row_by_row(model):
    rows = pd.DataFrame({"age": 50, "a": [0.7, None, "high"], "b": 1.0})
    with pytest.warns(UserWarning, match="holds numbers, but also 'high'"):
        table, trace = model.predict_table(rows), model.acquire(rows)
    assert table["guaranteed"].tolist() == trace.guaranteed.tolist() == [True, False, False]
    assert table["problems"].tolist() == trace.problems.tolist() == ["", "", "a: 'high' is no number"]
    client = TestClient(agents.create_app(model))
    replies = [client.post("/step", json={"known": {"age": 50}, **more}).json() for more in ({}, {"budget": 1})]
    assert [reply["guaranteed"] for reply in replies] == [True, False] and "budget" in replies[1]["caveat"]


def test_an_interval_never_narrows_on_a_gap_that_calibration_did_not_meet():
    def rows(n, seed):
        a, b, noise = np.random.default_rng(seed).normal(size=(3, n))
        return pd.DataFrame({"a": a, "b": b, "y": 100 + 3 * a + 2 * b + 0.2 * noise})

    model = agents.train(
        Task.from_frame(rows(3000, 0), "y"), "composite", 2, predictor="mixture", interval=0.9, **QUIET
    )
    case = model.start()
    widths = [np.ptp(case.interval)]
    while request := case.next():
        case.tell({request.test: None})
        widths.append(np.ptp(case.interval))
    trace = model.acquire((new := rows(3000, 1)).assign(a=np.nan))
    assert np.diff(widths).min() >= 0 and not case.guaranteed and not trace.guaranteed.any()
    assert new["y"].between(*trace.intervals.T).mean() > 0.88


@pytest.mark.parametrize("name", ["chart", "guided", "orders", "repriced", "shortlist", "spare"])
def test_a_model_of_format_2_has_the_guarantee_that_it_promised(name):
    model = agents.load(Path(__file__).parents[1] / "fixtures" / "format-2" / name)
    assert model.details.get("promise", "None").startswith(str(model.guarantee))


def test_bounds_hold_for_rows_where_hard_groups_are_larger():
    def draw(n):
        who = np.repeat(np.arange(n), np.where(hard := rng.random(n) < 0.3, 10, 1))
        return (rng.normal(size=n) - 1.5 * hard)[who] + rng.normal(0, 0.3, len(who)), who

    rng = np.random.default_rng(0)
    new, draws = draw(50_000)[0], [draw(200) for _ in range(200)]
    reached = np.array([(new >= lower_bound(scores, 0.9, 0.95, who)).mean() for scores, who in draws])
    covered = np.array([(-new <= conformal_quantile(-scores, 0.9, who)).mean() for scores, who in draws])
    assert (reached >= 0.9).mean() >= 0.93 and reached.mean() < 0.96 and 0.9 <= covered.mean() < 0.92


def test_intervals_cover_with_ten_rows_a_patient():
    assert min(promises.intervals_hold(60, 600).values()) >= 0.93


def test_by_time_the_latest_rows_calibrate_and_drift_is_refused():
    assert promises.sensitivity("time-ordered", 0) > 0.85 and promises.sensitivity("drifting", 0) is None


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", ["grouped", "drifting"])
def test_over_200_tables_it_holds_in_93_percent_and_is_refused_only_under_drift(kind):
    rates = [promises.sensitivity(kind, seed) for seed in range(200)]
    assert np.mean([kind == "drifting" if rate is None else rate >= 0.9 for rate in rates]) >= 0.93


@pytest.mark.slow
@pytest.mark.filterwarnings("default")
def test_the_command_makes_no_promise_that_the_test_rows_refute(tmp_path, capsys):
    frame = patients(2000).assign(day=np.arange(2000))
    frame.loc[1600:, ["a", "b"]] -= 1.5
    frame.to_csv(tmp_path / "t.csv", index=False)
    flags = "--target state --time day --agent protocol --class-weight balanced --positive ill --sensitivity 0.9 --json"
    assert not main(
        ["train", str(tmp_path / "t.csv"), *flags.split(), "--empty=no-result", "--out", str(tmp_path / "m")]
    )
    said = json.loads(capsys.readouterr().out)
    assert "guarantee" not in said and "refute the guarantee" in " ".join(said["notices"])
    assert agents.load(tmp_path / "m").guarantee is None
