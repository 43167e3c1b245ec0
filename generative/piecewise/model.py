"""A network that reads each column through a learned piecewise-linear curve, and is sized by the table."""

from __future__ import annotations

from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np

from generative.columns import Columns
from generative.data.bins import Bins, sparse_rows
from generative.data.masks import Masks
from generative.data.rows import Rows, slices, target_scaling
from generative.fitting.forward import Layers, relu, softmax
from generative.fitting.monitor import Monitor
from generative.frozen import PointPredictor, loss_mark
from generative.settings import NetworkSettings

_MOST_TABLE = 300_000  # slots x width
_CHUNK_ROWS = 768
_CROWD = 16  # the sum is scaled down once it has about this many terms


class PiecewiseNetwork(PointPredictor):
    """Predicts the target from any subset of a row's features. Build one with :meth:`fit` or :meth:`load`.

    Each column has a vector at each of its quantiles, or for each category, and a value gets the vector between its two
    neighbours. So a spike or a long tail is as easy to read as a bell curve. The vectors of the observed features are
    summed, and dense layers follow. It uses every training row.

    Examples
    --------
    >>> import acqenv
    >>> task = acqenv.load_task("Cube")
    >>> how = {"columns": task.schema.columns, "n_classes": 8, "settings": NetworkSettings(max_steps=5)}
    >>> PiecewiseNetwork.fit(task.train, task.val, **how).predict(task.val.values, task.val.present).shape
    (1000, 8)
    """

    name = "network"
    settings_class = NetworkSettings

    @classmethod
    def fit(
        cls,
        train: Rows,
        val: Rows,
        *,
        columns: Columns,
        n_classes: int,
        settings: NetworkSettings | None = None,
        seed: int = 0,
        device: str = "cpu",
        monitor: Monitor | None = None,
        masks: Masks | None = None,
        loss: str = "absolute",
    ) -> Self:
        """Train on `train` under `masks`, keeping the best version on `val`. `n_classes` is 0 for regression."""
        from generative.fitting.tuning import tune

        cls._check_rows(columns, n_classes, train=train, val=val)
        chosen, masks = settings or NetworkSettings(), masks or Masks.of(train, columns, n_classes)
        rng = np.random.default_rng(seed)
        width = chosen.width or 32 * int(np.clip(np.sqrt(len(train)) / 18, 2, 8))
        room = _MOST_TABLE // (width * len(columns))
        n_bins = chosen.n_bins or int(np.clip(min(np.sqrt(len(train)) / 2, room), 4, 64))
        bins = Bins.fit(columns, train.values, n_bins, most_levels=min(len(train) // 16, room, 32))
        weights = _first_weights(train, columns, n_classes, bins, width, chosen, rng, loss)
        model = cls(columns, n_classes, chosen, weights)._measured(masks.draw(val, 64, rng))
        steps = chosen.max_steps or int(np.clip(len(train) / 12, 700, 2000))
        best = tune(model, train, val, masks, steps, chosen.learning_rate, rng, device, monitor, "network")
        return best._measured(masks.draw(val, 2000, rng))

    @cached_property
    def bins(self) -> Bins:
        """Where each column's knots lie."""
        return Bins.restore(self._weights)

    @property
    def work(self) -> int:
        """About how many multiplications a prediction takes as long as."""
        return sum(2 * weight.size for weight, _ in self._layers.layers) + 400 * len(self._weights["offset"])

    def predict(self, values: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """Return class probabilities (B, C), or point predictions (B,) in the scaled target's units."""
        (values, observed), parts = self._checked(values, observed), []
        for rows in slices(len(values), _CHUNK_ROWS):
            code = self.inputs(values[rows], observed[rows]) @ self._weights["table"]
            parts.append(self._head(code.astype(values.dtype, copy=False)))
        return np.concatenate(parts)

    def predict_adding(self, values: np.ndarray, observed: np.ndarray, additions: np.ndarray) -> np.ndarray:
        """Predict once for each of M sets of features, as if it were observed too: (B, M, C) or (B, M).

        `additions` is (M, n_features) bool, and a NaN in `values` stays unseen. Only what is added is encoded anew.
        """
        (values, observed), table, parts = self._checked(values, observed), self._weights["table"], []
        added, feature = np.nonzero(additions)
        for rows in slices(len(values), _CHUNK_ROWS // len(additions)):
            own, seen = values[rows], observed[rows]
            row, place = np.nonzero(~seen[:, feature] & ~np.isnan(own[:, feature]))
            new = self._knots(
                own[row, feature[place]], row * len(additions) + added[place], feature[place], len(own) * len(additions)
            )
            row, column = np.nonzero(seen)
            old = self._knots(own[seen], row, column, len(own))
            code = new @ table + (old @ table).repeat(len(additions), axis=0)
            code *= _damping(np.diff(new.indptr) + np.diff(old.indptr).repeat(len(additions)))[:, None]
            predictions = self._head(code)
            parts.append(predictions.reshape(len(own), len(additions), *predictions.shape[1:]))
        return np.concatenate(parts)

    def inputs(self, values: np.ndarray, observed: np.ndarray) -> Any:
        """Sparse (B, n_slots): the weight of each knot's vector in each row's sum."""
        row, column = np.divmod(np.flatnonzero(observed), observed.shape[1])
        knots = self._knots(values[row, column], row, column, len(values))
        knots.data *= _damping(sizes := np.diff(knots.indptr)).repeat(sizes)
        return knots

    def _knots(self, numbers: np.ndarray, row: np.ndarray, column: np.ndarray, n_rows: int) -> Any:
        slots, weights = self.bins.knots(numbers, column)
        return sparse_rows(row.repeat(2), slots.ravel(), weights.ravel(), (n_rows, len(self.bins)))

    def _head(self, code: np.ndarray) -> np.ndarray:
        output = self._shortcut(code)
        code += self._weights["offset"]
        output += self._layers(relu(code))
        return softmax(output) if self.n_classes else self._unstandardise(output[:, 0])

    @cached_property
    def _layers(self) -> Layers:
        return Layers(self._weights, "layers")

    @cached_property
    def _shortcut(self) -> Layers:
        return Layers(self._weights, "shortcut")

    def tuner(self, learning_rate: float, max_steps: int, device: str) -> Any:
        """A trainer of a copy of this model."""
        from generative.piecewise.network import PiecewiseTuner

        return PiecewiseTuner(self, learning_rate, max_steps, device)

    def module(self) -> Any:
        """A copy in torch, through which gradients reach a soft mask."""
        from generative.piecewise.network import SoftNetwork

        return SoftNetwork(self, _CROWD)


def _damping(n_knots: np.ndarray) -> np.ndarray:
    """What a row's sum is multiplied by, so that hundreds of features do not swamp the layers."""
    return (1 + n_knots.astype(np.float32) / (2 * _CROWD)) ** -0.5


def _first_weights(
    train: Rows,
    columns: Columns,
    n_classes: int,
    bins: Bins,
    width: int,
    settings: NetworkSettings,
    rng: np.random.Generator,
    loss: str,
) -> dict[str, np.ndarray]:
    """Each column starts as a random line. With many rows it also wiggles, which helps to find sharp interactions."""
    is_number = np.isin(bins.owners, columns.numeric)[:, None]
    level, slope = rng.normal(0, 0.2, (2, len(columns), width))[:, bins.owners]
    steps = rng.normal(0, 0.2, (len(bins), width))
    walk = steps.cumsum(axis=0) * min(1, len(train) / 20_000) * 4 / np.sqrt(bins.sizes[bins.owners, None])
    walk -= (bins.by_column(walk.T) / bins.sizes).T[bins.owners]
    weights = {"table": level + np.where(is_number, slope * bins.centres[:, None] + walk, steps)}
    for depth, (n_in, n_out) in enumerate(pairwise([width] * settings.depth + [n_classes or 1])):
        weights[f"layers.{depth}.weight"] = rng.uniform(-1, 1, (n_out, n_in)) / np.sqrt(n_in)
        weights[f"layers.{depth}.bias"] = np.zeros(n_out)
    weights |= {
        "offset": np.zeros(width),
        "shortcut.weight": np.zeros((n_out, width)),
        "shortcut.bias": np.zeros(n_out),
    }
    weights |= target_scaling(train, n_classes, np.mean if loss == "squared" else np.median) | loss_mark(loss)
    return {**{key: array.astype(np.float32) for key, array in weights.items()}, **bins.arrays()}
