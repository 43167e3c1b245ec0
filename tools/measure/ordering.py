"""Requirements, bundles, outages and new prices, on tables whose best policy is known."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import acqenv
import agents
from tools.measure.harness import SEEDS, header, row, spread

COST_WEIGHT = 0.02
_N_ROWS = 4000


class Problem(NamedTuple):
    """A table with the target ``y``, which its best policy always gets right, and that policy's mean bill."""

    frame: pd.DataFrame
    prices: dict[str, Any]
    best_bill: float

    def task(self, seed: int = 0) -> acqenv.Task:
        """The problem with its rows split."""
        return acqenv.Task.from_frame(self.frame, "y", prices=self.prices, keep=True, split_copies=True, seed=seed)


def problems(n: int = _N_ROWS) -> Iterator[tuple[str, Problem]]:
    """Beside the tests that matter, each has two cheap decoys that agree with the class in 60% of the rows."""
    rng = np.random.default_rng(0)
    a, b, c = rng.integers(2, size=(3, n))
    decoys = pd.DataFrame({f"decoy {k}": np.where(rng.random(n) < 0.6, a, 1 - a) for k in (1, 2)})
    noise, cheap = rng.normal(size=(2, n)).round(2), dict.fromkeys(decoys, 1)

    frame = decoys.assign(referral=noise[0], scan=noise[1], biopsy=a, y=a)
    chain = {"referral": 1, "scan": {"price": 2, "requires": "referral"}, "biopsy": {"price": 5, "requires": "scan"}}
    yield "one useless gateway", Problem(frame, cheap | chain | {"scan": 2}, 7)
    yield "two in a chain", Problem(frame, cheap | chain, 8)

    smokes, packs = np.where(c, "yes", "no"), np.where(c, 1 + a, np.nan)
    frame = decoys.assign(smoker=smokes, packs=packs, cough=np.where(c, b, a), y=a)
    prices = {"smoker": 1, "packs": {"price": 2, "requires": "smoker=yes"}, "cough": 4}
    yield "skip logic", Problem(frame, cheap | prices, 1 + 2 * c.mean() + 4 * (1 - c.mean()))

    def panel(price: float) -> dict[str, Any]:
        return cheap | {name: [4, {"price": price, "test": "panel"}] for name in ("glucose", "sodium")}

    frame = decoys.assign(glucose=a, sodium=b, y=[f"class {k}" for k in 2 * a + b])
    yield "a bundle for 7, or its parts for 8", Problem(frame, panel(7), 7)
    yield "a bundle for 9, or its parts for 8", Problem(frame, panel(9), 8)
    yield "a bundle for 7, of which one part for 4 is enough", Problem(frame.assign(y=a), panel(7), 4)
    frame = frame.assign(ward=c, y=[f"class {k}" for k in 2 * a + b * c])
    yield "the bundle for one ward, a part for the other", Problem(frame, panel(7) | {"ward": 0}, 4 + 3 * c.mean())


def twins(prices: tuple[float, float], noise: tuple[float, float] = (0.5, 0.5), n: int = _N_ROWS) -> Problem:
    """Two tests that measure the same quantity, each with its own noise, and three that tell nothing."""
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=n)
    frame = pd.DataFrame(rng.normal(size=(n, 3))).add_prefix("noise ")
    frame = frame.assign(first=rng.normal(2 * y, noise[0]), second=rng.normal(2 * y, noise[1]), y=y).round(2)
    return Problem(frame, dict.fromkeys(frame.columns[:3], 1) | {"first": prices[0], "second": prices[1]}, min(prices))


def rules(*names: str) -> None:
    """Accuracy and mean bill under requirements and overlapping panels, beside the best possible bill."""
    names = names or ("auto", "static", "protocol")
    header("task", "best bill", *names)
    for title, problem in problems():
        task, cells = problem.task(), []
        for agent in names:
            scores = acqenv.evaluate(_trained(task, agent, cost_weight=COST_WEIGHT), task)
            cells.append(f"{scores['accuracy']:.3f} for {scores['mean_spent']:.2f}")
        row(title, f"{problem.best_bill:.2f}", *cells)


def outages(agent: str = "auto") -> None:
    """Accuracy under a budget of one test, when the best is out and a noisier one is at hand."""
    problem, lines = twins((1, 1), noise=(0.3, 0.7)), []
    without = Problem(problem.frame.drop(columns="first"), dict.fromkeys(set(problem.prices) - {"first"}, 1), 1)

    def down(_: Any) -> None:
        raise ConnectionError

    for seed in SEEDS:
        task, lean = problem.task(seed), without.task(seed)
        rows, line = problem.frame.loc[task.test_table.index], dict[str, float]()
        for name, share in (("plain", 0.0), ("with outages", 0.1)):
            model = _trained(task, agent, budget=1, seed=seed, outages=share)
            trace = model.acquire(rows, sources={"first": down}, on_error="skip")
            line |= {f"{name}, all up": acqenv.evaluate(model, task)["accuracy"]}
            line |= {f"{name}, best test out": (trace.predictions == rows["y"]).mean()}
        lines.append(
            line | {"trained without it": acqenv.evaluate(_trained(lean, agent, budget=1, seed=seed), lean)["accuracy"]}
        )
    header(*lines[0])
    row(*(spread(lines, key, 3) for key in lines[0]))


def new_prices(agent: str = "auto") -> None:
    """Two equally good tests swap their prices of 2 and 10."""
    header("trained for", "kept", "before", "with_prices", "trained anew")
    old, new = twins((2, 10)), twins((10, 2))
    for title, terms in (("a cost weight of 0.02", {"cost_weight": COST_WEIGHT}), ("a budget of 5", {"budget": 5})):
        task, model = new.task(), _trained(old.task(), agent, **terms)
        pairs = ((model, old.task()), (model.with_prices(new.prices), task), (_trained(task, agent, **terms), task))
        cells = []
        for own, rows in pairs:
            scores, first = acqenv.evaluate(own, rows), own.start().next()
            cells.append(f"{first and first.test}: {scores['accuracy']:.3f} for {scores['mean_spent']:.2f}")
        row(title, model.details.get("chosen", agent), *cells)


def _trained(task: acqenv.Task, agent: str, **arguments: Any) -> agents.Acquirer:
    with warnings.catch_warnings(action="ignore"):
        return agents.train(task, agent, progress=False, n_threads=1, **arguments)
