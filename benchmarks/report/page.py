"""One self-contained HTML page about a trained model."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from acqenv import Task
from acqenv.checks import as_tuple
from acqenv.episode.replay import Replay
from acqenv.problem.folds import Pool
from acqenv.scoring.evaluation import answered
from acqenv.scoring.intervals import count_groups, mean_interval, of_rows
from acqenv.scoring.metrics import LABELS, coverage, rate_intervals
from agents import Acquirer
from agents.training.sampled import about_samples
from benchmarks.report import curves, plots, summary
from benchmarks.report.comparison import POLICY, Comparison
from benchmarks.report.records import about_records
from benchmarks.report.subgroups import subgroup_labels, subgroups
from benchmarks.report.templates import render
from benchmarks.report.wording import MEANINGS, Wording

_MOST_CLASSES = 12  # in a confusion matrix
_LEAST_ROWS = 5  # in a subgroup, on a page without single rows
_QUOTED = re.compile(r"""(?<!\w)('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")( (on line|in row) [^\s,;.]+(, [^\s,;.]*\d)*)?""")


def render_report(model: Acquirer, task: Task, *, by: str | Sequence[str] = (), single_rows: bool = True) -> str:
    """Describe what `model` does on `task`'s test rows. The page has no script, and fetches nothing.

    For comparison it fits models to the best fixed set of tests, to all and to none. For a ``protocol`` it also trains
    ``auto``.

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
    for name in as_tuple(by):
        subgroup_labels(task, name)  # a mistake should surface before the rivals are trained
    return page_of(Comparison(model, task, with_rivals=True), as_tuple(by), single_rows)


def page_of(found: Comparison, by: Sequence[str], single_rows: bool) -> str:
    """The report on a comparison with rivals."""
    model, task, own, words = found.model, found.task, found.played[POLICY], Wording(found.task.schema)
    target, result, state, curve = task.target, own.result, own.result.state, curves.quality_curve(found)
    tests, order, fidelity = _tests(found), _one_order(result), model.details.get("fidelity")
    rest = answered(task.schema, result)
    least = 1 if single_rows else _LEAST_ROWS
    labels = {name: words.name(name) for name in found.points[POLICY].quality}
    labels[found.judge.measure] += " (lower is better)" * found.judge.lower_is_better
    return render(
        "report.html",
        task=task,
        model=model,
        found=found,
        words=words,
        meanings=MEANINGS,
        notices=[*model.details.get("warnings", ()), *(task.notices if single_rows else _without_cells(task))],
        refuted=found.refutation,
        n_groups=None if (n := count_groups(len(own.targets), own.groups)) == found.scores["n_rows"] else n,
        records=about_records(found),
        classes=_classes(found) if 0 < target.n_classes <= _MOST_CLASSES else [],
        rates=rate_intervals(target, result.predictions[rest], own.targets[rest], of_rows(own.groups, rest)),
        ranges=None
        if own.intervals is None
        else [mean_interval(rows, own.groups) for rows in coverage(target, own.intervals, own.targets)],
        curve=curve,
        bills=np.quantile(state.spent, [0, 0.5, 0.9, 1], method="nearest").tolist(),
        order=None if order is None else [tests[test] for test in order],
        tests=sorted(tests, key=lambda line: -line["share"]),
        groups={name: list(subgroups(model, task, result, name, least, own.repeats)) for name in by},
        folds=model.details.get("cross_validation"),
        saved=_bought_by(model, found.recorded) if found.refits else {},
        labels=LABELS | {"mean_spent": "mean spend", "mean_total_cost": "total cost"},
        fidelity=fidelity,
        about_samples=fidelity and about_samples(fidelity),
        examples=summary.examples(task, result) if single_rows else [],
        figures={
            "quality": {
                label: plots.quality_against_spend(found.points, curve, name, label, task.prices.currency)
                for name, label in labels.items()
            },
            "when": plots.purchases_by_step(task, result) if order is None else None,
            "whom": plots.purchases_by_class(task, result, own.repeats) if order is None else None,
            "operating": plots.operating_point(task, result),
            "bills": plots.bills(result) if np.ptp(state.spent) else None,
            "where": plots.purchases_in_pictures(task, result) if task.picture else None,
            "calibration": plots.calibration(task, result, single_rows),
            "samples": plots.real_beside_sampled(fidelity["columns"]) if fidelity else None,
        },
    )


def _classes(found: Comparison) -> list[dict[str, Any]]:
    """For each true class: how its cases were answered, and the share of them that got the right answer."""
    own, target = found.played[POLICY], found.task.target
    is_right = target.objective.decide(own.result.predictions) == own.targets
    return [
        {
            "label": label,
            "answers": answers,
            "n_right": answers[place],
            "right": mean_interval(is_right[rows], of_rows(own.groups, rows))
            if (rows := (own.targets == place) & answered(found.task.schema, own.result)).any()
            else None,
        }
        for place, (label, answers) in enumerate(zip(target.classes or (), found.scores["confusion"], strict=True))
    ]


def _tests(found: Comparison) -> list[dict[str, Any]]:
    """For each test: how often it is bought and when, how often it then gives nothing, and what it is worth."""
    state, worth = found.played[POLICY].result.state, found.worth_of_tests()
    columns = zip(found.task.tests, state.position.T, found.task.prices.any_of(state.observed).T, strict=True)
    return [
        {
            "test": test,
            "share": float((bought := steps > 0).mean()),
            "step": float(np.median(steps[bought])) if bought.any() else None,
            "failed": float((~gave[bought]).mean()) if bought.any() else 0.0,
            "worth": worth.get(place),
        }
        for place, (test, steps, gave) in enumerate(columns)
    ]


def _bought_by(model: Acquirer, task: Task) -> dict[str, float]:
    """The share of the cases for which the model itself buys each test, if it ever does."""
    shares = model.replay(Pool.of(task.restored).rows.values).state.attempted.mean(axis=0)
    return {test.name: float(share) for test, share in zip(task.tests, shares, strict=True) if share}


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
