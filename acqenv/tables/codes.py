"""Numbers that stand for "missing"."""

from __future__ import annotations

import re

import numpy as np

_NINES = re.compile(r"-?(9+[5-9]|7{2,}|8{2,}|6{3,})(\.9+)?")


def missing_codes(numbers: np.ndarray, counts: np.ndarray, is_target: bool) -> list[float]:
    """The values at either end of a column that lie so far off that they must stand for "missing".

    Such a value repeats, or is all nines. Zero never is one, nor is a cap, which adjoins the other values. In a target
    even a single value counts if it is very far off, since it would set the scale of every error.
    """
    levels, which = np.unique(numbers, return_inverse=True)
    counts, found = np.bincount(which, counts), list[float]()
    for _ in range(3):
        for side, size in ((side, size) for side in (1, -1) for size in (1, 2, 3)):
            order = slice(None, None, side)
            ends, rest = levels[order][:size], levels[order][size:]
            if len(rest) >= 2 and _are_codes(ends, counts[order][:size], rest, counts.sum(), is_target):
                found += ends.tolist()
                levels, counts = rest[order], counts[order][size:][order]
                break
    return found


def _are_codes(ends: np.ndarray, counts: np.ndarray, rest: np.ndarray, n_rows: float, is_target: bool) -> bool:
    """`rest` begins with the value that is nearest to `ends`."""
    gap, span, n = abs(float(rest[0]) - float(ends[-1])), abs(float(rest[-1]) - float(rest[0])), counts.sum()
    if not ends.all():
        return False
    if is_target and len(rest) >= 10 and n <= max(1, 0.01 * n_rows) and gap > 20 * span:
        return True
    if all(_NINES.fullmatch(f"{end:.12g}") for end in ends) and gap > (1.5 if n > 1 else 10) * span:
        return bool(n > 1 or (abs(ends[0]) > 900 and len(rest) >= 5))
    if n < 2 or len(rest) < 3 or (ends % 1).any() or counts.max() < 2:
        return False
    if (ends < 0).all() and rest.min() >= 0:  # such as -9 among answers from 1 to 5, or -200 among concentrations
        return bool(gap > 4 * np.abs(np.diff(rest[:6])).mean())
    return bool(n >= 3 and len(rest) >= 10 and gap > (2 if ends[0] < 0 else 10) * span)
