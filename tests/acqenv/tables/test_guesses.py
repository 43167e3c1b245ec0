"""Each guess about a table: that it is right, is said, can be overruled, and raises no false alarm."""

import warnings

import numpy as np
import pandas as pd
import pytest

from acqenv import Task
from acqenv.tables.files import inspect_file

N = 120
RNG = np.random.default_rng(0)
BASE = pd.DataFrame({"level": RNG.normal(50, 9, N).round(1), "state": RNG.choice(["ill", "well"], N)})
ROW = np.arange(N)
COUNTS = RNG.integers(20, 90, N)


@pytest.fixture
def look(tmp_path):
    """The column ``x`` as `inspect` shows it, and the notices."""

    def look(values, name="x", **options):
        BASE.assign(**{name: values}).to_csv(tmp_path / "t.csv", index=False)
        found = inspect_file(tmp_path / "t.csv", target="state", **options)
        column = next((one for one in found["features"] if one["name"] == name), {})
        return column.get("values"), column.get("n_missing"), " ".join(found["notices"])

    return look


def quietly(make, *arguments, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return make(*arguments, **options)


@pytest.mark.parametrize(
    ("usual", "codes"),
    [
        (COUNTS, [-999]),
        (COUNTS, [9999]),
        (COUNTS * 20 + 300, [-200]),
        (ROW % 5 + 1, [-9]),
        (ROW % 5 + 1, [98, 99]),
        (COUNTS / 7 - 8, [999.9]),
        (COUNTS - 50, [-999, -99999]),
    ],
)
def test_a_far_value_that_repeats_is_a_missing_code(look, usual, codes):
    values = np.where(ROW % 10 == 3, np.resize(codes, N // 10).repeat(10), usual)
    found, n_missing, said = look(values)
    assert n_missing == 12 and usual.min() <= found["min"] < found["max"] <= usual.max()
    assert "on line 5" in said and "--not-missing" in said
    assert look(values, not_missing=codes)[1:] == (0, "")


@pytest.mark.parametrize(
    "values",
    [
        np.where(ROW % 3, COUNTS + 5000, 0),
        np.minimum(COUNTS * 15, 999),
        np.where(ROW % 10, COUNTS, 99),
        ROW % 3 - 1,
        ROW % 7 - 1,
        np.where(ROW == 7, 700, COUNTS),
        np.where(ROW % 12, COUNTS % 20 + 1, 500),
        np.where(ROW % 12, COUNTS, 888),
        np.where(ROW % 12, COUNTS - 50, -400),
    ],
    ids=[
        "a spike at 0",
        "a cap",
        "an age of 99",
        "signs",
        "a scale from -1",
        "one large value",
        "doses",
        "eights",
        "debts",
    ],
)
def test_other_extremes_are_values(look, values):
    assert look(values)[1:] == (0, "")


@pytest.mark.parametrize(
    ("form", "scale"), [("{} mg/dL", 1), ("{}kg", 1), ("{} °C", 1), ("{} Years", 1), ("0:{:02d}:00", 60), ("{} m²", 1)]
)
def test_numbers_with_a_unit(look, form, scale):
    found, n_missing, said = look([form.format(n) for n in COUNTS % 60])
    assert (found["mean"], n_missing) == (pytest.approx(scale * (COUNTS % 60).mean()), 0) and "--categorical" in said


@pytest.mark.parametrize(("usual", "other"), [("{} kg", "{} lb"), ("${}", "€{}")])
def test_mixed_units_are_never_pooled(look, usual, other):
    _, n_missing, said = look([(other if row % 4 == 0 else usual).format(n) for row, n in enumerate(COUNTS)])
    assert n_missing == 30 and "mixes units" in said and "on line 2" in said


def test_bounds_keep_their_order(tmp_path):
    ladder = ["<0.01", "0.01", "0.02", "≥0.1", "0.2", ">0.2", "3", "3+"]
    frame = BASE.assign(x=np.resize(ladder, N))
    task = quietly(Task.from_frame, frame, "state", val=frame, test=frame[:8])
    assert (np.diff(task.test.values[:, 1]) > 0).all()


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("stage", ["1", "2", "3", "4a", "4b"]),
        ("answer", ["1", "2", "3", "4", "5", "don't know"]),
        ("site", ["0012", "0450", "7001"]),
        ("Post code", ["1010", "8020", "4020"]),
    ],
)
def test_codes_are_categories(look, name, labels):
    found, n_missing, said = look(np.resize(labels, N), name)
    assert (set(found["counts"]), n_missing) == (set(labels), 0) and "--numeric" in said
    assert "mean" in look(np.resize(labels, N), name, numeric=name)[0]


def test_a_numbered_id_is_set_aside_but_a_count_is_not(look):
    assert look(ROW * 7919 % 100_003, "Case No.")[0] is None
    assert look(COUNTS, "cell number")[1:] == (0, "")


def test_spreadsheet_errors_are_missing_however_many(look):
    found, n_missing, said = look(np.where(ROW % 4, np.resize(["#DIV/0!", "#WERT!", "#NAME?"], N), COUNTS.astype(str)))
    assert "mean" in found and n_missing == 90 and "spreadsheet errors" in said and "categorical" not in said


def test_rare_categories_are_pooled_and_new_ones_join_them():
    n = np.arange(12_000)
    frame = pd.DataFrame(
        {"product": [f"p{i // 2 % 1500}" if i % 2 else f"top{i % 7}" for i in n], "x": n**0.5, "y": n % 3}
    )
    with pytest.warns(UserWarning, match=r"'product' has 1,\d+ categories.*--drop"):
        task = Task.from_frame(frame, "y", test=frame[:2].assign(product=["top3", "brand new"]))
    assert [task.features[0].decode(code) for code in task.test.values[:, 0]] == ["top3", "(other)"]


def test_too_many_classes_get_advice_that_fits_a_target():
    frame = pd.DataFrame({"x": np.arange(3003) * 0.37 % 1, "y": [f"c{i % 1001}" for i in range(3003)]})
    with pytest.raises(ValueError, match=r"1,001 classes.*Group them") as caught:
        Task.from_frame(frame, "y")
    assert "drop" not in str(caught.value)


@pytest.mark.parametrize(("values", "kind"), [(ROW % 11, "classification"), (ROW % 30, "regression")])
def test_a_doubtful_kind_is_said(values, kind):
    with pytest.warns(UserWarning, match="different whole numbers.*--kind"):
        assert Task.from_frame(BASE.assign(state=values), "state").kind == kind
    assert Task.from_frame(BASE.assign(state=values), "state", kind="regression").notices == ()


def test_wild_targets_keep_their_rows_and_do_not_set_the_scale():
    level = BASE["level"].mask(ROW % 40 == 7, 45_000)
    task = Task.from_frame(BASE.assign(level=level), "level")
    targets = np.concatenate([task.rows(split).targets for split in ("train", "val", "test")])
    assert task.target.span < 100 and task.target.decode(np.sort(targets)) == pytest.approx(np.sort(level), rel=1e-5)


def test_copies_stay_in_one_split_whatever_their_ids():
    frame = pd.DataFrame(RNG.normal(size=(80, 3)).round(2)).add_prefix("x").assign(y=RNG.integers(2, size=80))
    frame = pd.concat([frame] * 4).assign(id=range(320))

    def shared(task):
        return {row.tobytes() for row in task.train.values} & {row.tobytes() for row in task.test.values}

    task = quietly(Task.from_frame, frame, "y")
    assert not shared(task) and (len(task.train), len(task.test)) == (192, 64) and "240 of 320" in task.notices[0]
    assert shared(quietly(Task.from_frame, frame, "y", split_copies=True))


def test_coarse_columns_that_repeat_by_chance_split_as_usual():
    frame = pd.DataFrame(RNG.integers(3, size=(1000, 4))).add_prefix("x").assign(y=RNG.integers(2, size=1000))
    task = Task.from_frame(frame, "y")
    np.testing.assert_array_equal(task.test.values, Task.from_frame(frame, "y", split_copies=True).test.values)


def test_test_rows_shape_neither_a_type_nor_the_classes():
    frame = BASE.assign(flag=ROW % 2, count=ROW % 4)
    lines = Task.from_frame(frame, "state").test_table.index
    changed = frame.astype({"count": object})
    changed.loc[lines, ["flag", "count"]] = [2, "many"]
    assert quietly(Task.from_frame, changed, "state").schema == Task.from_frame(frame, "state").schema
    task = quietly(Task.from_frame, frame, "state", test=frame[:3].assign(state=["ill", "gone", "well"]))
    assert task.target.classes == ("ill", "well") and list(task.test_table.index) == [0, 2]


def body(form):
    return "".join(
        form.format(level, state, "Tea" * (row % 2), "Milk" * (row % 3 > 0)) + "\n"
        for row, (level, state) in enumerate(BASE.values)
    )


@pytest.mark.parametrize(
    "header",
    [
        'level,state\nWhat was it?,How are you?\n"{""ImportId"":""QID1""}","{""ImportId"":""QID2""}"\n',
        "level,state\nOpen-Ended Response,Response\n",
        "level,state\nmmol/L,\n",
    ],
)
def test_further_header_rows_are_no_cases(tmp_path, header):
    (tmp_path / "t.csv").write_text(header + body("{},{}"))
    found = inspect_file(tmp_path / "t.csv", target="state")
    assert (found["n_rows"], len(found["target_values"]["counts"])) == (N, 2) and "--header-rows" in found["notices"][0]


def test_tick_boxes_get_their_options_names_and_unticked_is_an_answer(tmp_path):
    (tmp_path / "t.csv").write_text("level,state,Drinks?,\nResponse,Response,Tea,Milk\n" + body("{},{},{},{}"))
    _, tea, milk = inspect_file(tmp_path / "t.csv", target="state")["features"]
    assert (tea["name"], milk["name"]) == ("Drinks?: Tea", "Drinks?: Milk")
    assert milk["values"]["counts"] == {"Milk": 80, "(not ticked)": 40}


@pytest.mark.parametrize(("last", "n_rows"), [(f"{BASE['level'].sum():.1f},", N), ("51.5,", N + 1), ("6e6,ill", N + 1)])
def test_a_row_of_sums_is_no_case(tmp_path, last, n_rows):
    (tmp_path / "t.csv").write_text("level,state\n" + body("{},{}") + last)
    assert inspect_file(tmp_path / "t.csv", target=None)["n_rows"] == n_rows
    assert inspect_file(tmp_path / "t.csv", target=None, skip_footer=0)["n_rows"] == N + 1


@pytest.mark.parametrize("as_file", [True, False])
def test_prices_are_found_by_name_beside_billing_codes(tmp_path, as_file):
    prices = pd.DataFrame({"feature": ["level"], "CPT": [84484], "Unit cost": ["$12.50"]})
    prices.to_csv(path := tmp_path / "p.csv", index=False)
    with pytest.warns(UserWarning, match="'CPT' is not a field of a price list"):
        assert Task.from_frame(BASE, "state", prices=path if as_file else prices).tests[0].price == 12.5


@pytest.mark.parametrize("header", ["feature,billing code", "feature,a,b", "feature,cost 2025,cost 2026"])
def test_a_price_list_with_no_clear_price_is_refused(tmp_path, header):
    (tmp_path / "p.csv").write_text(f"{header}\nlevel{',5' * header.count(',')}\n")
    with pytest.raises(ValueError, match="no column 'price'"):
        Task.from_frame(BASE, "state", prices=tmp_path / "p.csv")


def test_a_file_of_text_that_is_sorted_by_its_label_loses_no_row_to_a_header(tmp_path):
    (tmp_path / "t.csv").write_text("".join(f"{'ab'[row >= 250]},name{row},text{row}\n" for row in range(300)))
    assert inspect_file(tmp_path / "t.csv", target=None)["n_rows"] == 300
