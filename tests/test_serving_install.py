"""The small install. `make test-serving` makes one in the documented way, and names it in ACQENV_SERVING."""

import json
import os
import subprocess
import urllib.request
import warnings
from pathlib import Path

import pandas as pd
import pytest

import acqenv
import agents
from tests.helpers import TINY, clinic_frame, clinic_task

HOME = Path(os.environ.get("ACQENV_SERVING", ""))
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not HOME.name, reason="needs the small install; `make test-serving`"),
]
NETWORK = {"network": {"max_steps": 10}}
SETTINGS = {
    **dict.fromkeys(("odin", "odin-model-free"), TINY),
    **dict.fromkeys(("random", "composite", "aaco"), NETWORK),
    **dict.fromkeys(("dime", "gdfs", "cae", "dqn", "lookahead"), NETWORK | {"n_rounds": 4, "n_envs": 16}),
    "sefa": {"max_steps": 5},
    "eddi": NETWORK | {"vae": {"max_steps": 10}},
}
RULE = "def rule(rows):\n    return rows['marker'] > 12\n"


def run(*arguments, **options):
    return subprocess.run([HOME / "bin" / "acqenv", *map(str, arguments)], capture_output=True, text=True, **options)


def test_it_is_under_400_megabytes_and_has_no_torch():
    size = sum(path.stat().st_size for path in HOME.glob("lib/**/*") if path.is_file() and path.suffix != ".pyc")
    assert 100e6 < size < 400e6 and not list(HOME.glob("lib/*/site-packages/torch*"))
    result = run("train", "Cube")
    assert result.returncode == 2 and "A full install of acqenv has it" in result.stderr


@pytest.mark.parametrize("agent", agents.agent_names())
def test_it_predicts_asks_and_serves(agent, tmp_path):
    rows, task, flags = clinic_frame(200).drop(columns="state"), clinic_task(), []
    if agent == "bayes":
        task = acqenv.load_task("Cube")
        rows = pd.DataFrame(0.5, range(3), list(task.prices.features))
    elif agent == "stopping-rule":
        (tmp_path / "mine.py").write_text(RULE)
        task, flags = acqenv.Task.from_frame(rows, follow=lambda own: own["marker"] > 12), ["--follow", "mine:rule"]
    with warnings.catch_warnings(action="ignore"):
        model = agents.train(
            task, agent, budget=3 if agent == "bayes" else 30, settings=SETTINGS.get(agent), progress=False
        )
        model.save(tmp_path / "model"), rows[:8].to_csv(tmp_path / "rows.csv", index=False)
        expected = model.acquire(rows[:8])
    result = run("predict", "model", "--data", "rows.csv", "--out", "answers.csv", *flags, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert pd.read_csv(tmp_path / "answers.csv")["prediction"].tolist() == expected.predictions.tolist()
    asked = json.loads(run("ask", "model", "--json", *flags, cwd=tmp_path).stdout)
    assert asked["prediction"] == model.start().prediction
    serve = [HOME / "bin" / "acqenv", "serve", "model", "--port", "0", *flags]
    with subprocess.Popen(serve, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().split()[3]
            with urllib.request.urlopen(
                urllib.request.Request(f"{address}step", b"{}", {"Content-Type": "application/json"})
            ) as reply:
                assert json.load(reply)["request"] == asked["request"]
        finally:
            server.terminate()
