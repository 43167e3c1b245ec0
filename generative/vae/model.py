"""The Partial VAE (Ma et al. 2019): a model of rows that can be conditioned on any subset of their values."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property, partial
from typing import Self

import numpy as np

from generative.columns import VALUE_BOUND, Columns
from generative.data.masks import random_masks
from generative.data.noise import Random, SharedNoise, noise
from generative.data.rows import Rows, slices
from generative.fitting.forward import in_chunks, softmax, to_scale
from generative.fitting.monitor import Monitor
from generative.frozen import FrozenNetwork
from generative.settings import VAESettings

_LATENT_DRAWS = 100  # behind the target's likelihood, as in Appendix B.2 of the ODIN paper
_CHUNK_ROWS = 256


class PartialVAE(FrozenNetwork):
    """A Partial VAE over a row's features and its target. Build one with :meth:`fit` or :meth:`load`.

    Numbers have a Gaussian likelihood with a learned variance, and categories a categorical one. The prior
    has a learned mean per class (for regression, a mean linear in the target). Under the plain N(0, I) prior
    the loss falls just as well, but samples lose the link between features and class.

    Throughout, `values` and `observed` have shape (B, n_features), and what `values` holds in a cell that
    is not observed has no effect.

    Examples
    --------
    >>> import acqenv
    >>> task = acqenv.load_task("Cube")
    >>> vae = acqenv.default_generator(task).vae
    >>> rows, targets = vae.sample_missing(task.val.values[:5], np.eye(5, 20), np.random.default_rng(0))
    >>> rows.shape
    (5, 20)
    """

    name = "pvae"
    settings_class = VAESettings

    @classmethod
    def fit(
        cls,
        train: Rows,
        val: Rows,
        *,
        columns: Columns,
        n_classes: int,
        settings: VAESettings | None = None,
        seed: int = 0,
        device: str = "cpu",
        monitor: Monitor | None = None,
    ) -> Self:
        """Train on `train` under random masks, stopping early on `val`. `n_classes` is 0 for regression."""
        from generative.fitting.training import fit_masked
        from generative.vae.network import VAENetwork

        cls._check_rows(columns, n_classes, train=train, val=val)
        chosen = settings or VAESettings()
        build = partial(VAENetwork, columns, n_classes, chosen, train)
        return cls(
            columns, n_classes, chosen, fit_masked(build, train, val, chosen, seed, device, monitor, "Partial VAE")
        )

    def posterior(
        self, values: np.ndarray, observed: np.ndarray, targets: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and standard deviation of q(z | observed values, and targets if given), each (B, L)."""
        values, observed = self._checked(values, observed)
        scaled = np.zeros(len(values), np.float32) if targets is None else self._standardise(targets)
        seen = np.column_stack([observed, np.full(len(values), targets is not None)])
        mean, raw = np.split(self._head(self._set.code(np.column_stack([values, scaled]), seen)), 2, axis=1)
        if targets is not None:
            prior = self._weights["prior"]
            mean = mean + (prior[np.asarray(targets)] if self.n_classes else prior * scaled[:, None])
        return mean, to_scale(raw)

    def sample_missing(
        self, values: np.ndarray, observed: np.ndarray, rng: Random, targets: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Draw the unobserved values given the observed ones. Return whole rows and their targets.

        Without `targets`, they are drawn first, from p(target | observed values).
        """
        values, observed = self._checked(values, observed)
        z = self._draw_latent(values, observed, targets, rng)
        if targets is None:
            targets = self._draw_target(z, rng)
            if self.settings.target_prior:
                # One Gaussian cannot sit on several classes at once, so encode again with the class settled.
                z = self._draw_latent(values, observed, targets, rng)
        return np.where(observed, values, self._draw_features(z, rng)), np.asarray(targets)

    def impute(self, values: np.ndarray, observed: np.ndarray, n_samples: int = 50, seed: int = 0) -> np.ndarray:
        """Fill each unobserved cell with its conditional mean, or its most frequent category, over samples."""
        values, observed = self._checked(values, observed)
        rng, columns, everything = np.random.default_rng(seed), self.columns, np.ones_like(observed)
        total = np.zeros((len(values), columns.width))
        for _ in range(n_samples):
            total += columns.widen(self.sample_missing(values, observed, rng)[0], everything)
        n = len(columns.numeric)
        filled = self.columns.assemble(total[:, :n] / n_samples, total[:, n:])
        return np.where(observed, values, filled)

    def rollouts(self, rows: Rows, n: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Sample `n` whole rows and their targets, as in Algorithm 1 of the ODIN paper.

        Random members of `rows` are encoded under a missing rate that grows from 0 to 1, a latent is drawn,
        and it is decoded with noise. The result is shuffled.
        """
        index = rng.integers(len(rows), size=n)
        values = rows.values[index]
        rate = (rng.permutation(n) + rng.random(n)) / max(n, 1)
        z = self._draw_latent(
            values, random_masks(~np.isnan(values), rng.random, rate[:, None]), rows.targets[index], rng
        )
        return self._draw_features(z, rng), self._draw_target(z, rng)

    def predict(self, values: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """Return class probabilities (B, C) or target means (B,), averaged over 100 fixed latent draws."""
        parts = [
            softmax(output).mean(axis=1) if self.n_classes else self._unstandardise(output[..., 0].mean(axis=1))
            for _, output in self._target_outputs(values, observed)
        ]
        return np.concatenate(parts)

    def log_prob(self, values: np.ndarray, observed: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Return log p(target | observed values), (B,), from the same draws as :meth:`predict`."""
        if self.n_classes:
            chosen = self.predict(values, observed)[np.arange(len(targets)), targets]
            return np.log(np.maximum(chosen, np.finfo(np.float32).tiny))
        scaled, parts = self._standardise(targets), []
        for rows, output in self._target_outputs(values, observed):
            std = to_scale(output[..., 1])
            log_density = -0.5 * ((scaled[rows, None] - output[..., 0]) / std) ** 2 - np.log(std)
            parts.append(np.logaddexp.reduce(log_density, axis=1))
        return np.concatenate(parts) - np.log(_LATENT_DRAWS * np.sqrt(2 * np.pi) * self._weights["target_std"])

    def information(
        self, values: np.ndarray, observed: np.ndarray, additions: np.ndarray, n_samples: int = 50
    ) -> np.ndarray:
        """(B, M): what each of M sets of features would tell about the target, by Eq. 9 of Ma et al. (2019).

        That is how far revealing a set moves the latent's posterior, less how far it does once the target is known.
        `additions` is (M, n_features) bool. The draws are those of :meth:`completions`.
        """
        rows, targets = self.completions(values, observed, n_samples)
        seen = np.repeat(self._checked(values, observed)[1], n_samples, axis=0)
        rows = np.column_stack([rows, self._standardise(targets)]).astype(np.float32)
        # The first set adds nothing, and gives the posterior to compare with. No set adds the target.
        chunks, sets = in_chunks(len(rows), np.pad(additions, ((1, 0), (0, 1))))
        seen, moves = np.pad(seen, ((0, 0), (0, 1))), []
        is_target = np.broadcast_to(np.arange(rows.shape[1]) == len(self.columns), rows.shape)
        for chunk in chunks:
            codes = self._set.codes_adding(rows[chunk], seen[chunk], sets)
            target = self._set.code(rows[chunk], is_target[chunk])
            moves.append(self._moves(codes) - self._moves(codes + target))
        return np.concatenate(moves, axis=1).reshape(len(additions), -1, n_samples).mean(axis=2).T

    def completions(self, values: np.ndarray, observed: np.ndarray, n_samples: int) -> tuple[np.ndarray, np.ndarray]:
        """:meth:`sample_missing`, `n_samples` times per row in a run, with the same noise for every row and call."""
        values, observed = (np.repeat(part, n_samples, axis=0) for part in self._checked(values, observed))
        return self.sample_missing(values, observed, SharedNoise(n_samples))

    def _moves(self, codes: np.ndarray) -> np.ndarray:
        """KL divergences of the posteriors for ``codes[1:]`` from that for ``codes[0]``."""
        output = self._head(codes.reshape(-1, codes.shape[2])).T.reshape(2, -1, *codes.shape[:2])
        mean, std = np.ascontiguousarray(output[0]), to_scale(np.ascontiguousarray(output[1]))
        ratio, shift = std[:, 1:] / std[:, :1], (mean[:, 1:] - mean[:, :1]) / std[:, :1]
        return (0.5 * (ratio**2 + shift**2 - 1) - np.log(ratio)).sum(axis=0)

    @cached_property
    def _variables(self) -> Columns:
        return Columns((*self.columns.cardinalities, self.n_classes))

    @cached_property
    def _fixed_noise(self) -> np.ndarray:
        half = np.random.default_rng(0).standard_normal((_LATENT_DRAWS // 2, self.settings.latent_size))
        return np.concatenate([half, -half]).astype(np.float32)

    def _target_outputs(self, values: np.ndarray, observed: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        mean, std = self.posterior(values, observed)
        for rows in slices(len(mean), _CHUNK_ROWS):
            yield rows, self._layers["target"](mean[rows, None] + std[rows, None] * self._fixed_noise)

    def _draw_latent(
        self, values: np.ndarray, observed: np.ndarray, targets: np.ndarray | None, rng: Random
    ) -> np.ndarray:
        mean, std = self.posterior(values, observed, targets)
        return mean + std * noise(rng, "normal", mean.shape)

    def _draw_features(self, z: np.ndarray, rng: Random) -> np.ndarray:
        n = len(self.columns.numeric)
        mean, raw, logits = np.split(self._layers["decoder"](z), [n, 2 * n], axis=1)
        numbers = np.clip(mean + to_scale(raw) * noise(rng, "normal", mean.shape), -VALUE_BOUND, VALUE_BOUND)
        return self.columns.assemble(numbers, logits + noise(rng, "gumbel", logits.shape))

    def _draw_target(self, z: np.ndarray, rng: Random) -> np.ndarray:
        output = self._layers["target"](z)
        if self.n_classes:
            return (output + noise(rng, "gumbel", output.shape)).argmax(axis=1)
        return self._unstandardise(output[:, 0] + to_scale(output[:, 1]) * noise(rng, "normal", (len(z), 1))[:, 0])
