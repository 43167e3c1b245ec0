"""The parts of a trained model, which is all that cases, traces and saved folders know of it."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, Self

import numpy as np

from acqenv import Policy, Predictor
from acqenv.checks import check_number, listing
from acqenv.episode.policies import ScoringPolicy
from acqenv.episode.prediction import answer, settled
from acqenv.episode.protocols import ReadsGaps
from acqenv.episode.replay import Replay, replay
from acqenv.episode.rules import Rules
from acqenv.episode.state import State
from acqenv.models.completions import Completions
from acqenv.problem.followed import encoded_answers
from acqenv.problem.prices import MICRO, PriceList
from acqenv.problem.schema import Schema
from acqenv.problem.terms import Terms
from agents.serving.exploring import explored
from agents.serving.guarantee import Guarantee
from agents.serving.intervals import Intervals


@dataclass(eq=False, repr=False)
class TrainedModel:
    """The base of :class:`agents.Acquirer`, which describes the attributes."""

    schema: Schema
    policy: Policy
    predictor: Predictor
    terms: Terms
    details: dict[str, Any] = field(default_factory=dict)
    intervals: Intervals | None = None
    fallback: TrainedModel | None = None  # in a folder of format 2, it takes over at new prices from a fixed set
    guarantee: Guarantee | None = None
    agent: str | None = None  # whose ``restore`` rebuilds the policy; None for a policy of the user's
    trained_prices: PriceList | None = None  # those that the policy learned with, if they have changed since
    generator: Any = None  # it has ``sample_missing``; None where the policy has its own, and in older folders

    def __post_init__(self) -> None:
        budget, total = self.terms.budget, self.schema.prices.total
        self.schema.prices.budget_range(budget)
        if isinstance(budget, tuple | list):
            budget = (min(float(budget[0]), total), min(float(budget[1]), total))
        elif budget is not None:
            budget = None if budget == math.inf else float(budget)
        self.terms = self.terms.but(budget=budget, outages=0.0)  # in use, the outages are real ones
        self.rules = Rules(self.schema, self.terms, trained_prices=self.trained_prices)

    budget, cost_weight = property(attrgetter("terms.budget")), property(attrgetter("terms.cost_weight"))
    missing, allow_stop = property(attrgetter("terms.missing")), property(attrgetter("terms.allow_stop"))
    rounds, wait_price = property(attrgetter("terms.rounds")), property(attrgetter("terms.wait_price"))

    @property
    def highest_budget(self) -> float:
        """The highest budget it was trained with; infinity if it had none."""
        return math.inf if self.budget is None else float(np.max(self.budget))

    @property
    def cost_weight_range(self) -> tuple[float, float] | None:
        """For a policy that was trained for every budget and cost weight: the range of those above 0. Else None."""
        return self.policy.cost_weight_range if isinstance(self.policy, ScoringPolicy) else None

    def _at(self, cost_weight: float) -> Self:
        """The same model, acting on another cost weight. Its cases are then outside any guarantee."""
        if check_number("cost_weight", cost_weight) == self.cost_weight:
            return self
        if self.cost_weight_range is None:
            raise ValueError(
                f"This policy was trained for the cost weight {self.cost_weight:g} alone. "
                "Train it again: a new model of auto or lookahead takes any other afterwards."
            )
        return dataclasses.replace(
            self, terms=self.terms.but(cost_weight=float(cost_weight)), details=dict(self.details)
        )

    def without_guarantee(self) -> Self:
        """The same model, with the same threshold or intervals, but promising nothing. It may then be changed."""
        details = {key: value for key, value in self.details.items() if key not in ("guarantee", "promise")}
        return dataclasses.replace(self, guarantee=None, details=details)

    @property
    def _fixed_terms(self) -> dict[str, Any]:
        """The terms of a guarantee that are the same for all of this model's cases."""
        return {"cost_weight": self.cost_weight, "prices": self.schema.price_checksum, "missing": self.missing}

    def _caveats(self, state: State, lacking: Any = False, otherwise: Any = "") -> np.ndarray:
        """(B,): how each case has left the terms of the guarantee, or nothing if it has not.

        `lacking` (B, n_features) marks values that could not be had although the state does not show it, and
        `otherwise` has what else the caller knows against each case.
        """
        found = np.full(len(state), otherwise, dtype=object)
        if (promised := self.guarantee) is None:
            return found
        names = np.array(self.schema.prices.features)
        gaps = (self.schema.gates.features_in(state.attempted) & ~state.observed | lacking) & ~np.isin(
            names, promised.gaps
        )
        for row in np.flatnonzero(gaps.any(axis=1) & (found == "")).tolist():
            found[row] = (
                f"there is no result for {listing(names[gaps[row]].tolist())}, unlike any case that it was set on"
            )
        if not (is_calibrated := np.isin(state.micro_budget, np.round(np.array(promised.budgets) * MICRO))).all():
            found[~is_calibrated] = f"it was set under a budget of {promised.budgets[-1]:g}"
        for name in (name for name, value in self._fixed_terms.items() if value != getattr(promised, name)):
            found[:] = f"it was set under other terms ({name.replace('_', ' ')})"
        return found

    def _covers(self, state: State, lacking: Any = False, otherwise: Any = "") -> np.ndarray:
        """(B,) bool: whether there is a guarantee, and each case is within its terms. See :meth:`_caveats`."""
        return (self._caveats(state, lacking, otherwise) == "") & (self.guarantee is not None)

    def bounds(self, state: State, predictions: np.ndarray, covered: np.ndarray | None = None) -> np.ndarray | None:
        """(B, 2): each case's interval, if the model gives any. `covered` is by default what :meth:`_covers` says."""
        if self.intervals is None:
            return None
        usual = self._covers(state) if covered is None else covered
        return self.intervals.around(self.schema.target, state, predictions, usual)

    def _doubt_about(self, unavailable: Sequence[Any]) -> str | None:
        """The warning for a model with a guarantee, if some tests are not on offer."""
        if not unavailable or self.guarantee is None:
            return None
        return "The model was calibrated with every test on offer, and its guarantee may not hold without some."

    def _repriced(self, prices: PriceList) -> Self:
        """The model at new prices. Its fallback, if it has one, is now its policy."""
        source, details = self.fallback or self, dict(self.details)
        if self.fallback is not None:
            details |= {"chosen": "lookahead", "summary": ["At new prices lookahead takes over from static."]}
        parts: dict[str, Any] = {name: getattr(source, name) for name in ("policy", "predictor", "terms", "agent")}
        parts["trained_prices"] = self.trained_prices or self.schema.prices
        schema = dataclasses.replace(self.schema, prices=prices)
        return dataclasses.replace(self, schema=schema, details=details, fallback=None, **parts)

    def imagine(self, state: State, rng: Any) -> tuple[np.ndarray, np.ndarray] | None:
        """A draw of each case's whole row and its target, given what it has seen. None if the model cannot."""
        shown = state.values, state.observed
        if isinstance(self.generator, ReadsGaps):
            shown = self.generator.with_gaps(*shown, settled(self.schema, state))
        if self.generator is not None:
            return self.generator.sample_missing(*shown, rng)
        return self.policy.imagined(state, rng) if isinstance(self.policy, ScoringPolicy) else None

    def final(self, state: State, predictions: np.ndarray, raw: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The predictions, and the answers in the user's terms. `raw` has the rows' numbers and indices of categories.

        A followed model is asked about a case that has all its inputs as they were given, since the encoding rounds.
        """
        target, own = self.schema.target, self.predictor
        answers = target.decode(target.objective.decide(predictions))
        if not isinstance(own, Completions):
            return predictions, answers
        if (rows := own.has_all(own.with_gaps(state.values, state.observed, settled(self.schema, state))[1])).any():
            exact, predictions = own.followed.answers(np.where(state.observed, raw, np.nan)[rows]), predictions.copy()
            predictions[rows] = own.certain(encoded := encoded_answers(target, exact))
            answers[rows] = target.decode(encoded) if target.n_classes else exact
        return predictions, answers

    def _explored(
        self, result: Replay, values: np.ndarray, turns: np.ndarray, unavailable: Sequence[int] = ()
    ) -> tuple[State, np.ndarray, np.ndarray]:
        """The state and the predictions after any further tests, and which cases got some."""
        state, predictions = explored(result.state, self.rules, values, turns, unavailable), result.predictions.copy()
        if (further := state.n_attempted > result.state.n_attempted).any():
            predictions[further] = answer(self.predictor, self.schema, state[further])
        return state, predictions, further

    def replay(self, values: np.ndarray, budget: float | None = None, *, unavailable: Sequence[int] = ()) -> Replay:
        """Play one episode per encoded row, under `budget` or else the highest it was trained with.

        `unavailable` has the numbers of tests that are not on offer.
        """
        cap = self.schema.prices.budget_range(self.highest_budget if budget is None else budget).start
        budgets, rng = np.full(len(values), cap), np.random.default_rng(0)
        return replay(self.policy, self.rules, self.predictor, values, budgets, rng, unavailable)
