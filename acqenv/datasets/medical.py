"""Medical tasks from the UCI repository, with Turney's (1995) prices in Canadian dollars.

Turney lists a full price for the first test of a group and a lower one for later tests. Here the lower one is
the price, and the difference is the group's shared fee. His "immediate" tests have a delay of 0, and the others 1.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from acqenv.datasets._table import Table, with_categories
from acqenv.datasets.download import UCI, DataFile

HEART = DataFile(
    "heart/processed.cleveland.data",
    f"{UCI}/45/heart+disease.zip",
    "a74b7efa387bc9d108d7d0115d831fe9b414b29ae7124f331b622b4efa0427c8",
)
THYROID_TRAIN = DataFile(
    "thyroid/ann-train.data",
    f"{UCI}/102/thyroid+disease.zip",
    "3da53a156bda36cb0c97e9f4b6b111c9226c54c4aa00230de5604b787c47e3a6",
)
THYROID_TEST = DataFile(
    "thyroid/ann-test.data",
    f"{UCI}/102/thyroid+disease.zip",
    "c649ea19416e78c7996cfaaa2a9e281cb597d4b075aaa68c494fc3e4ee3aa30b",
)
PHYSIONET = DataFile(
    "physionet2012/physionet.csv",
    "https://raw.githubusercontent.com/Linusaronsson/AFA-Benchmark/f6bc0a28b929d69b27a1034e5098d69cf09fec4e"
    "/extra/data/misc/physionet.csv",
    "daca2ea78d228b93488f68938ab667a31e683adcbe916b77769633bc297aad91",
)
HEPATITIS = DataFile(
    "hepatitis/hepatitis.data",
    f"{UCI}/46/hepatitis.zip",
    "9971f9d18abb4fc9dd6749eefb0f864b36fa7bdd59f54188c0b148a5c28214bc",
)
LIVER = DataFile(
    "bupa/bupa.data",
    f"{UCI}/60/liver+disorders.zip",
    "a166a3e7a6f4dc41aaaedc59a107e57d8adcaeb8821f0873d756982f1ea74c92",
)


def _group(name: str, fee: float, **prices: float) -> dict[str, Any]:
    return {feature: {"price": price, "fee_group": name, "fee": fee} for feature, price in prices.items()}


def _blood(**prices: float) -> dict[str, Any]:
    return _group("blood draw", 2.10, **prices)


def _immediate(*features: str) -> dict[str, Any]:
    return {feature: {"price": 1.0, "delay": 0} for feature in features}


def _codes(*codes: int) -> dict[int, int]:
    return {code: code for code in codes}


def heart(rng: np.random.Generator) -> Table:
    """Heart disease, from 13 findings that cost $1 to $103 (Cleveland, 303 rows)."""
    names = "age sex cp trestbps chol fbs restecg thalach exang oldpeak slope ca thal disease".split()
    prices = {
        **_immediate("age", "sex", "cp", "trestbps"),
        **_blood(chol=5.17, fbs=3.10),
        "restecg": 15.50,
        **_group("thallium scan", 101.90, thalach=1.0, thal=1.0),
        **_group("exercise ecg", 86.30, exang=1.0, oldpeak=1.0, slope=1.0),
        "ca": 100.90,
    }
    categories: dict[str, Any] = {
        "cp": _codes(1, 2, 3, 4),
        "restecg": _codes(0, 1, 2),
        "slope": _codes(1, 2, 3),
        "thal": _codes(3, 6, 7),
        "disease": {0: "absent", **dict.fromkeys((1, 2, 3, 4), "present")},
    }
    return Table({"train": with_categories(HEART.read(names=names), categories)}, "disease", prices=prices)


def thyroid(rng: np.random.Generator) -> Table:
    """Hypothyroidism, from 16 questions at $1 and 4 blood tests at $11 to $23 (7,200 rows).

    The published test rows are kept. FTI is computed from two other tests and has no price, so it is dropped.
    """
    questions = (
        "age sex on_thyroxine query_on_thyroxine on_antithyroid_medication sick pregnant thyroid_surgery "
        "I131_treatment query_hypothyroid query_hyperthyroid lithium goitre tumor hypopituitary psych"
    ).split()
    prices = {**_immediate(*questions), **_blood(TSH=20.68, T3=9.31, TT4=12.41, T4U=9.31)}
    classes = {"class": {1: "primary hypothyroid", 2: "compensated hypothyroid", 3: "normal"}}
    frames = {
        split: with_categories(file.read(sep=r"\s+", names=[*prices, "FTI", "class"]).drop(columns="FTI"), classes)
        for split, file in (("train", THYROID_TRAIN), ("test", THYROID_TEST))
    }
    return Table(frames, "class", prices=prices, metric="balanced_accuracy")


def physionet(rng: np.random.Generator) -> Table:
    """Death in intensive care, from 41 measurements, of which a quarter have no result (12,000 rows)."""
    return Table({"train": PHYSIONET.read()}, "Outcome", metric="f1")


def hepatitis(rng: np.random.Generator) -> Table:
    """Survival of hepatitis, from 14 findings at $1 and 5 blood tests; values are missing (155 rows)."""
    findings = (
        "sex steroid antiviral fatigue malaise anorexia liver_big liver_firm spleen_palpable spiders ascites varices"
    ).split()
    prices = {
        **_immediate("age", *findings),
        **_blood(bilirubin=5.17, alk_phosphate=5.17, sgot=5.17, albumin=5.17, protime=6.20),
        **_immediate("histology"),
    }
    categories: dict[str, Any] = {
        **dict.fromkeys((*findings, "histology"), _codes(1, 2)),
        "class": {1: "die", 2: "live"},
    }
    return Table(
        {"train": with_categories(HEPATITIS.read(names=["class", *prices]), categories)}, "class", prices=prices
    )


def liver(rng: np.random.Generator) -> Table:
    """Three or more drinks a day, from 5 blood tests at $7 to $10 (BUPA, 345 rows).

    The file's last column is often mistaken for a label. It marks a split, and is dropped.
    """
    prices = _blood(mcv=5.17, alkphos=5.17, sgpt=5.17, sgot=5.17, gammagt=7.76)
    frame = LIVER.read(names=[*prices, "drinks", "selector"]).drop(columns="selector")
    frame["drinks"] = np.where(frame["drinks"] >= 3, "3 or more", "under 3")
    return Table({"train": frame}, "drinks", prices=prices)
