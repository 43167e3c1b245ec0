"""Signs of trouble in a table: columns that cannot serve, copied rows, and leaks."""

from __future__ import annotations

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from acqenv.problem.encoding import Feature, Target
from acqenv.tables.cells import Cells
from generative import Rows

_ID_WORD = re.compile(
    r"(?i:(^|[\W_])(id|uid|uuid|guid|pid|pidnum|mrn|ssn|key)$"
    r"|^(id[\W_]|(index|row|no\.?|nr\.?|#|unnamed: 0)$))|[a-z]I[Dd]$"
)
_SERIAL_WORD = re.compile(r"(?i:[\W_](no|nr|num|number)\.?|#)$|[a-z](No|Nr|Number)$")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d\d){{1,2}}|\d\d?[-. ]+{_MONTH}[-, ]+\d{{2,4}}"
    rf"|{_MONTH} \d\d?,? \d{{4}}|\d\d?:\d\d(?::\d\d)? ?[ap]m|\d{{4}}-\d\d)(?:[T ].*)?",
    re.IGNORECASE,
)
_LEAK_ROWS = 5000
_FEW_COPIES = 0.02  # a smaller share of the rows hardly moves a score
_FEW_KINDS = 15  # of row, which cannot be split three ways
_CHANCE = 0.01  # a row is a copy if fewer like it than this are to be expected
_MOST_COPIES = 25  # or a hundredth of the rows; more alike rows are a kind of case


def why_unusable(name: str, values: np.ndarray, *, priced: bool) -> str | None:
    """Why a typed column should be set aside, if it should. A price is taken as a sign that it is meant."""
    column = pd.Series(values, dtype=values.dtype)
    present = column.dropna()
    if present.empty:
        return "it is empty"
    distinct = present.unique()
    # A tick box that is 1 or blank has one value, and still tells rows apart.
    if len(distinct) == 1 and len(present) > 0.95 * len(column):
        return "it has the same value in every row"
    many = len(distinct) > max(0.5 * len(present), 10)
    if present.dtype.kind == "f":
        if not many or (present != present.round()).any():
            return None
        # The test rows leave gaps in a column that counts the rows.
        counts_rows = len(present) == len(column) and (np.diff(present) == 1).mean() > 0.65
        is_serial = len(distinct) > 0.95 * len(present) and (counts_rows or _SERIAL_WORD.search(name))
        return "it looks like an id" if (is_serial and not priced) or _ID_WORD.search(name) else None
    sample = [str(value) for value in distinct[:200]]
    if np.mean([bool(_DATE.fullmatch(value)) for value in sample]) >= 0.8:
        return "it holds dates or times"
    if many:
        return "it looks like free text" if np.mean([" " in value for value in sample]) > 0.5 else "it looks like an id"
    return None


def is_id(name: str, column: pd.Series) -> bool:
    """Whether a column that is no feature tells which case a row is: by its name, or by never repeating."""
    return bool(_ID_WORD.search(name)) or bool(
        (text := column.astype(str)).is_unique and text.str.fullmatch(r"[\w/-]{1,40}").all()
    )


def copies(columns: Iterable[Cells], rows: np.ndarray) -> np.ndarray | None:
    """A number for each row that its copies share, or None if there are next to none.

    Rows that may well be alike by chance, as they are in a few coarse columns, are not copies.
    """
    n, groups, log_chance = len(rows), np.zeros(len(rows), np.int64), np.zeros(len(rows))
    for cells in columns:
        codes, counts = cells.codes[rows], cells.counts(rows)
        if counts.max() == 1 and not (cells.readings.point % 1 > 0).any():  # an id, which copies need not share
            continue
        groups, log_chance = pd.factorize(groups * len(cells) + codes)[0], log_chance + np.log(counts[codes] / n)
        if groups.max() + 1 > (1 - _FEW_COPIES) * n:
            return None
    if groups.max() < _FEW_KINDS:
        return None
    alone = (np.exp(log_chance) * n > _CHANCE) | (np.bincount(groups)[groups] > max(_MOST_COPIES, n / 100))
    groups = pd.factorize(np.where(alone, n + np.arange(n), groups))[0]
    return groups if groups.max() + 1 <= (1 - _FEW_COPIES) * n else None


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
