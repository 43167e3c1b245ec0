"""Following a user's model: what a guaranteed agreement costs, beside the rule that one would write by hand."""

from __future__ import annotations

import os
import time
import warnings
from functools import partial
from itertools import combinations, product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from acqenv import Task, evaluate
from tools.measure.harness import header, row

_FILES: dict[str, tuple[str, dict[str, Any], Any]] = {
    "Spambase": ("spambase/spambase.data", {"header": None}, 57),
    "Bank": ("bank/bank-full.csv", {"sep": ";"}, "y"),
    "ICU": ("physionet2012/physionet.csv", {}, "Outcome"),
}
_AGREEMENT, _FITTED_ROWS, _NEW_ROWS = 0.98, 1000, 2500
_HOW: dict[str, Any] = {"n_threads": 1, "progress": False}


def table(name: str) -> tuple[pd.DataFrame, pd.Series]:
    """The rows in a fixed random order, and their labels."""
    path, how, target = _FILES[name]
    frame = pd.read_csv(Path(os.environ["ACQENV_DATA"], path), **how).sample(frac=1, random_state=0)
    labels = frame.pop(target)
    return frame.rename(columns=str), labels


def pipeline(kind: str, frame: pd.DataFrame, labels: pd.Series) -> Any:
    """A logistic regression or boosted trees, behind steps that select their columns by name."""
    from sklearn.compose import make_column_transformer
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    numbers = list(frame.select_dtypes("number"))
    scaled = make_pipeline(SimpleImputer(strategy="median"), StandardScaler()) if kind == "logistic" else "passthrough"
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = make_column_transformer((scaled, numbers), (one_hot, [name for name in frame if name not in numbers]))
    trees = HistGradientBoostingClassifier(max_iter=60, max_leaf_nodes=15, random_state=0)
    return make_pipeline(columns, LogisticRegression(max_iter=2000) if kind == "logistic" else trees).fit(frame, labels)


def following(*cells: str) -> None:
    """auto at agreement=0.98 on new rows, and what the stopping rule spends. Name cells as in Bank:trees:500."""
    import agents

    warnings.simplefilter("ignore", UserWarning)
    header("table", "model", "rows", "agreement", "spend", "the rule's, at that agreement", "saved", "CPU s")
    for cell in cells or map(":".join, product(_FILES, ("logistic", "trees"), ("2000", "500"))):
        name, kind, size = cell.split(":")
        (frame, labels), n = table(name), int(size)
        own = pipeline(kind, frame[:_FITTED_ROWS], labels[:_FITTED_ROWS])
        frame = frame[_FITTED_ROWS:]
        task = Task.from_frame(frame[:n], follow=own, test=frame[2000:][:_NEW_ROWS])
        started = time.process_time()
        model = agents.train(task, "auto", agreement=_AGREEMENT, **_HOW)
        seconds, found = time.process_time() - started, evaluate(model, task)
        spend = _spend_for(
            partial(evaluate, agents.train(task, "stopping-rule", **_HOW), task), task, found["agreement"]
        )
        ours = (f"{found['agreement']:.3f}", f"{found['mean_spent']:.2f}")
        row(name, kind, f"{n:,}", *ours, f"{spend:.2f}", f"{1 - found['mean_spent'] / spend:.0%}", f"{seconds:.0f}")


def _spend_for(score: Any, task: Task, agreement: float) -> float:
    """The rule's least spend for an agreement. Its threshold is chosen on the scored rows, which favours it."""
    before = {"agreement": 0.0, "mean_spent": 0.0}
    for weight in (*task.resolve_cost_weight() * np.geomspace(300, 0.01, 60), 0.0):
        if (found := score(cost_weight=float(weight)))["agreement"] >= agreement:
            break
        before = found
    agreements, spends = ([before[key], found[key]] for key in ("agreement", "mean_spent"))
    return float(np.interp(agreement, agreements, spends))


def questionnaire(n: int, seed: int) -> pd.DataFrame:
    """Fourteen items from 0 to 3 on two related traits, of unequal difficulty."""
    rng = np.random.default_rng(seed)
    traits = rng.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], n)[:, np.arange(14) % 2]
    levels = traits * rng.uniform(0.8, 2, 14) + rng.uniform(-1.5, 1.5, 14) + rng.normal(size=(n, 14))
    return pd.DataFrame(np.digitize(levels, [-0.5, 0.8, 2]), columns=[f"item {k + 1}" for k in range(14)])


def sum_score() -> None:
    """A 14-item sum from 4 items on average, beside the best fixed 4 with linear regression."""
    import agents

    header("questionnaire", "rows", "items", "MAE", "best fixed 4")
    for seed, n in product(range(3), (2000, 500)):
        frame = questionnaire(n + _NEW_ROWS, seed)
        task = Task.from_frame(frame[:n], follow=lambda rows: rows.sum(axis=1), test=frame[n:])
        found = evaluate(agents.train(task, "auto", mean_spend=4, **_HOW), task)
        row(seed + 1, f"{n:,}", f"{found['mean_spent']:.2f}", f"{found['mae']:.3f}", f"{best_fixed(frame, n):.3f}")


def best_fixed(frame: pd.DataFrame, n: int) -> float:
    """The MAE on the later rows of the regression on 4 items that fits the first `n` best."""
    items, sums = np.column_stack([frame, np.ones(len(frame))]), frame.sum(axis=1).to_numpy()
    sets = (items[:, [*own, -1]] for own in combinations(range(frame.shape[1]), 4))
    errors = (np.abs(own @ np.linalg.lstsq(own[:n], sums[:n], rcond=None)[0] - sums) for own in sets)
    return float(min(errors, key=lambda own: own[:n].mean())[n:].mean())
