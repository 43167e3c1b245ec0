"""A Partial VAE that decodes each cell to a bin, and then to a value that the training rows have in that bin."""

from __future__ import annotations

import dataclasses
from functools import cache, cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np

from generative.columns import Columns
from generative.data.bins import Bins
from generative.data.masks import Shown, random_masks
from generative.data.noise import Random, noise
from generative.data.rows import Rows, slices, target_scaling
from generative.fitting.forward import Layers, relu, softmax, to_scale
from generative.fitting.monitor import Monitor
from generative.frozen import PointPredictor
from generative.settings import BinnedVAESettings
from generative.vae.first_term import first_term
from generative.vae.model import PartialVAE
from generative.vae.shown_share import settle_shown_share

_USUAL_SLOTS = 600  # numeric columns get fewer bins on a wide table
_MOST_SLOT_STEPS = 3_000_000  # and it gets fewer minibatches
_FEW_ROWS = 4000  # get a narrower network
_FIRST_TERM_ROWS = 256  # with more, the network learns that term by itself
_FEW_COLUMNS, _BLOCKS = 16, 10  # so few columns are decoded one by one, and more in this many blocks
_LEVELS = 32  # values kept for each bin
_FEW_BINS = 64  # up to here, a matrix product is the quickest running sum
_CHUNK_ROWS = 512


class _Block(NamedTuple):
    """Variables that are decoded together. Each one's bins are padded to the same number."""

    variables: np.ndarray  # (V,)
    output: np.ndarray  # (bins x V, width)
    bias: np.ndarray  # (bins x V, 1)
    first_term: np.ndarray | None  # (bins x V, the target's bins)


class BinnedVAE(PointPredictor, PartialVAE):
    """The default Partial VAE. Build one with :meth:`fit` or :meth:`load`.

    The encoder sums a vector for each observed cell, and gives a Gaussian latent. The decoder gives a softmax over each
    column's bins, so it can make zeros, whole numbers, caps and tails. It decodes the columns a block at a time, each
    given the latent and the blocks before, which keeps the dependence between them. Roll-outs draw the latent from the
    posterior of a partly hidden training row, so the prior has as many components as there are rows.

    Examples
    --------
    >>> import acqenv
    >>> task = acqenv.load_task("BreastCancer")
    >>> how = {"columns": task.schema.columns, "n_classes": 2, "settings": BinnedVAESettings(max_steps=5)}
    >>> vae = BinnedVAE.fit(task.train, task.val, **how)
    >>> rows, targets = vae.rollouts(task.train, 100, np.random.default_rng(0))
    >>> bool(np.isin(rows[:, 0], task.train.values[:, 0]).all())
    True
    """

    settings_class = BinnedVAESettings  # type: ignore[assignment]
    holds_cells = ("levels",)  # without them, a sample is the centre of its bin

    @classmethod
    def fit(
        cls,
        train: Rows,
        val: Rows,
        *,
        columns: Columns,
        n_classes: int,
        settings: Any = None,
        seed: int = 0,
        device: str = "cpu",
        monitor: Monitor | None = None,
    ) -> Self:
        """Train on `train`. `val` stops it early, and settles how much of a row a roll-out sees."""
        from generative.fitting.training import fit_masked
        from generative.vae.binned_network import BinnedNetwork

        cls._check_rows(columns, n_classes, train=train, val=val)
        chosen, rng = settings or BinnedVAESettings(), np.random.default_rng(seed)
        weights = target_scaling(train, n_classes)
        blank = cls(columns, n_classes, chosen, weights)
        table = blank._joined(train.values, train.targets)
        n_bins = chosen.n_bins or int(np.clip(min(len(train) ** 0.5, _USUAL_SLOTS / (len(columns.numeric) + 1)), 6, 64))
        blank.bins = bins = Bins.fit(blank._variables, table, n_bins)
        counts, levels = _levels(bins, table)
        steps = chosen.max_steps or int(np.clip(min(0.7 * len(train), _MOST_SLOT_STEPS / len(bins)), 400, 4000))
        width = chosen.width or (128 if len(train) > _FEW_ROWS else 80)
        coded = (blank._coded(train), blank._coded(val))
        sized = dataclasses.replace(
            chosen, width=width, max_steps=steps, check_every=max(chosen.check_every, steps // 40)
        )
        if len(train) <= _FIRST_TERM_ROWS:
            weights["first_term"] = first_term(blank._variables, bins, bins.codes(table))
        first = weights.get("first_term", np.zeros((bins.sizes[-1], len(bins)), np.float32))
        build = partial(BinnedNetwork, blank._variables, bins, counts, first, blank._block_numbers, sized)
        weights |= fit_masked(build, *coded, sized, seed, device, monitor, "Partial VAE")
        model = cls(columns, n_classes, chosen, {**weights, **bins.arrays(), "levels": levels})
        shown_share, auc = settle_shown_share(partial(model._rollouts, train), train, val, columns, rng)
        model._weights |= {"closeness": np.array([shown_share]), "detection_auc": np.array([auc])}
        return model._measured(Shown(val.values, random_masks(val.present, rng.random), val.targets))

    @cached_property
    def bins(self) -> Bins:
        """How the columns, and last the target, are cut."""
        return Bins.restore(self._weights)

    @property
    def shown_share(self) -> float:
        """The share of a training row's cells that the encoder sees in a roll-out."""
        return float(self._weights["closeness"][0])

    @property
    def detection_auc(self) -> float:
        """How well boosted trees told its roll-outs from the validation rows. 0.5 is ideal."""
        return float(self._weights["detection_auc"][0])

    @property
    def work(self) -> int:
        """About how many multiplications a prediction takes as long as."""
        width = self._weights["table"].shape[1]
        return 2 * self.settings.depth * width**2 + 400 * width

    def posterior(
        self, values: np.ndarray, observed: np.ndarray, targets: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and standard deviation of q(z | observed values, and targets if given), each (B, L)."""
        output = self._layers["encoder"](relu(self._code(*self._checked(values, observed), targets)))
        return output[:, : self.settings.latent_size], to_scale(output[:, self.settings.latent_size :])

    def rollouts(self, rows: Rows, n: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Sample `n` whole rows and their targets, as in Algorithm 1 of the ODIN paper.

        A random member of `rows` is partly hidden and encoded, and every cell is decoded anew from the latent.
        """
        return self._rollouts(rows, n, rng, self.shown_share)

    def sample_missing(
        self, values: np.ndarray, observed: np.ndarray, rng: Random, targets: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Draw the unobserved values given the observed ones. Return whole rows and their targets.

        Without `targets`, they are drawn first. The decoder reads the observed cells itself, so it needs no latent.
        """
        values, observed = self._checked(values, observed)
        code = self._code(values, observed, targets) + self._weights["latent.bias"]
        picks = noise(rng, "random", (len(values), 2, len(self._variables)))
        own = None if targets is None else self._target_slots(targets)
        given = np.column_stack([observed, np.full(len(values), targets is not None)])
        rows, drawn = self._values(self._decode(code, picks[:, 0], given, own), picks[:, 1])
        return np.where(observed, values, rows), drawn if targets is None else np.asarray(targets)

    def predict(self, values: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """Return class probabilities (B, C) or target means (B,)."""
        values, observed = self._checked(values, observed)
        chances = self._target_chances(self._code(values, observed).astype(values.dtype))
        return chances if self.n_classes else self._unstandardise(chances @ self.bins.centres[self.bins.starts[-1] :])

    def information(
        self, values: np.ndarray, observed: np.ndarray, additions: np.ndarray, n_samples: int = 50
    ) -> np.ndarray:
        """(B, M): the mutual information between each of M sets of features, (M, n_features) bool, and the target."""
        rows = self.completions(values, observed, n_samples)[0]
        seen = np.repeat(self._checked(values, observed)[1], n_samples, axis=0)
        code, gains = self._code(rows, seen), []
        for addition in additions:
            after = self._target_chances(code + self._code(rows, addition & ~seen)) + 1e-9
            after = after.reshape(len(values), n_samples, -1)
            gains.append((after * np.log(after / after.mean(axis=1, keepdims=True))).sum(axis=2).mean(axis=1))
        return np.column_stack(gains)

    def _rollouts(
        self, rows: Rows, n: int, rng: np.random.Generator, shown_share: float
    ) -> tuple[np.ndarray, np.ndarray]:
        index = rows.cycle(n, rng)
        chunks = (index[chunk] for chunk in slices(n, _CHUNK_ROWS))
        parts = [self._rolled_out(rows.values[chunk], rows.targets[chunk], rng, shown_share) for chunk in chunks]
        return np.concatenate([part[0] for part in parts]), np.concatenate([part[1] for part in parts])

    def _rolled_out(
        self, values: np.ndarray, targets: np.ndarray, rng: np.random.Generator, shown_share: float
    ) -> tuple[np.ndarray, np.ndarray]:
        n, table = len(values), self._weights["table"]
        mean, std = self.posterior(values, rng.random(values.shape) < shown_share, targets)
        z = np.full((n, mean.shape[1] + 1), shown_share, np.float32)
        z[:, :-1] = (mean + std * noise(rng, "normal", mean.shape)) * shown_share**0.5
        own, latent = self._target_slots(targets), self._layers["latent"](z)
        code, picks = latent + table[own], rng.random((2, n, len(self._variables)), np.float32)
        slots = self._decode(code, picks[0], None, own)
        # Decoding can wander off the target, so that is drawn again from the finished row. The more the latent saw,
        # the more the first one is favoured.
        chances = self._target_chances(code - latent - table[own])
        chances[np.arange(n), own - self.bins.starts[-1]] *= 1 + (chances.shape[1] * shown_share**2) ** 2 / 2
        slots[:, -1] = self.bins.starts[-1] + _pick(chances.T, _inside(picks[0, :, -1]))
        return self._values(slots, picks[1])

    def _decode(
        self, code: np.ndarray, picks: np.ndarray, given: np.ndarray | None, own: np.ndarray | None
    ) -> np.ndarray:
        """A slot for each cell. `code` gains those that are not `given`; None gives the target alone.

        `own` has the slots of the targets, if those are known.
        """
        slots, table, uniform = np.zeros(picks.T.shape, np.int64), self._weights["table"], _inside(picks.T)
        for variables, output, bias, first in self._blocks[given is None :]:
            logits = output @ self._hidden(code).T
            logits += bias
            if first is not None:
                logits += first[:, (slots[-1] if own is None else own) - self.bins.starts[-1]]
            odds = np.exp(logits.clip(-30, 30, out=logits), out=logits).reshape(len(logits) // len(variables), -1)
            drawn = _pick(odds, uniform[variables].ravel()).reshape(len(variables), -1)
            slots[variables] = drawn = drawn + self.bins.starts[variables, None]
            vectors = table.take(drawn, axis=0)
            code += (vectors if given is None else vectors * ~given.T[variables, :, None]).sum(axis=0)
        return slots.T

    def _hidden(self, code: np.ndarray) -> np.ndarray:
        hidden = np.maximum(code, 0)
        for weight, bias in self._layers["layers"].layers:
            change = hidden @ weight
            change += bias
            hidden += relu(change)
        return hidden

    def _target_chances(self, code: np.ndarray) -> np.ndarray:
        _, output, bias, _ = self._blocks[0]
        return softmax(self._hidden(code + self._weights["latent.bias"]) @ output.T + bias.T)

    def _code(self, values: np.ndarray, observed: np.ndarray, targets: np.ndarray | None = None) -> np.ndarray:
        table = self._weights["table"]
        code = self.bins.one_hot(values, observed) @ table
        return code if targets is None else code + table[self._target_slots(targets)]

    def _values(self, slots: np.ndarray, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if (levels := self._weights.get("levels")) is None:
            cells = self.bins.centres[slots]
        else:
            cells = levels.ravel()[slots * _LEVELS + np.minimum(places * _LEVELS, _LEVELS - 1).astype(int)]
        return cells[:, :-1], cells[:, -1].astype(np.int64) if self.n_classes else self._unstandardise(cells[:, -1])

    def _target_slots(self, targets: np.ndarray) -> np.ndarray:
        return self.bins.find(self._standardise(targets), np.array(len(self.columns)))

    def _joined(self, values: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return np.column_stack([values, self._standardise(targets)])

    def _coded(self, rows: Rows) -> Rows:
        """The rows with each value replaced by its slot."""
        codes = self.bins.codes(self._joined(rows.values, rows.targets))
        slots = codes + self.bins.starts.astype(np.int32)
        return Rows(np.where(codes < 0, np.float32("nan"), slots.astype(np.float32))[:, :-1], slots[:, -1])

    @cached_property
    def _layers(self) -> dict[str, Layers]:
        return {name: Layers(self._weights, name) for name in ("encoder", "latent", "layers")}

    @cached_property
    def _block_numbers(self) -> np.ndarray:
        """The target comes first. Neighbouring columns, which tend to be related, are in different blocks."""
        n_blocks = self.settings.n_blocks or (len(self.columns) if len(self.columns) <= _FEW_COLUMNS else _BLOCKS)
        return np.append(1 + np.arange(len(self.columns)) % n_blocks, 0)

    @cached_property
    def _blocks(self) -> list[_Block]:
        bins, blocks = self.bins, []
        for number in range(self._block_numbers.max() + 1):
            variables = np.flatnonzero(self._block_numbers == number)
            codes = np.arange(bins.sizes[variables].max())[:, None]
            is_real = (codes < bins.sizes[variables]).ravel()
            slots = (bins.starts[variables] + codes).ravel() * is_real
            bias = np.where(is_real, self._weights["bias"][slots], np.float32(-np.inf))
            first = self._weights["first_term"].T[slots] if number and "first_term" in self._weights else None
            blocks.append(_Block(variables, self._weights["output"][slots], bias[:, None], first))
        return blocks


def _inside(uniform: np.ndarray) -> np.ndarray:
    """Keep draws off the ends, where rounding could pick an empty bin."""
    return np.ascontiguousarray(uniform).clip(1e-6, 1 - 1e-6)


def _pick(odds: np.ndarray, uniform: np.ndarray) -> np.ndarray:
    """A row for each column of `odds`, in proportion to them."""
    ends = _running_sum(len(odds)) @ odds if len(odds) <= _FEW_BINS else odds.cumsum(axis=0)
    return (ends < uniform * ends[-1]).sum(axis=0)


@cache
def _running_sum(size: int) -> np.ndarray:
    return np.tri(size, dtype=np.float32)


def _levels(bins: Bins, table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How many cells fall in each slot, and evenly spaced members of them, (n_slots, _LEVELS)."""
    counts, levels = np.zeros(len(bins), np.int64), np.repeat(bins.centres[:, None], _LEVELS, axis=1)
    for column, start, size in zip(table.T, bins.starts, bins.sizes, strict=True):
        ordered = np.sort(column[~np.isnan(column)])
        edges = np.append(np.searchsorted(ordered, bins.lows[start : start + size]), len(ordered))
        counts[start : start + size] = own = np.diff(edges)
        places = edges[:-1, None] + own[:, None] * (2 * np.arange(_LEVELS) + 1) // (2 * _LEVELS)
        levels[start : start + size][own > 0] = ordered[places[own > 0]]
    return counts, levels
