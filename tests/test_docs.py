"""The code in the README and the docs runs as written. Each page's Python blocks share one process."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers import need_data

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
QUICK_PAGES = {"README.md", "theory.md"}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=() if page.name in QUICK_PAGES else pytest.mark.slow)
        for page in PAGES
        if blocks(page, "python") or blocks(page, "sh")
    ],
)
def test_a_pages_code_runs(page, tmp_path):
    commands = [] if page.name == "README.md" else blocks(page, "sh")  # the README's install the package
    if "heart" in "".join(commands):
        need_data("Heart")
    if "physionet" in "".join(commands) and not Path(os.environ.get("ACQENV_DATA", ""), "physionet2012").is_dir():
        pytest.skip("The intensive-care table is not in ACQENV_DATA.")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (tmp_path / "page.py").write_text("\n".join(blocks(page, "python")))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    result = subprocess.run(
        ["bash", "-ec", "\n".join([*commands, "python page.py"])],
        cwd=tmp_path,
        env={**os.environ, "PATH": path},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    assert result.stdout


def test_the_tutorial_shows_the_price_file_as_it_is():
    assert blocks(ROOT / "docs" / "tutorial.md", "csv") == [(ROOT / "examples" / "heart_prices.csv").read_text()]
