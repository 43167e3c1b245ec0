"""What the torch networks of all families share."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from generative.columns import Columns
from generative.data.rows import Rows, target_scaling
from generative.fitting.forward import MIN_SCALE
from generative.fitting.layers import PointNet, mlp
from generative.settings import ModelSettings


class Batch(NamedTuple):
    """Rows with some of their features hidden."""

    values: Tensor  # (B, D), 0 where the row has no value
    present: Tensor  # (B, D) bool: the row has the value
    shown: Tensor  # (B, D) bool: the network may see it
    targets: Tensor  # (B,)


class Trainable(nn.Module):
    """What :func:`generative.fitting.training.fit_masked` trains."""

    def loss(self, batch: Batch, progress: float = 1.0) -> Tensor:
        """The mean loss of a batch, when the share `progress` of training is done."""
        raise NotImplementedError

    def export(self) -> dict[str, np.ndarray]:
        """The weights that :class:`FrozenModel` reads."""
        raise NotImplementedError


class MaskedNetwork(Trainable):
    """A PointNet encoder with a loss over partly hidden rows."""

    numeric: Tensor
    categorical: Tensor
    offsets: Tensor
    slot_codes: Tensor
    slot_columns: Tensor
    target_mean: Tensor
    target_std: Tensor

    def __init__(self, columns: Columns, n_classes: int, settings: ModelSettings, train: Rows, outputs: int):
        super().__init__()
        self.n_classes = n_classes
        self.points = PointNet(columns, settings.set_size, settings.embedding_size)
        self.encoder = mlp([settings.set_size, *settings.hidden, outputs])
        self.shortcut = mlp([settings.set_size, outputs]) if settings.shortcut else None
        for name in ("numeric", "categorical", "offsets", "slot_codes", "slot_columns"):
            self.register_buffer(name, torch.tensor(getattr(columns, name)), persistent=False)
        for name, array in target_scaling(train, n_classes).items():
            self.register_buffer(name, torch.tensor(array))

    def export(self) -> dict[str, np.ndarray]:
        weights = {key: value for key, value in self.state_dict().items() if not key.startswith("points.")}
        weights["lines"] = torch.stack(self.points.lines(), dim=1)
        return {key: value.detach().cpu().numpy().copy() for key, value in weights.items()}

    def _one_hot(self, values: Tensor, shown: Tensor) -> Tensor:
        return ((values[:, self.slot_columns] == self.slot_codes) & shown[:, self.slot_columns]).float()

    def _code(self, values: Tensor, shown: Tensor) -> Tensor:
        wide = torch.cat([(values * shown)[:, self.numeric], self._one_hot(values, shown)], dim=1)
        return self.points(wide, shown)

    def _encode(self, code: Tensor) -> Tensor:
        return self.encoder(code) if self.shortcut is None else self.encoder(code) + self.shortcut(code)

    def _standardise(self, targets: Tensor) -> Tensor:
        return (targets - self.target_mean) / self.target_std


def to_scale(raw: Tensor) -> Tensor:
    """Turn a network's output into a standard deviation."""
    return functional.softplus(raw) + MIN_SCALE
