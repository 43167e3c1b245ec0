import numpy as np
import pandas as pd
import pytest

from acqenv import Task

RNG = np.random.default_rng(0)
X, Y = np.column_stack([RNG.normal(size=(60, 2)), RNG.integers(3, size=60)]), RNG.integers(2, size=60)


def test_arrays_give_the_task_of_the_same_frame():
    frame = pd.DataFrame(X, columns=["a", "target", "c"]).assign(target_=Y)
    expected = Task.from_frame(frame, "target_", prices={"a": 0, "target": 2, "c": 5}, categorical="c")
    task = Task.from_arrays(X, Y, [0, 2, 5], ["a", "target", "c"], categorical=[2])
    assert (task.schema, task.fingerprint) == (expected.schema, expected.fingerprint)


def test_given_splits_and_groups_are_kept():
    task = Task.from_arrays(X[:40], Y[:40], val=(X[40:50], Y[40:50]), test=(X[50:].tolist(), Y[50:]))
    assert task.prices.features == ("x0", "x1", "x2") and task.test.targets.tolist() == Y[50:].tolist()
    grouped = Task.from_arrays(X, Y, group=np.arange(60) // 6)
    assert set(np.bincount(grouped.test_table.index // 6)) == {0, 6}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": X[:, 0]}, "X must have the shape"),
        ({"y": Y[1:]}, r"got \(60, 3\) and \(59,\)"),
        ({"feature_names": ["a"]}, "one name for each column"),
        ({"prices": [1, 2]}, "prices has 2 entries"),
        ({"test": X}, "test must be a pair"),
        ({"group": [1, 2]}, "one value for each of the 60 rows"),
    ],
)
def test_a_wrong_shape_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        Task.from_arrays(**{"X": X, "y": Y, **arguments})
