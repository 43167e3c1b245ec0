"""The Partial VAE in torch, and its loss."""

from __future__ import annotations

import math

import torch
from torch import Tensor, nn

from generative.columns import VALUE_BOUND, Columns
from generative.data.rows import Rows
from generative.fitting.layers import mlp
from generative.fitting.networks import Batch, MaskedNetwork, to_scale
from generative.settings import VAESettings

_CLASS_SPREAD = 1.5  # class means of the prior start this far apart per latent, so their clouds do not overlap
_WARM_UP = 0.3  # the share of training over which the KL term gains its full weight
_COVER_WEIGHT = 0.3  # of the terms that fit partial posteriors; more starves the shared encoder
_TARGET_SAMPLES = 8  # latent draws behind the training estimate of p(target | observed)


class VAENetwork(MaskedNetwork):
    """A Partial VAE whose last variable is the target."""

    def __init__(self, columns: Columns, n_classes: int, settings: VAESettings, train: Rows) -> None:
        latent = settings.latent_size
        super().__init__(Columns((*columns.cardinalities, n_classes)), n_classes, settings, train, 2 * latent)
        self.settings = settings
        self.n_numbers, self.n_slots = len(columns.numeric), int(columns.sizes.sum())
        self.decoder = mlp([latent, *settings.decoder_hidden, 2 * self.n_numbers + self.n_slots])
        self.target = mlp([latent, *settings.target_hidden, n_classes or 2])
        spread = _CLASS_SPREAD if n_classes else 0.5
        prior = torch.randn(n_classes or 1, latent) * spread * settings.target_prior
        self.prior = nn.Parameter(prior, requires_grad=settings.target_prior)

    def loss(self, batch: Batch, progress: float = 1.0) -> Tensor:
        targets = batch.targets if self.n_classes else self._standardise(batch.targets)
        values = torch.cat([batch.values, targets[:, None].float().clamp(min=-VALUE_BOUND)], dim=1)
        if self.settings.target_prior:
            return self._conditional_loss(batch, values, targets, progress).mean()
        # The plain model: the target is hidden as often as the row's features are.
        rate = batch.shown.sum(1) / batch.present.sum(1).clamp(min=1)
        target_shown = torch.rand_like(rate) < rate
        mean, std = self._posterior(self._code(values, torch.cat([batch.shown, target_shown[:, None]], 1)))
        z = mean + std * torch.randn_like(mean)
        fit = self._log_features(z, batch.values, batch.present)
        fit = fit + self.settings.target_weight * self._log_target(z, targets)
        return (kl_divergence(mean, std, 0.0, torch.ones_like(std)) - fit).mean()

    def _conditional_loss(self, batch: Batch, values: Tensor, targets: Tensor, progress: float) -> Tensor:
        """The ELBO of each row's values under p(z | target), plus terms that teach the encoder to do with less.

        An ELBO on the shown values alone gains from a dependence only when both features are shown, and so
        settles for none. Here the decoder learns from all that a row has, and the posteriors given fewer
        values are fitted to cover the one given all.
        """
        no = torch.zeros_like(batch.shown[:, :1])
        whole, part = (self._code(values, torch.cat([mask, no], dim=1)) for mask in (batch.present, batch.shown))
        target = self._code(values, torch.cat([torch.zeros_like(batch.shown), ~no], dim=1))
        # Given the target, the encoder's mean is the departure from the prior's.
        shift, std = self._posterior(whole + target)
        mean = shift + (self.prior[targets] if self.n_classes else self.prior * targets[:, None])
        z = mean + std * torch.randn_like(mean)
        fit = self._log_features(z, batch.values, batch.present)
        fit = fit + self.settings.target_weight * self._log_target(z, targets)
        # At full weight from the start, the KL term shuts latents off before the decoder finds a use for them.
        negative_elbo = warmed_up(progress) * kl_divergence(shift, std, 0.0, torch.ones_like(std)) - fit

        blind_mean, blind_std = self._posterior(part)
        cover = kl_divergence(shift.detach(), std.detach(), *self._posterior(part + target))
        cover = cover + kl_divergence(mean.detach(), std.detach(), blind_mean, blind_std)
        draws = blind_mean + blind_std * torch.randn(_TARGET_SAMPLES, *mean.shape, device=mean.device)
        prediction = self._log_target(draws, targets).logsumexp(0) - math.log(_TARGET_SAMPLES)
        return negative_elbo + _COVER_WEIGHT * cover - self.settings.target_weight * prediction

    def _posterior(self, code: Tensor) -> tuple[Tensor, Tensor]:
        mean, raw = self._encode(code).chunk(2, dim=1)
        return mean, to_scale(raw)

    def _log_features(self, z: Tensor, values: Tensor, counted: Tensor) -> Tensor:
        mean, raw, logits = self.decoder(z).split([self.n_numbers, self.n_numbers, self.n_slots], dim=1)
        numeric = self.numeric[: self.n_numbers]
        total = (_log_normal(values[:, numeric], mean, to_scale(raw)) * counted[:, numeric]).sum(1)
        if self.n_slots:
            owner = self.slot_columns[: self.n_slots]
            logits = logits.clamp(-30, 30)
            odds = torch.zeros_like(values).index_add(1, owner, logits.exp())[:, owner]
            chosen = (values[:, owner] == self.slot_codes[: self.n_slots]) & counted[:, owner]
            total = total + ((logits - odds.log()) * chosen).sum(1)
        return total

    def _log_target(self, z: Tensor, targets: Tensor) -> Tensor:
        output = self.target(z)
        if self.n_classes:
            index = targets.expand(output.shape[:-1])[..., None]
            return output.log_softmax(-1).gather(-1, index).squeeze(-1)
        return _log_normal(targets, output[..., 0], to_scale(output[..., 1]))


def _log_normal(x: Tensor, mean: Tensor, std: Tensor) -> Tensor:
    return -0.5 * ((x - mean) / std) ** 2 - std.log() - 0.5 * math.log(2 * math.pi)


def kl_divergence(mean: Tensor, std: Tensor, other_mean: Tensor | float, other_std: Tensor) -> Tensor:
    """KL divergence between two diagonal Gaussians, per row."""
    ratio = std / other_std
    return (0.5 * (ratio**2 + ((mean - other_mean) / other_std) ** 2 - 1) - ratio.log()).sum(1)


def warmed_up(progress: float) -> float:
    """The share of its weight that the KL term has, when this share of the training is done."""
    return min(1.0, progress / _WARM_UP)
