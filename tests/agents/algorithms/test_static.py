"""static with interactions of tests, the shortlist on a wide table, and threads."""

from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import acqenv
import agents
from tests.helpers import QUICK_MODELS, run_python

SHORT = {"n_rounds": 30, "n_envs": 96, "hidden": (32,)}
AUTO = {**QUICK_MODELS, "lookahead": SHORT}


@pytest.fixture(scope="module")
def pair():
    """The class is whether a equals b. A decoy is right 8 times in 10."""
    rng = np.random.default_rng(0)
    a, b, noise = rng.integers(2, size=(3, 1500))
    decoy = np.where(rng.random(1500) < 0.8, a ^ b, 1 - (a ^ b))
    return acqenv.Task.from_frame(pd.DataFrame({"decoy": decoy, "noise": noise, "a": a, "b": b, "y": a ^ b}), "y")


@pytest.mark.parametrize("missing", ["charge", "refund"])
def test_each_budget_gets_its_own_best_set(pair, missing, tmp_path):
    agents.train(pair, "static", (1, 3), missing=missing, settings=QUICK_MODELS, progress=False).save(tmp_path)
    model = agents.load(tmp_path)
    bought = [sorted(model.replay(pair.test.values[:1], budget).state.order(0)) for budget in (1, 2)]
    assert bought == [[0], [2, 3]] and acqenv.evaluate(model, pair, budget=2)["accuracy"] == 1


def test_a_pair_is_bought_when_it_is_worth_its_price(pair):
    model = agents.train(pair, "static", cost_weight=0.1, settings=QUICK_MODELS, progress=False)
    assert sorted(model.replay(pair.test.values[:1]).state.order(0)) == [2, 3]


def test_a_sharp_pair_beats_two_smooth_tests_though_the_network_is_too_weak_to_see_it():
    rng = np.random.default_rng(0)
    x, heights = rng.random((4000, 4)), rng.normal(size=(7, 7))
    y = heights[(7 * x[:, 0]).astype(int), (7 * x[:, 1]).astype(int)] + 1.5 * (x[:, 2] + x[:, 3])
    task = acqenv.Task.from_frame(pd.DataFrame(x).assign(y=y), "y")
    settings = {
        "network": {"max_steps": 40},
        "histograms": {"n_bins": 2},
        "trees": {"max_rounds": 20},
        "tuning_steps": 0,
    }
    model = agents.train(task, "static", 2, settings=settings, progress=False)
    assert sorted(model.replay(task.test.values[:1]).state.order(0)) == [0, 1]


@pytest.fixture(scope="module")
def wide():
    """Of 40 columns, x7 and x31 tell the class and share a fee. x0 is known, and x1 and x2 are a panel."""
    rng = np.random.default_rng(0)
    y, frame = rng.integers(2, size=600), pd.DataFrame(rng.normal(size=(600, 40))).add_prefix("x")
    frame[["x7", "x31"]] += 2 * y[:, None]
    prices = dict.fromkeys(frame, 1) | {"x0": 0} | {name: {"price": 1, "test": "panel"} for name in ("x1", "x2")}
    prices |= {"x3": {"price": 90, "fee_group": "other", "fee": 1}}
    prices |= {name: {"price": 1, "fee_group": "lab", "fee": 0.5} for name in ("x7", "x31")}
    return acqenv.Task.from_frame(frame.assign(y=y), "y", prices=prices)


@pytest.mark.parametrize("agent", ["static", "lookahead"])
def test_a_shortlist_keeps_the_tests_that_tell_and_the_model_serves_the_whole_table(wide, agent, tmp_path):
    settings = {**QUICK_MODELS, "max_tests": 10, **(SHORT if agent == "lookahead" else {})}
    trained = agents.train(wide, agent, 2.5, settings=settings, progress=False)
    trained.save(tmp_path)
    model = agents.load(tmp_path)
    state, predictions, _ = model.replay(wide.test.values)
    assert state.observed[:, [0, 7, 31]].mean() > 0.9 and acqenv.evaluate(model, wide)["accuracy"] > 0.85
    np.testing.assert_array_equal(predictions, trained.replay(wide.test.values).predictions)
    assert any("10 most promising of the 38 tests" in sentence for sentence in model.details["summary"])
    if agent == "lookahead":
        assert acqenv.evaluate(model, wide, cost_weight=5)["mean_spent"] == 0


@pytest.mark.parametrize(
    ("agent", "settings"),
    [
        ("aaco", {"network": {"max_steps": 100}, "n_neighbours": (50,), "n_sets": 5}),
        ("eddi", {"network": {"max_steps": 100}, "vae": {"max_steps": 100}, "criterion": "output", "n_samples": 10}),
        ("sefa", {"max_steps": 100, "n_samples": 10, "n_training_samples": 4}),
    ],
)
def test_a_baseline_that_searches_at_every_step_has_the_shortlist_too(wide, agent, settings, tmp_path):
    trained = agents.train(wide, agent, 2.5, settings={**settings, "max_tests": 10}, progress=False)
    with pytest.warns(UserWarning, match="holds training rows") if agent == "aaco" else nullcontext():
        trained.save(tmp_path)
    bought = trained.replay(wide.test.values).state.observed
    assert bought[:, [7, 31]].any(axis=1).mean() > 0.9 and "10 most promising" in trained.details["summary"][0]
    of_whole_rows = SimpleNamespace(predict=trained.predictor.predict)
    for model in (agents.load(tmp_path), agents.load(tmp_path, predictor=of_whole_rows)):
        assert (model.replay(wide.test.values).state.observed == bought).mean() > 0.999


def test_the_model_is_the_same_on_any_number_of_threads_and_serves_without_torch(clinic, tmp_path):
    for n in (1, 3):
        agents.train(clinic, "auto", (5, 30), settings=AUTO, n_threads=n, progress=False).save(tmp_path / str(n))
    assert (tmp_path / "1/manifest.json").read_text() == (tmp_path / "3/manifest.json").read_text()
    code = """
import sys, agents
case = agents.load(sys.argv[1]).start({"age": 50})
print(case.next().test, case.prediction in ("ill", "well"), {"torch", "sklearn"} & set(sys.modules))
"""
    assert run_python(code, tmp_path / "1") == "marker True set()"


def test_a_wrong_number_of_threads_is_refused(clinic):
    with pytest.raises(ValueError, match="n_threads"):
        agents.train(clinic, "static", n_threads=0)
