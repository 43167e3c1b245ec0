"""Prerequisites, skip logic, overlapping panels and outages, worked by hand."""

import re

import numpy as np
import pytest

import acqenv
from acqenv.problem.schema import Schema
from tests.helpers import SURVEY_PRICES, Resampling, by_hand, survey_frame, survey_task


@pytest.fixture(scope="module")
def survey():
    return survey_task()


def episode(task, *tests, budget=None, illegal="raise", **wanted):
    """The legal tests and the bill after buying `tests`, on the first training row with the wanted values."""
    rows = ({f.name: f.decode(v) for f, v in zip(task.features, row, strict=True)} for row in task.train.values)
    row = next(k for k, row in enumerate(rows) if all(check(row[name]) for name, check in wanted.items()))
    env = acqenv.AcquisitionEnv(**by_hand(task, budget=budget, illegal=illegal))
    env.reset(seed=0, options={"row": row})
    spent = sum(env.step(task.prices.index[name]) and env.last_step.price[0] for name in tests)
    return {test.name for test, legal in zip(task.tests, env.action_masks(), strict=False) if legal}, spent


def test_a_follow_up_question_opens_only_for_those_to_whom_it_applies(survey):
    assert "packs per day" not in episode(survey, smoker="yes".__eq__)[0]
    assert "packs per day" in episode(survey, "smoker", smoker="yes".__eq__)[0]
    assert "packs per day" not in episode(survey, "smoker", smoker="no".__eq__)[0]


def test_a_test_needs_all_of_its_conditions(survey):
    assert "biopsy" not in episode(survey, age=lambda age: age > 50)[0]
    assert "biopsy" in episode(survey, "ultrasound", age=lambda age: round(age) == 50)[0]
    assert "biopsy" not in episode(survey, "ultrasound", age=lambda age: round(age) == 49)[0]
    assert "biopsy" not in episode(survey, "ultrasound", age=lambda age: age > 50, budget=459.99)[0]


def test_a_bundle_stays_on_offer_after_a_part_but_not_the_other_way_round(survey):
    assert episode(survey, "glucose", "metabolic panel")[1] == 4 + 9 + 2
    with pytest.raises(ValueError, match="'glucose' would reveal nothing new"):
        episode(survey, "metabolic panel", "glucose")


def test_an_illegal_action_names_the_condition(survey):
    with pytest.raises(ValueError, match="'packs per day' requires smoker=yes"):
        episode(survey, "packs per day")


def test_a_prerequisite_may_come_in_a_bundle():
    task = survey_task(SURVEY_PRICES.replace("ultrasound;age>=50", "glucose"))
    assert "biopsy" in episode(task, "metabolic panel")[0]


def test_a_shortlist_keeps_a_prerequisite_that_comes_in_a_bundle():
    task = survey_task(
        SURVEY_PRICES.replace("ultrasound;age>=50", "sugar;age=>50").replace("glucose,4,,", "glucose,4,sugar,")
    )
    narrow = task.schema.narrowed([task.prices.index[name] for name in ("metabolic panel", "biopsy")])[0]
    assert [str(gate.condition) for gate in narrow.gates.gates] == ["age>=50", "glucose"]


def test_a_free_question_with_a_condition_is_not_known_from_the_start():
    task = survey_task(SURVEY_PRICES.replace("packs per day,1", "packs per day,0"))
    assert [feature.name for feature in task.schema.known] == ["age"]
    assert episode(task, "smoker", "packs per day", smoker="yes".__eq__)[1] == 1


def test_a_limit_far_out_in_a_tail_is_kept_exactly():
    with pytest.warns(UserWarning, match="No training row meets what the test 'biopsy' requires: age>1000"):
        task = survey_task(SURVEY_PRICES.replace("ultrasound;age>=50", "age>1000"))
    rows = np.zeros((3, len(task.features)), np.float32)
    place = task.prices.features.index("age")
    rows[:, place] = task.features[place].encode(np.array([999, 1000, 1001]))
    assert task.schema.gates.applying(rows)[:, task.prices.index["biopsy"]].tolist() == [False, False, True]


@pytest.mark.parametrize("transitions", ["pvae", "pvae-stepwise"])
def test_a_question_that_does_not_apply_is_no_failed_test_among_samples(survey, transitions):
    class Redrawing(Resampling):
        def sample_missing(self, values, observed, rngs, targets):
            return np.where(observed, values, self.sample(len(values), rngs[0])[0]), targets

    how = {"transitions": transitions, "generator": Redrawing(survey), "real_fraction": 0}
    env, packs = acqenv.AcquisitionVectorEnv(64, **by_hand(survey, **how)), survey.prices.index["packs per day"]
    env.reset(seed=0)
    applies = survey.layout.split(env.step(np.full(64, survey.prices.index["smoker"]))[0]).legal[:, packs] > 0
    seen = survey.layout.split(env.step(np.full(64, packs))[0]).observed[
        :, survey.prices.features.index("packs per day")
    ]
    assert 20 < applies.sum() < 60 and np.array_equal(seen > 0, applies)


def test_each_test_is_out_in_its_share_of_the_episodes_and_costs_nothing(clinic):
    env = acqenv.AcquisitionVectorEnv(500, **by_hand(clinic, outages=0.2))
    parts = clinic.layout.split(env.reset(seed=0)[0])
    np.testing.assert_allclose(1 - parts.legal[:, :-1].mean(axis=0), 0.2, atol=0.06)
    assert (parts.budget_left == 1).all() and not (parts.attempted * parts.legal[:, :-1]).any()
    np.testing.assert_array_equal(env.reset(seed=0)[0], np.hstack(parts))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("smoker=yes", "smokre=yes", "'smokre' is not a feature. Did you mean 'smoker'"),
        ("smoker=yes", "smoker=often", "'smoker' must be one of 'no', 'yes'; got 'often'"),
        ("smoker=yes", "smoker>1", "'smoker' holds categories"),
        ("smoker=yes", "smoker=", "'' is no value of 'smoker'"),
        ("smoker=yes", "state=ill", "'state' is not a feature"),
        ("age>=50", "age= >50", "'>50' is no value of 'age'"),
        ("age>=50", "age>=old", "'age' must be a finite number"),
        ("ultrasound;", "ultrasond;", "neither a test nor a feature. Did you mean 'ultrasound'"),
        (
            "ultrasound,60,,,,",
            "ultrasound,60,,,,biopsy",
            "circle: 'ultrasound' requires 'biopsy', which requires 'ultrasound'",
        ),
        ("smoker,1,,,,", "smoker,1,,,,smoker=yes", "circle: 'smoker' requires 'smoker'"),
        ("glucose,9,metabolic panel", "glucose,9,", "names 'glucose' twice"),
        (
            "lab,2,\nsodium,9,metabolic panel,lab,2,",
            "lab,2,smoker\nsodium,9,metabolic panel,lab,2,age>3",
            "disagree on its requires",
        ),
    ],
)
def test_a_mistake_in_the_rules_is_named(old, new, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        survey_task(SURVEY_PRICES.replace(old, new))


def test_a_file_a_table_and_a_mapping_give_the_same_rules_and_they_are_saved(survey, tmp_path):
    survey_frame().to_csv(tmp_path / "rows.csv", index=False)
    typed = SURVEY_PRICES.replace("ultrasound;age>=50", "Age ≥ 50 ; Ultrasound;").replace("smoker=yes", "smoker = Yes")
    (tmp_path / "prices.csv").write_text(typed, "utf-8")
    lab = {"fee_group": "lab", "fee": 2}
    panel = {"price": 9, "test": "metabolic panel", **lab}
    mapping = {"age": 0, "glucose": [{"price": 4, **lab}, panel], "sodium": panel, "ultrasound": 60, "smoker": 1}
    mapping["biopsy"] = {"price": 400, "requires": ["ultrasound", "age>=50"]}
    mapping["packs per day"] = {"price": 1, "requires": "smoker=yes|YES"}
    assert acqenv.Task.from_file(tmp_path / "rows.csv", "state", prices=tmp_path / "prices.csv").prices == survey.prices
    assert survey_task(mapping).prices == survey.prices == Schema.from_json(survey.schema.to_json()).prices
