"""Metrics by row, an env in place of a task, the refitted predictor and the differentiable one."""

import dataclasses

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
import torch
from sklearn import metrics
from stable_baselines3.common.env_util import make_vec_env

import acqenv
import agents
from acqenv.scoring.parts import parts
from tests.helpers import Script

CUBE = "FeatureAcquisition-Cube-v0"


@pytest.mark.parametrize("seed", range(3))
def test_the_mean_of_the_parts_is_the_metric_and_their_spread_its_error(seed, clinic):
    rng = np.random.default_rng(seed)
    y = (rng.random(400) < 0.25).astype(np.int64)
    chance = 1 / (1 + np.exp(1 - rng.normal(1.5 * y)))
    known = {
        "balanced_accuracy": lambda y, p: metrics.balanced_accuracy_score(y, p > 0.5),
        "f1": lambda y, p: metrics.f1_score(y, p > 0.5),
        "auroc": metrics.roc_auc_score,
    }
    for name, score in known.items():
        own = parts(name, clinic.target, np.column_stack([1 - chance, chance]), y)
        resampled = [score(y[rows], chance[rows]) for rows in rng.integers(400, size=(80, 400))]
        assert own.mean() == pytest.approx(score(y, chance))
        assert own.std() / 20 == pytest.approx(np.std(resampled), rel=0.3)


@pytest.mark.parametrize(
    "make",
    [
        gym.make,
        lambda name, **terms: gym.make_vec(name, 2, **terms),
        lambda name, **terms: gym.make_vec(name, 2, "sync", **terms),
        lambda name, **terms: agents.make_vec_env(name, 2, **terms),
        lambda name, **terms: make_vec_env(lambda: gym.make(name, **terms), 2),
    ],
)
def test_an_env_stands_for_its_task_and_terms(make, cube):
    policy, terms = Script(cube, [2, 4]), {"budget": 2, "cost_weight": 0.3}
    scores = acqenv.evaluate(policy, make(CUBE, **terms), split="val")
    assert scores["mean_return"] == acqenv.evaluate(policy, cube, split="val", **terms)["mean_return"]


def test_an_argument_of_zero_overrides_the_envs(cube):
    policy, env = Script(cube, [2, 4]), gym.make(CUBE, outages=0.5)
    assert acqenv.evaluate(policy, env, outages=0)["mean_features"] == 2 > acqenv.evaluate(policy, env)["mean_features"]


class Stubborn:
    """Asks for the first test again and again, and notes what it is shown."""

    def predict(self, observation, deterministic=True):
        self.shown = observation
        return np.zeros(len(observation["observations"] if isinstance(observation, dict) else observation), int), None


def test_an_env_gives_its_rule_for_illegal_actions_and_its_validation_rows():
    env = gym.make(CUBE, budget=3, illegal="random", split="val")
    scores, plain = acqenv.evaluate(Stubborn(), env), acqenv.evaluate(Stubborn(), env, illegal="stop", split="train")
    assert [(one["split"], one["mean_spent"]) for one in (scores, plain)] == [("val", 3), ("train", 1)]
    assert acqenv.evaluate(Stubborn(), gym.make(CUBE, n_test=50))["split"] == "test"


def test_a_policy_is_shown_the_envs_form_of_observation():
    acqenv.evaluate(policy := Stubborn(), acqenv.DictObservation(gym.make(CUBE, n_test=50)))
    assert policy.shown["action_mask"].tolist() == [[0] + [1] * 20] * 50


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (lambda: gym.wrappers.NormalizeObservation(gym.make(CUBE)), "NormalizeObservation"),
        (lambda: gym.wrappers.FrameStackObservation(gym.make(CUBE), 2), "FrameStackObservation"),
        (lambda: gym.wrappers.vector.TransformObservation(gym.make_vec(CUBE, 2), np.negative), "TransformObservation"),
        (lambda: make_vec_env(lambda: gym.wrappers.TransformAction(gym.make(CUBE), abs, None)), "TransformAction"),
    ],
)
def test_a_wrapper_that_evaluate_would_drop_is_refused(make, name):
    with pytest.raises(ValueError, match=f"cannot apply the wrapper {name}"):
        acqenv.evaluate(Stubborn(), make())


def test_the_predictors_take_a_task_and_either_kind_of_mask(cube):
    import torch

    with pytest.raises(ValueError, match=r"env\.unwrapped\.task"):
        acqenv.torch_predictor("Cube")
    module, values = acqenv.torch_predictor(cube), torch.tensor(cube.val.values[:3])
    assert torch.equal(module(values, values > 0.5), module(values, (values > 0.5).float()))
    with pytest.raises(ValueError, match="only 0 and 1"):
        acqenv.TorchPredictor(module).predict(cube.val.values[:3], np.full((3, 20), 0.3))


def test_anything_else_is_told_what_to_pass(cube):
    with pytest.raises(ValueError, match=r"Pass acqenv\.load_task"):
        acqenv.evaluate(Script(cube, []), gym.make("CartPole-v1"))


@pytest.mark.slow
def test_a_refitted_predictor_learns_what_shows_only_under_the_policys_masks():
    """The class is the parity of three signs among twelve features, which random masks seldom show together."""
    x = np.random.default_rng(0).normal(size=(3000, 12))
    task = acqenv.Task.from_frame(pd.DataFrame(x).add_prefix("x").assign(y=x[:, :3].prod(axis=1) > 0), "y", keep=True)
    policy = Script(task, [0, 1, 2])
    own = acqenv.evaluate(policy, task, predictor=acqenv.refit_predictor(policy, task, budget=3))
    assert own["accuracy"] > 0.85 and own["log_loss"] < acqenv.evaluate(policy, task)["log_loss"]


def test_refitting_reads_no_test_row_and_names_a_wrong_term(clinic):
    policy, others = Script(clinic, [0]), dataclasses.replace(clinic, test=clinic.train[:5])
    first, second = (acqenv.refit_predictor(policy, task) for task in (clinic, others))
    rows = np.nan_to_num(clinic.test.values), clinic.test.present
    assert (first.predict(*rows) == second.predict(*rows)).all()
    with pytest.raises(ValueError, match="Did you mean 'budget'"):
        acqenv.refit_predictor(policy, clinic, budgets=3)


@pytest.mark.parametrize("name", ["Cube", "CubeContext", "Diabetes"])
def test_the_torch_predictor_is_the_default_one_and_has_a_gradient_in_the_mask(name):
    task = acqenv.load_task(name)
    values, module = task.val.values[:50], acqenv.torch_predictor(task)
    seen = np.random.default_rng(0).random(values.shape) < 0.4
    outputs = module(torch.tensor(values), torch.tensor(seen, dtype=torch.float32))
    expected = acqenv.default_predictor(task).predict(values * seen, seen)
    np.testing.assert_allclose(outputs.softmax(1) if task.target.n_classes else outputs, expected, atol=1e-4)
    soft = torch.full(values.shape, 0.3, requires_grad=True)
    module(torch.tensor(values), soft).square().sum().backward()
    assert soft.grad.isfinite().all() and (soft.grad != 0).any(dim=0).all()
    with pytest.raises(ValueError, match="torch_predictor"):
        acqenv.default_predictor(task).predict(values, soft.detach().numpy())
