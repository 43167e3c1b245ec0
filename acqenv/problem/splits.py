"""Splitting rows, for tasks and estimators alike."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

_BANDS = 10


def stratified_order(targets: np.ndarray, is_class: bool, rng: np.random.Generator) -> np.ndarray:
    """Shuffle the rows so that every stretch of the order has about the overall mix of targets.

    One row of each class comes first, so a prefix holds every class, however rare. Numbers are stratified by
    their decile. scikit-learn's splitters are no substitute: they refuse a class with a single row.
    """
    n = len(targets)
    if is_class:
        index: dict[object, int] = {}
        strata = np.array([index.setdefault(label, len(index)) for label in targets.tolist()])
    else:
        strata = np.argsort(np.argsort(targets, kind="stable")) * _BANDS // n
    position = np.empty(n)
    for stratum in range(strata.max() + 1):
        members = rng.permutation(np.flatnonzero(strata == stratum))
        position[members] = (np.arange(len(members)) + rng.random()) / max(len(members), 1)
        position[members[:1]] -= 1
    return np.argsort(position, kind="stable")


def split_rows(
    targets: np.ndarray,
    is_class: bool,
    given: Iterable[str],
    share: float,
    rng: np.random.Generator,
    groups: np.ndarray | None = None,
    times: np.ndarray | None = None,
    fold: tuple[int, int] | None = None,
) -> dict[str, np.ndarray]:
    """Row numbers, in the table's order, of each held-out split that is not `given`, and the rest as ``"train"``.

    Rows with the same number in `groups` stay together. With `times`, the latest rows are held out: a group counts from
    its first row, and with no groups, rows of the same time stay together. `fold` is (k, n): the test rows are the k-th
    of n parts. With `times` there is one more part, which comes first, and the later parts are left out.
    """
    if not (names := [name for name in ("test", "val") if name not in given]):
        return {}
    if groups is None:
        groups = np.arange(len(targets)) if times is None else times
    _, firsts, groups, sizes = np.unique(groups, return_index=True, return_inverse=True, return_counts=True)
    if times is None:
        order = stratified_order(_by_group(targets, is_class, groups, sizes), is_class, rng)
    else:
        np.minimum.at(starts := times[firsts], groups, times)
        order = np.argsort(starts, kind="stable")
    parts = {}
    if fold is not None:
        own, n_parts = (number + (times is not None) for number in fold)
        part = (sizes[order].cumsum() - 1) * n_parts // len(targets)
        order, parts[names.pop(0)] = order[part != own if times is None else part < own], order[part == own]
    wanted = max(1, round(share * sizes[order].sum()))
    for name in names:
        needed = int(np.searchsorted(sizes[order[::-1]].cumsum(), wanted)) + 1
        order, parts[name] = np.split(order, [max(len(order) - needed, 1)])
    return {name: np.flatnonzero(np.isin(groups, own)) for name, own in {"train": order, **parts}.items()}


def _by_group(targets: np.ndarray, is_class: bool, groups: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """What each group is stratified by: the rarest class that it holds, or its mean."""
    if not is_class:
        return np.bincount(groups, targets) / sizes
    index: dict[object, int] = {}
    classes = np.array([index.setdefault(label, len(index)) for label in targets.tolist()])
    return classes[np.lexsort((classes, np.bincount(classes)[classes], groups))][sizes.cumsum() - sizes]
