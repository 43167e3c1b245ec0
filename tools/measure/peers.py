"""Our published baselines beside other people's code for them, on the same rows and budgets."""

from __future__ import annotations

import time
import warnings

import numpy as np

import acqenv
from tools.measure import catalogue
from tools.measure.harness import header, row

_TEN = tuple(range(1, 11))
#: By task and agent: the budgets, and the peer's accuracies in percent. docs/figures.md says whose code each is.
PEERS: dict[str, tuple[tuple[int, ...], tuple[float, ...]]] = {
    "Cube:dime": (_TEN, (33.1, 60.6, 81.4, 88.2, 91.5, 92.7, 93.5, 93.9, 94.9, 95.1)),
    "Cube:gdfs": (_TEN, (33.2, 61.5, 80.2, 87.2, 90.8, 92.8, 93.7, 94.0, 94.9, 95.3)),
    "Spambase:dime": (_TEN, (79.8, 84.4, 88.5, 89.7, 89.1, 89.9, 90.3, 90.5, 90.6, 90.3)),
    "Spambase:gdfs": (_TEN, (77.5, 82.8, 87.5, 88.1, 89.1, 90.9, 90.6, 91.3, 92.1, 93.3)),
    "Letter:dime": ((2, 3, 4, 6, 8), (25.7, 54.8, 72.1, 87.4, 90.4)),
    "California4:dime": (_TEN[:8], (44.6, 49.3, 63.3, 68.8, 70.3, 71.7, 71.8, 71.9)),
    "California4:sefa": (_TEN[:8], (47.9, 56.8, 65.4, 70.7, 71.9, 73.1, 73.2, 73.0)),
}


def peers(*cells: str, split: str = "test", settings: dict | None = None) -> None:
    """dime, gdfs and sefa with seed 0, each trained once for all budgets. Name cells as in Letter:dime."""
    import agents

    header("task", "agent", "mean", "the peer's", "largest budget", "the peer's", "CPU s")
    for cell in cells or PEERS:
        (name, agent), (budgets, theirs) = cell.split(":"), PEERS[cell]
        with warnings.catch_warnings(action="ignore"):  # Spambase's tails are long
            task = (
                acqenv.load_task(name) if name == "Cube" else acqenv.Task.from_frame(**catalogue.whole(name), keep=True)
            )
        started = time.process_time()
        model = agents.train(task, agent, (budgets[0], budgets[-1]), settings=settings, progress=False, n_threads=1)
        seconds = time.process_time() - started
        ours = [100 * acqenv.evaluate(model, task, split=split, budget=budget)["accuracy"] for budget in budgets]
        row(
            name,
            agent,
            *(f"{one:.1f}" for one in (np.mean(ours), np.mean(theirs), ours[-1], theirs[-1])),
            f"{seconds:.0f}",
        )
