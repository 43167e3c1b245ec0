"""Run a child process, and print a table."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np

from acqenv.files import locked
from generative.files import write_whole

SEEDS = (0, 1, 2)


def run_python(*arguments: object) -> dict[str, Any]:
    """The JSON that a child prints, with its whole ``cpu_seconds`` and its ``peak_mb``. Needs Linux or macOS."""
    environment = {**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    with subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.PIPE, env=environment) as child:
        assert child.stdout is not None
        printed = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        raise SystemExit(f"A measured process failed with status {child.returncode}.")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {**json.loads(printed), "cpu_seconds": usage.ru_utime + usage.ru_stime, "peak_mb": peak / 1e6}


def remembered(*arguments: object) -> dict[str, Any]:
    """:func:`run_python`, unless its result is in ``runs/measure``. Delete that folder after a change."""
    path = Path("runs", "measure", f"{'-'.join(map(str, arguments[1:])).removeprefix('benchmarks.measure.')}.json")
    with locked(path.with_suffix(".lock")):  # so that two measurements can share the work
        if not path.exists():
            write_whole(path, json.dumps(run_python(*arguments)).encode())
        return json.loads(path.read_bytes())


def header(*names: str) -> None:
    """Begin a Markdown table."""
    row(*names)
    row(*["---"] * len(names))


def row(*cells: object) -> None:
    """Print a row at once, so that an interrupted measurement keeps those that are finished."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def spread(runs: list[dict[str, Any]], key: str, digits: int) -> str:
    """The mean, and the standard deviation between seeds."""
    values = [run[key] for run in runs]
    return f"{np.mean(values):.{digits}f} ± {np.std(values, ddof=1):.{digits}f}"
