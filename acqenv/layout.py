"""The flat observation: the one place that knows its offsets.

An observation space carries its layout, so a user's ``PPO.save`` refers to this module by its path. It cannot move.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from gymnasium import spaces

from generative.columns import VALUE_BOUND, Columns

Array = TypeVar("Array")


class Parts(NamedTuple, Generic[Array]):
    """Views into an observation, or into a batch of them along the last axis."""

    values: Array  # the numbers, then a one-hot block per categorical feature; 0 where unseen
    observed: Array  # one bit per feature
    attempted: Array  # one bit per test
    fees_paid: Array  # one bit per shared fee
    legal: Array  # one bit per action, STOP last
    budget_left: Array  # one number: a share of the total price


@dataclass(frozen=True)
class Layout:
    """Builds and splits observations. Get a task's from ``task.layout``, or an env's from :meth:`of`.

    Attributes
    ----------
    columns : Columns
    n_tests, n_fee_groups : int
    n_answers : int
        The actions after the tests: STOP, or with ``answers=True`` one per class. One bit says if they are legal.

    Examples
    --------
    >>> import acqenv
    >>> env = acqenv.AcquisitionEnv("Cube")
    >>> observation, _ = env.reset(seed=0)
    >>> int(Layout.of(env.observation_space).split(observation).legal.sum())
    21
    """

    columns: Columns
    n_tests: int
    n_fee_groups: int
    n_answers: int = 1

    @classmethod
    def of(cls, space: spaces.Space) -> Layout:
        """The layout that an env's observation space carries."""
        layout = getattr(space, "layout", None)
        if not isinstance(layout, Layout):
            raise ValueError(
                f"The observation space ({type(space).__name__} of shape {space.shape}) is not that of an "
                "acqenv environment. Remove wrappers that change observations."
            )
        return layout

    @cached_property
    def _slices(self) -> tuple[slice, ...]:
        sizes = (self.columns.width, len(self.columns), self.n_tests, self.n_fee_groups, self.n_tests + 1, 1)
        return tuple(slice(*ends) for ends in pairwise(accumulate(sizes, initial=0)))

    @property
    def size(self) -> int:
        """The length of an observation."""
        return self._slices[-1].stop

    @property
    def size_with_rounds(self) -> int:
        """The same where there are rounds, which add what :meth:`rounds` gives."""
        return self.size + self.n_tests + 1

    def space(self, appended: int = 0) -> spaces.Box:
        """A new observation space that carries this layout, with `appended` more numbers in [0, 1] at its end."""
        low, high = np.zeros(self.size + appended, np.float32), np.ones(self.size + appended, np.float32)
        numbers = slice(len(self.columns.numeric))
        low[numbers], high[numbers] = -VALUE_BOUND, VALUE_BOUND
        space = spaces.Box(low, high, dtype=np.float32)
        space.layout = self  # type: ignore[attr-defined]
        return space

    def build(
        self,
        values: np.ndarray,
        observed: np.ndarray,
        attempted: np.ndarray,
        fees_paid: np.ndarray,
        legal: np.ndarray,
        budget_left: np.ndarray,
    ) -> np.ndarray:
        """A fresh batch of observations. `values` is (B, n_features), 0 where unseen, and `budget_left` is (B,)."""
        wide = self.columns.widen(values, observed) if len(self.columns.categorical) else values
        parts = (wide, observed, attempted, fees_paid, legal, budget_left[:, None])
        return np.concatenate(parts, axis=1, dtype=np.float32)

    def split(self, observation: Any) -> Parts[Any]:
        """Split a NumPy array or torch tensor of shape (..., size) into its parts."""
        if observation.shape[-1] not in (self.size, self.size_with_rounds):
            raise ValueError(f"An observation of this task has {self.size} numbers, got {observation.shape[-1]}.")
        return Parts(*(observation[..., part] for part in self._slices))

    def rounds(self, observation: Any) -> tuple[Any, Any]:
        """Where there are rounds: a bit for each open order, and the share of the rounds that is left."""
        return observation[..., self.size : self.size + self.n_tests], observation[..., self.size + self.n_tests]

    def mask(self, legal: Any) -> Any:
        """The action mask, from the legal bits. It is those, unless the last stands for several answers."""
        return legal if self.n_answers == 1 else legal[..., [*range(self.n_tests), *[-1] * self.n_answers]]

    def features(self, observations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The `values` and `observed` that a predictor takes, from a batch of observations."""
        parts = self.split(observations)
        return self.columns.narrow(parts.values), parts.observed > 0
