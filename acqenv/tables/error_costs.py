"""What each wrong answer costs, from a mapping or from a file."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from acqenv.checks import check_number, listing
from acqenv.problem.encoding import Target
from acqenv.problem.names import find_label
from acqenv.tables.reading.numbers import read_number
from acqenv.tables.reading.options import ReadOptions
from acqenv.tables.reading.reader import about, open_table


def cost_matrix(costs: Any, target: Target) -> tuple[tuple[float, ...], ...]:
    """A row for each true class, with the cost of each answer. A right answer is free unless it is given a cost."""
    if isinstance(costs, str | Path):
        costs = _read(Path(costs), target)
    if not isinstance(costs, Mapping) or not costs:
        raise ValueError(f"error_costs must map each true class to the cost of missing it; got {costs!r}.")
    rows = {target.index_of("error_costs", label): own for label, own in costs.items()}
    classes, matrix = target.classes or (), np.where(np.eye(target.n_classes), 0, np.nan)
    if len(rows) < len(costs):
        raise ValueError("error_costs names a class twice.")
    for true, own in rows.items():
        answers = own if isinstance(own, Mapping) else {label: own for label in classes if label != classes[true]}
        for answer, cost in answers.items():
            what = f"The cost of answering {answer!r} for {classes[true]!r}"
            amount = read_number(cost) if isinstance(cost, str) else cost
            matrix[true, target.index_of("error_costs", answer)] = check_number(
                what, amount if amount == amount else cost
            )
    if np.isnan(matrix).any():
        true, answer = np.argwhere(np.isnan(matrix))[0]
        raise ValueError(f"error_costs does not say what it costs to answer {classes[answer]!r} for {classes[true]!r}.")
    if (matrix <= matrix.min(axis=1, keepdims=True)).all(axis=0).any():
        raise ValueError("With these error_costs one answer is always cheapest, so there is nothing to find out.")
    return tuple(map(tuple, matrix.tolist()))


def _read(path: Path, target: Target) -> dict[str, Any]:
    """Lines of ``label,cost`` or of ``true,answered,cost``, or a matrix with the answers across the top."""
    frame = open_table(path, ReadOptions(header=False, skip_footer=0)).frame
    first, *rest = lines = [[str(cell) for cell in line] for line in frame.to_numpy()]
    is_class = [find_label(cell, target.classes or ()) is not None for cell in first]
    if len(first) > 2 and all(is_class[1:]) and not is_class[0]:
        return {true: {a: cost for a, cost in zip(first[1:], costs, strict=True) if cost} for true, *costs in rest}
    lines, costs = lines if is_class[0] else rest, dict[str, Any]()
    with about(path):
        if len(first) not in (2, 3):
            raise ValueError(
                f"Error costs need the columns label and cost, or true, answered and cost; got {listing(first)}."
            )
        if len({tuple(line[:-1]) for line in lines}) < len(lines):
            raise ValueError("A mistake is given two costs.")
    for true, *answer, cost in lines:
        costs[true] = {**costs.get(true, {}), answer[0]: cost} if answer else cost
    return costs
