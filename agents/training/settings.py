"""An agent's settings from what users write: a preset's name, or a dict of changes."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any, ClassVar

from acqenv.checks import check_choice
from generative import PredictorSettings
from generative.settings import HistogramSettings, NetworkSettings, Settings, TreeSettings


@dataclasses.dataclass(frozen=True, kw_only=True)
class PredictorChoice(Settings):
    """The family of an agent's predictor, and the sizes of the two kinds of network."""

    predictor_family: str | None = None  # None leaves it to the agent
    network: NetworkSettings = dataclasses.field(default_factory=NetworkSettings)
    predictor: PredictorSettings = dataclasses.field(default_factory=PredictorSettings)  # those of "pointnet"


@dataclasses.dataclass(frozen=True, kw_only=True)
class ShortlistSettings(Settings):
    """The setting of an agent that would take too long over every test of a wide table."""

    max_tests: int = 200  # a table with many more is trained on a shortlist of this many; 0 uses all


@dataclasses.dataclass(frozen=True, kw_only=True)
class FamilySettings(ShortlistSettings):
    """The settings of an agent whose predictor is a blend of the families of models."""

    tuning_steps: int | None = None  # minibatches that fit a network to the finished policy; None suits the table
    histograms: HistogramSettings = dataclasses.field(default_factory=HistogramSettings)
    network: NetworkSettings = dataclasses.field(default_factory=NetworkSettings)
    trees: TreeSettings = dataclasses.field(default_factory=TreeSettings)


@dataclasses.dataclass(frozen=True, kw_only=True)
class LearnerSettings(FamilySettings):
    """The settings of an agent that goes through the five stages of :func:`agents.training.learner.learn`."""

    n_folds: int = 5  # of a table of few rows; 1 keeps the task's own split
    standard_errors: float = 0.5  # a less simple policy has to win by this many, paired over the rows

    positive: ClassVar[tuple[str, ...]] = ("n_folds",)


def make_settings(settings_class: Any, settings: Any) -> Any:
    """Settings from None, an instance, a preset's name, or a dict of changes that may name a ``preset``."""
    if isinstance(settings, settings_class):
        return settings
    if isinstance(settings, str):
        settings = {"preset": settings}
    if not isinstance(settings, Mapping | None):
        raise ValueError(f"settings must be a {settings_class.__name__}, a dict or a preset's name; got {settings!r}.")
    changes = dict(settings or {})
    preset = changes.pop("preset", "default")
    check_choice("The preset", preset, ("default", "paper") if hasattr(settings_class, "paper") else ("default",))
    return _changed(settings_class.paper() if preset == "paper" else settings_class(), changes)


def _changed(base: Any, changes: Mapping[str, Any]) -> Any:
    values = {}
    for name, value in changes.items():
        check_choice("A setting", name, [field.name for field in dataclasses.fields(base)])
        nested = dataclasses.is_dataclass(getattr(base, name)) and isinstance(value, Mapping)
        values[name] = _changed(getattr(base, name), value) if nested else value
    return dataclasses.replace(base, **values)
