"""The binned Partial VAE in torch, and its loss."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional

from generative.columns import Columns
from generative.data.bins import Bins
from generative.fitting.networks import Batch, Trainable, to_scale
from generative.settings import BinnedVAESettings
from generative.vae.network import kl_divergence, warmed_up

# Each row of a minibatch practises one of three jobs. The rest fill in a partial row.
_ROLLING_OUT = 0.55
_PREDICTING = 0.2
_TARGET_WEIGHT = 0.3  # of predicting, beside describing all the features
_NEXT_WEIGHT = 8  # what a cell of the next block counts more than a later one
_OUTPUT_SCALE = 0.3
_MANY_ROWS = 12_000  # dropout falls to 0 at this many


class BinnedNetwork(Trainable):
    """Its batches hold slots in place of values. The target is the last variable, and is in block 0."""

    basis_slots: Tensor
    basis_starts: Tensor
    basis_weights: Tensor
    log_shares: Tensor
    first_term: Tensor
    owners: Tensor
    blocks: Tensor

    def __init__(
        self,
        variables: Columns,
        bins: Bins,
        counts: np.ndarray,
        first_term: np.ndarray,
        blocks: np.ndarray,
        settings: BinnedVAESettings,
    ) -> None:
        super().__init__()
        n_rows, width = counts[bins.starts[-1] :].sum(), settings.width
        shares = counts / np.maximum(bins.by_column(counts), 1)[bins.owners]
        basis = _smooth_basis(variables, bins, shares, int(np.clip(n_rows ** (1 / 3), 4, 24)))
        fixed = {
            "basis_slots": basis.indices.astype(np.int64),
            "basis_starts": basis.indptr[:-1].astype(np.int64),
            "basis_weights": basis.data.astype(np.float32),
            "log_shares": np.log(shares + 1e-30).astype(np.float32),
            "first_term": first_term,
            "owners": bins.owners,
            "blocks": blocks,
        }
        for name, array in fixed.items():
            self.register_buffer(name, torch.tensor(array), persistent=False)
        self.inputs = nn.Parameter(torch.randn(basis.shape[1], width) / len(variables) ** 0.5)
        self.outputs = nn.Parameter(torch.zeros(basis.shape[1], width))
        self.bias = nn.Parameter(torch.zeros(len(bins)))
        self.encoder = nn.Linear(width, 2 * settings.latent_size)
        self.latent = nn.Linear(settings.latent_size + 1, width)
        self.layers = nn.ModuleList(nn.Linear(width, width) for _ in range(settings.depth))
        self._kl_weight, self._n_blocks = settings.kl_weight, int(blocks.max()) + 1
        self._dropout = 0.3 * max(0.0, 1 - n_rows / _MANY_ROWS)

    def loss(self, batch: Batch, progress: float = 1.0) -> Tensor:
        slots = torch.cat([batch.values.long(), batch.targets[:, None]], dim=1)
        present = functional.pad(batch.present, (0, 1), value=True)
        encoded, given, asked, extra = self._masks(present)
        seen = torch.zeros(2, len(slots), len(self.owners), device=slots.device)
        seen.scatter_add_(2, slots.expand(2, -1, -1), torch.stack([encoded, given]).float())
        for_encoder, for_decoder = seen @ self._table(self.inputs)
        mean, raw = self.encoder(for_encoder.relu()).chunk(2, dim=1)
        std = to_scale(raw)
        z = mean + std * torch.randn_like(mean)
        hidden = (for_decoder + self.latent(torch.cat([z * extra.sqrt(), extra], dim=1))).relu()
        for layer in self.layers:
            change = layer(hidden).relu()
            hidden = hidden + change * self._kept(change)
        table, bias = self._output()
        first = self.first_term[batch.targets + len(self.first_term) - len(self.owners)] * given[:, -1:]
        logits = torch.addmm(bias[:, None] + first.T, table, hidden.T).clamp(-30, 30)
        totals = logits.new_zeros(slots.T.shape).index_add(0, self.owners, logits.exp())
        surprise = (totals.log() - logits.gather(0, slots.T)).T.clamp(max=20)
        kl = kl_divergence(mean, std, 0.0, torch.ones_like(std)) * (extra[:, 0] > 0)
        return ((surprise * asked).sum(1) + self._kl_weight * warmed_up(progress) * kl).mean()

    def export(self) -> dict[str, np.ndarray]:
        weights = {key: value for key, value in self.state_dict().items() if "." in key}
        weights["table"], (weights["output"], weights["bias"]) = self._table(self.inputs), self._output()
        return {key: value.detach().cpu().numpy().copy() for key, value in weights.items()}

    def _masks(self, present: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The cells that the encoder and the decoder get, each cell's weight, and the share that the latent adds."""
        job, rate, turn, coin = torch.rand(4, len(present), 1, device=present.device)
        rolls, predicts = job < _ROLLING_OUT, job > 1 - _PREDICTING
        is_target = self.blocks == 0
        rate = torch.where(rolls, 4 * rate, torch.where(predicts, 3 * rate**2, rate**2)).clamp(max=1)
        shown = torch.where(is_target, ~predicts, torch.rand(present.shape, device=present.device) < rate)
        block = 1 + (turn * (self._n_blocks - 1)).long()
        block = torch.where(predicts, 0, torch.where(rolls | (coin < 0.5), block, 1))
        given = present & ((self.blocks < block) | (shown & ~rolls))
        asked = (present & ~given & (is_target | ~predicts)).float()
        asked = asked * (1 + _NEXT_WEIGHT * (self.blocks == block))
        weight = torch.where(predicts, _TARGET_WEIGHT, 1 / asked.sum(1, keepdim=True).clamp(min=1))
        return present & shown, given, asked * weight * present.shape[1], rate * rolls

    def _kept(self, like: Tensor) -> Tensor | float:
        if not (self._dropout and torch.is_grad_enabled()):
            return 1.0
        return (torch.rand_like(like) >= self._dropout) / (1 - self._dropout)

    def _table(self, coefficients: Tensor) -> Tensor:
        how: dict[str, Any] = {"mode": "sum", "per_sample_weights": self.basis_weights}
        return functional.embedding_bag(self.basis_slots, coefficients, self.basis_starts, **how)

    def _output(self) -> tuple[Tensor, Tensor]:
        return self._table(self.outputs * _OUTPUT_SCALE), self.bias + self.log_shares


def _smooth_basis(variables: Columns, bins: Bins, shares: np.ndarray, n_waves: int) -> Any:
    """Sparse (n_slots, n_terms): each slot's vector as a sum of learned terms.

    A number's bins share slow waves over their order, a line and a parabola, so that neighbouring bins learn from each
    other's rows. A category, or a frequent value, has a term of its own.
    """
    parts = []
    for is_category, start, size in zip(variables.cardinalities, bins.starts, bins.sizes, strict=True):
        own, slots = 0.7 * np.eye(size), slice(start, start + size)
        if is_category or size < 3:
            parts.append(sparse.csr_array(own))
            continue
        speeds, centres = np.arange(min(size, n_waves)), bins.centres[slots]
        waves = np.cos(np.pi * (np.arange(size)[:, None] + 0.5) / size * speeds) * np.maximum(speeds, 1) ** -0.7
        spikes = (bins.reaches[slots] == 0) & (shares[slots] > 2.5 / size)
        parts.append(sparse.csr_array(np.column_stack([waves, centres, 0.4 * centres**2, own[:, spikes]])))
    return sparse.block_diag(parts, format="csr")
