"""Score every row of a table with a model that never saw it, and show how much the models differ."""

from __future__ import annotations

import dataclasses
import inspect
import warnings
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from acqenv import Task
from acqenv.checks import check_count
from acqenv.problem.folds import Pool
from acqenv.scoring.evaluation import play, summarise
from acqenv.tables.files import opened, preparation_of
from agents.registry import train
from agents.serving.acquirer import Acquirer
from agents.serving.tables.results import results_table
from generative import Monitor

_CHOSEN = 0.1  # a model has chosen a test if it buys it for this share of the cases
_NO_SCORES = ("confusion", "predictor", "split")


class Part(NamedTuple):
    """A model, and a task whose test rows it has not seen."""

    model: Acquirer
    task: Task


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """What :func:`cross_validate` found.

    Attributes
    ----------
    folds : DataFrame
        A row for each fold, with the scores of :func:`acqenv.evaluate`.
    tests : DataFrame
        A row for each fold, with the share of its rows that each test was bought for.
    rows : DataFrame
        Each row's fold, truth, prediction, probabilities, bill and tests, in the table's order. With repeats, a row
        comes once for each.

    Examples
    --------
    >>> cross_validate(patients, "disease").folds["mean_spent"].agg(["min", "max"])  # doctest: +SKIP
    """

    folds: pd.DataFrame
    tests: pd.DataFrame
    rows: pd.DataFrame

    @classmethod
    def of(cls, parts: list[Part]) -> CrossValidation:
        """Score each model on its own test rows."""
        scores, tests, rows = [], [], []
        for fold, (model, task) in enumerate(parts, 1):
            played = play(model, task)
            scores.append({name: value for name, value in summarise(played).items() if name not in _NO_SCORES})
            tests.append(dict(zip(task.prices.index, played.result.state.attempted.mean(axis=0), strict=True)))
            places = task.test_table.attrs["places"]
            rows.append(results_table(model, task, played.result).assign(fold=fold, _place=places))
        index, ordered = (
            pd.RangeIndex(1, len(parts) + 1, name="fold"),
            pd.concat(rows).sort_values("_place", kind="stable"),
        )
        found = cls(pd.DataFrame(scores, index), pd.DataFrame(tests, index), ordered.drop(columns="_place"))
        found.rows.attrs = {"n_rows": ordered["_place"].nunique()}
        return found

    @property
    def scores(self) -> dict[str, float]:
        """The mean of each score, with each fold counted by its rows."""
        folds = self.folds.drop(columns="n_rows").astype(float).dropna(axis=1, how="all")
        weights = folds.notna().mul(self.folds["n_rows"], axis=0)
        return {**((folds * weights).sum() / weights.sum()).to_dict(), "n_rows": self.rows.attrs["n_rows"]}

    def to_json(self) -> dict[str, Any]:
        """All but the rows, as plain data. Tests that were never bought are left out."""
        folds, tests = self.folds.astype(object).where(self.folds.notna(), None), self.tests.loc[:, self.tests.any()]
        chosen = (tests >= _CHOSEN).sum().sort_values(ascending=False, kind="stable")
        found = {"scores": self.scores, "folds": folds.to_dict("records"), "tests": tests.to_dict("list")}
        return found | {"times_chosen": chosen[chosen > 0].to_dict()}


def cross_validate(
    frame: Any, target: str | None = None, folds: int = 5, agent: str = "auto", *, repeats: int = 1, **options: Any
) -> CrossValidation:
    """Train once for each fold, on the other folds' rows.

    The folds are stratified, and keep groups and copies together. With `time`, the table is cut into one part more
    than there are folds, and each part but the first is scored by a model of the parts before it.

    Parameters
    ----------
    frame : DataFrame or path
    target : str, optional
        It may be left out with `follow`.
    folds : int
    agent : str
    repeats : int
        Do it all so many times, with other folds. By time there is only one way to cut them.
    **options
        Those of :meth:`acqenv.Task.from_frame` and :func:`agents.train`, such as `prices`, `group` and `budget`.

    Returns
    -------
    CrossValidation

    Examples
    --------
    >>> cross_validate(patients, "disease", prices=prices, group="patient_id").scores  # doctest: +SKIP
    """
    if given := [name for name in ("val", "test") if options.pop(name, None) is not None]:
        raise ValueError(f"Cross-validation makes its own splits, so it takes no {given[0]} table.")
    options.pop("name", None)
    for_training = {name: value for name, value in options.items() if name in inspect.signature(train).parameters}
    for_table = {name: value for name, value in options.items() if name not in for_training or name == "seed"}
    whole = whole_task(frame, target, **for_table)
    return CrossValidation.of(refits(whole, folds, check_count("repeats", repeats), agent=agent, **for_training))


def whole_task(source: Any, target: str | None = None, *, name: str = "Tabular", **options: Any) -> Task:
    """A task that learns from every row of a table. Its test rows are all of them too, for :func:`refits` to cut."""
    preparation = preparation_of(target=target, **options)
    return Task._prepared(name, preparation.run({"train": opened(preparation, source), "val": None}, tests_all=True))


def refits(whole: Task, n_folds: int, repeats: int, **options: Any) -> list[Part]:
    """Train for each fold of each repeat. The `options` are those of :func:`agents.train`."""
    check_count("folds", n_folds, low=2)
    pool, parts, is_class = Pool.of(whole, ["test"]), [], whole.target.n_classes > 0
    steps = list(product(range(repeats if pool.times is None else 1), range(n_folds)))
    with Monitor(options.get("progress", True)).stage("refits", len(steps)) as log, warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # what there is to say is for the model of all the rows
        options["progress"] = False
        for repeat, fold in steps:
            made = pool.split(is_class, [], 0.2, options.get("seed", 0) + repeat, (fold, n_folds))
            if not all(map(len, made.values())):
                raise ValueError(f"The table has too few different rows, groups or times for {n_folds} folds.")
            task = dataclasses.replace(pool.task(whole, made), test_table=rows_beside(whole, made["test"]))
            parts.append(Part(train(task, **options), task))
            log(len(parts))
    return parts


def rows_beside(task: Task, index: np.ndarray) -> pd.DataFrame:
    """Some rows of the task's `test_table`, with what it records about each."""
    frame, attrs = task.test_table.iloc[index], task.test_table.attrs
    frame.attrs = {key: own if key == "ids" else [own[place] for place in index] for key, own in attrs.items()}
    return frame
