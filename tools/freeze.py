"""Train the models that ship with the built-in ids: ``python -m tools.freeze [TASK ...]``.

It trains those that have no file. To rebuild one, delete its file first. Training differs in its last bits between
machines, and the weights are part of an id, so other weights for a released id need a new version of it.
"""

from __future__ import annotations

import hashlib
import json
import sys
from collections.abc import Iterable
from pathlib import Path

from acqenv import load_task, task_names
from acqenv.models.cache import FROZEN_INDEX, fit_default, problem_key


def freeze(names: Iterable[str], index: Path = FROZEN_INDEX) -> None:
    """Write these tasks' default predictors and generators beside the index, and enter them in it."""
    entries = json.loads(index.read_text()) if index.exists() else {}
    for task in map(load_task, names):
        for family in task.families:
            key = problem_key(family, task)  # tasks with the same rows may share a model
            path = index.with_name(entries[key]["file"] if key in entries else f"{task.name}-{family}.safetensors")
            if not path.exists():
                fit_default(family, task).save(path)
            entries[key] = {"file": path.name, "sha256": hashlib.sha256(path.read_bytes()).hexdigest()}
            index.write_text(json.dumps(entries, indent=1) + "\n")


if __name__ == "__main__":
    freeze(sys.argv[1:] or task_names())
