"""From a user's DataFrames to a schema and encoded rows."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from acqenv._splits import split_rows
from acqenv.checks import check_choice, check_count, check_number, listing, suggest
from acqenv.encoding import Feature, Target
from acqenv.prices import PriceList
from acqenv.schema import Schema
from generative import Rows

_HELD_OUT = 0.2
_MIN_ROWS = 5
_MAX_GUESSED_CLASSES = 20
_MAX_CATEGORIES = 1000
_MOSTLY = 0.8  # a column with this share of numbers is numeric, and its other cells are mistakes


def prepare(
    frames: Mapping[str, pd.DataFrame | None],
    *,
    target: str,
    prices: Any,
    drop: str | Sequence[str],
    categorical: str | Sequence[str],
    kind: str | None,
    class_weight: str | Mapping[Any, float] | None,
    na_values: Any,
    seed: int,
) -> tuple[Schema, dict[str, Rows]]:
    """Do the work of :meth:`Task.from_frame`."""
    check_choice("kind", kind, (None, "classification", "regression"))
    rng = np.random.default_rng(check_count("seed", seed, low=0))
    given = {
        split: _named(frame, split)
        for split, frame in frames.items()
        if frame is not None or split == "train"
    }
    columns = list(given["train"].columns)
    _columns_named("target", target, columns)
    dropped = _columns_named("drop", drop, columns)
    forced = _columns_named("categorical", categorical, columns)
    names = [name for name in columns if name != target and name not in dropped]
    if not names:
        raise ValueError(f"The table has no feature: its only columns are {listing(columns)}.")
    price_list = PriceList.parse(prices, names, ignore=dropped)

    table = _stack(given, names, target, na_values)
    labels, is_class = _read_target(table[target], kind or ("classification" if target in forced else None))
    origin = table.index.get_level_values(0)
    rows = {split: np.flatnonzero(origin == split) for split in given}
    if held_out := {split: _HELD_OUT for split in frames if split not in given}:
        rows |= split_rows(labels[rows["train"]], is_class, held_out, rng)

    fitted = [_fit_feature(table[name], name in forced, rows["train"]) for name in names]
    outcome = _fit_target(target, labels, is_class, rows["train"], class_weight)
    encoded = Rows(np.column_stack([codes for _, codes in fitted]), outcome.encode(labels))
    schema = Schema(tuple(feature for feature, _ in fitted), outcome, price_list)
    return schema, {split: encoded[index] for split, index in rows.items()}


def _named(frame: Any, split: str) -> pd.DataFrame:
    if not isinstance(frame, pd.DataFrame):
        raise TypeError(f"The {split} rows must be a pandas DataFrame; got {type(frame).__name__}.")
    frame = frame.set_axis([str(column) for column in frame.columns], axis=1)
    if frame.columns.has_duplicates:
        raise ValueError(f"Several columns are called {listing(frame.columns[frame.columns.duplicated()])}.")
    return frame


def _columns_named(argument: str, names: Any, columns: list[str]) -> list[str]:
    wanted = [str(name) for name in (names if pd.api.types.is_list_like(names) else [names])]
    for name in wanted:
        if name not in columns:
            raise ValueError(
                f"{argument} names {name!r}, which is not among the columns {listing(columns)}."
                f"{suggest(name, columns)}"
            )
    return wanted


def _stack(given: dict[str, pd.DataFrame], names: list[str], target: str, na_values: Any) -> pd.DataFrame:
    """The rows that have a target, indexed by (split, the user's row label)."""
    markers = list(na_values) if pd.api.types.is_list_like(na_values) else [na_values]
    parts = {}
    for split, frame in given.items():
        if lacking := [name for name in (*names, target) if name not in frame.columns]:
            raise ValueError(f"The {split} rows lack the column {listing(lacking)}.")
        part = frame[[*names, target]].set_axis(frame.index.to_flat_index())
        if markers:
            part = part.mask(part.isin(markers))
        if unlabelled := int(part[target].isna().sum()):
            warnings.warn(
                f"{unlabelled} of {len(part)} rows have no {target!r} and are left out.", stacklevel=4
            )
        parts[split] = part[part[target].notna()]
        if len(parts[split]) < (least := _MIN_ROWS if split == "train" else 1):
            raise ValueError(
                f"The {split} table needs at least {least} rows with a target; it has {len(parts[split])}."
            )
    return pd.concat(parts)


def _numbers(column: pd.Series, *, required: bool = False) -> np.ndarray | None:
    """The column as floats, or None if it holds categories."""
    inferred = pd.api.types.infer_dtype(column, skipna=True)
    if inferred.startswith(("date", "time", "period", "complex", "interval")):
        raise ValueError(
            f"The column {column.name!r} holds {inferred} values. Convert it to numbers, or drop it."
        )
    if inferred in ("categorical", "boolean") and not required:
        return None
    plain = column if pd.api.types.is_numeric_dtype(column) else column.astype(object)
    numbers = pd.to_numeric(plain, errors="coerce").to_numpy(dtype=np.float64, na_value=np.nan)
    present = column.notna().to_numpy()
    bad = present & ~np.isfinite(numbers)
    if not bad.any():
        return numbers
    if not required and (present & ~np.isnan(numbers)).sum() < _MOSTLY * present.sum():
        return None
    first = int(bad.argmax())
    raise ValueError(
        f"The column {column.name!r} should hold finite numbers, but row {column.index[first][1]} has "
        f"{_plain(column.iloc[first])!r}. Correct it, list it in na_values, or list the column in categorical."
    )


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _labels(column: pd.Series) -> np.ndarray:
    """The column as JSON's kinds of value, with whole floats as ints and None where missing."""
    codes, uniques = pd.factorize(column)
    plain = [_plain(value) for value in uniques]
    plain = [int(value) if isinstance(value, float) and value.is_integer() else value for value in plain]
    return np.array(
        [v if isinstance(v, int | float | str) else str(v) for v in plain] + [None], dtype=object
    )[codes]


def _distinct(labels: np.ndarray, column: str) -> tuple[Any, ...]:
    distinct = set(labels.tolist()) - {None}
    if len(distinct) > _MAX_CATEGORIES:
        raise ValueError(
            f"The column {column!r} has {len(distinct)} categories, above the limit of {_MAX_CATEGORIES}. "
            "If it is an id or free text, drop it."
        )
    return tuple(sorted(distinct, key=lambda label: (isinstance(label, str), label)))


def _fit_feature(column: pd.Series, forced: bool, train: np.ndarray) -> tuple[Feature, np.ndarray]:
    """Fit on the training rows, and encode all rows."""
    name = str(column.name)
    numbers = None if forced else _numbers(column)
    if numbers is not None:
        is_flag = np.array_equal(np.unique(numbers[~np.isnan(numbers)]), [0, 1])
        feature = Feature(name, (0, 1)) if is_flag else Feature.fit_numeric(name, numbers[train])
        return feature, feature.encode(numbers)
    labels = _labels(column)
    if not (categories := _distinct(labels[train], name)):
        raise ValueError(f"The column {name!r} has no value in the training rows. Drop it.")
    feature = Feature(name, categories)
    codes = feature.encode(labels)
    if (unseen := np.isnan(codes) & column.notna().to_numpy()).any():
        warnings.warn(
            f"The training rows of {name!r} lack the category {listing(dict.fromkeys(labels[unseen]))}, "
            f"so it counts as missing in {unseen.sum()} held-out rows.",
            stacklevel=2,
        )
    return feature, codes


def _read_target(column: pd.Series, kind: str | None) -> tuple[np.ndarray, bool]:
    """The raw targets, and whether they are classes."""
    if column.nunique() < 2:
        raise ValueError(
            f"The target {column.name!r} has the same value in every row, so there is nothing to predict."
        )
    numbers = None if kind == "classification" else _numbers(column, required=kind == "regression")
    if numbers is not None:
        whole = np.array_equal(numbers, np.round(numbers))
        if kind == "regression" or not whole or column.nunique() > _MAX_GUESSED_CLASSES:
            return numbers, False
    return _labels(column), True


def _fit_target(
    name: str, labels: np.ndarray, is_class: bool, train: np.ndarray, class_weight: Any
) -> Target:
    if not is_class:
        if class_weight is not None:
            raise ValueError(f"class_weight needs classes, but the target {name!r} is a number.")
        return Target(name, low=float(labels[train].min()), span=float(np.ptp(labels[train])) or 1.0)
    classes = _distinct(labels, name)
    if class_weight is None:
        return Target(name, classes)
    counts = np.bincount(Target(name, classes).encode(labels[train]), minlength=len(classes))
    if isinstance(class_weight, Mapping):
        if unknown := [label for label in class_weight if label not in classes]:
            raise ValueError(
                f"class_weight names {listing(unknown)}, but the classes are {listing(classes)}."
            )
        weights = np.array(
            [check_number(f"The weight of {label!r}", class_weight.get(label, 1)) for label in classes]
        )
        if not weights.all():
            raise ValueError(f"Class weights must be above 0; got {dict(class_weight)}.")
    else:
        check_choice("class_weight", class_weight, ("balanced",))
        weights = 1 / np.maximum(counts, 1)
    return Target(name, classes, tuple((weights * counts.sum() / (weights @ counts)).tolist()))
