import numpy as np
import pandas as pd
import pytest

import acqenv
from acqenv.episode.gains import exact_gains
from acqenv.models.registry import fit_family


def echoes(**options):
    """Each of a, b and gappy equals the class 9 times in 10. Half of gappy's cells are empty."""
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=12_000)
    a, b, gappy = np.where(rng.random((3, 12_000)) < 0.9, y, 1 - y)
    columns = {
        "a": a,
        "b": b,
        "gappy": np.where(rng.random(12_000) < 0.5, gappy, np.nan),
        "noise": rng.integers(2, size=12_000),
    }
    return acqenv.Task.from_frame(pd.DataFrame({**columns, "y": y}), "y", empty="no result", **options)


def blind_gains(task, bonus=0.0):
    shape = (1, len(task.features))
    model = fit_family("histograms", task)
    return exact_gains(model, task.schema, np.zeros(shape, "f4"), np.zeros(shape, bool), np.array([bonus]))[0]


INFORMATION = np.log(2) + 0.9 * np.log(0.9) + 0.1 * np.log(0.1)


def test_the_gain_is_the_mutual_information_where_there_is_a_result():
    np.testing.assert_allclose(
        blind_gains(echoes()), [INFORMATION, INFORMATION, INFORMATION / 2, 0], atol=0.035
    )  # smoothed


def test_the_bonus_counts_the_rise_in_accuracy():
    assert blind_gains(echoes(), bonus=1)[0] == pytest.approx(INFORMATION + 0.4, abs=0.045)


def test_a_panel_gains_more_than_its_best_feature_and_less_than_their_sum():
    panel = {"price": 1, "test": "both"}
    gains = blind_gains(echoes(prices={"a": panel, "b": panel, "gappy": 1, "noise": 1}))
    assert 1.2 * INFORMATION < gains[0] < 1.6 * INFORMATION


def test_it_equals_going_through_every_outcome_with_class_weights():
    task = echoes(class_weight={0: 1, 1: 4})
    model, objective = fit_family("histograms", task), task.target.objective
    values, seen = np.float32([[1, 0, 0, 0], [1, 1, 0, 0]]), np.array([[True, False, False, False]] * 2)
    now, after = model.predict(values, seen)[:1], model.predict(values, seen | [False, True, False, False])
    chances = np.linalg.solve(after.T, now[0])  # the belief now is the mean of those to come
    expected = chances @ objective.expected_merit(after) - objective.expected_merit(now)[0]
    np.testing.assert_allclose(
        exact_gains(model, task.schema, values, seen, np.zeros(2))[:, :2], [[0, expected]] * 2, atol=1e-4
    )


def test_for_a_number_it_is_the_fall_in_absolute_error():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"half": rng.integers(2, size=8000), "noise": rng.integers(2, size=8000)})
    task = acqenv.Task.from_frame(frame.assign(y=(frame["half"] + rng.random(8000)) / 2), "y")
    np.testing.assert_allclose(blind_gains(task), [0.25 - 0.125, 0], atol=0.01)
