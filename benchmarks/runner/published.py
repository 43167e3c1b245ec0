"""Our own runs on the suites, which ship with the package so that a new agent can be set beside them."""

from __future__ import annotations

import io
import json
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.runner.execution.work import OK, Result
from benchmarks.runner.jobs import Job

FILE = Path(__file__).with_name("published.npz")
_OUTCOMES = ("accuracy", "mae", "shared_accuracy", "shared_mae")
_COLUMNS = ("task", "agent", "trade", "budget", "cost_weight", "seed", "status", "n_rows", "commit")
_MEANS = ("mean_spent", "mean_features", "cpu_seconds", "ms_per_row")


def pack(results: Iterable[Result]) -> bytes:
    """The content of `FILE`: the runs' records, and each measure's outcomes on all their test rows, end to end."""
    done = [result for result in results if result.record["status"] == OK]
    records = [
        {name: run.record[name] for name in (*_COLUMNS, *_MEANS, *_OUTCOMES) if name in run.record} for run in done
    ]
    arrays: dict[str, Any] = {}
    for name in _OUTCOMES:
        rows = np.concatenate([[], *(run.arrays[name] for run in done if name in run.record)])
        arrays[name] = np.packbits(rows > 0) if name.endswith("accuracy") else rows.astype(np.float16)
    np.savez_compressed(buffer := io.BytesIO(), records=np.frombuffer(json.dumps(records).encode(), np.uint8), **arrays)
    return buffer.getvalue()


@cache
def read() -> list[Result]:
    """Undo :func:`pack`."""
    with np.load(FILE, allow_pickle=False) as file:
        records = json.loads(file["records"].tobytes())
        rows = {name: np.unpackbits(file[name]) if name.endswith("accuracy") else file[name] for name in _OUTCOMES}
    results = []
    for record in records:
        arrays = {}
        for name in (name for name in _OUTCOMES if name in record):
            own, rows[name] = np.split(rows[name], [record["n_rows"]])
            arrays[name] = own.astype(np.float32)
        results.append(Result("", record | {"published": True, "test_rows": record["task"]}, arrays))
    return results


def beside(jobs: Sequence[Job]) -> list[Result]:
    """The published runs on the tasks of `jobs`, but for the agents that have jobs of their own.

    Under a shared predictor of the user's own, their scores by ours are left out.
    """
    by_task, own = {job.label: job for job in jobs}, {job.competitor.label for job in jobs}
    results = []
    for _, record, arrays, _ in read():
        if (job := by_task.get(record["task"])) is not None and record["agent"] not in own:
            hidden = "shared_" if job.shared and job.shared.identity else ()
            record, arrays = (
                {key: one for key, one in part.items() if not key.startswith(hidden)} for part in (record, arrays)
            )
            results.append(Result("", record | {"test_rows": job.test_rows}, arrays))
    return results
