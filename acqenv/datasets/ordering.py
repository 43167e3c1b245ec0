"""Empty a complete table as those who order tests would, so that the truth behind the gaps is known."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from acqenv.problem.schema import Schema
from generative import Rows

RULES = ("random", "seen", "label", "value")
_SLOPE = 1.0  # log odds of an order, for each standard deviation of what the rule goes by
_HUNCH = 2.0  # log odds of an order, for a case that truly is not of the usual kind


def ordering_chances(schema: Schema, rows: Rows, missing_rate: float, by: str) -> np.ndarray:
    """(n, n_tests): the chance that each test is ordered. See :func:`acqenv.load_task` for the rules."""
    from scipy.optimize import brentq
    from scipy.special import expit

    prices, odds = schema.prices, np.zeros((len(rows), len(schema.prices.tests)))
    for_all = np.zeros(len(prices.tests), dtype=bool)
    usual = np.bincount(rows.targets).argmax() if schema.target.n_classes else None
    unusual = rows.targets > np.median(rows.targets) if usual is None else rows.targets != usual
    if by in ("seen", "label"):
        if not prices.known.any():
            for_all[np.argsort(prices.micro_first, kind="stable")[: -(-len(for_all) // 5)]] = True
        seen = schema.columns.widen(rows.values, rows.present & prices.shown_by(np.flatnonzero(for_all)))
        seen = seen - seen.mean(axis=0)
        guess = seen @ np.linalg.solve(seen.T @ seen + np.eye(seen.shape[1]), seen.T @ unusual)
        odds += (_SLOPE * guess / (guess.std() or 1) + _HUNCH * unusual * (by == "label"))[:, None]
    if by == "value":
        own = rows.values[:, prices.reveals.argmax(axis=1)]
        odds += _SLOPE * np.nan_to_num((own - np.nanmean(own, axis=0)) / (np.nanstd(own, axis=0) + 1e-9))
    level = brentq(lambda own: expit(odds + own).mean() - (1 - missing_rate), -100, 100)
    return np.where(for_all, 1.0, expit(odds + level))


def as_ordered(schema: Schema, rows: Rows, ordered: np.ndarray) -> Rows:
    """The rows with only the `ordered` tests (n, n_tests)."""
    unordered = ~schema.gates.features_in(ordered)
    return replace(rows, values=np.where(unordered, np.nan, rows.values), unordered=unordered)
