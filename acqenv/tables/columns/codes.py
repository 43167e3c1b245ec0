"""Numbers that by convention stand for "missing"."""

from __future__ import annotations

import re

import numpy as np

_NINES, _BESIDE_NINES = re.compile(r"-?99+(\.9+)?"), re.compile(r"-?9+[5-9](\.9+)?")


def missing_codes(numbers: np.ndarray, counts: np.ndarray) -> list[float]:
    """Those far off at either end of a column: all nines, or a repeated negative where all else is positive."""
    levels, which = np.unique(numbers, return_inverse=True)
    counts, found = np.bincount(which, counts), list[float]()
    for _ in range(3):
        for order, size in ((slice(None, None, side), size) for side in (1, -1) for size in (1, 2, 3)):
            ends, rest = levels[order][:size], levels[order][size:]
            if len(rest) >= 2 and _are_codes(ends, counts[order][:size], rest):
                found += ends.tolist()
                levels, counts = rest[order], counts[order][size:][order]
                break
    return found


def _are_codes(ends: np.ndarray, counts: np.ndarray, rest: np.ndarray) -> bool:
    """`rest` begins with the value that is nearest to `ends`. A 97 or a 98 is a code only beside a 99."""
    gap, span, n = abs(float(rest[0]) - float(ends[-1])), abs(float(rest[-1]) - float(rest[0])), counts.sum()
    texts = [f"{end:.12g}" for end in ends]
    if _NINES.fullmatch(texts[0]) and all(map(_BESIDE_NINES.fullmatch, texts)) and gap > (1.5 if n > 1 else 10) * span:
        return bool(n > 1 or (abs(ends[0]) > 900 and len(rest) >= 5))
    is_negative = len(rest) >= 3 and counts.max() > 1 and not (ends % 1).any() and ends.max() < 0 <= rest.min()
    return bool(is_negative and gap > 4 * np.abs(np.diff(rest[:6])).mean())
