"""The gain network in torch, while it learns."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor, nn

from acqenv.problem.schema import Schema
from agents.policies.gain import N_TERMS, Design, Inputs
from generative.fitting.layers import PointNet, mlp


class GainModule(nn.Module):
    """What :class:`agents.policies.gain.GainNetwork` computes."""

    def __init__(self, schema: Schema, design: Design) -> None:
        super().__init__()
        self.layout = layout = schema.layout
        self.points = PointNet(layout.columns, design.set_size) if design.set_size else None
        width = layout.size + schema.target.n_classes + 1 + N_TERMS
        width += design.set_size - layout.columns.width if design.set_size else 0
        self.layers = mlp([width, *design.hidden, layout.n_tests + 1])

    def forward(self, features: Tensor) -> Tensor:
        """(B, n_tests), in units of :attr:`Inputs.scale`."""
        if self.points is not None:
            parts = self.layout.split(features[:, : self.layout.size])
            rest = features[:, self.layout.columns.width :]
            features = torch.cat([self.points(parts.values, parts.observed), rest], dim=1)
        output = self.layers(features)
        return output[:, :-1] - output[:, :-1].mean(dim=1, keepdim=True) + output[:, -1:]

    def loss(self, inputs: Inputs, gains: np.ndarray, weights: np.ndarray, common_weight: float) -> Tensor:
        """The squared error on `gains` (B, n_tests), each with its weight, which is 0 where it is not known."""
        # Squared errors are divided by the scale, not its square: a gain's variance is about proportional to it.
        parts = (inputs.features, gains / inputs.scale[:, None], weights * inputs.scale[:, None] / inputs.scale.mean())
        device = next(self.parameters()).device
        features, wanted, weight = (torch.as_tensor(part, dtype=torch.float32, device=device) for part in parts)
        errors = self(features) - wanted
        # What a state's errors have in common decides only when to stop, and is mostly the luck of the row.
        common = (weight * errors).sum(dim=1, keepdim=True) / weight.sum(dim=1, keepdim=True).clamp(min=1e-12)
        return (weight * ((errors - common) ** 2 + common_weight * common**2)).sum(dim=1).mean()
