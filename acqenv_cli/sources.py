"""From a command's SOURCE, a built-in name or a file, to a task."""

from __future__ import annotations

import hashlib
import warnings
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from acqenv_cli.printing import complain

if TYPE_CHECKING:
    from acqenv import Task
    from acqenv.problem.schema import Schema
    from agents import Acquirer

_ENOUGH_TEST_ROWS, _FOLDS = 400, 5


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
    source: str, table: dict[str, Any], task_options: dict[str, Any], seed: int, cv: int | None
) -> tuple[Task, dict[str, Any], int]:
    """The task, what `evaluate` will need to know of its origin, and the folds that are to score it, if any."""
    import acqenv

    if is_built_in(source, {key: value for key, value in table.items() if key not in ("error_costs", "referral_cost")}):
        if cv:
            raise ValueError(f"--cv is for files, and {source} is a built-in task.")
        return acqenv.load_task(source, **task_options, **table), {"task_options": task_options}, 0
    if task_options:
        raise ValueError(f"--task-option is for built-in tasks, and {source} is a file.")
    if not table.keys() & {"target", "follow"}:
        raise ValueError(f"Name the column to predict with --target. To see the columns, run acqenv inspect {source}.")
    origin, own_splits = {"file_sha256": _sha256(Path(source))}, sorted({"val", "test"} & table.keys())
    if cv and own_splits:
        raise ValueError(f"Cross-validation makes its own splits, so it takes no {own_splits[0]} table.")
    if not cv:
        with warnings.catch_warnings(record=True) as caught:
            task = acqenv.Task.from_file(source, seed=seed, **table)
        if cv == 0 or own_splits or len(task.test) >= _ENOUGH_TEST_ROWS or len(task.test) < _FOLDS:
            for notice in caught:
                warnings.warn(notice.message, stacklevel=1)
            return task, origin, 0
    from agents.cross_validation import whole_task

    return whole_task(source, seed=seed, name=Path(source).stem, **table), origin, cv or _FOLDS


def load_model(
    folder: Path,
    prices: Path | None = None,
    calibrate: Path | None = None,
    without_guarantee: bool = False,
    follow: Any = None,
) -> Acquirer:
    """A saved model, after any changes."""
    import agents

    model = agents.load(folder, follow=follow)
    model = model.without_guarantee() if without_guarantee else model
    if prices is None:
        return model.with_cost_weight(model.cost_weight, calibrate=calibrate)
    return model.with_prices(prices, calibrate=calibrate)


def task_to_score(
    model: Acquirer, source: str, split: str, reading: dict[str, Any], empty: str | None, like: Acquirer | None = None
) -> Task:
    """The rows in the model's encoding. An empty cell means what it did in training: of `like`, if that is given."""
    import acqenv
    from acqenv.problem.records import NO_RESULT, meaning_of_empty

    if is_built_in(source, reading | ({"empty": empty} if empty else {})):
        own = model.details.get("task_options", {}) if source == model.details["task"] else {}
        task = acqenv.load_task(source, **own)
        costs = {name: getattr(model.schema.target, name) for name in ("error_costs", "referral_cost")}
        target = replace(task.target, **costs)
        return replace(task, schema=replace(task.schema, target=target))
    if split != "test":
        raise ValueError("--split is for built-in tasks. Of a file, all rows that are new to the model are scored.")
    prices, always = model.schema.prices, (like or model).schema.prices.always_ordered
    if empty is not None:
        always = tuple(prices.index) if meaning_of_empty("--empty", empty) == NO_RESULT else ()
    return _file_to_score(
        model, replace(model.schema, prices=replace(prices, always_ordered=always)), Path(source), reading
    )


def _file_to_score(model: Acquirer, schema: Schema, path: Path, reading: dict[str, Any]) -> Task:
    from acqenv.scoring import held_out
    from acqenv.tables.logs import unescaped
    from acqenv.tables.reading.options import ReadOptions
    from acqenv.tables.reading.reader import open_table

    options = ReadOptions(**reading)
    table = unescaped(open_table(path, options, [model.schema.target.name]))
    task = held_out.task_to_score(schema.with_missing(options.na_values), table, model.details.get("origin"), path.stem)
    if _sha256(path) == model.details.get("file_sha256") and not any("held-out" in one for one in task.notices):
        raise ValueError(held_out.TRAINED_ON)  # the file is read with other options, or its split was not recorded
    for notice in task.notices:
        complain("warning", notice)
    return task


def _sha256(path: Path) -> str:
    with path.expanduser().open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
