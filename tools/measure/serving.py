"""Time and memory of ``acqenv predict``, and the throughput of ``acqenv serve``."""

from __future__ import annotations

import http.client
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import acqenv
import agents
from tools.measure.harness import header, raw_rows, row, run_python

_CLIENTS, _SECONDS = 32, 15


def predict(agent: str = "auto") -> None:
    """`acqenv predict` on a file of 20 columns, with a model for a budget of 8."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(200_000, 18)).round(6)).add_prefix("x")
    frame = frame.join(pd.DataFrame(rng.choice(["north", "south", "east"], (len(frame), 2))).add_prefix("c"))
    score = np.where(frame["c0"] == "east", frame.iloc[:, :6].sum(axis=1), frame.iloc[:, 6:12].sum(axis=1))
    task = acqenv.Task.from_frame(frame[:10_000].assign(y=score[:10_000] + rng.normal(0, 0.5, 10_000) > 0), "y")
    header("rows", "what", "file MB", "CPU s", "peak MB")
    with tempfile.TemporaryDirectory() as folder:
        model, data = Path(folder, "model"), Path(folder, "rows.csv")
        agents.train(task, agent, budget=8, progress=False).save(model)
        for n, flags in ((200, ()), (len(frame), ()), (len(frame), ("--next",))):
            frame[:n].rename_axis("id").to_csv(data)
            command = ("-m", "acqenv_cli", "predict", model, "--data", data, "--out", Path(folder, "out.csv"), "--json")
            run = run_python(*command, *flags)
            size = data.stat().st_size / 1e6
            row(
                f"{n:,}",
                " ".join(("predict", *flags)),
                f"{size:.0f}",
                f"{run['cpu_seconds']:.0f}",
                f"{run['peak_mb']:.0f}",
            )


def serve(*names: str) -> None:
    """Steps a second of a Heart model, with 32 clients that each work through one test row after another."""
    task = acqenv.load_task("Heart")
    rows = raw_rows(task)
    header("agent", "steps a second", "median ms", "99th percentile ms", "errors")
    for agent in names or ("auto", "odin"):
        with tempfile.TemporaryDirectory() as folder:
            agents.train(task, agent, progress=False).save(folder)
            command = [sys.executable, "-m", "acqenv_cli", "serve", folder, "--port", "0"]
            with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
                try:
                    port = int(re.findall(r":(\d+)/", server.stdout.readline())[0])  # type: ignore[union-attr]
                    if hasattr(os, "sched_setaffinity"):
                        os.sched_setaffinity(server.pid, {min(os.sched_getaffinity(0))})
                    started = time.perf_counter()
                    with ThreadPoolExecutor(_CLIENTS) as pool:
                        done = pool.map(partial(_client, port, rows, started + _SECONDS), range(_CLIENTS))
                        waits, statuses = np.concatenate(list(done)).T
                    rate = len(waits) / (time.perf_counter() - started)
                finally:
                    server.terminate()
        row(
            agent, f"{rate:.0f}", *(f"{1000 * np.quantile(waits, q):.0f}" for q in (0.5, 0.99)), (statuses != 200).sum()
        )


def _client(port: int, rows: list[dict[str, Any]], until: float, turn: int) -> list[tuple[float, int]]:
    connection, known, log = http.client.HTTPConnection("127.0.0.1", port), dict[str, Any](), []
    while (started := time.perf_counter()) < until:
        connection.request("POST", "/step", json.dumps({"known": known}), {"Content-Type": "application/json"})
        request = json.load(response := connection.getresponse()).get("request")
        log.append((time.perf_counter() - started, response.status))
        known = known | {name: rows[turn % len(rows)][name] for name in request["features"]} if request else {}
        turn += request is None
    connection.close()
    return log
