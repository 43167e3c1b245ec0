"""No command loses an input or a model, or leaves one beside what is not its own."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import agents
from agents.storage import folder as storage
from tests.helpers import clinic_frame, run_python

pytestmark = pytest.mark.filterwarnings("default")
TRAIN = "--target state --agent protocol --prices prices.csv --cv 0".split()


@pytest.fixture
def no_rivals(monkeypatch):
    """The report itself takes seconds."""
    monkeypatch.setattr("benchmarks.report.rivals.fixed_set", lambda model, _: model)
    monkeypatch.setattr("benchmarks.report.rivals.full_policy", lambda model, _: model)
    monkeypatch.setattr(
        "benchmarks.report.page.page_of", lambda found, *_, **__: f"report {found.model.details['seed']}"
    )


def test_a_models_folder_holds_nothing_about_single_rows(run):
    frame = clinic_frame().assign(patient=[f"Zq{n:04}" for n in range(600)])
    frame.assign(pulse=frame["pulse"].astype(object).mask(frame.index % 99 == 5, "ask Zq0005")).to_csv(
        "p.csv", index=False
    )
    run(
        "train",
        "p.csv",
        *TRAIN,
        "--agent",
        "static",
        "--setting",
        "network.max_steps=20",
        "--by",
        "patient",
        "--out",
        "m",
    )
    held = b"".join(path.read_bytes() for path in Path("m").glob("*.json")) + Path("m/report.html").read_bytes()
    assert b"Zq0005" not in held and b">Zq0" not in held and b"Examples" not in held and b"on line" not in held
    assert b"holds numbers, but also [cells]" in held and not list(Path("m").glob("*.csv"))
    assert pd.read_csv("m-results/results.csv")["patient"].str.startswith("Zq").sum() == 120


@pytest.mark.usefixtures("no_rivals")
def test_evaluate_knows_the_training_table_however_it_is_saved(run):
    frame = clinic_frame().assign(patient_id=lambda rows: rows.index // 4)
    frame.to_csv("p.csv", index=False), frame.to_parquet("p.parquet"), frame[::-1].to_csv("back.csv", index=False)
    trained = run("train", "p.csv", *TRAIN, "--seed", 3, "--out", "m", "--json")[0]
    scores = run("evaluate", "m", "--data", "p.parquet", "--json")[0]
    assert (scores["n_rows"], scores["log_loss"]) == (120, trained["log_loss"])
    assert "first order" in run("evaluate", "m", "--data", "back.csv", status=2)[1]


def test_predict_replaces_no_input_and_no_part_of_a_model(run, saved):
    os.link("patients.csv", "twin.csv")
    before = {path: path.read_bytes() for path in (*saved.iterdir(), Path("patients.csv"))}
    for out in ("nope/../patients.csv", "twin.csv", *saved.iterdir(), saved / "report.html"):
        assert run("predict", saved, "--data", "patients.csv", "--out", out, status=2)[1].startswith("error")
    assert before == {path: path.read_bytes() for path in before} and not Path("nope").exists()


@pytest.mark.usefixtures("no_rivals")
def test_train_replaces_no_input_and_no_foreign_file(run, saved):
    Path("m-results").mkdir()
    shutil.copy("patients.csv", "m-results/results.csv")
    assert "is an input" in run("train", "m-results/results.csv", *TRAIN, "--out", "m", status=2)[1]
    assert "would be lost" in run("train", "patients.csv", *TRAIN, "--out", "m", status=2)[1]
    assert "outside" in run("train", "patients.csv", *TRAIN, "--out", "n", "--results", "n/rows", status=2)[1]
    shutil.copy("patients.csv", saved / "results.csv")
    run("train", saved / "results.csv", *TRAIN, "--out", saved)
    assert (saved / "results.csv").read_bytes() == Path("patients.csv").read_bytes()


def test_a_folder_that_merely_mentions_the_format_is_not_ours(tmp_path, clinic_model):
    (tmp_path / "manifest.json").write_text('{"needs": "acqenv-model"}')
    with pytest.raises(FileExistsError, match="not a saved model"):
        clinic_model.save(tmp_path)


@pytest.mark.usefixtures("no_rivals")
def test_a_report_stands_only_beside_its_own_model(run, monkeypatch, clinic_model):
    run("train", "patients.csv", *TRAIN, "--out", "m")
    assert Path("m/report.html").read_text() == "report 0"
    monkeypatch.setattr("benchmarks.report.page.page_of", lambda *_, **__: 1 / 0)
    assert "model was saved in m" in run("train", "patients.csv", *TRAIN, "--out", "m", "--seed", 1, status=2)[1]
    assert agents.load("m").details["seed"] == 1 and not any(Path("m", name).exists() for name in storage.PAGES)
    monkeypatch.setattr("benchmarks.report.page.page_of", lambda *_, **__: clinic_model.save("m") or "late")
    assert "another model" in run("train", "patients.csv", *TRAIN, "--out", "m", status=2)[1]
    assert not Path("m/report.html").exists()


def test_a_killed_writer_leaves_nothing(tmp_path):
    code = "import os, pathlib, sys\nfrom generative.fitting.files import writing_whole\n"
    run_python(f"{code}with writing_whole(pathlib.Path(sys.argv[1])) as f: f.write(b'x'); os._exit(0)", tmp_path / "o")
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGTERM")
def test_half_a_request_does_not_keep_the_server_alive(saved):
    command = [sys.executable, "-m", "acqenv_cli", "serve", str(saved), "--port", "0", "--root-path", "/ward"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        address = ("127.0.0.1", int(server.stdout.readline().rpartition(":")[2].partition("/")[0]))
        with socket.create_connection(address) as stalled, socket.create_connection(address) as other:
            stalled.sendall(b"POST /step HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n{")
            other.sendall(b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n")
            assert b"200 OK" in other.recv(99)
            server.send_signal(signal.SIGTERM)
            try:
                assert server.wait(60) in (0, -signal.SIGTERM)
            finally:
                server.kill()
