"""A task's rows in folds, so that each can be scored by a model that did not learn from it."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from acqenv.problem.splits import split_rows
from acqenv.problem.task import Task
from generative import Rows
from generative.data.rows import joined


class Pool(NamedTuple):
    """The rows of several splits, with what says which of them belong together, and which came first."""

    rows: Rows
    groups: np.ndarray | None
    times: np.ndarray | None

    @classmethod
    def of(cls, task: Task, splits: Sequence[str] = ("train", "val")) -> Pool:
        """A split that was given by itself has groups of its own, and counts as later than the others."""
        parts, groups, times = [task.rows(split) for split in splits], list[np.ndarray](), list[np.ndarray]()
        for split, rows in zip(splits, parts, strict=True):
            first = 1 + max((int(own.max()) for own in groups), default=-1)
            groups.append(task.groups.get(split, np.arange(len(rows))) + first)
            times.append(task.times.get(split, np.full(len(rows), np.inf)))
        has_groups, has_times = (any(split in key for split in splits) for key in (task.groups, task.times))
        return cls(
            joined(*parts), np.concatenate(groups) if has_groups else None, np.concatenate(times) if has_times else None
        )

    def take(self, index: np.ndarray) -> Pool:
        """Some of the rows."""
        return Pool(self.rows[index], *(None if key is None else key[index] for key in (self.groups, self.times)))

    def as_repeats(self) -> Pool:
        """Rows that count alike: each about as often as it counted, with its repeats in one group."""
        if self.rows.weights is None:
            return self
        groups = np.arange(len(self.rows)) if self.groups is None else self.groups
        return Pool(dataclasses.replace(self.rows, weights=None), groups, self.times).take(self.rows.repeats())

    def sorted(self) -> Pool:
        """The rows in the order of their cells, so that what follows does not depend on how they were split."""
        pool = self.take(np.lexsort((*self.rows.values.T, self.rows.targets)))
        if pool.groups is None:
            return pool
        _, firsts, members = np.unique(pool.groups, return_index=True, return_inverse=True)
        return pool._replace(groups=firsts[members])

    def split(
        self, is_class: bool, given: Sequence[str], share: float, seed: Any, fold: tuple[int, int] | None = None
    ) -> dict[str, np.ndarray]:
        """:func:`split_rows`, by these groups and times."""
        return split_rows(
            self.rows.targets, is_class, given, share, np.random.default_rng(seed), self.groups, self.times, fold
        )

    def task(self, like: Task, parts: Mapping[str, np.ndarray]) -> Task:
        """The task `like`, with these of the rows as the splits that `parts` names."""
        own = {split: self.take(index) for split, index in parts.items()}
        groups = {**like.groups, **{split: one.groups for split, one in own.items() if one.groups is not None}}
        times = {**like.times, **{split: one.times for split, one in own.items() if one.times is not None}}
        return dataclasses.replace(like, groups=groups, times=times, **{split: one.rows for split, one in own.items()})  # type: ignore[arg-type]


def folds_of(task: Task, n_folds: int) -> list[Task]:
    """Tasks whose validation rows are each one part of `task`'s training and validation rows, which train on the rest.

    The parts are stratified and keep groups together. By time, each is scored by the parts before it.
    """
    pool, folds = Pool.of(task).sorted(), []
    for fold in range(n_folds):
        parts = pool.split(task.target.n_classes > 0, ["val"], 0, 0, (fold, n_folds))
        if all(map(len, parts.values())):
            folds.append(pool.task(task, {"train": parts["train"], "val": parts["test"]}))
    return folds or [task]


def as_repeats(task: Task) -> Task:
    """For a learner that takes no weights: each row about as often as it counts, with its repeats in one group."""
    for split in (split for split in ("train", "val") if task.rows(split).weights is not None):
        pool = Pool.of(task, [split]).as_repeats()
        task = pool.task(task, {split: np.arange(len(pool.rows))})
    return task
