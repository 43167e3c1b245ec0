"""A file as people really save it gives the same result as a clean one, for data and for prices."""

import csv
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest

import acqenv
from acqenv import Task
from tests.helpers import clinic_frame

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # what is said is tested in test_notices.py


def data_rows():
    rng = np.random.default_rng(0)
    return [["age", "income", "dose", "city", "sick"]] + [
        [
            int(rng.integers(20, 90)),
            round(float(rng.uniform(500, 2e6)), 2),
            None if i % 7 == 3 else round(float(rng.uniform(-2, 5)), 3),
            None if i % 9 == 4 else str(rng.choice(["Zürich", "São Paulo", "Lyon, Rhône"])),
            str(rng.choice(["yes", "no"])),
        ]
        for i in range(40)
    ]


DATA = data_rows()
PRICES = [
    ["feature", "price", "test", "fee_group", "fee"],
    ["age", 0, None, None, None],
    ["income", 1250.5, "crédit check", None, None],
    ["dose", 5.17, None, "blood draw", 2.1],
    ["city", 1250.5, "crédit check", None, None],
]


def text(rows, separator=",", number=str, blank="", word=str, ending="\n", **dialect):
    def cell(value):
        return blank if value is None else word(value) if isinstance(value, str) else number(value)

    buffer = io.StringIO()
    csv.writer(buffer, delimiter=separator, lineterminator=ending, **dialect).writerows(
        [*map(cell, row)] for row in rows
    )
    return buffer.getvalue()


def german(number):
    return f"{number:,}".translate(str.maketrans(",.", ".,"))


def workbook(rows, top=(), left=0, sheets=()):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    for row in (*top, *rows):
        book.active.append([None] * left + list(row))
    for name in sheets:
        book.create_sheet(name, 0).append(["Read me first"])
    book.save(buffer)
    return buffer.getvalue()


def arff(rows):
    def kind(column):
        words = sorted({f"'{value}'" for value in column if isinstance(value, str)})
        return "{" + ",".join(words) + "}" if words else "NUMERIC"

    lines = [f"@attribute '{name}'\t{kind(column)}" for name, *column in zip(*rows, strict=True)]
    body = text(rows[1:], blank="?", quotechar="'").replace("\n", ",\n% a remark\n", 1).replace(",", ",\t", 1)
    return "\n".join(["% made for a test", "@RELATION people", *lines, "", "@data", body])


def frame(rows):
    return pd.DataFrame(rows[1:], columns=rows[0])


FORMS = {
    "crlf": lambda rows: text(rows, ending="\r\n"),
    "old mac": lambda rows: text(rows, ending="\r"),
    "all quoted": lambda rows: text(rows, quoting=csv.QUOTE_ALL),
    "tabs": lambda rows: text(rows, "\t"),
    "pipes": lambda rows: text(rows, "|"),
    "whitespace": lambda rows: text(rows, " ", blank="?").replace(" ", "   "),
    "decimal commas": lambda rows: text(rows, ";", number=lambda n: str(n).replace(".", ",")),
    "quoted decimal commas": lambda rows: text(rows, number=lambda n: str(n).replace(".", ",")),
    "thousands commas": lambda rows: text(rows, number="{:,}".format),
    "thousands points": lambda rows: text(rows, ";", number=german),
    "thousands spaces": lambda rows: text(rows, ";", number=lambda n: german(n).replace(".", "\u202f")),
    "thousands apostrophes": lambda rows: text(rows, ";", number=lambda n: f"{n:,}".replace(",", "'")),
    "dollars": lambda rows: text(rows, number="${:,}".format),
    "euros": lambda rows: text(rows, ";", number=lambda n: f"{german(n)}\xa0€"),
    "currency codes": lambda rows: text(rows, number="CAD {}".format),
    "true minus": lambda rows: text(rows).replace("-", "\u2212"),
    "excel's hint": lambda rows: "sep=;\n" + text(rows, ";"),
    "bom": lambda rows: text(rows).encode("utf-8-sig"),
    "latin-1": lambda rows: text(rows).encode("latin-1"),
    "utf-16": lambda rows: text(rows, "\t").encode("utf-16"),
    "utf-16 without bom": lambda rows: text(rows).encode("utf-16-be"),
    "title rows": lambda rows: "Clinic export, 2026\nPrinted on:,Monday\n\n" + text(rows),
    "padded title rows": lambda rows: text([["Clinic export", *[None] * 4], [None] * 5, *rows], ";"),
    "comment lines": lambda rows: "# one, two, three, four\n" + text(rows),
    "markdown fence": lambda rows: "```csv\n" + text(rows) + "```\n",
    "footer": lambda rows: text(rows) + "\nExported from the clinic's system\n",
    "empty rows and columns": lambda rows: text(
        [[None, *row[:2], None, *row[2:], None] for row in (*rows[:3], [None] * 5, *rows[3:])]
    ),
    "padding": lambda rows: text(rows, word="  {} ".format, number=" {}\xa0".format),
    "cased names": lambda rows: text([[name.upper() for name in rows[0]], *rows[1:]]),
    "cased labels": lambda rows: text(
        [*rows[:2], [v.upper() if isinstance(v, str) else v for v in rows[2]], *rows[3:]]
    ),
    "repeated header": lambda rows: text([*rows[:3], rows[0], *rows[3:]]),
    "question marks": lambda rows: text(rows, blank="?"),
    "NA": lambda rows: text(rows, blank="NA"),
    "#N/A": lambda rows: text(rows, blank="#N/A"),
    "xlsx": workbook,
    "xlsx with a title, an offset and a note sheet": lambda rows: workbook(
        rows, [["Clinic"], []], left=2, sheets=["notes"]
    ),
    "xlsx with numbers as text": lambda rows: workbook([[v if v is None else str(v) for v in row] for row in rows]),
    "parquet": lambda rows: frame(rows).to_parquet(),
    "arff": arff,
}


def write(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def essence(task):
    """All that a task holds, but for the case of its names."""
    rows = [(split.values.tobytes(), split.targets.tobytes()) for split in (task.train, task.val, task.test)]
    return repr(task.schema).casefold(), rows


@pytest.fixture(scope="module")
def clean():
    return Task.from_frame(frame(DATA), "sick", prices=frame(PRICES))


def test_the_clean_table_is_read_as_written(clean):
    assert [feature.categories for feature in clean.features] == [
        None,
        None,
        None,
        ("Lyon, Rhône", "São Paulo", "Zürich"),
    ]
    assert [(test.name, test.price, test.fee) for test in clean.tests] == [
        ("crédit check", 1250.5, 0),
        ("dose", 5.17, 2.1),
    ]


@pytest.mark.parametrize("form", FORMS)
def test_data(form, clean, tmp_path):
    task = Task.from_file(write(tmp_path / "data", FORMS[form](DATA)), "sick", prices=frame(PRICES))
    assert essence(task) == essence(clean)


@pytest.mark.parametrize("form", FORMS)
def test_prices(form, clean, tmp_path):
    task = Task.from_file(
        write(tmp_path / "data", text(DATA)), "sick", prices=write(tmp_path / "prices", FORMS[form](PRICES))
    )
    assert essence(task) == essence(clean)


@pytest.mark.parametrize("form", ["crlf", "whitespace", "decimal commas", "title rows", "xlsx"])
def test_no_header_loses_no_row(form, clean, tmp_path):
    task = Task.from_file(write(tmp_path / "data", FORMS[form](DATA[1:])), "column5")
    assert essence(task)[1] == essence(clean)[1]


@pytest.mark.parametrize("form", ["crlf", "whitespace", "decimal commas", "xlsx"])
def test_a_price_file_with_no_header_loses_no_row(form, clean, tmp_path):
    prices = write(tmp_path / "prices", FORMS[form](PRICES[1:]))
    assert Task.from_file(write(tmp_path / "data", text(DATA)), "sick", prices=prices).prices == clean.prices


def test_a_title_that_looks_like_a_price_is_refused_with_its_line(tmp_path):
    prices = write(tmp_path / "prices", FORMS["title rows"](PRICES[1:]))
    with pytest.raises(ValueError, match="'Printed on:' on line 2"):
        Task.from_file(write(tmp_path / "data", text(DATA)), "sick", prices=prices)


@pytest.mark.parametrize(
    "content",
    [
        "feature,price\nage,0\nincome,2\ndose,1.5\ncity,3\n",
        "Name;Cost (€)\nAGE;0\nincome;2,-\ndose;1,50\ncity;3\n",
        "test,cost\nage,0\nincome,2\ndose,1.5\ncity,3\n",
        "price,Feature,notes\n0,age,\n2,income,ask first\n1.5,dose,\n3,city,\n",
        "feature,price,test,fee_group,fee\nage,0\nincome,2\ndose,1.5\ncity,3\nTotal,6.5\n",
        "age 0\nincome 2\ndose 1.5\ncity 3",
    ],
)
def test_short_price_lists(content, tmp_path):
    task = Task.from_file(write(tmp_path / "data", text(DATA)), "sick", prices=write(tmp_path / "prices", content))
    assert [(test.name, test.price) for test in task.tests] == [("income", 2), ("dose", 1.5), ("city", 3)]


def test_a_feature_called_na_can_be_priced(tmp_path):
    data = write(tmp_path / "data", text(DATA).replace("dose", "Na"))
    prices = write(tmp_path / "prices", text(PRICES, blank="NA").replace("dose", "Na"))
    assert Task.from_file(data, "sick", prices=prices).tests[1].name == "Na"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("dose,cheap", "price of 'dose' on line 4 is 'cheap'"),
        ("dose,", "price of 'dose' on line 4 is empty"),
        (",4", "Line 4 has no feature"),
        ("dose,-4", "price of 'dose' must be"),
        ("dose,5,17", "Line 4 has 3 cells"),
        ('dose,"1,250"', "decimal="),
        ("dose,1\nDose,2", "'dose' twice"),
        ("dos,1", "Did you mean 'dose'"),
    ],
)
def test_a_bad_price_is_an_error_never_a_guess(line, message, tmp_path):
    prices = write(tmp_path / "prices", f"feature,price\nage,0\nincome,2\n{line}\ncity,3\n")
    with pytest.raises(ValueError, match=message):
        Task.from_file(write(tmp_path / "data", text(DATA)), "sick", prices=prices)


def test_given_splits_may_be_files_of_other_forms(tmp_path):
    paths = {
        name: write(tmp_path / name, FORMS[form](DATA)) for name, form in (("val", "cased names"), ("test", "xlsx"))
    }
    task = Task.from_file(write(tmp_path / "data", text(DATA)), "sick", **paths)
    np.testing.assert_array_equal([task.val.values, task.test.values], [task.train.values] * 2)


@pytest.mark.parametrize("name", ["Voë Dôvü-Baçlâtô", "缠诧斤晨", "Teri 👩‍🔬 ✅", "ｗａｒｄ", "£5 – €6", "Ελένη"])
def test_utf8_is_never_taken_for_another_encoding(name, tmp_path):
    frame = clinic_frame(40).replace("east", name)
    frame.to_csv(tmp_path / "table.csv", index=False)
    assert name in acqenv.Task.from_file(tmp_path / "table.csv", "state", keep=True).features[-1].categories
