"""What a reward sees: one frozen step of a batch, with predictions made only when asked for."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from acqenv.episode.prediction import checked_predict
from acqenv.episode.protocols import Predictor
from acqenv.episode.rules import Rules
from acqenv.episode.state import State, read_only
from acqenv.problem.encoding import Target
from acqenv.problem.objective import Objective
from acqenv.problem.prices import MICRO
from acqenv.problem.schema import Schema
from generative.protocols import Incremental

_MICRO = np.array([float(MICRO)])  # dividing by an array is faster than by a Python number
_RUNNING_FROM = 200  # rows; for fewer, keeping their codes costs more than it saves


class Belief:
    """A state with the predictions for it. Each episode's is computed once, when first needed."""

    def __init__(self, state: State, target: Target, predictor: Predictor) -> None:
        self.state = state
        self.predictor = predictor
        self._running: list[Any] = []  # made at the first prediction, and shared with later beliefs
        self._target = target
        self._predictions = np.zeros((len(state), target.n_classes) if target.n_classes else len(state), np.float32)
        self._ready = np.zeros(len(state), dtype=bool)

    def predictions(self, where: np.ndarray | None = None) -> np.ndarray:
        """A fresh array of predictions: for all episodes, or for those where the boolean mask is set."""
        needed = ~self._ready if where is None else where & ~self._ready
        if len(rows := needed.nonzero()[0]):
            seen = self.state.values.take(rows, axis=0), self.state.observed.take(rows, axis=0)
            if len(rows) >= _RUNNING_FROM and isinstance(model := self.predictor, Incremental):
                if not self._running:
                    self._running.append(model.running(len(self.state)))
                self._predictions[rows] = self._running[0].predict(rows, *seen)
            else:
                self._predictions[rows] = checked_predict(self.predictor, self._target, *seen)
            self._ready |= needed
        return self._predictions.copy() if where is None else self._predictions[where]

    def moved_to(self, state: State, changed: np.ndarray) -> Belief:
        """The belief in a later state, which keeps the predictions of the episodes that have not `changed`."""
        later = Belief.__new__(Belief)
        later.state, later.predictor, later._target, later._running = state, self.predictor, self._target, self._running
        later._predictions, later._ready = self._predictions.copy(), self._ready.copy()
        later._ready[changed] = False
        return later


@dataclass(frozen=True, eq=False, init=False)
class Step:
    """One step of a batch of episodes. It is a snapshot: resets and later steps leave it as it is.

    Attributes
    ----------
    action : ndarray of shape (B,)
        The action carried out, after the rule for illegal ones.
    illegal : ndarray of shape (B,)
        Whether the action that was asked for was illegal.
    target : ndarray of shape (B,)
        The encoded target.
    done : ndarray of shape (B,)
        Whether this step ended the episode.
    cost_weight : float
    schema : Schema
        The task's encoding and prices. ``schema.target.merit(predictions, target)`` is the terminal merit.

    Examples
    --------
    >>> import acqenv
    >>> env = acqenv.AcquisitionEnv("Cube")
    >>> _ = env.reset(seed=0), env.step(3)
    >>> env.last_step.action, env.last_step.price
    (array([3]), array([1.]))
    """

    action: np.ndarray
    illegal: np.ndarray
    target: np.ndarray
    cost_weight: float
    schema: Schema = field(repr=False)
    _rules: Rules = field(repr=False)
    _start: Belief = field(repr=False)
    _before: Belief = field(repr=False)
    _after: Belief = field(repr=False)
    done: np.ndarray

    def __init__(self, **fields: Any) -> None:
        self.__dict__.update(fields, done=fields["_after"].state.done > fields["_before"].state.done)
        read_only(self.action, self.illegal, self.target, self.done)

    @property
    def start(self) -> State:
        """The state in which each episode began."""
        return self._start.state

    @property
    def before(self) -> State:
        """The state before the action."""
        return self._before.state

    @property
    def after(self) -> State:
        """The state after the action."""
        return self._after.state

    @property
    def price(self) -> np.ndarray:
        """(B,): what this step cost, with any fee and the price of any waiting, in the user's units."""
        if self._rules.rounds:
            return self._rules.outlay(self.after) - self._rules.outlay(self.before)
        return (self._after.state.micro_spent - self._before.state.micro_spent) / _MICRO

    @property
    def objective(self) -> Objective:
        """How predictions are scored, at each episode's own stakes."""
        return self.schema.objective(self.after.values)

    @property
    def purchased(self) -> np.ndarray:
        """(B,) bool: whether a test was paid for."""
        return self.after.n_purchases > self.before.n_purchases

    @property
    def n_purchases(self) -> np.ndarray:
        """(B,): purchases before this step."""
        return self.before.n_purchases

    @property
    def predictor(self) -> Predictor:
        """The env's predictor."""
        return self._after.predictor

    @property
    def predictions(self) -> np.ndarray:
        """Probabilities (B, C) or scaled means (B,) after the action."""
        return self._after.predictions()

    @property
    def predictions_before(self) -> np.ndarray:
        """The same before the action."""
        return self._before.predictions()

    @property
    def predictions_start(self) -> np.ndarray:
        """The same at the start of the episode."""
        return self._start.predictions()

    @property
    def final_predictions(self) -> np.ndarray:
        """``predictions[done]``, without the cost of predicting for the other episodes."""
        return self._after.predictions(self.done)
