"""A policy that was trained on a shortlist of a wide table's tests."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from acqenv import Predictor
from acqenv.episode.policies import ScoringPolicy
from acqenv.episode.rules import Rules
from acqenv.episode.state import State
from acqenv.problem.schema import Schema
from generative.fitting.weights import Arrays, Saved
from generative.subset import Subset

_LAST = -1e6  # the score of the other tests, which are bought only where stopping is not allowed


@dataclass(frozen=True, eq=False)
class _OfWholeRows:
    """Lets a predictor of whole rows read the shortlist's features, which `places` (n_kept, n_features) marks."""

    predictor: Predictor
    places: np.ndarray

    def predict(self, values: np.ndarray, observed: np.ndarray) -> np.ndarray:
        return self.predictor.predict(np.where(observed, values, 0) @ self.places, observed @ self.places > 0)


class Narrowed(ScoringPolicy):
    """Shows `policy` the state and the rules that it would meet if only `tests` were on offer."""

    def __init__(self, schema: Schema, tests: Sequence[int], policy: Any) -> None:
        super().__init__(schema)
        self.tests, self.policy, self.heeds_prices = list(tests), policy, policy.heeds_prices
        self.plans_rounds, self.holds_rows = policy.plans_rounds, policy.holds_rows
        self.cost_weight, self.cost_weight_range = policy.cost_weight, policy.cost_weight_range
        self._own, self._features = schema.narrowed(tests)
        self._fees = [schema.prices.fee_groups.index(group) for group in self._own.prices.fee_groups]
        self._actions = np.array([*tests, len(schema.prices.tests)])

    @property
    def work(self) -> int:
        """That of the policy within."""
        return self.policy.work

    def scores(self, state: State, rules: Rules) -> np.ndarray:
        """Those of the policy within."""
        own = Rules(self._own, rules.terms)
        if rules.trained_prices is not None:
            own = Rules(rules.schema.narrowed(self.tests)[0], rules.terms, trained_prices=self._own.prices)
        narrow = self._narrow(state)
        unspent = own.schema.prices.micro_unspent(narrow.position, narrow.fees_paid)
        narrow = narrow.but(micro_budget=np.minimum(state.micro_budget, state.micro_spent + unspent))
        if rules.rounds:
            by_test = {name: getattr(state, name)[:, self.tests] for name in ("ordered", "offered")}
            narrow = narrow.but(**by_test, fees_final=state.fees_final[:, self._fees])
        scores = np.full(state.legal.shape, _LAST)
        scores[:, self._actions] = self.policy.scores(narrow, own)
        return scores

    def imagined(self, state: State, rng: Any) -> tuple[np.ndarray, np.ndarray] | None:
        """The other tests give no result."""
        if (own := self.policy.imagined(self._narrow(state), rng)) is None:
            return None
        (rows := np.full(state.values.shape, np.nan, np.float32))[:, self._features] = own[0]
        return rows, own[1]

    def _narrow(self, state: State) -> State:
        return state.but(
            values=state.values[:, self._features],
            observed=state.observed[:, self._features],
            position=state.position[:, self.tests],
            fees_paid=state.fees_paid[:, self._fees],
            legal=state.legal[:, self._actions],
            n_attempted=np.count_nonzero(state.position[:, self.tests], axis=1),
        )

    def state(self) -> Saved:
        """JSON data and arrays for :meth:`restore`."""
        config, arrays = self.policy.state()
        return {"shortlist": self.tests, "within": config}, arrays

    @classmethod
    def restore(
        cls, within: Callable[..., Any], config: dict[str, Any], arrays: Arrays, schema: Schema, predictor: Predictor
    ) -> Any:
        """Undo :meth:`state`, or that of a policy with no shortlist. `within` is its agent's own ``restore``."""
        if (tests := config.get("shortlist")) is None:
            return within(config, arrays, schema, predictor)
        narrow, kept = schema.narrowed(tests)
        if isinstance(predictor, Subset):
            predictor = predictor.model
        else:
            predictor = _OfWholeRows(predictor, np.float32(kept[:, None] == np.arange(len(schema.columns))))  # type: ignore[arg-type]
        return cls(schema, tests, within(config["within"], arrays, narrow, predictor))
