"""The PointNet predictor: the paper's reward network."""

from __future__ import annotations

from functools import partial
from typing import Any, Self

import numpy as np

from generative.columns import Columns
from generative.data.rows import Rows
from generative.fitting.forward import in_chunks, softmax, to_scale
from generative.fitting.monitor import Monitor
from generative.frozen import FrozenNetwork
from generative.settings import PredictorSettings


class PointNetModel(FrozenNetwork):
    """Predicts the target from any subset of a row's features. Build one with :meth:`fit` or :meth:`load`.

    Examples
    --------
    >>> import acqenv
    >>> task = acqenv.load_task("Cube")
    >>> acqenv.default_predictor(task).predict(task.val.values, task.val.present).shape
    (1000, 8)
    """

    name = "pointnet"
    settings_class = PredictorSettings

    @classmethod
    def fit(
        cls,
        train: Rows,
        val: Rows,
        *,
        columns: Columns,
        n_classes: int,
        settings: PredictorSettings | None = None,
        seed: int = 0,
        device: str = "cpu",
        monitor: Monitor | None = None,
        loss: str = "absolute",
    ) -> Self:
        """Train on `train` under random masks, stopping early on `val`. `n_classes` is 0 for regression."""
        from generative.fitting.training import fit_masked
        from generative.pointnet.network import PredictorNetwork

        cls._check_rows(columns, n_classes, train=train, val=val)
        chosen = settings or PredictorSettings()
        build = partial(PredictorNetwork, columns, n_classes, chosen, train, loss)
        weights = fit_masked(build, train, val, chosen, seed, device, monitor, "predictor")
        return cls(columns, n_classes, chosen, weights)

    def predict(self, values: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """Return class probabilities (B, C), or point predictions (B,) in the scaled target's units."""
        return self._predictions(self._forward(values, observed))

    def predict_adding(self, values: np.ndarray, observed: np.ndarray, additions: np.ndarray) -> np.ndarray:
        """Predict once for each of M sets of features, as if it were observed too: (B, M, C) or (B, M).

        `additions` is (M, n_features) bool, and a NaN in `values` stays unseen. The code is a sum over features, so
        this is several times faster than M calls of :meth:`predict`.
        """
        (values, observed), parts = self._checked(values, observed), []
        chunks, sets = in_chunks(len(values), additions)
        for rows in chunks:
            codes = self._set.codes_adding(values[rows], observed[rows], sets)
            predictions = self._predictions(self._head(codes.reshape(-1, codes.shape[2])))
            parts.append(predictions.reshape(*codes.shape[:2], *predictions.shape[1:]))
        return np.concatenate(parts, axis=1).swapaxes(0, 1)

    def running(self, n_lanes: int) -> RunningPredictor:
        """A faster :meth:`predict` for `n_lanes` rows that are revealed a little at a time."""
        return RunningPredictor(self, n_lanes)

    def log_prob(self, values: np.ndarray, observed: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Return log p(target | observed values), (B,). For regression it is a Laplace density."""
        output = self._forward(values, observed)
        if self.n_classes:
            return output[np.arange(len(output)), targets] - np.logaddexp.reduce(output, axis=1)
        scale = to_scale(output[:, 1])
        error = np.abs(self._standardise(targets) - output[:, 0])
        return -error / scale - np.log(2 * scale * self._weights["target_std"])

    def _predictions(self, output: np.ndarray) -> np.ndarray:
        return softmax(output) if self.n_classes else self._unstandardise(output[:, 0])

    def _forward(self, values: np.ndarray, observed: np.ndarray) -> np.ndarray:
        return self._head(self._set.code(*self._checked(values, observed)))

    def tuner(self, learning_rate: float, max_steps: int, device: str) -> Any:
        """A trainer of a copy of this model."""
        from generative.pointnet.network import PredictorTuner

        return PredictorTuner(self, learning_rate, max_steps, device)

    def module(self) -> Any:
        """A copy in torch, through which gradients reach a soft mask."""
        from generative.pointnet.soft import SoftPointNet

        return SoftPointNet(self)


class RunningPredictor:
    """Remembers each lane's PointNet code, and adds only the features that are new since its last prediction."""

    def __init__(self, model: PointNetModel, n_lanes: int) -> None:
        self._model, shape = model, (n_lanes, len(model.columns))
        self._values, self._observed = np.zeros(shape, np.float32), np.zeros(shape, bool)
        self._codes = np.zeros((n_lanes, model.settings.set_size), np.float32)

    def predict(self, lanes: np.ndarray, values: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """The model's predictions for the given lanes. `values` is 0 where unseen."""
        model, known, codes = self._model, self._observed.take(lanes, axis=0), self._codes.take(lanes, axis=0)
        differs = known & (~observed | (self._values.take(lanes, axis=0) != values))
        stale = differs @ np.ones(differs.shape[1], bool)  # such a lane has moved on to another row
        known[stale], codes[stale] = False, 0
        codes += model._set.code(values, observed & ~known)
        self._values[lanes], self._observed[lanes], self._codes[lanes] = values, observed, codes
        return model._predictions(model._head(codes))
