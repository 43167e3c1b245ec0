"""Columns that cannot serve as features, and features that are too good to be true."""

from __future__ import annotations

import re

import numpy as np
import pandas as pd

from acqenv.problem.encoding import Feature, Target
from generative import Rows

_ID_WORD = re.compile(
    r"(?i:(^|[\W_])(id|uid|uuid|guid|pid|pidnum|mrn|ssn|key)$"
    r"|^(id[\W_]|(index|row|no\.?|nr\.?|#|unnamed: 0)$))|[a-z]I[Dd]$"
)
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d\d){{1,2}}|\d\d?[-. ]+{_MONTH}[-, ]+\d{{2,4}}"
    rf"|{_MONTH} \d\d?,? \d{{4}}|\d\d?:\d\d(?::\d\d)?)(?:[T ].*)?",
    re.IGNORECASE,
)
_LEAK_ROWS = 5000


def why_unusable(name: str, column: pd.Series, *, priced: bool) -> str | None:
    """Why a typed column should be set aside, if it should. A price is taken as a sign that it is meant."""
    present = column.dropna()
    if present.empty:
        return "it is empty"
    if pd.api.types.infer_dtype(present).startswith(("date", "time", "period")):
        return "it holds dates or times"
    distinct = present.unique()
    # A tick box that is 1 or blank has one value, and still tells rows apart.
    if len(distinct) == 1 and len(present) > 0.95 * len(column):
        return "it has the same value in every row"
    many = len(distinct) > max(0.5 * len(present), 10)
    if present.dtype.kind == "f":
        if not many or (present != present.round()).any():
            return None
        counts_rows = not priced and len(present) == len(column) and (np.diff(present) == 1).mean() > 0.9
        return "it looks like an id" if counts_rows or _ID_WORD.search(name) else None
    sample = [str(value) for value in distinct[:200]]
    if np.mean([bool(_DATE.fullmatch(value)) for value in sample]) >= 0.8:
        return "it holds dates or times"
    if many:
        return "it looks like free text" if np.mean([" " in value for value in sample]) > 0.5 else "it looks like an id"
    return None


def leaks(feature: Feature, target: Target, column: int, rows: Rows) -> bool:
    """Whether one feature all but gives the target away, on the rows that have it."""
    chosen = np.flatnonzero(~np.isnan(rows.values[:, column]))
    if len(chosen) < max(20, len(rows) / 2):
        return False
    chosen = chosen[:: -(-len(chosen) // _LEAK_ROWS)]
    x, y = rows.values[chosen, column], rows.targets[chosen]
    if len(np.unique(y)) < 2 or len(levels := np.unique(x)) < 2:
        return False
    discrete = feature.categories is not None or len(levels) <= 2 * target.n_classes
    if discrete and len(levels) > len(x) / 4:
        return False
    if not target.n_classes:
        if discrete:
            return bool((y - pd.Series(y).groupby(x).transform("mean")).var() < 0.02 * y.var())
        return bool(abs(np.corrcoef(pd.Series(x).rank(), pd.Series(y).rank())[0, 1]) > 0.99)
    if not discrete:  # one stretch of values per class, in the order of the classes' medians
        classes = pd.Series(x).groupby(y).agg(["median", "size"]).sort_values("median")
        x = np.searchsorted(np.sort(x)[classes["size"].cumsum().to_numpy()[:-1] - 1], x)
    counts = pd.crosstab(x, y).to_numpy()
    shares = counts / counts.sum(axis=0)
    return bool(shares.max(axis=1).sum() / shares.shape[1] >= (0.97 if discrete else 0.995))
