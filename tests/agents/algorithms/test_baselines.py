"""What every agent must do, and then what sets each baseline apart."""

import warnings

import numpy as np
import pandas as pd
import pytest

import acqenv
import agents
from acqenv.episode.prediction import predict_adding
from acqenv.models.cube_posterior import CubePosterior
from acqenv.problem.terms import Terms
from acqenv.scoring.validation import Holdout
from tests.helpers import Counting, barely_trained, clinic_frame, clinic_task, cube_posterior, line_task

PREDICTOR = {"network": {"max_steps": 250}}
GAINS = {**PREDICTOR, "n_rounds": 80, "n_envs": 128, "hidden": (64,), "n_checks": 4}
QUICK = {
    "random": PREDICTOR,
    "static": {**PREDICTOR, "tuning_steps": 50},
    "composite": {**PREDICTOR, "tuning_steps": 50},
    "eddi": {**PREDICTOR, "vae": {"max_steps": 300}, "n_samples": 20},
    **{name: {**GAINS, "n_rounds": 250, "n_envs": 64} for name in ("dime", "gdfs", "cae")},
    "sefa": {"max_steps": 200},
    "aaco": {**PREDICTOR, "n_neighbours": (50,)},
    "dqn": {**GAINS, "n_rounds": 120, "n_minibatches": 2},
}
LEARNERS = [name for name in QUICK if name != "random"]


def train(task, agent, settings=None, **arguments):
    return agents.train(task, agent, settings={**QUICK[agent], **(settings or {})}, progress=False, **arguments)


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(name, marks=[pytest.mark.slow] * (name not in ("static", "dime", "dqn"))) for name in LEARNERS
    ],
)
def model(request, clinic):
    return train(clinic, request.param, cost_weight=0.03)


def test_it_buys_the_planted_test_and_stops(model, clinic):
    scores = acqenv.evaluate(model, clinic)
    assert scores["accuracy"] > 0.95 and scores["illegal_rate"] == 0
    assert 7.27 <= scores["mean_spent"] + 1e-9 < 9.5  # the marker with its fee, and hardly anything else


def test_a_saved_model_gives_the_same_answers_live_and_in_a_batch(model, tmp_path):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.save(tmp_path)
    assert any("holds training rows" in str(one.message) for one in caught) == (model.details["agent"] == "aaco")
    loaded, frame = agents.load(tmp_path), clinic_frame(15, seed=9).drop(columns="state")
    trace, live = model.acquire(frame), loaded.acquire(frame, sources={"marker": lambda row: row["marker"]})
    assert loaded.acquire(frame).order == live.order == trace.order
    np.testing.assert_allclose(live.probabilities, trace.probabilities, atol=1e-5)


def test_a_refused_test_is_not_asked_again(model):
    case = model.start({"age": 50})
    while case.next() is not None:
        case.skip()
    assert len(set(case.order)) == len(case.order) >= 1 and case.spent == 0


@pytest.mark.parametrize("agent", [name for name in LEARNERS if name != "sefa"])
@pytest.mark.slow
def test_regression_within_a_budget_that_the_best_test_just_fits(agent):
    task = line_task(prices={"a": 3, "b": 1, "c": 1})
    scores = acqenv.evaluate(train(task, agent, budget=3), task)
    assert scores["mae"] < 2 and scores["mean_spent"] == 3


@barely_trained
@pytest.mark.parametrize("agent", QUICK)
@pytest.mark.parametrize(
    "rules", [{"budget": (0, 12), "missing": "refund"}, {"budget": 9, "allow_stop": False, "missing": "unavailable"}]
)
def test_other_rules_and_the_users_own_predictor(agent, rules):
    task, tiny = clinic_task(class_weight="balanced"), {"n_rounds": 6, "vae": {"max_steps": 5}, "max_steps": 5}
    predictor = Counting(task)
    model = train(task, agent, {k: v for k, v in tiny.items() if k in QUICK[agent]}, predictor=predictor, **rules)
    assert model.predictor is predictor and acqenv.evaluate(model, task)["illegal_rate"] == 0
    spent = model.replay(task.test.values).state.spent
    assert spent.max() <= np.max(rules["budget"]) and (model.allow_stop or spent.min() >= 1)


@barely_trained
@pytest.mark.parametrize("agent", ["static", "dime", "gdfs", "cae", "dqn"])
def test_the_same_seed_gives_the_same_model(agent, clinic):
    tiny = {"network": {"max_steps": 10}} | ({} if agent == "static" else {"n_rounds": 5})
    first, second = (acqenv.evaluate(train(clinic, agent, tiny, seed=3), clinic) for _ in range(2))
    assert first == second


def test_random_spreads_its_purchases_and_repeats_them(cube, tmp_path):
    model = agents.train(cube, "random", budget=4, predictor=acqenv.default_predictor(cube), progress=False)
    bought = model.replay(cube.test.values).state.attempted
    np.testing.assert_allclose(bought.mean(axis=0), 0.2, atol=0.02)
    model.save(tmp_path)
    assert (agents.load(tmp_path).replay(cube.test.values).state.attempted == bought).all()


def test_static_is_not_lured_into_spending_its_budget_on_a_cheap_test():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=900)
    frame = pd.DataFrame({"cheap": rng.normal(y), "good": rng.normal(3.5 * y), "y": y})
    task = acqenv.Task.from_frame(frame, "y", prices={"cheap": 1, "good": 10})
    assert [train(task, "static", budget=cap).start().next().test for cap in (10, 11)] == ["good", "cheap"]


def two_tests(prices, gaps=0.0):
    """`a` all but settles the class and `b` helps. `junk` is noise."""
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=900)
    a = np.where(rng.random(900) < gaps, np.nan, rng.normal(4 * y))
    frame = pd.DataFrame({"a": a, "junk": rng.normal(size=900), "b": rng.normal(1.5 * y), "y": y})
    return acqenv.Task.from_frame(frame, "y", prices=dict(zip(("a", "junk", "b"), prices, strict=True)))


@pytest.mark.parametrize("agent", ["static", "composite"])
def test_a_fixed_order_replaces_a_test_that_cannot_be_had_only_where_that_pays(agent):
    dear = train(two_tests((1, 100, 100), gaps=0.4), agent, cost_weight=0.02, missing="unavailable")
    assert dear.start().next().test == "a" and dear.start(unavailable="a").next() is None
    case = train(two_tests((1, 1, 1), gaps=0.4), agent, budget=1, missing="refund").start()
    case.skip()
    assert (case.order, case.next().test) == (["a"], "b")


@pytest.mark.slow
def test_static_finds_the_set_that_suits_a_goal():
    assert train(two_tests((10, 1, 0.2)), "static", budget=10, tolerance=0.05).start().next().test == "a"
    assert train(two_tests((5.5, 9, 5)), "static", mean_spend=5).start().next().test == "b"


def test_a_numpy_label_can_be_saved(tmp_path):
    train(two_tests((1, 1, 1)), "composite", {"normal": np.int64(0)}).save(tmp_path)
    assert agents.load(tmp_path).details["settings"]["normal"] == 0


@pytest.mark.slow
def test_eddi_by_the_predictors_output(clinic):
    model = train(clinic, "eddi", {"criterion": "output"}, budget=7.5)
    assert model.start({"age": 40}).next().test == "marker"


def test_predicting_for_many_sets_at_once_equals_one_at_a_time(clinic, clinic_model):
    class Plain:
        predict = staticmethod(clinic_model.predictor.predict)

    rng, rows = np.random.default_rng(0), clinic.train[:300]
    arguments = (clinic.target, rows.values, rows.present & (rng.random((300, 6)) < 0.3), rng.random((9, 6)) < 0.4)
    fast, slow = (predict_adding(predictor, *arguments) for predictor in (clinic_model.predictor, Plain))
    np.testing.assert_allclose(fast, slow, atol=1e-5)


def test_the_best_length_by_hand():
    """Each feature raises p(class 0) by 0.1 from 0.4. With nine rows in ten of class 0, the third gains 0.110."""
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 5))).assign(y=[0] * 180 + [1] * 20)
    task = acqenv.Task.from_frame(frame, "y", keep=True)
    lengths = [
        Holdout(task, Terms(cost_weight=weight)).best_prefix(range(5), Counting(task))[0] for weight in (0.109, 0.111)
    ]
    assert lengths == [3, 2]


def test_an_argument_that_an_agent_cannot_use_is_refused(clinic):
    with pytest.raises(ValueError, match=r"'static' has no use for a reward.*'odin'"):
        agents.train(clinic, "static", reward="order")
    with pytest.raises(ValueError, match="only for the built-in task Cube"):
        agents.train(clinic_task(name="Cube"), "bayes")


def test_the_true_posterior(cube):
    values, observed = cube.test.values[:200], np.random.default_rng(0).random((200, 20)) < 0.4
    found = CubePosterior.of(cube).predict(values, observed)
    np.testing.assert_allclose(found, cube_posterior(cube, values, observed), atol=1e-6)


@pytest.mark.slow
def test_bayes_reaches_the_known_limit(tmp_path):
    task = acqenv.load_task("Cube", n_test=100_000)
    agents.train(task, "bayes", budget=(1, 5), progress=False).save(tmp_path)
    model = agents.load(tmp_path)
    found = [acqenv.evaluate(model, task, budget=budget)["accuracy"] for budget in range(1, 6)]
    np.testing.assert_allclose(found, [0.332, 0.633, 0.852, 0.927, 0.952], atol=0.005)
    free = acqenv.evaluate(agents.train(task, "bayes", progress=False), task)
    np.testing.assert_allclose([free["accuracy"], free["mean_return"]], [0.966, -0.321], atol=0.005)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("agent", "least"),
    {"dime": 0.91, "gdfs": 0.9, "eddi": 0.89, "dqn": 0.89, "aaco": 0.88, "static": 0.86, "composite": 0.85}.items(),
)
def test_default_settings_on_cube_with_five_features(agent, least):
    task = acqenv.load_task("Cube", n_test=3000)
    assert acqenv.evaluate(agents.train(task, agent, budget=5, progress=False), task)["accuracy"] >= least
