"""The learner at its defaults, on the few hundred rows that most users have."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import acqenv
import agents
from acqenv.problem.folds import folds_of
from agents.algorithms.auto import AutoSettings
from generative import Rows
from tests.helpers import run_python

EFFECTS = np.array([1.5, 1.0, 0.7, 0, 0, 0, 0, 0])


def study(n, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, len(EFFECTS)))
    return pd.DataFrame(x).add_prefix("x").assign(y=rng.random(n) < expit(x @ EFFECTS))


def task_of(frame, **options):
    return acqenv.Task.from_frame(frame, "y", test=study(2000, 99), keep=True, **options)


@pytest.fixture(scope="module")
def task():
    return task_of(study(250))


@pytest.fixture(scope="module")
def model(task):
    return agents.train(task, budget=3, progress=False)


def test_it_finds_the_planted_tests_and_comes_near_the_true_model(model, task):
    new = study(2000, 99)
    truth = -np.log(expit(np.where(new["y"], 1, -1) * (new.iloc[:, :-1] @ EFFECTS))).mean()
    assert sorted(model.acquire(new[:1]).order[0]) == ["x0", "x1", "x2"]
    assert acqenv.evaluate(model, task)["log_loss"] < truth + 0.03


def test_another_seed_and_split_give_nearly_the_same_answers(model):
    other, new = agents.train(task_of(study(250), seed=1), budget=3, seed=1, progress=False), study(2000, 99)
    assert (model.acquire(new).predictions == other.acquire(new).predictions).mean() > 0.95


def test_it_learns_from_the_validation_rows_and_not_from_the_test_rows():
    rng = np.random.default_rng(0)
    noise = study(60).assign(y=rng.random(60) < 0.5)
    task = acqenv.Task.from_frame(noise, "y", val=study(400, 1), test=study(2000, 99), keep=True)
    blind = dataclasses.replace(task, test=Rows(np.full((5, 8), np.nan), np.zeros(5, int)))
    assert acqenv.evaluate(agents.train(blind, budget=3, progress=False), task)["accuracy"] > 0.74


def test_a_fixed_set_serves_any_later_budget_cost_weight_and_prices(model, task, tmp_path):
    model.save(tmp_path)
    loaded = agents.load(tmp_path)
    assert loaded.details["chosen"] == "static"
    assert [acqenv.evaluate(loaded, task, budget=cap)["mean_spent"] for cap in (1, 5)] == [1, 5]
    spent = [acqenv.evaluate(loaded, task, cost_weight=weight)["mean_spent"] for weight in (0.01, 0.05, 1)]
    assert 3 > spent[0] > spent[1] > spent[2] == 0
    dearer = loaded.with_prices({f"x{k}": 50 if k == 0 else 1 for k in range(8)})
    assert dearer.start(budget=60, cost_weight=0.02).next().test == "x1"


def test_a_mean_spend_stops_early_on_clear_cases(task):
    state, predictions, _ = agents.train(task, mean_spend=2.5, progress=False).replay(task.test.values)
    is_clear = np.abs(predictions[:, 1] - 0.5) > 0.35
    assert 2.2 < state.spent.mean() < 2.7 and state.spent[is_clear].mean() < state.spent[~is_clear].mean()


def test_a_guarantee_costs_a_small_table_no_rows(task):
    model = agents.train(task, budget=3, positive=True, sensitivity=0.9, progress=False)
    assert model.guarantee.n_rows == study(250)["y"].sum() and "from 250 rows" in model.details["summary"][0]
    assert acqenv.evaluate(model, task)["sensitivity"] > 0.9


def test_folds_keep_groups_together_and_by_time_only_look_back():
    frame = study(300).assign(x7=np.arange(300) // 6, key=np.arange(300) // 6)
    grouped = folds_of(task := acqenv.Task.from_frame(frame, "y", group="key", keep="x7"), 5)
    assert sum(len(fold.val) for fold in grouped) == len(task.train) + len(task.val)
    assert not any(np.isin(fold.val.values[:, 7], fold.train.values[:, 7]).any() for fold in grouped)
    timed = folds_of(acqenv.Task.from_frame(frame, "y", time="key", keep="x7"), 5)
    assert len(timed) == 5 and all(fold.train.values[:, 7].max() < fold.val.values[:, 7].min() for fold in timed)


@pytest.mark.slow
def test_few_rows_are_learned_without_torch():
    code = "import sys, agents; from tests.agents.algorithms.test_few_rows import study, task_of;"
    code += "agents.train(task_of(study(60)), budget=2, progress=False); print('torch' in sys.modules)"
    assert run_python(code) == "False"


def test_auto_has_few_settings():
    assert pd.json_normalize(dataclasses.asdict(AutoSettings())).shape[1] <= 30
