"""Train and score one method on one table. It is run as a script, so that it can import another version of acqenv."""

from __future__ import annotations

import json
import pickle
import sys
import time
import warnings
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import acqenv


def run(method: str, table: dict[str, Any], budgets: list[int], seed: int, options: dict[str, Any]) -> dict[str, Any]:
    """The scores at each budget, the CPU seconds of training, and the answers under the middle budget."""
    gaps: dict[str, Any] = {"empty": "no result"} if hasattr(acqenv, "current_practice") else {}  # as in the release
    task = acqenv.Task.from_frame(**table, **gaps, keep=True, seed=seed)
    if method in ("stepwise", "lightgbm"):
        from tools.measure import yardstick

        return getattr(yardstick, method)(task, budgets, seed)
    import sklearn.ensemble  # noqa: F401 (imports are not timed)
    import torch._dynamo  # noqa: F401

    import agents

    caps: list[Any] = [None] if "mean_spend" in options else list(budgets)
    budget, started = caps[0] if len(caps) == 1 else (caps[0], caps[-1]), time.process_time()
    with ExitStack() as stack:
        if "without" in (options := dict(options)):
            from tools.measure.ablations import ABLATIONS

            stack.enter_context(ABLATIONS[options.pop("without")]())
        model = agents.train(task, "auto", budget, seed=seed, n_threads=1, progress=False, **options)
    seconds, scores = time.process_time() - started, [acqenv.evaluate(model, task, budget=cap) for cap in caps]
    found = {
        key: [one[key] for one in scores] for key in ("log_loss", "accuracy", "mae", "mean_spent") if key in scores[0]
    }
    answers = model.acquire(table["test"][:1000], caps[len(caps) // 2]).predictions.tolist()
    return found | {"seconds": seconds, "answers": answers, "summary": model.details.get("summary")}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with Path(sys.argv[1]).open("rb") as file:
        print(json.dumps({"runs": [run(*job) for job in pickle.load(file)]}))
