"""Fitted networks as NumPy arrays: their forward passes and their saved form.

The passes mirror :mod:`generative.layers`. Having them here lets an environment start without importing
torch, which takes longer than everything else together, and lets its process fork safely.
"""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import safetensors
import safetensors.numpy

from generative.columns import Columns, Rows

_CHUNK_CELLS = 2**18  # the PointNet's intermediate array stays this small, so that it fits the CPU's cache
_SPARSE_BELOW = 0.3  # below this share of observed cells, gathering them is faster than computing every cell
_SPARSE_CELLS = 4096  # but not in a batch smaller than this
_FORMAT_VERSION = 1

#: The smallest standard deviation of a likelihood or posterior. Without it, ties make the density infinite.
MIN_SCALE = 0.03


def keep_freed_memory() -> None:
    """Have the C library reuse freed arrays of a few megabytes, and not hand them back to the system each time.

    glibc does so up to the size of the largest block that it has seen freed. Otherwise page faults take up to half
    the time of a training step. The block is never touched, so it costs no memory, and elsewhere this does nothing.
    """
    np.empty(30 * 2**20, dtype=np.uint8)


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

    size = max(1, 2048 // max(additions.shape))
    return [slice(start, start + size) for start in range(0, n_rows, size)], sparse.csr_array(additions, dtype="f4")


def _sum_of_seen(numbers: np.ndarray, seen: np.ndarray, lines: np.ndarray) -> np.ndarray:
    """The PointNet's code of the numeric features, in time that follows the observed cells."""
    from scipy import sparse

    flat, code = lines.reshape(-1, lines.shape[2]), []
    step = max(1, _CHUNK_CELLS * len(seen) // (lines.shape[2] * max(np.count_nonzero(seen), 1)))
    for start in range(0, len(seen), step):
        part = seen[start : start + step]
        row, column = np.divmod(np.flatnonzero(part), part.shape[1])
        # One sparse row per cell, holding (x, 1), picks its feature's slope and intercept.
        pairs, cells = np.ones((len(row), 2), dtype=numbers.dtype), np.arange(len(row) + 1)
        pairs[:, 0] = numbers[start + row, column]
        places = (2 * column[:, None] + (0, 1)).ravel()
        points = sparse.csr_array((pairs.ravel(), places, 2 * cells), shape=(len(row), len(flat))) @ flat
        ends = np.searchsorted(row, np.arange(len(part) + 1))
        total = sparse.csr_array((pairs[:, 1].copy(), cells[:-1], ends), shape=(len(part), len(row)))
        code.append(total @ np.maximum(points, 0, out=points))
    return np.concatenate(code)


class FrozenModel:
    """A model that is fitted once and never changes afterwards."""

    settings_class: ClassVar[type]

    def __init__(self, columns: Columns, n_classes: int, settings: Any, weights: Mapping[str, np.ndarray]):
        keep_freed_memory()
        self.columns = columns
        self.n_classes = n_classes
        self.settings = settings
        self._weights = dict(weights)
        self._layers: dict[str, list[tuple[np.ndarray, np.ndarray]]] = {}
        depths = [key.split(".")[:2] for key in weights if key.endswith(".weight")]
        for name, depth in sorted(depths, key=lambda pair: int(pair[1])):
            weight = np.ascontiguousarray(weights[f"{name}.{depth}.weight"].T)
            self._layers.setdefault(name, []).append((weight, weights[f"{name}.{depth}.bias"]))

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """JSON data and arrays for :meth:`restore`."""
        config = {
            **self._header(),
            "cardinalities": self.columns.cardinalities,
            "n_classes": self.n_classes,
            "settings": dataclasses.asdict(self.settings),
        }
        return config, dict(self._weights)

    @classmethod
    def restore(cls, config: dict[str, Any], weights: Mapping[str, np.ndarray]) -> Self:
        """Undo :meth:`state`."""
        settings = cls.settings_class(**config["settings"])
        return cls(Columns(config["cardinalities"]), config["n_classes"], settings, weights)

    def _header(self) -> dict[str, Any]:
        return {"format_version": _FORMAT_VERSION, "model": type(self).__name__}

    def to_bytes(self) -> bytes:
        """Serialise as safetensors, with the settings as JSON in the header."""
        config, weights = self.state()
        return safetensors.numpy.save(weights, metadata={"config": json.dumps(config)})

    def save(self, path: str | Path) -> None:
        """Write one safetensors file."""
        Path(path).write_bytes(self.to_bytes())

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a file written by :meth:`save`. No pickle is involved."""
        try:
            with safetensors.safe_open(path, framework="numpy") as file:
                config = json.loads((file.metadata() or {})["config"])
                weights = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
        except (safetensors.SafetensorError, KeyError, ValueError) as error:
            raise ValueError(f"{path} is not a saved {cls.__name__}: {error}") from error
        if (config["model"], config["format_version"]) != (cls.__name__, _FORMAT_VERSION):
            raise ValueError(
                f"{path} holds a {config['model']} in format {config['format_version']}, "
                f"not a {cls.__name__} in format {_FORMAT_VERSION}."
            )
        return cls.restore(config, weights)

    @staticmethod
    def _check_rows(columns: Columns, n_classes: int, **splits: Rows) -> None:
        for name, rows in splits.items():
            if not len(rows):
                raise ValueError(f"Fitting needs at least one row in `{name}`.")
            columns.check(rows.values, f"The `{name}` rows")
            if np.isnan(rows.targets).any():
                raise ValueError(f"A row of `{name}` has no target.")
            Columns((n_classes,)).check(rows.targets[:, None], f"The `{name}` targets")

    def _checked(self, values: np.ndarray, observed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Check the shapes, and count a NaN as not observed. Only values in double precision stay so."""
        values, observed = np.asarray(values), np.asarray(observed, dtype=bool)
        values = values if values.dtype == np.float64 else values.astype(np.float32, copy=False)
        if values.shape[1:] != (len(self.columns),) or observed.shape != values.shape:
            raise ValueError(
                f"`values` and `observed` must both have shape (n, {len(self.columns)}), "
                f"got {values.shape} and {observed.shape}."
            )
        return values, observed & ~np.isnan(values)

    def _encode(self, columns: Columns, values: np.ndarray, observed: np.ndarray) -> np.ndarray:
        return self._head(self._point_net(columns, values, observed))

    def _head(self, code: np.ndarray) -> np.ndarray:
        output = self._mlp("encoder", code)
        return output + self._mlp("shortcut", code) if self.settings.shortcut else output

    def _point_net(self, columns: Columns, values: np.ndarray, observed: np.ndarray) -> np.ndarray:
        lines, n = self._weights["lines"], len(columns.numeric)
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
        chunk = max(1, _CHUNK_CELLS // max(1, n * code.shape[1]))
        for start in range(0, len(wide), chunk):
            points = inputs[:, start : start + chunk] @ lines[:n]
            code[start : start + chunk] += np.maximum(points, 0, out=points).sum(axis=0)
        return code

    @cached_property
    def _category_points(self) -> np.ndarray:
        """(width, K): what each slot of a wide row adds to the code when it is 1."""
        return np.maximum(self._weights["lines"].sum(axis=1), 0)

    def _points(self, columns: Columns, values: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """(n_features, B, K): what each feature adds to the code. Their sum is :meth:`_point_net`'s result."""
        values, lines, n = np.where(observed, values, 0).T, self._weights["lines"], len(columns.numeric)
        numbers = np.stack([values[columns.numeric], observed.T[columns.numeric]], axis=2) @ lines[:n]
        np.maximum(numbers, 0, out=numbers)
        if n == len(columns):
            return numbers
        points = np.empty((len(columns), *numbers.shape[1:]), dtype=np.float32)
        slots = columns.offsets[:, None] + values[columns.categorical].astype(np.int64)
        points[columns.numeric] = numbers
        points[columns.categorical] = self._category_points[n + slots]
        points[columns.categorical] *= observed.T[columns.categorical, :, None]
        return points

    def _codes_adding(self, columns: Columns, values: np.ndarray, observed: np.ndarray, additions: Any) -> np.ndarray:
        """(M, B, K): the codes once each of M sets of features is revealed too. `additions` is sparse, (M, D)."""
        points = self._points(columns, values, ~observed & ~np.isnan(values))
        codes = (additions @ points.reshape(len(points), -1)).reshape(-1, *points.shape[1:])
        codes += self._point_net(columns, values, observed)
        return codes

    def _mlp(self, name: str, x: np.ndarray) -> np.ndarray:
        for depth, (weight, bias) in enumerate(self._layers[name]):
            x = (np.maximum(x, 0, out=x) if depth else x) @ weight
            x += bias
        return x

    def _standardise(self, targets: np.ndarray) -> np.ndarray:
        return (np.asarray(targets, np.float32) - self._weights["target_mean"]) / self._weights["target_std"]

    def _unstandardise(self, targets: np.ndarray) -> np.ndarray:
        return targets * self._weights["target_std"] + self._weights["target_mean"]
