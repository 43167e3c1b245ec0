"""From a user's tables to a schema and encoded rows."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from acqenv.checks import as_tuple, check_choice, check_count, check_number, listing
from acqenv.problem.encoding import Feature, Target
from acqenv.problem.overlap import unjudged
from acqenv.problem.prices import PriceList
from acqenv.problem.records import NOT_ORDERED, meaning_of_empty, with_unordered
from acqenv.problem.schema import Schema
from acqenv.problem.splits import split_rows
from acqenv.problem.task import Task
from acqenv.tables.columns.keys import read_groups, read_times
from acqenv.tables.columns.learning import Column, ColumnLearner
from acqenv.tables.columns.new_rows import read_rows
from acqenv.tables.columns.screening import copies, is_filled_by_target, is_id, leaks, repeating_id, why_unusable
from acqenv.tables.columns.targets import fit_classes, fit_quantity, learn_target
from acqenv.tables.columns.typed import Read, encoded, fit_feature, in_order, read_column
from acqenv.tables.conditions import with_room_for_limits
from acqenv.tables.error_costs import cost_matrix
from acqenv.tables.logs import answer_columns_among
from acqenv.tables.price_file import price_table
from acqenv.tables.price_list import parse_prices, priced_names
from acqenv.tables.reading.options import MAX_WIDTH, ReadOptions, check_size, flag
from acqenv.tables.reading.table import Table
from acqenv.tables.stakes import check_stakes, fit_stakes
from generative import Rows
from generative.data.rows import digest, joined

_MIN_ROWS = 5
_SCREENED_ROWS = 5000
_MANY_COPIES = 0.1  # so large a share of the rows is worth a notice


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
    referral_cost: float | None = None
    stakes: str | None = None
    group: str | None = None
    time: str | None = None
    time_format: str | None = None
    loss: str | None = None
    empty: str | None = None
    split_copies: bool = False
    seed: int = 0
    options: ReadOptions = field(default_factory=ReadOptions)  # for tables that are not from files
    held_out: float = 0.2
    notices: list[str] = field(default_factory=list)
    default_empty = NOT_ORDERED

    def run(self, frames: Mapping[str, Any], *, tests_all: bool = False) -> Task:
        """Make the splits that are None, and encode as the training rows say. `tests_all` tests on every row."""
        if self.target is None and type(self) is Preparation:
            raise ValueError(
                f"Name the column to predict with {flag('target')}, or give your model as {flag('follow')}."
            )
        given = {split: frame for split, frame in frames.items() if frame is not None or split == "train"}
        tables = {split: Table.of(frame, f"The {split} rows", self.options) for split, frame in given.items()}
        check_size(rows=sum(map(len, tables.values())), columns=tables["train"].frame.shape[1])
        table, others = tables.pop("train"), tables
        self.begin(table)
        made, keys = self.split([split for split, frame in frames.items() if frame is None])
        made |= {"test": np.arange(len(self.rows))} if tests_all else {}
        task = self._encode({split: self.rows[own] for split, own in made.items()}, others)
        groups, times = ({} if key is None else {split: key[own] for split, own in made.items()} for key in keys)
        # What it takes to know this table again and to split it alike. It says nothing of any single row.
        options = {key: getattr(self, key) for key in ("time_format", "split_copies", "held_out")}
        options |= {"seed": int(self.seed), "group": self._group, "time": self._time}
        options |= {"drop": sorted(self._table.unread), "keep": sorted(self._kept)}
        parts = [task.rows(split) for split in made]
        origin = {"options": options, "made": list(made)[1:], "table": digest(*parts)}
        origin["train"] = digest(task.test if tests_all else task.train)
        return dataclasses.replace(task, groups={**groups, **task.groups}, times=times, origin=origin)

    def split(self, to_make: Collection[str]) -> tuple[dict[str, np.ndarray], tuple[Any, Any]]:
        """Which of `rows` are in each split, training rows first, and the :meth:`keys` of all."""
        _check_enough(self.rows)
        rng, labels = np.random.default_rng(check_count("seed", self.seed, low=0)), self.outcomes[self.rows]
        keys, given = self.keys(is_split=bool(to_make)), {"val", "test"} - {*to_make}
        made = split_rows(labels, labels.dtype == object, given, self.held_out, rng, *keys)
        if empty := [split for split, members in made.items() if not len(members)]:
            raise ValueError(f"The table has too few different rows, groups or times for a {empty[0]} split.")
        for split, own in made.items() if labels.dtype == object and (self._group or self._time) else ():
            if len(classes := set(labels[own])) < 2 and split == "train":
                which = "before the held-out ones" if self._time else "that are left for training"
                raise ValueError(f"The rows {which} have one class, {listing(classes)}, so nothing can be learned.")
            if lacking := in_order(set(labels) - classes):
                self.notices.append(f"The {split} rows lack the class {listing(lacking)}.")
        return made or {"train": np.arange(len(labels))}, keys

    def keys(self, *, is_split: bool) -> tuple[np.ndarray | None, np.ndarray | None]:
        """For each of `rows`: a number that its group or its copies share, and one that grows with its time."""
        table, groups = self._table, None
        times = None if self._time is None else read_times(table, self._time, self.rows, self.time_format)
        if self._group is not None:
            groups = pd.factorize(read_groups(table, self._group, self.rows, self.notices))[0]
        elif is_split and times is None and not self.split_copies:
            groups = copies((table.cells(name) for name in self._names), self.rows)
            if groups is not None and (n := len(groups) - len(np.unique(groups))) >= _MANY_COPIES * len(groups):
                self.notices.append(
                    f"{n:,} of {len(groups):,} rows repeat another row. Copies stay in one split, so that the test "
                    f"rows are new to the model. If they are separate cases, set {flag('split_copies')}."
                )
        return groups, times

    def run_as_split(self, frames: Mapping[str, pd.DataFrame]) -> Task:
        """For a built-in task, whose tables are clean: nothing is guessed, and all rows say what a column holds."""
        (table := Table.of(pd.concat(frames.values()), "The rows")).is_computed = True
        self.begin(table, guesses=False)
        parts = np.split(self.rows, np.cumsum([len(frame) for frame in frames.values()])[:-1])
        _check_enough(parts[0])
        return self._encode(dict(zip(frames, parts, strict=True)), {})

    def begin(self, table: Table, *, guesses: bool = True) -> None:
        """Check the names, and read the target. `rows` are then those that have one."""
        check_choice("kind", self.kind, (None, "classification", "regression"))
        check_choice("loss", self.loss, (None, "absolute", "squared"))
        self._empty = meaning_of_empty("empty", self.empty or self.default_empty)
        self._table, self._guesses, names = table, guesses, table.names
        self.notices += table.notices
        self.prices = price_table(self.prices, names, table.options.decimal, self.notices)
        self._target, self._group, self._time = (
            None if getattr(self, key) is None else names.require(key, getattr(self, key))
            for key in ("target", "group", "time")
        )
        if self._target is not None and self._target in (self._group, self._time):
            raise ValueError(f"The target {self._target!r} cannot also be the group or the time.")
        dropped, categorical, numeric, kept = (
            {names.require(key, name) for name in as_tuple(given)} if given is not True else set(names)
            for key, given in ((key, getattr(self, key)) for key in ("drop", "categorical", "numeric", "keep"))
        )
        wanted = {self._target, *kept, *map(names.find, priced_names(self.prices))}
        if answers := [name for name in answer_columns_among(list(names)) if name not in wanted | dropped]:
            self.notices.append(f"The columns {listing(answers)} are a model's own answers, so they are no features.")
            dropped |= {*answers}
        if both := categorical & numeric:
            raise ValueError(f"The column {listing(sorted(both))} is listed as both categorical and numeric.")
        self._kinds = dict.fromkeys(categorical, "labels") | dict.fromkeys(numeric, "numbers")
        self._stakes = None if self.stakes is None else names.require("stakes", self.stakes)
        if self._stakes is not None:
            self._kinds.setdefault(self._stakes, "numbers")
        self._kept, self.rows = kept | {*self._kinds}, np.arange(len(table))
        others = [name for name in names if name not in (self._target, self._time) and name not in self._kept]
        if self._group is None and not self.split_copies and (found := repeating_id(table, others)):
            self._group = found
            self.notices.append(
                f"The column {found!r} is an id that repeats, so it is no feature, and its rows stay in one split. "
                f"To use it, list it in {flag('keep')}. If its rows are separate cases, set {flag('split_copies')}."
            )
        self._ids = [name for name in (self._group, self._time) if name is not None]
        table.unread = frozenset({*dropped, *self._ids} - {self._target})
        self._names = [name for name in names if name != self._target and name not in table.unread]
        self._read_target()

    def _read_target(self) -> None:
        if self._target is None:
            return
        table = self._table
        kind = self.kind or {"labels": "classification", "numbers": "regression"}.get(self._kinds.get(self._target, ""))
        learner = ColumnLearner(table, self._target, guesses=self._guesses)
        self._outcome = learn_target(learner, kind)
        self.outcomes = self._outcome.values[learner.cells.codes]
        self.rows = np.flatnonzero(pd.notna(self.outcomes))
        self.notices += self._outcome.notices
        classes = in_order(set(self.outcomes[self.rows])) if self.outcomes.dtype == object else None
        as_feature = Feature(self._target, classes, notation=self._outcome.notation)
        read_column(as_feature, table, learner.cells, self.notices, rows="own")
        if lacking := len(table) - len(self.rows):
            self.notices.append(f"{lacking} of {len(table)} rows have no {self._target!r} and are left out.")

    def fit_target(self, train: np.ndarray) -> Target:
        """The target's encoding. A class that only held-out rows have is one too, so that missing it counts."""
        name, own = str(self._target), self.outcomes[train]
        if own.dtype == object and self.loss is not None:
            raise ValueError(f"loss is for a numeric target, but {name!r} has classes.")
        if own.dtype == object:
            target = fit_classes(name, self._outcome, own, self._classes(), self.class_weight)
        elif self.class_weight is not None:
            raise ValueError(f"class_weight needs classes, but the target {name!r} is a number.")
        else:
            target = fit_quantity(name, self._outcome, own, self.loss, self._guesses)
        self.notices += [notice for notice in self._outcome.notices if notice not in self.notices]
        if self.error_costs is None:
            if given := [key for key in ("referral_cost", "stakes") if getattr(self, key) is not None]:
                raise ValueError(f"{flag(given[0])} needs {flag('error_costs')}, which say what a mistake costs.")
            return target
        if self.class_weight is not None:
            raise ValueError("Give either error_costs or class_weight, not both: each says which mistakes matter more.")
        referral = None if self.referral_cost is None else float(check_number("referral_cost", self.referral_cost))
        costs = cost_matrix(self.error_costs, target)
        return dataclasses.replace(target, error_costs=costs, referral_cost=referral, stakes=self._stakes)

    def _classes(self) -> np.ndarray:
        return self.outcomes[self.rows]

    def features(self, train: np.ndarray, seen: np.ndarray, target: Target | None) -> Iterator[tuple[Feature, Read]]:
        """Each usable feature, as it reads every row of the table."""
        table, priced = self._table, {self._table.names.find(name) for name in priced_names(self.prices)}
        few = seen[:: -(-len(seen) // _SCREENED_ROWS)]
        truths = None if target is None or not self._screens_for_leaks() else target.encode(self.outcomes[few])
        for name in self._names:
            learner, kind = ColumnLearner(table, name, seen, guesses=self._guesses), self._kinds.get(name)
            is_kept, has_dates = name in self._kept, self._guesses and kind != "labels" and learner.holds_dates
            column = learner.column(("dates" if is_kept else "labels") if has_dates else kind)
            values = column.values[learner.cells.codes]
            reason = None if is_kept else self._why_not(name, values, train, seen, has_dates, name in priced)
            if reason is None:
                feature = self._fit_feature(name, column, values, train, seen)
                feature = fit_stakes(feature, values[train]) if name == self._stakes else feature
                values = (read := read_column(feature, table, learner.cells, column.notices, rows="own")).values
            if reason is None and target is not None and truths is not None:
                if leaks(feature, target, values[few], truths):
                    leak = f"all but equals the target {target.name!r}, which may be a leak"
                    column.notices.append(f"The column {name!r} {leak}. If it is, list it in {flag('drop')}.")
                    reason = None if is_kept or name in priced else f"it {leak}"
                elif not is_kept and is_filled_by_target(values[few], truths, target.n_classes):
                    reason = f"whether it is filled follows from the target {target.name!r}, which is a leak"
            aside = f"The column {name!r} is set aside: {reason}. To use it, list it in {flag('keep')}."
            self.notices += [aside] if reason else column.notices
            if reason is None:
                yield feature, read

    def _fit_feature(self, name: str, column: Column, values: np.ndarray, train: Any, seen: Any) -> Feature:
        return fit_feature(name, column, values[train], values[seen])

    def _screens_for_leaks(self) -> bool:
        return self.keep is not True

    def _why_not(self, name: str, values: np.ndarray, train: Any, seen: Any, dated: bool, priced: bool) -> str | None:
        if not (filled := pd.notna(values))[self.rows].any():
            return f"it is filled only in rows with no {self._target!r}" if filled.any() else "it is empty"
        if not filled[train].any():
            return "no training row has a value in it"
        if self._table.declared(name).kind == "index" and not priced:
            return "it is the table's index"
        return "it holds dates or times" if dated else why_unusable(name, values[seen], priced=priced)

    def price_list(self, features: list[Feature]) -> PriceList:
        """The prices of the usable features."""
        if not (names := [feature.name for feature in features]):
            raise ValueError(f"The table has no feature that can be used. {' '.join(self.notices[-3:])}".strip())
        given = {name: float(name != self._stakes) for name in names} if self.prices is None else self.prices
        prices = parse_prices(given, features, ignore=sorted(set(self._table.names) - set(names)), empty=self._empty)
        if self._stakes is not None and not (self._stakes in names and prices.known[names.index(self._stakes)]):
            raise ValueError(f"The stakes {self._stakes!r} must be a feature that is known from the start, at price 0.")
        return prices

    def _encode(self, rows: dict[str, np.ndarray], others: Mapping[str, Table]) -> Task:
        train = rows["train"]
        seen = np.sort(np.concatenate([own for split, own in rows.items() if split != "test" or not self._guesses]))
        target, features = self.fit_target(train), []
        values = np.empty((len(self._table), len(self._names)), dtype=np.float32, order="F")
        filled = np.empty(values.shape, dtype=bool, order="F")
        for position, (feature, read) in enumerate(self.features(train, seen, target)):
            values[:, position], filled[:, position] = encoded(feature, read.values), read.filled
            features.append(feature)
            if feature.name == self._stakes:
                check_stakes(feature, read.values, self._table, self.rows)
                target = dataclasses.replace(target, mean_stakes=float(read.values[train].mean()))
        prices = self.price_list(features)
        for position, feature in enumerate(features if prices.has_rules else ()):
            if (wider := with_room_for_limits(feature, prices)) is not feature:
                column = read_column(wider, self._table, self._table.cells(wider.name), [], rows="own").values
                features[position], values[:, position] = wider, encoded(wider, column)
        schema, values = self._schema(features, target, prices), values[:, : len(features)]
        if (width := schema.columns.width) > MAX_WIDTH:
            raise ValueError(f"The features have {width:,} categories in all, above the limit of {MAX_WIDTH:,}.")
        splits = {
            split: with_unordered(
                schema, Rows(values[own], target.encode(self.outcomes[own])), filled[own, : len(features)]
            )
            for split, own in rows.items()
        }
        places, groups = {split: (self._table, own) for split, own in rows.items()}, {}
        for split, table in others.items():
            splits[split], own = self._read_given(schema, split, table)
            places[split] = table, own
            if self._group is not None and (name := table.names.find(self._group)) is not None:
                groups[split] = self._given_groups(split, read_groups(table, name, own, []))
        self.screen(schema, splits["train"])
        schema = self.judged(schema, splits["train"], splits["val"])
        extras = self._beside(schema, *places["test"]) if "test" in places else None
        parts = (splits["train"], splits["val"], splits.get("test", splits["val"]))  # an estimator has no test rows
        return Task("", schema, *parts, notices=tuple(dict.fromkeys(self.notices)), test_table=extras, groups=groups)

    def _schema(self, features: list[Feature], target: Target, prices: PriceList) -> Schema:
        return Schema(tuple(features), target, prices)

    def _given_groups(self, split: str, keys: np.ndarray) -> np.ndarray:
        if shared := sorted(set(keys) & set(read_groups(self._table, str(self._group), self.rows, []))):
            advice = f" If they are separate cases, set {flag('split_copies')}." * (self.group is None)
            both = f"{self._group!r} is {listing(shared, 5)} in both"
            raise ValueError(f"The {split} rows share groups with the training rows: {both}.{advice}")
        return pd.factorize(keys)[0]

    def _beside(self, schema: Schema, table: Table, rows: np.ndarray) -> pd.DataFrame:
        """The rows' columns that no model reads. Its ``attrs["ids"]`` are those that tell which case a row is, and
        its ``attrs["places"]`` are the rows' positions in the table.
        """
        used = {table.names.find(name) for name in (schema.target.name, *schema.prices.features)}
        frame = table.frame[[name for name in table.names if name not in used]].iloc[rows]
        keys = {table.names.find(name) for name in self._ids}
        frame.attrs["ids"] = [name for name in frame.columns if name in keys or is_id(name, frame[name])]
        frame.attrs["places"] = rows.tolist()
        if table is self._table and not schema.target.classes:  # the encoded ones have lost digits
            frame.attrs["truths"] = self.outcomes[rows].tolist()
        return frame.set_axis(frame.index.to_flat_index().rename("line" if table.source else "row"))

    def _read_given(self, schema: Schema, split: str, table: Table) -> tuple[Rows, Any]:
        needed = (*[schema.target.name] * (schema.followed is None), *schema.prices.features)
        if lacking := [name for name in needed if not table.names.find(name)]:
            raise ValueError(f"The {split} rows lack the column {lacking[0]!r}.")
        found = read_rows(schema, table, table.notices, "given")
        self.notices += [f"{table.source or f'The {split} rows'}: {notice}" for notice in table.notices]
        return found

    def judged(self, schema: Schema, *parts: Rows) -> Schema:
        """The schema, knowing the tests whose worth these rows cannot tell."""
        if not any(part.needs_restoring for part in parts):
            return schema
        found, sentences = unjudged(schema, joined(*parts))
        self.notices += sentences
        return dataclasses.replace(schema, unjudged=found)

    def screen(self, schema: Schema, train: Rows) -> None:
        """Look for tests that can never be bought, and for rare classes."""
        if self.keep is True:
            return
        for test, n in zip(
            schema.prices.tests, schema.gates.applying(train.values, train.unordered).sum(axis=0), strict=True
        ):
            if test.requires and not n:
                needs = "; ".join(map(str, test.requires))
                self.notices.append(f"No training row meets what the test {test.name!r} requires: {needs}.")
        classes = () if schema.followed else schema.target.classes or ()
        counts = np.bincount(train.targets, minlength=len(classes)).tolist() if classes else []
        if rare := [label for label, n in zip(classes, counts, strict=True) if n < 3]:
            self.notices.append(f"The class {listing(rare)} has fewer than 3 training rows. Is it a typo?")


def _check_enough(rows: np.ndarray) -> None:
    if len(rows) < _MIN_ROWS:
        raise ValueError(f"The train table needs at least {_MIN_ROWS} rows with a target; it has {len(rows)}.")
