"""What workbooks, typed files and price lists say of themselves, and what must not be lost on the way to a number."""

import io

import numpy as np
import openpyxl
import pandas as pd
import polars
import pyreadstat
import pytest

from acqenv import Task
from acqenv.tables.columns.new_rows import read_features
from acqenv.tables.columns.values import check_value
from acqenv.tables.files import inspect_file
from acqenv.tables.reading.options import ReadOptions
from acqenv.tables.reading.reader import open_table
from tests.acqenv.tables.test_forms import write

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

N = 120
RNG = np.random.default_rng(0)
BASE = pd.DataFrame({"level": RNG.normal(50, 9, N).round(1), "state": RNG.choice(["ill", "well"], N)})
LONG = 10**18 + np.arange(N) // 4


def column_of(path, name, **options):
    found = inspect_file(path, target="state", **options)
    return next((one for one in found["features"] if one["name"] == name), None), " ".join(found["notices"])


def read_as(task, path, name):
    values = read_features(task.schema, open_table(path, ReadOptions()), []).values
    feature = task.features[place := task.prices.features.index(name)]
    return [feature.decode(one) if feature.categories or one != one else one for one in values[:, place]]


def sheet_of(frame, left=0):
    book = openpyxl.Workbook()
    for row in (frame.columns, *frame.to_numpy().tolist()):
        book.active.append([None] * left + list(row))
    return book, book.active


@pytest.mark.parametrize("left", [0, 2])
def test_a_merged_cell_fills_its_range_but_a_merged_title_stays_a_title(tmp_path, left):
    book, sheet = sheet_of(BASE.assign(who=[f"P{row // 4}" for row in range(N)], again=BASE["level"] + 1), left)
    sheet.insert_rows(1)
    sheet.cell(1, left + 1, "Ward 4")
    sheet.merge_cells(start_row=1, end_row=1, start_column=left + 1, end_column=left + 4)
    for top in range(3, N + 3, 4):
        sheet.merge_cells(start_row=top, end_row=top + 3, start_column=left + 3, end_column=left + 3)
    book.save(tmp_path / "t.xlsx")
    task = Task.from_file(tmp_path / "t.xlsx", "state", group="who")
    assert set(np.unique(task.groups["train"], return_counts=True)[1]) == {4} and "starts on line 2" in task.notices[0]


def test_error_cells_are_said_and_hidden_sheets_are_no_rivals(tmp_path):
    book, sheet = sheet_of(BASE)
    sheet["A5"] = "#NAME?"
    book.copy_worksheet(sheet).sheet_state = "veryHidden"
    book.save(tmp_path / "t.xlsx")
    level, said = column_of(tmp_path / "t.xlsx", "level")
    assert level["n_missing"] == 1 and "spreadsheet errors, read as missing: '#NAME?' on line 5" in said


@pytest.mark.parametrize("writer", [pyreadstat.write_dta, pyreadstat.write_sav])
def test_value_labels_belong_to_each_file(tmp_path, writer):
    wards = {"ward": {1: "er", 2: "icu", 3: "surgery"}}
    writer(BASE.assign(ward=[1, 2, 3] * 40), tmp_path / "old", variable_value_labels=wards)
    writer(BASE[:2].assign(ward=[1, 2]), tmp_path / "new", variable_value_labels={"ward": {1: "icu", 2: "surgery"}})
    task = Task.from_file(tmp_path / "old", "state")
    assert read_as(task, tmp_path / "new", "ward") == ["icu", "surgery"]
    assert read_as(task, write(tmp_path / "bare", "level,ward\n50,1\n51,icu\n"), "ward") == ["er", "icu"]


def test_a_missing_range_is_whole_and_belongs_to_its_file(tmp_path):
    ranges = {"missing_ranges": {"level": [{"lo": -9, "hi": -1}]}}
    pyreadstat.write_sav(BASE.assign(level=BASE["level"].mask(BASE.index < 3, -9)), tmp_path / "old", **ranges)
    pyreadstat.write_sav(pd.DataFrame({"level": [-7, 99]}), tmp_path / "new", missing_ranges={"level": [99]})
    task = Task.from_file(tmp_path / "old", "state")
    assert check_value(task.features[0], -7) is None and read_as(task, tmp_path / "new", "level") == [-7, None]


def test_a_nominal_variable_holds_categories_also_with_an_unlabelled_code(tmp_path):
    about = {"variable_value_labels": {"ward": {1: "er", 2: "icu"}}, "variable_measure": {"ward": "nominal"}}
    pyreadstat.write_sav(BASE.assign(ward=[1, 2, 7] * 40), tmp_path / "t", **about)
    assert Task.from_file(tmp_path / "t", "state").features[1].categories == (7, "er", "icu")


def test_a_time_does_not_wrap_at_24_hours(tmp_path):
    pyreadstat.write_sav(
        BASE.assign(stay=np.arange(N) % 72 * 3600.0), tmp_path / "t", variable_format={"stay": "TIME8"}
    )
    assert column_of(tmp_path / "t", "stay")[0]["values"]["max"] == 71 * 3600


@pytest.mark.parametrize("source", ["pandas", "polars", "parquet"])
def test_long_ids_never_become_floats(tmp_path, source):
    frame = BASE.assign(who=pd.array([None, *LONG[1:]], "Int64") if source != "pandas" else LONG)
    polars.from_pandas(frame).write_parquet(tmp_path / "t")
    make, table = (Task.from_file, tmp_path / "t") if source == "parquet" else (Task.from_frame, frame)
    task = make(polars.from_pandas(frame) if source == "polars" else table, "state", group="who")
    assert len(set(task.groups["train"])) >= 18 and set(task.test_table["who"].dropna()) <= set(LONG.tolist())


@pytest.mark.parametrize(
    "write_as", [pd.DataFrame.to_parquet, lambda frame, path: frame.to_stata(path, write_index=False)]
)
def test_a_float32_means_its_shortest_decimal(tmp_path, write_as):
    write_as(BASE.assign(level=BASE["level"].mask(BASE.index < 9, 71.7).astype(np.float32)), tmp_path / "t")
    assert column_of(tmp_path / "t", "level", na_values=71.7)[0]["n_missing"] == 9


@pytest.mark.parametrize("index", [pd.RangeIndex(5, N + 5, name="visit"), pd.Index(RNG.permutation(N), name="visit")])
def test_a_named_index_is_an_id(tmp_path, index):
    BASE.set_axis(index).to_parquet(tmp_path / "t")
    task = Task.from_file(tmp_path / "t", "state")
    assert task.prices.features == ("level",) and task.test_table.attrs["ids"] == ["visit"]


@pytest.mark.parametrize("as_file", [True, False])
@pytest.mark.parametrize(
    ("classes", "options"),
    [
        ((44000006, 12345678901234567, 12345678901234569), {}),
        (("03.50", "2.1", "2.10"), {"kind": "classification"}),
        (("250.0", "250.00", "401.9"), {"kind": "classification"}),
        (("0", "1", "2", "3+"), {}),
    ],
)
def test_codes_stay_as_written(tmp_path, classes, options, as_file):
    frame = BASE.assign(state=np.resize(classes, N), code=RNG.permutation(np.resize(classes, N)))
    frame.to_csv(tmp_path / "t", index=False)
    make, table = (Task.from_file, tmp_path / "t") if as_file else (Task.from_frame, frame)
    task = make(table, "state", categorical="code", **options)
    assert task.target.classes == task.features[1].categories == classes
    assert read_as(task, tmp_path / "t", "code") == frame["code"].tolist()


def test_arff_as_weka_reads_it(tmp_path):
    head = (
        "@relation r\n@attribute x real % mm\n@attribute day date \"ddMMyyyy\"\n@attribute y {yes,no,'a, b'}\n@data\n"
    )
    rows = ["{x},{day},yes % checked", "{x} {day} no {{5}}", "{x}, '{day}', \"a, b\"", "{x},\"{day}\",'a, b'"]
    body = "\n".join(rows[n % 4].format(x=n * 7 % 11, day=f"{1 + n % 10:02}{1 + n // 10:02}2024") for n in range(60))
    task = Task.from_file(path := write(tmp_path / "t", head + body), "y", time="day")
    assert task.target.classes == ("a, b", "no", "yes") and list(task.test_table.index) == list(range(54, 66))
    assert "weights" in task.notices[0] and "holds dates" in Task.from_file(path, "y").notices[1]


@pytest.mark.parametrize(
    ("encoding", "labels"),
    [("gbk", ("男性", "女性", "北京")), ("cp1250", ("Łódź", "Kraków", "Gdańsk")), ("euc_kr", ("남자", "여자", "서울"))],
)
def test_other_encodings(tmp_path, encoding, labels):
    BASE.assign(x=np.resize(labels, N)).to_csv(buffer := io.BytesIO(), index=False, encoding=encoding)
    found, said = column_of(write(tmp_path / "t", buffer.getvalue()), "x")
    assert set(found["values"]["counts"]) == set(labels) and "--encoding" in said


@pytest.mark.parametrize(
    "content",
    [
        "Item,Unit Price\nlevel,0\nserum marker level,12.50\n",
        "Procedure ID,Description,Amount\n101,level,0\n102,serum marker level,12.50\n",
        "level:\t\t\t0.00\nserum marker level:\t12.50\n",
        "level: 0\r\nserum marker level: 12,50\r\n\r\n",
    ],
)
def test_forms_of_price_lists(tmp_path, content):
    frame = BASE.assign(**{"serum marker level": RNG.normal(size=N)})
    task = Task.from_frame(frame, "state", prices=write(tmp_path / "p", content))
    assert [(test.name, test.price) for test in task.tests] == [("serum marker level", 12.5)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("feature,price\nlevel,#DIV/0!\n", "'#DIV/0!', which is a spreadsheet error"),
        ("feature,price,fee_group,fee\nlevel,4,draw,#REF!\n", "fee of 'level' on line 2 is '#REF!'"),
        ("feature,price\nlevel,$4\nstate,€5\n", "one currency"),
        ("Code,Amount\n101,4\n", "no column 'feature'"),
    ],
)
def test_a_doubtful_price_list_is_refused(tmp_path, content, message):
    with pytest.raises(ValueError, match=message):
        Task.from_frame(BASE, "state", prices=write(tmp_path / "p", content))
