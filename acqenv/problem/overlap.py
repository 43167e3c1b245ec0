"""Where the records cannot tell a test's worth: it was seldom ordered, or its results look like noise."""

from __future__ import annotations

from collections.abc import Iterator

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
    orders = {place: np.argsort(rows.values[:, place], kind="stable") for place in common.tolist()}
    for test in np.flatnonzero(unordered.any(axis=0)).tolist():
        name, own, done = prices.tests[test].name, applies[:, test], applies[:, test] & ~unordered[:, test]
        found = [(None, own, "rows")] if done.sum() < min(ENOUGH, _SELDOM * own.sum()) else []
        if not found and schema.target.n_classes and done.any():
            usual = np.bincount(rows.targets[done]).argmax()
            others = own & (rows.targets != usual)
            if done[others].sum() < min(_FEWEST, _SELDOM * others.sum() - 1):
                found = [(None, others, f"rows other than {(schema.target.classes or ())[usual]!r}")]
        found = found or list(_kinds(schema, rows, orders, own, done))  # type: ignore[arg-type]
        for where, among, which in found:
            there, n = " there" * (where is not None), done[among].sum()
            yield (
                Unjudged(name, where),
                f"The test {name!r} was ordered for {n:,} of the {among.sum():,} {which}, which cannot tell its worth. "
                f"So it is not bought{there}. Order it for {ENOUGH - n} more such cases, chosen at random.",
            )


def _kinds(
    schema: Schema, rows: Rows, orders: dict[int, np.ndarray], own: np.ndarray, done: np.ndarray
) -> Iterator[tuple[Condition, np.ndarray, str]]:
    """The kinds of case that differ most clearly in getting the test, for as long as they all but never do."""
    own, counts = own.copy(), np.arange(len(own) + 1)
    n_log_n = counts * np.log(counts.clip(1))
    while True:
        splits = [
            _clearest(schema.features[place], rows.values[:, place], order[own[order]], done, n_log_n)
            for place, order in orders.items()
        ]
        _, where, members = max(splits, key=lambda split: split[0], default=(0.0, None, own))
        if where is None:
            return
        (among := np.zeros_like(own))[members] = True
        own &= ~among
        if done[among].sum() >= ENOUGH or done[among].mean() > _SELDOM * done[own].mean():
            return
        yield where, among, f"rows with {where}"


def _clearest(
    feature: Feature, column: np.ndarray, order: np.ndarray, done: np.ndarray, n_log_n: np.ndarray
) -> tuple[float, Condition | None, np.ndarray]:
    """The evidence for the best split by one feature, and its side that got the test less often."""
    order = order[~np.isnan(column[order])]
    levels, firsts, sizes = np.unique(column[order], return_index=True, return_counts=True)
    if len(levels) < 2:
        return 0.0, None, order
    n, k = sizes, np.add.reduceat(done[order].astype(np.int64), firsts)
    n_all, k_all = n.sum(), k.sum()
    if feature.categories is None:  # each lower tail, and then each upper one
        n, k = (np.append(own.cumsum()[:-1], own.sum() - own.cumsum()[:-1]) for own in (n, k))

    def fit(n: np.ndarray, k: np.ndarray) -> np.ndarray:
        return n_log_n[k] + n_log_n[n - k] - n_log_n[n]

    evidence = (fit(n, k) + fit(n_all - n, k_all - k) - fit(n_all, k_all)) * (k * n_all < k_all * n)
    if evidence[best := int(evidence.argmax())] < _EVIDENCE:
        return 0.0, None, order
    if feature.categories is not None:
        where = Condition(feature.name, "=", (feature.decode(levels[best]),))
        return evidence[best], where, order[column[order] == levels[best]]
    is_upper, cut = divmod(best, len(levels) - 1)
    where = Condition(feature.name, ">" if is_upper else "<", (_between(*map(feature.decode, levels[cut : cut + 2])),))
    return evidence[best], where, np.split(order, [firsts[cut + 1]])[is_upper]


def _between(low: float, high: float) -> float:
    """A round number in the middle half between the two."""
    rounded = (float(f"{(low + high) / 2:.{digits}g}") for digits in range(1, 17))
    return next(number for number in rounded if abs(2 * number - low - high) <= (high - low) / 2)
