"""The piecewise-linear network in torch, while it learns. It draws nothing from torch's random generator."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from generative.fitting.soft import SoftPredictor
from generative.fitting.training import Learner

_BENDING = 0.5  # how fast a column's curve bends, beside how fast it shifts and tilts


class PiecewiseTuner:
    """Trains a copy of a :class:`PiecewiseNetwork` for `max_steps` minibatches."""

    def __init__(self, model: Any, learning_rate: float, max_steps: int, device: str) -> None:
        self._model, self._device = model, device
        self._learner = Learner(_Module(model).to(device), learning_rate, model.settings.weight_decay, max_steps)

    def step(self, values: np.ndarray, observed: np.ndarray, targets: np.ndarray) -> None:
        """Learn from one minibatch."""
        model, inputs = self._model, self._model.inputs(values, observed)
        parts = (
            inputs.indices,
            inputs.indptr[:-1],
            inputs.data,
            targets if model.n_classes else model._standardise(targets),
        )
        *bags, wanted = (torch.tensor(part, device=self._device) for part in parts)
        output = self._learner.network(*bags)
        if model.n_classes:
            self._learner.step(functional.cross_entropy(output, wanted))
        else:
            errors = output[:, 0] - wanted
            self._learner.step((errors.square() if model.loss == "squared" else errors.abs()).mean())

    def current(self) -> Any:
        """The predictor as it stands."""
        model = self._model
        return type(model)(
            model.columns, model.n_classes, model.settings, model._weights | self._learner.average.export()
        )


class _Module(nn.Module):
    """The table changes by a shift and a tilt per column, and by a step between each two knots.

    A step moves every later knot too, so the curves stay smooth where the rows say nothing else.
    """

    table: Tensor
    owners: Tensor
    centres: Tensor
    pace: Tensor
    is_category: Tensor
    sizes: Tensor

    def __init__(self, model: Any) -> None:
        super().__init__()
        bins, weights = model.bins, model._weights
        is_number = np.isin(bins.owners, model.columns.numeric)[:, None]
        pace = is_number * _BENDING * 4 / np.maximum(bins.sizes[bins.owners, None], 16) ** 0.5
        fixed = {"table": weights["table"], "centres": bins.centres[:, None] * is_number, "sizes": bins.sizes[:, None]}
        for name, array in {**fixed, "pace": pace, "is_category": ~is_number}.items():
            self.register_buffer(name, torch.tensor(array, dtype=torch.float32))
        self.register_buffer("owners", torch.tensor(bins.owners))
        self.steps = nn.Parameter(torch.zeros_like(self.table))
        self.shift, self.tilt = (nn.Parameter(torch.zeros(len(bins.sizes), self.table.shape[1])) for _ in range(2))
        self._names = [name for name in weights if name.startswith(("layers.", "shortcut.", "offset"))]
        self.dense = nn.ParameterList(torch.tensor(weights[name]) for name in self._names)
        self._depth, self._has_categories = model.settings.depth, not is_number.all()

    def curves(self) -> Tensor:
        """(n_slots, width): the table as it stands."""
        change = self.steps.cumsum(0) * self.pace
        if self._has_categories:
            change = change.addcmul(self.steps, self.is_category)
        shift = self.shift - torch.zeros_like(self.shift).index_add(0, self.owners, change) / self.sizes
        change = change + shift.index_select(0, self.owners) + self.table
        return change.addcmul(self.tilt.index_select(0, self.owners), self.centres)

    def forward(self, slots: Tensor, starts: Tensor, weights: Tensor) -> Tensor:
        return self.head(functional.embedding_bag(slots, self.curves(), starts, mode="sum", per_sample_weights=weights))

    def head(self, code: Tensor) -> Tensor:
        """The logits, or the standardised target."""
        dense = dict(zip(self._names, self.dense, strict=True))
        hidden = code + dense["offset"]
        for depth in range(self._depth):
            hidden = functional.linear(hidden.relu_(), dense[f"layers.{depth}.weight"], dense[f"layers.{depth}.bias"])
        return hidden + functional.linear(code, dense["shortcut.weight"], dense["shortcut.bias"])

    def export(self) -> dict[str, np.ndarray]:
        """The weights that have changed."""
        weights = {"table": self.curves(), **dict(zip(self._names, self.dense, strict=True))}
        return {name: weight.detach().cpu().numpy().copy() for name, weight in weights.items()}


class SoftNetwork(SoftPredictor):
    """Each feature's vector counts as much as its mask says."""

    ends: Tensor

    def __init__(self, model: Any, crowd: int) -> None:
        super().__init__(model)
        self.network, self._crowd, bins = _Module(model), crowd, model.bins
        # Each knot counts fully at its centre, and not at all at its neighbours'. The outer ones count on and on.
        gaps = np.diff(bins.centres)
        is_inner = np.diff(bins.owners) == 0
        slopes = np.divide(1, gaps, out=np.zeros_like(gaps), where=is_inner & (gaps > 0))
        self.register_buffer(
            "ends", torch.tensor(np.array([bins.centres, np.append(0, slopes), np.append(slopes, 0)])).float()
        )

    def outputs(self, values: Tensor, observed: Tensor) -> Tensor:
        centres, rise, fall = self.ends
        offsets = values[:, self.network.owners] - centres
        knots = (1 + torch.minimum(offsets * rise, -offsets * fall)).clamp(0, 1)
        damping = (1 + observed.sum(dim=1, keepdim=True) / self._crowd).rsqrt()
        return self.network.head(damping * ((knots * observed[:, self.network.owners]) @ self.network.curves()))

    def export(self) -> dict[str, np.ndarray]:
        return self.network.export()
