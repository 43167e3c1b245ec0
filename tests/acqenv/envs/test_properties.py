"""What must hold for any prices, rules and actions."""

import dataclasses
from decimal import Decimal

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import acqenv
import agents
from generative import Rows
from tests.helpers import Counting, Resampling, by_hand, random_legal

TABULAR = "FeatureAcquisition-Tabular-v1"
NAMES = list("abcde")
CENTS = st.integers(0, 300).map(lambda cents: Decimal(cents) / 100)


@st.composite
def problems(draw):
    """A task with gaps, panels, fees and known features; its prices as decimals; and an env's arguments."""
    fees = {group: draw(CENTS) for group in ("g", "h")}
    tests = {f"t{i}": (draw(CENTS) + (i == 0), draw(st.sampled_from([None, "g", "h"]))) for i in range(4)}
    prices = {}
    for name in NAMES:
        test = "t0" if name == "a" else draw(st.sampled_from(list(tests)))
        price, group = tests[test]
        prices[name] = {"price": float(price), "test": test, "fee_group": group, "fee": float(fees.get(group, 0))}
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    frame = pd.DataFrame(rng.normal(size=(30, 5)), columns=NAMES).assign(e=list("xyz") * 10)
    frame = frame.mask(rng.random((30, 5)) < 0.3).assign(y=rng.permutation(30) % 2 * draw(st.sampled_from([1, 0.5])))
    arguments = {
        "budget": draw(st.none() | CENTS.map(lambda amount: float(3 * amount)) | st.just((0.5, 6))),
        "allow_stop": draw(st.booleans()),
        "illegal": draw(st.sampled_from(["stop", "random"])),
        "missing": draw(st.sampled_from(["charge", "refund", "unavailable"])),
        "reward": draw(st.sampled_from(["terminal", "shaped"])),
        "cost_weight": 0.1,
    }
    return (
        acqenv.Task.from_frame(frame, "y", prices=prices, val=frame, test=frame, empty="no result"),
        tests,
        fees,
        arguments,
    )


@given(problems(), st.integers(0, 999))
def test_the_bill_equals_prices_plus_fees_and_never_exceeds_the_budget(problem, seed):
    task, tests, fees, arguments = problem
    env, rng = gym.make(TABULAR, **by_hand(task, **arguments)), np.random.default_rng(seed)
    env.reset(seed=seed)
    for row in rng.integers(30, size=5):
        env.reset(options={"row": row})
        terminated, steps = False, 0
        while not terminated:
            observation, _, terminated, truncated, info = env.step(rng.integers(env.action_space.n))
            assert observation in env.observation_space and not truncated and info["action_mask"].any()
            steps += 1
        has = dict(zip(NAMES, task.train.present[row], strict=True))
        tried = [test for test, bit in zip(task.tests, task.layout.split(observation).attempted, strict=True) if bit]
        paid = [tests[t.name] for t in tried if arguments["missing"] == "charge" or any(has[f] for f in t.features)]
        bill = sum(price for price, _ in paid) + sum(fees[group] for group in {group for _, group in paid} - {None})
        assert info["spent"] == float(bill)
        assert info["n_acquired"] == sum(has[name] for test in tried for name in test.features)
        assert arguments["budget"] is None or info["spent"] <= np.max(arguments["budget"])
        assert steps <= len(tried) + 1


class Peeking(Counting):
    """Its output moves with any value it is handed, observed or not."""

    def predict(self, values, observed):
        return super().predict(values, observed * np.abs(np.sin(values)) + 0.1 * np.cos(values) ** 2)


@given(problems(), st.integers(0, 999))
def test_hidden_values_and_the_label_never_leak(problem, seed):
    task, _, _, arguments = problem

    def episode(task):
        env = gym.make(TABULAR, **by_hand(task, predictor=Peeking(task), render_mode="ansi", **arguments))
        rng, terminated = np.random.default_rng(seed), False
        seen = [env.reset(seed=seed, options={"row": seed % 30})]
        while not terminated:
            observation, _, terminated, _, info = env.step(rng.integers(env.action_space.n))
            assert ("target" in info) == terminated
            seen.append((observation, {key: value for key, value in info.items() if key != "target"}, env.render()))
        return seen, task.layout.split(observation).observed > 0

    seen, observed = episode(task)
    values = task.train.values
    changed = np.column_stack([values[:, :4] / 2 + 1, (values[:, 4] + 1) % 3])
    if arguments["missing"] != "unavailable":  # that rule is documented to show which tests have a result
        tried = task.layout.split(seen[-1][0]).attempted > 0
        untouched = ~task.prices.known & ~tried[task.prices.test_of_feature]
        changed = np.where(untouched, np.where(np.isnan(values), 1, np.nan), changed) if seed % 2 else changed
    twin = dataclasses.replace(task, train=Rows(np.where(observed, values, changed), 1 - task.train.targets))
    np.testing.assert_equal(episode(twin)[0], seen)


def assert_agree(arguments, env_id=TABULAR, n=3, seed=0, steps=25):
    """Each env of the vector env and of the SB3 env plays exactly as a single env with its seed."""
    venv = agents.make_vec_env(env_id, n, **arguments)
    seeds, rng = venv.seed(seed), np.random.default_rng(seed)
    vector = gym.make_vec(env_id, n, autoreset_mode="SameStep", **arguments)
    singles = [gym.make(env_id, **arguments) for _ in range(n)]
    expected = [env.reset(seed=one)[0] for env, one in zip(singles, seeds, strict=True)]
    np.testing.assert_array_equal(vector.reset(seed=seeds)[0], expected)
    np.testing.assert_array_equal(venv.reset(), expected)
    for _ in range(steps):
        actions = rng.integers(venv.action_space.n, size=n)
        v_obs, v_rewards, v_done, _, v_info = vector.step(actions)
        s_obs, s_rewards, s_done, s_infos = venv.step(actions)
        for i, env in enumerate(singles):
            observation, reward, done, _, info = env.step(actions[i])
            assert done == v_done[i] == s_done[i]
            np.testing.assert_allclose([v_rewards[i], s_rewards[i]], reward, atol=1e-4)
            for key, value in info.items():
                found = (v_info["final_info"] if done else v_info)[key][i], s_infos[i][key]
                np.testing.assert_allclose(found, [value] * 2, atol=1e-4)
            if done:
                finals = v_info["final_obs"][i], s_infos[i]["terminal_observation"]
                np.testing.assert_allclose(finals, [observation] * 2, atol=1e-4)
                observation = env.reset()[0]
            np.testing.assert_allclose([v_obs[i], s_obs[i]], [observation] * 2, atol=1e-4)


@given(problems(), st.integers(0, 999))
def test_single_vector_and_sb3_envs_agree_step_by_step(problem, seed):
    task, _, _, arguments = problem
    models = {"predictor": Peeking(task), "generator": Resampling(task)}
    assert_agree({"task": task, **models, **arguments}, seed=seed, steps=10)


@pytest.mark.parametrize("transitions", ["pvae", "pvae-stepwise", "data"])
@pytest.mark.parametrize("reward", ["terminal", "order"])
def test_they_agree_on_cube_with_the_shipped_models(transitions, reward):
    arguments = {"transitions": transitions, "reward": reward, "budget": (1, 3), "illegal": "random"}
    assert_agree(arguments, "FeatureAcquisition-Cube-v0", n=2, steps=160)  # past the first queue of rows


@given(problems(), st.integers(0, 999))
def test_shaped_and_terminal_returns_differ_by_the_starting_merit(problem, seed):
    task, _, _, arguments = problem
    returns = {}
    for reward in ("terminal", "shaped"):
        env, rng = (gym.make(TABULAR, **by_hand(task, **arguments | {"reward": reward})), np.random.default_rng(seed))
        info, terminated, returns[reward] = env.reset(seed=seed)[1], False, 0
        while not terminated:
            _, earned, terminated, _, info = env.step(random_legal(info["action_mask"], rng))
            returns[reward] += earned
    step = env.unwrapped.last_step
    assert returns["terminal"] - returns["shaped"] == pytest.approx(
        task.target.merit(step.predictions_start, step.target)[0], abs=1e-6
    )
