"""One self-contained HTML page about a trained model."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

import numpy as np

from acqenv import Task
from acqenv.checks import as_tuple
from acqenv.episode.replay import Replay
from acqenv.models.choice import model_name
from acqenv.scoring.intervals import mean_interval
from acqenv.scoring.metrics import LABELS, confusion, coverage, rates
from agents import Acquirer
from agents.training.sampled import about_samples
from benchmarks.report import comparison, curves, plots, rivals, summary
from benchmarks.report.templates import render

_MOST_CLASSES = 12  # in a confusion matrix
_FIXED, _FULL = "the best fixed set with boosted trees", "the full policy"


def render_report(model: Acquirer, task: Task, *, by: str | Sequence[str] = ()) -> str:
    """Describe what `model` does on `task`'s test rows. The page has no script, and fetches nothing.

    Unlike a saved model, it shows the values of a few test rows, as examples. For comparison it fits boosted trees to
    the best fixed set of tests and, for a ``protocol``, trains ``auto``.

    Parameters
    ----------
    model : Acquirer
    task : Task
        The one that the model was trained on.
    by : str or sequence of str
        Columns for whose subgroups the scores are also given.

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
    groups = {name: list(comparison.subgroups(model, task, result, name)) for name in as_tuple(by)}
    target, targets, state = task.target, task.test.targets, result.state
    fixed_tests, fixed = rivals.fixed_set(model, task, result)
    trained = {_FIXED: fixed}
    if model.details.get("agent") == "protocol":
        trained[_FULL] = rivals.full_policy(model, task)
    # A flowchart makes no use of further tests, so there the full policy's predictor says what they are all worth.
    curve = curves.quality_curve(model, task, result, trained.get(_FULL, model).predictor)
    judge = comparison.Judge(model, targets, result)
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
    points = {name.removeprefix("the "): curves.point_of(target, own, targets) for name, own in replays.items()}
    counted = {LABELS[name]: rows for name, rows in rates(target, result.predictions, targets).items()}
    if model.intervals is not None:
        holds, widths = coverage(target, model.intervals.around(target, state, result.predictions), targets)
        counted = {"coverage of the intervals": holds, "their mean width": widths}
    fidelity, figures = model.details.get("fidelity"), dict.fromkeys(("when", "whom"))
    if order is None:
        figures = {"when": plots.purchases_by_step(task, result), "whom": plots.purchases_by_class(task, result)}
    return render(
        "report.html",
        task=task,
        model=model,
        predictor=model_name(model.predictor),
        notices=[*model.details.get("warnings", ()), *task.notices],
        judge=judge,
        own=judge.line("this policy", result),
        others=[judge.line(name, own) for name, own in (replays | curve.ends).items()],
        fixed_tests=[task.tests[test].name for test in fixed_tests],
        rates={name: mean_interval(rows) for name, rows in counted.items() if len(rows)},
        confusion=confusion(target, result.predictions, targets).tolist()
        if 0 < target.n_classes <= _MOST_CLASSES
        else None,
        curve=curve,
        bills=np.quantile(state.spent, [0, 0.5, 0.9, 1], method="nearest").tolist(),
        order=None if order is None else [tests[test] for test in order],
        tests=sorted(tests, key=lambda line: -line["share"]),
        known=[feature.name for feature in task.schema.known],
        groups=groups,
        folds=model.details.get("cross_validation"),
        labels=LABELS | {"mean_spent": "mean spend", "mean_total_cost": "total cost"},
        fidelity=fidelity,
        about_samples=fidelity and about_samples(fidelity),
        examples=summary.examples(task, result),
        figures={
            **figures,
            "quality": plots.quality_against_spend(curve, points),
            "operating": plots.operating_point(task, result),
            "bills": plots.bills(result) if np.ptp(state.spent) else None,
            "where": plots.purchases_in_pictures(task, result) if task.picture else None,
            "calibration": plots.calibration(task, result),
            "samples": plots.real_beside_sampled(fidelity["columns"]) if fidelity else None,
        },
    )


def _one_order(result: Replay) -> list[int] | None:
    """The tests in their order, if every row gets the same."""
    return result.state.order(0) if (result.state.position == result.state.position[0]).all() else None
