"""What is known in a batch of episodes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from acqenv.problem.prices import MICRO


def read_only(*arrays: Any) -> None:
    """Freeze arrays."""
    for array in arrays:
        array.setflags(False)  # by keyword it takes three times as long


@dataclass(frozen=True, eq=False, init=False)
class State:
    """What is known about a batch of episodes. It holds no hidden value and no target, and is read-only."""

    values: np.ndarray  # (B, n_features) float32, 0 where unseen
    observed: np.ndarray  # (B, n_features) bool
    position: np.ndarray  # (B, n_tests) int32: 1 for the first test tried, 2 for the second, 0 if not tried
    fees_paid: np.ndarray  # (B, n_fee_groups) bool
    legal: np.ndarray  # (B, n_tests + 1) bool, STOP last
    micro_spent: np.ndarray  # (B,) int64
    micro_budget: np.ndarray  # (B,) int64
    n_attempted: np.ndarray  # (B,) int32: tests tried
    n_purchases: np.ndarray  # (B,) int32: tests paid for
    done: np.ndarray  # (B,) bool
    # Only rounds, requirements and overlaps need these two. Without them they have no columns.
    offered: np.ndarray  # (B, n_tests) bool: neither tried nor unavailable, so legal now or perhaps later
    settled: np.ndarray  # (B, n_features) bool: known, in hand or paid for, with or without a result
    answer: np.ndarray  # (B,) int64, only where answers are actions: the class, or -1
    # Only terms with rounds give these. An order is billed at once, and its result is hidden until it is sent.
    ordered: np.ndarray  # (B, n_tests) bool: the open orders
    fees_final: np.ndarray  # (B, n_fee_groups) bool: those paid for tests that are no longer open
    n_rounds: Any = 0  # (B,) int32: rounds sent
    waited: Any = 0.0  # (B,): their lengths, summed

    def __init__(self, **arrays: np.ndarray) -> None:
        read_only(*arrays.values())
        self.__dict__.update(arrays)  # a frozen dataclass's own __init__ would take a tenth of a single env's step

    def __len__(self) -> int:
        return len(self.done)

    @property
    def attempted(self) -> np.ndarray:
        """(B, n_tests) bool: the tests that were tried, with or without a result."""
        return self.position > 0

    @property
    def spent(self) -> np.ndarray:
        """(B,): the bill so far, in the user's units."""
        return self.micro_spent / MICRO

    @property
    def budget(self) -> np.ndarray:
        """(B,): the cap on the bill, in the user's units. With no budget it is the total price."""
        return self.micro_budget / MICRO

    @property
    def micro_left(self) -> np.ndarray:
        """(B,): what is left of the budget."""
        return self.micro_budget - self.micro_spent

    def but(self, **arrays: np.ndarray) -> State:
        """The same state, but for these arrays."""
        return State(**vars(self) | arrays)

    def order(self, row: int) -> list[int]:
        """The tests that one episode has tried, first to last."""
        tried = np.flatnonzero(self.position[row])
        return tried[np.argsort(self.position[row, tried])].tolist()

    def __getitem__(self, index: Any) -> State:
        rows = np.arange(len(self))[index]  # take is several times faster than a mask
        return State(**{name: array.take(rows, axis=0) for name, array in vars(self).items()})

    @classmethod
    def joined(cls, states: Sequence[State]) -> State:
        """The episodes of all `states`."""
        return cls(**{name: np.concatenate([getattr(one, name) for one in states]) for name in vars(states[0])})

    def with_rows(self, index: np.ndarray, other: State) -> State:
        """A copy in which the episodes at `index` are those of `other`."""
        arrays = {name: array.copy() for name, array in vars(self).items()}
        for name, array in arrays.items():
            array[index] = getattr(other, name)
        return State(**arrays)
