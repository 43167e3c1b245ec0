"""Small tasks and models whose right answers are known."""

import io
import os
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest

import acqenv
import agents
from acqenv.datasets import describe
from acqenv.episode.policies import FixedOrder

#: Enough for ODIN to solve the small tasks here in a few seconds.
QUICK = {
    "total_timesteps": 40_000,
    "n_envs": 128,
    "batch_size": 512,
    "net_arch": (64,),
    "learning_rate": 5e-3,
    "n_checks": 5,
    "network": {"max_steps": 250},
    "binned_vae": {"max_steps": 150},
    "trees": {"max_rounds": 20},
    "tuning_steps": 50,
}
#: The same for the families of models that the validation rows choose among.
QUICK_MODELS = {"network": {"max_steps": 250}, "trees": {"max_rounds": 20}}
#: Runs every stage and learns nothing.
TINY = {"total_timesteps": 256, "n_envs": 8, "network": {"max_steps": 10}, "binned_vae": {"max_steps": 10}}
TINY |= {"trees": {"max_rounds": 1}, "tuning_steps": 0}

barely_trained = pytest.mark.filterwarnings(
    "ignore:The trained policy buys nothing", "ignore:The model answers the majority"
)

CLINIC_PRICES = {
    "age": 0,
    "marker": {"price": 5.17, "fee_group": "blood", "fee": 2.10},
    "sugar": {"price": 3.10, "fee_group": "blood", "fee": 2.10, "empty": "no result"},
    "pulse": {"price": 20, "test": "ecg"},
    "rhythm": {"price": 20, "test": "ecg"},
    "ward": 1,
}
MARKER, SUGAR, ECG, WARD, STOP = range(5)


def clinic_frame(n=600, seed=0):
    """Only `marker` says who is ill. `sugar` gave no result in a third of the rows."""
    rng = np.random.default_rng(seed)
    ill = rng.random(n) < 0.4
    return pd.DataFrame(
        {
            "age": rng.integers(20, 90, n),
            "marker": rng.normal(10 + 4.5 * ill, 1).round(2),
            "sugar": np.where(rng.random(n) < 1 / 3, np.nan, rng.normal(5, 1, n).round(1)),
            "pulse": rng.normal(70, 10, n).round(),
            "rhythm": rng.choice(["regular", "irregular"], n),
            "ward": rng.choice(["north", "south", "east"], n),
            "state": np.where(ill, "ill", "well"),
        }
    )


def clinic_task(**options):
    return acqenv.Task.from_frame(clinic_frame(), "state", prices=CLINIC_PRICES, **options)


def line_task(n=400, **options):
    """Regression: y is 100 + 10 * a, and b and c are noise."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(n, 3)), columns=list("abc"))
    return acqenv.Task.from_frame(
        frame.assign(y=100 + 10 * frame["a"] + rng.normal(0, 0.5, n)), "y", keep=True, **options
    )


class Counting:
    """A predictor that can be worked by hand: its first output is 0.4 plus 0.1 per observed feature, up to 0.9."""

    def __init__(self, task):
        self.n_classes, self.rows_seen = task.target.n_classes, 0

    def predict(self, values, observed):
        self.rows_seen += len(values)
        first = np.minimum(0.4 + 0.1 * observed.sum(axis=1), 0.9)
        if not self.n_classes:
            return first
        return np.column_stack([first, *[(1 - first) / (self.n_classes - 1)] * (self.n_classes - 1)])


class Resampling:
    """A generator that redraws the training rows, with their gaps filled."""

    def __init__(self, task):
        self.rows = task.train

    def sample(self, n, rng):
        rows = self.rows[rng.integers(len(self.rows), size=n)]
        return np.nan_to_num(rows.values), rows.targets


class Script:
    """A policy that tries the given tests in order, skipping illegal ones, and then stops."""

    def __init__(self, task, tests):
        self.layout, self.actions = task.layout, np.array([*tests, len(task.tests)])

    def predict(self, observation, deterministic=True):
        return self.actions[self.layout.split(observation).legal[..., self.actions].argmax(axis=-1)], None


def by_hand(task, **arguments):
    """Arguments for an env that needs no training."""
    return {"task": task, "predictor": Counting(task), "transitions": "data", **arguments}


def random_legal(mask, rng):
    return (rng.random(np.shape(mask)) * mask).argmax(axis=-1)


def need_data(name):
    if describe(name)["origin"] == "download" and not os.environ.get("ACQENV_DATA"):
        pytest.skip(f"{name} needs downloaded data; set ACQENV_DATA to a folder that holds it")


def with_large_ones_slow(names):
    return [pytest.param(name, marks=[pytest.mark.slow] * (name in ("Fashion", "FashionPatches"))) for name in names]


def run_python(code, *arguments, **options):
    result = subprocess.run(
        [sys.executable, "-c", code, *map(str, arguments)], capture_output=True, text=True, **options
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


def cube_posterior(task, values, observed):
    """The true class probabilities on Cube, from encoded values."""
    x = np.column_stack([f.median + f.mean + f.std * column for f, column in zip(task.features, values.T, strict=True)])
    mean, std = np.full((8, 20), 0.5), np.full((8, 20), 0.3)
    for k in range(8):
        for j in range(3):
            mean[k, k + j], std[k, k + j] = (k >> j) & 1, 0.1
    log = ((-0.5 * ((x[:, None] - mean) / std) ** 2 - np.log(std)) * observed[:, None]).sum(axis=2)
    return np.exp(log - np.logaddexp.reduce(log, axis=1, keepdims=True))


SURVEY_PRICES = """feature,price,test,fee_group,fee,requires
age,0,,,,
glucose,4,,lab,2,
glucose,9,metabolic panel,lab,2,
sodium,9,metabolic panel,lab,2,
biopsy,400,,,,ultrasound;age>=50
packs per day,1,,,,smoker=yes
ultrasound,60,,,,
smoker,1,,,,
"""


def survey_frame(n=300):
    """Heavy smokers are ill. Only smokers have a number of packs."""
    rng = np.random.default_rng(0)
    smokes, packs = rng.random(n) < 0.6, rng.uniform(0.2, 3, n).round(1)
    frame = pd.DataFrame(rng.normal(5, 1, (n, 4)).round(1), columns=["glucose", "sodium", "ultrasound", "biopsy"])
    frame = frame.assign(age=rng.integers(20, 90, n), smoker=np.where(smokes, "yes", "no"))
    return frame.assign(
        **{"packs per day": np.where(smokes, packs, np.nan)},
        state=np.where(smokes & (packs + rng.normal(0, 0.2, n) > 1.2), "ill", "well"),
    )


def survey_task(prices=SURVEY_PRICES, frame=None):
    table = pd.read_csv(io.StringIO(prices)) if isinstance(prices, str) else prices
    return acqenv.Task.from_frame(survey_frame() if frame is None else frame, "state", prices=table)


def scripted_model(task, tests, **rules):
    """A model that buys the named tests, each as soon as it is legal, and answers as `Counting` does."""
    first = [task.prices.index[name] for name in tests]
    policy = FixedOrder(task.schema, dict.fromkeys([*first, *range(len(task.tests))]), len(first))
    return agents.Acquirer.from_policy(task, policy, Counting(task), **rules)


HUNCH_PRICES = {"age": 0, "a": 2, "b": 3, "noise": 1}


def hunch_frame(n=1000, seed=0, *, complete=False):
    """The test `a` is right for 85% of the cases, and `b` repeats it less well. Each was ordered mostly for the ill."""
    rng = np.random.default_rng(seed)
    a = rng.normal(2 * (ill := rng.random(n) < 0.35))
    tests = pd.DataFrame({"a": a, "b": rng.normal(a), "noise": rng.normal(size=n)}).round(2)
    ordered = rng.random((n, 3)) < np.where(ill[:, None], [0.7, 0.7, 0.9], [0.25, 0.25, 0.1])
    known = pd.DataFrame({"age": rng.integers(20, 90, n)})
    return known.join(tests.where(ordered | complete)).assign(state=np.where(ill, "ill", "well"))


def hunch_task(n=1000, frame=None, **options):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The recorded results of 'noise'")
        frame = hunch_frame(n) if frame is None else frame
        return acqenv.Task.from_frame(frame, "state", **{"prices": HUNCH_PRICES} | options)
