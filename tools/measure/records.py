"""Complete tables, emptied as those who order tests would: what is reported, and what is true."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from acqenv import Task
from acqenv.datasets.ordering import ordering_chances
from acqenv.problem.folds import Pool
from acqenv.problem.records import unordered_tests
from acqenv.scoring.evaluation import play
from tools.measure import catalogue
from tools.measure.harness import header, row
from tools.measure.learners import kept_runs

TABLES = ("Clinic", "Thyroid", "Spambase", "Bank", "California")
RULES = {"random": "random", "seen": "seen", "hunch": "label"}
CLINIC: dict[str, Any] = {"target": "state", "kind": "classification", "error_costs": {"ill": 800, "well": 200}}
CLINIC["prices"] = {"age": 0, "sex": 0, "pain": 0, "ecg": 10, "enzyme": 15, "enzyme2": 12, "echo": 40, "scan": 60}
CLINIC["prices"] |= {"lipids": 8, "noise": 2}
_BUDGET, _MISSING, _NEW_ROWS = 4, 0.6, 10_000
_DRAWS = {4000: 3, 400: 8}


def clinic(n: int, rng: np.random.Generator) -> pd.DataFrame:
    """Two diseases, of which each shows in other tests. Two tests nearly repeat each other, and one is noise."""
    age, sex = rng.uniform(30, 85, n).round(), rng.choice(["f", "m"], n)
    ill = rng.random(n) < 1 / (1 + np.exp(1.3 - (age - 57) / 15 - 0.4 * (sex == "m")))
    acute, level = rng.random(n) < 0.6, rng.normal(size=n)
    level += 2.2 * (ill & acute)
    columns = {
        "pain": (rng.normal(size=n) + 0.8 * ill).round().clip(-1, 2) + 1,
        "ecg": np.where(rng.random(n) < np.where(ill, 0.6, 0.12), "changed", "normal"),
        "enzyme": np.exp(level + rng.normal(0, 0.3, n)).round(2),
        "enzyme2": (10 + level + rng.normal(0, 0.6, n)).round(2),
        "echo": rng.normal(60 - 18 * (ill & ~acute) - 4 * ill, 7).round(),
        "scan": rng.normal(2.0 * ill).round(2),
        "lipids": rng.normal(4 + age / 50 + 0.3 * ill).round(1),
        "noise": rng.normal(size=n).round(2),
    }
    return pd.DataFrame({"age": age, "sex": sex, **columns, "state": np.where(ill, "ill", "well")})


def drawn(name: str, n_rows: int, draw: int) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, Any]]:
    """Complete rows, complete new ones, and the task's other arguments. A fifth of a real table's columns are known."""
    rng = np.random.default_rng([TABLES.index(name), n_rows, draw])
    if name == "Clinic":
        return clinic(n_rows, rng), clinic(_NEW_ROWS, rng), CLINIC
    rows, target, kind = catalogue.all_rows(name)
    rows = rows.assign(noise=rng.normal(size=len(rows)).round(2)).iloc[rng.permutation(len(rows))]
    features, n_rows = rows.columns.drop(target), min(n_rows, len(rows) - 1000)
    prices = {feature: int(place >= len(features) // 5) for place, feature in enumerate(features)}
    return rows[:n_rows], rows[n_rows : n_rows + _NEW_ROWS], {"target": target, "kind": kind, "prices": prices}


def emptied(frame: pd.DataFrame, table: dict[str, Any], by: str, rng: np.random.Generator) -> pd.DataFrame:
    """The rows with about 40% of their priced cells."""
    with warnings.catch_warnings(action="ignore"):
        task = Task.from_frame(frame, **table, test=frame, keep=True)
    ordered = rng.random((len(frame), len(task.tests))) < ordering_chances(task.schema, task.test, _MISSING, by)
    return frame.assign(
        **{test.name: frame[test.name].where(own) for test, own in zip(task.tests, ordered.T, strict=True)}
    )


def _job(method: str, name: str, n_rows: int, rule: str, draw: int) -> tuple[Any, ...]:
    whole, new, table = drawn(name, n_rows, draw)
    frame, cut = whole, len(whole) * 4 // 5
    if method != "complete":
        frame = emptied(whole, table, RULES[rule], np.random.default_rng([draw, 1]))
    if method == "mean filling":
        usual = {
            key: own.mean() if own.nunique() > 2 and own.dtype.kind == "f" else own.mode()[0]
            for key, own in frame.items()
        }
        frame = frame.fillna(usual)
    table = table | {"frame": frame[:cut], "test": frame[cut:], "split_copies": True}
    table |= {"empty": "no result"} if method == "as recorded" else {}
    return table, None if name == "Clinic" else _BUDGET, new, whole[cut:], draw


def _runs(method: str, name: str, n_rows: int, rule: str, draws: Sequence[int]) -> pd.DataFrame:
    def run(draw: int) -> dict[str, Any]:
        key = f"records-{method}-{name}-{n_rows}-{rule}-{draw}".replace(" ", "-")
        return kept_runs(key, method, "records_run.py", lambda: [_job(method, name, n_rows, rule, draw)])[0]

    return pd.DataFrame(map(run, draws))


def records(*names: str) -> None:
    """auto on tables with 40% of the priced cells: its true score, and whether the reported one can be trusted."""
    for n_rows, n_draws in _DRAWS.items():
        rivals = ["restored", "release"] * ("ACQENV_RELEASE" in os.environ and n_rows < 1000)
        heads = ["true, two draws", "release, the same"][: len(rivals)]
        header(f"{n_rows:,} rows", "rule", "complete", "true", *heads, "bias", "interval holds", "buys noise", "CPU s")
        for name in names or TABLES:
            complete = _runs("complete", name, n_rows, "none", range(n_draws))
            for rule in RULES:
                own = _runs("restored", name, n_rows, rule, range(n_draws))
                others = [_runs(one, name, n_rows, rule, range(2)) for one in rivals]
                holds = sum(
                    low <= true <= high for (_, low, high), true in zip(own["interval"], own["true"], strict=True)
                )
                row(
                    name,
                    rule,
                    *(_figure(name, runs["true"].mean()) for runs in (complete, own, *others)),
                    _figure(name, (own["reported"] - own["true_on_test"]).mean(), "+"),
                    f"{holds} of {n_draws}",
                    f"{own['noise'].mean():.1%}",
                    f"{own['seconds'].mean():.1f} / {complete['seconds'].mean():.1f}",
                )
        print()


def other_ways(*names: str) -> None:
    """The same beside training on the records as they are, mean filling, and the weighting estimator."""
    header("table", "rule", "restored", "as recorded", "mean filling", "restored, scored by weighting")
    for name in names or TABLES:
        for rule in RULES:
            runs = [_runs(one, name, 4000, rule, [0]).iloc[0] for one in ("restored", "as recorded", "mean filling")]
            pairs = (f"{_figure(name, one['reported'])} / {_figure(name, one['true'])}" for one in runs)
            value, low, high = (_figure(name, one) for one in runs[0]["weighted"])
            row(name, rule, *pairs, f"{value} ({low} to {high})")


def retraining(*names: str) -> None:
    """Three generations of auto, each trained on nothing but the log that the one before wrote for 4,000 cases."""
    header("table", "explore", "chains", "first model", "generation 1", "generation 2", "generation 3")
    warnings.simplefilter("ignore", UserWarning)
    for name in names or ("Clinic", "Bank", "California"):
        for explore, n_chains in [(0.05, 3), *[(0.0, 1)] * (name == "Clinic")]:
            means = np.mean([list(_generations(name, explore, draw)) for draw in range(n_chains)], axis=0)
            row(name, explore, n_chains, *(f"{_figure(name, score)} for {spent:.3g}" for score, spent in means))


def _generations(name: str, explore: float, draw: int) -> Iterator[tuple[float, float]]:
    """Each model's main figure and its mean bill, on complete new rows."""
    import agents
    from tools.measure.records_run import by_row

    (frame, new, table), rng = drawn(name, 4000, draw), np.random.default_rng(draw)
    rest = None if name == "Clinic" else catalogue.all_rows(name)[0].drop([*frame.index, *new.index])
    for generation in range(4):
        table = table | {"prices": {key: own for key, own in table["prices"].items() if key in frame}}
        model = agents.train(Task.from_frame(frame, **table), n_threads=1, progress=False)
        trace = model.acquire(new)
        yield by_row(trace, new[table["target"]], table).mean(), trace.spent.mean()
        cases = clinic(4000, rng) if rest is None else rest.sample(4000, random_state=rng)
        frame = model.predict_table(cases.assign(noise=rng.normal(size=4000)), explore=explore, seed=generation)


def interval_of(model: Any, task: Task) -> tuple[float, ...]:
    """The report's interval for the main figure."""
    from benchmarks.report.judge import Judge

    played = play(model, task)
    return tuple(Judge(model, played.targets, played.result, played.groups).point(played.result).score)


def weighted_estimate(model: Any, task: Task, table: dict[str, Any]) -> tuple[float, ...]:
    """The same from the test rows whose purchases were all recorded, each weighted by how unlikely that was.

    Each test's chance of an order is a logistic regression on the known features and the target.
    """
    from sklearn.linear_model import LogisticRegression

    from acqenv.scoring.intervals import error_of_mean, interval
    from acqenv.scoring.metrics import main_measure

    rows, n, target = Pool.of(task, ("test", "train", "val")).rows, len(task.test), task.target
    labels = (
        np.eye(target.n_classes)[rows.targets] if target.n_classes else rows.targets[:, None] > np.median(rows.targets)
    )
    inputs = np.hstack([task.schema.columns.widen(rows.values, rows.present & task.prices.known), labels])
    lacking, (state, predictions, _) = unordered_tests(task.schema, rows), model.replay(task.test.values)
    chances = np.transpose(
        [LogisticRegression(C=10).fit(inputs, ~own).predict_proba(inputs[:n])[:, 1] for own in lacking.T]
    )
    weights = np.where(state.attempted, ~lacking[:n] / chances, 1).prod(axis=1)
    outcomes = main_measure(target, predictions, task.test.targets)[1]
    if "error_costs" in table:
        outcomes = model.rules.total_cost(state, predictions, task.test.targets)
    value = float(weights @ outcomes / (total := weights.sum() or 1))
    return tuple(interval(value, [error_of_mean(weights * (outcomes - value) * n / total)]))


def _figure(name: str, value: float, sign: str = "") -> str:
    return f"{value:{sign}.{1 if name == 'Clinic' else 3}f}"
