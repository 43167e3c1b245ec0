"""Made-up rows with a followed model's answers, by which a saved folder knows that model again."""

from __future__ import annotations

import numpy as np

from acqenv.models.completions import Completions
from acqenv.problem.schema import Schema
from generative.fitting.weights import Arrays

_ROWS, _MOST_CELLS = 1500, 2**17
_HALVINGS = 6  # bring a row close to where the answer changes, but not within the rounding of another machine
_CLOSE = 1e-4  # of the range of a number


def probes_of(completions: Completions) -> Arrays:
    """Drawn rows and, for classes, pairs on either side of a border, where even a small change to a model shows."""
    schema, rng = completions.schema, np.random.default_rng(0)
    blank = np.zeros((min(_ROWS, _MOST_CELLS // len(schema.features)), len(schema.features)), dtype=np.float32)
    rows, targets = completions.sample_missing(blank, blank > 0, rng)
    if schema.target.n_classes:
        others = rng.permutation(len(rows))
        own = np.flatnonzero(targets != targets[others])[: len(rows) // 4]
        near, far = rows[own], rows[others[own]]
        for _ in range(_HALVINGS if len(own) else 0):
            middle, either = (near + far) / 2, np.where(rng.random(near.shape) < 0.5, near, far)
            middle = np.where(np.isnan(middle) | np.array(schema.columns.cardinalities, dtype=bool), either, middle)
            is_near = (completions.targets(schema.raw(middle)) == targets[own])[:, None]
            near, far = np.where(is_near, middle, near), np.where(is_near, far, middle)
        rows = np.vstack([rows, near, far])
    return {"rows": rows, "targets": completions.targets(schema.raw(rows))}


def check_same(schema: Schema, probes: Arrays, where: object) -> None:
    """Raise unless the schema's followed model gives the answers that the probes record."""
    start = f"The model given as follow= (--follow) is not the one that {where} was trained for"
    try:
        found = schema.followed.targets(schema.target, schema.raw(probes["rows"]))  # type: ignore[union-attr]
    except ValueError as error:
        raise ValueError(f"{start}. {error}") from error
    if n := int((np.abs(found - probes["targets"]) > _CLOSE).sum()):
        raise ValueError(
            f"{start}: it decides differently on {n:,} of {len(found):,} made-up cases. Train again for it."
        )
