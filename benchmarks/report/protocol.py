"""A ``protocol`` model as a flowchart on one page."""

from __future__ import annotations

from typing import Any

import numpy as np

from acqenv.episode.summary import show
from acqenv.problem.prices import MICRO
from acqenv.tables.numbers import SECONDS
from agents import Acquirer
from benchmarks.report.pages import render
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
    feature, test = model.schema.features[place], int(prices.test_of_feature[place])
    if feature.categories is None:
        unit = feature.notation.unit
        number = chart["threshold"][node] * (100 if unit == "%" else 1)
        limit = f"{number:,.12g}" + {None: "", "%": "%", SECONDS: " seconds"}.get(unit, f" {unit}")
        conditions = {NO: f"{limit} or less", YES: f"above {limit}"}
    else:
        members = chart["members"][node, : len(feature.categories)]
        labels = np.array([show(label) for label in feature.categories], dtype=object)
        conditions = {NO: " or ".join(labels[~members]), YES: " or ".join(labels[members])}
    is_new, before = test >= 0 and test not in bought, np.isin(range(len(prices.tests)), list(bought))
    return {
        "feature": feature.name,
        "test": prices.tests[test] if is_new else None,
        "price": float(prices.micro_asking((before @ prices.in_group)[None])[0, test]) / MICRO,
        "branches": [
            (condition, _step(model, chart, int(chart["children"][node, branch]), bought | {test} - {-1}))
            for branch, condition in (conditions | {NO_RESULT: "no result"}).items()
        ],
    }
