"""What the reader says, what it refuses, and the options that settle its doubts."""

import io
import warnings
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from acqenv import Task
from acqenv.tables.files import inspect_file
from acqenv.tables.reading import options as limits
from acqenv.tables.reading.options import ReadOptions
from tests.helpers import clinic_frame
from theory.tables import read_table


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (tmp_path / "table").write_bytes(content.encode() if isinstance(content, str) else content)
        frame, notices = read_table(tmp_path / "table", ReadOptions(**options))
        return frame.astype(object).where(frame.notna(), None).to_dict("list"), " ".join(notices)

    return read


def book(**sheets):
    workbook, buffer = openpyxl.Workbook(), io.BytesIO()
    for name, cells in sheets.items():
        sheet = workbook.create_sheet(name)
        for place, value in cells.items():
            sheet[place] = value
    workbook.save(buffer)
    return buffer.getvalue()


@pytest.mark.parametrize("content", ["x;y\n1.234;a\n2.500;b\n", 'x,y\n"1,234",a\n"2,500",b\n'])
def test_an_ambiguous_number_names_its_line_and_the_option(read, content):
    with pytest.raises(ValueError, match=r"'x', '1[.,]234' on line 2.*--decimal"):
        read(content)
    assert {tuple(read(content, decimal=mark)[0]["x"]) for mark in ".,"} == {(1.234, 2.5), (1234, 2500)}


def test_another_column_settles_the_decimal_mark_and_that_is_said(read):
    table, notices = read("x;y\n1.234;0,5\n2.500;7\n")
    assert table == {"x": [1234, 2500], "y": [0.5, 7]} and "--decimal" in notices


def test_a_workbooks_own_numbers_are_never_ambiguous(read):
    assert read(book(s={"A1": "x", "B1": "y", "A2": 1.234, "B2": "0,5"}))[0] == {"x": [1.234], "y": [0.5]}


def test_spellings_of_numbers(read):
    assert read("x\ty\n1e3\t45%\n(2.5)\t5 %\n+.5\t\uff15%\n")[0] == {"x": [1000, -2.5, 0.5], "y": [0.45, 0.05, 0.05]}


@pytest.mark.parametrize(
    ("content", "options", "expected", "said"),
    [
        ("x,c\n1,None\n2,mild\n3,severe\n", {}, "None", ""),
        ("x,c\n1,NA\n2,EU\n3,APAC\n", {}, "NA", "--na-values"),
        ("x,c\n1,NA\n,red\n3,blue\n", {}, "NA", "--na-values"),
        ("x,c\n1,NA\nNA,red\n3,blue\n", {}, None, "--not-missing"),
        ("x,c\n1,NA\nNA,red\n3,blue\n", {"not_missing": "NA"}, "NA", ""),
        ("x,c\n1,None\n2,mild\n3,severe\n", {"na_values": "none"}, None, ""),
    ],
)
def test_a_category_called_none_or_na_is_never_lost_silently(read, content, options, expected, said):
    table, notices = read(content, **options)
    assert table["c"][0] == expected
    assert said in notices if said else not notices


def test_a_stray_cell_is_reported_with_its_line(read):
    table, notices = read("A title\n\nx,y,z\n1,a,1\n2,b,1\noops,a,1\n4,b,1\n5,a,1\n")
    assert table["x"] == [1, 2, None, 4, 5] and "'oops' on line 6" in notices


def test_numbers_can_be_declared_missing(read):
    assert read("x,y\n-999.0,a\n2,b\n", na_values=-999)[0]["x"] == [None, 2]


def test_case_is_merged_aloud_unless_it_matters(read):
    table, notices = read("n,gene\n1,AA\n2,aa\n3,AA\n")
    assert set(table["gene"]) == {"AA"} and "--match-case" in notices
    assert read("n,gene\n1,AA\n2,aa\n3,AA\n", match_case=True) == ({"n": [1, 2, 3], "gene": ["AA", "aa", "AA"]}, "")


def test_duplicate_names_keep_both_columns(read, tmp_path):
    table, notices = read("x,x,x.2\n1,2,3\n")
    assert table == {"x": [1], "x.3": [2], "x.2": [3]} and "Several columns" in notices
    with pytest.raises(ValueError, match="Several different columns are called 'x'"):
        Task.from_file(tmp_path / "table", "x")


@pytest.mark.parametrize(
    ("content", "options", "names"),
    [
        ("0,1,2\n5,6,7\n8,9,1\n", {}, ["0", "1", "2"]),
        ("region,2019,2020\nnorth,1,2\nsouth,3,4\n", {}, ["column1", "column2", "column3"]),
        ("region,2019,2020\nnorth,1,2\nsouth,3,4\n", {"header": True}, ["region", "2019", "2020"]),
        ("colour,size\nred,big\nblue,big\n", {}, ["colour", "size"]),
        ("red,big\nred,small\nblue,big\n", {}, ["column1", "column2"]),
        ("a b\nr1 1 2\nr2 3 4\n", {}, ["column1", "a", "b"]),
        ("junk,junk\na,b\n1,2\n", {"skip_rows": 1}, ["a", "b"]),
        ("a:b\n1:2\n", {"separator": ":"}, ["a", "b"]),
        ('a,b\n1,"two\nlines"\n2,x;y\n', {}, ["a", "b"]),
    ],
)
def test_the_header_is_found_or_its_absence_is_said(read, content, options, names):
    table, notices = read(content, **options)
    assert list(table) == names and ("--header" in notices) == ("column2" in names)


def test_other_scripts_are_decoded(read):
    content = "имя,город\n" + "давление,Москва\nтемпература,Новосибирск\n" * 20
    table, notices = read(content.encode("cp1251"))
    assert table["город"][0] == "Москва" and "--encoding" in notices


def test_a_doubled_separator_is_mended_aloud(read):
    table, notices = read("a,b,c\n1,,2,3\n4,5,6\n7,8,9,\n")
    assert table == {"a": [1, 4, 7], "b": [2, 5, 8], "c": [3, 6, 9]} and "Line 2 has a doubled" in notices


def test_one_of_several_sheets_must_be_chosen(read):
    content = book(one={"A1": "a", "B1": "b", "A2": 1}, two={"A1": "c", "B1": "d", "A2": 2, "B2": 3})
    with pytest.raises(ValueError, match=r"'one', 'two'.*--sheet"):
        read(content)
    assert read(content, sheet="two")[0] == {"c": [2], "d": [3]}


def test_rows_of_a_workbook_have_the_numbers_that_excel_shows(read):
    cells = {"C4": "x", "D4": "y"} | {f"{column}{row}": row for column in "CD" for row in range(5, 11)} | {"C7": "oops"}
    assert "'oops' on line 7" in read(book(s=cells))[1]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (b"", {}, "empty"),
        ("a,b\n", {}, "no rows"),
        ("a,b\n1,2\n1,2,3,4\n5,6\n", {}, "Line 3 has 4 cells"),
        ('a,b\n1,"x\n2,y\n3,z\n', {}, "Line 2 opens a quote"),
        ("a b c\n1 2 3\n4 5\n6 7 8\n", {}, "Line 3 has fewer"),
        (bytes(range(256)) * 9, {}, "binary"),
        (b"\x1f\x8b\x08", {}, "archive or workbook is damaged"),
        (b"\xd0\xcf\x11\xe0", {}, "workbook is damaged, or needs a password"),
        (b"PK\x03\x04 cut off", {}, "workbook is damaged"),
        (pd.DataFrame({"a": [1]}).to_parquet()[:-20], {}, "Parquet file is damaged"),
        ("@relation r\n@attribute a numeric\n", {}, "no @data"),
        ("@relation r\n@attribute a numeric\n@data\n{0 1}\n", {}, "sparse"),
        ("a,é\n1,2\n".encode("latin-1"), {"encoding": "utf-8"}, "not utf-8"),
        ("a,b\n1,2\n", {"encoding": "runes"}, "not a known encoding"),
        ("a,b\n1,2\n", {"separator": "::"}, "one character"),
        (book(s={"A1": "a", "XFD1048576": 1}), {}, "above the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_is_explained(read, content, options, message):
    with pytest.raises(ValueError, match=message):
        read(content, **options)


@pytest.mark.parametrize("form", ["csv", "xlsx", "parquet"])
@pytest.mark.parametrize(
    ("limit", "unit"),
    [("MAX_FILE_BYTES", "bytes"), ("MAX_ROWS", "rows"), ("MAX_COLUMNS", "columns"), ("MAX_CELLS", "cells")],
)
def test_each_limit_holds_for_each_format(read, monkeypatch, form, limit, unit):
    buffer, frame = io.BytesIO(), clinic_frame(30)
    {"csv": frame.to_csv, "xlsx": frame.to_excel, "parquet": frame.to_parquet}[form](buffer, index=False)
    monkeypatch.setattr(limits, limit, 5)
    with pytest.raises(ValueError, match=f"{unit} or more, above the limit of 5"):
        read(buffer.getvalue())


def test_a_workbook_is_measured_unpacked(read, monkeypatch):
    buffer = io.BytesIO(book(s={"A1": "a"}))
    with zipfile.ZipFile(buffer, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", b" " * 2_000_000)
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 1_000_000)
    with pytest.raises(ValueError, match="unpacked workbook"):
        read(buffer.getvalue())


def noted(frame, target="state", **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        task = Task.from_frame(frame, target, **options)
    assert [str(warning.message) for warning in caught] == list(task.notices)
    return task


N = np.arange(600)


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("counter", N + 1, "an id"),
        ("PatientID", N * 7919 % 10007, "an id"),
        ("code", [f"P-{n}" for n in N], "an id"),
        ("seen", pd.Timestamp("2020-01-01") + pd.to_timedelta(N % 9, "D"), "dates"),
        ("seen", [f"{n % 5 + 1}/03/2024" for n in N], "dates"),
        ("remark", [f"felt dizzy for {n} days" for n in N], "free text"),
        ("site", "main", "same value"),
        ("unused", np.nan, "empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unusable_columns_are_set_aside_with_a_notice_and_need_no_price(name, values, reason):
    frame = clinic_frame()
    task = noted(frame.assign(**{name: values}), prices=dict.fromkeys(frame.columns[:-1], 1), empty="no result")
    assert len(task.features) == 6 and len(task.notices) == 1
    assert f"{name!r} is set aside" in task.notices[0] and reason in task.notices[0]
    assert len(noted(frame.assign(**{name: values}), keep=name).features) == 7


def test_real_measurements_are_not_mistaken_for_ids_or_constants():
    task = noted(
        clinic_frame().assign(platelets=N * 7919 % 10007, lipid=N * 13 % 601, ticked=np.where(N % 3, 1, np.nan)),
        empty="no result",
    )
    assert (len(task.features), task.notices) == (9, ())


def test_a_column_that_all_but_equals_the_target_is_set_aside_unless_priced_or_kept():
    frame, rng = clinic_frame(), np.random.default_rng(0)
    ill = frame["state"] == "ill"
    leaks = {"billed": np.where(ill ^ (N % 100 == 0), "A", "B"), "score": ill + rng.normal(0, 0.05, 600)}
    frame = frame.assign(**leaks)
    for options, n_features in (
        ({}, 6),
        ({"keep": "score"}, 7),
        ({"prices": dict.fromkeys(frame.drop(columns="state"), 1)}, 8),
    ):
        task = noted(frame, **options)
        assert [notice.split("'")[1] for notice in task.notices if "leak" in notice] == list(leaks)
        assert len(task.features) == n_features
    assert "'twice' is set aside" in noted(frame.assign(twice=2 * frame["marker"] + 1), "marker").notices[0]


def test_a_rare_class_does_not_make_every_column_a_leak():
    assert noted(clinic_frame().assign(state=np.where(N % 60, "well", "ill")), empty="no result").notices == ()


def test_stray_cells_in_a_frame_are_reported_too():
    frame = clinic_frame()
    task = noted(
        frame.assign(age=frame["age"].astype(object).mask(N == 7, "old"), pulse=frame["pulse"].mask(N == 9, np.inf))
    )
    assert "'old' in row 7" in task.notices[0] and "'inf' in row 9" in task.notices[1]
    assert task.features[0].type == "numeric"


def test_inspect_counts_rows_and_gaps(tmp_path):
    frame = clinic_frame(50)
    frame.assign(state=frame["state"].mask(frame.index < 2)).to_csv(tmp_path / "t.csv")
    found = inspect_file(tmp_path / "t.csv", target="State")
    assert (found["n_rows"], found["target"], found["kind"]) == (48, "state", "classification")
    assert found["features"][2] | {"values": None} == {
        "name": "sugar",
        "type": "numeric",
        "n_missing": frame["sugar"][2:].isna().sum(),
        "values": None,
    }
    assert "2 of 50 rows have no 'state'" in found["notices"][0]
    assert inspect_file(tmp_path / "t.csv", target=None)["n_rows"] == 50
