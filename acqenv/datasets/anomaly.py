"""Huang and Meyn's problem as a task: buy the counts of symbols, then say whether a sequence is normal."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from acqenv.checks import check_count, check_number
from acqenv.datasets._table import Table, drawn_table


def anomaly(
    rng: np.random.Generator, *, m: int = 50, r: int = 10, n: int = 100, eta: float | None = None, n_test: int = 10_000
) -> Table:
    """Normal or not, from the counts of 50 symbols; anomalies move 10 of them, each in its own direction.

    A row counts a sequence of `n` symbols out of `m`. Normal sequences are uniform. In an anomalous one, a random half
    of the first `r` symbols are more likely by `eta`, by default ``0.9 / m``, and the other half less likely.
    """
    departure = 0.9 / check_count("m", m) if eta is None else eta
    check_departure(m, r, departure)
    check_count("n", n)

    def draw(size: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        anomalous, chances = rng.random(size) < 0.5, np.full((size, m), 1 / m)
        chances[:, :r] += departure * balanced_signs(size, r, rng) * anomalous[:, None]
        counts = rng.multinomial(n, np.maximum(chances, 0))
        columns = {f"symbol{j}": column for j, column in enumerate(counts.T)}
        return {**columns, "class": np.where(anomalous, "anomalous", "normal")}

    def posterior(frame: Any) -> np.ndarray:
        """`ways[k]` sums the likelihood ratios of all patterns in which k of the symbols so far rise."""
        ways = np.log(np.eye(r // 2 + 1)[[0] * len(frame)] + 1e-300)
        for counts in frame.iloc[:, :r].to_numpy().T:
            up, down = (counts[:, None] * np.log(max(1 + sign * departure * m, 1e-300)) for sign in (1, -1))
            ways = np.logaddexp(ways + down, np.pad(ways[:, :-1] + up, ((0, 0), (1, 0)), constant_values=-np.inf))
        anomalous = (1 + np.tanh((ways[:, -1] - math.log(math.comb(r, r // 2))) / 2)) / 2
        return np.column_stack([anomalous, 1 - anomalous])

    return drawn_table(draw, rng, (2000, 1000, n_test), posterior=posterior)


def check_departure(m: int, r: int, eta: float) -> None:
    """Raise unless half of `r` symbols can rise and half fall by `eta` from a uniform null over `m`."""
    if check_count("r", r, low=2) % 2 or r >= check_count("m", m):
        raise ValueError(f"r must be even, since as many symbols rise as fall, and below m; got r={r} and m={m}.")
    if not 0 < check_number("eta", eta) * m <= 1 + 1e-12:
        raise ValueError(
            f"eta must be above 0 and at most 1 / m = {1 / m:g}, or a probability falls below 0; got {eta}."
        )


def balanced_signs(size: int, r: int, rng: np.random.Generator) -> np.ndarray:
    """(size, r): each row is a random order of as many -1 as +1."""
    return rng.permuted(np.tile([-1, 1], (size, r // 2)), axis=1)
