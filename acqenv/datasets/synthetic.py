"""Synthetic tasks, whose true structure is known."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from acqenv.checks import check_number
from acqenv.datasets._table import Table, drawn_table
from generative.fitting.forward import softmax

if TYPE_CHECKING:
    import pandas as pd

_PAPER_COST_WEIGHT = 0.05
_CONTEXTS = 5
_NOISE = 0.1
_BACKGROUND = (0.5, 0.3)  # the mean and standard deviation of a feature that does not show the class


def cube(rng: np.random.Generator, *, noise: float = _NOISE, n_test: int = 10_000) -> Table:
    """8 classes and 20 features; three features show the class, and which three depends on it.

    In class k, the features k, k+1 and k+2 are the bits of k, least significant first, plus N(0, noise²).
    All others are N(0.5, 0.3²). After Rückstieß et al. (2013) and Shim et al. (2018).
    """
    table = _cube([check_number("noise", noise)] * 3, rng, (2000, 1000, n_test))
    return dataclasses.replace(table, families=("pointnet", "gaussian-pvae"))


def cube_distributions(noise: float | Sequence[float] = _NOISE) -> tuple[np.ndarray, np.ndarray]:
    """The mean and standard deviation of each of Cube's features in each class, both (8, 20)."""
    mean, std = (np.full((8, 20), value) for value in _BACKGROUND)
    k, j = np.arange(8)[:, None], np.arange(3)
    mean[k, k + j], std[k, k + j] = (k >> j) & 1, noise
    return mean, std


def cube_ordered(rng: np.random.Generator, *, n_test: int = 10_000) -> Table:
    """Cube with noise 0.05, 0.3 and 0.5 on a class's three features, so that their order matters."""
    return _cube([0.05, 0.3, 0.5], rng, (2000, 1000, n_test))


def cube_context(rng: np.random.Generator, *, noise: float = _NOISE, n_test: int = 10_000) -> Table:
    """Cube hidden in one of five blocks; a context test, useless alone, says which.

    The context is one-hot plus N(0, 0.1²), in five features that are bought together. After CUBE-NM in AFABench.
    """
    check_number("noise", noise)
    context = [f"context{k}" for k in range(_CONTEXTS)]
    blocks = [f"block{k}_x{j}" for k in range(_CONTEXTS) for j in range(10)]

    def draw(n: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        which = rng.integers(0, _CONTEXTS, n)
        x, y = _plant(n, len(blocks), [noise] * 3, 10 * which, rng)
        x = np.column_stack([rng.normal(np.eye(_CONTEXTS)[which], 0.1), x])
        return {**dict(zip(context + blocks, x.T, strict=True)), "class": y}

    def posterior(frame: pd.DataFrame) -> np.ndarray:
        by_block = _evidence(frame[blocks].to_numpy().reshape(-1, 10), noise).reshape(len(frame), _CONTEXTS, -1)
        return softmax(np.logaddexp.reduce(by_block + frame[context].to_numpy()[..., None] / 0.1**2, axis=1))

    prices = {**{name: {"price": 1, "test": "context"} for name in context}, **dict.fromkeys(blocks, 1)}
    return drawn_table(draw, rng, (10_000, 2000, n_test), prices=prices, posterior=posterior)


def indicator(rng: np.random.Generator, *, n_test: int = 10_000) -> Table:
    """Ten fair bits and an index; the class is the indexed bit, so two purchases settle it."""

    def draw(n: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        bits, index = rng.integers(0, 2, (n, 10)), rng.integers(0, 10, n)
        names = np.array([f"bit{j}" for j in range(10)])
        return {
            **dict(zip(names.tolist(), bits.T, strict=True)),
            "index": names[index],
            "class": bits[np.arange(n), index],
        }

    return drawn_table(draw, rng, (2000, 1000, n_test), posterior=lambda frame: np.eye(2)[frame["class"]])


def _evidence(x: np.ndarray, noise: float | Sequence[float]) -> np.ndarray:
    """(n, 8): the log of how much likelier the first ten features are in each class than as background."""
    mean, std = (own[:, :10] for own in cube_distributions(noise))
    own = np.square((x[:, None, :10] - mean) / std.clip(1e-6)) / 2 + np.log(std.clip(1e-6))
    return (np.square((x[:, None, :10] - _BACKGROUND[0]) / _BACKGROUND[1]) / 2 + np.log(_BACKGROUND[1]) - own).sum(
        axis=2
    )


def _plant(
    n: int, width: int, noise: Sequence[float], offset: np.ndarray | int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Background noise with each row's class written into three features, from `offset` on."""
    y = rng.integers(0, 8, n)
    x = rng.normal(*_BACKGROUND, (n, width))
    for j in range(3):
        x[np.arange(n), offset + y + j] = rng.normal((y >> j) & 1, noise[j])
    return x, y


def _cube(noise: Sequence[float], rng: np.random.Generator, sizes: tuple[int, int, int]) -> Table:
    def draw(n: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        x, y = _plant(n, 20, noise, 0, rng)
        return {**{f"x{j}": column for j, column in enumerate(x.T)}, "class": y}

    def posterior(frame: pd.DataFrame) -> np.ndarray:
        return softmax(_evidence(frame.to_numpy(), noise))

    return drawn_table(draw, rng, sizes, cost_weight=_PAPER_COST_WEIGHT, posterior=posterior)
