"""A ``protocol`` model as a flowchart on one page."""

from __future__ import annotations

from typing import Any

import numpy as np

from acqenv.episode.summary import show
from acqenv.tables.numbers import SECONDS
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
    root = _step(model, chart, 0, frozenset())
    return render("protocol.html", model=model, target=model.schema.target, root=root, n_rows=int(chart["n_cases"][0]))


def _step(model: Acquirer, chart: Any, node: int, bought: frozenset[int]) -> dict[str, Any]:
    target, prices, belief = model.schema.target, model.schema.prices, chart["belief"][node : node + 1]
    if (place := int(chart["feature"][node])) < 0:
        answer = target.objective.decide(belief)
        shown = target.decision.positive if target.decision.positive is not None else answer[0]
        chance = target.n_classes and (target.classes[shown], float(belief[0, shown]))  # type: ignore[index]
        return {"answer": target.decode(answer).tolist()[0], "chance": chance, "n_cases": int(chart["n_cases"][node])}
    feature, route = model.schema.features[place], [test for test in chart["route"][node].tolist() if test >= 0]
    if feature.categories is None:
        unit = feature.notation.unit
        number = chart["threshold"][node] * (100 if unit == "%" else 1)
        limit = f"{number:,.12g}" + {None: "", "%": "%", SECONDS: " seconds"}.get(unit, f" {unit}")
        conditions = {NO: f"{limit} or less", YES: f"above {limit}"}
    else:
        members = chart["members"][node, : len(feature.categories)]
        labels = np.array([show(label) for label in feature.categories], dtype=object)
        conditions = {NO: " or ".join(labels[~members]), YES: " or ".join(labels[members])}
    steps = prices.prices_along(route, bought).tolist()
    tests = [
        {"name": own.name, "price": price, "only_if": [str(one) for one in own.requires if one.relation]}
        for own, price in zip((prices.tests[test] for test in route), steps, strict=True)
    ]
    return {
        "feature": feature.name,
        "tests": tests,
        "branches": [
            (condition, _step(model, chart, int(chart["children"][node, branch]), bought.union(route)))
            for branch, condition in (conditions | {NO_RESULT: "no result"}).items()
        ],
    }
