"""Error costs and honest splits, as a task has them."""

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

import acqenv
from acqenv import Task
from acqenv.problem.objective import Objective
from acqenv.scoring.bounds import conformal_quantile, lower_bound, rows_needed
from tests.helpers import CLINIC_PRICES, MARKER, STOP, Script, clinic_frame

COSTS = {"ill": 500, "well": 40}


class Fixed:
    """Ill with 20%, or with 2% once the marker is seen."""

    def predict(self, values, observed):
        ill = np.where(observed[:, 1], 0.02, 0.2)
        return np.column_stack([ill, 1 - ill])


def clinic(**options):
    return Task.from_frame(clinic_frame(), "state", prices=CLINIC_PRICES, **options)


def test_the_answer_is_the_one_with_the_least_expected_cost():
    objective, chances = clinic(error_costs=COSTS).target.objective, np.array([[0.07, 0.93], [0.08, 0.92]])
    assert objective.decide(chances).tolist() == [1, 0]  # the turning point is 40 / 540
    assert objective.expected_merit(chances) == pytest.approx([-35, -36.8])
    assert objective.merit(chances, np.array([0, 1])).tolist() == [-500, -40]
    assert objective.reason(chances[1], ["ill", "well"]) == "its expected cost is 36.8, against 40 for well"


def test_a_threshold_leaves_the_choice_among_the_other_classes():
    chances = np.array([[0.1, 0.3, 0.6], [0.09, 0.6, 0.31]])
    assert Objective(3, positive=0, threshold=0.1).decide(chances).tolist() == [0, 1]


@pytest.mark.parametrize(("reward", "total"), [("terminal", -7.27 - 10), ("shaped", -7.27 - 10 + 32)])
def test_an_env_pays_the_bill_and_the_expected_mistakes_in_money(reward, total):
    how = {"task": clinic(error_costs=COSTS), "predictor": Fixed(), "transitions": "data", "budget": 30}
    env = gym.make("FeatureAcquisition-Tabular-v1", reward=reward, **how)
    env.reset(seed=0)
    assert env.step(MARKER)[1] + env.step(STOP)[1] == pytest.approx(total)


def test_evaluate_counts_the_mistakes_that_were_made():
    task = clinic(error_costs=COSTS)
    scores, n_ill = acqenv.evaluate(Script(task, [MARKER]), task, predictor=Fixed()), (task.test.targets == 0).sum()
    assert scores["confusion"] == [[0, n_ill], [0, 120 - n_ill]] and scores["cost_weight"] == 1
    assert (scores["mean_error_cost"], scores["mean_total_cost"]) == pytest.approx(
        500 * n_ill / 120 + np.array([0, 7.27])
    )


@pytest.mark.parametrize(
    "content",
    [
        "label,cost\nill,$500\nWell,40\n",
        "ill;500,00\nwell;40\n",
        "true,answered,cost\nill,well,500\nwell,ill,40\n",
        ",ill,well\nill,0,500\nwell,40,\n",
    ],
)
def test_error_costs_from_a_file(content, tmp_path):
    (tmp_path / "costs").write_text(content)
    assert clinic(error_costs=tmp_path / "costs").target.error_costs == ((0, 500), (40, 0))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"error_costs": {"ill": 500}}, "what it costs to answer 'ill' for 'well'"),
        ({"error_costs": {**COSTS, "sick": 1}}, "names 'sick'"),
        ({"error_costs": {**COSTS, "ill": -1}}, "at least 0"),
        ({"error_costs": {**COSTS, "well": 0}}, "always cheapest"),
        ({"error_costs": COSTS, "class_weight": "balanced"}, "not both"),
        ({"group": "state"}, "cannot also be"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        clinic(**options)


def test_a_lower_bound_fails_no_more_often_than_its_confidence_allows_and_is_not_far_off():
    rng = np.random.default_rng(0)
    reached = np.array([1 - lower_bound(rng.random(200), 0.9, 0.95) for _ in range(1000)])
    assert (reached < 0.9).mean() <= 0.05 and 0.92 < reached.mean() < 0.95


def test_the_fewest_rows_give_the_lowest_score():
    assert rows_needed(0.9, 0.95) == 29 and lower_bound(np.arange(29.0), 0.9, 0.95) == 0
    assert conformal_quantile(np.arange(1.0, 20), 0.9) == 18


def visits():
    frame = clinic_frame(300).drop(columns="marker")
    return frame.assign(
        patient=np.arange(300) % 50, seen=pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(300)[::-1] // 2, "D")
    )


def test_no_group_spans_two_splits_and_the_column_is_no_feature():
    task = Task.from_frame(visits(), "state", group="patient", drop="seen", empty="no result")
    assert task.test_table["patient"].value_counts().tolist() == [6] * 10 and "patient" not in task.prices.features
    assert np.unique(task.groups["train"], return_counts=True)[1].tolist() == [6] * 30
    with pytest.raises(ValueError, match="test rows share groups"):
        Task.from_frame(visits(), "state", group="patient", test=visits()[:9])
