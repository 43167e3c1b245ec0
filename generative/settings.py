"""Sizes and training settings of the models."""

from __future__ import annotations

import dataclasses
import math
from dataclasses import dataclass
from typing import Any, ClassVar, Self


class Settings:
    """The base of every frozen dataclass of settings. It checks each value against the type of its default."""

    positive: ClassVar[tuple[str, ...]] = ()  # the numbers that may not be 0

    def __post_init__(self: Any) -> None:
        for field in dataclasses.fields(self):
            value, default = getattr(self, field.name), field.default
            if isinstance(default, bool):
                valid, wanted = isinstance(value, bool), "True or False"
            elif isinstance(default, tuple):
                valid = isinstance(value, tuple | list) and all(isinstance(n, int) and n > 0 for n in value)
                wanted = "a sequence of whole numbers above 0"
                if valid:
                    object.__setattr__(self, field.name, tuple(value))
            elif isinstance(default, int | float) or (field.type == "int | None" and value is not None):
                whole, strict = not isinstance(default, float), field.name in self.positive
                valid = isinstance(value, int if whole else int | float) and math.isfinite(value)
                valid = valid and (value > 0 if strict else value >= 0)
                wanted = f"a {'whole ' if whole else ''}number {'above 0' if strict else 'of at least 0'}"
            elif isinstance(kind := field.default_factory, type):
                valid, wanted = isinstance(value, kind), f"a {kind.__name__}"
            else:
                continue
            if not valid:
                raise ValueError(f"{type(self).__name__}.{field.name} must be {wanted}, got {value!r}.")


@dataclass(frozen=True, kw_only=True)
class ModelSettings(Settings):
    """What the predictor and the Partial VAE share: a PointNet encoder and the masked training loop."""

    set_size: int = 64  # K: the length of the summed PointNet code
    embedding_size: int = 16  # the length of each feature's embedding
    hidden: tuple[int, ...] = (128,)  # the layers after the sum
    shortcut: bool = True  # also connect the sum straight to the output, since evidence often just adds up
    max_steps: int = 3000  # the learning rate falls to 0 over this many minibatches
    batch_size: int = 256
    learning_rate: float = 8e-3
    weight_decay: float = 0.02
    check_every: int = 50  # minibatches between two looks at the validation rows
    patience: int = 20  # stop after this many looks without a better validation loss

    positive = tuple(
        "set_size embedding_size latent_size batch_size max_steps learning_rate check_every patience".split()
    )


@dataclass(frozen=True, kw_only=True)
class PredictorSettings(ModelSettings):
    """Settings of the PointNet predictor.

    Each parameter is explained beside its default in :class:`ModelSettings`.

    Examples
    --------
    >>> PredictorSettings.paper().hidden
    (500, 200)
    """

    @classmethod
    def paper(cls) -> Self:
        """The sizes in Appendix A of Zannone et al. (2019)."""
        return cls(set_size=20, hidden=(500, 200), shortcut=False, learning_rate=2e-3)


@dataclass(frozen=True, kw_only=True)
class VAESettings(ModelSettings):
    """Settings of the Gaussian Partial VAE.

    Each parameter is explained beside its default, here or in :class:`ModelSettings`.

    Examples
    --------
    >>> VAESettings(latent_size=4).latent_size
    4
    """

    set_size: int = 32
    max_steps: int = 1500
    latent_size: int = 12
    decoder_hidden: tuple[int, ...] = (64, 64)
    target_hidden: tuple[int, ...] = ()  # the layers that decode the target from the latent
    target_prior: bool = True  # learn p(z | target); False gives the plain N(0, I) prior
    target_weight: float = 5.0  # the weight of the target's likelihood in the ELBO

    @classmethod
    def paper(cls) -> Self:
        """The plain Partial VAE of Zannone et al. (2019), with their sizes for Cube."""
        return cls(
            set_size=20,
            hidden=(500, 200),
            shortcut=False,
            decoder_hidden=(500, 200),
            target_hidden=(200,),
            target_prior=False,
            target_weight=1.0,
            learning_rate=2e-3,
        )


@dataclass(frozen=True, kw_only=True)
class BinnedVAESettings(Settings):
    """Settings of the binned Partial VAE. A size of 0 is chosen to suit the table.

    Each parameter is explained beside its default.

    Examples
    --------
    >>> BinnedVAESettings(max_steps=500).latent_size
    24
    """

    n_bins: int = 0  # per numeric column
    n_blocks: int = 0  # the columns are decoded in this many turns, each given the earlier ones
    width: int = 0  # of the summed code, and of the decoder's layers
    depth: int = 2  # the decoder's layers
    latent_size: int = 24
    kl_weight: float = 0.1  # less lets the latent say more about its row
    max_steps: int = 0  # the learning rate falls to 0 over this many minibatches
    batch_size: int = 256
    learning_rate: float = 1e-2
    weight_decay: float = 0.05
    check_every: int = 50  # minibatches between two looks at the validation rows
    patience: int = 10  # stop after this many looks without a better validation loss
    positive = tuple("depth latent_size batch_size learning_rate check_every patience".split())


@dataclass(frozen=True, kw_only=True)
class MixtureSettings(Settings):
    """Settings of the Gaussian mixture. The likelihood of the validation rows chooses within each sequence.

    Each parameter is explained beside its default.

    Examples
    --------
    >>> MixtureSettings(ranks=[1, 2]).ranks
    (1, 2)
    """

    n_components: tuple[int, ...] = (1, 2, 4, 8, 16)  # per class
    ranks: tuple[int, ...] = (1, 2, 4, 8)  # of a component's correlations; none at all is always tried first
    prior_rows: tuple[int, ...] = (1, 4, 16, 64)  # how strongly each spread is drawn to the pooled one
    max_iterations: int = 30
    max_rows: int = 5000  # training rows used, at most
    positive = ("max_iterations", "max_rows")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.n_components or not self.prior_rows:
            raise ValueError("MixtureSettings needs at least one value each in n_components and prior_rows.")


@dataclass(frozen=True, kw_only=True)
class HistogramSettings(Settings):
    """Settings of the mixture of histograms. A size of 0 is chosen to suit the table.

    Each parameter is explained beside its default.

    Examples
    --------
    >>> HistogramSettings(n_bins=8).cluster_rows
    (8, 24, 72)
    """

    n_bins: int = 0  # per numeric column
    cluster_rows: tuple[int, ...] = (8, 24, 72)  # the usual rows of a component, in each of the pooled fits
    max_components: int = 0  # clusters grow as far as it takes to keep to about this many
    min_rows: int = 5  # no component stands for fewer training rows
    positive = ("min_rows",)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.cluster_rows:
            raise ValueError("HistogramSettings needs at least one value in cluster_rows.")


@dataclass(frozen=True, kw_only=True)
class LinearSettings(Settings):
    """Settings of the linear family."""

    n_steps: int = 5  # soft steps per numeric column; with 0, a column's effect is a line in its score
    prior_rows: float = 2.0  # the ridge: a term's effect is drawn to 0 as if by this many rows, and a step's by twice
    free_columns: int = 6  # with more columns seen than this, the ridge grows in proportion

    positive = ("prior_rows", "free_columns")


@dataclass(frozen=True, kw_only=True)
class CopulaSettings(Settings):
    """Settings of the mixture of Gaussian copulas."""

    n_draws: int = 256  # completions of each row
    cluster_rows: int = 200  # a class gets a component for so many rows, up to three; 0 gives one for all the rows
    n_sweeps: int = 24  # in which the scores of tied and missing cells are drawn anew; 0 leaves each in the middle
    spike_share: float = 0.3  # a value that so many rows share is modelled apart from the others
    wide_share: float = 0.25  # of the draws, which stray further and count less, so that a small doubt still shows

    positive = ("n_draws",)

    @classmethod
    def for_numbers(cls) -> Self:
        """For a numeric target, whose mean matters more than its tails."""
        return cls(n_draws=512, cluster_rows=0, wide_share=0.0)

    @classmethod
    def plain(cls) -> Self:
        """One Gaussian copula of the normal scores."""
        return cls(n_draws=200, cluster_rows=0, n_sweeps=0, spike_share=1.0, wide_share=0.0)


@dataclass(frozen=True, kw_only=True)
class EncodingSettings(Settings):
    """Settings of the stochastic encodings."""

    n_latents: int = 4  # for each feature
    hidden: tuple[int, ...] = (128, 128)
    n_training_samples: int = 20  # of the latents, for each row of a minibatch
    n_samples: int = 100  # behind a prediction or a choice
    compression: float = 5e-4  # the weight of the KL divergence from N(0, I)
    max_steps: int | None = None  # None suits the table
    batch_size: int = 128
    learning_rate: float = 4e-3
    weight_decay: float = 0.02

    positive = ("n_latents", "n_training_samples", "n_samples", "max_steps", "batch_size", "learning_rate")


@dataclass(frozen=True, kw_only=True)
class ForestSettings(Settings):
    """Settings of the forest."""

    n_trees: int = 32  # for each set of columns
    min_rows: int = 5  # no leaf stands for fewer training rows

    positive = ("n_trees", "min_rows")


@dataclass(frozen=True, kw_only=True)
class NetworkSettings(Settings):
    """Settings of the piecewise-linear network. A size of 0 is chosen to suit the table.

    Each parameter is explained beside its default.

    Examples
    --------
    >>> NetworkSettings(width=64).depth
    2
    """

    n_bins: int = 0  # knots per numeric column
    width: int = 0  # of the hidden layers
    depth: int = 2  # hidden layers
    max_steps: int = 0  # the learning rate falls to 0 over this many minibatches
    learning_rate: float = 8e-3
    weight_decay: float = 0.05
    positive = ("depth", "learning_rate")


@dataclass(frozen=True, kw_only=True)
class TreeSettings(Settings):
    """Settings of the boosted trees. A size of 0 is chosen to suit the table.

    Each parameter is explained beside its default.

    Examples
    --------
    >>> TreeSettings(max_rounds=50).min_rows
    5
    """

    max_rounds: int = 0  # each adds a tree per class; the validation rows may end them earlier
    max_leaves: int = 0
    learning_rate: float = 0.12
    min_rows: int = 5  # no leaf stands for fewer training rows
    positive = ("learning_rate", "min_rows")
