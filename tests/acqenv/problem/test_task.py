import copy
import dataclasses
import json

import numpy as np
import pandas as pd
import pytest

from acqenv import Task
from acqenv.problem.schema import Schema
from tests.helpers import CLINIC_PRICES, clinic_frame, clinic_task, line_task


def test_splits_are_stratified_and_share_no_row():
    frame = pd.DataFrame({"row": np.arange(1000.0), "y": ["rare"] * 50 + ["common"] * 950})
    task = Task.from_frame(frame, "y", keep=True)
    splits = (task.train, task.val, task.test)
    assert [len(rows) for rows in splits] == [600, 200, 200]
    assert [rows.targets.sum() for rows in splits] == pytest.approx([30, 10, 10], abs=1)
    assert sorted(task.features[0].decode(v) for rows in splits for v in rows.values[:, 0]) == list(range(1000))


@pytest.mark.parametrize("seed", range(5))
def test_a_class_with_one_row_is_trained_on(seed):
    frame = pd.DataFrame({"x": np.arange(40.0), "y": ["a", "b"] * 19 + ["c", "d"]})
    assert set(Task.from_frame(frame, "y", seed=seed, keep=True).train.targets) == {0, 1, 2, 3}


def test_the_seed_decides_the_split(clinic):
    assert clinic_task().fingerprint == clinic.fingerprint != clinic_task(seed=1).fingerprint


def test_encoding_is_fitted_on_the_training_rows_alone():
    train = pd.DataFrame({"x": [1.0, 2, 3, 4, 5], "y": [10.5, 20, 30, 40, 50.5]})
    far = pd.DataFrame({"y": [90.5], "x": [1e9]})
    with pytest.warns(UserWarning, match="'x'.* is far outside the training rows"):
        task = Task.from_frame(train, "y", val=far, test=far)
    np.testing.assert_allclose(task.train.values[:, 0], (np.arange(5) - 2) / np.sqrt(2), rtol=1e-6)
    assert (task.train.targets.min(), task.train.targets.max(), task.test.targets[0]) == (0, 1, 2)
    assert task.test.values[0, 0] == 6


def test_an_outlier_does_not_flatten_the_other_values():
    x = np.r_[np.random.default_rng(0).normal(size=99), 1e9]
    frame = pd.DataFrame({"x": x, "y": x > 0})
    task = Task.from_frame(frame, "y", val=frame, test=frame, keep=True)
    assert task.train.values[:99].std() > 0.2
    assert task.features[0].decode(task.train.values[0, 0]) == pytest.approx(x[0], abs=1e-4)


def test_just_past_the_end_of_a_heavy_tail_is_not_far_outside():
    x = np.r_[np.random.default_rng(0).random(298), 80, 100]
    train = pd.DataFrame({"x": x, "y": x > 0.5})
    assert Task.from_frame(train, "y", val=train, test=train.replace(100, 110), keep=True).test.values.max() == 6
    with pytest.warns(UserWarning, match="far outside the training rows"):
        Task.from_frame(train, "y", val=train, test=train.replace(100, 200), keep=True)


def test_column_types_are_inferred_or_given():
    frame = pd.DataFrame(
        {
            "number": [1.5, 2, 3] * 10,
            "digits": ["1", "2.5", "3"] * 10,
            "nullable": pd.array([1, None, 7] * 10, dtype="Int64"),
            "flag": [0, 1, 0] * 10,
            "truth": [True, False, True] * 10,
            "text": ["None", "NA", None] * 10,
            "code": [10.0, 20, 30] * 10,
            "y": [1, 2, 2] * 10,
        }
    )
    task = Task.from_frame(frame, "y", categorical="code", keep=True, empty="no result")
    expected = [None, None, None, (0, 1), (False, True), ("NA", "None"), (10, 20, 30)]
    assert [feature.categories for feature in task.features] == expected
    assert task.target.classes == (1, 2)
    assert (
        Task.from_frame(frame, "y", kind="regression", loss="absolute", keep=True, empty="no result").kind
        == "regression"
    )
    assert Schema.from_json(json.loads(json.dumps(task.schema.to_json()))) == task.schema


def test_na_values_become_missing():
    frame = pd.DataFrame({"x": ["1", "?", "3", "4"] * 5, "z": [-999, 2, 3, 4] * 5, "y": [0, 1] * 10})
    task = Task.from_frame(frame, "y", na_values=["?", -999], val=frame, test=frame, keep=True)
    assert task.train.present[:4].tolist() == [[True, False], [False, True], [True, True], [True, True]]


def test_rows_without_a_target_and_unseen_categories_are_reported():
    frame = clinic_frame()
    with pytest.warns(UserWarning, match="3 of 600 rows have no 'state'"):
        Task.from_frame(frame.assign(state=frame["state"].mask(frame.index < 3)), "state", empty="no result")
    with pytest.warns(UserWarning, match="'ward' lack the category 'west'"):
        task = Task.from_frame(frame, "state", test=frame.assign(ward="west"), empty="no result")
    assert not task.test.present[:, 5].any()


def test_a_task_is_immutable_and_leaves_the_frame_alone(clinic):
    frame = clinic_frame()
    Task.from_frame(frame, "state", na_values="north", empty="no result")
    pd.testing.assert_frame_equal(frame, clinic_frame())
    assert copy.deepcopy(clinic) is clinic
    with pytest.raises(dataclasses.FrozenInstanceError):
        clinic.name = "other"
    with pytest.raises(ValueError, match="read-only"):
        clinic.train.values[0, 0] = 1


def test_balanced_weights_make_the_classes_count_alike():
    task = clinic_task(class_weight="balanced")
    shares = np.bincount(task.train.targets) / len(task.train)
    np.testing.assert_allclose(task.target.objective.class_weights * shares, 0.5)
    assert clinic_task(class_weight={"ill": 9}).target.objective.decide(
        np.array([[0.2, 0.8], [0.05, 0.95]])
    ).tolist() == [0, 1]


def test_by_default_everything_costs_half_the_blind_loss(clinic, cube):
    shares = np.bincount(clinic.train.targets) / len(clinic.train)
    assert clinic.resolve_cost_weight() * 31.37 == pytest.approx(-0.5 * shares @ np.log(shares))
    line = line_task(prices={"a": 100, "b": 100, "c": 100})
    blind = np.abs(line.train.targets - np.median(line.train.targets)).mean()
    assert line.resolve_cost_weight() * 300 == pytest.approx(0.5 * blind)
    assert [cube.resolve_cost_weight(*given) for given in ((), (None, 5), (0.2, 5))] == [0.05, 0, 0.2]


@pytest.mark.parametrize(
    ("edit", "options", "message"),
    [
        (None, {"target": "stat"}, "'stat'.*Did you mean 'state'"),
        (None, {"drop": ["wart"]}, "drop names 'wart'"),
        (None, {"kind": "ranking"}, "kind must be one of"),
        (None, {"kind": "regression"}, "needs numbers"),
        (None, {"class_weight": {"sick": 2}}, "'sick'"),
        (None, {"val": clinic_frame().drop(columns="age")}, "val rows lack the column 'age'"),
        (lambda f: f.assign(state="ill"), {}, "same value in every row"),
        (lambda f: f.head(3), {}, "at least 5 rows"),
        (lambda f: f.rename(columns={"pulse": "age"}), {}, "Several columns are called 'age'"),
        (lambda f: f[["state"]], {}, "no feature"),
    ],
)
def test_bad_tables_are_explained(edit, options, message):
    with pytest.raises(ValueError, match=message):
        Task.from_frame(edit(clinic_frame()) if edit else clinic_frame(), **{"target": "state", **options})


def test_panels_fees_and_known_features(clinic):
    assert [(test.name, test.features, test.price, test.fee) for test in clinic.tests] == [
        ("marker", ("marker",), 5.17, 2.1),
        ("sugar", ("sugar",), 3.1, 2.1),
        ("ecg", ("pulse", "rhythm"), 20, 0),
        ("ward", ("ward",), 1, 0),
    ]
    assert clinic.prices.known.tolist() == [True, False, False, False, False, False]
    assert clinic.prices.total == 31.37


def test_a_price_table_in_any_order_equals_the_mapping(clinic):
    rows = [{"feature": name, **(p if isinstance(p, dict) else {"price": p})} for name, p in CLINIC_PRICES.items()]
    assert Task.from_frame(clinic_frame(), "state", prices=pd.DataFrame(rows[::-1])).prices == clinic.prices


def test_a_free_feature_with_a_fee_is_not_known():
    task = line_task(prices={"a": {"price": 0, "fee_group": "visit", "fee": 9}, "b": 0, "c": 5}, drop="c")
    assert [test.name for test in task.tests] == ["a"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"ward": ...}, "leaves out 'ward'"),
        ({"wardd": 1}, "'wardd', which matches no feature. Did you mean 'ward'"),
        ({"ward": -1}, "price of 'ward'"),
        ({"ward": float("nan")}, "price of 'ward'"),
        ({"ward": "cheap"}, "price of 'ward'"),
        ({"ward": 1e-9}, "below the smallest amount"),
        ({"ward": {"cost": 1}}, "unknown field 'cost'"),
        ({"ward": {"price": 1, "fee": 2}}, "no fee_group"),
        ({"ward": {"price": 21, "test": "ecg"}}, "'ecg' disagree on its price"),
        ({"ward": {"price": 1, "fee_group": "blood", "fee": 3}}, "'blood' disagree"),
        (dict.fromkeys(CLINIC_PRICES, 0), "nothing to buy"),
    ],
)
def test_bad_prices_are_explained(change, message):
    prices = {name: price for name, price in (CLINIC_PRICES | change).items() if price is not ...}
    with pytest.raises(ValueError, match=message):
        Task.from_frame(clinic_frame(), "state", prices=prices)
