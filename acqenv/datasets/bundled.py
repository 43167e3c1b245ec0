"""Tasks whose data comes with scikit-learn."""

from __future__ import annotations

import numpy as np

from acqenv.datasets._table import Table, with_categories
from acqenv.problem.picture import Picture


def breast_cancer(rng: np.random.Generator) -> Table:
    """Malignant or benign, from 30 measurements of cell nuclei (569 rows)."""
    from sklearn.datasets import load_breast_cancer

    frame = load_breast_cancer(as_frame=True).frame.rename(columns={"target": "diagnosis"})
    return Table({"train": with_categories(frame, {"diagnosis": {0: "malignant", 1: "benign"}})}, "diagnosis")


def diabetes(rng: np.random.Generator) -> Table:
    """Disease progression after a year, from 10 baseline measurements (442 rows; regression)."""
    from sklearn.datasets import load_diabetes

    frame = load_diabetes(as_frame=True, scaled=False).frame.rename(columns={"target": "progression"})
    return Table({"train": with_categories(frame, {"sex": {1: 1, 2: 2}})}, "progression", kind="regression")


def digits(rng: np.random.Generator) -> Table:
    """A handwritten digit, from its 64 pixels (1,797 rows)."""
    from sklearn.datasets import load_digits

    frame = load_digits(as_frame=True).frame.rename(columns={"target": "digit"})
    return Table({"train": frame}, "digit", picture=Picture((8, 8), tuple(range(64)), full=16))
