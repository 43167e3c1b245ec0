"""What an empty cell means, and the rows as they would be if every test had been ordered."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from threading import Lock
from typing import Any

import numpy as np
from cachetools import LRUCache, cached

from acqenv.checks import check_choice
from acqenv.problem.schema import Schema
from generative import Rows
from generative.data.interactions import strata
from generative.data.rows import joined

NOT_ORDERED, NO_RESULT = "not ordered", "no result"
_LEAST_ROWS = 10  # of a class, for its share of ordered tests to be told


def meaning_of_empty(what: str, text: Any) -> str:
    """One of the two meanings, however it is spelled."""
    spelled = " ".join(str(text).casefold().replace("-", " ").replace("_", " ").split())
    check_choice(what, spelled, (NOT_ORDERED, NO_RESULT))
    return spelled


def with_unordered(schema: Schema, rows: Rows, filled: np.ndarray) -> Rows:
    """The rows, knowing which cells are empty because nobody ordered their test.

    `filled` marks the cells that show that their test was done. Of tests that overlap, a cell shows it of the smallest.
    """
    prices = schema.prices
    filled = filled | [one.notation.is_tick_box for one in schema.features]  # there, a blank is an answer
    if filled[:, ~prices.known].all():
        return rows
    sizes = np.where(prices.reveals, prices.reveals.sum(axis=1, keepdims=True), np.inf)
    shows = prices.reveals & (sizes == sizes.min(axis=0))
    done = (filled.astype(np.float32) @ shows.T > 0) | np.isin(list(prices.index), prices.always_ordered)
    lacking = ~schema.gates.features_in(done)
    unordered = lacking & schema.gates.obtainable(rows.values, unknown=lacking)
    return replace(rows, unordered=unordered) if unordered.any() else rows


def restorations(schema: Schema, parts: Sequence[Rows], n: int) -> list[Rows]:
    """The rows of all `parts`, `n` times, with a drawn value in each unordered cell. Their order does not matter."""
    rows = joined(*parts)
    recorded = replace(rows, values=np.where(rows.unrecorded, np.nan, rows.values), is_restored=False)
    order = np.lexsort((*rows.unrecorded.T, *recorded.values.T, rows.targets))
    return [
        replace(rows, values=own[np.argsort(order)], is_restored=True) for own in _drawn(schema, recorded[order], n)
    ]


def _key(schema: Schema, rows: Rows, n: int) -> tuple[Any, ...]:
    cells = hashlib.sha256(b"".join(own.tobytes() for own in (rows.values, rows.targets, rows.unrecorded))).digest()
    return cells, schema.features, schema.terms, n


@cached(LRUCache(4), _key, Lock())  # every fold of a table is scored on the same restorations
def _drawn(schema: Schema, rows: Rows, n: int) -> list[np.ndarray]:
    from generative import restoring

    gates, rng = schema.gates, np.random.default_rng(n)
    donors = ~rows.unrecorded & (rows.present | gates.obtainable(rows.values))
    drawn = restoring.restorations(rows, donors, schema.columns, schema.target.n_classes, n, rng)
    return [np.where(rows.unrecorded & ~gates.obtainable(own), np.nan, own) for own in drawn]


def unordered_tests(schema: Schema, rows: Rows) -> np.ndarray:
    """(n, n_tests) bool: the tests that would reveal a cell that the records lack."""
    return schema.prices.any_of(rows.unrecorded)


def tally(schema: Schema, rows: Rows) -> list[dict[str, Any]]:
    """For each test with an empty cell: its rows of each kind, and for whom it was ordered most and least often."""
    prices, target, unordered = schema.prices, schema.target, unordered_tests(schema, rows)
    present = rows.present & ~rows.unrecorded
    whole = ~prices.any_of(~present)
    applies = schema.gates.applying(rows.values, unknown=rows.unrecorded) | prices.any_of(present) | unordered
    kinds = strata(rows.targets, target.n_classes, 2)
    labels = [str(label) for label in target.classes or ("the lower half", "the upper half")]
    lines = []
    for place in np.flatnonzero(~whole.all(axis=0)).tolist():
        own, done = applies[:, place], applies[:, place] & ~unordered[:, place]
        counts = {"with_result": whole[:, place], "no_result": done & ~whole[:, place]}
        counts |= {"not_ordered": unordered[:, place], "does_not_apply": ~own}
        sizes, orders = (np.bincount(kinds[among], minlength=len(labels)) for among in (own, done))
        shares = sorted((orders[k] / sizes[k], labels[k]) for k in np.flatnonzero(sizes >= _LEAST_ROWS))
        ends = shares[:: 1 - len(shares)] if len(shares) > 1 and unordered[:, place].any() else []
        line = {"test": prices.tests[place].name, **{key: int(among.sum()) for key, among in counts.items()}}
        lines.append(line | {"ordered_for": {label: float(share) for share, label in ends}})
    return lines
