"""Which cells of a row a model gets to see."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from generative.columns import Columns
from generative.data.interactions import screen
from generative.data.rows import Rows, distinct

_FEW = 16  # most masks show up to about this many tests
_MANY_SHARE = 0.15  # and this share shows up to all
_INTERACTION_SHARE = 0.25
_EVEN_SHARE = 0.3  # of the tests shown, which are drawn without regard to what they tell


def random_masks(present: Any, uniform: Callable[[tuple[int, ...]], Any], missing_rate: Any = None) -> Any:
    """Hide each `present` cell at its row's missing rate, (B, 1), which by default is drawn from U(0, 1).

    `uniform` draws an array of a given shape, as ``rng.random`` and ``torch.rand`` do.
    """
    draws = uniform(tuple(present.shape))
    return present & (draws >= (uniform((len(present), 1)) if missing_rate is None else missing_rate))


def as_mask(observed: np.ndarray) -> np.ndarray:
    """Bits as booleans. A share in between is refused, since it would count as a whole value."""
    if (observed := np.asarray(observed)).dtype != bool and not np.isin(observed, (0, 1)).all():
        raise ValueError("`observed` must hold only 0 and 1. For a soft mask, use acqenv.torch_predictor(task).")
    return observed.astype(bool, copy=False)


def patterns(observed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The different masks among `observed` (B, n_features), and which of them each row has."""
    firsts, which = distinct(np.packbits(observed, axis=1))
    return observed[firsts], which


class Shown(NamedTuple):
    """Rows of which only some cells may be seen."""

    values: np.ndarray  # (B, n_features)
    observed: np.ndarray  # (B, n_features) bool
    targets: np.ndarray  # (B,)

    @classmethod
    def joined(cls, parts: Iterable[Shown]) -> Shown:
        """The rows of all `parts`."""
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True, eq=False)
class Masks:
    """Masks like those that a policy meets: mostly a few tests, the telling ones more often, and at times many."""

    tests: np.ndarray  # (n_features,): the test that reveals each feature, or -1 if it is always shown
    relevance: np.ndarray  # (n_features,): what each feature tells by itself
    interactions: (
        np.ndarray
    )  # (n_interactions, n_features) bool: features that tell more together, so are often shown together

    @classmethod
    def of(cls, train: Rows, columns: Columns, n_classes: int, tests: np.ndarray | None = None) -> Self:
        """Measured on the training rows. By default each feature is a test of its own."""
        alone, interactions = screen(train, columns, n_classes)
        return cls(np.arange(len(columns)) if tests is None else tests, alone, interactions)

    def tobytes(self) -> bytes:
        """All that its draws depend on."""
        return b"".join(part.tobytes() for part in (self.tests, self.relevance, self.interactions))

    def draw(self, rows: Rows, n: int, rng: np.random.Generator) -> Shown:
        """`n` of the rows, each under a mask of its own. All are used before any is used twice."""
        index = rows.cycle(n, rng)
        values = rows.values[index]
        return Shown(values, self.over(values, rng), rows.targets[index])

    def over(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A mask for each of the rows."""
        if self.tests.max() < 0:
            return ~np.isnan(values)
        n, n_tests = len(values), len(self._chances)
        most = np.where(rng.random(n) < _MANY_SHARE, 8 * n_tests, 2 * min(n_tests, _FEW))
        in_interaction = rng.random(n) < (_INTERACTION_SHARE if len(self.interactions) else 0)
        tries = np.where(in_interaction, 0.1, 0.8) * np.where(in_interaction, most**0.5 * 10, most) ** rng.random(n)
        missed = np.exp(-tries[:, None].astype(np.float32) * self._chances)
        bought = np.ones((n, n_tests + 1), dtype=bool)
        bought[:, :-1] = rng.random((n, n_tests), dtype=np.float32) >= missed
        if in_interaction.any():
            bought[in_interaction] |= self._interaction_tests[
                rng.integers(len(self.interactions), size=in_interaction.sum())
            ]
        return bought[:, self.tests] & ~np.isnan(values)

    @cached_property
    def test_relevance(self) -> np.ndarray:
        """(n_tests,): the sum of the relevance of each test's features."""
        return np.bincount(self.tests + 1, self.relevance)[1:]

    @cached_property
    def _chances(self) -> np.ndarray:
        telling = np.sqrt(self.test_relevance) + 1e-9
        return (_EVEN_SHARE / len(telling) + (1 - _EVEN_SHARE) * telling / telling.sum()).astype(np.float32)

    @cached_property
    def _interaction_tests(self) -> np.ndarray:
        tests, (interaction, feature) = (
            np.zeros((len(self.interactions), len(self._chances) + 1), bool),
            np.nonzero(self.interactions),
        )
        tests[interaction, self.tests[feature]] = True
        return tests
