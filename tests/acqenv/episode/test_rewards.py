"""Rewards worked by hand. `Counting` gives class 0 ("ill") 0.5 at the start, and 0.1 more per feature."""

from math import log

import gymnasium as gym
import numpy as np
import pytest

import acqenv
from tests.helpers import ECG, MARKER, STOP, SUGAR, Counting, by_hand, clinic_task, line_task

TABULAR = "FeatureAcquisition-Tabular-v1"


def make(task, **arguments):
    return gym.make(TABULAR, **by_hand(task, **{"cost_weight": 0.01, **arguments}))


def play(env, actions):
    """The rewards on the first whole row of the first class, or for regression on row 0."""
    task = env.unwrapped.task
    row = np.argmax(task.train.present.all(axis=1) & (task.train.targets == 0)) if task.target.n_classes else 0
    env.reset(options={"row": row})
    return [env.step(action)[1] for action in actions]


def test_terminal(clinic):
    assert play(make(clinic), [MARKER, SUGAR, STOP]) == pytest.approx([-0.0727, -0.031, log(0.7)])


def test_terminal_pays_the_merit_when_the_budget_runs_out(clinic):
    assert play(make(clinic, budget=20), [ECG]) == pytest.approx([-0.2 + log(0.7)])


def test_shaped(clinic):
    expected = [log(0.6 / 0.5) - 0.0727, log(0.8 / 0.6) - 0.2, 0]
    assert play(make(clinic, reward="shaped"), [MARKER, ECG, STOP]) == pytest.approx(expected, abs=1e-6)


def test_order_sensitive_and_its_warning_about_unequal_prices(clinic):
    with pytest.warns(UserWarning, match="unequal"):
        env = make(clinic, reward="order")
    assert play(env, [MARKER, SUGAR, ECG, STOP]) == pytest.approx([0.6, 0.7 - 0.031, 0.9 - 2 * 0.2, 0])


def test_order_sensitive_log_likelihood_is_measured_from_the_start(clinic):
    env = acqenv.OrderSensitiveReward(make(clinic), cost_weight=0, merit="log_likelihood")
    assert play(env, [MARKER, SUGAR, STOP]) == pytest.approx([log(0.6 / 0.5), log(0.7 / 0.5), 0])


def test_regression_rewards_use_the_scaled_absolute_error():
    task = line_task()
    e0, e1, e2 = np.abs(task.train.targets[0] - np.array([0.4, 0.5, 0.6]))
    assert play(make(task), [0, 1, 3]) == pytest.approx([-0.01, -0.01, -e2], abs=1e-6)
    assert play(make(task, reward="order"), [0, 1, 3]) == pytest.approx([e0 - e1, e0 - e2 - 0.01, 0], abs=1e-6)


def test_regression_log_likelihood_needs_log_prob():
    class WithDensity(Counting):
        def log_prob(self, values, observed, targets):
            return -3.0 + observed.sum(axis=1)

    task = line_task()
    env = acqenv.OrderSensitiveReward(make(task, predictor=WithDensity(task)), merit="log_likelihood")
    assert play(env, [0, 1]) == pytest.approx([1, 2 - 0.01])
    with pytest.raises(ValueError, match="log_prob"):
        play(acqenv.OrderSensitiveReward(make(task), merit="log_likelihood"), [0])
    with pytest.raises(ValueError, match="For regression, merit"):
        acqenv.OrderSensitiveReward(make(task), merit="probability")


def test_class_weights_scale_and_tilt_the_merit():
    task = clinic_task(class_weight={"ill": 3})
    assert play(make(task), [STOP]) == pytest.approx([task.target.weights[0] * log(0.75)])


def test_the_bare_env_pays_nothing(clinic):
    assert play(make(clinic, reward=None), [MARKER, STOP]) == [0, 0]


@pytest.mark.parametrize(
    ("wrapper", "name"),
    [(acqenv.TerminalReward, "terminal"), (acqenv.ShapedReward, "shaped"), (acqenv.OrderSensitiveReward, "order")],
)
def test_a_wrapper_replaces_the_default_reward_in_single_and_vector_envs(wrapper, name):
    task = line_task()
    expected = play(make(task, reward=name, cost_weight=0.3), [0, 1, 3])
    assert play(wrapper(make(task), cost_weight=0.3), [0, 1, 3]) == expected
    envs = wrapper(gym.make_vec(TABULAR, 2, **by_hand(task)), cost_weight=0.3)
    envs.reset(options={"row": 0})
    assert [envs.step([action, action])[1][1] for action in (0, 1, 3)] == expected


def test_a_users_reward_may_be_an_object_or_a_function(clinic):
    class Thrift:
        def reward(self, step):
            return -step.price

    assert play(make(clinic, reward=Thrift()), [MARKER, STOP]) == [-7.27, 0]
    assert play(acqenv.RewardWrapper(make(clinic), lambda step: step.done * 5), [MARKER, STOP]) == [0, 5]


def test_a_step_is_frozen(clinic):
    env = make(clinic)
    play(env, [MARKER])
    step = env.unwrapped.last_step
    play(env, [ECG, STOP])
    assert (step.price[0], step.predictions[0, 0], step.predictions_before[0, 0]) == pytest.approx((7.27, 0.6, 0.5))
    with pytest.raises(ValueError, match="read-only"):
        step.after.values[0, 0] = 1
    with pytest.raises(AttributeError):
        step.cost_weight = 1


@pytest.mark.parametrize(("reward", "rows"), [("terminal", 1), ("shaped", 3)])
def test_the_predictor_runs_only_where_needed(clinic, reward, rows):
    predictor = Counting(clinic)
    play(make(clinic, reward=reward, predictor=predictor), [MARKER, ECG, STOP])
    assert predictor.rows_seen == rows


@pytest.mark.parametrize(
    ("reward", "message"),
    [
        ("ordered", "Did you mean 'order'"),
        (3, "reward must be"),
        (lambda step: 1.0, "one number per episode"),
        (lambda step: step.price * np.nan, "NaN"),
    ],
)
def test_bad_rewards_are_explained(clinic, reward, message):
    with pytest.raises(ValueError, match=message):
        play(make(clinic, reward=reward), [STOP])
