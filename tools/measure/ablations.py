"""The learner's parts, each with a way to train without it."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any
from unittest import mock


def _without_family(table: str, name: str) -> Any:
    return mock.patch.dict(f"acqenv.models.registry.{table}", {name: range(0)})


def _only_candidates(kept: slice) -> Any:
    from agents.algorithms.auto import Auto

    every = Auto.fit_policies
    return mock.patch.object(Auto, "fit_policies", lambda agent, folds: every(agent, folds)[kept])


def _settings(**changes: Any) -> Any:
    from agents.training import learner

    learn = learner.learn
    return mock.patch.object(
        learner, "learn", lambda run, own, *rest: learn(run, dataclasses.replace(own, **changes), *rest)
    )


#: Each gives a context in which the part is missing.
ABLATIONS: dict[str, Callable[[], Any]] = {
    "the linear family": lambda: _without_family("COMPETING", "linear"),
    "the histograms": lambda: _without_family("COMPETING", "histograms"),
    "the forest": lambda: _without_family("FINISHING", "forest"),
    "folds": lambda: _settings(n_folds=1),
    "the refit": lambda: mock.patch("acqenv.models.selection.Candidates.refit", lambda _, model, masks: model),
    "adapting": lambda: _only_candidates(slice(1)),
    "the fixed set": lambda: _only_candidates(slice(1, None)),
    "the margin": lambda: _settings(standard_errors=0.0),
}
