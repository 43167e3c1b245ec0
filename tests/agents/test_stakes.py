"""Referral, stakes, and one budget for many cases."""

import io
from itertools import islice
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient
from hypothesis import given, settings
from hypothesis import strategies as st

import acqenv
import agents
import benchmarks
from tests.helpers import Counting, barely_trained, by_hand, scripted_model
from tools.measure import screening

pytestmark = [barely_trained, pytest.mark.filterwarnings("ignore:Columns have drifted", "ignore:.*far outside")]
QUIET = {"progress": False, "n_threads": 1}
PRICES, COSTS = {"amount": 0, "bureau": 5, "bank": 20}, {"bad": 0.5, "good": 0.1}


def loans(n=1500, seed=0):
    rng = np.random.default_rng(seed)
    is_bad = rng.random(n) < 0.25
    tests = {"bureau": rng.normal(1.2 * is_bad).round(2), "bank": rng.normal(2.2 * is_bad).round(2)}
    return pd.DataFrame({"amount": rng.lognormal(6, 1.2, n).round(2), **tests, "loan": np.where(is_bad, "bad", "good")})


def loan_task(frame=None, **options):
    options = {"prices": PRICES, "error_costs": COSTS, "stakes": "amount"} | options
    return acqenv.Task.from_frame(loans() if frame is None else frame, "loan", **options)


def total_cost(trace, rows):
    return (trace.spent + (trace.predictions != rows["loan"]) * rows["loan"].map(COSTS) * rows["amount"]).mean()


@pytest.fixture(scope="module")
def model():
    return agents.train(loan_task(), **QUIET)


def test_scores_and_rewards_worked_by_hand():
    """With the amount alone `Counting` believes in 50% bad. It then refuses the loan, at an expected 5% of it."""
    rows = pd.DataFrame({"amount": [100, 1000, 3000, 500_000], "bureau": 0, "bank": 0, "loan": ["bad", "good"] * 2})
    task = loan_task(referral_cost=60, test=rows[:3])
    scores = acqenv.evaluate(scripted := scripted_model(task, []), task)
    assert scores["mean_total_cost"] == pytest.approx((0 + 100 + 60) / 3, rel=1e-5)
    assert (scores["referral_rate"], scores["accuracy"], scores["confusion"]) == (
        pytest.approx(1 / 3),
        0.5,
        [[1, 0], [1, 0]],
    )
    case = scripted.start({"amount": 500_000})
    assert case.referred and case.reason == "a referral costs 60, and the best answer is expected to cost 2.5e+04"
    assert scripted.predict_table(rows)["referred"].tolist() == [False, False, True, True]
    env = gym.make("acqenv:FeatureAcquisition-Tabular-v1", **by_hand(task, split="test"))
    ends = [(env.reset(options={"row": row}), env.step(2))[1] for row in range(3)]
    assert [end[1] for end in ends] == pytest.approx([-5, -50, -60], rel=1e-5) and ends[2][4]["referred"]


def screened(n_rows, **options):
    """Exact total costs: the optimum, a policy's, and that of one that was trained without the options."""
    amounts, drop = screening.AMOUNTS if "stakes" in options else (1.0,), "scan" * ("referral_cost" in options)
    tasks = (
        screening.screening_task(5, n_rows, has_amounts=len(amounts) > 1, drop=drop or (), **own)
        for own in (options, {})
    )
    models = (agents.train(task, **QUIET) for task in tasks)
    yield sum(screening.optimum(5, amount, options.get("referral_cost", np.inf), drop) for amount in amounts)
    yield from (sum(screening.expected_cost(model, 5, amount) for amount in amounts) for model in models)


@pytest.mark.parametrize("options", [{"referral_cost": 20}, {"stakes": "amount"}], ids=str)
@pytest.mark.slow
def test_the_total_cost_is_clearly_below_that_of_a_policy_trained_without(options):
    best, ours, theirs = screened(1900, **options)
    assert best <= ours < 0.95 * theirs


@pytest.mark.slow
def test_with_referral_and_stakes_it_is_near_the_exact_optimum():
    best, ours = islice(screened(20_000, referral_cost=20, stakes="amount"), 2)
    assert best <= ours < 1.03 * best


@pytest.mark.parametrize("agent", ["auto", "protocol"])
def test_more_is_spent_where_more_is_at_stake_also_when_saved(agent, tmp_path):
    agents.train(loan_task(), agent, **QUIET).save(tmp_path)
    spent = agents.load(tmp_path).acquire(rows := loans(2000, 1)).spent
    assert spent[rows["amount"] < 100].mean() + 10 < spent[rows["amount"] > 2000].mean()


def test_a_flowchart_says_whom_to_refer():
    model = agents.train(
        loan_task(stakes=None, error_costs={"bad": 500, "good": 200}, referral_cost=60), "protocol", **QUIET
    )
    assert (
        "Refer to a person" in benchmarks.render_protocol(model) and 0.1 < model.acquire(loans()).referred.mean() < 0.9
    )


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: loan_task(error_costs=None), "stakes.* needs error_costs"),
        (lambda: loan_task(prices=PRICES | {"amount": 1}), "known from the start"),
        (lambda: loan_task(loans().assign(amount=lambda own: own["amount"].mask(own.index == 7))), "Row 7 has none"),
        (lambda: loan_task(loans().assign(amount=lambda own: own["amount"] - 50)), r"Row \d+ has -"),
        (lambda: scripted_model(loan_task(), []).start(), "needs its stakes 'amount'"),
        (lambda: scripted_model(loan_task(), []).acquire(loans(), total_budget=9), "needs a model of auto"),
        (lambda: agents.train(loan_task(referral_cost=9), "protocol"), "both stakes and a referral_cost"),
        (
            lambda: acqenv.AcquisitionEnv(
                task := loan_task(referral_cost=9), predictor=Counting(task), transitions="data", answers=True
            ),
            "cannot go with referral_cost",
        ),
    ],
)
def test_mistakes_are_explained(make, words):
    with pytest.raises(ValueError, match=words):
        make()


@settings(max_examples=12)
@given(st.integers(1, 60), st.floats(0, 600), st.integers(0, 99))
def test_a_total_budget_holds_whatever_the_order_and_reads_only_what_it_buys(model, n, amount, seed):
    trace = model.acquire(rows := loans(n, seed), total_budget=amount)
    assert trace.spent.sum() <= amount + 1e-9
    for name in ("bureau", "bank"):
        rows[name] = rows[name].where([name in order for order in trace.order], 0.123)
    assert model.acquire(rows[::-1].reset_index(drop=True), total_budget=amount).order[::-1] == trace.order


def test_it_beats_the_same_money_split_evenly_and_plenty_changes_nothing(model):
    free = model.acquire(rows := loans(3000, 1))
    amount = free.spent.sum() / 2
    shared, even = model.acquire(rows, total_budget=amount), model.acquire(rows, budget=amount / len(rows))
    assert 0.98 * amount < shared.spent.sum() <= amount and total_cost(shared, rows) < 0.85 * total_cost(even, rows)
    assert model.acquire(rows, total_budget=1e9).order == free.order


def test_sources_and_a_work_list_share_it_alike(model):
    trace, calls = model.acquire(rows := loans(60, 1), total_budget=300), []
    sources = {"bank": lambda row: calls.append(row.name) or rows.at[row.name, "bank"]}
    live = model.acquire(rows.drop(columns="bank"), sources=sources, total_budget=300)
    assert live.order == trace.order and all(model.resume(case.to_json()).done for case in live.cases)
    assert len(calls) == sum("bank" in order for order in trace.order)
    sheet = rows.assign(bureau=np.nan, bank=np.nan)
    while (orders := model.predict_table(sheet, next_test=True, total_budget=300))["next_test"].notna().any():
        assert orders["spent"].sum() + orders["next_price"].sum() <= 300
        for place, test in orders["next_test"].dropna().items():
            sheet.at[place, test] = rows.at[place, test]
    assert 280 <= orders["spent"].sum() <= 300


@pytest.mark.slow
def test_the_lenders_job_by_commands(command, monkeypatch):
    loans(500).to_csv("loans.csv", index=False), loans(200, 1).to_csv("new.csv", index=False)
    Path("prices.csv").write_text("feature,price\namount,0\nbureau,5\nbank,20\n")
    flags = "--error-cost bad=0.5 --error-cost good=0.1 --stakes amount --referral-cost 60 --positive bad --by amount"
    scores = command(f"train loans.csv --target loan --prices prices.csv {flags} --cv 2 --out m --json")
    assert 0 < scores["referral_rate"] < 0.5 and "0.5 times the amount" in Path("m/report.html").read_text()
    assert pd.read_csv("m-results/results.csv")["referred"].mean() == pytest.approx(scores["referral_rate"], abs=0.05)
    command("predict m --data new.csv --total-budget 500 --out answers.csv")
    assert 450 < pd.read_csv("answers.csv")["spent"].sum() <= 500
    assert command("ask m --known amount=90000 --json")["referred"]
    monkeypatch.setattr("sys.stdin", io.StringIO("9000\n0.6\n1.1\n"))
    assert "Prediction: refer to a person; leaning to loan =" in command("ask m")
    refusal = TestClient(agents.create_app(agents.load("m"))).post("/step", json={}).json()["detail"]
    assert refusal[0]["loc"] == ["body", "known", "amount"]
