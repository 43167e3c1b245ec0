import gymnasium as gym
import numpy as np
import pytest
from sklearn import metrics

import acqenv
from tests.helpers import ECG, MARKER, WARD, Counting, Script, by_hand, line_task


def test_scores_worked_by_hand(clinic):
    scores = acqenv.evaluate(Script(clinic, [MARKER, ECG]), clinic, predictor=Counting(clinic), cost_weight=0.01)
    ill = (clinic.test.targets == 0).mean()
    loss = -(ill * np.log(0.8) + (1 - ill) * np.log(0.2))
    assert scores.pop("confusion") == [[round(120 * ill), 0], [round(120 * (1 - ill)), 0]]
    assert scores == pytest.approx(
        {
            "accuracy": ill,
            "balanced_accuracy": 0.5,
            "f1": 2 * ill / (1 + ill) if ill < 0.5 else 0,  # of the rarer class
            "auroc": 0.5,
            "log_loss": loss,
            "mean_spent": 27.27,
            "mean_features": 3,
            "restored_share": 0,
            "illegal_rate": 0,
            "mean_return": -loss - 0.2727,
            "predictor": "the caller's Counting",
            "split": "test",
            "n_rows": 120,
            "cost_weight": 0.01,
        }
    )


def test_scores_equal_scikit_learns(cube):
    scores = acqenv.evaluate(Script(cube, [2, 4, 6]), cube)  # more rows than one batch
    observed = np.zeros_like(cube.test.present)
    observed[:, [2, 4, 6]] = True
    p, y = acqenv.default_predictor(cube).predict(cube.test.values, observed), cube.test.targets
    assert scores["balanced_accuracy"] == pytest.approx(metrics.balanced_accuracy_score(y, p.argmax(axis=1)), abs=1e-3)
    assert scores["auroc"] == pytest.approx(metrics.roc_auc_score(y, p, multi_class="ovr"), abs=1e-4)
    assert scores["mean_return"] == pytest.approx(np.log(p[np.arange(len(y)), y]).mean() - 0.15, abs=1e-3)
    assert scores["predictor"] == "the task's default pointnet"


def test_regression_errors_are_in_the_targets_units():
    task = line_task()
    scores = acqenv.evaluate(Script(task, []), task, predictor=Counting(task), split="val")
    errors = task.target.span * (task.val.targets - 0.4)
    assert (scores["mae"], scores["rmse"]) == pytest.approx((np.abs(errors).mean(), np.sqrt((errors**2).mean())))
    assert scores["mae"] > 5


def test_the_mean_return_is_what_the_env_pays(clinic):
    policy, arguments = (
        Script(clinic, [1, 2, 0]),
        {"budget": 12, "cost_weight": 0.02, "missing": "refund", "split": "val"},
    )
    env, total = gym.make("FeatureAcquisition-Tabular-v1", **by_hand(clinic, **arguments)), 0
    for row in range(len(clinic.val)):
        observation, done = env.reset(options={"row": row})[0], False
        while not done:
            observation, reward, done, *_ = env.step(policy.predict(observation)[0])
            total += reward
    assert acqenv.evaluate(policy, clinic, predictor=Counting(clinic), **arguments)["mean_return"] == pytest.approx(
        total / 120
    )


def test_illegal_actions_are_counted_and_masks_go_to_policies_that_take_them(clinic):
    class Stubborn:
        def predict(self, observation, deterministic):
            return np.full(len(observation), WARD), None

    class Masked:
        def predict(self, observation, deterministic, action_masks=None):
            return action_masks.argmax(axis=1), None

    assert acqenv.evaluate(Stubborn(), clinic, predictor=Counting(clinic))["illegal_rate"] == 0.5
    assert acqenv.evaluate(Masked(), clinic, predictor=Counting(clinic))["mean_spent"] == pytest.approx(31.37)


def test_a_recurrent_policy_gets_its_state_back(clinic):
    class Counter:
        def predict(self, observation, deterministic, state=0):
            return np.full(len(observation), [WARD, ECG, 4][state]), state + 1

    assert acqenv.evaluate(Counter(), clinic, predictor=Counting(clinic))["mean_spent"] == 21


def test_an_unsuitable_policy_is_explained(clinic):
    class Bare:
        def predict(self, observation, deterministic):
            return np.zeros(len(observation), int)

    for policy, message in ((Bare(), r"\(actions, state\)"), (len, "must have a predict")):
        with pytest.raises(ValueError, match=message):
            acqenv.evaluate(policy, clinic, predictor=Counting(clinic))
