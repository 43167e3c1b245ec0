"""One trained model at several levels of spending."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from acqenv.episode.policies import FixedOrder
from agents.policies.greedy import GreedyPolicy
from agents.serving.model import TrainedModel

Change = Callable[[Any], Any]  # of a model


def levels(model: TrainedModel, n: int, beyond: float = 1.0, most: float | None = None) -> list[Change]:
    """Up to `n` levels, from the thriftiest to the most lavish.

    The cost weights begin at `most`, or else `beyond` times the highest that it was trained for.
    """
    policy = model.policy
    order = policy.order if isinstance(policy, GreedyPolicy) and policy.is_fixed else policy
    if isinstance(order, FixedOrder):
        lengths = np.unique(np.geomspace(1, len(order.order) + 1, n).round().astype(int) - 1)
        return [
            partial(_with_length, order, length)
            for length in lengths.tolist()
            if most is None or length >= order.length
        ]
    if (span := model.cost_weight_range) is None:
        return []
    first = beyond * span[1] if most is None else most
    weights = np.geomspace(first, min(span[0], first), n - 1).tolist() if first else []
    return [partial(TrainedModel._at, cost_weight=weight) for weight in (*weights, 0.0)]


def _with_length(order: FixedOrder, length: int, model: TrainedModel) -> TrainedModel:
    policy, cut = model.policy, FixedOrder(order.schema, order.order, length)
    return dataclasses.replace(
        model, policy=dataclasses.replace(policy, order=cut) if isinstance(policy, GreedyPolicy) else cut
    )
