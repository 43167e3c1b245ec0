"""The generator by which a model explains its requests, where its policy has none."""

from __future__ import annotations

import numpy as np

from acqenv import Task
from acqenv.models.completions import Completions
from agents.serving.model import TrainedModel
from generative.data.masks import Masks
from generative.data.rows import at_most
from generative.mixtures.histograms import HistogramMixture
from generative.settings import HistogramSettings

_SETTINGS, _ROWS = HistogramSettings(max_components=150), 2000


def give_generator(model: TrainedModel, task: Task) -> None:
    """Fit one to the training rows and set it on `model`, unless that can already draw what a test may show."""
    blank = np.full((1, len(task.features)), np.nan, dtype=np.float32)
    if model.generator is None and task.schema.followed is not None:
        is_own = isinstance(model.predictor, Completions)
        model.generator = model.predictor if is_own else Completions.fit(task.schema, task.train)
    elif model.imagine(model.rules.start(blank, np.zeros(1)), np.random.default_rng(0)) is None:
        rows = at_most(_ROWS, task.restored.train, np.random.default_rng(0))
        masks = Masks(task.prices.test_of_feature, np.ones(blank.size), np.zeros((0, blank.size), dtype=bool))
        model.generator = HistogramMixture.fit(
            rows,
            rows[:20],
            columns=task.schema.columns,
            n_classes=task.target.n_classes,
            settings=_SETTINGS,
            masks=masks,
        )
