"""What a model says about the sampled rows that its policy was trained on."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from acqenv import Task
from acqenv.episode.summary import show
from acqenv.models.choice import model_name
from acqenv.models.samples import draw_samples
from acqenv.problem.encoding import Feature
from acqenv.scoring.fidelity import Effort, compare_with_real
from generative.fidelity import POOR_AUC

_EFFORT = Effort(held_out=500, training=1500, trees=400, rounds=40)
_N_COLUMNS, _N_BARS, _N_SAMPLES = 8, 16, 2000


class Sampled(NamedTuple):
    """A generator that an agent trained on."""

    task: Task
    generator: Any
    real_fraction: float

    def details(self, usage: dict[str, float]) -> dict[str, Any]:
        """JSON data: the fidelity on the validation rows, and histograms of the features with the highest `usage`."""
        task, rng = self.task, np.random.default_rng(0)
        samples = draw_samples(task, self.generator, _N_SAMPLES, rng)
        shown = sorted(range(len(task.features)), key=lambda index: -usage[task.features[index].name])[:_N_COLUMNS]
        return {
            "generator": model_name(self.generator),
            "real_fraction": self.real_fraction,
            **compare_with_real(task, self.generator, task.val, _EFFORT, 0),
            "columns": [_bars(task.features[i], task.train.values[:, i], samples.values[:, i]) for i in shown],
        }


def about_samples(details: dict[str, Any]) -> str:
    """A sentence on :meth:`Sampled.details`."""
    auc = details["detection_auc"]
    poor = "That is a poor likeness of this table: train with the agent auto or odin-model-free, and compare."
    verdict = poor if auc > POOR_AUC else f"Up to {POOR_AUC:g} there is nothing to do."
    return (
        f"{1 - details['real_fraction']:.0%} of the policy's training rows were samples from {details['generator']!r}. "
        f"Boosted trees tell them from real rows with an AUC of {auc:.2f}, where 0.5 is ideal. {verdict}"
    )


def _bars(feature: Feature, real: np.ndarray, sampled: np.ndarray) -> dict[str, Any]:
    """The share of the values in each of the commonest categories, or in even steps of the encoded number."""
    real, sampled = real[~np.isnan(real)], sampled[~np.isnan(sampled)]
    if feature.categories is not None:
        counts = [np.bincount(one.astype(int), minlength=len(feature.categories)) for one in (real, sampled)]
        places: np.ndarray = np.sort(np.argsort(-counts[0], kind="stable")[:_N_BARS])
        counts = [own[places] for own in counts]
    else:
        low, high = np.quantile(real, [0.01, 0.99]) if len(real) else (0, 0)
        places = np.linspace(low, high, _N_BARS if high > low else 1)
        cuts = (places[1:] + places[:-1]) / 2
        counts = [np.bincount(np.searchsorted(cuts, one), minlength=len(places)) for one in (real, sampled)]
    values = [feature.decode(place) for place in places]
    return {
        "name": feature.name,
        "type": feature.type,
        "labels": [show(float(f"{value:.3g}") if feature.categories is None else value) for value in values],
        "real": (counts[0] / max(len(real), 1)).round(4).tolist(),
        "sampled": (counts[1] / max(len(sampled), 1)).round(4).tolist(),
    }
