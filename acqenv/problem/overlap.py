"""Where the records cannot tell a test's worth: it was seldom ordered, or its results look like noise."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from acqenv.checks import listing
from acqenv.problem.encoding import Feature
from acqenv.problem.gates import Unjudged
from acqenv.problem.prices import Condition
from acqenv.problem.schema import Schema
from generative import Rows
from generative.data.links import unlinked

ENOUGH = 30  # orders, from which a test can be judged for a kind of case
_SELDOM = 0.1  # of the rows or, for a kind of case, of the share among the other cases
_FEWEST = 3  # orders outside the class that has most, below which the classes cannot be compared
_EVIDENCE = 12.0  # the log likelihood ratio by which a kind of case must differ
_MOST_NAMED = 8
_NEARLY_ALL = 0.95  # a feature tells kinds of case apart if this share of the rows has it


def unjudged(schema: Schema, rows: Rows) -> tuple[tuple[Unjudged, ...], list[str]]:
    """The tests that cannot be judged, for all cases or for some, and sentences on what to collect."""
    if not rows.needs_restoring:
        return (), []
    seldom = dict(_seldom_ordered(schema, rows))
    sentences, prices = list(seldom.values()), schema.prices
    if len(sentences) > _MOST_NAMED:
        others = listing(dict.fromkeys(one.test for one in list(seldom)[_MOST_NAMED:]))
        sentences[_MOST_NAMED:] = [f"The same goes for {others}, for all cases or for some."]
    # Restoring multiplies what the recorded results show, and so also what they show by chance.
    often = np.flatnonzero(prices.any_of(rows.unrecorded).mean(axis=0) > _SELDOM).tolist()
    useless = prices.useless(unlinked(rows, schema.columns, schema.target.n_classes)) if often else []
    noise = [one for test in useless if test in often and (one := Unjudged(prices.tests[test].name)) not in seldom]
    if noise:
        sentences.append(
            f"The recorded results of {listing(one.test for one in noise)} show no link with {schema.target.name!r} "
            "or with any other column. Such a test is not bought. To show a small worth, it needs more results."
        )
    return (*seldom, *noise), sentences


def _seldom_ordered(schema: Schema, rows: Rows) -> Iterator[tuple[Unjudged, str]]:
    prices, common = schema.prices, np.flatnonzero(rows.present.mean(axis=0) >= _NEARLY_ALL)
    unordered = prices.any_of(rows.unrecorded)
    applies = schema.gates.applying(rows.values, unknown=rows.unordered) | unordered
    orders = [_sorted_by(schema.features[place], rows.values[:, place]) for place in common.tolist()]
    for test in np.flatnonzero(unordered.any(axis=0)).tolist():
        name, own, done = prices.tests[test].name, applies[:, test], applies[:, test] & ~unordered[:, test]
        found = [(None, own, "rows")] if done.sum() < min(ENOUGH, _SELDOM * own.sum()) else []
        if not found and schema.target.n_classes and done.any():
            usual = np.bincount(rows.targets[done]).argmax()
            others = own & (rows.targets != usual)
            if done[others].sum() < min(_FEWEST, _SELDOM * others.sum() - 1):
                found = [(None, others, f"rows other than {(schema.target.classes or ())[usual]!r}")]
        found = found or list(_kinds(orders, own, done))  # type: ignore[arg-type]
        for where, among, which in found:
            there, n = " there" * (where is not None), done[among].sum()
            yield (
                Unjudged(name, where),
                f"The test {name!r} was ordered for {n:,} of the {among.sum():,} {which}, which cannot tell its worth. "
                f"So it is not bought{there}. Order it for {ENOUGH - n} more such cases, chosen at random.",
            )


def _sorted_by(feature: Feature, column: np.ndarray) -> tuple[Feature, np.ndarray, np.ndarray]:
    """The feature, the rows that have it in the order of its values, and those values."""
    order = np.argsort(column, kind="stable")[: np.count_nonzero(~np.isnan(column))]
    return feature, order, column[order]


def _kinds(
    orders: list[tuple[Feature, np.ndarray, np.ndarray]], own: np.ndarray, done: np.ndarray
) -> Iterator[tuple[Condition, np.ndarray, str]]:
    """The kinds of case that differ most clearly in getting the test, for as long as they all but never do."""
    own, counts = own.copy(), np.arange(len(own) + 1)
    n_log_n = counts * np.log(counts.clip(1))
    while True:
        splits = (_clearest(*order, own, done, n_log_n) for order in orders)
        _, where, members = max(splits, key=lambda split: split[0], default=(0.0, None, own))
        if where is None:
            return
        (among := np.zeros_like(own))[members] = True
        own &= ~among
        if done[among].sum() >= ENOUGH or done[among].mean() > _SELDOM * done[own].mean():
            return
        yield where, among, f"rows with {where}"


def _clearest(
    feature: Feature, order: np.ndarray, values: np.ndarray, own: np.ndarray, done: np.ndarray, n_log_n: np.ndarray
) -> tuple[float, Condition | None, np.ndarray]:
    """The evidence for the best split by one feature, and its side that got the test less often."""
    if not own.all():
        order, values = order[kept := own.take(order)], values[kept]
    if not len(cuts := np.flatnonzero(values[1:] != values[:-1]) + 1):
        return 0.0, None, order
    so_far = done.take(order).cumsum()
    n, k, n_all, k_all = cuts, so_far.take(cuts - 1), len(order), so_far[-1]  # of each lower tail
    if feature.categories is not None:
        n, k = np.diff(n, prepend=0, append=n_all), np.diff(k, prepend=0, append=k_all)

    def fit(n: Any, k: Any) -> np.ndarray:
        return n_log_n.take(k) + n_log_n.take(n - k) - n_log_n.take(n)

    evidence = fit(n, k) + fit(n_all - n, k_all - k) - fit(n_all, k_all)
    if evidence.max() < _EVIDENCE:
        return 0.0, None, order
    is_less = k * n_all < k_all * n
    evidence = np.append(evidence * is_less, evidence * ~is_less * (feature.categories is None))
    is_upper, cut = divmod(best := int(evidence.argmax()), len(n))
    if evidence[best] < _EVIDENCE:
        return 0.0, None, order
    if feature.categories is not None:
        level = values[np.append(0, cuts)[cut]]
        return evidence[best], Condition(feature.name, "=", (feature.decode(level),)), order[values == level]
    bound = _between(*map(feature.decode, values[cuts[cut] - 1 : cuts[cut] + 1]))
    return evidence[best], Condition(feature.name, "<>"[is_upper], (bound,)), np.split(order, [cuts[cut]])[is_upper]


def _between(low: float, high: float) -> float:
    """A round number in the middle half between the two."""
    rounded = (float(f"{(low + high) / 2:.{digits}g}") for digits in range(1, 17))
    return next(number for number in rounded if abs(2 * number - low - high) <= (high - low) / 2)
