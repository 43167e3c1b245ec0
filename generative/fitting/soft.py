"""A fitted predictor in torch, whose mask may hold any share from 0 to 1."""

from __future__ import annotations

from typing import Any

import numpy as np
from torch import Tensor, nn
from torch.nn import functional


class SoftPredictor(nn.Module):
    """``forward(values, observed)`` gives logits (B, C), or the scaled target (B,). A NaN in `values` is unseen."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self._model = model
        self._mean, self._std = (float(model._weights[name][0]) for name in ("target_mean", "target_std"))

    def outputs(self, values: Tensor, observed: Tensor) -> Tensor:
        """The network's own, for values with no NaN."""
        raise NotImplementedError

    def export(self) -> dict[str, np.ndarray]:
        """The weights that may have changed."""
        raise NotImplementedError

    def forward(self, values: Tensor, observed: Tensor) -> Tensor:
        outputs = self.outputs(values.nan_to_num(), observed.to(values.dtype) * ~values.isnan())
        return outputs if self._model.n_classes else outputs[:, 0] * self._std + self._mean

    def losses(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """(B,): the log loss, or the error in standard deviations of the target."""
        if self._model.n_classes:
            return functional.cross_entropy(outputs, targets, reduction="none")
        return ((outputs - targets) / self._std).abs() ** (2 if self._model.loss == "squared" else 1)

    def frozen(self) -> Any:
        """The predictor as it stands, in NumPy."""
        model = self._model
        return type(model)(model.columns, model.n_classes, model.settings, model._weights | self.export())
