"""The stochastic encodings in torch, while they learn."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from generative.data.masks import random_masks
from generative.data.rows import Rows
from generative.fitting.checkpoints import Checkpoints
from generative.fitting.forward import MIN_SCALE
from generative.fitting.layers import mlp
from generative.fitting.monitor import Monitor
from generative.fitting.training import Learner, isolated
from generative.fitting.weights import arrays_of

_CHECKS, _VALIDATION_ROWS = 10, 2000
_SEEN_SCALE, _UNSEEN_SCALE = -2.0, 0.5  # at the start, before the softplus


class _Module(nn.Module):
    """A column's encoding starts as a random line, and learns steps between its knots, so that it stays smooth."""

    start: Tensor
    sums: Tensor

    def __init__(self, model: Any) -> None:
        super().__init__()
        bins, n_features, size = model.bins, len(model.columns), model.settings.n_latents
        is_number = torch.tensor(np.isin(bins.owners, model.columns.numeric))[:, None]
        lines = torch.randn(n_features, size)[bins.owners] * torch.tensor(bins.centres)[:, None] / 2
        seen = torch.where(is_number, lines, torch.randn(len(bins), size) / 2)
        scales = torch.tensor([_SEEN_SCALE] * len(bins) + [_UNSEEN_SCALE] * n_features)[:, None].expand(-1, size)
        self.register_buffer("start", torch.cat([torch.cat([seen, torch.zeros(n_features, size)]), scales], dim=1))
        self.register_buffer("sums", torch.cat([is_number, torch.zeros(n_features, 1, dtype=torch.bool)]))
        self.register_buffer("owners", torch.tensor(np.append(bins.owners, n_features + np.arange(n_features))))
        self.steps, self.shifts = (
            nn.Parameter(torch.zeros_like(self.start)),
            nn.Parameter(torch.zeros(2 * n_features, 2 * size)),
        )
        self.layers = mlp([n_features * size, *model.settings.hidden, model.n_classes])

    def encodings(self) -> Tensor:
        owners: Any = self.owners
        walk = self.steps.cumsum(dim=0)
        means = torch.zeros_like(self.shifts).index_add(0, owners, walk) / owners.bincount()[:, None]
        return self.start + self.shifts[owners] + torch.where(self.sums, (walk - means[owners]) / 2, self.steps)

    def forward(self, slots: Tensor, weights: Tensor, targets: Tensor, n_samples: int) -> tuple[Tensor, Tensor]:
        """Minus the log of the mean probability of the target, and the KL divergence of the encodings."""
        mean, scale = (self.encodings()[slots] * weights[..., None]).sum(dim=2).chunk(2, dim=2)
        mean, scale = mean.flatten(1), functional.softplus(scale).flatten(1) + MIN_SCALE
        latents = mean[:, None] + scale[:, None] * torch.randn(len(mean), n_samples, mean.shape[1], device=mean.device)
        chances = self.layers(latents).log_softmax(dim=2).logsumexp(dim=1) - math.log(n_samples)
        divergence = (mean.square() + scale.square() - 1 - 2 * scale.log()).sum(dim=1).mean() / 2
        return functional.nll_loss(chances, targets), divergence


def train_encodings(blank: Any, train: Rows, val: Rows, seed: int, device: str, monitor: Monitor) -> Any:
    """The model `blank`, which has only its bins, once it has learned."""
    settings, rng, checkpoints = blank.settings, np.random.default_rng(seed), Checkpoints[Any](standard_errors=1)
    steps = settings.max_steps or int(np.clip(len(train) / 3, 1000, 6000))
    noise = rng.normal(size=(settings.n_samples, len(blank.columns), settings.n_latents)).astype(np.float32)
    val = val[val.cycle(min(_VALIDATION_ROWS, 8 * len(val)), rng)]
    shown = random_masks(val.present, rng.random)
    with isolated(seed, device), monitor.stage("encodings", steps) as log:
        learner = Learner(_Module(blank).to(device), settings.learning_rate, settings.weight_decay, steps)
        for step in range(1, steps + 1):
            rows = train[rng.integers(len(train), size=settings.batch_size)]
            parts = (*blank.knots(rows.values, random_masks(rows.present, rng.random)), rows.targets)
            loss, divergence = learner.network(
                *(torch.tensor(one, device=device) for one in parts), settings.n_training_samples
            )
            learner.step(loss + settings.compression * divergence)
            if step * _CHECKS % steps < _CHECKS:
                weights = {name: own for name, own in arrays_of(learner.average).items() if name.startswith("layers.")}
                weights |= {"encodings": learner.average.encodings().detach().cpu().numpy(), "noise": noise}
                model = type(blank)(blank.columns, blank.n_classes, settings, blank.bins.arrays() | weights)
                checkpoints.add(model, scores := model.log_prob(val.values, shown, val.targets))
                log(step, val_loss=-scores.mean())
    return checkpoints.best()
