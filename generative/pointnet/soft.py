"""A fitted PointNet in torch, for soft masks."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from generative.fitting.soft import SoftPredictor


class SoftPointNet(SoftPredictor):
    """Each feature's point counts as much as its mask says."""

    owners: Tensor
    codes: Tensor

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        columns = model.columns
        self._names = [name for name in model._weights if name.startswith(("lines", "encoder.", "shortcut."))]
        self.weights = nn.ParameterList(torch.tensor(model._weights[name]) for name in self._names)
        self.register_buffer("owners", torch.tensor(np.append(columns.numeric, columns.slot_columns)))
        self.register_buffer("codes", torch.tensor(np.append(np.full(len(columns.numeric), -1), columns.slot_codes)))

    def outputs(self, values: Tensor, observed: Tensor) -> Tensor:
        weights, cells, is_number = (
            dict(zip(self._names, self.weights, strict=True)),
            values[:, self.owners],
            self.codes < 0,
        )
        slope, intercept = weights["lines"].unbind(dim=1)
        points = torch.addcmul(intercept, slope, torch.where(is_number, cells, 1)[..., None]).relu()
        code = ((observed[:, self.owners] * (is_number | (cells == self.codes)))[:, None] @ points)[:, 0]
        layers = sorted(int(name.split(".")[1]) for name in weights if name.startswith("encoder.") and "bias" in name)
        hidden = code
        for depth in layers:
            hidden = hidden.relu() if depth else hidden
            hidden = functional.linear(hidden, weights[f"encoder.{depth}.weight"], weights[f"encoder.{depth}.bias"])
        if "shortcut.0.bias" in weights:
            hidden = hidden + functional.linear(code, weights["shortcut.0.weight"], weights["shortcut.0.bias"])
        return hidden

    def export(self) -> dict[str, np.ndarray]:
        return {name: own.detach().cpu().numpy().copy() for name, own in zip(self._names, self.weights, strict=True)}
