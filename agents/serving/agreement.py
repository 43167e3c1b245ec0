"""The thriftiest level of spending at which a model keeps to the answers of the one that it follows."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence

import numpy as np

from acqenv.problem.encoding import Target
from acqenv.scoring.bounds import lower_bound
from agents.serving.guarantee import Guarantee
from agents.serving.levels import Change, levels
from agents.serving.model import TrainedModel
from generative import Rows
from generative.data.rows import joined

_LEVELS, _STRIDES = 512, 14
_ROUNDING = 1e-6  # of an encoded number


def agrees(target: Target, asked: Guarantee, predictions: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """(n,) bool: the answers that are the followed model's own, or within the tolerance of it."""
    if target.n_classes:
        return target.objective.decide(predictions) == targets
    return np.abs(predictions - targets) <= (asked.tolerance or 0) / target.span + _ROUNDING


def thriftiest(
    model: TrainedModel,
    asked: Guarantee,
    plays: Sequence[tuple[TrainedModel, Rows]],
    groups: np.ndarray,
    may_spend_less: bool,
) -> Change:
    """Each of `plays` is this model or one that stands in for it, and rows that it has not seen.

    Beside stand-ins, the model itself must hold on those rows too. Many cases may share a state, such as a few zeros,
    and at one level it may stop there where they go on.
    A row that has missed at a more lavish level counts as a miss at a thriftier one too, where it was only lucky.
    """
    target = model.schema.target
    most = 1.0 if may_spend_less and target.error_costs is not None else None if may_spend_less else model.cost_weight
    changes, missed = levels(model, _LEVELS, most=most) or [lambda same: same], dict[tuple[bool, int], np.ndarray]()

    itself = [(model, joined(*(rows for _, rows in plays)))]

    def holds_for(is_own: bool, place: int) -> bool:
        each = [
            agrees(target, asked, changes[place](one).replay(rows.values)[1], rows.targets)
            for one, rows in (itself if is_own else plays)
        ]
        missed[is_own, place] = ~np.concatenate(each)
        hits = ~np.any([own for (kind, other), own in missed.items() if kind == is_own and other >= place], axis=0)
        return lower_bound(hits.astype(float), asked.rate, asked.confidence or 0, groups) == 1

    def holds(place: int) -> bool:
        return holds_for(False, place) and (len(plays) == 1 or holds_for(True, place))

    # Lavish levels are slow to play, so it first goes in strides from the thrifty end.
    strides = np.unique(np.linspace(0, len(changes) - 1, _STRIDES).astype(int)).tolist()
    if (end := next(filter(holds, strides), None)) is None:
        reached = 1 - max(own.mean() for (_, place), own in missed.items() if place == strides[-1])
        raise ValueError(
            f"No level of spending can promise an agreement of {asked.rate}. Buying all that it may, the policy agrees "
            f"on {reached:.1%} of the {len(groups):,} calibration rows. Allow a higher budget or more rounds, add "
            "rows, or ask for less."
        )
    start = max((place + 1 for place in strides if place < end), default=0)
    return changes[bisect_left(range(end), True, lo=start, key=holds)]
