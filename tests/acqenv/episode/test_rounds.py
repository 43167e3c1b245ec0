"""Rounds and answers as actions, worked by hand and as properties."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given, settings
from hypothesis import strategies as st
from stable_baselines3.common.env_checker import check_env as check_for_sb3

import acqenv
from acqenv.episode.rules import Rules
from acqenv.problem.terms import Terms
from tests.agents.test_rules_hold import problems
from tests.helpers import (
    CLINIC_PRICES,
    ECG,
    MARKER,
    STOP,
    SUGAR,
    WARD,
    by_hand,
    clinic_frame,
    need_data,
    random_legal,
    survey_task,
)

TABULAR = "acqenv:FeatureAcquisition-Tabular-v1"
DELAYS = {"marker": 2, "sugar": 5, "pulse": 1, "ward": 0}


@pytest.fixture(scope="module")
def slow_clinic():
    entries = {name: own if isinstance(own, dict) else {"price": own} for name, own in CLINIC_PRICES.items()}
    prices = {name: own | {"delay": DELAYS.get(name)} for name, own in entries.items()}
    return acqenv.Task.from_frame(clinic_frame(), "state", prices=prices)


def played(task, actions, *, has_sugar=True, **arguments):
    """For each step: the features seen, the legal actions, the reward and whether it ended. Then the last info."""
    env, row = gym.make(TABULAR, **by_hand(task, **arguments)), np.argmax(task.train.present[:, 2] == has_sugar)
    env.reset(seed=0, options={"row": int(row)})
    steps = [env.step(action) for action in actions]
    seen = [int(task.layout.split(step[0]).observed.sum()) for step in steps]
    legal = [np.flatnonzero(step[4]["action_mask"]).tolist() for step in steps]
    return seen, legal, [step[1] for step in steps], [step[2] for step in steps], steps[-1][4]


def test_results_come_when_the_round_is_sent_and_waiting_is_paid_for_its_slowest(slow_clinic):
    actions = [MARKER, WARD, SUGAR, STOP, STOP]
    seen, _, rewards, ended, info = played(slow_clinic, actions, wait_price=3, cost_weight=0.1)
    assert seen == [1, 2, 2, 4, 4] and ended == [False] * 4 + [True]
    assert rewards[:4] == pytest.approx([-0.727, -0.1, -0.31, -1.5])
    assert (info["spent"], info["rounds"], info["waited"]) == (11.37, 1, 5)


def test_after_the_last_round_only_tests_with_no_delay_are_left(slow_clinic):
    _, legal, _, ended, info = played(slow_clinic, [MARKER, STOP, WARD], rounds=1)
    assert legal[1] == [WARD, STOP] and ended == [False, False, True] and info["rounds"] == 1
    with pytest.raises(ValueError, match="'ecg' needs a round, and none is left"):
        played(slow_clinic, [MARKER, STOP, ECG], rounds=1, illegal="raise")


def test_open_orders_count_against_the_budget_and_a_failure_is_refunded_when_it_shows(slow_clinic):
    how = {"rounds": 2, "budget": 9, "cost_weight": 1, "missing": "refund", "has_sugar": False}
    _, legal, rewards, *_ = played(slow_clinic, [SUGAR, STOP, MARKER], **how)
    assert legal[:2] == [[WARD, STOP], [MARKER, WARD, STOP]] and rewards == pytest.approx([-5.2, 5.2, -7.27])


def test_what_a_test_requires_must_have_come_back():
    task = survey_task()
    env, index = gym.make(TABULAR, **by_hand(task, rounds=3)), task.prices.index
    env.reset(options={"row": int(task.train.values[:, 4].argmax())})
    env.step(index["ultrasound"])
    assert not env.step(index["metabolic panel"])[4]["action_mask"][[index["biopsy"], index["glucose"]]].any()
    assert env.step(len(index))[4]["action_mask"][index["biopsy"]]


def test_without_stop_the_last_round_has_to_use_the_budget(slow_clinic):
    _, legal, *_ = played(slow_clinic, [MARKER, STOP, SUGAR], rounds=2, allow_stop=False)
    assert [STOP in one for one in legal] == [True, False, False]


@given(problems(), st.integers(1, 3), st.integers(0, 99))
def test_no_result_leaks_before_its_round_is_sent(problem, cap, seed):
    task, _, _, terms = problem
    rng, rows = np.random.default_rng(seed), task.train.values
    rules = Rules(task.schema, Terms(rounds=cap, missing=terms["missing"].replace("unavailable", "refund")))
    state = rules.start(rows, np.full(len(rows), task.prices.budget_range(terms["budget"]).start))
    while not state.done.all():
        actions = np.where(state.done, rules.stop, random_legal(state.legal, rng))
        sent = (state.ordered & ~rules.buys(actions)[:, None]) @ task.prices.reveals
        after, other = (rules.apply(state, actions, own) for own in (rows, np.where(sent, rows, rng.permutation(rows))))
        np.testing.assert_array_equal(rules.observe(after), rules.observe(other))
        assert (after.spent == other.spent).all() and (after.micro_left >= 0).all() and (after.n_rounds <= cap).all()
        state = after


@settings(max_examples=30)
@given(problems(), st.integers(0, 99))
def test_a_round_for_each_test_is_the_same_as_no_rounds(problem, seed):
    task, _, _, terms = problem
    rng, rows, plain = (
        np.random.default_rng(seed),
        task.train.values,
        Rules(task.schema, Terms(missing=terms["missing"])),
    )
    rules, caps = (
        plain.under(rounds=len(task.tests)),
        np.full(len(rows), task.prices.budget_range(terms["budget"]).start),
    )
    ours, theirs = rules.start(rows, caps), plain.start(rows, caps)
    while not theirs.done.all():
        actions = np.where(theirs.done, plain.stop, random_legal(theirs.legal, rng))
        theirs = plain.apply(theirs, actions, rows)
        ours = rules.apply(rules.apply(ours, actions, rows), np.full(len(rows), plain.stop), rows)
        for name in ("values", "position", "micro_spent", "fees_paid", "n_purchases", "legal", "done"):
            np.testing.assert_array_equal(getattr(ours, name), getattr(theirs, name), name)


@pytest.mark.parametrize("terms", [{"rounds": 2}, {"wait_price": 0.5}, {"answers": True}], ids=str)
def test_both_checkers_pass_and_the_vector_env_agrees(terms):
    env, rng = gym.make("acqenv:FeatureAcquisition-Cube-v0", budget=5, **terms), np.random.default_rng(0)
    check_env(env.unwrapped, skip_render_check=True), check_for_sb3(env)
    many = gym.make_vec("acqenv:FeatureAcquisition-Cube-v0", 1, budget=5, **terms)
    (_, info), ended = env.reset(seed=3), False
    many.reset(seed=[3])
    while not ended:
        observation, reward, ended, _, info = env.step(action := random_legal(info["action_mask"], rng))
        observations, rewards, *_, infos = many.step(np.array([action]))
        assert observations[0].tolist() == observation.tolist() and rewards[0] == pytest.approx(reward)
        assert infos["action_mask"][0].tolist() == info["action_mask"].tolist()
    assert acqenv.DictObservation(env).reset()[0]["action_mask"].shape == (env.action_space.n,)


def test_turneys_delays_count_only_when_asked():
    need_data("Heart")
    task = acqenv.load_task("Heart")
    assert [test.name for test, delay in zip(task.tests, task.prices.delays, strict=True) if not delay] == [
        "age",
        "sex",
        "cp",
        "trestbps",
    ]
    assert gym.make("acqenv:FeatureAcquisition-Heart-v1").observation_space.shape == (task.layout.size,)


@pytest.mark.parametrize(("answer", "costs", "reward"), [(0, None, 0), (1, None, -1), (1, {"ill": 90, "well": 7}, -90)])
def test_an_answer_is_an_action_also_once_the_budget_is_spent(answer, costs, reward):
    task = acqenv.Task.from_frame(clinic_frame(), "state", prices=CLINIC_PRICES, error_costs=costs)
    env = gym.make(TABULAR, **by_hand(task, answers=True, budget=1, cost_weight=0.5))
    env.reset(options={"row": int(task.train.targets.argmin())})  # one that is ill
    _, paid, ended, _, info = env.step(WARD)
    assert (paid, ended, info["action_mask"].tolist()) == (-0.5, False, [0, 0, 0, 0, 1, 1])
    _, paid, ended, _, info = env.step(STOP + answer)
    assert (paid, ended, info["prediction"]) == (reward, True, answer)


def test_evaluate_scores_a_policys_own_answers(clinic):
    class Reader:
        action_space = gym.spaces.Discrete(STOP + 2)

        def predict(self, observation, action_masks):
            is_well = clinic.layout.split(observation).values[:, 1] < 0.2
            return np.where(action_masks[:, MARKER], MARKER, STOP + is_well), None

    scores = acqenv.evaluate(Reader(), clinic, predictor=by_hand(clinic)["predictor"], cost_weight=0.01, budget=7.27)
    assert scores["accuracy"] == ((clinic.test.values[:, 1] < 0.2) == clinic.test.targets).mean() > 0.95
    assert scores["mean_return"] == pytest.approx(scores["accuracy"] - 1 - 0.0727) and scores["log_loss"] is None


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"rounds": 0}, "rounds must be"),
        ({"rounds": 2, "answers": True}, "answers=True cannot go with rounds"),
        ({"rounds": 2, "reward": "order"}, "cannot go with the order reward"),
        ({"answers": True, "reward": "shaped"}, "cannot go with the shaped reward"),
        ({"wait_price": 1, "cost_weight": 0}, "counts for nothing"),
    ],
)
def test_what_cannot_go_together_is_refused_by_name(clinic, arguments, words):
    with pytest.raises(ValueError, match=words):
        gym.make(TABULAR, **by_hand(clinic, **arguments))
