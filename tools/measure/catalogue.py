"""The tables that learners are compared on, as plain DataFrames that any version of acqenv can read."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from acqenv.datasets import BUILDERS
from acqenv.problem.splits import split_rows, stratified_order

_OUTCOMES = (
    "sno death slos d.time charges totcst totmcst avtisst sps aps surv2m surv6m prg2m prg6m dnr dnrday sfdm2 adlsc"
)
#: Tables that are no built-in tasks: the file under ACQENV_DATA, the target, and the columns that are no features.
FILES = {
    "Bank": ("bank/bank-full.csv", "y", ""),
    "Dermatology": ("dermatology/dermatology.data", "x34", ""),
    "ICU": ("physionet2012/physionet.csv", "Outcome", ""),
    "Support2": ("support2/support2.csv", "hospdead", _OUTCOMES),
}
_SPLIT_FILES = {"Spambase": "spambase", "California4": "california"}
_MOST_SCORED = 3000


def whole(name: str) -> dict[str, Any]:
    """The arguments of ``Task.from_frame`` for a table with its usual splits.

    If ACQENV_DATA holds a peer_split.txt for it, its line i says to which split row i goes.
    """
    frames, target, kind = _frames(name)
    file = Path(os.environ.get("ACQENV_DATA", ""), _SPLIT_FILES.get(name, name), "peer_split.txt")
    if name in _SPLIT_FILES and file.is_file():
        rows, split = pd.concat(frames.values()).sort_index(), np.array(file.read_text().split())
        frames = {part: rows[split == part] for part in ("train", "val", "test")}
    labels = frames["train"][target].to_numpy()
    parts = split_rows(labels, kind == "classification", frames, 0.2, np.random.default_rng([0, 1]))
    frames |= {split: frames["train"].iloc[own] for split, own in parts.items()}
    prices = BUILDERS[name](np.random.default_rng(0)).prices if name == "CubeContext" else None  # it has a panel
    splits = {"frame": frames["train"], "val": frames["val"], "test": frames["test"]}
    return {**splits, "target": target, "kind": kind, "prices": prices}


def cut(name: str, n_rows: int, draw: int) -> dict[str, Any]:
    """The same for `n_rows` rows of a table to learn from. The others are the test rows."""
    rows, target, kind = all_rows(name)
    order = stratified_order(rows[target].to_numpy(), kind == "classification", np.random.default_rng([draw, n_rows]))
    given, rest = rows.iloc[np.sort(order[:n_rows])], rows.iloc[order[n_rows : n_rows + _MOST_SCORED]]
    return {"frame": given, "test": rest, "target": target, "kind": kind}


def all_rows(name: str) -> tuple[pd.DataFrame, str, str]:
    """The rows of all splits, the target and its kind."""
    frames, target, kind = _frames(name)
    return pd.concat(frames.values(), ignore_index=True), target, kind


def _frames(name: str) -> tuple[dict[str, pd.DataFrame], str, str]:
    if name not in FILES:
        table = BUILDERS[name](np.random.default_rng(0))
        return dict(table.frames), table.target, table.kind
    file, target, others = FILES[name]
    how: dict[str, Any] = {"names": [f"x{k}" for k in range(35)]} if name == "Dermatology" else {}
    rows = pd.read_csv(Path(os.environ["ACQENV_DATA"], file), sep=";" if name == "Bank" else ",", na_values="?", **how)
    return {"train": rows.drop(columns=others.split())}, target, "classification"
