"""Tasks from the UCI repository in which every feature costs 1."""

from __future__ import annotations

import numpy as np

from acqenv.datasets._table import Table, shuffled_splits, with_categories
from acqenv.datasets.download import UCI, DataFile

BOSTON = DataFile(
    "boston/housing.data",
    "https://archive.ics.uci.edu/ml/machine-learning-databases/housing/housing.data",
    "baadf72995725d76efe787b664e1f083388c79ba21ef9a7990d87f774184735a",
)
ENERGY = DataFile(
    "energy/data.csv", f"{UCI}/242/data.csv", "db44dbe453acd464b5cf65be2fb01a28aa9c5b2630300e65fbe28cde35f5d96f"
)
SPAMBASE = DataFile(
    "spambase/spambase.data",
    f"{UCI}/94/spambase.zip",
    "b1ef93de71f97714d3d7d4f58fc9f718da7bbc8ac8a150eff2778616a8097b12",
)
ACTG175 = DataFile(
    "actg175/data.csv", f"{UCI}/890/data.csv", "cf58638c7687764ccb32d037938142518293d505eec349ccec406d4d42ba9532"
)
BANK = DataFile(
    "bank/bank-full.csv",
    f"{UCI}/222/bank+marketing.zip",
    "d1513ec63b385506f7cfce9f2c5caa9fe99e7ba4e8c3fa264b3aaf0f849ed32d",
)
LETTER = DataFile(
    "letter/letter-recognition.data",
    f"{UCI}/59/letter+recognition.zip",
    "2b89f3602cf768d3c8355267d2f13f2417809e101fc2b5ceee10db19a60de6e2",
)
SPLICE = DataFile(
    "splice/splice.data",
    f"{UCI}/69/molecular+biology+splice+junction+gene+sequences.zip",
    "ebbae10c85d3c285e2a2489a37e42bc2ee8d91d15005e391a9962fa3389a114f",
)

_PAPER_COST_WEIGHT = 0.005
_PAPER_HELD_OUT = 0.1
_SPAM_WORDS = (
    "make address all 3d our over remove internet order mail receive will people report addresses free business "
    "email you credit your font 000 money hp hpl george 650 lab labs telnet 857 data 415 85 technology 1999 parts "
    "pm direct cs meeting original project re edu table conference"
)


def boston(rng: np.random.Generator) -> Table:
    """House values, from 13 features (506 rows; regression). B encodes race: kept only to reproduce the paper."""
    names = "CRIM ZN INDUS CHAS NOX RM AGE DIS RAD TAX PTRATIO B LSTAT MEDV".split()
    frame = BOSTON.read(sep=r"\s+", names=names)
    return Table({"train": frame}, "MEDV", "regression", cost_weight=_PAPER_COST_WEIGHT, held_out=_PAPER_HELD_OUT)


def energy(rng: np.random.Generator) -> Table:
    """A building's heating load, from 8 design features (768 rows; regression)."""
    frame = ENERGY.read().drop(columns="Y2")  # the cooling load: a second target
    return Table({"train": frame}, "Y1", "regression", cost_weight=_PAPER_COST_WEIGHT, held_out=_PAPER_HELD_OUT)


def spambase(rng: np.random.Generator) -> Table:
    """Spam or not, from 57 word and character statistics with heavy tails (4,601 rows)."""
    names = [f"word_freq_{word}" for word in _SPAM_WORDS.split()] + [f"char_freq_{char}" for char in ";([!$#"]
    names += [f"capital_run_length_{kind}" for kind in ("average", "longest", "total")]
    frame = with_categories(SPAMBASE.read(names=[*names, "class"]), {"class": {0: "not spam", 1: "spam"}})
    return Table({"train": frame}, "class")


def actg175(rng: np.random.Generator) -> Table:
    """Progression of HIV in a clinical trial, from 19 baseline features (2,139 rows).

    The id, the follow-up time (which leaks the label) and the three columns recorded later are dropped.
    """
    frame = ACTG175.read().drop(columns=["pidnum", "time", "offtrt", "cd420", "cd820"])
    codes = {"trt": {code: code for code in range(4)}, "strat": {code: code for code in (1, 2, 3)}}
    return Table({"train": with_categories(frame, codes)}, "cid")


def bank(rng: np.random.Generator) -> Table:
    """Whether a call sells a deposit, from 16 features (45,211 rows). One, its duration, is known only afterwards."""
    return Table({"train": BANK.read(sep=";")}, "y", metric="f1")


def letter(rng: np.random.Generator) -> Table:
    """One of 26 capital letters, from 16 statistics of its image (20,000 rows)."""
    names = "letter x-box y-box width high onpix x-bar y-bar x2bar y2bar xybar x2ybr xy2br x-ege xegvy y-ege yegvx"
    return Table(shuffled_splits(LETTER.read(names=names.split()), rng), "letter")


def splice(rng: np.random.Generator) -> Table:
    """The kind of splice junction in the middle of 60 DNA bases, each a category (3,190 rows).

    The sequence's name, which gives the class away, is dropped. Bases are numbered from the junction, and the few that
    are ambiguous count as missing.
    """
    lines = SPLICE.read(names=["class", "name", "bases"], skipinitialspace=True)
    places = [*range(-30, 0), *range(1, 31)]
    letters = {f"base{place:+d}": lines["bases"].str[index] for index, place in enumerate(places)}
    bases = {name: column.where(column.isin(list("ACGT"))) for name, column in letters.items()}
    return Table(shuffled_splits(lines[["class"]].assign(**bases), rng), "class")
