"""How often guarantees and 95% intervals hold, over many simulated tables."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
import pandas as pd

from acqenv import Task
from acqenv.scoring.intervals import mean_interval
from acqenv.scoring.metrics import main_intervals, rate_intervals
from tools.measure.harness import header, row

KINDS: tuple[str, ...] = ("plain", "grouped", "time-ordered", "weighted", "drifting", "few rows", "few groups")
KINDS += ("unordered", "few rows, unordered")
_DRAWS, _RATE, _NEW_ROWS = 200, 0.9, 20_000
_FEATURES = ["a", "b"]


def table(kind: str, n: int, rng: np.random.Generator, times: tuple[float, float] = (0, 1)) -> pd.DataFrame:
    """About `n` rows. Hard cases have more visits or more weight, and where rows drift the tests fade with time."""
    hard, ill, time = rng.random(n) < 0.25, rng.random(n) < 0.4, np.sort(rng.uniform(*times, n))
    signal = ill * np.where(hard, 0.8, 2.2) * (1 - 0.7 * time * (kind == "drifting"))
    frame = pd.DataFrame(signal[:, None] + rng.normal(size=(n, 2)), columns=_FEATURES)
    frame = frame.assign(ill=ill, time=time, who=np.arange(n), weight=np.where(hard & (kind == "weighted"), 6, 1))
    if kind not in ("grouped", "few groups"):
        return frame
    visits = frame.loc[frame.index.repeat(np.where(hard, 8, 1))][:n]
    return visits.assign(**{name: visits[name] + rng.normal(0, 0.3, n) for name in _FEATURES})


def as_recorded(kind: str, frame: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """In tables with unordered tests, each was ordered for 60% of the ill and 25% of the well."""
    if not kind.endswith("unordered"):
        return frame
    chances = np.where(frame["ill"], 0.6, 0.25)
    return frame.assign(**{name: frame[name].where(rng.random(len(frame)) < chances) for name in _FEATURES})


def sensitivity(kind: str, seed: int) -> float | None:
    """What a model that promises 90% reaches on many new cases. None if the promise is refused."""
    import agents

    rng = np.random.default_rng([KINDS.index(kind), seed])
    if kind.startswith("few"):
        try:
            return _out_of_fold(kind, seed, rng)
        except ValueError as error:
            if "or ask for less" not in str(error):
                raise
            return None
    frame, new = table(kind, 5000 if kind == "grouped" else 2000, rng), table(kind, _NEW_ROWS, rng, (0.8, 1))
    asked: dict[str, Any] = {"budget": 2, "positive": True, "sensitivity": _RATE, "n_threads": 1}
    keys = {"grouped": {"group": "who"}, "time-ordered": {"time": "time"}, "drifting": {"time": "time"}}.get(kind, {})
    try:
        if kind == "weighted":
            pointnet = {"predictor_family": "pointnet", "predictor": {"max_steps": 40}}
            quick = {"settings": pointnet, "class_weight": "balanced", "random_state": seed}
            estimator = agents.AcquisitionClassifier("composite", **asked, **quick)  # type: ignore[arg-type]
            model = estimator.fit(frame[_FEATURES], frame["ill"], sample_weight=frame["weight"]).model_
        else:
            own = as_recorded(kind, frame, rng)[[*_FEATURES, "ill", *keys.values()]]
            task = Task.from_frame(own, "ill", class_weight="balanced", seed=seed, **keys)  # type: ignore[arg-type]
            model = agents.train(task, "composite", seed=seed, predictor="histograms", progress=False, **asked)
    except ValueError as error:
        if "rows drift" not in str(error) and "cannot support" not in str(error):
            raise
        return None
    return float(np.average(model.acquire(ill := new[new["ill"]]).predictions, weights=ill["weight"]))


def _out_of_fold(kind: str, seed: int, rng: np.random.Generator) -> float:
    """The same for ``auto`` on a small table, with ten columns of noise among which to overfit."""
    import agents

    frame, new = (table(kind, n, rng) for n in (1200 if kind == "few groups" else 300, _NEW_ROWS))
    frame, new = (one.assign(**{f"x{k}": rng.normal(size=len(one)) for k in range(10)}) for one in (frame, new))
    task = Task.from_frame(
        as_recorded(kind, frame, rng).drop(columns=["time", "weight"]), "ill", group="who", seed=seed
    )
    model = agents.train(task, "auto", 3, seed=seed, positive=True, sensitivity=_RATE, n_threads=1, progress=False)
    return float(model.acquire(new[new["ill"]]).predictions.mean())


def intervals_hold(n_patients: int, n_draws: int) -> dict[str, float]:
    """By measure: the share of the draws whose 95% interval holds the true value, with ten rows a patient."""
    rng = np.random.default_rng(0)
    labels = pd.DataFrame({"a": rng.normal(size=20), "ill": [False, True] * 10})
    target = Task.from_frame(labels, "ill").schema.deciding(positive=1).target

    def found(n: int) -> dict[str, Any]:
        who = np.arange(10 * n) // 10
        ill = (rng.random(n) < 0.4)[who].astype(np.int64)
        chance = 1 / (1 + np.exp(0.9 - 1.5 * ill - rng.normal(size=n)[who] - rng.normal(0, 0.4, 10 * n)))
        scored = (target, np.column_stack([1 - chance, chance]), ill, who)
        return {**main_intervals(*scored), **rate_intervals(*scored), "mean spend": mean_interval(chance, who)}

    truth, draws = found(50_000), [found(n_patients) for _ in range(n_draws)]
    return {
        name: float(np.mean([one[name].low <= own.value <= one[name].high for one in draws]))
        for name, own in truth.items()
    }


def guarantees(*kinds: str) -> None:
    """A sensitivity of 90% at 95% confidence, over 200 tables of each kind; and 95% intervals over grouped rows."""
    warnings.simplefilter("ignore", UserWarning)
    header("rows", "held", "refused", "broken", "mean sensitivity")
    for kind in kinds or KINDS:
        rates = np.array([rate for seed in range(_DRAWS) if (rate := sensitivity(kind, seed)) is not None])
        counts = ((rates >= _RATE).sum(), _DRAWS - len(rates), (rates < _RATE).sum())
        row(kind, *(f"{n / _DRAWS:.1%}" for n in counts), f"{rates.mean():.3f}" if len(rates) else "")
    shares = {n: intervals_hold(n, 2000) for n in (30, 100)}
    print()
    header("patients", *shares[30])
    for n, own in shares.items():
        row(n, *(f"{share:.1%}" for share in own.values()))
