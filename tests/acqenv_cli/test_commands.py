import os
from pathlib import Path

import numpy as np
import pytest

import acqenv
import agents
from tests.helpers import clinic_frame, run_python

pytestmark = pytest.mark.filterwarnings("default")
FAST = ["--agent=odin"] + [
    f"--setting={setting}"
    for setting in ("total_timesteps=256", "n_envs=8", "network.max_steps=60", "binned_vae.max_steps=10")
]


def test_help_needs_no_heavy_import():
    code = "import sys, acqenv_cli; acqenv_cli.main(['train', '--help']);"
    code += "print(sorted({'torch', 'pandas', 'gymnasium'} & set(sys.modules)))"
    printed = run_python(code)
    assert "--prices FILE" in printed and printed.endswith("[]")


def test_list(run):
    listed = run("list", "--json")[0]
    assert [task["name"] for task in listed["tasks"]] == list(acqenv.task_names())
    assert all(name in run("list")[0] for name in ("Thyroid", "odin-model-free"))


@pytest.mark.slow
def test_train_prints_a_summary_and_evaluate_repeats_its_figures(run):
    out, err = run(
        "train", "Cube", "--task-option", "n_train=64", "--task-option", "n_test=200", "--budget", "1:3", *FAST
    )
    assert (
        all(text in out for text in ("buy nothing", "this policy", "buy everything", "Examples", "truth"))
        and "policy" in err
    )
    folder = Path("runs/Cube-odin")
    assert (folder / "purchases.png").read_bytes().startswith(b"\x89PNG") and list(
        folder.glob("tensorboard/*/ppo/events*")
    )
    scores = run("evaluate", folder, "--data", "Cube", "--json")[0]
    assert scores["n_rows"] == 200 and scores["mean_spent"] <= 3 and f"{scores['mean_return']:.3f}" in out
    assert scores["yardsticks"]["buy_everything"]["mean_features"] == 20


def test_from_a_file_to_scores_on_new_rows(run):
    trained = run(
        "train", "patients.csv", "--target", "state", "--prices", "prices.csv", "--out", "m", "--json", *FAST
    )[0]
    assert trained["yardsticks"]["buy_everything"]["mean_spent"] == pytest.approx(31.37)
    assert "Calibration" in Path("m/report.html").read_text()
    again = run("evaluate", "m", "--data", "patients.csv", "--json")[0]
    assert [again[key] for key in ("n_rows", "log_loss")] == [120, trained["log_loss"]]

    new = clinic_frame(50, seed=1)
    new.to_csv("new.csv", index=False)
    new.rename(columns=str.upper).replace("ill", " ILL").iloc[:, ::-1].to_csv(
        "messy.csv", sep=";", decimal=",", encoding="utf-16"
    )
    clean, messy = (run("evaluate", "m", "--data", name, "--json")[0] for name in ("new.csv", "messy.csv"))
    assert "read as utf-16" in messy["notices"].pop()
    assert clean["n_rows"] == 50 and clean | {"task": ""} == messy | {"task": ""}
    assert clean["accuracy"] == (agents.load("m").acquire(new).predictions == new["state"]).mean()


def test_train_warns_when_the_policy_buys_nothing(run):
    assert (
        "warning: The trained policy buys nothing"
        in run("train", "patients.csv", "--target", "state", "--budget", "0", *FAST)[1]
    )


def test_inspect_shows_users_text_as_text(run):
    clinic_frame().rename(columns={"age": "[red]age\x1b[2J"}).assign(site=1).to_csv("odd.csv", index=False)
    out = run("inspect", "odd.csv", "--target", "state")[0]
    assert "[red]age\\x1b[2J" in out and "\x1b" not in out and "notice: The column 'site'" in out
    found = run("inspect", "patients.csv", "--target", "state", "--prices", "prices.csv", "--drop", "ward", "--json")[0]
    assert [feature["type"] for feature in found["features"]] == ["numeric"] * 4 + ["categorical"] and len(
        found["tests"]
    ) == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train cube", "Did you mean 'Cube'"),
        ("train Cube --agent odn", "Did you mean 'odin'"),
        ("train Cube --budget lots", "--budget takes"),
        ("train Cube --seed x", "--seed"),
        ("train Cube --sed 1", "--sed"),
        ("train Cube --target y", "--target is for files"),
        ("train Cube --out .", "not a saved model"),
        ("train Cube --setting n_envs", "NAME=VALUE"),
        ("train patients.csv", "--target"),
        ("train patients.csv --target stat", "Did you mean 'state'"),
        ("train patients.csv --target state --prices gone.csv", "no file gone.csv"),
        ("evaluate . --data Cube", "no manifest.json"),
        ("evaluate model --data Cube", "another encoding"),
        ("evaluate model --data prices.csv", "'state'"),
        ("ask model --known height=3", "'height'"),
        ("inspect .", "is a folder"),
        ("", "Missing command"),
    ],
)
def test_a_mistake_is_one_line_and_status_two(run, saved, arguments, message):
    out, err = run(*arguments.split(), status=2)
    assert not out and err.count("\n") == 1 and err.startswith("error: ") and message in err
    assert not Path("runs").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "flags", "key", "low", "high"),
    [
        ("ckd/chronic_kidney_disease.arff", "--target class", "accuracy", 0.9, 1),
        ("energy/ENB2012_data.xlsx", "--target Y1 --drop Y2", "mae", 0, 1.5),
        ("physionet2012/physionet.csv", "--target Outcome --budget 10", "auroc", 0.78, 1),
    ],
)
def test_real_files_train_from_the_command_line(run, name, flags, key, low, high):
    path = Path(os.environ.get("ACQENV_DATA", ""), name)
    if not path.is_file():
        pytest.skip(f"needs {name} under ACQENV_DATA")
    scores = run("train", path, *flags.split(), "--json")[0]
    assert low <= scores[key] <= high and np.isfinite(scores["mean_return"])
    assert scores.get("balanced_accuracy", 1) > 0.62 or any("majority class" in notice for notice in scores["notices"])


@pytest.mark.slow
def test_a_small_study_is_scored_by_cross_validation_and_saved_whole(run):
    clinic_frame(120).to_csv("small.csv", index=False)
    flags = "train small.csv --target state --prices prices.csv --budget 8 --out m --json".split()
    said = run(*flags)[0]
    assert (said["scored_by"], said["n_rows"], np.sum(said["confusion"])) == ("cross-validation", 120, 120)
    assert said["cross_validation"]["times_chosen"] == {"marker": 10} and "from 120 rows" in said["summary"][0]
    assert said["yardsticks"]["buy_everything"]["auroc"] > 0.98 and said["yardsticks"]["regression"]["auroc"] > 0.98
    page = Path("m/report.html").read_text()
    assert "10 of 10" in page and 'the saved policy buys it for"><span>100%' in page
    assert len(Path("m-results/results.csv").read_text().splitlines()) == 121
    said = run(*flags, "--cv", 0)[0]
    assert (said["scored_by"], said["n_rows"]) == ("test rows", 24)
