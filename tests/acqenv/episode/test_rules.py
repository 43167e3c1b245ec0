"""Episodes worked by hand."""

import gymnasium as gym
import numpy as np
import pytest

from acqenv import AcquisitionEnv
from tests.helpers import ECG, MARKER, STOP, SUGAR, WARD, by_hand, line_task


def start(task, *, has_sugar=True, **arguments):
    env = AcquisitionEnv(**by_hand(task, **arguments))
    row = int(np.argmax(task.train.present[:, 2] == has_sugar))
    return env, env.reset(seed=0, options={"row": row})[0], task.train.values[row]


def test_an_observation_shows_exactly_what_was_bought(clinic):
    env, observation, row = start(clinic, budget=30)
    assert clinic.layout.split(observation).observed.tolist() == [1, 0, 0, 0, 0, 0]
    env.step(ECG)
    parts = clinic.layout.split(env.step(SUGAR)[0])
    assert parts.values.tolist() == [row[0], 0, row[2], row[3], 1 - row[4], row[4], 0, 0, 0]
    assert parts.observed.tolist() == [1, 0, 1, 1, 1, 0]
    assert parts.attempted.tolist() == [0, 1, 1, 0]
    assert parts.fees_paid.tolist() == [1]
    assert parts.legal.tolist() == [0, 0, 0, 1, 1]
    assert parts.budget_left[0] == pytest.approx(4.8 / 31.37)


def test_a_fee_is_paid_once_and_stop_reveals_nothing(clinic):
    env, *_ = start(clinic)
    env.step(MARKER)
    before = env.step(SUGAR)[0]
    after, _, terminated, truncated, info = env.step(STOP)
    assert (terminated, truncated, info["spent"], info["n_acquired"]) == (True, False, 10.37, 2)
    assert clinic.layout.split(after).values.tolist() == clinic.layout.split(before).values.tolist()


def test_a_tenth_and_two_tenths_fit_three_tenths():
    env, *_ = start(line_task(prices={"a": 0.1, "b": 0.2, "c": 0.25}), budget=0.3)
    assert env.step(0)[4]["action_mask"].tolist() == [0, 1, 0, 1]
    _, _, terminated, truncated, info = env.step(1)
    assert (terminated, truncated, info["spent"]) == (True, False, 0.3)


def test_an_unpaid_fee_counts_against_the_budget(clinic):
    assert start(clinic, budget=7.26)[0].action_masks().tolist() == [False, True, False, True, True]


@pytest.mark.parametrize("allow_stop", [True, False])
def test_with_nothing_affordable_only_stop_is_legal(clinic, allow_stop):
    env, *_ = start(clinic, budget=0, allow_stop=allow_stop)
    assert env.action_masks().tolist() == [False] * 4 + [True]
    assert env.step(ECG)[2]


@pytest.mark.parametrize(("missing", "spent", "next_spent"), [("charge", 5.2, 10.37), ("refund", 0, 7.27)])
def test_a_failed_test_gives_nothing_and_cannot_be_repeated(clinic, missing, spent, next_spent):
    env, *_ = start(clinic, has_sugar=False, missing=missing)
    parts = clinic.layout.split(env.step(SUGAR)[0])
    assert (parts.observed[2], parts.attempted[SUGAR], parts.legal[SUGAR]) == (0, 1, 0)
    assert env.last_step.price[0] == spent
    env.step(MARKER)
    info = env.step(STOP)[4]
    assert (info["spent"], info["n_acquired"]) == (next_spent, 1)


def test_an_unavailable_test_is_illegal_throughout(clinic):
    env, *_ = start(clinic, has_sugar=False, missing="unavailable")
    assert not env.action_masks()[SUGAR]
    assert not env.step(MARKER)[4]["action_mask"][SUGAR]


def test_illegal_stop_ends_the_episode_at_no_charge(clinic):
    env, *_ = start(clinic)
    assert not env.step(WARD)[4]["illegal_action"]
    _, _, terminated, _, info = env.step(WARD)
    assert (terminated, info["illegal_action"], info["spent"]) == (True, True, 1)


@pytest.mark.parametrize(("arguments", "action"), [({"illegal": "random"}, ECG), ({"allow_stop": False}, STOP)])
def test_an_illegal_action_can_buy_a_random_legal_test(clinic, arguments, action):
    env, *_ = start(clinic, budget=10, **arguments)
    bought = set()
    for _ in range(40):
        env.reset()
        assert env.step(action)[4]["illegal_action"]
        bought.add(int(env.last_step.action[0]))
    assert bought == {MARKER, SUGAR, WARD}


def test_illegal_raise_says_why_and_changes_nothing(clinic):
    env, *_ = start(clinic, illegal="raise", budget=10, allow_stop=False)
    env.step(WARD)
    for action, why in ((WARD, "already tried"), (ECG, "costs 20 and 9 is left"), (STOP, "allow_stop")):
        with pytest.raises(ValueError, match=why):
            env.step(action)
    assert env.step(MARKER)[4]["spent"] == 8.27


@pytest.mark.parametrize("action", [-1, 5, 1.5, "stop", None, [0, 1]])
def test_an_action_outside_the_space_raises(clinic, action):
    with pytest.raises(ValueError, match="action"):
        start(clinic)[0].step(action)


def test_a_zero_dimensional_action_is_taken(clinic):
    assert start(clinic)[0].step(np.array(STOP))[2]


def test_stepping_needs_a_running_episode(clinic):
    env = AcquisitionEnv(**by_hand(clinic))
    with pytest.raises(gym.error.ResetNeeded):
        env.step(0)
    env.reset()
    env.step(STOP)
    with pytest.raises(gym.error.ResetNeeded):
        env.step(0)


def test_a_budget_range_reaches_both_ends_and_an_option_lasts_one_episode():
    task = line_task()
    env = AcquisitionEnv(**by_hand(task, budget=(1, 3)))
    assert task.layout.split(env.reset(seed=0, options={"budget": 0})[0]).budget_left == 0
    budgets = [round(3 * task.layout.split(env.reset()[0]).budget_left[0], 4) for _ in range(300)]
    assert [budgets.count(amount) for amount in (1, 2, 3)] == pytest.approx([100] * 3, abs=30)


@pytest.mark.parametrize("options", [{"row": -1}, {"row": 360}, {"row": 0.5}, {"budget": -1}, {"budgets": 1}])
def test_bad_reset_options_are_explained(clinic, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        start(clinic)[0].reset(options=options)
