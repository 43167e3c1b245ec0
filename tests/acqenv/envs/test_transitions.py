import gymnasium as gym
import numpy as np
import pytest

import acqenv
from tests.helpers import Counting, Resampling, clinic_frame, cube_posterior


def whole_rows(task, n=600, **arguments):
    """The hidden rows and labels of `n` episodes, found by buying everything."""
    envs = gym.make_vec("FeatureAcquisition-Tabular-v1", n, task=task, **arguments)
    envs.reset(seed=0)
    for action in range(len(task.tests)):
        observations, *_, info = envs.step(np.full(n, action))
    return *task.layout.features(observations), info["target"]


def share_from(rows, values):
    real = {row.tobytes() for row in rows.values}
    return np.mean([row.tobytes() in real for row in values])


@pytest.mark.parametrize("transitions", ["pvae", "pvae-stepwise"])
@pytest.mark.parametrize("labels", ["predictor", "generator"])
def test_sampled_cube_rows_are_new_and_the_true_model_agrees_with_their_labels(cube, transitions, labels):
    values, observed, y = whole_rows(cube, transitions=transitions, labels=labels, real_fraction=0)
    assert share_from(cube.train, values) == 0
    assert (cube_posterior(cube, values, observed).argmax(axis=1) == y).mean() > 0.88


def test_real_fraction_mixes_in_training_rows_and_the_default_is_mostly_sampled(cube):
    assert share_from(cube.train, whole_rows(cube, real_fraction=0.6)[0]) == pytest.approx(0.6, abs=0.06)
    assert share_from(cube.train, whole_rows(cube)[0]) < 0.6


@pytest.mark.parametrize(("split", "transitions"), [("train", "data"), ("val", "pvae"), ("test", "pvae-stepwise")])
def test_real_rows_are_replayed(cube, split, transitions):
    assert share_from(cube.rows(split), whole_rows(cube, 50, split=split, transitions=transitions)[0]) == 1


def test_stepwise_values_are_drawn_given_what_was_seen_and_the_label(clinic):
    class Echo(Resampling):
        def sample_missing(self, values, observed, rng, targets):
            rows = np.zeros_like(values)
            rows[:, 1], rows[:, 3] = targets + 0.5, observed.sum(axis=1)
            return rows, targets

    models = {"predictor": Counting(clinic), "generator": Echo(clinic)}
    values, observed, y = whole_rows(clinic, 50, transitions="pvae-stepwise", real_fraction=0, **models)
    assert values[:, 1].tolist() == (y + 0.5).tolist()
    assert values[:, 3].tolist() == (2 + observed[:, 2]).tolist()


def test_sampled_rows_fail_as_often_as_real_ones_whatever_their_label():
    frame = clinic_frame()
    task = acqenv.Task.from_frame(
        frame.assign(marker=frame["marker"].mask(frame["state"] == "ill")), "state", keep="marker", empty="no result"
    )
    models = {"predictor": Counting(task), "generator": Resampling(task), "labels": "generator"}
    _, observed, y = whole_rows(task, 1500, real_fraction=0, **models)
    real = task.train.present[:, 1].mean()
    assert [observed[y == k, 1].mean() for k in (0, 1)] == pytest.approx([real, real], abs=0.06)


def test_predictor_labels_are_drawn_from_its_probabilities(clinic):
    y = whole_rows(
        clinic, 1000, predictor=Counting(clinic), generator=Resampling(clinic), real_fraction=0, labels="predictor"
    )[2]
    assert (y == 0).mean() == pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize(
    ("spoil", "arguments", "message"),
    [
        (lambda x, y: (x[:, :2], y), {}, r"shape \(n, 6\)"),
        (lambda x, y: (x + 0.5, y), {}, "category index"),
        (lambda x, y: (x, y + 7), {"labels": "generator"}, "generator's targets"),
        (lambda x, y: (x, y), {"transitions": "pvae-stepwise"}, "sample_missing"),
    ],
)
def test_a_faulty_generator_is_explained(clinic, spoil, arguments, message):
    class Faulty(Resampling):
        def sample(self, n, rng):
            return spoil(*super().sample(n, rng))

    with pytest.raises(ValueError, match=message):
        whole_rows(clinic, 20, predictor=Counting(clinic), generator=Faulty(clinic), **arguments)
