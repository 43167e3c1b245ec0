"""ODIN's models for a small table, from which a Partial VAE learns little."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np

from acqenv.models.registry import fit_family
from acqenv.models.selection import Candidates, compare
from agents.training.run import Run
from generative import Rows
from generative.checkpoints import first_as_good
from generative.rows import joined

FEW_ROWS = 1000  # above this, samples no longer add to what the rows teach
_SAMPLES = 40_000
_MOST_CELLS = 2**22


def choose_models(run: Run, candidates: Candidates) -> tuple[Any, str]:
    """The better of a plain PointNet and one that also saw the Gaussian mixture's samples, and a generator's name.

    The mixture is the generator unless it predicts clearly worse than the plain PointNet does.
    """
    task, seed = run.task, candidates.seeds[0]
    models, rng = {name: candidates.fit(name) for name in ("mixture", "pointnet")}, np.random.default_rng(seed)
    n, settings = min(_SAMPLES, _MOST_CELLS // len(task.features)), models["pointnet"].settings
    real = task.train[rng.integers(len(task.train), size=n // 3)]
    grown = dataclasses.replace(task, train=joined(real, Rows(*models["mixture"].sample(n, rng))))
    shorter = dataclasses.replace(settings, max_steps=-(-settings.max_steps // 2))
    how: dict[str, Any] = {"seed": seed + 1, "device": run.device, "monitor": run.monitor}
    models["pointnet on samples"] = fit_family("pointnet", grown, shorter, **how)
    found = compare(task, models, candidates.masks, rng)
    predictor = found.best_that("tune")
    generator = ("mixture", "pvae")[first_as_good([found.merits["mixture"], found.merits["pointnet"]], 1.0)]
    run.summary.append(f"The validation rows chose the predictor {predictor!r}.")
    run.summary.append(f"The validation rows chose the generator {generator!r}.")
    return models[predictor], generator
