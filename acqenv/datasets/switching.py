"""Syn1 to Syn3: the sign of one feature says which of two formulas gives the class.

They are those of INVASE (Yoon et al. 2019), as SEFA (Norcliffe et al. 2025) alters them.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from acqenv.datasets._table import Table, drawn_table

_NAMES = [f"x{number}" for number in range(1, 12)]
Formula = Callable[[np.ndarray], np.ndarray]


def syn1(rng: np.random.Generator, *, n_test: int = 10_000) -> Table:
    """Two classes and 11 features; the sign of x11 says if a product of two decides, or a sum of four squares."""
    return _switching(_product, _squares, rng, n_test)


def syn2(rng: np.random.Generator, *, n_test: int = 10_000) -> Table:
    """The same, between that product and a sum of four curves."""
    return _switching(_product, _curves, rng, n_test)


def syn3(rng: np.random.Generator, *, n_test: int = 10_000) -> Table:
    """The same, between the squares and the curves."""
    return _switching(_squares, _curves, rng, n_test)


def _product(x: np.ndarray) -> np.ndarray:
    return 4 * x[:, 0] * x[:, 1]


def _squares(x: np.ndarray) -> np.ndarray:
    return 1.2 * np.square(x[:, 2:6]).sum(axis=1) - 4.2


def _curves(x: np.ndarray) -> np.ndarray:
    return -10 * np.sin(0.2 * x[:, 6]) + np.abs(x[:, 7]) + x[:, 8] + np.exp(-x[:, 9]) - 2.4


def _switching(below: Formula, above: Formula, rng: np.random.Generator, n_test: int) -> Table:
    def posterior(x: np.ndarray) -> np.ndarray:
        chance = (1 - np.tanh(np.where(x[:, 10] < 0, below(x), above(x)) / 2)) / 2
        return np.column_stack([1 - chance, chance])

    def draw(n: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        x = rng.normal(size=(n, len(_NAMES)))
        return {**dict(zip(_NAMES, x.T, strict=True)), "class": (rng.random(n) < posterior(x)[:, 1]).astype(np.int64)}

    about = {"metric": "auroc", "posterior": lambda frame: posterior(frame[_NAMES].to_numpy())}
    families = ("network", "gaussian-pvae")  # the features are Gaussian
    return drawn_table(draw, rng, (60_000, 10_000, n_test), families=families, **about)
