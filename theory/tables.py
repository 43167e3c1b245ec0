"""Counts from a user's table, long or wide."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from acqenv.checks import listing, suggest
from acqenv.problem.encoding import Feature
from acqenv.problem.names import Names, find_label, name_key
from acqenv.tables.columns.learning import ColumnLearner
from acqenv.tables.columns.typed import read_column
from acqenv.tables.reading.cells import MARKERS
from acqenv.tables.reading.options import ReadOptions
from acqenv.tables.reading.reader import about, open_table

_COUNT_NAMES = ("count", "counts", "freq", "frequency", "n")


class CountTable(NamedTuple):
    """One row of `counts` per sequence, and one column per symbol."""

    counts: sparse.csr_array
    symbols: list[str]
    groups: np.ndarray | None  # each sequence's label
    notices: list[str]

    def divide(self, null: str, anomalous: list[str]) -> tuple[Any, sparse.csr_array]:
        """A selector's null and the counts to fit. `null` is a group, "pooled" or "uniform"."""
        is_group = null not in ("pooled", "uniform") or (self.groups is not None and null in self.groups)
        normal = self._of_groups("--null", [null]) if is_group else np.zeros(self.counts.shape[0], dtype=bool)
        chosen = self._of_groups("--anomalous", anomalous) if anomalous else ~normal
        if not chosen.any() or (chosen & normal).any():
            raise ValueError("The anomalous sequences must be of another group than the null.")
        reference = self.counts[np.flatnonzero(normal)] if is_group else self.counts if null == "pooled" else null
        return reference, self.counts[np.flatnonzero(chosen)]

    def _of_groups(self, argument: str, labels: list[str]) -> np.ndarray:
        """A mask of the sequences that have one of the labels."""
        if self.groups is None:
            raise ValueError(f"{argument} needs --group, the column that labels each sequence.")
        known = pd.unique(self.groups).tolist()
        found = [find_label(label, known) for label in labels]
        if None in found:
            wrong = labels[found.index(None)]
            raise ValueError(f"{argument} names {wrong!r}, but the groups are {listing(known)}.{suggest(wrong, known)}")
        return np.isin(self.groups, [known[index] for index in found if index is not None])


def read_counts(
    path: Path, options: ReadOptions, *, sequence: str | None, symbol: str | None, count: str | None, group: str | None
) -> CountTable:
    """Read a long table (sequence, symbol, count) or a wide one (a column per symbol). The arguments name columns.

    A table is long if `symbol` or `count` is given, or if it has at most four columns and one is called "count".
    """
    given = {"--sequence": sequence, "--symbol": symbol, "--count": count, "--group": group}
    hints = [name for name in given.values() if name is not None]
    frame, notices = read_table(path, options, hints, [name for name in (sequence, symbol, group) if name is not None])
    with about(path):
        columns = Names(frame.columns)
        sequence, symbol, count, group = (name and columns.require(flag, name) for flag, name in given.items())
        named = [found for name in _COUNT_NAMES if (found := columns.find(name)) is not None]
        looks_long = (
            named and frame.shape[1] <= 4 and (len(named[0]) > 1 or _text_columns(frame))
        )  # "n" may be a letter
        if symbol is None and count is None and not looks_long:
            return _wide(frame, sequence, group, notices)
        count = count or (named[0] if named else None)
        if sequence is None or symbol is None:
            rest = [name for name in frame.columns if name not in (sequence, symbol, count, group)]
            if len(rest) != (sequence is None) + (symbol is None):
                raise ValueError(
                    f"The table is long, and it is not clear what the columns {listing(rest)} are. "
                    "Name them with --sequence, --symbol and --group."
                )
            sequence, symbol = sequence or rest[0], symbol or rest[-1]
            table = None
        else:
            table = _long(frame, sequence, symbol, count, group, notices)
    if table is None:  # read again, now that the columns of labels are known
        table = read_counts(path, options, sequence=sequence, symbol=symbol, count=count, group=group)
        table.notices.append(
            f"Each {sequence!r} is a sequence and each {symbol!r} a symbol. If not, set --sequence and --symbol."
        )
    return table


def _long(
    frame: pd.DataFrame, sequence: str, symbol: str, count: str | None, group: str | None, notices: list[str]
) -> CountTable:
    """With no count, each row is one occurrence. Sequences of different groups may share a name."""
    keys = [sequence] if group is None else [group, sequence]
    _check_filled(frame[[*keys, symbol]])
    if count is None:
        notices.append("Each line counts as one occurrence. If a column holds counts, name it with --count.")
    rows, (columns, symbols) = (
        frame.groupby(keys, sort=False, observed=True).ngroup().to_numpy(),
        pd.factorize(frame[symbol]),
    )
    numbers = np.ones(len(frame)) if count is None else _checked_counts(frame[[count]], blank=None)[:, 0]
    groups = None if group is None else _texts(frame[group])[np.unique(rows, return_index=True)[1]]
    return CountTable(sparse.csr_array((numbers, (rows, columns))), _texts(symbols).tolist(), groups, notices)


def _wide(frame: pd.DataFrame, sequence: str | None, group: str | None, notices: list[str]) -> CountTable:
    """Columns of text describe the sequences, and so does one that numbers them."""
    symbols = [name for name in frame.columns if name not in (sequence, group)]
    aside = _text_columns(frame[symbols])
    if sequence is None and symbols[0] not in aside and _numbers_rows(frame[symbols[0]]):
        aside.insert(0, symbols[0])
    if aside:
        notices.append(f"The column {listing(aside)} does not hold counts, and was set aside.")
    if len(symbols := [name for name in symbols if name not in aside]) < 2:
        raise ValueError(
            "A wide table needs two or more columns of counts. For a long one, set --sequence, --symbol and --count."
        )
    _check_filled(frame[[] if group is None else [group]])
    groups = None if group is None else _texts(frame[group])
    return CountTable(sparse.csr_array(_checked_counts(frame[symbols], blank=0)), symbols, groups, notices)


def _numbers_rows(column: pd.Series) -> bool:
    """Whether a column of numbers is an id: it never repeats, and either counts up or is named like one."""
    if len(column) <= 3 or not column.is_unique:
        return False
    steps, named = np.diff(column), name_key(column.name).rpartition(" ")[2] in ("id", "index", "row", "no")
    return bool(named or (steps == 1).all() or (len(column) >= 10 and (steps > 0).all()))


def _text_columns(frame: pd.DataFrame) -> list[str]:
    return [name for name, kind in frame.dtypes.items() if kind.kind not in "fiu"]


def _texts(labels: Any) -> np.ndarray:
    return np.array([str(label) for label in labels], dtype=object)


def _check_filled(frame: pd.DataFrame) -> None:
    if frame.isna().any(axis=None):
        row, column = np.argwhere(frame.isna().to_numpy())[0]
        raise ValueError(f"Line {frame.index[row]} has no {frame.columns[column]!r}.")


def _checked_counts(frame: pd.DataFrame, blank: float | None) -> np.ndarray:
    if text := _text_columns(frame):
        raise ValueError(f"The column {text[0]!r} must hold counts, and holds text.")
    if blank is None:
        _check_filled(frame)
    numbers = frame.fillna(blank or 0).to_numpy(dtype=np.float64)
    if (wrong := (numbers < 0) | (numbers != np.floor(numbers))).any():
        row, column = np.argwhere(wrong)[0]
        raise ValueError(
            f"Line {frame.index[row]} has {numbers[row, column]:g} in {frame.columns[column]!r}. "
            "Counts are whole numbers of at least 0."
        )
    return numbers


def read_table(
    path: str | Path, options: ReadOptions, hints: Sequence[str] = (), words: Sequence[str] = ()
) -> tuple[pd.DataFrame, list[str]]:
    """A file as floats and categories by line, and the notices. In the columns `words`, "na" is a word too."""
    table, columns = open_table(path, options, hints), dict[str, Any]()
    for name in table.names:
        learner, is_words = ColumnLearner(table, name, guesses=False), name_key(name) in map(name_key, words)
        column = learner.column("labels", real=MARKERS - {""}) if is_words else learner.column()
        table.notices += column.notices
        if column.values.dtype == object:
            codes, categories = pd.factorize(column.values)
            columns[name] = pd.Categorical.from_codes(codes[learner.cells.codes], pd.Index(categories, dtype=object))
        else:
            feature = Feature(name, notation=column.notation)
            columns[name] = read_column(feature, table, learner.cells, table.notices, rows="own").values
    return pd.DataFrame(columns, index=table.frame.index, copy=False), table.notices
