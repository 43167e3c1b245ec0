"""Exact recovery against f, and n against L at a fixed nL (Huang and Meyn's Theorem 1 and remark iii)."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import theory
from benchmarks.report.plots import panels
from benchmarks.reproductions import drawing
from benchmarks.reproductions.protocol import N_SEEDS
from benchmarks.runner.simulation import Simulation

SIZES = ((500, 100, 20), (500, 50, 10), (1000, 100, 40), (2000, 400, 40))  # m, n and r
LIMITS = (4, 8, 12, 16, 24, 32, 48)  # values of f
LENGTHS = (10, 25, 50, 100, 200, 400)  # values of n, at m = 500 and r = 20
N_SYMBOLS = 800_000  # n times L
_DEPARTURE = 0.9  # eta times m
_DRAWS = 4  # per seed
_SCORES = {"corrected": "the paper's score", "unbiased": "unbiased score"}


def runs(quick: bool) -> list[Simulation]:
    """The sequences are those of :func:`theory.planted_family`."""
    points = [
        ("theorem", m, n, r, round(f / theory.limit(1, n, r, m, _DEPARTURE / m)))
        for m, n, r in (SIZES[:2] if quick else SIZES)
        for f in (LIMITS[::6] if quick else LIMITS)
    ]
    points += [("remark", 500, n, 20, N_SYMBOLS // n) for n in (LENGTHS[::3] if quick else LENGTHS)]
    return [
        Simulation(label, recoveries, {"m": m, "n": n, "r": r, "L": L, "seed": seed, "n_draws": 1 if quick else _DRAWS})
        for label, m, n, r, L in points
        for seed in range(2 if quick else N_SEEDS)
    ]


def recoveries(m: int, n: int, r: int, L: int, seed: int, n_draws: int) -> dict[str, Any]:
    """The share of draws in which each rule selects exactly the relevant symbols."""
    eta, hits = _DEPARTURE / m, []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", theory.AssumptionWarning)
        for draw in np.random.SeedSequence([seed, m, n, r, L]).generate_state(n_draws).tolist():
            counts, relevant = theory.planted_family(L, n, r, m, eta, seed=draw)
            paper = theory.CompositeHypothesisSelector("uniform", eta=eta).fit(counts)
            unbiased = theory.CompositeHypothesisSelector("uniform", eta=eta, statistic="unbiased").fit(counts)
            selected = {
                "corrected": paper.get_support(),
                "printed": paper.scores_ >= eta**2 / 4,
                "unbiased": unbiased.get_support(),
                "chi_square": theory.ChiSquareSelector("uniform", n_features=r).fit(counts).get_support(),
            }
            hits.append({rule: np.array_equal(support, relevant) for rule, support in selected.items()})
    return {"f": round(theory.limit(L, n, r, m, eta), 1), **pd.DataFrame(hits).mean().to_dict()}


def figure(rows: pd.DataFrame) -> Figure:
    """Recovery against L, the same against f, and against n at a fixed nL."""
    drawn, (by_length, by_limit, fixed) = panels(3)
    theorem, remark = (rows[rows["task"] == label] for label in ("theorem", "remark"))
    for colour, ((m, n, r), own) in zip(drawing.COLOURS, theorem.groupby(["m", "n", "r"], sort=False), strict=False):
        for axes, x in ((by_length, "L"), (by_limit, "f")):
            shares = own.groupby(x)["corrected"].mean()
            axes.plot(shares, "o-", color=colour, markersize=3.5, label=f"m = {m}, n = {n}, r = {r}")
    for rule, name, style in (("chi_square", "chi-square", "kx--"), ("printed", "printed threshold", "k+:")):
        by_limit.plot(theorem.groupby("f")[rule].mean(), style, linewidth=0.9, label=name)
    by_limit.legend(handles=by_limit.lines[-2:], frameon=False, fontsize=8, loc="upper left")
    for (rule, name), style in zip(_SCORES.items(), ("ko-", "ks--"), strict=True):
        fixed.plot(remark.groupby("n")[rule].mean(), style, markersize=4, linewidth=1, label=name)
    fixed.legend(frameon=False, fontsize=8, loc="upper left")
    by_length.set(xlabel="sequences, L", ylabel="share of exact recoveries")
    by_limit.set_xlabel("f(L, n, r, m)")
    fixed.set_xlabel(f"length n, at nL = {N_SYMBOLS:,} and m = 500")
    drawing.log_ticks(by_length, (1000, 3000, 10_000, 30_000))
    drawing.log_ticks(by_limit, LIMITS)
    drawing.log_ticks(fixed, LENGTHS)
    return drawing.finish(drawn, "Selecting exactly the relevant symbols")


def table(rows: pd.DataFrame) -> dict[str, list[dict[str, str]]]:
    """The share of exact recoveries by f, and by n at a fixed nL."""
    theorem, remark = (rows[rows["task"] == label] for label in ("theorem", "remark"))
    groups = [(f"m = {m}, n = {n}, r = {r}", own, "corrected") for (m, n, r), own in theorem.groupby(["m", "n", "r"])]
    groups += [("printed threshold, all sizes", theorem, "printed"), ("chi-square, all sizes", theorem, "chi_square")]
    return {
        "by f": [_shares(name, own, rule, "f") for name, own, rule in groups],
        "by n": [_shares(name, remark, rule, "n") for rule, name in _SCORES.items()],
    }


def _shares(name: str, rows: pd.DataFrame, rule: str, by: str) -> dict[str, str]:
    return {"": name, **{f"{by} = {x:g}": f"{share:.2f}" for x, share in rows.groupby(by)[rule].mean().items()}}
