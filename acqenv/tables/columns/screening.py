"""Signs of trouble in a table: columns that cannot serve, copied rows, and leaks."""

from __future__ import annotations

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from acqenv.problem.encoding import Feature, Target
from acqenv.tables.columns.dates import are_dates
from acqenv.tables.reading.cells import MARKERS, Cells
from acqenv.tables.reading.table import Table

_ID_WORD = re.compile(
    r"(?i:(^|[\W_])(id|uid|uuid|guid|pid|pidnum|mrn|ssn|key)$"
    r"|^(id[\W_]|(index|row|no\.?|nr\.?|#|unnamed: 0)$))|[a-z]I[Dd]$"
)
_SERIAL_WORD = re.compile(r"(?i:[\W_](no|nr|num|number)\.?|#)$|[a-z](No|Nr|Number)$")
_OWNER = re.compile(
    r"(?i)(patient|subj(ect)?|participant|person|customer|client|user|respondent|student|employee|animal|(tele)?phone"
    r"|(pat|pt|usubj|cust|member|household|account|case|record)(?=.))[\W_]*(id|no|nr|num|number|code|name|key)?\.?"
)
_SERIAL = re.compile(r"(?=.*\d)(?=.*[^\W\d])[\w@.-]+")
_FEW_IDS = 12  # no more different values than this are kinds of case, such as sites
_SURE_ROWS = 100  # in fewer, a good test may part the classes by luck
_FEW_COPIES = 0.02  # a smaller share of the rows hardly moves a score
_FEW_KINDS = 15  # of row, which cannot be split three ways
_CHANCE = 0.01  # a row is a copy if fewer like it than this are to be expected
_MOST_COPIES = 25  # or a hundredth of the rows; more alike rows are a kind of case


def why_unusable(name: str, values: np.ndarray, *, priced: bool) -> str | None:
    """Why a typed column should be set aside, if it should. A price is taken as a sign that it is meant."""
    column = pd.Series(values, dtype=values.dtype)
    present = column.dropna()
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
        is_long = present.min() >= 1e8 and len(f"{present.min():.0f}") == len(f"{present.max():.0f}")
        is_serial = len(distinct) > 0.95 * len(present) and (counts_rows or is_long or _SERIAL_WORD.search(name))
        return "it looks like an id" if (is_serial and not priced) or _is_named_id(name) else None
    sample = [str(value) for value in distinct[:200]]
    if many and np.mean([bool(re.fullmatch(r"[\d.,]+ ?[/x] ?[\d.,]+", value)) for value in sample]) >= 0.8:
        return "its cells hold pairs of numbers, which need a column each"
    if many:
        return "it looks like free text" if np.mean([" " in value for value in sample]) > 0.5 else "it looks like an id"
    return None


def is_id(name: str, column: pd.Series) -> bool:
    """Whether a column that is no feature tells which case a row is: by its name, or by never repeating."""
    text = column.astype(str)
    return _is_named_id(name) or bool(text.is_unique and text.str.fullmatch(r"[\w/-]{1,40}").all())


def _is_named_id(name: str) -> bool:
    return bool(_ID_WORD.search(name) or _OWNER.fullmatch(name))


def repeating_id(table: Table, names: Iterable[str]) -> str | None:
    """The column, if any, that says whose each row is where some have several. A person's id comes before others."""
    ranks = {}
    for name in names:
        is_owner = bool(_OWNER.fullmatch(name)) or table.declared(name).kind == "index"
        if not (is_named := is_owner or _is_named_id(name)) and table.frame[name].dtype.kind not in "OU":
            continue
        counts = (cells := table.cells(name)).counts()
        counts[[code for code, word in cells.words.items() if word.casefold() in MARKERS]] = 0
        n, some = np.count_nonzero(counts), cells.written(np.flatnonzero(counts)[:200])
        shapes = {re.sub(r"\d{3,}$", "#", text) if len(text) < 8 else len(text) for text in some}  # P-017, or a hash
        is_alike = (len(shapes) == 1 or n > len(table) / 2) and n > 1 and all(map(_SERIAL.fullmatch, some))
        is_serial = is_alike and not cells.is_number.all(where=counts > 0) and not are_dates(some[:50])
        least, most = 4 if is_owner and _ID_WORD.search(name) else _FEW_IDS, counts.sum() - _FEW_COPIES * len(table)
        if (is_named or is_serial) and least < n <= most and not (cells.readings.point % 1 > 0).any():
            ranks[name] = (is_owner, n)
    return max(ranks, key=ranks.__getitem__, default=None)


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


def is_filled_by_target(x: np.ndarray, y: np.ndarray, n_classes: int) -> bool:
    """Whether it follows from the target that a row has a value: one class has them all, or each has all or none."""
    y, filled = y if n_classes else y == pd.Series(y).mode()[0], ~np.isnan(x)
    if min(n := filled.sum(), len(x) - n) < 10:
        return False
    counts = pd.crosstab(y, filled).to_numpy()
    sizes, most = counts.sum(axis=1), counts[:, 1].argmax()
    is_one_class = counts[most, 1] == n and (sizes[most] / len(y)) ** n < 1e-6 and np.ptp(x[filled]) > 0
    return bool(is_one_class or ((counts.max(axis=1) >= 0.97 * sizes).all() and np.ptp(counts.argmax(axis=1))))


def leaks(feature: Feature, target: Target, x: np.ndarray, y: np.ndarray) -> bool:
    """Whether a feature's values `x` all but give the encoded targets `y` away, on the rows that have one."""
    if len(chosen := np.flatnonzero(~np.isnan(x))) < max(20, len(x) / 2):
        return False
    x, y = x[chosen], y[chosen]
    if len(np.unique(y)) < 2 or len(levels := np.unique(x)) < 2:
        return False
    discrete = feature.categories is not None or len(levels) <= 2 * target.n_classes
    if discrete and len(levels) > len(x) / 4:
        return False
    if not target.n_classes:
        if discrete:
            return bool((y - pd.Series(y).groupby(x).transform("mean")).var() < 0.02 * y.var())
        return bool(abs(np.corrcoef(pd.Series(x).rank(), pd.Series(y).rank())[0, 1]) > 0.99)
    if not discrete and len(x) < _SURE_ROWS and (x - pd.Series(x).groupby(y).transform("mean")).var() > 0.1 * x.var():
        return False
    if not discrete:  # one stretch of values per class, in the order of the classes' medians
        classes = pd.Series(x).groupby(y).agg(["median", "size"]).sort_values("median")
        x = np.searchsorted(np.sort(x)[classes["size"].cumsum().to_numpy()[:-1] - 1], x)
    counts = pd.crosstab(x, y).to_numpy()
    shares = counts / counts.sum(axis=0)
    return bool(shares.max(axis=1).sum() / shares.shape[1] >= (0.97 if discrete else 0.995))
