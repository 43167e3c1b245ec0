"""Train on records with gaps, in whichever version of acqenv is on the path. Run by :mod:`tools.measure.records`."""

from __future__ import annotations

import json
import pickle
import sys
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import acqenv
import agents


def by_row(trace: Any, truths: pd.Series, table: dict[str, Any]) -> np.ndarray:
    """Each row's total cost, whether it is right, or its absolute error."""
    if table["kind"] == "regression":
        return np.abs(trace.predictions - truths.to_numpy())
    is_right = trace.predictions == truths.to_numpy()
    costs = table.get("error_costs")
    return is_right * 1.0 if costs is None else trace.spent + ~is_right * truths.map(costs).to_numpy()


def run(table: dict[str, Any], budget: Any, new: pd.DataFrame, whole: pd.DataFrame, seed: int) -> dict[str, Any]:
    """`table` has the arguments of the task, `new` complete new rows, and `whole` the test rows without their gaps."""
    task, started = acqenv.Task.from_frame(**table, seed=seed), time.process_time()
    model = agents.train(task, "auto", budget, seed=seed, n_threads=1, progress=False)
    found: dict[str, Any] = {"seconds": time.process_time() - started}
    scores, trace, target = acqenv.evaluate(model, task), model.acquire(new), table["target"]
    found["reported"] = next(scores[key] for key in ("mean_total_cost", "accuracy", "mae") if key in scores)
    found["true"] = by_row(trace, new[target], table).mean()
    found["noise"] = np.mean(["noise" in order for order in trace.order])
    found["true_on_test"] = by_row(model.acquire(whole), whole[target], table).mean()
    if scores.get("restored_share"):
        from tools.measure.records import interval_of, weighted_estimate

        found |= {"interval": interval_of(model, task), "weighted": weighted_estimate(model, task, table)}
    return found


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    import sklearn.ensemble  # noqa: F401  (so that importing is not timed)

    print(json.dumps({"runs": [run(*job) for job in pickle.loads(Path(sys.argv[1]).read_bytes())]}))
