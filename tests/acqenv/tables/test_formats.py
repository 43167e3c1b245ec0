"""Packed and typed files, their limits, and damaged ones."""

import bz2
import gzip
import io
import lzma
import random
import zipfile

import numpy as np
import pandas as pd
import polars
import pyarrow
import pyreadstat
import pytest
import xlwt

from acqenv import Task
from acqenv.tables.files import inspect_file
from acqenv.tables.reading import options as limits
from acqenv.tables.reading import unpacking
from tests.acqenv.tables.test_forms import DATA, FORMS, essence, write

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {"age": RNG.integers(20, 90, 60), "level": RNG.normal(size=60).round(2), "state": ["ill", "well"] * 30}
)
CSV = FRAME.to_csv(index=False).encode()


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def xls(path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("cases")
    for place, value in np.ndenumerate(np.array([FRAME.columns, *FRAME.to_numpy()], dtype=object)):
        sheet.write(*place, value)
    book.save(path)


CODED, LABELS = FRAME.assign(state=[1, 2] * 30), {"variable_value_labels": {"state": {1: "ill", 2: "well"}}}
WRITERS = {
    "gzip": lambda path: path.write_bytes(gzip.compress(CSV)),
    "bzip2": lambda path: path.write_bytes(bz2.compress(CSV)),
    "xz": lambda path: path.write_bytes(lzma.compress(CSV)),
    "zip": lambda path: path.write_bytes(zipped({"data/t.csv": CSV, "__MACOSX/._t.csv": "x", "README": "Hello"})),
    "zipped parquet": lambda path: path.write_bytes(zipped({"t": FRAME.to_parquet()})),
    "bytes in parquet": lambda path: FRAME.assign(state=FRAME["state"].str.encode("utf-8")).to_parquet(path),
    "xls": xls,
    "spss": lambda path: pyreadstat.write_sav(CODED, path, **LABELS),
    "stata": lambda path: pyreadstat.write_dta(CODED, path, **LABELS),
    "old stata": lambda path: FRAME.to_stata(path, write_index=False, version=114),
    "sas": lambda path: pyreadstat.write_xport(FRAME, path),
}


@pytest.mark.parametrize("form", WRITERS)
def test_each_format_gives_the_same_table(form, tmp_path):
    WRITERS[form](tmp_path / "data")
    task = Task.from_file(tmp_path / "data", "state")
    assert essence(task) == essence(Task.from_frame(FRAME, "state")) and task.notices == ()


@pytest.mark.parametrize("convert", [polars.from_pandas, pyarrow.table])
def test_polars_and_arrow_tables_serve_as_dataframes(convert):
    prices, frame = pd.DataFrame({"feature": ["age", "level"], "price": [0, 2]}), FRAME.astype({"state": "category"})
    assert essence(Task.from_frame(convert(frame), "state", prices=convert(prices))) == essence(
        Task.from_frame(frame, "state", prices=prices)
    )


def test_what_spss_declares_wins(tmp_path):
    frame = FRAME.assign(age=FRAME["age"].mask(FRAME.index < 5, 0), mood=[1, 2, 3, 4, 5, 8] * 10)
    labels = {"mood": {1: "never", 5: "always", 8: "refused"}}
    pyreadstat.write_sav(frame, tmp_path / "t", variable_value_labels=labels, missing_ranges={"age": [0], "mood": [8]})
    age, _, mood = inspect_file(tmp_path / "t", target="state")["features"]
    assert (age["n_missing"], mood["n_missing"], mood["values"]["mean"]) == (5, 10, 3)


def test_declared_categories_stay_so(tmp_path):
    FRAME.assign(ward=pd.Categorical([3, 7, 40] * 20)).to_parquet(tmp_path / "t")
    assert Task.from_file(tmp_path / "t", "state").features[-1].categories == (3, 7, 40)
    write(tmp_path / "a", "@relation r\n@attribute x real\n@attribute y {a,A,NA}\n@data\n" + "1,a\n2,A\n3,NA\n" * 9)
    assert Task.from_file(tmp_path / "a", "y", keep="x").target.classes == ("A", "a", "NA")


def test_one_of_several_files_in_a_zip_must_be_chosen(tmp_path):
    path = write(tmp_path / "t", zipped({"one.csv": CSV, "two.csv": "a,b\n1,2"}))
    with pytest.raises(ValueError, match=r"'one\.csv', 'two\.csv'.*--sheet"):
        inspect_file(path, target=None)
    assert inspect_file(path, target=None, sheet="one.csv")["n_rows"] == 60


@pytest.mark.parametrize("form", ["gzip", "bzip2", "xz", "zip", "spss", "stata", "sas"])
@pytest.mark.parametrize(("limit", "value"), [("MAX_ROWS", 50), ("MAX_COLUMNS", 2), ("MAX_FILE_BYTES", len(CSV) - 1)])
def test_the_limits_hold_once_unpacked(form, limit, value, tmp_path, monkeypatch):
    WRITERS[form](tmp_path / "data")
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(ValueError, match=f"above the limit of {value:,}"):
        inspect_file(tmp_path / "data", target=None)


def test_a_tiny_archive_of_a_huge_file_is_refused_from_its_start(tmp_path, monkeypatch):
    monkeypatch.setattr(unpacking, "_TRIAL_BYTES", 2**20)
    with pytest.raises(ValueError, match="over 1,000 times its size"):
        inspect_file(write(tmp_path / "t", bz2.compress(b"0" * 2**22)), target=None)


def damaged(content, rng):
    content = bytearray(content)
    for _ in range(rng.choice([1, 2, 8])):
        at = rng.randrange(len(content) + 1)
        noise = rng.choice(
            [b'"', b",", b";", b"\n", b"\0", b"\xff", b"e999", b"<", b"%", b":00", b" ", b"", rng.randbytes(3)]
        )
        content[at : at + rng.choice([0, len(noise), len(noise), 40, 10**6])] = noise
    return bytes(content)


@pytest.mark.parametrize(
    "form", [*WRITERS, "crlf", "whitespace", "euros", "utf-16", "title rows", "xlsx", "parquet", "arff"]
)
def test_a_damaged_file_gives_a_table_or_one_line(form, tmp_path, n_files=12):
    path, rng = tmp_path / "data", random.Random(form)
    WRITERS[form](path) if form in WRITERS else write(path, FORMS[form](DATA))
    whole = path.read_bytes()
    for _ in range(n_files):
        try:
            assert Task.from_file(write(path, damaged(whole, rng)), "state" if form in WRITERS else "sick").features
        except ValueError as error:
            assert type(error) is ValueError and "\n" not in str(error)
