"""lookahead, auto, and settling for a mean spend or a tolerance."""

import json
import math
import re

import numpy as np
import pandas as pd
import pytest

import acqenv
import agents
from acqenv.models.selection import Candidates
from acqenv_cli import main
from benchmarks import render_report
from generative.settings import NetworkSettings
from tests.helpers import QUICK_MODELS, Counting, barely_trained, line_task
from tools.measure.puzzles import PUZZLES

PLAN = {"n_rounds": 100, "n_envs": 192, "hidden": (64, 64)}
QUICK, AUTO = PLAN | QUICK_MODELS, {"lookahead": PLAN, "tuning_steps": 25, **QUICK_MODELS}


def train(task, agent="lookahead", **arguments):
    settings = {"lookahead": QUICK, "auto": AUTO, "static": QUICK_MODELS}[agent]
    return agents.train(task, agent, settings=settings, progress=False, **arguments)


@pytest.fixture(scope="module")
def ladder():
    """Four independent readings of the class, at prices 1, 2, 4 and 8."""
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=4000)
    frame = pd.DataFrame(rng.normal(1.5 * y[:, None], size=(4000, 4)), columns=list("abcd")).assign(y=y)
    return acqenv.Task.from_frame(frame, "y", prices=dict(zip("abcd", (1, 2, 4, 8), strict=True)))


@pytest.fixture(scope="module")
def model(ladder):
    return train(ladder, predictor="mixture")


@pytest.fixture(scope="module")
def switch():
    """The switch says nothing alone, and which of two bits is the class. A decoy is right 8 times in 10."""
    rng = np.random.default_rng(0)
    which, a, b = rng.integers(2, size=(3, 2000))
    y = np.where(which, a, b)
    frame = pd.DataFrame({"decoy": np.where(rng.random(2000) < 0.8, y, 1 - y), "which": which, "a": a, "b": b, "y": y})
    return acqenv.Task.from_frame(frame, "y")


def test_one_model_spends_less_as_the_cost_weight_rises(model, ladder):
    scores = [acqenv.evaluate(model, ladder, cost_weight=weight) for weight in (0.001, 0.02, 0.1, 0.45)]
    spent = [one["mean_spent"] for one in scores]
    assert spent == sorted(spent, reverse=True) and spent[0] > 11 and spent[-1] < 0.5
    assert scores[0]["accuracy"] > 0.91  # all four give 0.933


def test_one_model_serves_each_budget_without_a_warning(model, ladder):
    found = [acqenv.evaluate(model, ladder, budget=budget, cost_weight=0)["accuracy"] for budget in (1, 3, 7)]
    np.testing.assert_allclose(found, [0.773, 0.856, 0.903], atol=0.035)  # Phi(0.75 * sqrt(k))
    assert model.start(budget=1).next().test == "a"


def test_a_case_keeps_its_cost_weight_through_saving_and_resuming(model, tmp_path):
    model.save(tmp_path)
    loaded, frame = (
        agents.load(tmp_path),
        pd.DataFrame(np.random.default_rng(0).normal(size=(30, 4)), columns=list("abcd")),
    )
    assert loaded.acquire(frame, cost_weight=0.1).order == model.acquire(frame, cost_weight=0.1).order
    assert loaded.resume(model.start(cost_weight=0.45).to_json()).next() is None and loaded.start().next() is not None
    with pytest.warns(UserWarning, match="trained with cost weights of 0 and from"):
        model.start(cost_weight=50)


def test_its_bare_policy_follows_the_cost_weight_too(model, ladder):
    assert acqenv.evaluate(model.policy, ladder, cost_weight=0.45, predictor=model.predictor)["mean_spent"] < 0.5
    assert agents.Acquirer.from_policy(ladder, model.policy, model.predictor, cost_weight=0.45).start().next() is None


@pytest.mark.slow
def test_the_report_draws_the_whole_curve(model, ladder):
    assert "thriftier or more lavish" in render_report(model, ladder)


def test_another_agent_refuses_a_new_cost_weight(clinic_model):
    with pytest.raises(ValueError, match="Train it again: a new model of auto or lookahead"):
        clinic_model.start(cost_weight=1)


@pytest.mark.slow
def test_it_buys_a_test_that_is_useless_alone_and_auto_keeps_it(switch, tmp_path):
    train(switch, "auto", budget=2).save(tmp_path)
    model = agents.load(tmp_path)
    assert (model.details["agent"], model.details["chosen"], model.start().next().test) == (
        "auto",
        "lookahead",
        "which",
    )
    assert acqenv.evaluate(model, switch)["accuracy"] == 1


def test_auto_keeps_static_where_adapting_gains_nothing(tmp_path):
    task = line_task()
    train(task, "auto", budget=1).save(tmp_path)
    model = agents.load(tmp_path)
    assert "Kept static" in model.details["summary"][1] and acqenv.evaluate(model, task)["mae"] < 1.5


def test_fees_panels_and_failed_tests(clinic):
    scores = acqenv.evaluate(train(clinic, cost_weight=0.03, missing="refund"), clinic)
    assert scores["accuracy"] > 0.95 and 7.27 <= scores["mean_spent"] + 1e-9 < 9.5


@barely_trained
def test_the_users_own_predictor_and_no_stop(clinic):
    tiny, predictor = {**QUICK, "n_rounds": 5}, Counting(clinic)
    model = agents.train(clinic, "lookahead", 6, allow_stop=False, predictor=predictor, settings=tiny, progress=False)
    assert model.predictor is predictor and 1 <= model.replay(clinic.test.values).state.spent.min() <= 6


@pytest.mark.parametrize(("agent", "least"), [("lookahead", 4.6), ("static", 3), ("auto", 4.6)])
@pytest.mark.slow
def test_a_mean_spend_is_met_closely(ladder, agent, least):
    model = train(ladder, agent, mean_spend=5, predictor="mixture")
    assert least <= model.replay(np.concatenate([ladder.train.values, ladder.val.values])).state.spent.mean() <= 5


@pytest.mark.slow
def test_a_tolerance_gives_nearly_full_accuracy_for_less(ladder):
    model = train(ladder, tolerance=0.01, predictor="mixture")
    reached, everything = map(float, re.findall(r"0\.\d+", model.details["summary"][-1].partition("held-out")[2]))
    assert reached >= everything - 0.01 - 1e-4 and acqenv.evaluate(model, ladder)["mean_spent"] < 10
    with pytest.raises(ValueError, match="The nearest that can be met is tolerance=") as caught:
        train(ladder, "static", budget=1, tolerance=0.01, predictor="mixture")
    nearest = float(str(caught.value).split("tolerance=")[2].split(". ")[0])
    assert train(ladder, "static", budget=1, tolerance=nearest, predictor="mixture").start().next() is not None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"agent": "odin", "mean_spend": 3}, "'static', 'lookahead', 'auto'"),
        ({"agent": "auto", "mean_spend": 3, "tolerance": 0.1}, "not both"),
        ({"agent": "auto", "mean_spend": 3, "cost_weight": 0.1}, "rule out cost_weight"),
        ({"agent": "auto", "mean_spend": -1}, "mean_spend"),
    ],
)
def test_a_wrong_goal_is_explained(clinic, arguments, message):
    with pytest.raises(ValueError, match=message):
        agents.train(clinic, **{"agent": "odin", **arguments})


@pytest.mark.slow
def test_the_command_defaults_to_auto_on_a_file_and_says_what_it_chose(tmp_path, capsys):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(300, 3)), columns=list("abc"))
    frame.assign(y=frame["a"] + rng.normal(size=300) > 0).to_csv(tmp_path / "table.csv", index=False)
    flags = f"--target y --mean-spend 1 --out {tmp_path / 'run'} --json --threads 2"
    assert main(["train", str(tmp_path / "table.csv"), *flags.split()]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert (printed["agent"], printed["mean_spent"]) == ("auto", pytest.approx(0.9, abs=0.15))
    assert printed["summary"][1].startswith(f"Kept {printed['chosen']}: ")


@pytest.mark.slow
def test_the_predictor_is_chosen_by_the_data():
    short, cube = NetworkSettings(max_steps=300), acqenv.load_task("Cube", n_train=1500, n_val=500, n_test=1)
    assert Candidates(cube, [short]).selection.best_that(acqenv.Predictor) == "mixture"
    x = np.random.default_rng(0).uniform(-2, 2, size=(3000, 2))
    cone = acqenv.Task.from_frame(pd.DataFrame(x).assign(y=np.abs(x).sum(axis=1)), "y")
    assert Candidates(cone, [short]).selection.best_that(acqenv.Predictor) == "network"


@barely_trained
def test_a_family_is_chosen_by_its_name_alone(clinic):
    tiny = {"n_rounds": 4, "predictor": {"max_steps": 20}}
    with pytest.raises(ValueError, match="predictor_family"):
        agents.train(clinic, "dime", settings=tiny, progress=False)
    model = agents.train(clinic, "dime", settings={**tiny, "predictor_family": "pointnet"}, progress=False)
    assert (model.predictor.name, model.predictor.settings.max_steps) == ("pointnet", 20)


@pytest.mark.slow
def test_default_settings_on_cube(cube):
    model = agents.train(cube, "lookahead", (1, 10), progress=False)
    found = [acqenv.evaluate(model, cube, budget=budget)["accuracy"] for budget in (3, 4, 5)]
    assert (np.array(found) > [0.83, 0.905, 0.935]).all(), found
    assert acqenv.evaluate(model, cube, budget=math.inf, cost_weight=0.05)["mean_return"] > -0.38


@pytest.mark.slow
@pytest.mark.parametrize("name", ["Indicator", "parity of 3 in 30", "product of 2 numbers"])
def test_default_settings_where_greedy_choice_fails(name):
    make, budget = PUZZLES[name]
    task = make()
    assert acqenv.evaluate(agents.train(task, "lookahead", budget, progress=False), task)["accuracy"] > 0.95
