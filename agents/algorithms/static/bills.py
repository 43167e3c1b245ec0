"""What a fixed set of tests costs and shows, where skip logic spares some rows some of them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from acqenv import Task
from acqenv.problem.prices import MICRO
from acqenv.problem.schema import Schema
from acqenv.problem.terms import Terms
from generative import Rows


def obtainable(task: Task, rows: Rows) -> Rows:
    """The rows without the values that no policy could get."""
    if not ((gates := task.schema.gates).gates or task.schema.unjudged):
        return rows
    return rows.with_values(np.where(gates.features_in(gates.on_offer(rows.values)), rows.values, np.nan))


class Bills:
    """The bills of a set of tests on `rows`, in micro-units. Each row pays for the tests that apply to it."""

    def __init__(self, schema: Schema, rows: np.ndarray, terms: Terms) -> None:
        applying = schema.gates.on_offer(rows if schema.gates.gates or schema.unjudged else rows[:1])
        self._kinds, counts = np.unique(applying, axis=0, return_counts=True)
        self._prices, self._shares, self._terms = schema.prices, counts / counts.sum(), terms

    def mean(self, tests: Sequence[int]) -> float:
        """The mean bill, with the price of waiting."""
        waiting = self._terms.wait_price and self._terms.wait_price * MICRO * sum(self._prices.waits(tests))
        return float(self._shares @ self._by_kind(list(tests))) + waiting

    def most(self, tests: Sequence[int]) -> int:
        """The highest bill. If there are too few rounds for the tests, it is beyond every budget."""
        if self._terms.rounds and len(self._prices.waits(tests)) > self._terms.rounds:
            return self._prices.micro_total + 1
        return int(self._by_kind(list(tests)).max())

    def _by_kind(self, tests: list[int]) -> np.ndarray:
        prices, bought = self._prices, self._kinds[:, tests]
        return bought @ prices.micro_prices[tests] + (bought @ prices.in_group[tests]) @ prices.micro_fees
