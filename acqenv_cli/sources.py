"""From a command's SOURCE, a built-in name or a file, to a task."""

from __future__ import annotations

import hashlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

from acqenv_cli.printing import complain

if TYPE_CHECKING:
    from acqenv import Task
    from agents import Acquirer


def is_built_in(source: str, file_options: dict[str, Any]) -> bool:
    import acqenv
    from acqenv.checks import suggest

    if source in acqenv.task_names() and not (file_options and Path(source).is_file()):
        if file_options:
            raise ValueError(
                f"--{next(iter(file_options)).replace('_', '-')} is for files, and {source} is a built-in task."
            )
        return True
    if not Path(source).expanduser().exists():
        raise FileNotFoundError(
            f"{source} is neither a file nor a built-in task.{suggest(source, acqenv.task_names())}"
        )
    return False


def task_to_train(
    source: str, table: dict[str, Any], task_options: dict[str, Any], seed: int
) -> tuple[Task, dict[str, Any]]:
    """The task, and what `evaluate` will need to know of its origin."""
    import acqenv

    if is_built_in(source, {key: value for key, value in table.items() if key != "error_costs"}):
        return acqenv.load_task(source, **task_options, **table), {"task_options": task_options}
    if task_options:
        raise ValueError(f"--task-option is for built-in tasks, and {source} is a file.")
    if "target" not in table:
        raise ValueError(f"Name the column to predict with --target. To see the columns, run acqenv inspect {source}.")
    task = acqenv.Task.from_file(source, seed=seed, **table)
    return task, {"file_sha256": _sha256(Path(source))}


def load_model(
    folder: Path, prices: Path | None = None, calibrate: Path | None = None, without_guarantee: bool = False
) -> Acquirer:
    """A saved model, after any changes."""
    import agents

    model = agents.load(folder)
    model = model.without_guarantee() if without_guarantee else model
    if prices is None:
        return model.with_cost_weight(model.cost_weight, calibrate=calibrate)
    return model.with_prices(prices, calibrate=calibrate)


def task_to_score(model: Acquirer, path: Path, reading: dict[str, Any]) -> Task:
    from acqenv.scoring import held_out
    from acqenv.tables.reading.options import ReadOptions
    from acqenv.tables.reading.reader import open_table

    options = ReadOptions(**reading)
    table = open_table(path, options, [model.schema.target.name])
    schema = model.schema.with_missing(options.na_values)
    task = held_out.task_to_score(schema, table, model.details.get("origin"), path.stem)
    if _sha256(path) == model.details.get("file_sha256") and not any("held-out" in one for one in task.notices):
        raise ValueError(held_out.TRAINED_ON)  # the file is read with other options, or its split was not recorded
    for notice in task.notices:
        complain("warning", notice)
    return task


def _sha256(path: Path) -> str:
    with path.expanduser().open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
