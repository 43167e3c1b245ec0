"""The forward passes of :mod:`generative.fitting.layers` in NumPy.

With them an environment or a saved model starts without importing torch, which takes longer than everything else
together, and its process can fork safely.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from generative.columns import Columns
from generative.data.rows import slices

_CHUNK_CELLS = 2**18  # the PointNet's intermediate array stays this small, so that it fits the CPU's cache
_SPARSE_BELOW = 0.3  # below this share of observed cells, gathering them is faster than computing every cell
_SPARSE_CELLS = 4096  # but not in a batch smaller than this

#: The smallest standard deviation of a likelihood or posterior. Without it, ties make the density infinite.
MIN_SCALE = 0.03


def relu(x: np.ndarray) -> np.ndarray:
    """Set negative numbers to 0, in place."""
    return np.maximum(x, 0, out=x)


def to_scale(raw: np.ndarray) -> np.ndarray:
    """Turn a network's output into a standard deviation."""
    return np.maximum(raw, 0) + np.log1p(np.exp(-np.abs(raw))) + MIN_SCALE  # np.logaddexp is ten times slower


def softmax(logits: np.ndarray) -> np.ndarray:
    """Normalise the last axis."""
    odds = logits.T.copy()  # NumPy reduces along a short last axis several times slower
    odds -= odds.max(axis=0)
    np.exp(odds, out=odds)
    odds /= odds.sum(axis=0)
    return np.ascontiguousarray(odds.T)


def in_chunks(n_rows: int, additions: np.ndarray) -> tuple[list[slice], Any]:
    """Slices of rows few enough that their codes under all `additions` fit the CPU's cache, and those as sparse."""
    from scipy import sparse

    return slices(n_rows, 2048 // max(additions.shape)), sparse.csr_array(additions, dtype="f4")


def _sum_of_seen(numbers: np.ndarray, seen: np.ndarray, lines: np.ndarray) -> np.ndarray:
    """The PointNet's code of the numeric features, in time that follows the observed cells."""
    from scipy import sparse

    flat, code = lines.reshape(-1, lines.shape[2]), []
    for rows in slices(len(seen), _CHUNK_CELLS * len(seen) // (lines.shape[2] * max(np.count_nonzero(seen), 1))):
        part = seen[rows]
        row, column = np.divmod(np.flatnonzero(part), part.shape[1])
        # One sparse row per cell, holding (x, 1), picks its feature's slope and intercept.
        pairs, cells = np.ones((len(row), 2), dtype=numbers.dtype), np.arange(len(row) + 1)
        pairs[:, 0] = numbers[rows.start + row, column]
        places = (2 * column[:, None] + (0, 1)).ravel()
        points = sparse.csr_array((pairs.ravel(), places, 2 * cells), shape=(len(row), len(flat))) @ flat
        ends = np.searchsorted(row, np.arange(len(part) + 1))
        total = sparse.csr_array((pairs[:, 1].copy(), cells[:-1], ends), shape=(len(part), len(row)))
        code.append(total @ np.maximum(points, 0, out=points))
    return np.concatenate(code)


class Layers:
    """The linear layers under `prefixes` in a torch state dict, with `activation` between each two."""

    def __init__(self, weights: Mapping[str, np.ndarray], *prefixes: str, activation: Callable = relu) -> None:
        names = [
            name for prefix in prefixes for name in (prefix, *(f"{prefix}.{depth}" for depth in range(len(weights))))
        ]
        self._activation = activation
        self.layers = [(weights[f"{n}.weight"].T.copy(), weights[f"{n}.bias"]) for n in names if f"{n}.bias" in weights]

    def __call__(self, x: np.ndarray) -> np.ndarray:
        for depth, (weight, bias) in enumerate(self.layers):
            x = (self._activation(x) if depth else x) @ weight
            x += bias
        return x


@dataclass(frozen=True, eq=False)
class SetEncoder:
    """A PointNet. `lines` is (width, 2, K): the slope and the intercept of each slot of a wide row."""

    columns: Columns
    lines: np.ndarray

    @classmethod
    def of(cls, columns: Columns, weights: Mapping[str, np.ndarray], prefix: str) -> Self:
        """From the weights of a :class:`generative.fitting.layers.PointNet`."""
        embedding, bias, shared, offset = (
            weights[f"{prefix}.{name}"] for name in ("embedding", "bias", "shared.weight", "shared.bias")
        )
        on_value, on_embedding, on_bias = np.split(shared.T, [1, 1 + embedding.shape[1]])
        return cls(columns, np.stack([on_value + embedding @ on_embedding, bias @ on_bias + offset], axis=1))

    def code(self, values: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """(B, K): the sum over the observed features."""
        columns, lines, n = self.columns, self.lines, len(self.columns.numeric)
        seen = observed if n == len(columns) else observed[:, columns.numeric]
        sparse = seen.size > _SPARSE_CELLS and np.count_nonzero(seen) < _SPARSE_BELOW * seen.size
        if sparse and n == len(columns):
            return _sum_of_seen(values, seen, lines)
        wide = columns.widen(values, observed).astype(values.dtype, copy=False)
        code = np.zeros((len(wide), lines.shape[2]), wide.dtype)
        if n < len(columns):
            code += wide[:, n:] @ self._category_points[n:]
        if sparse:
            return code + _sum_of_seen(wide[:, :n], seen, lines[:n])
        inputs = np.empty((n, len(wide), 2), dtype=wide.dtype)
        inputs[..., 0], inputs[..., 1] = wide[:, :n].T, seen.T
        for rows in slices(len(wide), _CHUNK_CELLS // max(1, n * code.shape[1])):
            points = inputs[:, rows] @ lines[:n]
            code[rows] += np.maximum(points, 0, out=points).sum(axis=0)
        return code

    @cached_property
    def _category_points(self) -> np.ndarray:
        """(width, K): what each slot of a wide row adds to the code when it is 1."""
        return np.maximum(self.lines.sum(axis=1), 0)

    def _points(self, values: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """(n_features, B, K): what each feature adds to the code. Their sum is :meth:`code`'s result."""
        columns, n, values = self.columns, len(self.columns.numeric), np.where(observed, values, 0).T
        numbers = np.stack([values[columns.numeric], observed.T[columns.numeric]], axis=2) @ self.lines[:n]
        np.maximum(numbers, 0, out=numbers)
        if n == len(columns):
            return numbers
        points = np.empty((len(columns), *numbers.shape[1:]), dtype=np.float32)
        slots = columns.offsets[:, None] + values[columns.categorical].astype(np.int64)
        points[columns.numeric] = numbers
        points[columns.categorical] = self._category_points[n + slots]
        points[columns.categorical] *= observed.T[columns.categorical, :, None]
        return points

    def codes_adding(self, values: np.ndarray, observed: np.ndarray, additions: Any) -> np.ndarray:
        """(M, B, K): the codes once each of M sets of features is revealed too. `additions` is sparse, (M, D)."""
        points = self._points(values, ~observed & ~np.isnan(values))
        codes = (additions @ points.reshape(len(points), -1)).reshape(-1, *points.shape[1:])
        codes += self.code(values, observed)
        return codes
