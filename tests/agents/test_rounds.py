"""Agents that plan rounds, and every way to use their models."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient

import acqenv
import agents
import benchmarks
from tests.helpers import QUICK, barely_trained, scripted_model

pytestmark = [barely_trained, pytest.mark.filterwarnings("ignore:Columns have drifted")]
QUIET = {"progress": False, "n_threads": 1}
TESTS = ["site", "left 1", "left 2", "right 1", "right 2", "noise"]


def sides(n=3000, seed=0):
    """`site` says on which side the two tests are that tell the state."""
    rng = np.random.default_rng(seed)
    ill, is_left = rng.random((2, n)) < 0.5
    tests = rng.normal(np.repeat([is_left, ~is_left], 2, axis=0) * (2 * ill - 1)).round(2)
    frame = pd.DataFrame(dict(zip(TESTS, [np.where(is_left, "left", "right"), *tests, rng.random(n)], strict=True)))
    return frame.assign(state=np.where(ill, "ill", "well"))


def copies(n):
    """`a` is the best test, `copy` is the same again, and `b` and `c` are weaker."""
    rng = np.random.default_rng(0)
    a, b, c = rng.normal(np.outer([1.6, 1.0, 1.0], ill := rng.random(n) < 0.5)).round(2)
    return pd.DataFrame({"age": rng.normal(ill * 0.5), "a": a, "copy": a, "b": b, "c": c, "state": ill})


@pytest.fixture(scope="module")
def task():
    return acqenv.Task.from_frame(sides(1800), "state", test=sides(3000, 1))


@pytest.fixture(scope="module")
def model(task):
    return agents.train(task, budget=3, rounds=2, **QUIET)


def test_two_rounds_beat_one_and_one_is_the_fixed_set(task, model):
    one, fixed = (
        agents.train(task, agent, budget=3, rounds=cap, **QUIET) for agent, cap in (("auto", 1), ("static", None))
    )
    assert one.acquire(rows := sides(50, 2)).order == fixed.acquire(rows).order
    ours, theirs = acqenv.evaluate(model, task), acqenv.evaluate(one, task)
    assert (ours["mean_rounds"], theirs["mean_rounds"]) == (2, 1) and ours["log_loss"] < theirs["log_loss"]


@pytest.mark.slow
def test_as_many_rounds_as_tests_are_no_cap(task):
    capped, free = (agents.train(task, budget=3, rounds=cap, **QUIET).acquire(sides(200, 2)) for cap in (6, None))
    assert capped.order == free.order and capped.predictions.tolist() == free.predictions.tolist()


@pytest.mark.parametrize("n", [500, pytest.param(5000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("agent", ["auto", "lookahead", "static", "protocol"])
@pytest.mark.parametrize(
    "terms", [{"budget": 2, "rounds": 1}, {"budget": 3, "rounds": 2}, {"cost_weight": 0.01, "rounds": 1}], ids=str
)
def test_no_round_orders_both_copies_of_a_test(n, agent, terms):
    task = acqenv.Task.from_frame(copies(n), "state", prices=dict.fromkeys(["a", "copy", "b", "c"], 1) | {"age": 0})
    model = agents.train(task, agent, **terms, **QUIET)
    for row in copies(40).to_dict("records"):
        case = model.start({"age": row["age"]})
        while requests := case.next_round():
            assert not {"a", "copy"} <= {request.test for request in requests}
            case.tell({request.test: row[request.test] for request in requests})
        assert case.rounds <= terms["rounds"]


@pytest.mark.slow
def test_the_dearer_the_waiting_the_less_of_it(task):
    cheap, dear = (
        acqenv.evaluate(agents.train(task, cost_weight=0.02, wait_price=price, **QUIET), task) for price in (0.01, 8)
    )
    assert dear["mean_wait"] <= 1.05 < 1.5 < cheap["mean_wait"] and dear["accuracy"] > 0.85


@pytest.mark.parametrize(
    "agent",
    ["protocol", "composite", "random", *(pytest.param(one, marks=pytest.mark.slow) for one in ("odin", "dime"))],
)
def test_every_kind_of_agent_keeps_the_cap_live_in_a_batch_and_when_saved(task, agent, tmp_path):
    how = {"settings": QUICK} if agent == "odin" else {} if agent == "protocol" else {"predictor": "linear"}
    agents.train(task, agent, budget=4, rounds=2, **how, **QUIET).save(tmp_path)
    model, rows = agents.load(tmp_path), sides(30, 2)
    trace, live = model.acquire(rows), model.acquire(rows, sources={"site": lambda row: row["site"]})
    assert trace.rounds.max() <= 2 and trace.spent.max() <= 4 and live.rounds.max() <= 2
    if agent != "random":
        assert (trace.order, trace.rounds.tolist()) == (live.order, live.rounds.tolist())
        assert acqenv.evaluate(model, task)["accuracy"] > 0.75


def test_a_model_without_rounds_takes_its_favourites_in_turn(task):
    free = agents.train(task, "random", budget=4, allow_stop=False, predictor="histograms", **QUIET)
    scores = [acqenv.evaluate(free, task, split="val", rounds=cap) for cap in (1, 2, 4)]
    assert [(one["mean_rounds"], one["mean_spent"]) for one in scores] == [(1, 4), (2, 4), (4, 4)]


def test_a_live_round_takes_its_results_in_any_order_and_resumes_at_every_point(model):
    rows = sides(12, 3)
    for row, order in zip(rows.to_dict("records"), model.acquire(rows).order, strict=True):
        case = model.start()
        while requests := case.next_round():
            assert case.next() == requests[0] and case.spent == len(case.order)
            again = model.resume(case.to_json())
            assert (again.next_round(), again.rounds, again.probabilities) == (
                requests,
                case.rounds,
                case.probabilities,
            )
            case.tell({requests[-1].test: row[requests[-1].test]})
        assert sorted(case.order) == sorted(order) and (case.rounds, case.waited) == (2, 2)


def test_a_test_with_no_delay_may_come_while_a_round_is_put_together():
    prices = dict.fromkeys(TESTS, 1) | {"site": {"price": 1, "delay": 0}}
    model = scripted_model(
        acqenv.Task.from_frame(sides(200), "state", prices=prices), ["left 1", "site", "left 2"], rounds=1
    )
    case, asked, row = model.start(), [], sides(1).iloc[0]
    while requests := case.next_round():
        assert model.resume(case.to_json()).next_round() == requests
        asked.append([request.test for request in requests])
        case.tell({requests[0].test: row[requests[0].test]})
        assert model.resume(case.to_json()).order == case.order
    assert asked == [["site"], ["left 1", "left 2"], ["left 2"]] and case.rounds == 1


def test_a_refusal_is_free_and_a_round_of_refusals_does_not_count(model):
    case = model.start()
    for request in (first := case.next_round()):
        with pytest.raises(ValueError, match="was not asked for"):
            case.tell({next(name for name in TESTS if name not in [one.test for one in first]): 1})
        case.skip(request.test)
    assert (case.spent, case.rounds) == (0, 0) and not {*case.next_round()} & {*first}
    assert model.resume(case.to_json()).next_round() == case.next_round()


def test_a_work_list_orders_a_round_a_day(model):
    rows = sides(40, 3).drop(columns="state")
    sheet, trace = rows.astype(object).where(rows.isna(), None).assign(id=range(40)), model.acquire(rows)
    for day in range(4):  # on the first day only one result comes back
        orders = model.predict_table(sheet, id="id", next_test=True)
        for place, tests in orders["next_test"].dropna().str.split("; ").items():
            assert orders.at[place, "next_price"] == len(tests)
            sheet.loc[place, tests[: None if day else 1]] = rows.loc[place, tests[: None if day else 1]]
    assert orders["next_test"].isna().all() and orders["prediction"].tolist() == trace.predictions.tolist()
    assert (orders["rounds"].tolist(), orders["spent"].tolist()) == (trace.rounds.tolist(), trace.spent.tolist())


def test_the_server_gives_the_whole_round(model):
    client, row, known = TestClient(agents.create_app(model)), sides(1, 3).iloc[0].to_dict(), {}
    for n_rounds in range(2):
        reply = client.post("/step", json={"known": known, "done": [{"test": name} for name in known]}).json()
        assert (
            reply["rounds"] == n_rounds and reply["round"][0] == reply["request"] and reply["paid"] == [1] * len(known)
        )
        known |= {one["test"]: row[one["test"]] for one in reply["round"][::-1]}
    assert client.post("/step", json={"known": known}).json()["round"] == []


@pytest.mark.slow
def test_the_wards_job_by_commands(command):
    sides(400).to_csv("ward.csv", index=False), sides(100, 1).to_csv("new.csv", index=False)
    Path("prices.csv").write_text("feature;price;delay\nsite;1;0\n" + "".join(f"{one};1;0,5 h\n" for one in TESTS[1:]))
    scores = command("train ward.csv --target state --prices prices.csv --budget 3 --rounds 1 --cv 0 --out m --json")
    assert (scores["mean_rounds"], scores["mean_wait"]) == (1, 0.5) and "waits for results" in Path(
        "m/report.html"
    ).read_text()
    assert len(command("ask m --known site=right --json")["round"]) >= 2
    assert "rounds" in command("evaluate m --data new.csv --rounds 2")


@pytest.mark.slow
def test_the_benchmark_caps_every_agent(task, tmp_path):
    found = benchmarks.benchmark(
        [task],
        ["static", "composite"],
        out=tmp_path,
        seeds=1,
        budgets=[3],
        rounds=2,
        predictor="linear",
        n_jobs=1,
        progress=False,
    )
    assert set(found.results["trade"]) == {"budget 3, rounds 2"} and found.results["mean_rounds"].tolist() == [1, 1]


@pytest.mark.slow
def test_on_cube_two_rounds_come_near_to_none(cube):
    assert acqenv.evaluate(agents.train(cube, budget=5, rounds=2, **QUIET), cube)["accuracy"] > 0.92


@pytest.mark.slow
@pytest.mark.parametrize("terms", [{"rounds": 2}, {"answers": True}], ids=str)
def test_stock_ppo_learns(task, terms):
    from stable_baselines3 import PPO

    how = {"budget": 3, "predictor": "histograms", **terms}
    venv = agents.make_vec_env(task, 128, seed=0, transitions="data", **how)
    ppo = PPO(
        "MlpPolicy", venv, 3e-3, n_steps=16, batch_size=512, n_epochs=4, gamma=1.0, ent_coef=0.01, seed=0, device="cpu"
    )
    assert acqenv.evaluate(ppo.learn(120_000), task, **how)["accuracy"] > 0.78
