"""A small screening problem whose cheapest policy can be worked out exactly."""

from __future__ import annotations

from functools import cache
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from acqenv import Task

PRIOR = np.array([0.2, 0.8])  # ill, well
PRICES = {"history": 1, "exam": 3, "blood": 6, "scan": 15, "noise": 1}
#: The chance that each test is positive, for the ill and for the well. Given the state, the tests are independent.
POSITIVE = np.array([[0.7, 0.35], [0.8, 0.25], [0.85, 0.12], [0.97, 0.03], [0.5, 0.5]])
FALSE_ALARM = 60


#: The stakes of a case, where there are any, each as likely as the others.
AMOUNTS = (0.25, 1.0, 4.0)


def screening_task(ratio: float, n_rows: int = 20_000, *, has_amounts: bool = False, **options: Any) -> Task:
    """Missing an ill case costs `ratio` false alarms. The `options` are further ones of the task."""
    rng = np.random.default_rng(0)
    state = rng.choice(2, n_rows, p=PRIOR)
    frame = pd.DataFrame(rng.random((n_rows, len(PRICES))) < POSITIVE.T[state], columns=list(PRICES)).astype(int)
    frame, prices = (
        frame.assign(state=np.array(["ill", "well"])[state]),
        PRICES | {"amount": 0} if has_amounts else PRICES,
    )
    frame = frame.assign(amount=rng.choice(AMOUNTS, n_rows)) if has_amounts else frame
    costs = {"ill": ratio * FALSE_ALARM, "well": FALSE_ALARM}
    return Task.from_frame(frame, "state", prices=prices, error_costs=costs, **options)


def optimum(ratio: float, amount: float = 1.0, referral_cost: float = np.inf, drop: str = "") -> float:
    """The least expected total cost of any policy that does without the test `drop`, by dynamic programming."""

    @cache
    def cost(results: tuple[int | None, ...]) -> float:
        joint = _joint(results)
        options = [*(amount * FALSE_ALARM * joint * [ratio, 1]), referral_cost * joint.sum()]
        for test, (name, price) in enumerate(PRICES.items()):
            if results[test] is None and name != drop:
                options.append(
                    price * joint.sum() + sum(cost((*results[:test], one, *results[test + 1 :])) for one in (0, 1))
                )
        return float(min(options))

    return cost((None,) * len(PRICES))


def expected_cost(model: Any, ratio: float, amount: float = 1.0) -> float:
    """A model's expected total cost, exactly: it is run on every possible set of results."""
    cases = list(product((0, 1), repeat=len(PRICES)))
    trace = model.acquire(pd.DataFrame(cases, columns=list(PRICES)).assign(amount=amount))
    joint = np.array(list(map(_joint, cases)))
    mistakes = np.where(trace.predictions == "ill", joint[:, 1], ratio * joint[:, 0]) * FALSE_ALARM * amount
    mistakes = np.where(trace.referred, (model.schema.target.referral_cost or 0) * joint.sum(axis=1), mistakes)
    return float(trace.spent @ joint.sum(axis=1) + mistakes.sum())


def _joint(results: tuple[int | None, ...]) -> np.ndarray:
    """The chance of these results together with each state."""
    known = [own if result else 1 - own for own, result in zip(POSITIVE, results, strict=True) if result is not None]
    return np.prod([PRIOR, *known], axis=0)
