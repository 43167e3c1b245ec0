"""From a user's tables to a schema and encoded rows."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from acqenv.checks import as_tuple, check_choice, check_count, listing
from acqenv.problem.encoding import Feature, Target
from acqenv.problem.prices import PriceList
from acqenv.problem.schema import Schema
from acqenv.problem.splits import split_rows
from acqenv.tables.columns import encoded, fit_feature, read_column
from acqenv.tables.conditions import with_room_for_limits
from acqenv.tables.error_costs import cost_matrix
from acqenv.tables.keys import read_groups, read_times
from acqenv.tables.learning import ColumnLearner
from acqenv.tables.new_rows import encode_features, read_features, read_targets
from acqenv.tables.options import MAX_WIDTH, ReadOptions, check_size, flag
from acqenv.tables.price_file import price_table
from acqenv.tables.price_list import parse_prices, priced_names
from acqenv.tables.screening import copies, is_id, leaks, why_unusable
from acqenv.tables.table import Table
from acqenv.tables.targets import as_feature, fit_target, learn_target
from generative import Rows

_MIN_ROWS = 5
_SCREENED_ROWS = 5000
_MANY_COPIES = 0.1  # so large a share of the rows is worth a notice


class Prepared(NamedTuple):
    """A task's parts."""

    schema: Schema
    splits: dict[str, Rows]
    test_table: Any
    notices: tuple[str, ...]
    groups: Mapping[str, np.ndarray] = {}
    times: Mapping[str, np.ndarray] = {}


@dataclass(kw_only=True)
class Preparation:
    """Does the work of :meth:`Task.from_frame`, whose arguments these are.

    The rows are split first, and then only the training and validation rows say what a column holds.
    """

    target: str | None
    prices: Any = None
    drop: Any = ()
    categorical: Any = ()
    numeric: Any = ()
    keep: Any = ()
    kind: str | None = None
    class_weight: Any = None
    error_costs: Any = None
    group: str | None = None
    time: str | None = None
    time_format: str | None = None
    loss: str | None = None
    split_copies: bool = False
    seed: int = 0
    options: ReadOptions = field(default_factory=ReadOptions)  # for tables that are not from files
    held_out: float = 0.2
    fold: tuple[int, int] | None = None  # as in split_rows
    notices: list[str] = field(default_factory=list)

    def run(self, frames: Mapping[str, Any]) -> Prepared:
        """Split, fit the encoding on the training rows, and encode. Splits that are None are made here."""
        given = {split: frame for split, frame in frames.items() if frame is not None or split == "train"}
        tables = {split: Table.of(frame, f"The {split} rows", self.options) for split, frame in given.items()}
        check_size(rows=sum(map(len, tables.values())), columns=tables["train"].frame.shape[1])
        table, others = tables.pop("train"), tables
        self.begin(table)
        _check_enough(self.rows)
        to_make = [split for split, frame in frames.items() if frame is None]
        rng, labels = np.random.default_rng(check_count("seed", self.seed, low=0)), self.outcomes[self.rows]
        times = self.times()
        groups = (
            self._groups(others) if self._group is not None else self.copies() if to_make and times is None else None
        )
        given_splits = {"val", "test"} - {*to_make}
        made = split_rows(labels, labels.dtype == object, given_splits, self.held_out, rng, groups, times, self.fold)
        if empty := [split for split, members in made.items() if not len(members)]:
            raise ValueError(
                f"The table has too few different rows, groups or times to leave any for the {empty[0]} split."
            )
        prepared = self._encode({"train": self.rows} | {split: self.rows[own] for split, own in made.items()}, others)
        own = made or {"train": np.arange(len(self.rows))}
        keys = {"groups": groups, "times": times}
        return prepared._replace(
            **{name: {split: key[own[split]] for split in own} for name, key in keys.items() if key is not None}
        )

    def _groups(self, others: Mapping[str, Table]) -> np.ndarray:
        keys = read_groups(self._table, str(self._group))[self.rows]
        for split, table in others.items():
            name = table.names.find(self._group)
            if name is not None and (shared := sorted(set(keys) & set(read_groups(table, name)))):
                raise ValueError(
                    f"The {split} rows share groups with the training rows: {name!r} is {listing(shared, 5)} in both."
                )
        return pd.factorize(keys)[0]

    def run_as_split(self, frames: Mapping[str, pd.DataFrame]) -> Prepared:
        """For a built-in task, whose tables are clean: nothing is guessed, and all rows say what a column holds."""
        self.begin(Table.of(pd.concat(frames.values()), "The rows"), guesses=False)
        parts = np.split(self.rows, np.cumsum([len(frame) for frame in frames.values()])[:-1])
        _check_enough(parts[0])
        return self._encode(dict(zip(frames, parts, strict=True)), {})

    def begin(self, table: Table, *, guesses: bool = True) -> None:
        """Check the names, and read the target. `rows` are then those that have one."""
        check_choice("kind", self.kind, (None, "classification", "regression"))
        self._table, self._guesses, names = table, guesses, table.names
        self.notices += table.notices
        self.prices = price_table(self.prices, table.options, self.notices)
        self._target, self._group, self._time = (
            None if getattr(self, key) is None else names.require(key, getattr(self, key))
            for key in ("target", "group", "time")
        )
        if self._target is not None and self._target in (self._group, self._time):
            raise ValueError(f"The target {self._target!r} cannot also be the group or the time.")
        self._ids = [name for name in (self._group, self._time) if name is not None]
        dropped, categorical, numeric, kept = (
            {names.require(key, name) for name in as_tuple(given)} if given is not True else set(names)
            for key, given in ((key, getattr(self, key)) for key in ("drop", "categorical", "numeric", "keep"))
        )
        if both := categorical & numeric:
            raise ValueError(f"The column {listing(sorted(both))} is listed as both categorical and numeric.")
        self._kinds = dict.fromkeys(categorical, "labels") | dict.fromkeys(numeric, "numbers")
        self._kept, table.unread = kept | categorical | numeric, frozenset({*dropped, *self._ids} - {self._target})
        self._names = [name for name in names if name not in (self._target, *self._ids) and name not in dropped]
        self.rows = np.arange(len(table))
        if self._target is None:
            return
        kind = self.kind or {"labels": "classification", "numbers": "regression"}.get(self._kinds.get(self._target, ""))
        learner = ColumnLearner(table, self._target, guesses=guesses)
        self._outcome = learn_target(learner, kind, self.loss)
        self.outcomes = self._outcome.values[learner.cells.codes]
        self.rows = np.flatnonzero(pd.notna(self.outcomes))
        self.notices += self._outcome.notices
        read_column(as_feature(self.fit_target(self.rows, self.rows)), table, learner.cells, self.notices, rows="own")
        if lacking := len(table) - len(self.rows):
            self.notices.append(f"{lacking} of {len(table)} rows have no {self._target!r} and are left out.")

    def fit_target(self, train: np.ndarray, seen: np.ndarray) -> Target:
        """The target's encoding."""
        outcomes = (self.outcomes[train], self.outcomes[seen])
        target = fit_target(str(self._target), self._outcome, *outcomes, self.class_weight)
        if self.error_costs is None:
            return target
        if self.class_weight is not None:
            raise ValueError("Give either error_costs or class_weight, not both: each says which mistakes matter more.")
        return dataclasses.replace(target, error_costs=cost_matrix(self.error_costs, target))

    def times(self) -> np.ndarray | None:
        """A number for each of `rows` that grows with its time, if they are split by one."""
        return None if self._time is None else read_times(self._table, self._time, self.rows)

    def copies(self) -> np.ndarray | None:
        """A number for each of `rows` that its copies share, if there are any to keep together."""
        groups = None if self.split_copies else copies((self._table.cells(name) for name in self._names), self.rows)
        if groups is not None and (n := len(groups) - len(np.unique(groups))) >= _MANY_COPIES * len(groups):
            self.notices.append(
                f"{n:,} of {len(groups):,} rows repeat another row. Copies stay in one split, so that the test rows "
                f"are new to the model. If they are separate cases, set {flag('split_copies')}."
            )
        return groups

    def features(self, train: np.ndarray, seen: np.ndarray) -> Iterator[tuple[Feature, np.ndarray]]:
        """Each usable feature, with its numbers or indices of categories in every row of the table."""
        table, priced = self._table, {self._table.names.find(name) for name in priced_names(self.prices)}
        for name in self._names:
            learner = ColumnLearner(table, name, seen, guesses=self._guesses)
            column = learner.column("labels" if table.holds_dates(name) else self._kinds.get(name))
            cells = learner.cells
            values = column.values[cells.codes]
            if name not in self._kept and (reason := why_unusable(name, values[seen], priced=name in priced)):
                self.notices.append(
                    f"The column {name!r} is set aside: {reason}. To use it, list it in {flag('keep')}."
                )
                continue
            feature = fit_feature(name, column, values[train], values[seen])
            self.notices += column.notices
            yield feature, read_column(feature, table, cells, self.notices, rows="own")

    def price_list(self, features: list[Feature]) -> PriceList:
        """The prices of the usable features."""
        if not (names := [feature.name for feature in features]):
            raise ValueError(f"The table has no feature that can be used. {' '.join(self.notices[-3:])}".strip())
        return parse_prices(self.prices, features, ignore=sorted(set(self._table.names) - set(names)))

    def _encode(self, rows: dict[str, np.ndarray], others: Mapping[str, Table]) -> Prepared:
        train = rows["train"]
        seen = np.sort(np.concatenate([own for split, own in rows.items() if split != "test" or not self._guesses]))
        target, features = self.fit_target(train, seen), []
        values = np.empty((len(self._table), len(self._names)), dtype=np.float32, order="F")
        for position, (feature, column) in enumerate(self.features(train, seen)):
            values[:, position] = encoded(feature, column)
            features.append(feature)
        prices = self.price_list(features)
        for position, feature in enumerate(features if prices.has_rules else ()):
            if (wider := with_room_for_limits(feature, prices)) is not feature:
                column = read_column(wider, self._table, self._table.cells(wider.name), [], rows="own")
                features[position], values[:, position] = wider, encoded(wider, column)
        schema, values = Schema(tuple(features), target, prices), values[:, : len(features)]
        if (width := schema.columns.width) > MAX_WIDTH:
            raise ValueError(f"The features have {width:,} categories in all, above the limit of {MAX_WIDTH:,}.")
        if target.classes is not None and "test" in rows:  # split by group or time, a class may be new there
            is_known = pd.Series(self.outcomes[rows["test"]]).isin(target.classes).to_numpy()
            if not is_known.all():
                new = listing(dict.fromkeys(self.outcomes[rows["test"][~is_known]]))
                self.notices.append(f"Only test rows have the class {new}, so those {(~is_known).sum()} are left out.")
            rows["test"] = rows["test"][is_known]
        splits = {split: Rows(values[own], target.encode(self.outcomes[own])) for split, own in rows.items()}
        places = {split: (self._table, own) for split, own in rows.items()}
        for split, table in others.items():
            splits[split], own = self._read_given(schema, split, table)
            places[split] = table, own
        if empty := [split for split, own in splits.items() if not len(own)]:
            raise ValueError(f"The table has too few different rows to leave any for the {empty[0]} split.")
        few = seen[:: -(-len(seen) // _SCREENED_ROWS)]
        self.screen(schema, splits["train"], Rows(values[few], target.encode(self.outcomes[few])))
        extras = self._beside(schema, *places["test"]) if "test" in places else None
        return Prepared(schema, splits, extras, tuple(dict.fromkeys(self.notices)))

    def _beside(self, schema: Schema, table: Table, rows: np.ndarray) -> pd.DataFrame:
        """The rows' columns that no model reads. Its ``attrs["ids"]`` are those that tell which case a row is, and
        its ``attrs["places"]`` are the rows' positions in the table.
        """
        used = {table.names.find(name) for name in (schema.target.name, *schema.prices.features)}
        frame = table.frame[[name for name in table.names if name not in used]].iloc[rows]
        keys = {table.names.find(name) for name in self._ids}
        frame.attrs["ids"] = [name for name in frame.columns if name in keys or is_id(name, frame[name])]
        frame.attrs["places"] = rows.tolist()
        return frame.set_axis(frame.index.to_flat_index().rename("line" if table.source else "row"))

    def _read_given(self, schema: Schema, split: str, table: Table) -> tuple[Rows, Any]:
        if lacking := [name for name in (schema.target.name, *schema.prices.features) if not table.names.find(name)]:
            raise ValueError(f"The {split} rows lack the column {lacking[0]!r}.")
        if not len(table):
            raise ValueError(f"The {split} table needs at least 1 rows with a target; it has 0.")
        notices = table.notices
        values = encode_features(schema, read_features(schema, table, notices, rows="given"))
        rows, targets = read_targets(schema.target, table, notices)
        self.notices += [f"{table.source or f'The {split} rows'}: {notice}" for notice in notices]
        return Rows(values[rows], targets), rows

    def screen(self, schema: Schema, train: Rows, seen: Rows) -> None:
        """Look for tests that can never be bought, rare classes and leaks."""
        if self.keep is True:
            return
        if schema.gates.gates:
            self.notices += [
                f"No training row meets what the test {test.name!r} requires: {'; '.join(map(str, test.requires))}."
                for test, applies in zip(
                    schema.prices.tests, schema.gates.applying(train.values).sum(axis=0), strict=True
                )
                if not applies
            ]
        target = schema.target
        counts = np.bincount(train.targets, minlength=target.n_classes).tolist() if target.classes else []
        if rare := [label for label, n in zip(target.classes or (), counts, strict=True) if n < 3]:
            self.notices.append(
                f"The class {listing(rare)} has fewer than 3 training rows, too few to learn. Is it a typo?"
            )
        for position, feature in enumerate(schema.features):
            if leaks(feature, target, position, seen):
                self.notices.append(
                    f"The column {feature.name!r} all but equals the target {target.name!r}, which may be a leak. "
                    f"If it is not known before the target is, list it in {flag('drop')}."
                )


def _check_enough(rows: np.ndarray) -> None:
    if len(rows) < _MIN_ROWS:
        raise ValueError(f"The train table needs at least {_MIN_ROWS} rows with a target; it has {len(rows)}.")
