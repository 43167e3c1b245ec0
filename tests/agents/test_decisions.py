"""Guarantees, intervals, cross-validation and protocols, from Python and from the command line."""

import json

import numpy as np
import pandas as pd
import pytest

import acqenv
import agents
from acqenv import Task
from acqenv_cli import main
from agents.serving.calibration import threshold_for
from agents.training.guarantee import Wish
from benchmarks import render_report
from tests.helpers import barely_trained, need_data
from tools.measure import screening

pytestmark = barely_trained
QUIET = {"progress": False, "n_threads": 1}


def overlapping(n, seed=0):
    rng = np.random.default_rng(seed)
    ill = rng.random(n) < 0.3
    return pd.DataFrame({"a": rng.normal(1.5 * ill), "b": rng.normal(ill), "state": np.where(ill, "ill", "well")})


@pytest.fixture(scope="module")
def screened():
    return Task.from_frame(overlapping(3500), "state", test=overlapping(20_000, 1))


@pytest.fixture(scope="module", params=["sensitivity", "specificity"])
def guaranteed(screened, request):
    how = {"positive": "ill", request.param: 0.9, "predictor": "mixture", **QUIET}
    return request.param, agents.train(screened, "static", 2, **how)


def test_over_many_draws_of_calibration_rows_a_rate_falls_short_as_seldom_as_promised(screened, guaranteed):
    name, model = guaranteed
    chances = model.replay(screened.test.values).predictions[:, 0]
    chances, rng = chances[(screened.test.targets == 0) == (name == "sensitivity")], np.random.default_rng(0)
    thresholds = np.array([threshold_for(name, 0.9, 0.95, rng.choice(chances, 200)) for _ in range(400)])
    reached = ((chances >= thresholds[:, None]) == (name == "sensitivity")).mean(axis=1)
    assert (reached < 0.9).mean() <= 0.05 and reached.mean() < 0.95


def test_a_trained_models_rate_is_near_what_was_asked(screened, guaranteed):
    name, model = guaranteed
    scores = acqenv.evaluate(model, screened)
    (found, missed), (alarms, cleared) = scores["confusion"]
    assert scores[name] == pytest.approx(0.93, abs=0.05)
    rates = [
        found / (found + missed),
        cleared / (alarms + cleared),
        found / (found + alarms),
        cleared / (cleared + missed),
    ]
    assert [scores[key] for key in ("sensitivity", "specificity", "ppv", "npv")] == pytest.approx(rates)


def test_a_saved_guarantee_answers_the_same_and_says_why(guaranteed, tmp_path):
    model = guaranteed[1]
    model.save(tmp_path / "model")
    rows = overlapping(300, 2)
    trace = agents.load(tmp_path / "model").acquire(rows)
    assert trace.predictions.tolist() == model.acquire(rows).predictions.tolist()
    row = rows[trace.predictions != trace.probabilities.idxmax(axis=1)].iloc[0]
    case = model.start()
    while request := case.next():
        case.tell({request.test: row[request.test]})
    assert "to keep its guarantee" in case.reason and case.probabilities[case.prediction] < 0.5
    with pytest.warns(UserWarning, match="budget of 2") as caught:
        model.start(budget=1)
    assert "The guarantee was set under" in str(caught[0].message)


def test_calibration_rows_are_used_for_nothing_else(screened):
    task, (aside, *_) = Wish(positive="ill", sensitivity=0.9).set_aside(screened, 0)
    used = {row.tobytes() for rows in (task.train, task.val) for row in rows.values}
    assert (aside.targets == 0).sum() > 150 and not used & {row.tobytes() for row in aside.values}


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ({"positive": "ill", "sensitivity": 0.99}, "needs 299 calibration rows of the class 'ill'"),
        ({"sensitivity": 0.9}, "needs positive="),
        ({"positive": "sick"}, "names 'sick'"),
        ({"positive": "ill", "sensitivity": 90}, "a share above 0 and below 1"),
        ({"positive": "ill", "sensitivity": 0.9, "specificity": 0.9}, "not both"),
        ({"interval": 0.9}, "numeric target"),
    ],
)
def test_a_guarantee_that_cannot_be_given_is_refused(clinic, how, message):
    with pytest.raises(ValueError, match=message):
        agents.train(clinic, "static", **how)


def test_intervals_cover_narrow_with_the_budget_and_follow_the_noise(tmp_path):
    def rows(n, seed):
        a, b, noise = np.random.default_rng(seed).normal(size=(3, n))
        return pd.DataFrame({"a": a, "b": b, "y": 100 + 3 * a + 2 * b + noise * np.where(a > 0, 2.5, 0.3)})

    task = Task.from_frame(rows(8000, 0), "y", test=(new := rows(5000, 1)))
    agents.train(task, "composite", (0, 2), predictor="histograms", interval=0.9, **QUIET).save(tmp_path / "model")
    model = agents.load(tmp_path / "model")
    scores = [acqenv.evaluate(model, task, budget=budget) for budget in range(3)]
    assert [one["coverage"] for one in scores] == pytest.approx([0.9] * 3, abs=0.02)
    assert scores[0]["mean_width"] > scores[1]["mean_width"] > scores[2]["mean_width"]
    widths = np.diff(bounds := model.acquire(new[:500]).intervals)[:, 0]
    assert widths[new["a"][:500] > 0].mean() > 1.3 * widths[new["a"][:500] < 0].mean()
    case = model.start()
    while request := case.next():
        case.tell({request.test: new[request.test][0]})
    assert case.interval == pytest.approx(bounds[0])


def identities():
    """Twenty noisy visits by each patient, and a label that only the patient's identity predicts."""
    rng = np.random.default_rng(0)
    patient = np.arange(3000) // 20
    frame = pd.DataFrame(rng.normal(size=(150, 4))[patient] + 0.05 * rng.normal(size=(3000, 4))).add_prefix("x")
    return frame.assign(patient=patient, label=rng.permutation(150)[patient] % 2)


def test_grouping_brings_a_label_that_only_identity_predicts_to_chance():
    how = {"folds": 3, "agent": "random", "budget": 4, "allow_stop": False, "predictor": "histograms", **QUIET}
    leaky, honest = (
        agents.cross_validate(identities(), "label", **how, **own)
        for own in ({"drop": "patient", "split_copies": True}, {"group": "patient"})
    )
    assert leaky.scores["accuracy"] > 0.95 and honest.scores["accuracy"] == pytest.approx(0.5, abs=0.1)
    assert (
        honest.rows.index.tolist() == list(range(3000))
        and (honest.rows.groupby("patient")["fold"].nunique() == 1).all()
    )
    assert (honest.rows["truth"] == honest.rows["prediction"]).mean() == pytest.approx(honest.scores["accuracy"])


def test_folds_by_time_only_look_back():
    found = agents.cross_validate(overlapping(400).assign(day=np.arange(400)), "state", 3, "protocol", time="day")
    assert found.rows["fold"].to_dict() == {row: row // 100 for row in range(100, 400)}


def test_an_estimators_probabilities_are_those_of_its_cases_whatever_chooses_the_answer():
    frame = overlapping(600)
    X, y = frame[["a", "b"]], frame["state"]
    estimator = agents.AcquisitionClassifier("protocol", class_weight={"ill": 6}, random_state=0).fit(X, y)
    chances = estimator.predict_proba(X)
    np.testing.assert_array_equal(chances, estimator.acquire(X).probabilities)
    assert chances[:, 0].mean() == pytest.approx(0.3, abs=0.06)
    assert (estimator.predict(X) == "ill").tolist() == (chances[:, 0] >= 1 / 7).tolist()


@pytest.mark.parametrize("agent", ["protocol", "auto"])
@pytest.mark.filterwarnings("ignore:The trained policy buys nothing")
def test_a_row_counts_as_much_as_its_weight_says(agent):
    frame = overlapping(1500)
    X, y = frame[["a", "b"]], frame["state"]
    weights = np.where(y == "ill", 3, 1) * np.random.default_rng(1).uniform(0.2, 0.5, 1500)
    estimator = agents.AcquisitionClassifier(agent, budget=0, random_state=0)
    estimator.fit(X, y, sample_weight=weights, groups=np.arange(1500) // 3)
    assert estimator.predict_proba(X[:1])[0, 0] == pytest.approx(0.9 / 1.6, abs=0.05)


def test_equal_weights_are_none():
    frame = overlapping(300).assign(site=np.arange(300) % 4 * 10)
    X, y = frame[["site", "a"]], frame["state"]
    estimator = agents.AcquisitionClassifier("protocol", categorical=[0], random_state=0)
    plain, equal = (estimator.fit(X, y, sample_weight=one).predict_proba(X) for one in (None, np.full(300, 0.4)))
    assert (plain == equal).all() and estimator.model_.schema.features[0].categories == (0, 10, 20, 30)


@pytest.mark.parametrize("agent", ["protocol", pytest.param("auto", marks=pytest.mark.slow)])
@pytest.mark.parametrize("ratio", [1, 5, 20])
def test_total_cost_is_near_the_exact_optimum(agent, ratio):
    model = agents.train(screening.screening_task(ratio), agent, **QUIET)
    assert -1e-9 <= screening.expected_cost(model, ratio) / screening.optimum(ratio) - 1 < 0.03


@pytest.mark.parametrize("depth", [1, 2])
def test_a_protocol_keeps_to_its_depth_and_budget(depth):
    task = acqenv.load_task("Diabetes")
    model = agents.train(task, "protocol", 1, settings={"max_depth": depth}, **QUIET)
    result = model.replay(task.test.values)
    assert 2 <= len(np.unique(result.predictions)) <= 2**depth and result.state.spent.max() == 1


def test_a_protocol_on_thyroid():
    need_data("Thyroid")
    scores = acqenv.evaluate(agents.train("Thyroid", "protocol", **QUIET), acqenv.load_task("Thyroid"))
    assert scores["accuracy"] > 0.98 and scores["mean_spent"] < 26


def test_a_report_states_what_evaluate_gives(screened, guaranteed):
    name, model = guaranteed
    task = Task.from_frame(overlapping(3500), "state", test=overlapping(600, 1).assign(site=["x", "<y>"] * 300))
    page, scores = render_report(model, task, by="site"), acqenv.evaluate(model, task)
    assert f"It finds <b>{scores['sensitivity']:.1%}</b>" in page and f"held to the same {name}" in page
    assert "Against <b>the best fixed set of tests</b>" in page and "in this order" in page
    assert '<th>&lt;y&gt;</th><td data-head="cases"><span>300<' in page and "<h2>When</h2>" not in page


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_command_goes_from_a_file_to_a_decision(tmp_path, capsys):
    frame = overlapping(900).assign(case_id=[f"=c{row}" for row in range(900)])
    frame.to_csv(tmp_path / "t.csv", index=False)
    flags = "--target state --agent composite --setting network.max_steps=50 --error-cost ill=50 --error-cost well=9"
    assert not main(
        [
            "train",
            str(tmp_path / "t.csv"),
            *flags.split(),
            "--positive",
            "ill",
            "--cv",
            "2",
            "--by",
            "a",
            "--json",
            "--out",
            str(tmp_path / "m"),
        ]
    )
    said, results = json.loads(capsys.readouterr().out), pd.read_csv(tmp_path / "m-results" / "results.csv")
    assert (results["spent"] + results["error_cost"]).mean() == pytest.approx(said["mean_total_cost"])
    assert results["case_id"].tolist() == [f"'=c{line - 2}" for line in results["line"]]
    assert len(pd.read_csv(tmp_path / "m-results" / "folds.csv")) == said["cross_validation"]["scores"]["n_rows"] == 900
    assert said["scored_by"] == "cross-validation" and np.sum(said["confusion"]) == said["n_rows"] == 900
    assert (
        main(["evaluate", str(tmp_path / "m"), "--data", str(tmp_path / "t.csv")]) == 2
    )  # it has learned from them all


def test_a_policy_with_error_costs_and_a_guarantee_buys_the_same_after_saving(tmp_path):
    task = Task.from_frame(overlapping(900), "state", error_costs={"ill": 30, "well": 20})
    how = {"positive": "ill", "sensitivity": 0.9, "predictor": "mixture", "settings": {"n_rounds": 15}, **QUIET}
    (model := agents.train(task, "lookahead", **how)).save(tmp_path / "model")
    seen = model.replay(task.test.values, 1).state, model.rules
    np.testing.assert_array_equal(agents.load(tmp_path / "model").policy.scores(*seen), model.policy.scores(*seen))
