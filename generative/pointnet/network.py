"""The predictor in torch: its loss, and training a fitted one further."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from generative.columns import Columns
from generative.data.rows import Rows
from generative.fitting.layers import PointNet
from generative.fitting.networks import Batch, MaskedNetwork, to_scale
from generative.fitting.training import Learner, isolated
from generative.frozen import FrozenNetwork, loss_mark
from generative.settings import PredictorSettings


class PredictorNetwork(MaskedNetwork):
    """Class logits, or the centre and scale of a Laplace distribution."""

    def __init__(
        self, columns: Columns, n_classes: int, settings: PredictorSettings, train: Rows, loss: str = "absolute"
    ) -> None:
        super().__init__(columns, n_classes, settings, train, outputs=n_classes or 2)
        self._power = 2 if loss == "squared" else 1
        for name, array in loss_mark(loss).items():
            self.register_buffer(name, torch.tensor(array))

    def loss(self, batch: Batch, progress: float = 1.0) -> Tensor:
        output = self._encode(self._code(batch.values, batch.shown))
        if self.n_classes:
            return functional.cross_entropy(output, batch.targets)
        # The centre minimises the error that rewards measure. The scale is fitted to
        # the errors that remain, with a small weight, and cannot excuse them.
        error, scale = (output[:, 0] - self._standardise(batch.targets)).abs(), to_scale(output[:, 1])
        return (error**self._power + 0.1 * (error.detach() / scale + scale.log())).mean()


class PredictorTuner:
    """Trains a copy of `model` for `max_steps` minibatches."""

    def __init__(self, model: FrozenNetwork, learning_rate: float, max_steps: int, device: str) -> None:
        weights = {key: torch.tensor(value) for key, value in model.state()[1].items()}
        blank = Rows(np.zeros((1, len(model.columns))), np.zeros(1))
        with isolated(0, device):  # its first weights are random, though all are replaced
            network = PredictorNetwork(model.columns, model.n_classes, model.settings, blank, model.loss)
            network.points = _FreePointNet(model.columns, weights.pop("lines"))
        network.load_state_dict(weights, strict=False)
        self._model, self._device = model, device
        self._learner = Learner(network.to(device), learning_rate, model.settings.weight_decay, max_steps)

    def step(self, values: np.ndarray, observed: np.ndarray, targets: np.ndarray) -> None:
        """Learn from one minibatch."""
        seen, shown, labels = (
            torch.tensor(part, device=self._device) for part in (np.where(observed, values, 0), observed, targets)
        )
        self._learner.step(self._learner.network.loss(Batch(seen, shown, shown, labels)))

    def current(self) -> FrozenNetwork:
        """The predictor as it stands."""
        model = self._model
        return type(model)(model.columns, model.n_classes, model.settings, self._learner.average.export())


class _FreePointNet(PointNet):
    """A PointNet whose slopes and intercepts are its weights. A fitted model keeps those, not the embeddings."""

    def __init__(self, columns: Columns, lines: Tensor) -> None:
        super().__init__(columns, 1, 1)
        del self.embedding, self.bias, self.shared
        self.table = nn.Parameter(lines)

    def lines(self) -> tuple[Tensor, Tensor]:
        return self.table[:, 0], self.table[:, 1]
