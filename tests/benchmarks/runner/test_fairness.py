"""What makes a comparison fair: hidden test rows, metrics, bounds, fronts, and what a table shows."""

from pathlib import Path

import numpy as np
import pytest

import acqenv
from acqenv_cli import main
from benchmarks import benchmark
from benchmarks.runner.execution.work import Result
from benchmarks.runner.results.areas import under_the_curves
from benchmarks.runner.results.styles import styles
from benchmarks.runner.suites import SUITES
from tests.helpers import Script, clinic_frame, need_data


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(tasks, agents, **options):
    return benchmark(tasks, agents, **{"out": "out", "n_jobs": 1, "progress": False, "seeds": 1, **options})


def forwards(task, **options):
    return Script(task, range(len(task.tests)))


def peeking(task, **options):
    """Buys a test if it finds any trace of the test rows."""
    return Script(task, [0] * bool(len(task.test) or task.posteriors is not None or task.test_table is not None))


@pytest.mark.slow
def test_an_agent_gets_no_test_rows_and_a_table_shows_what_was_chosen():
    tasks = {"a": acqenv.load_task("Cube", n_test=100), "b": acqenv.load_task("Syn1", n_test=300)}
    found = run(tasks, {"peek": peeking, "all": forwards, "left out": forwards}, budgets=[11], rows=["peek", "all"])
    assert found.results.query("agent == 'peek'")["mean_spent"].tolist() == [0, 0]
    assert found.summary.groupby("task")["metric"].first().to_dict() == {"a": "accuracy", "b": "auroc"}
    best = found.summary.query("agent == 'all'")
    line = (
        f"| all | 1 | **{best['shared_accuracy'].iloc[0]:.3f}** | **{best['shared_auroc'].iloc[1]:.3f}** | **1.00** |"
    )
    assert line in (text := Path("out/summary.md").read_text()) and "left out" not in text
    regrets = found.summary.query("task == 'b'").set_index("agent")["auroc_regret"]
    assert regrets["all"] == pytest.approx(0, abs=0.02) and regrets["peek"] > 0.3


def test_the_area_under_a_front_by_hand():
    """From (0, 0.5) to (2, 0.9), and level to 4. The run at (1, 0.6) is below that line, and (3, 0.8) behind it."""
    about = {"task": "t", "agent": "a", "seed": 0, "status": "ok", "budget": None, "metric": "accuracy"}
    about |= {"front_to": 4, "blind": 0.5, "mean_features": 0}
    runs = [
        Result("", about | {"mean_spent": spend}, {"accuracy": np.full(2, quality)})
        for spend, quality in ((1, 0.6), (2, 0.9), (3, 0.8))
    ]
    assert under_the_curves(runs)[0].arrays["accuracy"].mean() == pytest.approx((0.7 + 0.9) / 2)


def test_an_agent_looks_the_same_whoever_is_beside_it():
    alone, among = styles(["dime"]), styles(["mine", "odin", "dime"])
    assert alone["dime"] == among["dime"] != among["mine"]


@pytest.mark.parametrize("name", ["Cube", "CubeOrdered", "CubeContext", "Indicator", "Anomaly", "Syn1", "Syn2", "Syn3"])
def test_a_synthetic_tasks_bound_is_calibrated_and_not_below_its_predictor(name):
    task = acqenv.load_task(name)
    truth, targets = task.posteriors, task.test.targets
    ours = acqenv.default_predictor(task).predict(np.nan_to_num(task.test.values), task.test.present)
    accuracy = (truth.argmax(axis=1) == targets).mean()
    assert accuracy == pytest.approx(truth.max(axis=1).mean(), abs=0.012)
    assert accuracy >= (ours.argmax(axis=1) == targets).mean() - 0.003


@pytest.mark.parametrize("name", ["Cube", "CubeContext", "Bank", "PhysioNet"])
def test_the_predictor_that_scores_a_suite_ships(name, monkeypatch):
    need_data(name)
    monkeypatch.setattr(acqenv.models.cache, "fit_default", None)
    monkeypatch.setattr(acqenv.models.cache, "cache_dir", None)
    task = SUITES["afabench"][name].load(name)
    assert acqenv.default_predictor(task).n_classes == task.target.n_classes
    assert task.metric == ("f1" if name in ("Bank", "PhysioNet") else "accuracy")


@pytest.mark.slow
def test_the_soft_suite_ranks_by_the_front():
    assert main("benchmark Cube --suite soft --agents bayes,random --reference random --seeds 1 --out out".split()) == 0
    ranks = [line.split(",")[0] for line in Path("out/ranks.csv").read_text("utf-8-sig").splitlines()[1:]]
    assert ranks.index("bayes") < ranks.index("random") and "front of quality" in Path("out/summary.tex").read_text()


@pytest.mark.slow
def test_rounds_and_tests_that_were_not_ordered():
    task = acqenv.load_task("Cube", n_train=300, n_test=100, missing_rate=0.4, missing_by="label")
    results = run([task], ["static", forwards], budgets=[4], rounds=1).results
    assert results["mean_rounds"].tolist() == [1, 1] and (results["shared_accuracy"] > 0.3).all()


@pytest.mark.slow
def test_the_stopping_rule_competes_where_a_model_is_followed():
    task = acqenv.Task.from_frame(clinic_frame(400).drop(columns="state"), follow=lambda rows: rows["marker"] > 12)
    results = run([task], ["auto", "stopping-rule"], cost_weights=[0.01]).results
    assert (results["agreement"] > 0.95).all() and (results["mean_spent"] < task.prices.total).all()


class OfClasses:
    def why_not(self, task):
        return None if task.target.n_classes else "It needs classes."

    def train(self, task, **options):
        return Script(task, [0])


def breaking(task, **options):
    return Script(task, [0] * (1 // task.target.n_classes + 1))


@pytest.mark.slow
def test_an_outsider_may_skip_a_task_and_keep_its_rank_and_a_failure_shows():
    with pytest.warns(UserWarning, match="1 of 6 runs failed"):
        found = run(["Diabetes", "BreastCancer"], [OfClasses, breaking, forwards], budgets=[2])
    assert found.ranks.dropna()["agent"].sort_values().tolist() == ["OfClasses", "forwards"]
    lines = Path("out/summary.md").read_text().splitlines()
    assert lines[2] == "| agent | seeds | Diabetes (MAE) | BreastCancer (accuracy) | mean rank |"
    assert {line.split(" | ")[0]: line.split(" | ")[2] for line in lines[4:7]}.items() > {
        ("| OfClasses", ""),
        ("| breaking", "failed"),
    }


@pytest.mark.slow
def test_published_runs_that_cannot_give_the_metric_are_left_out_and_the_reference_is_run(capsys):
    found = run(["Cube"], [forwards], suite="quick", metric="auroc", reference="bayes", progress=True)
    assert set(found.summary["agent"]) == {"forwards", "bayes"} and not found.summary["published"].any()
    assert "On 'Cube', published runs that do not hold what auroc needs are left out" in capsys.readouterr().err


@pytest.mark.slow
def test_a_front_shows_its_spends_and_regret_is_not_measured_from_a_coarse_bayes():
    run(["Cube"], [forwards], suite="soft", rows=["forwards", "auto"])
    lines = Path("out/summary.md").read_text().splitlines()
    assert "up to a spend of 8." in lines[0] and "| forwards | 1 | 20.00 | 20.00 | 20.00 |" in lines
    assert [["**" in text for text in line.split(" | ")[2:]] for line in lines[4:6]] == [
        [False] * 5,
        [False, False, False, True, True],
    ]
    summary = run(["Cube"], [forwards], suite="afabench", out="noisy").summary
    assert set(summary["regret_from"]) == {"bound"} and summary["accuracy_regret_high"].min() >= 0


def test_a_metric_for_none_of_the_tasks_is_refused():
    with pytest.raises(ValueError, match="'mae' applies to none of the tasks"):
        run(["Cube"], [forwards], metric="mae")


@pytest.mark.slow
def test_a_reference_with_settings_of_its_own_is_run_in_place_of_its_published_runs():
    settings = {"bayes": {"train": {"allow_stop": False}}}
    summary = run(["Cube"], [forwards], suite="quick", reference="bayes", settings=settings).summary
    assert summary.query("agent == 'bayes'")["published"].tolist() == [False] * 3 and summary["published"].any()
