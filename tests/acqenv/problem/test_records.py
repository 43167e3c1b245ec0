"""Records in which someone chose whom to test: what an empty cell means, and what is drawn for it."""

import io

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import acqenv
from acqenv import Task
from acqenv.problem.records import tally
from acqenv.scoring.intervals import mean_interval, restored_groups
from tests.helpers import Counting, Script, by_hand, hunch_frame, hunch_task

PRICES = """feature,price,test,requires,empty
age,0,,,
smoker,1,,,
packs,1,,smoker=yes,
pulse,20,ecg,,
rhythm,20,ecg,,
scan,50,,,
swab,2,,,No-Result
"""
#: age, smoker, packs, pulse, rhythm, scan, swab
KINDS = [
    [50, "yes", 1.5, 70, 1.5, 3, 1.5],
    [None, "no", None, None, None, None, None],
    [60, "yes", None, 80, None, "no result", 2.5],
    [70, None, None, 60, 2.5, 4, 3.5],
]


def kinds(**options):
    frame = pd.DataFrame(KINDS * 12, columns=["age", "smoker", "packs", "pulse", "rhythm", "scan", "swab"])
    frame["y"] = np.arange(48) // 4 % 2
    return Task.from_frame(frame, "y", prices=pd.read_csv(io.StringIO(PRICES)), val=frame, test=frame, **options)


@pytest.mark.filterwarnings("ignore:The (test|recorded)")
def test_three_kinds_of_empty():
    task = kinds(keep=True)
    assert task.test.unordered[:4].astype(int).tolist() == [
        [0, 0, 0, 0, 0, 0, 0],
        [0, 0, 0, 1, 1, 1, 0],  # a known feature stays empty, and packs does not apply
        [0, 0, 1, 0, 0, 0, 0],  # a gap in a panel and the words are no result
        [0, 1, 1, 0, 0, 0, 0],
    ]
    counts = {line.pop("test"): list(line.values())[:4] for line in tally(task.schema, task.test)}
    assert counts == {  # with a result, no result, not ordered, does not apply
        "smoker": [36, 0, 12, 0],
        "packs": [12, 0, 24, 12],
        "ecg": [24, 12, 12, 0],
        "scan": [24, 12, 12, 0],
        "swab": [36, 12, 0, 0],
    }
    rows, smoker = task.restored.train, task.features[1]
    assert rows.present[:, 2].tolist() == [smoker.decode(code) == "yes" for code in rows.values[:, 1]]
    assert kinds(keep=True, empty="no result").test.unordered is None


def test_a_wrong_meaning_is_explained():
    with pytest.raises(ValueError, match=r"empty.*Did you mean 'not ordered'"):
        hunch_task(empty="not orderd")
    prices = {
        "a": {"price": 1, "test": "t", "empty": "no result"},
        "b": {"price": 1, "test": "t", "empty": "not ordered"},
    }
    with pytest.raises(ValueError, match="'t' disagree"):
        hunch_task(prices=prices | {"age": 0, "noise": 1})


def test_complete_rows_and_built_in_gaps_are_left_as_they_are(cube):
    gappy = acqenv.load_task("BreastCancer", missing_rate=0.3)
    assert all(task.restored is task and task.restorations("test") == [task.test] for task in (cube, gappy))


def test_drawn_values_keep_the_tests_worth_and_its_link_with_others():
    """The test a is 2 higher for the ill, and b repeats it with an error of 1. Both were ordered mostly for the ill."""
    task = hunch_task(4000)
    rows, (_, a, b, _) = task.restored.train, task.features
    own = pd.DataFrame(
        {one.name: list(map(one.decode, cells)) for one, cells in zip((a, b), rows.values.T[1:], strict=False)}
    )
    by_class = own.groupby(rows.targets)
    assert by_class["a"].mean().tolist() == pytest.approx([2, 0], abs=0.15)
    assert by_class["a"].std().tolist() == pytest.approx([1, 1], abs=0.12)
    assert (own["b"] - own["a"]).std() == pytest.approx(1, abs=0.15)


@settings(max_examples=15)
@given(st.integers(0, 999), st.floats(0.05, 0.9), st.booleans())
@pytest.mark.filterwarnings("ignore:The (test|recorded)")
def test_only_unordered_cells_are_drawn_and_each_is_a_value_that_occurred(seed, share, has_classes):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"a": rng.normal(size=90), "b": rng.choice([*"xyz"], 90), "c": rng.integers(9, size=90)})
    frame = frame.mask(rng.random((90, 3)) < share).assign(y=np.arange(90) % 3 if has_classes else rng.normal(size=90))
    task = Task.from_frame(frame, "y", val=frame, test=frame, keep=True)
    for rows in (task.restored.train, *task.restorations("test")):
        recorded = task.test.present
        assert rows.present.all() and (rows.values[recorded] == task.test.values[recorded]).all()
        assert all(np.isin(new, old).all() for new, old in zip(rows.values.T, task.test.values.T, strict=True))


def test_the_test_rows_teach_nothing():
    frame = hunch_frame(800)
    one, other = (hunch_task(frame=frame, test=hunch_frame(200, seed)) for seed in (1, 2))
    np.testing.assert_array_equal(one.restored.train.values, other.restored.train.values)


@pytest.mark.parametrize("split", ["train", "test"])
def test_in_an_env_a_purchase_gives_a_value_and_fails_as_often_as_in_the_records(split):
    frame = hunch_frame(3000)
    task = hunch_task(
        frame=frame.assign(a=frame["a"].astype(object).mask(frame["a"].notna() & (frame.index % 5 == 0), "no result"))
    )
    env = gym.make_vec("acqenv:FeatureAcquisition-Tabular-v1", 600, **by_hand(task, split=split))
    env.reset(seed=0), env.step(np.zeros(600, int))
    observed = task.layout.split(env.step(np.ones(600, int))[0]).observed
    assert observed[:, 1:3].mean(axis=0) == pytest.approx([0.8, 1], abs=0.07)


def test_evaluate_says_what_share_of_the_purchases_was_restored():
    task = hunch_task()
    scores = acqenv.evaluate(Script(task, [0]), task, predictor=Counting(task))
    assert scores["restored_share"] == pytest.approx(1 - task.test.present[:, 1].mean())
    assert (scores["mean_features"], scores["n_rows"], np.sum(scores["confusion"])) == (1, 200, 200)


def test_current_practice_is_billed_for_what_was_ordered():
    task = hunch_task()
    scores = acqenv.current_practice(task, predictor=Counting(task))
    assert scores["mean_spent"] == pytest.approx((task.test.present @ [0, 2, 3, 1]).mean())
    assert scores.keys() == acqenv.evaluate(Script(task, []), task, predictor=Counting(task)).keys()
    assert scores["restored_share"] == 0 and 0.8 < acqenv.current_practice(task)["auroc"] < 0.95


def test_intervals_widen_by_how_far_the_restorations_differ():
    rows = np.random.default_rng(0).normal(size=400)
    groups, plain = restored_groups(np.arange(400), 8), mean_interval(rows)
    assert mean_interval(np.tile(rows, 8), groups) == pytest.approx(plain, abs=1e-3)
    shifts = np.tile([0.1, -0.1], 4)
    wide = mean_interval((rows + shifts[:, None]).ravel(), groups)
    error = np.sqrt(rows.var(ddof=1) / 400 + (1 + 1 / 8) * shifts.var(ddof=1))  # Rubin's rules
    assert 1.96 * error < wide.high - wide.value < 2.4 * error


@pytest.mark.parametrize(
    ("ordered", "words", "open_to"),
    [
        (lambda frame: frame.index < 20, r"'a' was ordered for 1\d of the 1,600 rows, .*Order it for 1\d more", []),
        (lambda frame: frame["state"] == "ill", "0 of the .* rows other than 'ill'", []),
        (lambda frame: frame["age"] >= 50, r"0 of the .* rows with age<49.5.*not bought there", range(50, 90)),
    ],
)
def test_a_test_is_not_on_offer_where_the_records_cannot_tell_its_worth(ordered, words, open_to):
    frame = hunch_frame(2000, complete=True)
    with pytest.warns(UserWarning, match=words):
        task = Task.from_frame(
            frame.assign(a=frame["a"].where(ordered(frame))),
            "state",
            prices={"age": 0, "a": 1, "b": 1, "noise": 1},
            keep="a",
        )
    env = gym.make_vec("acqenv:FeatureAcquisition-Tabular-v1", 200, **by_hand(task))
    seen = task.layout.split(env.reset(seed=0)[0])
    ages = [round(task.features[0].decode(code)) for code in seen.values[:, 0]]
    assert seen.legal[:, 0].tolist() == [age in open_to for age in ages] and seen.legal[:, 1].all()


@pytest.mark.filterwarnings("ignore:The (test|recorded)")
@pytest.mark.parametrize("by", ["random", "seen", "label", "value"])
def test_missing_by_empties_only_the_rows_to_learn_from(by):
    whole, task = acqenv.load_task("BreastCancer"), acqenv.load_task("BreastCancer", missing_rate=0.5, missing_by=by)
    np.testing.assert_array_equal(task.test.values, whole.test.values)
    lacking = task.train.unordered[:, task.train.unordered.any(axis=0)]
    assert lacking.mean() == pytest.approx(0.5, abs=0.04) and task.restored.train.present.all()
    lead = abs(np.subtract(*(lacking[task.train.targets == k].mean() for k in (0, 1))))
    assert lead < 0.03 if by == "random" else lead > 0.5 if by == "label" else 0.1 < lead < 0.5
