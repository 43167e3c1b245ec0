"""One self-contained HTML page about a trained model."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Sequence

import numpy as np

from acqenv import Task
from acqenv.checks import as_tuple
from acqenv.episode.replay import Replay
from acqenv.models.choice import model_name
from acqenv.scoring.intervals import mean_interval
from acqenv.scoring.metrics import LABELS, confusion, coverage, rate_intervals
from agents import Acquirer
from agents.serving.calibration import refutation
from agents.training.sampled import about_samples
from benchmarks.report import comparison, curves, plots, rivals, summary
from benchmarks.report.templates import render

_MOST_CLASSES = 12  # in a confusion matrix
_LEAST_ROWS = 5  # in a subgroup, on a page without single rows
_QUOTED = re.compile(r"""(?<!\w)('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")( (on line|in row) [^\s,;.]+(, [^\s,;.]*\d)*)?""")
_FIXED, _FULL = "the best fixed set with boosted trees", "the full policy"


def render_report(model: Acquirer, task: Task, *, by: str | Sequence[str] = (), single_rows: bool = True) -> str:
    """Describe what `model` does on `task`'s test rows. The page has no script, and fetches nothing.

    For comparison it fits boosted trees to the best fixed set of tests and, for a ``protocol``, trains ``auto``.

    Parameters
    ----------
    model : Acquirer
    task : Task
        The one that the model was trained on.
    by : str or sequence of str
        Columns for whose subgroups the scores are also given.
    single_rows : bool
        Show a few test rows as examples, and the cells that notices quote. Without them the page holds nothing about
        any single row, and leaves out subgroups of fewer than 5.

    Returns
    -------
    str
        An HTML page.

    Examples
    --------
    >>> Path("report.html").write_text(render_report(model, task), encoding="utf-8")  # doctest: +SKIP
    """
    model.evaluation_defaults(task)
    task, result = dataclasses.replace(task, schema=model.schema), model.replay(task.test.values)
    least = 1 if single_rows else _LEAST_ROWS
    subgroups = {name: list(comparison.subgroups(model, task, result, name, least)) for name in as_tuple(by)}
    target, targets, state, groups = task.target, task.test.targets, result.state, task.groups.get("test")
    notices = [*model.details.get("warnings", ()), *(task.notices if single_rows else _without_cells(task))]
    fixed_tests, fixed = rivals.fixed_set(model, task, result)
    trained = {_FIXED: fixed}
    if model.details.get("agent") == "protocol":
        trained[_FULL] = rivals.full_policy(model, task)
    # A flowchart makes no use of further tests, so there the full policy's predictor says what they are all worth.
    curve = curves.quality_curve(model, task, result, trained.get(_FULL, model).predictor)
    judge = comparison.Judge(model, targets, result, groups)
    replays = {name: rival.replay(task.test.values) for name, rival in trained.items()}
    worth, order = comparison.worth_of_tests(model, task, result), _one_order(result)
    tests = [
        {
            "test": test,
            "share": float(bought.mean()),
            "step": float(np.median(steps[bought])) if bought.any() else None,
            "worth": worth.get(place),
        }
        for place, (test, steps, bought) in enumerate(zip(task.tests, state.position.T, state.attempted.T, strict=True))
    ]
    points = {name.removeprefix("the "): curves.point_of(target, own, targets, groups) for name, own in replays.items()}
    found = rate_intervals(target, result.predictions, targets, groups)
    rates = {LABELS[name]: one for name, one in found.items() if one is not None}
    if (bounds := model._bounds(state, result.predictions)) is not None:
        holds, widths = (mean_interval(rows, groups) for rows in coverage(target, bounds, targets))
        rates = {"coverage of the intervals": holds, "their mean width": widths}
    fidelity, figures = model.details.get("fidelity"), dict.fromkeys(("when", "whom"))
    if order is None:
        figures = {"when": plots.purchases_by_step(task, result), "whom": plots.purchases_by_class(task, result)}
    return render(
        "report.html",
        task=task,
        model=model,
        predictor=model_name(model.predictor),
        notices=notices,
        promise=refutation(model, result, targets, groups) or model.details.get("promise", ""),
        n_groups=None if groups is None else len(np.unique(groups)),
        judge=judge,
        own=judge.line("this policy", result),
        others=[judge.line(name, own) for name, own in (replays | curve.ends).items()],
        fixed_tests=[task.tests[test].name for test in fixed_tests],
        rates=rates,
        confusion=confusion(target, result.predictions, targets).tolist()
        if 0 < target.n_classes <= _MOST_CLASSES
        else None,
        curve=curve,
        bills=np.quantile(state.spent, [0, 0.5, 0.9, 1], method="nearest").tolist(),
        order=None if order is None else [tests[test] for test in order],
        tests=sorted(tests, key=lambda line: -line["share"]),
        known=[feature.name for feature in task.schema.known],
        groups=subgroups,
        folds=model.details.get("cross_validation"),
        labels=LABELS | {"mean_spent": "mean spend", "mean_total_cost": "total cost"},
        fidelity=fidelity,
        about_samples=fidelity and about_samples(fidelity),
        examples=summary.examples(task, result) if single_rows else [],
        figures={
            **figures,
            "quality": plots.quality_against_spend(curve, points),
            "operating": plots.operating_point(task, result),
            "bills": plots.bills(result) if np.ptp(state.spent) else None,
            "where": plots.purchases_in_pictures(task, result) if task.picture else None,
            "calibration": plots.calibration(task, result, single_rows),
            "samples": plots.real_beside_sampled(fidelity["columns"]) if fidelity else None,
        },
    )


def _without_cells(task: Task) -> list[str]:
    """The task's notices, with every quotation left out but for the names of columns, classes and options."""
    others = () if task.test_table is None else task.test_table.columns
    names = (*task.prices.features, task.target.name, *others, *(task.target.classes or ()))
    allowed = set(map(repr, (*names, "absolute", "classification", "regression", "price")))
    hidden = (_QUOTED.sub(lambda found: found[1] if found[1] in allowed else "…", one) for one in task.notices)
    return [re.sub(r"…([;,] …)*( and \d+ more)?", "[cells]", notice) for notice in hidden]


def _one_order(result: Replay) -> list[int] | None:
    """The tests in their order, if every row gets the same."""
    return result.state.order(0) if (result.state.position == result.state.position[0]).all() else None
