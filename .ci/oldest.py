"""Print each dependency of the package, and of its extra `serve`, pinned to its declared lower bound."""

import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]
for requirement in (*project["dependencies"], *project["optional-dependencies"]["serve"]):
    name, bounds = requirement.split(">=")
    if name != "torch":  # on Linux, PyPI has only CUDA builds of the older releases, at several gigabytes
        print(f"{name}=={bounds.split(',')[0]}")
