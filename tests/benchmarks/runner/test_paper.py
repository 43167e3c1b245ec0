"""What a paper needs from a benchmark: paired differences, areas, ranks, tables, curves, models and suites."""

import json
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.naive_bayes import GaussianNB

import acqenv
import agents
from acqenv_cli import main
from benchmarks import benchmark
from benchmarks.runner import published
from benchmarks.runner.execution.work import Result
from benchmarks.runner.results import areas, comparison, tables
from tests.helpers import Counting, Script, run_python

PAPER = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}\input{out/summary}\end{document}"
HOSTILE = r"=50% a_b & \input{x} [<b>|$^~#"


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def task():
    return acqenv.load_task("Cube", n_test=200)


def run(tasks, agents, **options):
    return benchmark(tasks, agents, **{"out": "out", "n_jobs": 1, "progress": False, "seeds": 1, **options})


def forwards(task, **options):
    return Script(task, range(20))


def backwards(task, **options):
    return Script(task, range(19, -1, -1))


def result(task, agent, budget, rows, measure="accuracy"):
    record = {"task": task, "agent": agent, "seed": 0, "trade": f"budget {budget}", "budget": budget, "cost_weight": 0}
    record |= {
        "status": "ok",
        "test_rows": "same",
        "mean_spent": budget,
        "mean_features": budget,
        measure: np.mean(rows),
    }
    return Result("", record, {measure: np.array(rows, float)})


def test_the_area_and_its_paired_interval_by_hand():
    """Budgets 1, 2 and 5 weigh 1, 4 and 3 eighths. The rows' differences are then 1 and 0.5, and t(1) is 12.706."""
    curves = {"a": ([1, 0], [1, 1], [1, 0]), "b": ([0, 0], [0, 0], [0, 0])}
    runs = [
        result("t", agent, budget, rows)
        for agent, own in curves.items()
        for budget, rows in zip((1, 2, 5), own, strict=True)
    ]
    row = comparison.compare(areas.under_the_curves(runs), "b").iloc[0]
    assert (row["accuracy"], row["mean_spent"], row["accuracy_minus_b"]) == (0.75, 3, 0.75)
    assert row["accuracy_minus_b_high"] == pytest.approx(0.75 + 12.706 * 0.25, abs=1e-3)


def test_ranks_share_ties_turn_errors_round_and_leave_out_an_agent_that_lacks_a_task():
    runs = [result("classes", agent, 1, [x, 1]) for agent, x in {"a": 0, "b": 0, "c": 1, "partial": 1}.items()]
    runs += [result("numbers", agent, 1, [x, 1], "mae") for agent, x in {"a": 1, "b": 2, "c": 3}.items()]
    ranks = areas.mean_ranks(comparison.compare(areas.under_the_curves(runs))).set_index("agent")
    assert ranks["mean_rank"].dropna().to_dict() == {"a": 1.75, "c": 2, "b": 2.25} and ranks["n_tasks"]["partial"] == 1


def test_tables_pictures_and_purchases_keep_names_as_text(task):
    found = run({HOSTILE: task}, {HOSTILE: forwards, "_other": backwards}, budgets=[2, 4], reference="_other")
    row, tex = found.summary.iloc[0], Path("out/summary.tex").read_text()
    lead = row["accuracy_minus__other"]
    assert lead == pytest.approx(row["accuracy"] - found.summary["accuracy"][1])
    escaped = r"=50\% a\_b \& \textbackslash{}input\{x\} {[}\textless{}b\textgreater{}"
    escaped += r"\textbar{}\$\textasciicircum{}\textasciitilde{}\#"
    assert rf"{escaped} & $1$ & ${lead:+.3f} \pm {row['accuracy_minus__other_high'] - lead:.3f}$" in tex
    assert r"| =50% a\_b &amp; \\input{x} \[&lt;b&gt;\|\$^&#126;\# |" in Path("out/summary.md").read_text()
    assert {pd.read_csv(f"out/{name}.csv")["agent"][0] for name in ("results", "summary", "areas", "ranks")} == {
        f"'{HOSTILE}"
    }
    assert found.pictures[0].with_suffix(".pdf").read_bytes().startswith(b"%PDF")
    assert "<svg" in found.pictures[0].with_suffix(".svg").read_text()
    bought = pd.read_csv(Path("out", found.results["purchases"][1]))
    assert set(bought["tests"]) == {"; ".join(test.name for test in task.tests[:17:-1])} and len(bought) == 200
    assert (bought["truth"] == bought["prediction"]).mean() == pytest.approx(found.results["accuracy"][1])
    if shutil.which("pdflatex"):
        Path("paper.tex").write_text(PAPER)
        subprocess.run(["pdflatex", "-halt-on-error", "paper"], check=True, capture_output=True)


def test_a_line_break_in_a_name_cannot_end_a_row():
    table = [tables.Table("c\n%", [{"agent": "a\n\n\\\\", "x": "1"}])]
    assert len(tables.latex(table).splitlines()) == len(
        tables.latex([tables.Table("c", [{"agent": "a", "x": "1"}])]).splitlines()
    )
    assert len(tables.markdown(table).split("\n")) == 7


@pytest.mark.slow
def test_models_are_kept_also_when_asked_for_later(task, capsys):
    run([task], ["bayes", forwards], budgets=[3])
    results = run([task], ["bayes", forwards], budgets=[3], keep_models=True).results
    ours, theirs = (Path("out", name) for name in results["model"])
    models = agents.load(ours), agents.load(theirs, policy=pickle.loads((theirs / "policy.pkl").read_bytes()))
    assert [acqenv.evaluate(model, task)["log_loss"] for model in models] == pytest.approx(results["log_loss"].tolist())
    run([task], ["bayes", forwards], budgets=[3], keep_models=True, progress=True)
    assert "of which 0 are still to do" in capsys.readouterr().err


class Sure(torch.nn.Module):
    def forward(self, values, observed):
        return torch.eye(8)[[3] * len(values)]


@pytest.mark.slow
def test_the_users_predictor_is_shared_given_to_agents_and_part_of_a_runs_identity(task):
    def asking(task, predictor, **options):
        return Script(task, range(int(isinstance(predictor, acqenv.TorchPredictor))))

    results = run([task], ["bayes", asking], budgets=[3], predictor=Sure()).results
    assert results["accuracy"].tolist() == results["shared_accuracy"].tolist() == [(task.test.targets == 3).mean()] * 2
    assert results["mean_spent"][1] == 1
    others = [run([task], [forwards], budgets=[9], predictor=one).results.iloc[0] for one in (Counting, GaussianNB())]
    assert others[0]["shared_accuracy"] == (task.test.targets == 0).mean() < others[1]["shared_accuracy"]
    with pytest.raises(ValueError, match="must return shape"):
        run([task], [forwards], predictor=lambda task: torch.nn.Bilinear(20, 20, 3), out="never")
    assert not Path("never").exists()


@pytest.mark.slow
def test_learning_curves_by_steps_and_time_from_ours_from_sb3_and_from_the_user(task):
    def improving(task, callback, **options):
        for k in (0, 1):
            callback(Script(task, [7] * k), 100 * k)
        return Script(task, [7, 5])

    settings = {
        "stable_baselines3:A2C": {"total_timesteps": 160},
        "dime": {"n_rounds": 4, "n_envs": 8, "n_checks": 2, "network": {"max_steps": 2}},
    }
    found = run(
        [task], [improving, *settings], budgets=[2, 3], train_once=True, settings=settings, learning_curves=True
    )
    curves = dict(list(found.learning_curves.groupby("agent")))
    assert curves["improving"]["val_return"].is_monotonic_increasing
    assert curves["improving"]["val_return"].iloc[0] == pytest.approx(-np.log(8), abs=0.02)
    assert [curves[name]["env_steps"].dropna().tolist()[-2:] for name in ("improving", "dime")] == [[0, 100], [16, 32]]
    assert curves["stable_baselines3:A2C"]["env_steps"].max() == 160
    assert all(own["cpu_seconds"].is_monotonic_increasing for own in curves.values())
    assert [path.name for path in found.pictures] == ["1-Cube.png", "1-Cube-learning-budget-2-3.png"]


@pytest.mark.slow
def test_a_suite_sets_a_new_agent_beside_the_published_runs(capsys):
    assert (
        main("benchmark Cube --suite quick --agents bayes --seeds 1 --jobs 1 --reference lookahead --json".split()) == 0
    )
    reply = json.loads(capsys.readouterr().out)
    rows = pd.DataFrame(reply["summary"]).query("budget == 5").set_index("agent")
    assert reply["n_runs"] == 3 and not rows["published"]["bayes"] and rows["published"]["lookahead"]
    for measure in ("accuracy", "shared_accuracy"):  # though the two have different numbers of seeds
        lead = rows[measure]["bayes"] - rows[measure]["lookahead"]
        assert rows[f"{measure}_minus_lookahead"]["bayes"] == pytest.approx(lead, abs=1e-6)
    # bayes has no seed of its own, so it must meet its published run row for row.
    theirs = {
        run.record["agent"]: run.arrays["accuracy"]
        for run in published.read()
        if (run.record["task"], run.record["budget"], run.record["seed"]) == ("Cube", 5, 0)
    }
    assert rows["accuracy"]["bayes"] == pytest.approx(theirs["bayes"].mean(), abs=1e-6)
    arm = rows["accuracy_minus_lookahead_high"]["bayes"] - rows["accuracy_minus_lookahead"]["bayes"]
    assert arm == pytest.approx(1.96 * (theirs["bayes"] - theirs["lookahead"]).std() / 2000**0.5, rel=0.5)
    assert main("benchmark Cube --suite quick --agents bayes --seeds 1 --jobs 1".split()) == 0
    marked = {line.split()[0] for line in capsys.readouterr().out.splitlines() if "published, fewer rows" in line}
    assert marked == {"eddi", "sefa", "aaco"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"suite": "quik"}, "Did you mean 'quick'"),
        ({"suite": "quick", "budgets": [3]}, "fixes its budgets"),
        ({"suite": "quick", "tasks": ["Letter"]}, "A task of the suite 'quick'"),
        ({"reference": "lookahed"}, "Did you mean 'lookahead'"),
        ({"predictor": "histogram"}, "Did you mean 'histograms'"),
        ({"predictor": "nowhere:Net"}, "The module of the predictor"),
    ],
)
def test_mistakes_surface_before_anything_is_written(options, message):
    with pytest.raises(ValueError, match=message):
        run(**{"tasks": ["Cube"], "agents": ["bayes"], **options})
    assert not Path("out").exists()


def test_a_package_that_pip_put_elsewhere_is_not_sent_as_the_users_code(tmp_path):
    site = tmp_path / "site"
    (site / "locking-1.0.dist-info").mkdir(parents=True)
    (site / "locking.py").write_text("import threading\nLOCK = threading.Lock()\ndef held(): return LOCK.locked()")
    (site / "locking-1.0.dist-info" / "RECORD").write_text("locking.py,,\n")
    Path("mine.py").write_text("import locking\ndef train(): return locking.held()")
    code = f"import sys; sys.path.append({str(site)!r}); import mine\n"
    code += "from benchmarks.runner.execution.identity import pickled, users_files\n"
    code += "pickled(mine.train); print(users_files())"
    assert run_python(code) == str([str(tmp_path / "mine.py")])


def test_printing_survives_a_stdout_that_lacks_the_characters(monkeypatch):
    Path("rows.csv").write_text("温度,y\n" + "".join(f"{k % 7}.5,{'是否'[k % 2]}\n" for k in range(20)), "utf-8")
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    printed = subprocess.run(
        [sys.executable, "-m", "acqenv_cli", "inspect", "rows.csv"], capture_output=True, check=True
    )
    assert rb"\u6e29\u5ea6" in printed.stdout
