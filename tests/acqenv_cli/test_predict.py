import csv
from pathlib import Path

import pandas as pd
import pytest

import acqenv
import agents
from tests.helpers import clinic_frame

pytestmark = pytest.mark.filterwarnings("default")


def cells(path):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def test_predict_writes_a_row_per_row_with_its_id_as_written_and_inert(run, saved, clinic_model):
    ids = ["007", "=1+1", "-5", "@cmd", "-2+3", "a,b", "Müller", "+44 20"]
    rows = clinic_frame()[:8].drop(columns="state").assign(**{"=ref": ids})
    rows.to_csv("new.csv", index=False, sep=";", decimal=",")
    run("predict", saved, "--data", "new.csv", "--out", "new/answers.csv", "--id", "=ref")
    header, *lines = cells("new/answers.csv")
    answers = ["prediction", "probability of ill", "probability of well", "spent", "tests", "problems", "reasons"]
    assert header == ["'=ref", *answers, *rows.columns[:-1]]
    assert [line[0] for line in lines] == ["007", "'=1+1", "-5", "'@cmd", "'-2+3", "a,b", "Müller", "'+44 20"]
    assert [line[1] for line in lines] == clinic_model.acquire(rows).predictions.tolist()


def test_negative_predictions_stay_numbers_and_rows_with_no_id_get_their_line(run):
    frame = pd.DataFrame({"a": [-2.0, -1.0, 1.0, 2.0] * 30}).assign(y=lambda rows: 10.5 * rows["a"])
    task = acqenv.Task.from_frame(frame, "y", keep=True, kind="regression", split_copies=True)
    agents.train(task, "protocol", progress=False).save("model")
    Path("new.csv").write_text("a\n-2\n1\n")
    run("predict", "model", "--data", "new.csv", "--out", "out.csv")
    assert pd.read_csv("out.csv")[["line", "prediction"]].round(3).to_numpy().tolist() == [[2, -21], [3, 10.5]]


def test_a_work_list_names_the_next_test_at_the_prices_given(run, saved):
    Path("today.csv").write_text("patient id,age,marker\nA 1,61,\nB 2,61,16\nC 3,,\n")
    Path("new-prices.csv").write_text(Path("prices.csv").read_text().replace("5.17", "6"))
    _, err = run("predict", saved, "--data", "today.csv", "--out", "out.csv", "--next", "--prices", "new-prices.csv")
    table = pd.read_csv("out.csv")
    assert (
        table.iloc[0][["patient id", "next_test", "next_price"]].tolist() == ["A 1", "marker", 8.1] and len(table) == 3
    )
    assert table.iloc[1]["prediction"] == "ill" and table.iloc[1]["next_test"] != "marker"
    assert "cannot choose anew" in err


def test_drift_is_a_warning(run, saved):
    clinic_frame().assign(marker=lambda rows: rows["marker"] + 2).to_csv("new.csv", index=False)
    assert (
        "'marker' centres on"
        in run("predict", saved, "--data", "new.csv", "--out", "out.csv", "--json")[0]["notices"][0]
    )


def test_a_failure_leaves_the_earlier_output_and_the_input_whole(run, saved, monkeypatch):
    Path("out.csv").write_text("earlier")
    before = sorted(Path().iterdir())
    assert "would be lost" in run("predict", saved, "--data", "patients.csv", "--out", "patients.csv", status=2)[1]
    assert "'nr'" in run("predict", saved, "--data", "patients.csv", "--out", "out.csv", "--id", "nr", status=2)[1]
    replay, calls = agents.Acquirer.replay, []

    def interrupted(*arguments, **options):
        calls.append(None)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return replay(*arguments, **options)

    monkeypatch.setattr("agents.serving.tables.batch._PART_CELLS", 2000)
    monkeypatch.setattr(agents.Acquirer, "replay", interrupted)
    run("predict", saved, "--data", "patients.csv", "--out", "out.csv", status=130)
    assert Path("out.csv").read_text() == "earlier" and sorted(Path().iterdir()) == before
    run("predict", saved, "--data", "patients.csv", "--out", "out.csv")
    assert [line[0] for line in cells("out.csv")] == ["line", *map(str, range(2, 602))]


def test_evaluate_and_ask_take_new_prices_and_results_in_hand(run, saved):
    Path("new.csv").write_text(Path("prices.csv").read_text().replace("5.17", "10"))
    scores = run("evaluate", saved, "--data", "patients.csv", "--prices", "new.csv", "--json")[0]
    assert scores["yardsticks"]["buy_everything"]["mean_spent"] == pytest.approx(36.2) and scores["mean_spent"] > 12
    assert run("ask", saved, "--prices", "new.csv", "--json")[0]["request"]["price"] == 12.1
    reply = run("ask", saved, "--known", "age=61", "--have", "marker=16", "--json", "--case", "case.json")[0]
    assert (reply["prediction"], reply["spent"], reply["order"]) == ("ill", 0, [])
    assert run("ask", saved, "--json", "--case", "case.json")[0] == reply
    assert "in hand" in run("ask", saved, "--have", "sugar=5", "--json", "--case", "case.json", status=2)[1]
