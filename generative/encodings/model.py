"""The model in NumPy, with the gradients that rank its features."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Self

import numpy as np

from generative.columns import Columns
from generative.data.bins import Bins
from generative.data.rows import Rows, slices
from generative.fitting.forward import Layers, relu, softmax, to_scale
from generative.fitting.monitor import Monitor
from generative.frozen import PointPredictor
from generative.settings import EncodingSettings

_CHUNK_CELLS = 2**19
_MOST_CLASSES = 4  # of each case, whose gradients are taken


class StochasticEncodings(PointPredictor):
    """Each feature has a Gaussian over latents of its own, and a prediction is the mean over samples of them.

    A feature's encoder is a piecewise-linear curve, with one more entry for "unseen". All rows share their noise.

    Examples
    --------
    >>> import acqenv
    >>> task = acqenv.load_task("Cube")
    >>> how = {"columns": task.schema.columns, "n_classes": 8, "settings": EncodingSettings(max_steps=2)}
    >>> StochasticEncodings.fit(task.train, task.val[:9], **how).shares(task.val.values[:3], task.val.present[:3]).shape
    (3, 20)
    """

    name = "encodings"
    settings_class = EncodingSettings

    @classmethod
    def fit(
        cls,
        train: Rows,
        val: Rows,
        *,
        columns: Columns,
        n_classes: int,
        settings: EncodingSettings | None = None,
        seed: int = 0,
        device: str = "cpu",
        monitor: Monitor | None = None,
    ) -> Self:
        """Train on `train` under masks at a uniform rate, keeping the best version on `val`."""
        from generative.encodings.network import train_encodings

        if not n_classes:
            raise ValueError("The family 'encodings' needs classes, but the target is a number.")
        cls._check_rows(columns, n_classes, train=train, val=val)
        bins = Bins.fit(columns, train.values, int(np.clip(np.sqrt(len(train)) / 3, 4, 48)))
        blank = cls(columns, n_classes, settings or EncodingSettings(), bins.arrays())
        return train_encodings(blank, train, val, seed, device, monitor or Monitor())

    @cached_property
    def bins(self) -> Bins:
        """Where each column's knots lie."""
        return Bins.restore(self._weights)

    @property
    def work(self) -> int:
        """About how many multiplications a prediction takes."""
        return self.settings.n_samples * sum(weight.size for weight, _ in self._layers)

    def knots(self, values: np.ndarray, observed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's two entries in the table of encodings, and their weights. Both are (B, n_features, 2)."""
        features = np.broadcast_to(np.arange(values.shape[1]), values.shape)
        slots, weights = self.bins.knots(np.where(observed, values, 0).ravel(), features.ravel())
        slots = np.where(observed[..., None], slots.reshape(*values.shape, 2), len(self.bins) + features[..., None])
        return slots, weights.reshape(slots.shape)

    def predict(self, values: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """Return class probabilities (B, C)."""
        return np.concatenate([chances.mean(axis=1) for chances, _ in self._forward(values, observed)])

    def shares(self, values: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """(B, n_features): each one's part in the gradient of p(class), as a mean over samples and classes."""
        found = []
        for chances, hidden in self._forward(values, observed):
            beliefs, total = chances.mean(axis=1), np.zeros((len(chances), len(self.columns)))
            for label in np.argsort(-beliefs, axis=1)[:, :_MOST_CLASSES].T:
                slopes = (
                    np.arange(self.n_classes) == label[:, None, None]
                ) - chances  # but for a factor, which cancels
                slopes = slopes.reshape(-1, self.n_classes).astype(np.float32)
                for (weight, _), active in zip(self._layers[::-1], [*hidden[::-1], None], strict=True):
                    slopes = slopes @ weight.T if active is None else (slopes @ weight.T) * (active > 0)
                norms = np.sqrt(np.square(slopes).reshape(*chances.shape[:2], len(self.columns), -1) @ self._ones)
                own = (norms / (norms.sum(axis=2, keepdims=True) + 1e-30)).mean(axis=1)
                total += beliefs[np.arange(len(label)), label, None] * own
            found.append(total)
        return np.concatenate(found)

    def _forward(self, values: np.ndarray, observed: np.ndarray) -> Iterator[tuple[np.ndarray, list[np.ndarray]]]:
        """For some rows at a time: each sample's probabilities (B, n_samples, C), and the hidden layers."""
        (values, observed), noise = self._checked(values, observed), self._weights["noise"]
        for rows in slices(len(values), _CHUNK_CELLS // max(noise.size, len(noise) * max(self.settings.hidden))):
            slots, weights = self.knots(values[rows], observed[rows])
            mean, scale = np.split((self._weights["encodings"][slots] * weights[..., None]).sum(axis=2), 2, axis=2)
            output, hidden = (mean[:, None] + to_scale(scale)[:, None] * noise).reshape(-1, noise[0].size), []
            for depth, (weight, bias) in enumerate(self._layers):
                output = output.astype(values.dtype, copy=False) @ weight + bias
                hidden += [relu(output)] if depth < len(self._layers) - 1 else []
            yield softmax(output).reshape(len(mean), len(noise), self.n_classes), hidden

    @cached_property
    def _layers(self) -> list[tuple[np.ndarray, np.ndarray]]:
        return Layers(self._weights, "layers").layers

    @cached_property
    def _ones(self) -> np.ndarray:
        return np.ones(self.settings.n_latents, dtype=np.float32)
