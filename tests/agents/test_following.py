"""Following the user's own model."""

import json
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import acqenv
import agents
from acqenv import Task
from tests.helpers import TINY, Script, barely_trained, need_data
from tools.measure import following

pytestmark = pytest.mark.filterwarnings("ignore:.*far outside", "ignore:Columns have drifted")
QUIET = {"progress": False, "n_threads": 1}
PRICES = {"age": 0, "debt": 2, "income": 3, "home": 5, "noise": 1}


def applicants(n=500, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "age": rng.integers(20, 70, n),
            "debt": rng.lognormal(size=n),
            "income": rng.normal(40, 10, n).round(1),
            "home": rng.choice(["own", "rent", "None"], n),
            "noise": rng.normal(size=n),
        }
    )


def rule(rows):
    assert list(rows) == list(PRICES) and not rows.isna().any().any() and rows["age"].dtype == np.int64
    return np.where(8 * rows["debt"] - rows["income"] + 6 * (rows["home"] != "own") > -20, "decline", "approve")


NEW = applicants(600, 1)


@pytest.fixture(scope="module")
def task():
    return Task.from_frame(applicants(), follow=rule, prices=PRICES)


@pytest.fixture(scope="module")
def model(task):
    return agents.train(task, agreement=0.95, **QUIET)


def test_the_agreement_holds_for_less_than_the_inputs_cost(model):
    trace = model.acquire(NEW)
    assert (trace.predictions == rule(NEW)).mean() >= 0.95 and trace.spent.mean() < 6 and trace.guaranteed.all()
    assert not any("noise" in order for order in trace.order) and "own answer for at least 95%" in str(model.guarantee)


def test_with_everything_bought_the_answer_is_the_models_own():
    """Also for a value at the very threshold, for outliers, and for a number to its last digit."""
    rows = applicants(101)
    edge = rows["debt"].median()

    def at_edge(rows):
        return (rows["debt"] >= edge) & (rows["income"] < 1e6)

    new = pd.concat(
        [rows[:40], rows[rows["debt"] == edge], rows[:5].assign(income=1e6), rows[:5].assign(income=999_999)]
    )
    for follow in (at_edge, lambda rows: np.log(rows["income"]) * rows["debt"]):
        model = agents.train(Task.from_frame(rows, follow=follow), cost_weight=0, **QUIET)
        trace, expected = model.acquire(new), follow(new).tolist()
        assert trace.predictions.tolist() == model.predict_table(new)["prediction"].tolist() == expected
        assert model.start(have=new.iloc[40].to_dict()).prediction == expected[40]


def test_an_outlier_settles_a_case_at_once(model):
    case = model.start({"age": 30}, have={"debt": 1e5})
    assert case.done and case.prediction == "decline"


def test_an_env_and_evaluate_answer_from_the_model(task):
    assert acqenv.evaluate(Script(task, range(4)), task)["agreement"] == 1
    env = gym.make("FeatureAcquisition-Tabular-v1", task=task, transitions="data", cost_weight=0)
    env.reset(seed=0)
    assert [env.step(action)[1] for action in range(4)][-1] == 0


def test_the_model_gets_its_own_dtypes_and_only_gaps_that_the_table_has():
    rows = applicants(200).assign(home=lambda own: own["home"].astype("category"), flag=lambda own: own["noise"] > 0)
    rows = rows.assign(income=rows["income"].where(rows["debt"] > 0.5), age=rows["age"].astype("int16"))
    rows = rows.assign(code=np.where(rows["noise"] > 1, -999, rows["age"] * 3)).rename(columns={"debt": 7})

    def strict(given):
        assert given.dtypes.equals(rows.dtypes) and not given.drop(columns="income").isna().any().any()
        return given["income"].isna() | (given["code"] == -999) | (given["flag"] & (given["home"] == "None"))

    model = agents.train(Task.from_frame(rows, follow=strict), **QUIET)
    assert (model.acquire(rows).predictions == strict(rows)).mean() > 0.98
    case = model.start()
    while request := case.next():
        case.tell(dict.fromkeys(request.features))
    assert case.prediction is True  # no income settles it


def test_two_tests_that_matter_only_together_are_found():
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 8)), columns=list("abcdefgh"))
    task = Task.from_frame(rows, follow=lambda own: own["c"] * own["f"] > 0)
    scores = acqenv.evaluate(agents.train(task, **QUIET), task)
    assert (scores["agreement"], scores["mean_spent"]) == (1, 2)


def test_a_cheap_stand_in_is_bought_before_a_dear_input():
    rows = applicants(400)
    rows["hint"] = rows["income"] + rows["noise"]
    prices = dict.fromkeys(rows, 1) | {"income": 100}
    task = Task.from_frame(rows, follow=lambda own: own["income"] > 45, prices=prices)
    scores = acqenv.evaluate(agents.train(task, **QUIET), task)
    assert scores["agreement"] > 0.97 and scores["mean_spent"] < 45


def test_a_folder_takes_the_same_model_again_and_no_other(model, tmp_path):
    model.save(tmp_path)
    assert agents.load(tmp_path, follow=rule).acquire(NEW[:50]).order == model.acquire(NEW[:50]).order
    with pytest.raises(ValueError, match="follows one of yours"):
        agents.load(tmp_path)
    with pytest.raises(ValueError, match="decides differently"):
        agents.load(tmp_path, follow=lambda rows: rule(rows.assign(income=rows["income"] + 0.2)))
    with pytest.raises(ValueError, match="not among its classes"):
        agents.load(tmp_path, follow=lambda rows: rule(rows) == "decline")


def test_true_labels_are_compared_and_never_learned_from():
    rows = applicants(300)
    flipped = np.where((rule(rows) == "decline") != (np.arange(300) % 4 == 0), "decline", "approve")
    task = Task.from_frame(rows.assign(outcome=flipped), "outcome", follow=rule, prices=PRICES)
    scores = acqenv.evaluate(agents.train(task, cost_weight=0, **QUIET), task)
    right = np.mean(task.test_table.index % 4 > 0)
    assert (scores["agreement"], scores["true_accuracy"], scores["followed_true_accuracy"]) == (1, right, right)


def test_a_pipeline_is_left_as_it_is_and_an_id_is_set_aside():
    rows = applicants(200).assign(id=[f"A{number:04}" for number in range(200)])
    columns = make_column_transformer((StandardScaler(), ["debt", "income"]), (OneHotEncoder(), ["home"]))
    pipeline = make_pipeline(columns, LogisticRegression()).fit(rows, rule(rows[list(PRICES)]))
    slopes = pipeline[-1].coef_.copy()
    with pytest.warns(UserWarning, match="'id' is set aside"):
        task = Task.from_frame(rows, follow=pipeline)
    assert (agents.train(task, cost_weight=0, **QUIET).acquire(rows).predictions == pipeline.predict(rows)).all()
    assert (pipeline[-1].coef_ == slopes).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"follow": "model.pkl"}, "a fitted model with predict"),
        ({"follow": LogisticRegression()}, "failed on a DataFrame.*NotFittedError"),
        ({"follow": lambda rows: rows[["age", "debt"]]}, "one answer a row"),
        ({"follow": lambda rows: rows["age"] > 0}, "True for every row"),
        ({"follow": lambda rows: rows["debt"].where(rows["age"] > 30)}, "no answer"),
        ({"follow": lambda rows: rows["debt"] > rows["debt"].mean()}, "by that row alone"),
        ({"follow": rule, "kind": "regression"}, "needs numbers"),
        ({}, "target=.*follow="),
    ],
)
def test_a_model_that_cannot_be_followed_is_explained(options, message):
    with pytest.raises(ValueError, match=message):
        Task.from_frame(applicants(300), **options)


def test_wishes_that_cannot_be_met_are_explained(task, clinic):
    with pytest.raises(ValueError, match="needs follow="):
        agents.train(clinic, agreement=0.9)
    with pytest.raises(ValueError, match="rules out mean_spend"):
        agents.train(task, agreement=0.9, mean_spend=3)
    with pytest.raises(ValueError, match="needs 2995 calibration rows"):
        agents.train(task, agreement=0.999)
    with pytest.raises(ValueError, match=r"No level of spending.*higher budget"):
        agents.train(task, agreement=0.97, budget=2, **QUIET)


@pytest.mark.slow
@pytest.mark.parametrize("terms", [{"budget": 5}, {"rounds": 2}, {"rounds": 1}, {"wait_price": 3}], ids=str)
def test_it_holds_under_other_terms(task, terms):
    model = agents.train(task, agreement=0.9, **terms, **QUIET)
    trace = model.acquire(NEW)
    assert (trace.predictions == rule(NEW)).mean() >= 0.9 and trace.spent.mean() < 10
    assert trace.spent.max() <= terms.get("budget", 11) and trace.rounds.max() <= terms.get("rounds", 4)


@pytest.mark.slow
def test_a_fixed_set_is_as_short_as_the_agreement_allows(task):
    spent = [agents.train(task, "static", agreement=rate, **QUIET).acquire(NEW).spent.mean() for rate in (0.7, 0.96)]
    assert spent[0] < spent[1] == 10  # the three inputs


@pytest.mark.slow
def test_error_costs_buy_more_where_a_mistake_is_dear():
    found = []
    for cost in (40, 1000):
        task = Task.from_frame(applicants(), follow=rule, prices=PRICES, error_costs={"decline": cost, "approve": cost})
        trace = agents.train(task, **QUIET).acquire(NEW)
        found.append((trace.spent.mean(), (trace.predictions != rule(NEW)).mean()))
        assert found[-1][0] + cost * found[-1][1] < min(10, cost * (rule(NEW) == "decline").mean())
    assert found[0][0] < found[1][0] and found[0][1] > found[1][1]


@pytest.mark.slow
def test_new_prices_keep_the_agreement_once_it_is_set_anew(model):
    dearer = model.with_prices(PRICES | {"debt": 30}, calibrate=applicants(400, 2))
    trace = dearer.acquire(NEW)
    assert (trace.predictions == rule(NEW)).mean() >= 0.95 and trace.guaranteed.all() and trace.order[0][0] == "income"


@pytest.mark.slow
def test_the_agreement_holds_with_its_confidence():
    rows, short = applicants(3000, 99), 0
    for seed in range(20):
        model = agents.train(Task.from_frame(applicants(200, seed), follow=rule, prices=PRICES), agreement=0.9, **QUIET)
        short += (model.acquire(rows[:800]).predictions == rule(rows[:800])).mean() < 0.9
    assert short <= 1


@pytest.mark.slow
def test_a_sum_score(tmp_path):
    rows = following.questionnaire(2500, 5)
    task, sums = Task.from_frame(rows[:1000], follow=lambda own: own.sum(axis=1)), rows[1000:].sum(axis=1)
    trace = agents.train(task, mean_spend=4, **QUIET).acquire(rows[1000:])
    assert trace.spent.mean() < 4.1 and np.abs(trace.predictions - sums).mean() < following.best_fixed(rows, 1000)
    assert 1.2 < np.abs(agents.train(task, tolerance=1.5, **QUIET).acquire(rows[1000:]).predictions - sums).mean() < 1.6
    for wish in ({"tolerance": 3, "interval": 0.9}, {"interval": 0.9, "mean_spend": 5}):
        agents.train(task, **wish, **QUIET).save(tmp_path)
        trace = agents.load(tmp_path, follow=lambda own: own.sum(axis=1)).acquire(rows[1000:])
        low, high = trace.intervals.T
        assert 0.88 < ((low <= sums) & (sums <= high)).mean() < 0.97 and trace.spent.mean() < 9
        assert "tolerance" not in wish or (high - low).max() == pytest.approx(6, abs=1e-4)


@pytest.mark.slow
@barely_trained
@pytest.mark.parametrize(
    ("agent", "settings"),
    [("odin", TINY), ("protocol", None), ("stopping-rule", None), ("lookahead", {"n_rounds": 10})],
)
def test_other_agents_follow_too(task, agent, settings, tmp_path):
    (model := agents.train(task, agent, settings=settings, **QUIET)).save(tmp_path)
    loaded = agents.load(tmp_path, follow=rule)
    assert loaded.acquire(NEW[:30]).order == model.acquire(NEW[:30]).order
    answers = [loaded.start(have=row).prediction for row in NEW[:30].to_dict("records")]
    assert np.mean(answers == rule(NEW[:30])) >= (0.8 if agent == "protocol" else 1)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_lightgbm_with_categories_and_a_real_table():
    lightgbm = pytest.importorskip("lightgbm")
    need_data("Spambase")
    frame, labels = following.table("Bank")
    frame = frame[:1500].astype(dict.fromkeys(frame.select_dtypes(exclude="number"), "category"))
    trees = lightgbm.LGBMClassifier(n_estimators=30, verbose=-1, n_jobs=1).fit(frame[:500], labels[:500])
    trace = agents.train(Task.from_frame(frame[:500], follow=trees), agreement=0.98, **QUIET).acquire(frame[500:])
    assert (trace.predictions == trees.predict(frame[500:])).mean() >= 0.98 and trace.spent.mean() < 8


@pytest.mark.slow
def test_by_commands(command):
    source = (
        "import numpy as np\ndef rule(rows):\n    return np.where(8 * rows.debt - rows.income > -24, 'no', 'yes')\n"
    )
    Path("lending.py").write_text(source + "other = lambda rows: rule(rows.assign(debt=rows.debt + 1))")
    rows = applicants(300).assign(loan=lambda own: np.where(own["debt"] > 2, "no", "yes"))
    rows.to_csv("rows.csv", index=False), NEW[:200].to_csv("new.csv", index=False)
    pd.Series(PRICES, name="price").rename_axis("feature").to_csv("prices.csv")
    follow = "--follow lending:rule"
    scores = command(f"train rows.csv {follow} --target loan --prices prices.csv --agreement 0.9 --cv 2 --out m --json")
    assert scores["agreement"] >= 0.9 and scores["yardsticks"]["buy_everything"]["agreement"] == 1
    assert "Against the true labels" in Path("m/report.html").read_text()
    assert command(f"evaluate m --data new.csv {follow} --json")["agreement"] >= 0.9
    command(f"predict m --data new.csv {follow} --out answers.csv")
    assert pd.read_csv("answers.csv")["reasons"].str.contains("debt = .* the chance of").mean() > 0.9
    assert command(f"ask m {follow} --known age=30 --known debt=40 --json")["prediction"] == "no"
    assert "--follow module:name" in command("ask m --json", status=2)
    assert "decides differently" in command("ask m --follow lending:other --json", status=2)
    assert "followed" in json.loads(Path("m/manifest.json").read_text())["schema"]
    command(f"train rows.csv {follow} --drop loan --cv 0 --out n --json")
    assert command(f"evaluate n --data rows.csv {follow} --json")["n_rows"] == 60
