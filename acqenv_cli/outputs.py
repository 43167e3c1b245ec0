"""The files that ``acqenv train`` writes beside a model."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from acqenv import Task
    from acqenv.episode.replay import Replay
    from agents import Acquirer, CrossValidation

#: By what the command calls each.
FILES = {
    "report": "report.html",
    "flowchart": "protocol.html",
    "tests by class": "purchases.png",
    "each test row": "results.csv",
    "each row, by fold": "folds.csv",
}


def write_outputs(
    folder: Path, model: Acquirer, task: Task, result: Replay, by: Sequence[str], folds: CrossValidation | None
) -> Iterator[tuple[str, Path]]:
    """Write those that apply, and yield what each is called and where it is."""
    from acqenv.tables.writing import write_table
    from agents.serving.results import results_table
    from benchmarks import render_protocol, render_report
    from benchmarks.report import plots
    from generative.files import write_whole

    paths = {title: folder / name for title, name in FILES.items()}
    for path in paths.values():  # if this run is killed, an earlier model's must not pass for this one's
        path.unlink(missing_ok=True)
    write_table(paths["each test row"], results_table(model, task, result).reset_index())
    if folds is not None:
        write_table(paths["each row, by fold"], folds.rows.reset_index())
    if model.details["agent"] == "protocol":
        write_whole(paths["flowchart"], render_protocol(model).encode())
    by_class = plots.purchases_in_pictures if task.picture else plots.purchases_by_class
    write_whole(paths["tests by class"], plots.to_png(by_class(task, result)))
    write_whole(paths["report"], render_report(model, task, by=by).encode())
    yield from ((title, path) for title, path in paths.items() if path.exists())
