import os
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import acqenv
from acqenv.datasets import BUILDERS
from tests.helpers import need_data, with_large_ones_slow

SHAPES = {  # features, tests, classes, rows
    "Cube": (20, 20, 8, 13_000),
    "CubeOrdered": (20, 20, 8, 13_000),
    "CubeContext": (55, 51, 8, 22_000),
    "Indicator": (11, 11, 2, 13_000),
    "Anomaly": (50, 50, 2, 13_000),
    **dict.fromkeys(("Syn1", "Syn2", "Syn3"), (11, 11, 2, 80_000)),
    "Bank": (16, 16, 2, 45_211),
    "PhysioNet": (41, 41, 2, 12_000),
    "BreastCancer": (30, 30, 2, 569),
    "Diabetes": (10, 10, 0, 442),
    "Digits": (64, 64, 10, 1797),
    "Boston": (13, 13, 0, 506),
    "Energy": (8, 8, 0, 768),
    "Heart": (13, 13, 2, 303),
    "Thyroid": (20, 20, 3, 7200),
    "Hepatitis": (19, 19, 2, 155),
    "Liver": (5, 5, 2, 345),
    "Spambase": (57, 57, 2, 4601),
    "Actg175": (19, 19, 2, 2139),
    "Letter": (16, 16, 26, 20_000),
    "Splice": (60, 60, 3, 3190),
    "California": (8, 8, 0, 20_640),
    "California4": (8, 8, 4, 20_640),
    "Fashion20": (20, 20, 10, 70_000),
    "Fashion": (784, 784, 10, 70_000),
    "FashionPatches": (784, 49, 10, 70_000),
}


def raw(task, rows):
    return np.array([[f.decode(v) for f, v in zip(task.features, row, strict=True)] for row in rows.values])


@pytest.mark.parametrize("name", with_large_ones_slow(acqenv.task_names()))
def test_each_task_has_its_published_shape(name):
    need_data(name)
    task = acqenv.load_task(name)
    rows = len(task.train) + len(task.val) + len(task.test)
    assert (len(task.features), len(task.tests), task.target.n_classes, rows) == SHAPES[name]


def test_cube_is_the_documented_recipe(cube):
    rng = np.random.default_rng(0)
    for rows, n in ((cube.train, 2000), (cube.val, 1000), (cube.test, 10_000)):
        y, x = rng.integers(0, 8, n), rng.normal(0.5, 0.3, (n, 20))
        for j in range(3):
            x[np.arange(n), y + j] = rng.normal((y >> j) & 1, 0.1)
        assert rows.targets.tolist() == y.tolist()
        np.testing.assert_allclose(raw(cube, rows[:50]), x[:50], atol=1e-5)


def test_cube_ordered_has_three_noise_levels():
    task = acqenv.load_task("CubeOrdered", n_test=3000)
    assert raw(task, task.test[task.test.targets == 2])[:, 2:5].std(axis=0) == pytest.approx([0.05, 0.3, 0.5], rel=0.12)


def test_the_context_points_at_the_block_with_the_signal():
    task = acqenv.load_task("CubeContext", n_test=300, noise=0.001)
    x, y = raw(task, task.test), task.test.targets
    first = 5 + 10 * x[:, :5].argmax(axis=1) + y
    for j in range(3):
        np.testing.assert_allclose(x[np.arange(300), first + j], (y >> j) & 1, atol=0.01)
    assert (task.tests[0].name, len(task.tests[0].features), task.tests[0].price) == ("context", 5, 1)


def test_the_indicators_label_is_the_indexed_bit():
    rows = acqenv.load_task("Indicator").test
    assert (rows.values[np.arange(len(rows)), rows.values[:, 10].astype(int)] == rows.targets).all()


@pytest.mark.parametrize(("n_train", "n_val"), [(48, 24), (3000, 1000)])
def test_n_train_keeps_the_test_rows(cube, n_train, n_val):
    task = acqenv.load_task("Cube", n_train=n_train)
    assert (len(task.train), len(task.val), len(set(task.train.targets))) == (n_train, n_val, 8)
    np.testing.assert_allclose(raw(task, task.test[:20]), raw(cube, cube.test[:20]), atol=1e-5)


def test_missing_rate_blanks_training_and_validation_cells():
    task = acqenv.load_task("Cube", missing_rate=0.3)
    assert [rows.present.mean() for rows in (task.train, task.val, task.test)] == pytest.approx([0.7, 0.7, 1], abs=0.01)


@pytest.mark.parametrize(
    ("name", "stem"),
    [
        ("Heart", "heart/costs/heart-disease"),
        ("Thyroid", "thyroid/costs/ann-thyroid"),
        ("Hepatitis", "hepatitis/costs/hepatitis"),
        ("Liver", "bupa/costs/bupa-liver"),
    ],
)
def test_prices_equal_turneys_files(name, stem):
    need_data(name)
    expense = Path(os.environ["ACQENV_DATA"], f"{stem}.expense")
    if not expense.exists():
        pytest.skip("ACQENV_DATA does not hold Turney's price files")
    published = re.findall(r"(\w+):\s+([\d.]+),\s+([\d.]+)", expense.read_text())
    groups = dict(re.findall(r"(\w+):\s+(\w)\.", expense.with_suffix(".group").read_text()))
    pairs = set()
    for test, (feature, first, later) in zip(acqenv.load_task(name).tests, published, strict=True):
        assert (test.price + test.fee, test.price) == pytest.approx((float(first), float(later)))
        pairs.add((test.fee_group, groups.get(feature)))
    assert len(pairs) == len({ours for ours, _ in pairs}) == len({theirs for _, theirs in pairs})


def test_thyroid_keeps_its_published_test_rows():
    need_data("Thyroid")
    task = acqenv.load_task("Thyroid", seed=3)
    assert len(task.test) == 3428
    assert (task.target.decode(task.test.targets) == "normal").sum() == 3178


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("cube", {}, "Did you mean 'Cube'"),
        ("Cube", {"nois": 1}, "Did you mean 'noise'"),
        ("Cube", {"n_train": 0}, "n_train must be"),
        ("Cube", {"missing_rate": 1}, "missing_rate"),
        ("Diabetes", {"n_train": 9999}, "only 266"),
    ],
)
def test_bad_options_are_explained(name, options, message):
    with pytest.raises(ValueError, match=message):
        acqenv.load_task(name, **options)


def test_californias_first_district_is_as_scikit_learn_has_it_and_its_quartiles_are_even():
    need_data("California")
    first = pd.concat(BUILDERS["California"](np.random.default_rng(0)).frames.values()).loc[0]
    assert first.tolist() == pytest.approx(
        [8.3252, 41, 6.984127, 1.02381, 322, 2.555556, 37.88, -122.23, 4.526], rel=1e-5
    )
    task = acqenv.load_task("California4")
    assert np.bincount(task.train.targets) / len(task.train) == pytest.approx([0.25] * 4, abs=0.01)


def test_a_wrong_california_file_is_refused(tmp_path, monkeypatch):
    (tmp_path / "california").mkdir()
    (tmp_path / "california/cal_housing.data").write_text("1,2,3\n")
    monkeypatch.setenv("ACQENV_DATA", str(tmp_path))
    with pytest.raises(OSError, match="20,640 rows of 9 numbers"):
        acqenv.load_task("California")


def test_a_picture_shows_the_pixels_seen_and_no_others():
    task = acqenv.load_task("Digits")
    seen = np.arange(64) % 8 == 3
    ink = task.picture.ink(task.schema, task.test.values[0], seen)
    assert np.isnan(np.delete(ink, 3, axis=1)).all()
    np.testing.assert_allclose(16 * ink[:, 3], raw(task, task.test[:1])[0, seen], atol=1e-3)
