"""What a report says about tests that were not ordered."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from acqenv.problem.folds import Pool
from acqenv.problem.records import tally
from acqenv.problem.schema import Schema
from benchmarks.report.comparison import POLICY, PRACTICE, Comparison
from generative import Rows

_SHIFTS = (0.1, 0.25, 0.5, 1.0)


def about_records(found: Comparison) -> dict[str, Any]:
    """The counts of each kind of empty cell, and how the verdict on current practice stands if the draws are wrong."""
    task = found.recorded
    rows = task.test if found.refits else Pool.of(task, ("train", "val", "test")).rows
    about: dict[str, Any] = {"n_rows": len(rows), "tests": tally(task.schema, rows), "shifts": [], "changes_at": None}
    if PRACTICE not in found.played or not found.scores["restored_share"]:
        return about
    normal, practice = normal_values(task.schema, rows), found.played[PRACTICE].result
    for share in (0.0, *_SHIFTS):
        result = found.played[POLICY].result
        if share:
            result = found.replay(cells=partial(towards, task.schema, normal, share))
        lead = (judge := found.judge.of(result=result)).lead(practice)
        line = {"share": share, "score": judge.point(result).score, "lead": lead, "verdict": judge.verdict(lead)}
        about["shifts"].append(line)
        if line["verdict"] != about["shifts"][0]["verdict"]:
            return about | {"changes_at": share}
    return about


def normal_values(schema: Schema, rows: Rows) -> np.ndarray:
    """Each feature's median or commonest category, among the recorded cells of the commonest class."""
    usual = rows.targets == np.bincount(rows.targets).argmax() if schema.target.n_classes else np.ones(len(rows), bool)
    recorded, found = rows.present & ~rows.unrecorded, []
    for column, own, size in zip(rows.values.T, recorded.T, schema.columns.cardinalities, strict=True):
        cells = column[own & usual] if (own & usual).any() else np.append(column[own], 0)
        found.append(np.bincount(cells.astype(np.int64)).argmax() if size else np.median(cells))
    return np.array(found, dtype=np.float32)


def towards(schema: Schema, normal: np.ndarray, share: float, rows: Rows) -> np.ndarray:
    """The values, with each restored number moved that share of the way to normal, and that share of the categories."""
    moved = rows.values + np.float32(share) * (normal - rows.values)
    replaced = np.where(np.random.default_rng(0).random(rows.values.shape) < share, normal, rows.values)
    return np.where(
        rows.unrecorded & rows.present, np.where(schema.columns.cardinalities, replaced, moved), rows.values
    )
