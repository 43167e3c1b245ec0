"""``auto`` beside its peers and an earlier release, on few rows and on many."""

from __future__ import annotations

import hashlib
import json
import os
import pickle
import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from acqenv.files import locked
from generative.fitting.files import write_whole
from tools.measure import catalogue
from tools.measure.harness import run_python

#: The rows that are learned from. The others are scored.
FEW = {"Heart": 200, "Liver": 200, "BreastCancer": 300, "Dermatology": 150, "Thyroid": 600, "Spambase": 300}
FEW |= {"Actg175": 400, "Splice": 300, "Bank": 600, "Support2": 400, "ICU": 400, "California4": 300}
FEW_NUMERIC = {"Diabetes": 200, "Boston": 300, "Energy": 150, "California": 600}
FEW_BUDGETS = (2, 4, 8)
MANY: dict[str, Sequence[int]] = {
    "Letter": (2, 3, 4, 6, 8),
    "Splice": (3, 5, 8, 12),
    "Spambase": range(1, 11),
    "California4": range(1, 9),
    "California": (2, 3, 4),
    **dict.fromkeys(("Bank", "Thyroid", "Actg175", "Support2", "ICU"), FEW_BUDGETS),
    "Digits": (2, 4, 8, 16),
    "Cube": (3, 4, 5),
    "CubeContext": (6,),
    "Fashion": (5, 10, 20),
}
_ROOT = Path(__file__).parents[2]


def measured(
    method: str, name: str, n_rows: int, budgets: Sequence[int], seeds: Sequence[tuple[int, int]], **options: Any
) -> list[dict[str, Any]]:
    """A run for each pair of a draw of `n_rows` rows and a seed. 0 rows are the whole table.

    The method "release" is ``auto`` in the checkout that ACQENV_RELEASE names. Results are kept in runs/measure, for as
    long as the method's source stays the same.
    """
    root = Path(os.environ["ACQENV_RELEASE"]) if method == "release" else _ROOT
    source = _checksum(root, method in ("auto", "release"))
    key = hashlib.sha256(repr((source, list(budgets), list(seeds), options)).encode()).hexdigest()[:12]
    path = Path("runs", "measure", f"{method}-{name}-{n_rows}-{key}.json")
    with locked(path.with_suffix(".lock")), tempfile.TemporaryDirectory() as folder:
        if not path.exists():
            tables = (catalogue.cut(name, n_rows, draw) if n_rows else catalogue.whole(name) for draw, _ in seeds)
            jobs = [
                (method, table, list(budgets), seed, options) for table, (_, seed) in zip(tables, seeds, strict=True)
            ]
            (file := Path(folder, "jobs")).write_bytes(pickle.dumps(jobs))
            found = run_python("-P", Path(__file__).with_name("one_run.py"), file, PYTHONPATH=str(root))
            write_whole(path, json.dumps(found["runs"]).encode())
        return json.loads(path.read_bytes())


@cache
def _checksum(root: Path, is_ours: bool) -> str:
    packages = (file for name in ("acqenv", "agents", "generative") for file in (root / name).rglob("*.py"))
    files = sorted(packages) if is_ours else [Path(__file__).with_name("yardstick.py")]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
