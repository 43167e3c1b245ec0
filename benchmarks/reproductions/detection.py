"""The power of the test for an anomalous sequence, with and without selection (Huang and Meyn's Lemma 1)."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import theory
from benchmarks.report.plots import panels
from benchmarks.reproductions import drawing
from benchmarks.reproductions.protocol import N_SEEDS, as_column
from benchmarks.runner.simulation import Simulation

M = 500
RELEVANT = (20, 100)  # values of r
LENGTHS = (100, 200, 400, 800, 1600, 3200, 6400)  # of a tested sequence
LEVEL = 0.05
_ETA = 0.9 / M
_TRAINING = (16_000, 100)  # L and n of the sequences on which symbols are selected
_WAYS = {"selected": "on the selected symbols", "all": "on all symbols"}


def runs(quick: bool) -> list[Simulation]:
    """Each seed selects its symbols once, and tests new sequences of each length."""
    n_tested, seeds = (50, range(2)) if quick else (400, range(N_SEEDS))
    return [
        Simulation("planted", rejections, {"r": r, "seed": seed, "n_tested": n_tested})
        for r in (RELEVANT[:1] if quick else RELEVANT)
        for seed in seeds
    ]


def rejections(r: int, seed: int, n_tested: int) -> dict[str, Any]:
    """By length: the share of anomalous sequences that are found, and of normal ones that raise an alarm."""
    rng = np.random.default_rng([seed, r])
    counts, relevant = theory.planted_family(*_TRAINING, r, M, _ETA, seed=int(rng.integers(2**32)))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", theory.AssumptionWarning)
        support = theory.CompositeHypothesisSelector("uniform", eta=_ETA).fit(counts).get_support()
    shares: dict[str, list[float]] = {}
    for length in LENGTHS:
        fresh, planted = theory.planted_family(n_tested, length, r, M, _ETA, seed=int(rng.integers(2**32)))
        anomalous = np.empty(fresh.shape)  # its relevant symbols move to where those of the training sequences were
        anomalous[:, relevant], anomalous[:, ~relevant] = fresh.toarray()[:, planted], fresh.toarray()[:, ~planted]
        both = np.vstack([anomalous, rng.multinomial(length, np.full(M, 1 / M), n_tested)])
        for way, symbols in (("selected", support), ("all", None)):
            rejected = theory.detect(both, "uniform", symbols, n_simulations=1999, seed=seed).pvalue <= LEVEL
            shares.setdefault(f"power_{way}", []).append(rejected[:n_tested].mean())
            shares.setdefault(f"false_alarms_{way}", []).append(rejected[n_tested:].mean())
    return {"exact_selection": np.array_equal(support, relevant), **{k: as_column(v) for k, v in shares.items()}}


def figure(rows: pd.DataFrame) -> Figure:
    """Power by the tested sequence's length."""
    drawn, grid = panels(rows["r"].nunique())
    for axes, (r, own) in zip(grid, rows.groupby("r"), strict=True):
        drawing.draw_lines(axes, _by_length(own, "power"), "power", "length of the tested sequence", "power")
        axes.axhline(LEVEL, color="gray", linewidth=0.8, linestyle=":")
        axes.set(title=f"{r} relevant symbols of {M}", ylim=(0, 1.03))
        drawing.log_ticks(axes, LENGTHS)
    return drawing.finish(drawn, f"Detection at level {LEVEL}: means of the seeds, with 95% intervals")


def table(rows: pd.DataFrame) -> list[dict[str, str]]:
    """Power by length, and the rate of false alarms over all lengths."""
    lines = []
    for r, own in rows.groupby("r"):
        alarms = _by_length(own, "false_alarms").groupby("agent")["false_alarms"].mean()
        for way, mine in _by_length(own, "power").groupby("agent", sort=False):
            powers = {f"t = {length:,}": f"{power:.2f}" for length, power in mine.groupby("x")["power"].mean().items()}
            lines.append({"r": str(r), "test": way, **powers, "false alarms": f"{alarms[way]:.3f}"})
    return lines


def _by_length(rows: pd.DataFrame, measure: str) -> pd.DataFrame:
    parts = [
        drawing.by_step(rows.assign(agent=name, **{measure: rows[f"{measure}_{way}"]}), measure)
        for way, name in _WAYS.items()
    ]
    both = pd.concat(parts)
    return both.assign(x=np.array(LENGTHS)[both["x"]])
