"""Our own runs on the suites, which ship with the package so that a new agent can be set beside them."""

from __future__ import annotations

import io
import json
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.runner.execution.work import FAILED, Result
from benchmarks.runner.jobs import Job

FILE = Path(__file__).with_name("published.npz")
_COLUMNS: tuple[str, ...] = (
    "task",
    "agent",
    "trade",
    "budget",
    "cost_weight",
    "seed",
    "status",
    "n_rows",
    "commit",
    "metric",
)
_COLUMNS += ("is_partial", "front_to", "blind", "mean_spent", "mean_features", "cpu_seconds", "ms_per_row")


def label(suite: str, task: str) -> str:
    """What a suite's task is called among the published runs."""
    return task if suite in ("quick", "standard") else f"{suite} {task}"


def pack(results: Iterable[Result]) -> bytes:
    """The content of `FILE`: the runs' records and, end to end, the rows' parts in the accuracy and the metric."""
    records, rows = [], [np.zeros(0)]
    for _, record, arrays, _ in (result for result in results if result.record["status"] != FAILED):
        own = dict.fromkeys(("accuracy", "mae", record.get("metric")))
        names = [name for one in own for name in (one, f"shared_{one}") if name in arrays]
        sizes = {name: [len(arrays[name]), float(arrays[name].mean(dtype=float))] for name in names}
        records.append({name: record[name] for name in _COLUMNS if name in record} | {"arrays": sizes})
        rows += [arrays[name] for name in names]
    text, halves = json.dumps(records).encode(), np.concatenate(rows).astype("<f2")
    # The high bytes and the low ones each repeat far more than their pairs do.
    planes = np.ascontiguousarray(halves.view(np.uint8).reshape(-1, 2).T)
    np.savez_compressed(buffer := io.BytesIO(), records=np.frombuffer(text, np.uint8), planes=planes)
    return buffer.getvalue()


@cache
def read() -> list[Result]:
    """Undo :func:`pack`. Each array gets back its exact mean."""
    with np.load(FILE, allow_pickle=False) as file:
        records, rows = json.loads(file["records"].tobytes()), np.ascontiguousarray(file["planes"].T).view("<f2")[:, 0]
    results = []
    for record in records:
        arrays = {}
        for name, (size, mean) in record.pop("arrays").items():
            own, rows = rows[:size].astype(np.float32), rows[size:]
            arrays[name], record[name] = own + np.float32(mean - own.mean(dtype=float)), mean
        results.append(Result("", record | {"published": True, "test_rows": record["task"]}, arrays))
    return results


def beside(suite: str, jobs: Sequence[Job]) -> list[tuple[Result, Job]]:
    """The published runs on the tasks of `jobs`, but for the agents that have jobs, each with a job under its terms.

    Under a shared predictor of the user's own, their scores by ours are left out.
    """
    alike, own = {(label(suite, job.label), job.trade): job for job in jobs}, {job.competitor.label for job in jobs}
    results = []
    for _, record, arrays, _ in read():
        if (job := alike.get((record["task"], record["trade"]))) is not None and record["agent"] not in own:
            hidden = "shared_" if job.shared and job.shared.identity else ()
            record, arrays = (
                {key: one for key, one in part.items() if not key.startswith(hidden)} for part in (record, arrays)
            )
            results.append((Result("", record | {"task": job.label, "test_rows": job.test_rows}, arrays), job))
    return results
