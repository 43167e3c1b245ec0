"""The policies of the published methods that rank tests by a network and buy the first: DIME, GDFS and SEFA."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from acqenv import Predictor
from acqenv.episode.policies import ScoringPolicy
from acqenv.episode.rules import Rules
from acqenv.episode.state import State
from acqenv.models.registry import restore
from acqenv.problem.schema import Schema
from agents.policies.gain import GainPolicy
from generative.fitting.forward import Layers
from generative.fitting.weights import Arrays, Saved, nested, part_of

_CERTAIN = 1e4  # a score that no network's reaches


def selector_inputs(schema: Schema, state: State) -> np.ndarray:
    """The values that were seen, their mask, and the tests that were tried."""
    wide = schema.columns.widen(state.values, state.observed)
    return np.concatenate([wide, state.observed, state.attempted], axis=1, dtype=np.float32)


@dataclass(eq=False)
class SelectorPolicy(ScoringPolicy):
    """`model` is the predictor that it was trained with. A subclass gives :meth:`scores`."""

    schema: Schema
    model: Any
    weights: Arrays
    stop: float  # a threshold or a number of tests

    def outputs(self, state: State) -> np.ndarray:
        """(B, n_tests): those of the selector network."""
        return Layers(self.weights, "layers")(selector_inputs(self.schema, state))

    def until_stop(self, state: State, scores: np.ndarray) -> np.ndarray:
        """The tests' scores, and STOP once as many have been tried as `stop` says."""
        return np.column_stack([scores, np.where(state.n_attempted >= self.stop, _CERTAIN, -_CERTAIN)])

    def state(self) -> Saved:
        """JSON data and arrays for :meth:`restore`."""
        config, arrays = self.model.state()
        return {"model": config, "stop": self.stop}, self.weights | nested("model", arrays)

    @classmethod
    def restore(cls, config: dict[str, Any], arrays: Arrays, schema: Schema, predictor: Predictor) -> ScoringPolicy:
        """Undo :meth:`state`. In formats 1 and 2, DIME has a gain network."""
        if "design" in config:
            return GainPolicy.restore(config, arrays, schema, predictor)
        own = {key: array for key, array in arrays.items() if "/" not in key}
        return cls(schema, restore(config["model"], part_of("model", arrays)), own, config["stop"])

    def stopping_at(self, stop: float) -> Self:
        """The same policy, with another `stop`."""
        return dataclasses.replace(self, stop=stop)


class DimePolicy(SelectorPolicy):
    """Buys the most information per price, until that is below a threshold."""

    heeds_prices = True

    def information(self, state: State) -> np.ndarray:
        """(B, n_tests): a share of the predictor's entropy. For a number it is in standard deviations."""
        shares = (1 + np.tanh(self.outputs(state).astype(np.float64) / 2)) / 2 + 1e-12
        if not self.schema.target.n_classes:
            return shares
        chances = self.model.predict(state.values, state.observed).astype(np.float64)
        return shares * (1e-9 - (chances * np.log(chances + 1e-30)).sum(axis=1, keepdims=True))

    def scores(self, state: State, rules: Rules) -> np.ndarray:
        """Information per price, against the threshold."""
        return self.per_price(self.information(state), rules.asking_prices(state), self.stop)


class GdfsPolicy(SelectorPolicy):
    """Buys the test with the highest logit, a fixed number of times."""

    def scores(self, state: State, rules: Rules) -> np.ndarray:
        """The logits."""
        return self.until_stop(state, self.outputs(state))


class SefaPolicy(SelectorPolicy):
    """Buys the test whose latents move the class probabilities most, for its price, a fixed number of times."""

    heeds_prices = True

    @property
    def work(self) -> int:
        """About how many multiplications a step takes."""
        return 8 * self.model.work

    def scores(self, state: State, rules: Rules) -> np.ndarray:
        """The log of each test's share per price."""
        _, firsts, which = np.unique(np.hstack([state.values, state.observed]), True, True, axis=0)
        shares = self.model.shares(state.values[firsts], state.observed[firsts])[which.ravel()] * ~state.observed
        return self.until_stop(
            state, self.per_price(shares @ self.schema.prices.reveals.T, rules.asking_prices(state), 0)[:, :-1]
        )
