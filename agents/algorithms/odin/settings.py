"""ODIN's settings."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Self

from acqenv.checks import check_choice
from acqenv.envs.sources import LABELS, REAL_FRACTION, check_sampling
from acqenv.models.registry import families_that
from agents.training.settings import FamilySettings, PredictorChoice
from generative import BinnedVAESettings, PredictorSettings, VAESettings
from generative.protocols import RolloutSampler


@dataclass(frozen=True, kw_only=True)
class OdinSettings(FamilySettings, PredictorChoice):
    """Settings of ``odin`` and ``odin-model-free``. PPO's keep their Stable-Baselines3 names."""

    total_timesteps: int = 1_000_000
    n_envs: int = 512
    n_steps: int = 16  # per env and update; about three episodes
    batch_size: int = 1024
    n_epochs: int = 2
    learning_rate: float = 4e-3  # falls linearly to 0
    gae_lambda: float = 0.7  # episodes are short and their returns noisy, so lean on the critic
    ent_coef: float = 0.01
    clip_range: float = 0.2
    n_checks: int = 25  # looks at the validation rows over the run

    set_size: int = 32  # the length of the policy's PointNet code
    shared_arch: tuple[int, ...] = ()  # the layers after it that the actor and the critic share
    net_arch: tuple[int, ...] = (64, 64)  # and those that each then has of its own
    reads_belief: bool = True  # also give the policy the predictor's output
    shaping: bool = True  # with no reward named, pay the terminal return out along the way

    transitions: str = "pvae"  # these three are arguments of the env; model-free ignores them
    real_fraction: float | None = None  # None is half, and more of a table of over 2,000 rows
    labels: str = LABELS
    vae_family: str | None = None  # "binned-pvae" or "gaussian-pvae"; None is the task's own
    binned_vae: BinnedVAESettings = field(default_factory=BinnedVAESettings)
    vae: VAESettings = field(default_factory=VAESettings)  # those of "gaussian-pvae"
    positive = tuple(
        "total_timesteps n_envs n_steps batch_size n_epochs n_checks set_size learning_rate clip_range".split()
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("vae_family", self.vae_family, (None, *families_that(RolloutSampler)))
        check_sampling(self.transitions, self.real_fraction or 0, self.labels)
        if min(self.batch_size, self.n_envs * self.n_steps) < 2:
            raise ValueError("PPO needs batch_size and n_envs * n_steps of at least 2.")

    @classmethod
    def paper(cls) -> Self:
        """The paper's recipe: its layer sizes, its plain Partial VAE, no belief input and no shaping."""
        return cls(
            set_size=20,
            shared_arch=(500, 200),
            net_arch=(),
            reads_belief=False,
            shaping=False,
            gae_lambda=0.9,
            learning_rate=1e-3,
            max_tests=0,
            real_fraction=REAL_FRACTION,
            labels="predictor",
            predictor_family="pointnet",
            vae_family="gaussian-pvae",
            predictor=PredictorSettings.paper(),
            vae=VAESettings.paper(),
        )
