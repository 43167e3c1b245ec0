"""Time and memory: starting an env, a live case, and large files."""

from __future__ import annotations

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from tools.measure.harness import header, row, run_python

_START = """
import json, time
import gymnasium as gym, acqenv
start = time.perf_counter()
env = gym.make("FeatureAcquisition-Cube-v0")
env.reset(seed=0), env.step(0), env.step(20)
print(json.dumps({"seconds": time.perf_counter() - start}))
"""

_LIVE = """
import json, sys
import numpy as np, acqenv, agents
from tools.measure.harness import raw_rows, waits_ms
times = waits_ms(agents.load(sys.argv[1]), raw_rows(acqenv.load_task("Cube"), 300))
print(json.dumps({"median": np.median(times), "p99": np.percentile(times, 99)}))
"""

# A small file is read first, so that imports count for neither time nor memory.
_READ = """
import json, sys, time
import acqenv
from tools.measure.harness import peak_mb
acqenv.Task.from_file(sys.argv[1], "y")
before, start = peak_mb(), time.process_time()
acqenv.Task.from_file(sys.argv[2], "y")
print(json.dumps({"seconds": time.process_time() - start, "before_mb": before, "after_mb": peak_mb()}))
"""


def latency() -> None:
    """Wall time of --help, to Cube's first finished episode after the imports, and of Case.next()."""
    header("what", "time")
    row("`acqenv --help`, with Python's start (median of 5)", f"{np.median([_help() for _ in range(5)]):.2f} s")
    row(
        "`gym.make` of Cube, `reset` and one episode (median of 5)",
        f"{np.median([run_python('-c', _START)['seconds'] for _ in range(5)]):.2f} s",
    )
    with tempfile.TemporaryDirectory() as out:
        run_python("-m", "acqenv_cli", "train", "Cube", "--setting", "total_timesteps=200000", "--out", out, "--json")
        live = run_python("-c", _LIVE, out)
    row("`Case.next()` on Cube, median", f"{live['median']:.2f} ms")
    row("`Case.next()` on Cube, 99th percentile", f"{live['p99']:.2f} ms")


def reading() -> None:
    """CPU time and added memory of Task.from_file on CSV files of 100 columns."""
    header("rows", "file MB", "CPU s", "added MB", "peak MB")
    with tempfile.TemporaryDirectory() as folder:
        small = _table(folder, 200)
        for n in (10_000, 100_000):
            path = _table(folder, n)
            runs = [run_python("-c", _READ, small, path) for _ in range(3)]
            seconds, before, peak = (
                np.median([run[key] for run in runs]) for key in ("seconds", "before_mb", "after_mb")
            )
            row(f"{n:,}", f"{path.stat().st_size / 1e6:.0f}", f"{seconds:.1f}", f"{peak - before:.0f}", f"{peak:.0f}")


def large() -> None:
    """`acqenv train` with default settings on 100,000 rows of 100 columns, report included."""
    with tempfile.TemporaryDirectory() as folder:
        run = run_python(
            "-m",
            "acqenv_cli",
            "train",
            _table(folder, 100_000),
            "--target",
            "y",
            "--out",
            Path(folder, "run"),
            "--json",
        )
    header("accuracy", "accuracy buying everything", "features", "CPU s", "peak MB")
    everything = run["yardsticks"]["buy_everything"]["accuracy"]
    row(
        f"{run['accuracy']:.3f}",
        f"{everything:.3f}",
        f"{run['mean_features']:.1f}",
        f"{run['cpu_seconds']:.0f}",
        f"{run['peak_mb']:.0f}",
    )


def _help() -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, "-m", "acqenv_cli", "--help"], check=True, capture_output=True)
    return time.perf_counter() - started


def _table(folder: str, n: int) -> Path:
    """90 numbers at full precision and 10 categories, 5% blank. Three numbers and a category decide the class."""
    import pandas as pd

    rng, path = np.random.default_rng(0), Path(folder, f"{n}.csv")
    frame = pd.DataFrame(rng.normal(size=(n, 90))).add_prefix("x")
    frame = frame.join(pd.DataFrame(rng.choice(["north", "south", "east", "west"], (n, 10))).add_prefix("c"))
    score = frame["x3"] + frame["x40"] - frame["x77"] + 2 * (frame["c5"] == "east") + rng.normal(0, 0.5, n)
    frame.mask(rng.random(frame.shape) < 0.05).assign(y=np.where(score > 0.5, "yes", "no")).to_csv(path, index=False)
    return path
