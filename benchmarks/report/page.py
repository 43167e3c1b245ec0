"""One self-contained HTML page about a trained model."""

from __future__ import annotations

from pathlib import Path

import jinja2
import numpy as np

from acqenv import Task
from acqenv.checks import printable
from acqenv.episode.summary import show
from acqenv.models.choice import model_name
from agents import Acquirer
from agents.training.sampled import about_samples
from benchmarks.report import curves, plots, summary


def render_report(model: Acquirer, task: Task) -> str:
    """Describe what `model` does on `task`'s test rows. The page has no script, and fetches nothing.

    Unlike a saved model, it shows the values of a few test rows, as examples.

    Parameters
    ----------
    model : Acquirer
    task : Task
        The one that the model was trained on.

    Returns
    -------
    str
        An HTML page.

    Examples
    --------
    >>> Path("report.html").write_text(render_report(model, task), encoding="utf-8")  # doctest: +SKIP
    """
    model.evaluation_defaults(task)
    result = model.replay(task.test.values)
    curve, state = curves.quality_curve(model, task, result), result.state
    tests = [
        {"test": test, "share": float(bought.mean()), "step": float(np.median(steps[bought])) if bought.any() else None}
        for test, steps, bought in zip(task.tests, state.position.T, state.attempted.T, strict=True)
    ]
    fidelity = model.details.get("fidelity")
    pages = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    pages.filters |= {"show": show, "data_urls": plots.to_data_urls}
    return pages.get_template("report.html").render(
        task=task,
        model=model,
        predictor=model_name(model.predictor),
        notices=[*model.details.get("warnings", ()), *task.notices],
        curve=curve,
        fidelity=fidelity,
        about_samples=fidelity and about_samples(fidelity),
        tests=sorted(tests, key=lambda line: -line["share"]),
        known=[feature.name for feature in task.schema.known],
        examples=summary.examples(task, result),
        figures={
            "quality": plots.quality_against_spend(curve),
            "when": plots.purchases_by_step(task, result),
            "whom": plots.purchases_by_class(task, result),
            "where": plots.purchases_in_pictures(task, result) if task.picture else None,
            "calibration": plots.calibration(task, result),
            "samples": plots.real_beside_sampled(fidelity["columns"]) if fidelity else None,
        },
    )
