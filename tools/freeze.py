"""Train the models that ship with the built-in ids: ``python -m tools.freeze [TASK ...]``.

It trains those that have no file. To rebuild one, delete its file first. Training differs in its last bits between
machines, and the weights are part of an id, so other weights for a released id need a new version of it.
"""

from __future__ import annotations

import hashlib
import json
import sys
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from acqenv import Task, load_task, task_names
from acqenv.models.cache import FROZEN_INDEX, fit_default, problem_key
from benchmarks.runner.suites import SUITES
from generative.fitting.weights import pack, unpack

#: Weights whose names end so are nearly all of a file. The levels are left out, since samples take them as values.
_LARGE = ("table", "output", "weight")


def freeze(names: Iterable[str], index: Path = FROZEN_INDEX) -> None:
    """Write these tasks' default predictors and generators beside the index, and enter them in it."""
    entries = json.loads(index.read_text()) if index.exists() else {}
    for name, task, families in chain.from_iterable(map(_variants, names)):
        for family in families:
            key = problem_key(family, task)  # tasks with the same rows may share a model
            path = index.with_name(entries[key]["file"] if key in entries else f"{name}-{family}.safetensors")
            if not path.exists():
                path.write_bytes(packed(fit_default(family, task)))
            entries[key] = {"file": path.name, "sha256": hashlib.sha256(path.read_bytes()).hexdigest()}
            index.write_text(json.dumps(entries, indent=1) + "\n")


def _variants(name: str) -> Iterator[tuple[str, Task, tuple[str, ...]]]:
    """The task as its id has it, with both models. Then as any suite has it, with the predictor that scores it."""
    yield name, (task := load_task(name)), task.families
    for suite, entries in SUITES.items():
        if name in entries:
            yield f"{name}-{suite}", (task := entries[name].load(name)), task.families[:1]


def packed(model: Any) -> bytes:
    """The model's file, with its large weights in half precision, so that all tasks fit in 20 MB."""
    config, arrays = unpack(model.to_bytes())
    return pack(
        config, arrays | {name: one.astype(np.float16) for name, one in arrays.items() if name.endswith(_LARGE)}
    )


if __name__ == "__main__":
    freeze(sys.argv[1:] or task_names())
