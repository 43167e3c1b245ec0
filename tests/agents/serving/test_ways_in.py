"""A cell means the same in a training file, a file of new rows, a DataFrame, an estimator and a live case."""

import io
import json
import warnings

import numpy as np
import pandas as pd
import polars
import pytest

import acqenv
import agents
from acqenv.tables.columns.new_rows import read_features, read_rows
from acqenv.tables.reading.options import ReadOptions
from acqenv.tables.reading.reader import open_table
from acqenv.tables.reading.table import Table
from acqenv_cli import main
from tests.helpers import Counting, Script

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

#: For each column: from a whole number below 100, a cell and what it means.
COLUMNS = {
    "share": lambda n: (f"{n}%", n / 100),
    "level": lambda n: ("-999", None) if n < 10 else (f"{n},5", n + 0.5),
    "income": lambda n: ("k.A.", None) if n < 10 else (f"{n}.250", 1000 * n + 250),
    "dose": lambda n: ("<10 mg", 9.5) if n < 10 else (f"{n} mg", n),
    "wait": lambda n: ("#DIV/0!", None) if n < 5 else (f"{n // 60}:{n % 60:02d}:00", 60 * n),
    "site": lambda n: [("01", "01"), ("02", "02"), ("A3", "A3"), ("a3", "A3"), ("A3", "A3"), ("?", None)][n % 6],
    "pH=7?": lambda n: [("TRUE", True), ("false", False)][n % 2],
    "mood": lambda n: (str(n % 6 + 1), n % 6 + 1),
    "drinks: Tea": lambda n: [("Tea", "Tea"), ("", "(not ticked)")][n % 2],
}


def table(n, seed):
    """The cells, and their meanings."""
    rng = np.random.default_rng(seed)
    pairs = {name: [make(int(one)) for one in rng.integers(100, size=n)] for name, make in COLUMNS.items()}
    cells, meanings = ({name: [pair[side] for pair in own] for name, own in pairs.items()} for side in (0, 1))
    return pd.DataFrame(cells).assign(state=np.resize(["ill", "well"], n)), pd.DataFrame(meanings, dtype=object)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ways")
    table(300, 0)[0].to_csv(folder / "train.csv", sep=";", index=False)
    prices = dict.fromkeys(COLUMNS, 0) | {"share": 1}
    task = acqenv.Task.from_file(folder / "train.csv", "state", prices=prices, na_values="k.A.")
    agents.train(task, "random", budget=1, predictor="histograms", allow_stop=False, progress=False).save(
        folder / "model"
    )
    return folder


@pytest.fixture(scope="module")
def model(folder):
    return agents.load(folder / "model")


def meanings_of(model, table):
    values = read_features(model.schema, table, []).values
    return [
        [
            None if np.isnan(value) else one.decode(value) if one.categories else value
            for one, value in zip(model.schema.features, row, strict=True)
        ]
        for row in values
    ]


@pytest.mark.parametrize("seed", range(1, 9))
def test_a_cell_reads_the_same_by_every_way_in(model, seed, tmp_path):
    cells, meant = table(seed, seed)  # so few rows that they cannot show the file's habits
    cells.to_csv(path := tmp_path / "new.csv", index=False)
    ways = [
        open_table(path, ReadOptions(), ["state"]),
        *(Table.of(one, "") for one in (cells, cells.astype(object), polars.from_pandas(cells))),
    ]
    for way in ways:
        assert meanings_of(model, way) == meant.to_numpy().tolist()
    for written, values in zip(cells.drop(columns="state").to_dict("records"), meant.to_dict("records"), strict=True):
        share = written.pop("share")
        (case := model.start(written)).tell({"share": share})
        assert case.values == model.resume(case.to_json()).values == values


def test_training_read_its_own_cells_that_way(model, folder):
    task = acqenv.Task.from_file(folder / "train.csv", "state", na_values="k.A.")
    again = read_rows(task.schema, Table.of(table(300, 0)[0], ""), [])[0]
    np.testing.assert_array_equal(task.test.values, again.values[task.test_table.index - 2])


def test_what_pandas_makes_of_a_file_means_the_same(model):
    frame = pd.read_csv(io.StringIO("share,level,site,pH=7?,wait\n53%,-999,01,True,1:30:00\n"), dtype={"wait": str})
    (row,) = meanings_of(model, Table.of(frame.assign(wait=pd.to_timedelta(frame["wait"])), ""))
    assert row == [0.53, None, None, None, 5400, "01", True, None, None]


def test_ask_reads_values_so_too_and_takes_a_name_with_an_equals_sign(model, folder, capsys):
    given = {"pH=7?": "TRUE", "level": "-999", "income": "12.250", "dose": "<10 mg", "share": "53%"}
    file = folder / "case.json"
    assert not main(
        [
            "ask",
            str(folder / "model"),
            "--json",
            "--case",
            str(file),
            *(f"--known={name}={text}" for name, text in given.items()),
        ]
    )
    assert json.loads(capsys.readouterr().out)["done"]
    assert model.resume(file.read_text()).values == {
        "pH=7?": True,
        "level": None,
        "income": 12250,
        "dose": 9.5,
        "share": 0.53,
    }


def test_an_estimator_reads_cells_so_too():
    cells, meant = table(200, 0)
    columns = ["share", "level", "dose", "wait"]
    how = {"settings": {"network": {"max_steps": 20}}, "budget": 4, "random_state": 0}
    estimator = agents.AcquisitionClassifier("composite", **how).fit(polars.from_pandas(cells[columns]), cells["state"])
    np.testing.assert_array_equal(
        estimator.predict_proba(cells[columns]), estimator.predict_proba(meant[columns].astype(float))
    )


@pytest.mark.parametrize(
    ("name", "value", "said"), [("mood", 9, "off the scale.*1 to 6"), ("dose", 5000, "far outside")]
)
def test_every_way_in_warns_of_a_suspect_value(model, name, value, said):
    frame = table(1, 1)[1].assign(**{name: value})
    for way in (lambda: model.start({name: value}), lambda: model.acquire(frame)):
        with pytest.warns(UserWarning, match=said):
            way()
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model.acquire(table(50, 1)[1])


def test_another_unit_is_refused_and_a_percent_sign_suits_a_column_of_percentages(model):
    with pytest.raises(ValueError, match="'dose' must be a finite number in mg"):
        model.start({"dose": "2 g"})
    task = acqenv.Task.from_frame(
        pd.DataFrame({"humidity": np.arange(60) + 0.5, "x": np.arange(60) % 7, "y": [0, 1] * 30}),
        "y",
        prices={"humidity": 0, "x": 1},
    )
    other = agents.Acquirer.from_policy(task, Script(task, []), Counting(task))
    assert other.start({"humidity": "53%"}).values == {"humidity": 53}


def test_a_second_target_is_refused(folder, capsys):
    assert main(["inspect", str(folder / "train.csv"), "--target", "state", "--target", "mood"]) == 2
    assert "--target takes one column" in capsys.readouterr().err
