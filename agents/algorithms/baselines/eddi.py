"""EDDI (Ma et al. 2019): buy the test that a Partial VAE expects to tell most about the target, per price.

Nothing is trained beyond the Partial VAE and the predictor; the work is done at each step. The policy stops when the
best information per price falls below a threshold, which is chosen on the validation rows.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from acqenv import Predictor
from acqenv.checks import check_choice
from acqenv.episode.policies import ScoringPolicy
from acqenv.episode.prediction import predict_adding
from acqenv.episode.rules import Rules
from acqenv.episode.state import State
from acqenv.models.fitting import VAEGenerator
from acqenv.models.registry import restore
from acqenv.problem.schema import Schema
from agents.training.run import Run
from agents.training.settings import PredictorChoice, ShortlistSettings
from agents.training.shortlist import ShortlistingAgent
from generative import PartialVAE, VAESettings
from generative.data.rows import slices
from generative.fitting.weights import Arrays, Saved

_CHUNK_CELLS = 2**18


@dataclass(frozen=True, kw_only=True)
class EddiSettings(PredictorChoice, ShortlistSettings):
    """Settings of ``eddi``."""

    criterion: str = "latent"  # the paper's formula, or "output": the expected change in the predictor's output
    n_samples: int = 50  # draws of the unseen values behind each expectation
    n_val_rows: int = 500  # validation rows that settle the threshold
    vae: VAESettings = field(default_factory=VAESettings)
    positive = ("n_samples", "n_val_rows")

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("criterion", self.criterion, ("latent", "output"))


class EddiPolicy(ScoringPolicy):
    """Scores tests by expected information per price. Its draws are fixed, so it is deterministic."""

    heeds_prices = True

    def __init__(
        self, schema: Schema, vae: PartialVAE, predictor: Predictor, criterion: str, n_samples: int, threshold: float
    ) -> None:
        super().__init__(schema)
        self.vae, self._predictor = vae, predictor
        self.criterion, self.n_samples, self.threshold = criterion, n_samples, threshold

    def scores(self, state: State, rules: Rules) -> np.ndarray:
        """Information per price, against the threshold."""
        _, firsts, index = np.unique(np.hstack([state.values, state.observed]), True, True, axis=0)
        values, observed = state.values[firsts], state.observed[firsts]
        measure = self._latent if self.criterion == "latent" else self._output
        chunks = slices(len(values), _CHUNK_CELLS // (self.n_samples * values.shape[1]))
        gains = [measure(values[chunk], observed[chunk]) for chunk in chunks]
        return self.per_price(np.concatenate(gains)[index.ravel()], rules.asking_prices(state), self.threshold)

    def _latent(self, values: np.ndarray, observed: np.ndarray) -> np.ndarray:
        return self.vae.information(values, observed, self.schema.prices.reveals, self.n_samples)

    def _output(self, values: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """How far the predictions after a test lie from their mean: by KL divergence, or by absolute difference."""
        rows, target = self.vae.completions(values, observed, self.n_samples)[0], self.schema.target
        seen = np.repeat(observed, self.n_samples, axis=0)
        after = predict_adding(self._predictor, target, rows, seen, self.schema.prices.reveals)
        after = after.reshape(len(values), self.n_samples, *after.shape[1:])
        mean = after.mean(axis=1, keepdims=True)
        if not target.n_classes:
            return np.abs(after - mean).mean(axis=1)
        return (after * np.log((after + 1e-9) / (mean + 1e-9))).sum(axis=3).mean(axis=1)

    def state(self) -> Saved:
        """JSON data and arrays for :meth:`restore`."""
        config, weights = self.vae.state()
        own = {name: getattr(self, name) for name in ("criterion", "n_samples", "threshold")}
        return {**own, "vae": config}, weights

    @classmethod
    def restore(cls, config: dict[str, Any], arrays: Arrays, schema: Schema, predictor: Predictor) -> Self:
        """Undo :meth:`state`."""
        return cls(schema, predictor=predictor, **{**config, "vae": restore(config["vae"], arrays)})


class Eddi(ShortlistingAgent[EddiSettings]):
    """Greedy by the information that a Partial VAE expects from each test (EDDI)."""

    settings_class = EddiSettings
    restore = EddiPolicy.restore
    takes = ("generator", "outages")

    def fit(self, run: Run) -> tuple[EddiPolicy, Predictor]:
        """Train, and return the policy with its predictor."""
        settings = self.settings
        models = run.models(settings, vae="gaussian-pvae")
        if not isinstance(generator := models.generator(), VAEGenerator):
            raise ValueError(f"eddi needs a Partial VAE as its generator; got {generator!r}.")
        predictor = models.predictor()
        policy = EddiPolicy(run.task.schema, generator.vae, predictor, settings.criterion, settings.n_samples, 0.0)
        with run.monitor.stage("threshold", 1) as log:
            score, val_return = run.holdout(most_rows=settings.n_val_rows).best_stop_score(policy, predictor)
            log(1, val_return=val_return)
        policy.threshold = float(np.sinh(score)) / policy.rate_unit
        return policy, predictor
