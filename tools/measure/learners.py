"""``auto`` beside its peers and an earlier release, on few rows and on many."""

from __future__ import annotations

import hashlib
import json
import os
import pickle
import tempfile
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from acqenv.files import locked
from generative.fitting.files import write_whole
from tools.measure import catalogue
from tools.measure.ablations import ABLATIONS
from tools.measure.harness import SEEDS, header, row, run_python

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
_NO_PEER = ("Cube", "CubeContext", "Fashion")
#: Pairs of a draw of the rows and a seed. The last is to compare with the first.
_DRAWS = [(0, 0), (1, 1), (2, 2), (0, 1)]
_ROOT = Path(__file__).parents[2]


def small_tables(*names: str) -> None:
    """auto on 150 to 600 rows, beside stepwise regression with a forest, and the release that ACQENV_RELEASE names."""
    methods = ("auto", "stepwise", *["release"] * ("ACQENV_RELEASE" in os.environ))
    runs = {
        name: [measured(one, name, n, FEW_BUDGETS, _DRAWS) for one in methods]
        for name, n in (FEW | FEW_NUMERIC).items()
        if name in names or not names
    }
    header(
        "table",
        "rows",
        *methods,
        "auto against stepwise",
        "CPU s",
        "seeds agree",
        "accuracy at a mean spend of 3, less stepwise's at 4",
    )
    lines: dict[str, list[Any]] = {}
    for name, each in runs.items():
        losses = [np.mean([run.get("log_loss", run.get("mae")) for run in own[:3]]) for own in each]
        seconds = [np.mean([run["seconds"] for run in own]) for own in each]
        if name in FEW_NUMERIC:
            row(
                name,
                FEW_NUMERIC[name],
                *(f"{one:.3f}" for one in losses),
                f"{losses[0] / losses[1] - 1:+.1%}",
                _each(seconds, 1),
                "",
                "",
            )
            continue
        agree = [np.mean(np.equal(own[0]["answers"], own[3]["answers"])) for own in each]
        thrifty = measured("auto", name, FEW[name], FEW_BUDGETS, _DRAWS[:3], mean_spend=3)
        lead = np.mean(
            [ours["accuracy"][0] - theirs["accuracy"][1] for ours, theirs in zip(thrifty, each[1], strict=False)]
        )
        lines[name] = [losses, seconds, agree, lead]
        _small_row(name, FEW[name], *lines[name])
    if lines:
        _small_row(
            "mean of those with classes", "", *(np.mean(column, axis=0) for column in zip(*lines.values(), strict=True))
        )


def _small_row(name: str, n_rows: object, losses: Any, seconds: Any, agree: Any, lead: Any) -> None:
    cells = (f"{losses[0] - losses[1]:+.3f}", _each(seconds, 1), _each(agree, 2), f"{lead:+.3f}")
    row(name, n_rows, *(f"{one:.3f}" for one in losses), *cells)


def large_tables(*names: str) -> None:
    """auto on whole tables, beside a fixed set with LightGBM, and the release that ACQENV_RELEASE names."""
    header("table", "budgets", "auto at each", "auto", "release", "LightGBM", "CPU s of each")
    for name in names or MANY:
        cells, seconds = [], []
        for method in ("auto", "release", "lightgbm"):
            if (method == "release" and "ACQENV_RELEASE" not in os.environ) or (
                method == "lightgbm" and name in _NO_PEER
            ):
                cells.append("")
                continue
            is_once = method == "lightgbm" or name == "Fashion" or (method, name) == ("release", "Bank")
            runs = [measured(method, name, 0, MANY[name], [(0, seed)])[0] for seed in SEEDS[: 1 if is_once else None]]
            quality = np.array([run.get("accuracy", run.get("mae")) for run in runs])
            cells += [" ".join(f"{one:.3f}" for one in quality.mean(axis=0))] * (method == "auto")
            cells.append(f"{quality.mean():.4f}" + ("" if is_once else f" ± {quality.mean(axis=1).std(ddof=1):.4f}"))
            seconds.append(np.mean([run["seconds"] for run in runs]))
        budgets = MANY[name]
        row(
            name,
            f"{budgets[0]} to {budgets[-1]}" if isinstance(budgets, range) else ", ".join(map(str, budgets)),
            *cells,
            _each(seconds, 0),
        )


def ablations(*names: str) -> None:
    """auto on the small tables without one of its parts: the change in log loss, or in per cent of the MAE."""
    header("without", "mean change, classes", "tables worse by 0.005", "tables better by 0.005", "mean change, numbers")
    tables = (FEW | FEW_NUMERIC).items()

    def losses(**options: Any) -> np.ndarray:
        runs = (
            measured("auto", name, n, FEW_BUDGETS, _DRAWS if not options else _DRAWS[:2], **options)
            for name, n in tables
        )
        return np.array([np.mean([run.get("log_loss", run.get("mae")) for run in own[:2]]) for own in runs])

    whole = losses()
    for part in names or ABLATIONS:
        changed = losses(without=part)
        classes, numbers = (changed - whole)[: len(FEW)], (changed / whole - 1)[len(FEW) :]
        row(part, f"{classes.mean():+.4f}", (classes > 0.005).sum(), (classes < -0.005).sum(), f"{numbers.mean():+.1%}")


def _each(numbers: Any, digits: int) -> str:
    return " / ".join(f"{one:.{digits}f}" for one in numbers)


def measured(
    method: str, name: str, n_rows: int, budgets: Sequence[int], seeds: Sequence[tuple[int, int]], **options: Any
) -> list[dict[str, Any]]:
    """A run for each pair of a draw of `n_rows` rows and a seed. 0 rows are the whole table.

    The method "release" is ``auto`` in the checkout that ACQENV_RELEASE names.
    """

    def jobs() -> list[Any]:
        tables = (catalogue.cut(name, n_rows, draw) if n_rows else catalogue.whole(name) for draw, _ in seeds)
        return [(method, table, list(budgets), seed, options) for table, (_, seed) in zip(tables, seeds, strict=True)]

    return kept_runs(f"{method}-{name}-{n_rows}", method, "one_run.py", jobs, (list(budgets), list(seeds), options))


def kept_runs(
    name: str, method: str, script: str, jobs: Callable[[], list[Any]], about: Any = ()
) -> list[dict[str, Any]]:
    """What a script beside this one makes of the jobs. It is kept in runs/measure while the source stays the same."""
    root = Path(os.environ["ACQENV_RELEASE"]) if method == "release" else _ROOT
    source = _checksum(root, method not in ("stepwise", "lightgbm"))
    path = Path("runs", "measure", f"{name}-{hashlib.sha256(repr((source, about)).encode()).hexdigest()[:12]}.json")
    with locked(path.with_suffix(".lock")), tempfile.TemporaryDirectory() as folder:
        if not path.exists():
            (file := Path(folder, "jobs")).write_bytes(pickle.dumps(jobs()))
            found = run_python("-P", Path(__file__).with_name(script), file, PYTHONPATH=str(root))
            write_whole(path, json.dumps(found["runs"]).encode())
        return json.loads(path.read_bytes())


@cache
def _checksum(root: Path, is_ours: bool) -> str:
    packages = (file for name in ("acqenv", "agents", "generative") for file in (root / name).rglob("*.py"))
    files = sorted(packages) if is_ours else [Path(__file__).with_name("yardstick.py")]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
