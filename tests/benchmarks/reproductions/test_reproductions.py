import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from acqenv_cli import main
from benchmarks import reproduce
from benchmarks.reproductions import detection, drawing, experiments, phase_transition
from benchmarks.reproductions.rows import read_rows
from benchmarks.runner import published, suites
from tests.helpers import need_data
from tools.publish import fill, pages

ROOT = Path(__file__).parents[3]
DOWNLOADS = ("uci-efficiency", "eddi-curves", "cost-sweep")


def quick(name, out, **options):
    return reproduce(name, out=out, **{"quick": True, "n_jobs": 1, "progress": False, **options})


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=() if name == "detection" else pytest.mark.slow) for name in experiments.NAMES]
)
def test_the_quick_form_runs_every_stage(name, tmp_path):
    if name in DOWNLOADS:
        need_data("Boston")
    found = quick(name, tmp_path)
    assert set(found.results["status"]) == {"ok"} and found.results["key"].is_unique
    assert found.picture == tmp_path / f"{name}-quick.png" and found.picture.read_bytes().startswith(b"\x89PNG")
    assert found.tables and all(lines for lines in found.tables.values())
    if name.endswith("-efficiency"):
        shares = found.results.groupby("agent")["sampled_share"].max()
        assert len(shares) == 4 and ((shares == 0) == shares.index.str.endswith("model-free")).all()


def test_it_resumes_and_sets_outdated_rows_aside(tmp_path, capsys):
    whole, file = quick("detection", tmp_path).results, tmp_path / "detection-quick.csv"
    whole.assign(key=["of other settings", whole["key"][1]]).to_csv(file, index=False)
    (tmp_path / "runs" / f"{whole['key'][0]}.npz").unlink()
    again = quick("detection", tmp_path, progress=True).results
    assert "2 runs, of which 1 are still to do" in capsys.readouterr().err
    pd.testing.assert_frame_equal(again.drop(columns="cpu_seconds"), whole.drop(columns="cpu_seconds"))
    assert read_rows(tmp_path / "detection-quick-outdated.csv")["key"].tolist() == ["of other settings"]


def test_someone_elses_file_is_left_alone(tmp_path):
    (file := tmp_path / "detection-quick.csv").write_text("a,b\n1,2\n")
    with pytest.raises(FileExistsError, match="not a result file"):
        quick("detection", tmp_path)
    assert file.read_text() == "a,b\n1,2\n"


def test_the_command(tmp_path, capsys):
    flags = ["--quick", "--jobs", "1", "--out", str(tmp_path)]
    assert main(["reproduce", "detection", "detektion", *flags]) == 2
    assert "Did you mean 'detection'" in capsys.readouterr().err and not list(tmp_path.iterdir())
    assert main(["reproduce", "detection", *flags, "--json"]) == 0
    reply = json.loads(capsys.readouterr().out)["experiments"]["detection"]
    assert (reply["n_runs"], reply["n_failed"]) == (2, 0) and Path(reply["picture"]).is_file()
    assert main(["reproduce", "detection", *flags]) == 0
    assert "on the selected symbols" in capsys.readouterr().out


def test_a_paired_difference_by_hand():
    """The differences are 1, 2 and 3, and t(2) is 4.303. A seed that one agent lacks is left out."""
    rows = pd.DataFrame({"agent": list("aaaabbb"), "seed": [0, 1, 2, 3, 0, 1, 2], "m": [11, 22, 33, 99, 10, 20, 30]})
    assert drawing.cell(drawing.difference(rows, "a", "b", "m"), "m", "+.2f") == "+2.00 (-0.48 to +4.48)"


def test_far_above_the_limit_only_the_corrected_threshold_recovers_the_symbols():
    found = phase_transition.recoveries(m=500, n=100, r=20, L=16_000, seed=0, n_draws=1)
    assert (found["corrected"], found["printed"], found["chi_square"]) == (1, 0, 0)


def test_selection_adds_power_at_the_same_rate_of_false_alarms():
    found = {name: json.loads(text) for name, text in detection.rejections(20, 0, 100).items() if isinstance(text, str)}
    assert np.mean(found["power_selected"]) > np.mean(found["power_all"]) + 0.1
    assert np.mean(found["false_alarms_selected"]) == pytest.approx(0.05, abs=0.03)


def test_a_table_is_filled_in_and_nothing_else_changes():
    page = "Before.\n<!-- table: t -->\nold\n<!-- end -->\nAfter.\n"
    filled = fill(page, {"t": [{"a": "1"}, {"a": "2", "b": "3"}]})
    assert filled == page.replace("old", "\n| a | b |\n| --- | --- |\n| 1 |  |\n| 2 | 3 |\n")
    with pytest.raises(ValueError, match="no table 't'"):
        fill(page, {})


def test_the_docs_show_what_the_result_files_hold():
    stale = [page.name for page, text in pages(ROOT).items() if text != page.read_text("utf-8")]
    assert stale == [], "Run: python -m tools.publish"


@pytest.mark.parametrize("name", experiments.NAMES)
def test_the_committed_results_name_the_commit_that_they_came_from(name):
    rows = read_rows(ROOT / "results" / f"{name}.csv")
    rows = rows[rows["status"] != "not applicable"]  # nothing ran for those
    assert rows["commit"].str.fullmatch("[0-9a-f]{12}").all() and "failed" not in set(rows["status"])


def test_the_published_runs_are_those_of_the_leaderboard():
    table = pd.read_csv(ROOT / "results" / "leaderboard.csv")
    ranked = {"dime", "gdfs", "sefa", "cae", "aaco", "eddi", "dqn", "odin", "odin-model-free", "auto"}
    expected = {
        (published.label(suite, name), trade)
        for suite in ("standard", "afabench", "soft")
        for name, entry in suites.SUITES[suite].items()
        for trade in entry.budgets or entry.cost_weights
    }
    trades = table["cost_weight"].where(table["task"].str.startswith("soft "), table["budget"])
    agents = table.groupby(["task", trades])["agent"].agg(set)
    assert set(agents.index) == expected and all(ranked <= own for own in agents)
    runs, done = published.read(), table[table["status"] == "ok"]
    assert [run.record["status"] for run in runs] == table["status"].tolist()
    means = [run.arrays.get("accuracy", run.arrays.get("mae")).mean() for run in runs if run.record["status"] == "ok"]
    np.testing.assert_allclose(means, done["accuracy"].fillna(done["mae"]), rtol=1e-3)


def test_in_the_committed_eddi_curves_one_model_predicts_for_all_agents():
    """Before the first purchase, the loss depends on the predictor alone."""
    rows = read_rows(ROOT / "results" / "eddi-curves.csv")
    first = rows["curve"].map(lambda curve: json.loads(curve)[0]).groupby([rows["task"], rows["seed"]])
    assert set(first.size()) == {3} and (first.max() - first.min()).max() < 1e-3
