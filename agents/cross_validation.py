"""Score every row of a table with a model that never saw it, and show how much the models differ."""

from __future__ import annotations

import inspect
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from acqenv import Task
from acqenv.checks import check_count
from acqenv.scoring.evaluation import play, summarise
from acqenv.tables.files import opened, preparation_of
from agents.registry import train
from agents.serving.results import results_table

_NO_SCORES = ("confusion", "predictor", "split")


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
        Each row's fold, truth, prediction, probabilities, bill and tests, in the table's order.

    Examples
    --------
    >>> cross_validate(patients, "disease").folds["mean_spent"].agg(["min", "max"])  # doctest: +SKIP
    """

    folds: pd.DataFrame
    tests: pd.DataFrame
    rows: pd.DataFrame

    @property
    def scores(self) -> dict[str, float]:
        """The mean of each score, with each fold counted by its rows."""
        folds = self.folds.drop(columns="n_rows").astype(float).dropna(axis=1, how="all")
        weights = folds.notna().mul(self.folds["n_rows"], axis=0)
        return {**((folds * weights).sum() / weights.sum()).to_dict(), "n_rows": len(self.rows)}

    def to_json(self) -> dict[str, Any]:
        """All but the rows, as plain data. Tests that were never bought are left out."""
        folds, tests = self.folds.astype(object).where(self.folds.notna(), None), self.tests.loc[:, self.tests.any()]
        return {"scores": self.scores, "folds": folds.to_dict("records"), "tests": tests.to_dict("list")}


def cross_validate(frame: Any, target: str, folds: int = 5, agent: str = "auto", **options: Any) -> CrossValidation:
    """Train once for each fold, on the other folds' rows.

    The folds are stratified, and keep groups and copies together. With `time`, the table is cut into one part more
    than there are folds, and each part but the first is scored by a model of the parts before it.

    Parameters
    ----------
    frame : DataFrame or path
    target : str
    folds : int
    agent : str
    **options
        Those of :meth:`acqenv.Task.from_frame` and :func:`agents.train`, such as `prices`, `group` and `budget`.

    Returns
    -------
    CrossValidation

    Examples
    --------
    >>> cross_validate(patients, "disease", prices=prices, group="patient_id").scores  # doctest: +SKIP
    """
    check_count("folds", folds, low=2)
    if given := [name for name in ("val", "test") if options.pop(name, None) is not None]:
        raise ValueError(f"Cross-validation makes its own splits, so it takes no {given[0]} table.")
    options.pop("name", None)
    for_training = {name: value for name, value in options.items() if name in inspect.signature(train).parameters}
    for_table = {name: value for name, value in options.items() if name not in for_training or name == "seed"}
    scores, tests, rows, table = [], [], [], None
    for fold in range(folds):
        preparation = preparation_of(target=str(target), **for_table)
        preparation.fold, table = (fold, folds), opened(preparation, frame) if table is None else table
        with warnings.catch_warnings():
            if fold:  # the first fold has said what there is to say about the table
                warnings.simplefilter("ignore", UserWarning)
            task = Task._prepared(f"fold {fold + 1}", preparation.run({"train": table, "val": None, "test": None}))
        played = play(model := train(task, agent, **for_training), task)
        scores.append({name: value for name, value in summarise(played).items() if name not in _NO_SCORES})
        tests.append(
            dict(zip((test.name for test in task.tests), played.result.state.attempted.mean(axis=0), strict=True))
        )
        rows.append(
            results_table(model, task, played.result).assign(fold=fold + 1, _place=task.test_table.attrs["places"])
        )
    index, ordered = pd.Index(np.arange(1, folds + 1), name="fold"), pd.concat(rows).sort_values("_place")
    return CrossValidation(
        pd.DataFrame(scores, index), pd.DataFrame(tests, index).fillna(0), ordered.drop(columns="_place")
    )
