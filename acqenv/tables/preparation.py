"""From a user's DataFrames to a schema and encoded rows."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from acqenv.checks import as_tuple, check_choice, check_count, check_number, listing
from acqenv.problem.encoding import Feature, Target
from acqenv.problem.names import Names, label_key
from acqenv.problem.prices import PriceList, priced_names
from acqenv.problem.schema import Schema
from acqenv.problem.splits import split_rows
from acqenv.tables.dtypes import as_labels, as_numbers, named, without
from acqenv.tables.options import MAX_CATEGORIES, MAX_WIDTH, check_size, flag
from acqenv.tables.screening import leaks, why_unusable
from generative import Rows

_HELD_OUT = 0.2
_MIN_ROWS = 5
_MAX_GUESSED_CLASSES = 20


@dataclass(kw_only=True)
class Preparation:
    """Does the work of :meth:`Task.from_frame`, whose arguments these are."""

    target: str | None
    prices: Any = None
    drop: Any = ()
    categorical: Any = ()
    keep: Any = ()
    kind: str | None = None
    class_weight: Any = None
    na_values: Any = ()
    seed: int = 0
    notices: list[str] = field(default_factory=list)
    _left_out: list[str] = field(default_factory=list, init=False)

    def run(self, frames: Mapping[str, pd.DataFrame | None]) -> tuple[Schema, dict[str, Rows]]:
        """Split, fit the encoding on the training rows, and encode. Splits that are None are made here."""
        given = {split: frame for split, frame in frames.items() if frame is not None or split == "train"}
        columns, outcome, origin = self.typed(given)
        assert outcome is not None
        rows = {split: np.flatnonzero(origin == index) for index, split in enumerate(given)}
        for split, members in rows.items():
            if len(members) < (least := _MIN_ROWS if split == "train" else 1):
                raise ValueError(f"The {split} table needs at least {least} rows with a target; it has {len(members)}.")
        return self.encode(columns, outcome, rows)

    def price_list(self, columns: Mapping[str, pd.Series]) -> PriceList:
        """The prices of the features that :meth:`typed` returned."""
        if not columns:
            raise ValueError(f"The table has no feature that can be used. {' '.join(self.notices[-3:])}".strip())
        return PriceList.parse(self.prices, list(columns), ignore=self._left_out)

    def encode(
        self, columns: dict[str, pd.Series], outcome: pd.Series, rows: dict[str, np.ndarray]
    ) -> tuple[Schema, dict[str, Rows]]:
        """The second half of :meth:`run`. `rows` has the row numbers of the splits that were given.

        It empties `columns` as it goes, so that a large table is not held twice.
        """
        price_list, labels = self.price_list(columns), outcome.to_numpy()
        rng = np.random.default_rng(check_count("seed", self.seed, low=0))
        rows = rows | split_rows(labels[rows["train"]], labels.dtype == object, rows, _HELD_OUT, rng)
        target = self._fit_target(str(outcome.name), labels, rows["train"])
        features, values = [], np.empty((len(labels), len(columns)), dtype=np.float32, order="F")
        for position, name in enumerate(list(columns)):
            feature, values[:, position] = self._fit_feature(columns.pop(name), rows["train"])
            features.append(feature)
        schema, encoded = Schema(tuple(features), target, price_list), target.encode(labels)
        if schema.columns.width > MAX_WIDTH:
            raise ValueError(
                f"The features have {schema.columns.width:,} categories in all, above the limit of {MAX_WIDTH:,}."
            )
        if self.keep is not True:
            self._warn_of_leaks(schema, Rows(values, encoded))
        return schema, {split: Rows(values[members], encoded[members]) for split, members in rows.items()}

    def typed(self, frames: Mapping[str, Any]) -> tuple[dict[str, pd.Series], pd.Series | None, np.ndarray]:
        """The usable features and the target, as floats or labels, and the position of each row's frame."""
        check_choice("kind", self.kind, (None, "classification", "regression"))
        parts = [named(frame, f"The {split} rows") for split, frame in frames.items()]
        check_size(rows=sum(map(len, parts)), columns=parts[0].shape[1])
        names = Names(parts[0].columns)
        target = None if self.target is None else names.require("target", self.target)
        dropped, forced = (
            {names.require(key, name) for name in as_tuple(getattr(self, key))} for key in ("drop", "categorical")
        )
        kept = set(names) if self.keep is True else {names.require("keep", name) for name in as_tuple(self.keep)}
        kept |= forced
        priced = {names.find(name) for name in priced_names(self.prices)}

        def stacked(name: str) -> pd.Series:
            pieces = []
            for split, part in zip(frames, parts, strict=True):
                if (own := name if name in part.columns else Names(part.columns).find(name)) is None:
                    raise ValueError(f"The {split} rows lack the column {name!r}.")
                pieces.append(part[own].rename(name))
            return without(pd.concat(pieces) if len(pieces) > 1 else pieces[0], self.na_values)

        origin, outcome = np.repeat(np.arange(len(parts)), [len(part) for part in parts]), None
        labelled: Any = slice(None)
        if target is not None:
            outcome = self._read_target(stacked(target), target in forced)
            if outcome.isna().any():
                labelled = outcome.notna().to_numpy()
                self.notices.append(f"{(~labelled).sum()} of {len(labelled)} rows have no {target!r} and are left out.")
            outcome = outcome[labelled]
        columns = {}
        for name in names:
            if name == target or name in dropped:
                continue
            column = stacked(name)[labelled]
            if column.dtype.kind not in "mM" or name in kept:
                numbers = None if name in forced else as_numbers(column, self.notices)
                column = as_labels(column) if numbers is None else numbers
            if name not in kept and (reason := why_unusable(name, column, priced=name in priced)):
                self.notices.append(
                    f"The column {name!r} is set aside: {reason}. To use it, list it in {flag('keep')}."
                )
            else:
                columns[name] = column
        self._left_out = [name for name in names if name not in columns]
        return columns, outcome, origin[labelled]

    def _read_target(self, column: pd.Series, forced: bool) -> pd.Series:
        """Floats for regression, labels for classification."""
        kind = self.kind or ("classification" if forced else None)
        if kind == "regression" and not is_mostly_numbers(column):
            raise ValueError(f"kind='regression' needs numbers, but the target {column.name!r} holds other values.")
        numbers = None if kind == "classification" else as_numbers(column, self.notices, always=kind == "regression")
        column = column if numbers is None else numbers
        if (distinct := column.nunique()) < 2:
            problem = "has the same value in every row" if distinct else "is empty"
            raise ValueError(f"The target {column.name!r} {problem}, so there is nothing to predict.")
        if numbers is not None:
            whole = (numbers.dropna() % 1 == 0).all()
            if kind == "regression" or not whole or distinct > min(_MAX_GUESSED_CLASSES, max(numbers.count() / 3, 2)):
                return numbers
        if distinct > max(_MAX_GUESSED_CLASSES, column.count() / 2):
            raise ValueError(
                f"The target {column.name!r} has {distinct} different labels in {column.count()} rows, "
                "which is too many to be classes. Is it the right column?"
            )
        return as_labels(column)

    def _fit_feature(self, column: pd.Series, train: np.ndarray) -> tuple[Feature, np.ndarray]:
        """Fit on the training rows, and encode all rows."""
        name, raw = str(column.name), column.to_numpy()
        if not is_categorical(column):
            feature = Feature.fit_numeric(name, raw[train])
            return feature, feature.encode(raw)
        # With no value in the training rows there is nothing to fit, and the names alone leak nothing.
        feature = Feature(name, (0, 1) if raw.dtype != object else _distinct(raw[train], name) or _distinct(raw, name))
        if not feature.categories:
            raise ValueError(f"The column {name!r} is empty. Drop it.")
        codes = feature.encode(raw)
        if (unseen := np.isnan(codes) & column.notna().to_numpy()).any():
            self.notices.append(
                f"The training rows of {name!r} lack the category {listing(dict.fromkeys(raw[unseen]))}, "
                f"so it counts as missing in {unseen.sum()} held-out rows."
            )
        return feature, codes

    def _fit_target(self, name: str, labels: np.ndarray, train: np.ndarray) -> Target:
        weight = self.class_weight
        if labels.dtype != object:
            if weight is not None:
                raise ValueError(f"class_weight needs classes, but the target {name!r} is a number.")
            return Target(name, low=float(labels[train].min()), span=float(np.ptp(labels[train])) or 1.0)
        classes = _distinct(labels, name)
        counts = np.bincount(Target(name, classes).encode(labels[train]), minlength=len(classes))
        if self.keep is not True and (rare := [label for label, n in zip(classes, counts, strict=True) if n < 3]):
            self.notices.append(
                f"The class {listing(rare)} has fewer than 3 training rows, too few to learn. Is it a typo?"
            )
        if weight is None:
            return Target(name, classes)
        if isinstance(weight, Mapping):
            if unknown := [label for label in weight if label not in classes]:
                raise ValueError(f"class_weight names {listing(unknown)}, but the classes are {listing(classes)}.")
            weights = np.array([check_number(f"The weight of {label!r}", weight.get(label, 1)) for label in classes])
            if not weights.all():
                raise ValueError(f"Class weights must be above 0; got {dict(weight)}.")
        else:
            check_choice("class_weight", weight, ("balanced",))
            weights = 1 / np.maximum(counts, 1)
        return Target(name, classes, tuple((weights * counts.sum() / (weights @ counts)).tolist()))

    def _warn_of_leaks(self, schema: Schema, rows: Rows) -> None:
        for position, feature in enumerate(schema.features):
            if leaks(feature, schema.target, position, rows):
                self.notices.append(
                    f"The column {feature.name!r} all but equals the target {schema.target.name!r}, "
                    "which may be a leak. "
                    f"If it is not known before the target is, list it in {flag('drop')}."
                )


def is_mostly_numbers(column: pd.Series) -> bool:
    """Whether at least half of a column's values are numbers."""
    return bool(pd.to_numeric(column.astype(object), errors="coerce").count() >= column.count() / 2)


def is_categorical(column: pd.Series) -> bool:
    """Whether a typed column holds labels, or the numbers 0 and 1 alone."""
    return column.dtype == object or np.array_equal(np.unique(column.dropna()), [0, 1])


def _distinct(labels: np.ndarray, column: str) -> tuple[Any, ...]:
    distinct = set(labels.tolist()) - {None}
    if len(distinct) > MAX_CATEGORIES:
        raise ValueError(
            f"The column {column!r} has {len(distinct):,} categories, above the limit of {MAX_CATEGORIES:,}. "
            f"Group them, or list the column in {flag('drop')}."
        )
    # Case is ignored first, so that the order survives a file's being retyped.
    return tuple(sorted(distinct, key=lambda v: (1, label_key(v), v) if isinstance(v, str) else (0, v, "")))
