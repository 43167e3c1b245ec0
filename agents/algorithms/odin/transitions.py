"""Settle on the validation rows which generator ODIN trains on, and with what share of real rows.

Training PPO on every generator would take too long, so two cheaper trials stand in for it. Both are scored on the real
validation rows, under masks like a policy's.
"""

from __future__ import annotations

import dataclasses
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from acqenv.envs.sources import REAL_FRACTION, RowSource
from acqenv.episode.prediction import checked_predict
from acqenv.models.choice import Models, model_name
from acqenv.models.registry import fit_family
from acqenv.models.selection import merits_by_row
from acqenv.models.threads import side_by_side
from agents.algorithms.odin.settings import OdinSettings
from agents.training.run import Run
from generative import Rows
from generative.fitting.checkpoints import first_as_good
from generative.settings import NetworkSettings

_MORE_REAL = 0.6  # the share of real rows that is tried when the usual one does harm
_STANDARD_ERRORS = 1.0  # by which a less preferred choice has to be better, paired over the rows
_STUDENT = NetworkSettings(n_bins=12, width=64, max_steps=500)
_STEPS_PER_STUDENT_STEP = 1000  # a short run of PPO gets a short trial
_MOST_ROWS, _MOST_CELLS = 15_000, 2**21
_TRIAL_ROWS = 6000


class Transitions(NamedTuple):
    """Where ODIN's episodes come from."""

    generator: Any
    real_fraction: float


def choose_transitions(run: Run, models: Models, settings: OdinSettings) -> Transitions:
    """What the user gave is kept. Where the generator is not open to choice, neither is the share of real rows."""
    share = settings.real_fraction
    if run.generator is not None or run.predictor == "pvae" or not settings.tries_mixture:
        return Transitions(models.generator(), REAL_FRACTION if share is None else share)
    trial = _Trial(run, models, settings)
    generator = trial.best_generator()
    return Transitions(generator, trial.best_real_fraction(generator) if share is None else share)


class _Trial:
    def __init__(self, run: Run, models: Models, settings: OdinSettings) -> None:
        self._run, self._models, self._settings = run, models, settings
        self._predictor, self._most = models.quick_predictor(), max(_MOST_CELLS // len(run.task.features), 1)
        rng = np.random.default_rng(run.policy_seed)
        self._held_out = models.candidates.masks.draw(run.task.val, min(_TRIAL_ROWS, self._most), rng)

    def best_generator(self) -> Any:
        """The Partial VAE, unless the Gaussian mixture knows better what a few features say about the target.

        Where the mixture already predicts as well as the env's predictor, the Partial VAE is not trained at all.
        """
        generator = self._models.named("mixture")
        merits = self._merits(generator)
        if merits.mean() < self._merits(self._predictor).mean():
            vae = self._models.generator()
            if not first_as_good([self._merits(self._models.named("pvae")), merits], _STANDARD_ERRORS):
                generator = vae
        self._run.summary.append(f"The validation rows chose the generator {model_name(generator)!r}.")
        return generator

    def best_real_fraction(self, generator: Any) -> float:
        """The lowest share of real rows at which a small network learns as well as at any."""
        shares, student = [REAL_FRACTION, 1.0], partial(self._student_merits, generator)
        merits = side_by_side(partial(student, share) for share in shares)
        if first_as_good(merits, _STANDARD_ERRORS):
            shares.insert(1, _MORE_REAL)
            merits.insert(1, student(_MORE_REAL))
        best = shares[first_as_good(merits, _STANDARD_ERRORS)]
        losses = ", ".join(f"{-own.mean():.3f} with {1 - share:.0%}" for share, own in zip(shares, merits, strict=True))
        self._run.summary.append(
            f"The validation rows chose {1 - best:.0%} samples: a trial network's loss was {losses}."
        )
        return best

    def _student_merits(self, generator: Any, real_fraction: float) -> np.ndarray:
        run, settings, task = self._run, self._settings, self._run.task
        steps = int(np.clip(settings.total_timesteps // _STEPS_PER_STUDENT_STEP, 1, _STUDENT.max_steps))
        models = Models(task, self._predictor, generator)
        source = RowSource(task, models, "train", "pvae", real_fraction, settings.labels)
        rows = Rows(*source.draw(min(_MOST_ROWS, self._most, 256 * steps), np.random.default_rng(run.policy_seed))[:2])
        how: dict[str, Any] = {
            "seed": run.policy_seed,
            "device": run.device,
            "masks": lambda: self._models.candidates.masks,
        }
        sized = dataclasses.replace(_STUDENT, max_steps=steps)
        return self._merits(fit_family("network", dataclasses.replace(task, train=rows), sized, **how))

    def _merits(self, predictor: Any) -> np.ndarray:
        """The mean merit on each validation row."""
        task, (values, observed, targets) = self._run.task, self._held_out
        predictions = checked_predict(predictor, task.target, np.where(observed, values, 0), observed)
        return merits_by_row(task, predictions, targets)
