import dataclasses
import importlib
import inspect
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import acqenv
from acqenv_cli import main
from agents.registry import AGENTS
from benchmarks import benchmark
from benchmarks.runner.execution import identity
from tests.helpers import Script, run_python

#: A user's module. On Cube the shared predictor ships with the package, so nothing here has to be trained.
MINE = """
import os, time
from pathlib import Path
import numpy as np


class InOrder:
    def __init__(self, first=0):
        self.first = first

    def train(self, task, seed, **options):
        self.layout, self.first = task.layout, self.first + np.random.randint(2)
        return self

    def predict(self, observation, deterministic=True):
        legal = self.layout.split(observation).legal
        return self.first + legal[:, self.first :].argmax(axis=1), None


def broken(task, seed, **options):
    raise RuntimeError("=no luck")


def deadly(task, seed, **options):
    os._exit(1)


def hangs(task, seed, **options):
    Path("hanging").write_text(str(os.getpid()))
    time.sleep(600)


def dies_once(task, seed, mark, **options):
    if seed == 1 and not Path(mark).exists():
        Path(mark).write_text(str(os.getpid()))
        os._exit(1)
    return InOrder().train(task, seed)


def hangs_once(task, seed, **options):
    if seed == 2 and not Path("hanging").exists():
        Path("hanging").touch()
        time.sleep(600)
    with open("trained", "a") as log:
        log.write(str(seed))
    return InOrder().train(task, seed)
"""
STATIC = {"static": {"network": {"max_steps": 150}, "tuning_steps": 25}}
TIMES = ["cpu_seconds", "ms_per_row"]


@pytest.fixture(autouse=True)
def users_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("mine.py").write_text(MINE)
    yield
    sys.modules.pop("mine", None)


@pytest.fixture(scope="module")
def task():
    return acqenv.load_task("Cube", n_test=300)


def run(tasks, agents, **options):
    return benchmark(tasks, agents, **{"out": "out", "n_jobs": 1, "progress": False, "budgets": [3], **options})


def test_new_weights_of_an_outside_agent_are_another_run(task):
    class Holding:
        def __init__(self):
            self.network = torch.nn.Linear(1, 1)

        def train(self, task, **options):
            return Script(task, range(int(self.network.bias.item())))

    agent, keys = Holding(), []
    for k in (1, 2, 1):
        torch.nn.init.constant_(agent.network.bias, k)
        row = run([task], {"mine": agent}, seeds=1).results.iloc[0]
        keys.append(row["key"])
        assert row["mean_spent"] == k
    assert keys[0] == keys[2] != keys[1]


def test_a_changed_file_that_an_agent_reads_is_another_run(task, capsys):
    def loading(task, **options):
        return Script(task, range(int(torch.load("weights.pt"))))

    for k, still in ((1, 1), (2, 1), (2, 0)):
        torch.save(torch.tensor(k), "weights.pt")
        assert run([task], [loading], seeds=1, progress=True).results["mean_spent"][0] == k
        assert f"of which {still} are still to do" in capsys.readouterr().err


def test_a_change_to_our_own_code_is_another_run(task, monkeypatch, capsys):
    for edit, still in (([], 1), ([], 0), (["edited"], 1)):
        hashes = [*identity._our_code(), *edit]
        monkeypatch.setattr(identity, "_our_code", lambda hashes=hashes: hashes)
        run([task], ["bayes"], seeds=1, progress=True)
        assert f"of which {still} are still to do" in capsys.readouterr().err
    assert identity.file_hash(inspect.getfile(AGENTS["bayes"])) in hashes


@pytest.mark.slow
def test_an_agent_has_the_same_identity_in_every_process():
    code = "import mine, torch; from benchmarks.runner.execution.identity import digest; torch.manual_seed(0)\n"
    code += "print(digest([mine.InOrder, {'a', 'b', 'c'}, torch.nn.Linear(2, 2)]))"
    assert run_python(code) == run_python(code) != "unpicklable"


@pytest.mark.slow
def test_the_tables_hold_what_evaluate_gives(task):
    found = run([task], ["static", "bayes", "mine:InOrder"], seeds=2, budgets=[2, 4], settings=STATIC)
    results = pd.read_csv("out/results.csv")
    assert len(results) == 12 and set(results["status"]) == {"ok"} and results["test_rows"].nunique() == 1
    assert json.loads(results["settings"][0])["tuning_steps"] == 25 and results["torch_version"].notna().all()
    assert (results["mean_spent"] <= results["budget"]).all()

    import agents

    bayes = agents.train(task, "bayes", budget=4, progress=False)
    row = results.query("agent == 'bayes' and budget == 4").iloc[0]
    assert row["log_loss"] == pytest.approx(acqenv.evaluate(bayes, task)["log_loss"])
    assert row["shared_log_loss"] == pytest.approx(acqenv.evaluate(bayes, task, predictor="pointnet")["log_loss"])

    summary = found.summary.query("budget == 4").set_index("agent")
    best, static = summary.loc["bayes"], summary.loc["static"]
    assert best["accuracy_minus_static"] == pytest.approx(best["accuracy"] - static["accuracy"])
    assert 0 < best["accuracy_minus_static_low"] < best["accuracy_minus_static"]
    assert static["regret"] == pytest.approx(best["mean_return"] - static["mean_return"], abs=1e-6)
    assert found.pictures[0].read_bytes().startswith(b"\x89PNG")


def test_a_failure_is_recorded_and_tried_again_and_an_edit_is_noticed(task, capsys):
    with pytest.warns(UserWarning, match="1 of 2 runs failed.*no luck"):
        run({"=cube": task}, ["mine:broken", "mine:InOrder"], seeds=1)
    results = pd.read_csv("out/results.csv")
    assert results["status"].tolist() == ["failed", "ok"] and "RuntimeError: =no luck" in results["error"][0]
    assert results["task"][0] == "'=cube"
    for edit, still in (("", 1), ("# edited", 2)):
        Path("mine.py").write_text(MINE + edit)
        with pytest.warns(UserWarning, match="failed"):
            run({"=cube": task}, ["mine:broken", "mine:InOrder"], seeds=1, progress=True)
        assert f"of which {still} are still to do" in capsys.readouterr().err


@pytest.mark.slow
def test_other_arguments_or_code_that_was_loaded_again_are_other_runs(task):
    def buying(k):
        return lambda task, **options: Script(task, range(k))

    def spent(agent):
        return run([task], {"mine": agent}, seeds=1).results["mean_spent"][0]

    assert [spent(buying(1)), spent(buying(2))] == [1, 2]
    assert [spent(partial(lambda task, k, **options: Script(task, range(k)), k=k)) for k in (1, 2)] == [1, 2]
    source = "from tests.helpers import Script\nK = {}\ndef train(task, **options): return Script(task, range(K))"
    Path("mine.py").write_text(source.format(1))
    assert spent("mine:train") == 1
    Path("mine.py").write_text(source.format("3  # edited"))
    assert spent("mine:train") == 1  # Python still runs the module that it has loaded
    importlib.reload(sys.modules["mine"])
    assert spent("mine:train") == 3


def test_an_agent_that_cannot_be_sent_fails_alone(task):
    lock = threading.Lock()
    with pytest.warns(UserWarning, match="1 of 2 runs failed.*pickle"):
        found = run([task], {"locked": lambda task, **options: lock, "good": "mine:InOrder"}, seeds=1)
    assert found.results["status"].tolist() == ["failed", "ok"]


def test_a_folder_with_someone_elses_benchmark_file_is_left_alone(task):
    Path("out").mkdir()
    Path("out/benchmark.json").write_text('{"mine": 1}')
    with pytest.raises(FileExistsError, match="not a benchmark's folder"):
        run([task], ["bayes"])


def test_an_agent_that_does_not_apply_is_shown_as_such(clinic):
    assert run([clinic], ["bayes"], seeds=1).summary["status"].tolist() == ["not applicable"]


def test_one_training_serves_several_budgets(task):
    def noting(task, seed, budget, cost_weight):
        with Path("trained").open("a") as log:
            log.write(str(budget))
        return Script(task, range(20))

    results = run([task], [noting], seeds=1, budgets=[2, 5, 3], train_once=True).results
    assert Path("trained").read_text() == "(2.0, 5.0)" and results["mean_spent"].tolist() == [2, 5, 3]


def test_further_arguments_of_train(task):
    settings = {"random": {"train": {"allow_stop": False, "predictor": "mixture"}}}
    row = run([task], ["random"], seeds=1, budgets=(), cost_weights=[9], settings=settings).results.iloc[0]
    assert (row["mean_features"], row["predictor"]) == (20, "the model's own mixture")


@pytest.mark.slow
def test_any_sb3_class(task):
    settings = {"stable_baselines3:A2C": {"total_timesteps": 80}, "stable_baselines3:DQN": {"total_timesteps": 160}}
    settings["sb3_contrib:QRDQN"] = {"total_timesteps": 160, "policy_kwargs": {"n_quantiles": 5}}
    settings["sb3_contrib:RecurrentPPO"] = {"total_timesteps": 64, "n_steps": 4, "batch_size": 64, "n_epochs": 1}
    results = run([task], list(settings), seeds=1, settings=settings).results
    assert results["status"].tolist() == ["ok"] * 4 and (results["illegal_rate"] == 0).all()


@pytest.mark.slow
def test_a_killed_benchmark_resumes(capsys):
    arguments = "benchmark Cube --task-option n_test=200 --agents mine:hangs_once --seeds 4 --budget 2 --jobs 1".split()
    with subprocess.Popen([sys.executable, "-m", "acqenv_cli", *arguments], stderr=subprocess.DEVNULL) as child:
        while not Path("hanging").exists() and child.poll() is None:
            time.sleep(0.05)
        os.kill(child.pid, signal.SIGKILL)
    assert len(pd.read_csv("runs/benchmark/results.csv")) == 2
    next(Path("runs/benchmark/runs").glob("*.npz")).write_bytes(b"PK cut off")
    assert main([*arguments, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["summary"][0]["n_seeds"] == 4
    assert Path("trained").read_text() in ("01023", "01123")  # only the damaged run was repeated


@pytest.mark.slow
def test_a_benchmark_in_two_processes_resumes_after_ctrl_c(capsys):
    arguments = "benchmark Cube --task-option n_test=200 --agents mine:hangs_once --seeds 4 --budget 2 --jobs 2".split()
    command, table = [sys.executable, "-m", "acqenv_cli", *arguments], Path("runs/benchmark/results.csv")
    restore = partial(signal.signal, signal.SIGINT, signal.default_int_handler)  # a background job inherits "ignore"
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, start_new_session=True, preexec_fn=restore) as child:
        while not (table.exists() and len(pd.read_csv(table)) == 3) and child.poll() is None:
            time.sleep(0.1)
        os.killpg(child.pid, signal.SIGINT)
    assert child.returncode == 130 and set(pd.read_csv(table)["status"]) == {"ok"}
    assert main([*arguments[:-1], "1"]) == 0
    assert sorted(Path("trained").read_text()) == list("0123") and pd.read_csv(table)["seed"].tolist() == [0, 1, 2, 3]


@pytest.mark.slow
def test_one_job_outlives_an_agent_that_crashes_or_hangs(task):
    with pytest.warns(UserWarning, match="2 of 3 runs failed"):
        found = run([task], ["mine:deadly", "mine:hangs", "mine:InOrder"], seeds=1, time_limit=3).results
    assert found["status"].tolist() == ["failed", "failed", "ok"] and "time limit of 3 s" in found["error"][1]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_workers_end_with_the_command():
    arguments = "benchmark Cube --task-option n_test=200 --agents mine:hangs --seeds 1 --budget 2 --jobs 2".split()
    with subprocess.Popen([sys.executable, "-m", "acqenv_cli", *arguments], stderr=subprocess.DEVNULL) as child:
        while not (Path("hanging").exists() and Path("hanging").read_text()) and child.poll() is None:
            time.sleep(0.05)
        child.terminate()

    def is_running(status=Path("/proc", Path("hanging").read_text(), "status")):  # noqa: B008
        with suppress(OSError):
            return "zombie" not in status.read_text()

    for _ in range(600):
        time.sleep(0.1 * bool(is_running()))
    assert not is_running()


def test_a_runs_file_does_not_count_under_another_runs_name(task):
    first = run([task], ["mine:InOrder"], seeds=2).results
    shutil.copy(*(f"out/runs/{key}.npz" for key in first["key"]))
    pd.testing.assert_frame_equal(
        run([task], ["mine:InOrder"], seeds=2).results.drop(columns=TIMES), first.drop(columns=TIMES)
    )


def test_intervals_count_groups_not_rows(task):
    rows = np.arange(len(task.test)) // 10
    tasks = {"rows": dataclasses.replace(task, test=task.test[rows])}
    tasks["groups"] = dataclasses.replace(tasks["rows"], groups={"test": rows})
    found = run(tasks, ["mine:InOrder"], seeds=1)
    for table in (found.summary, found.areas):
        narrow, wide = table["mean_return_high"] - table["mean_return_low"]
        assert wide / narrow == pytest.approx(10**0.5, rel=0.15)


def test_the_command_on_a_users_file(capsys):
    from tests.helpers import clinic_frame

    clinic_frame(600).to_csv("patients.csv", index=False)
    flags = "--target state --empty no-result --agents composite,bayes --seeds 1 --cost-weights 0.1 --jobs 1"
    assert main(["benchmark", "patients.csv", *flags.split(), "--setting", "composite.network.max_steps=200"]) == 0
    printed = capsys.readouterr().out
    assert all(text in printed for text in ("patients, cost weight 0.1", "not applicable", "Add static"))


@pytest.mark.parametrize(
    ("agents", "options", "message"),
    [
        (["statik"], {}, "Did you mean 'static'"),
        (["nowhere:Agent"], {}, "cannot be imported"),
        (["mine:InOrdre"], {}, "Did you mean 'InOrder'"),
        (["mine:np"], {}, "train"),
        (["static", "static"], {}, "Two agents"),
        (["static"], {"settings": {"dime": {}}}, "not among the agents"),
        (["static"], {"settings": {"static": {"n_fold": 1}}}, "n_folds"),
        (["static"], {"settings": {"static": {"train": {"budget": 1}}}}, "under static's 'train'"),
        (["auto"], {"settings": {"auto": {"lookahead": {"n_round": 5}}}}, "n_rounds"),
        (["static"], {"budgets": [], "train_once": True}, "at least one budget"),
        (["static"], {"budgets": [-1]}, "budget"),
        (["static"], {"seeds": 0}, "seeds"),
        (["static"], {"out": "."}, "not a benchmark's folder"),
    ],
)
def test_mistakes_surface_before_anything_is_written(task, agents, options, message):
    with pytest.raises((ValueError, FileExistsError), match=message):
        run([task], agents, **options)
    assert not Path("out").exists()


@pytest.mark.slow
def test_processes_give_the_serial_results_and_survive_a_run_that_kills_its_own(task):
    serial = run([task], ["static", "mine:InOrder"], seeds=2, settings=STATIC, out="serial").results
    with pytest.warns(UserWarning, match="2 of 6 runs failed.*killed its worker"):
        found = run([task], ["static", "mine:deadly", "mine:InOrder"], seeds=2, settings=STATIC, n_jobs=2).results
    finished = found.query("status == 'ok'").reset_index(drop=True)[serial.columns]
    pd.testing.assert_frame_equal(finished.drop(columns=TIMES), serial.drop(columns=TIMES), check_dtype=False)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_a_dask_cluster_gives_the_serial_results_with_no_shared_disk_and_a_lost_worker(task, tmp_path):
    distributed = pytest.importorskip("distributed")
    agents, mark = ["static", "mine:dies_once"], tmp_path / "died"
    options = {"seeds": 3, "settings": {**STATIC, "mine:dies_once": {"mark": str(mark)}}}
    (elsewhere := tmp_path / "workers").mkdir()
    os.chdir(elsewhere)  # the workers start here, where the user's module cannot be imported
    place = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path / "dask")}
    place["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    cache = {"ACQENV_CACHE": str(elsewhere), "ACQENV_DATA": ""}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, env=cache, **place) as cluster:
        os.chdir(tmp_path)
        found = run([task], agents, scheduler=cluster.scheduler_address, **options).results
    assert int(mark.read_text()) != os.getpid() and not list(elsewhere.iterdir())
    serial = run([task], agents, out="serial", **options).results
    pd.testing.assert_frame_equal(found.drop(columns=TIMES), serial.drop(columns=TIMES))
