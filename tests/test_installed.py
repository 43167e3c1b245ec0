"""What must hold for any install. `make test-wheel` runs these on the wheel, and again after a git install."""

import json
import re
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import pytest

from tests.helpers import run_python


@pytest.fixture
def project(tmp_path):
    """A user's folder whose own packages have the names of ours."""
    for name in ("agents", "benchmarks", "theory"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "__init__.py").write_text("MINE = True")
    return tmp_path


@pytest.mark.parametrize("package", ["generative", "acqenv", "theory", "agents", "benchmarks", "acqenv_cli"])
def test_a_package_is_marked_as_typed(package):
    assert (files(package) / "py.typed").is_file()


def test_gym_make_works_beside_the_users_own_packages(project):
    code = """
import agents, benchmarks, gymnasium as gym
env = gym.make("acqenv:FeatureAcquisition-Cube-v0")
env.reset(seed=0)
print(agents.MINE, benchmarks.MINE, round(env.step(0)[1], 4), env.step(20)[2])
"""
    assert run_python(code, cwd=project) == "True True -0.05 True"


@pytest.mark.slow
def test_the_command_trains_beside_the_users_own_packages(project):
    command = [Path(sys.executable).with_name("acqenv"), "train", "Cube", "--agent", "bayes", "--budget", "4", "--json"]
    result = subprocess.run([*command, "--out", "model"], cwd=project, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout)["accuracy"] > 0.9
    assert {"manifest.json", "report.html", "purchases.png"} <= {path.name for path in (project / "model").iterdir()}


@pytest.mark.slow
def test_one_command_takes_an_agent_of_30_lines_to_a_latex_table_and_a_pdf_plot(tmp_path):
    source = (Path(__file__).parents[1] / "examples" / "my_agent.py").read_text()
    (tmp_path / "my_agent.py").write_text(source)
    flags = "benchmark Digits --suite quick --agents my_agent:Neighbours --reference lookahead --seeds 1 --out paper"
    subprocess.run([Path(sys.executable).with_name("acqenv"), *flags.split()], cwd=tmp_path, check=True)
    paired = (tmp_path / "paper" / "summary.tex").read_text().partition("minus that of lookahead")[2]
    assert len(source.splitlines()) <= 30 and re.search(
        r"my\\_agent:Neighbours & \$1\$( & \$[-+]0\.\d{3} \\pm 0\.\d{3}\$){6}", paired
    )
    assert (tmp_path / "paper" / "1-Digits.pdf").read_bytes().startswith(b"%PDF")
