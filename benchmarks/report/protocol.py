"""A ``protocol`` model as a flowchart on one page."""

from __future__ import annotations

from typing import Any

import numpy as np

from acqenv.episode.summary import show
from acqenv.problem.encoding import Feature
from acqenv.tables.reading.numbers import SECONDS
from agents import Acquirer
from benchmarks.report.templates import render
from generative.trees.chart import NO, NO_RESULT, YES, Chart


def render_protocol(model: Acquirer) -> str:
    """A page from which a person gets the model's own answers, with no computer.

    Parameters
    ----------
    model : Acquirer
        One of the agent ``protocol``.

    Returns
    -------
    str
        An HTML page.

    Examples
    --------
    >>> Path("protocol.html").write_text(render_protocol(model), encoding="utf-8")  # doctest: +SKIP
    """
    if not isinstance(chart := model.predictor, Chart):
        raise ValueError("Only a model of the agent 'protocol' that gives its own answers has a flowchart.")
    root = _step(model, chart, 0, 0, frozenset())
    return render("protocol.html", model=model, target=model.schema.target, root=root, n_rows=int(chart["n_cases"][0]))


def _step(model: Acquirer, chart: Chart, node: int, parent: int, bought: frozenset[int]) -> dict[str, Any]:
    """A box with its branches, or an answer."""
    if (place := int(chart["feature"][node])) < 0:
        return _answer(model, chart, node, parent)
    prices, feature = model.schema.prices, model.schema.features[place]
    route = [test for test in chart["route"][node].tolist() if test >= 0]
    tests = [
        {"test": own, "price": price, "only_if": [str(one) for one in own.requires if one.relation]}
        for own, price in zip((prices.tests[test] for test in route), prices.prices_along(route, bought), strict=True)
    ]
    done = [prices.tests[test].name for test in prices.sellers[feature.name] if test in bought]
    return {
        "feature": feature.name,
        "tests": tests,
        "done": done[0] if done else None,
        "branches": [
            (condition, _step(model, chart, int(chart["children"][node, branch]), node, bought.union(route)))
            for branch, condition in _conditions(feature, chart, node).items()
        ],
    }


def _conditions(feature: Feature, chart: Chart, node: int) -> dict[int, str]:
    """What leads down each branch, as it follows the feature's name."""
    if feature.categories is None:
        unit = feature.notation.unit
        number = chart["threshold"][node] * (100 if unit == "%" else 1)
        limit = f"{number:,.12g}" + {None: "", "%": "%", SECONDS: " seconds"}.get(unit, f" {unit}")
        limit = f"the year {number:.12g}" if feature.notation.date_format else limit
        return {NO: f" {limit} or less", YES: f" above {limit}", NO_RESULT: ": no result"}
    members = chart["members"][node, : len(feature.categories)]
    labels = np.array([show(label) for label in feature.categories], dtype=object)
    return {
        NO: f" is {' or '.join(labels[~members])}",
        YES: f" is {' or '.join(labels[members])}",
        NO_RESULT: ": no result",
    }


def _answer(model: Acquirer, chart: Chart, node: int, parent: int) -> dict[str, Any]:
    """A path that too few cases took has the belief of the box above it."""
    target, belief, n_cases = model.schema.target, chart["belief"][node : node + 1], int(chart["n_cases"][node])
    answer = target.objective.decide(belief)
    shown = target.decision.positive if target.decision.positive is not None else answer[0]
    return {
        "answer": target.decode(answer).tolist()[0],
        "is_referred": bool(target.objective.refers(belief)[0]),
        "chance": (target.classes[shown], float(belief[0, shown])) if target.classes else None,
        "n_cases": n_cases,
        "n_above": int(chart["n_cases"][parent]) if n_cases < chart.settings.min_rows and node else None,
    }
