"""What would give a false score is kept out of the features, or keeps rows together."""

import hashlib

import numpy as np
import pandas as pd
import pytest

import acqenv
import agents
from acqenv import Task

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

N = 480
RNG = np.random.default_rng(0)
ROW, WHO = np.arange(N), np.arange(N) // 8
BASE = pd.DataFrame({"level": RNG.normal(50, 9, N).round(1), "state": RNG.choice(["ill", "well"], N)})
ILL = BASE["state"] == "ill"


@pytest.mark.parametrize(
    ("name", "ids", "options"),
    [
        ("patient_id", 1000 + WHO, {}),
        ("patient_id", 1000 + WHO, {"drop": "patient_id"}),
        ("Subject", WHO, {}),
        ("PatNr", WHO, {}),
        ("code", [f"P-{n:03}" for n in WHO], {}),
        ("who", [hashlib.md5(bytes(n)).hexdigest() for n in WHO.tolist()], {}),
    ],
)
def test_an_id_that_repeats_is_the_group(name, ids, options):
    task = Task.from_frame(BASE.assign(**{name: ids}), "state", **options)
    assert task.prices.features == ("level",) and "id that repeats" in task.notices[0]
    assert (
        task.test_table[name].value_counts().tolist()
        == [8] * 12
        == np.unique(task.groups["test"], return_counts=True)[1].tolist()
    )


@pytest.mark.parametrize(
    ("name", "values", "options"),
    [("site_id", ROW % 5, {}), ("PT", ROW % 20 + 10, {}), ("patient_id", WHO, {"keep": "patient_id"})],
)
def test_other_columns_that_repeat_are_features(name, values, options):
    task = Task.from_frame(BASE.assign(**{name: values}), "state", **options)
    assert name in task.prices.features and not task.groups


def test_rows_with_no_group_are_counted():
    task = Task.from_frame(BASE.assign(who=np.where(ROW < 7, np.nan, WHO)), "state", group="who")
    assert task.notices == ("7 of 480 rows have no 'who', so each is a group of its own.",)


@pytest.mark.parametrize("seed", range(20))
def test_groups_are_stratified_by_what_they_hold(seed):
    late = (WHO % 8 == 0) & (ROW % 8 > 4)
    task = Task.from_frame(BASE.assign(who=WHO, state=late), "state", group="who", seed=seed)
    assert all(task.rows(split).targets.any() for split in ("train", "val", "test"))


def test_a_class_that_comes_late_is_refused_or_counts_as_missed():
    frame = BASE.assign(day=ROW)
    with pytest.raises(ValueError, match="before the held-out ones have one class"):
        Task.from_frame(frame.assign(state=ILL & (ROW > 400)), "state", time="day")
    task = Task.from_frame(frame.assign(state=BASE["state"].mask(ROW > 440, "dead")), "state", time="day")
    assert len(task.test) == 96 and "The train rows lack the class 'dead'." in task.notices


@pytest.mark.parametrize(
    ("name", "values", "options", "reason"),
    [
        ("days", np.where(ILL, ROW % 30, np.nan), {}, "whether it is filled follows from the target"),
        ("days", np.where(ILL & (ROW % 2), ROW % 30, np.nan), {"prices": {"level": 1, "days": 5}}, "whether it is"),
        ("scan", np.where(ROW > 300, ROW % 30, np.nan), {"time": "day"}, "no training row has a value"),
        ("phone", RNG.integers(2e9, 9e9, N), {}, "it looks like an id"),
        ("CLIENTNUM", RNG.permutation(N) * 7, {}, "it looks like an id"),
        ("ref", RNG.integers(7e8, 8e8, N), {}, "it looks like an id"),
        ("bp", [f"{100 + n % 61}/{60 + n % 37}" for n in ROW], {}, "its cells hold pairs of numbers"),
    ],
)
def test_why_a_column_is_set_aside(name, values, options, reason):
    task = Task.from_frame(BASE.assign(day=ROW, **{name: values}), "state", **{"drop": "day", **options})
    assert task.prices.features == ("level",) and f"{name!r} is set aside: {reason}" in task.notices[0]


def test_a_column_of_rows_with_no_target_says_so():
    frame = BASE.assign(state=BASE["state"].mask(ROW % 8 == 0), age=np.where(ROW % 8, np.nan, ROW % 70))
    assert "filled only in rows with no 'state'" in Task.from_frame(frame, "state").notices[1]


def test_masked_zip_codes_are_categories():
    task = Task.from_frame(BASE.assign(zip_code=np.resize(["021xx", "100xx", "770xx"], N)), "state")
    assert task.features[1].categories == ("021xx", "100xx", "770xx")


def claims(n=1500):
    rng = np.random.default_rng(1)
    risky = rng.random(n) < 0.4
    frame = pd.DataFrame({"marker": rng.normal(5 * risky, 1), "noise": rng.normal(size=n)})
    return frame.assign(claim=(risky & (rng.random(n) < 0.4)) * rng.uniform(500, 1500, n))


@pytest.mark.parametrize(
    ("agent", "predictor"), [("static", "histograms"), ("static", "network"), ("static", "trees"), ("protocol", None)]
)
def test_where_most_targets_are_one_value_the_answer_is_the_mean(agent, predictor):
    task = Task.from_frame(frame := claims(), "claim")
    assert task.target.loss == "squared" and "the answer is the mean" in task.notices[0]
    model = agents.train(task, agent, predictor=predictor, cost_weight=0.001, interval=0.9, progress=False)
    trace = model.acquire(frame)
    assert trace.predictions[frame["marker"] > 3].mean() == pytest.approx(400, rel=0.2)
    assert trace.predictions[frame["marker"] < 2].mean() < 80 and trace.intervals.min() == 0
    assert acqenv.evaluate(model, task)["coverage"] > 0.85


def test_absolute_loss_can_be_asked_for():
    task = Task.from_frame(frame := claims(), "claim", loss="absolute")
    model = agents.train(task, "static", predictor="trees", cost_weight=0, progress=False)
    assert task.notices == () and np.median(model.acquire(frame).predictions) < 10
    with pytest.raises(ValueError, match="loss is for a numeric target"):
        Task.from_frame(BASE, "state", loss="squared")
