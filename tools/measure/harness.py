"""Run a child process, and print a table."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

from acqenv import Task
from acqenv.files import locked
from generative.fitting.files import write_whole

SEEDS = (0, 1, 2)

# A process's peak memory starts from that of its parent, so a small one stands in between.
_RELAY = """
import resource, subprocess, sys
subprocess.run([sys.executable, *sys.argv[1:]], check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss, sep="\\n")
"""


def run_python(*arguments: object, **variables: str) -> dict[str, Any]:
    """The JSON that a child prints, with its whole ``cpu_seconds`` and its ``peak_mb``. Needs Linux or macOS."""
    environment = {**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", **variables}
    command = [sys.executable, "-c", _RELAY, *map(str, arguments)]
    child = subprocess.run(command, stdout=subprocess.PIPE, env=environment, text=True)
    if child.returncode:
        raise SystemExit("A measured process failed.")
    *printed, seconds, peak = child.stdout.splitlines()
    return {**json.loads("".join(printed)), "cpu_seconds": float(seconds), "peak_mb": peak_mb(int(peak))}


def peak_mb(maxrss: int | None = None) -> float:
    """A ``ru_maxrss`` in megabytes; by default this process's own."""
    import resource

    maxrss = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss if maxrss is None else maxrss
    return maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def raw_rows(task: Task, n: int | None = None) -> list[dict[str, Any]]:
    """The first `n` test rows as a user would type them."""
    return [
        {one.name: one.decode(value) for one, value in zip(task.features, values, strict=True)}
        for values in task.test.values[:n]
    ]


def waits_ms(model: Any, rows: list[dict[str, Any]]) -> list[float]:
    """The wall time of each ``Case.next()``, as the rows are worked through as live cases."""
    waits = []
    for cells in rows:
        case = model.start()
        while True:
            started = time.perf_counter()
            request = case.next()
            waits.append(1e3 * (time.perf_counter() - started))
            if request is None:
                break
            case.tell({name: cells[name] for name in request.features})
    return waits


def remembered(*arguments: object) -> dict[str, Any]:
    """:func:`run_python`, unless ``runs/measure`` has its result from the same code and libraries."""
    from benchmarks.runner.execution.identity import key_of

    code = key_of([one.read_text(encoding="utf-8") for one in sorted(Path(__file__).parent.glob("*.py"))])
    path = Path("runs", "measure", code, f"{'-'.join(map(str, arguments[1:])).removeprefix('tools.measure.')}.json")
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
