"""From a user's table and their own model to a task whose target is that model's answer."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from acqenv.problem.encoding import Feature
from acqenv.problem.followed import Followed, Input, ask, encoded_answers
from acqenv.problem.notation import Notation
from acqenv.problem.records import NO_RESULT
from acqenv.problem.schema import Schema
from acqenv.problem.task import Task
from acqenv.tables.columns.learning import Column, ColumnLearner
from acqenv.tables.columns.new_rows import read_features, read_labels
from acqenv.tables.columns.typed import fit_feature, in_order
from acqenv.tables.preparation import Preparation
from acqenv.tables.reading.cells import plain
from acqenv.tables.reading.options import MAX_CATEGORIES, flag
from acqenv.tables.reading.table import Table

MAX_FEATURES = 500
_MOST_GRADES = 5  # a function that gives more different whole numbers gives a score
_TRIED_ROWS = 4000


@dataclass(kw_only=True)
class Following(Preparation):
    """Every cell is taken at its word, as the model takes it. A `target` holds true labels, which only reports read."""

    follow: Any
    default_empty = NO_RESULT
    _labels: dict[str, Any] = dataclasses.field(default_factory=dict, init=False)

    def run(self, frames: Any, *, tests_all: bool = False) -> Task:
        """As for any table."""
        given = list(getattr(frames["train"], "columns", ()))
        self._labels = {str(label): plain(label) for label in given}  # a table's own names need not be text
        task = super().run(frames, tests_all=tests_all)
        if any(task.rows(split).unordered is not None for split in ("train", "val", "test")):
            raise ValueError(
                "With follow, an empty cell is given to the model as it is, so it cannot mean 'not ordered'. "
                f"Leave out {flag('empty')} and the price list's column empty, or the rows that lack a test."
            )
        return task

    def begin(self, table: Table, *, guesses: bool = False) -> None:
        """Check the names, and ask the model about every row."""
        super().begin(table, guesses=False)

    def _read_target(self) -> None:
        table, model = self._table, self.follow
        if len(self._names) > MAX_FEATURES:
            raise ValueError(f"follow takes up to {MAX_FEATURES} features; got {len(self._names):,}. Drop some.")
        declared = [str(name) for name in getattr(model, "feature_names_in_", ())]
        if {*declared} <= {*table.frame.columns} and (own := [name for name in declared if name in self._names]):
            self._inputs = own
        else:
            self._inputs = list(self._names)
        self._given = pd.DataFrame({name: self._as_given(name) for name in self._inputs})
        for name in (name for name in self._inputs if self._given[name].dtype.kind not in "iuf"):
            self._kinds.setdefault(name, "labels")
        answers = self._ask(self._given)
        is_number = self._gives_numbers(answers)
        self.outcomes = answers.astype(float) if is_number else np.array([*map(plain, answers), None], object)[:-1]
        if len(set(self.outcomes.tolist())) < 2:
            raise ValueError(f"The followed model answers {plain(answers[0])!r} for every row, so no test is needed.")
        self._outcome = Column(self.outcomes, Notation(), [])
        if self._target is None:
            name = "score" if is_number else "decision"
            self._target = name if table.names.find(name) is None else f"the model's {name}"

    def _as_given(self, name: str) -> pd.Series:
        """A DataFrame's column as it is, and a file's as pandas would type it."""
        if self._table.source is None:
            return self._table.frame[name].reset_index(drop=True)
        learner = ColumnLearner(self._table, name, guesses=False)
        column = pd.Series(learner.column(self._kinds.get(name)).values[learner.cells.codes]).infer_objects()
        is_whole = column.dtype.kind == "f" and bool(((column % 1 == 0) & (column.abs() < 2**53)).all())
        return column.astype("int64") if is_whole else column.where(column.notna(), np.nan)

    def _ask(self, frame: pd.DataFrame) -> np.ndarray:
        return ask(self.follow, frame.copy().rename(columns=self._labels))

    def _gives_numbers(self, answers: np.ndarray) -> bool:
        are_numbers = pd.Series(answers).infer_objects().dtype.kind in "iuf"
        if self.kind == "regression" and not are_numbers:
            raise ValueError(f"kind='regression' needs numbers, but the followed model answers {plain(answers[0])!r}.")
        if self.kind is not None:
            return self.kind == "regression"
        if not are_numbers or hasattr(self.follow, "classes_"):
            return False
        return bool((answers % 1).any()) or len(np.unique(answers)) > _MOST_GRADES

    def _classes(self) -> np.ndarray:
        """Also those that the model gives to no row, as far as it names them or shows them on mixed-up rows."""
        rng, given = np.random.default_rng(0), self._given
        mixed = {name: given[name].sample(_TRIED_ROWS, replace=True, random_state=rng).array for name in given}
        further = getattr(self.follow, "classes_", None)
        further = self._ask(pd.DataFrame(mixed)) if further is None else np.asarray(further)
        if len(classes := in_order({*self.outcomes.tolist(), *map(plain, further)})) > MAX_CATEGORIES:
            raise ValueError(f"The followed model has {len(classes):,} classes, above the limit of {MAX_CATEGORIES:,}.")
        return np.array([*classes, None], dtype=object)[:-1]

    def _why_not(self, name: str, values: np.ndarray, train: Any, seen: Any, dated: bool, priced: bool) -> str | None:
        """A column is set aside only if the model answers the same without it."""
        dated = ColumnLearner(self._table, name).holds_dates
        if (reason := super()._why_not(name, values, train, seen, dated, priced)) is None or name not in self._inputs:
            return reason
        others = [other for other in self._inputs if other != name]
        try:
            is_needed = not np.array_equal(self._ask(self._given[others]), self._ask(self._given[self._inputs]))
        except ValueError:
            is_needed = True
        if not is_needed:
            self._inputs = others
        elif values.dtype == object and len(set(values.tolist())) > 2:
            raise ValueError(
                f"The followed model reads the column {name!r}, but {reason}, so its values cannot be foreseen. "
                "Give the table numbers or categories there, and follow a function that converts them for the model."
            )
        return None if is_needed else reason

    def _fit_feature(self, name: str, column: Column, values: np.ndarray, train: Any, seen: Any) -> Feature:
        """It has every category that the model may be given."""
        feature = fit_feature(name, column, values[seen if values.dtype == object else train], values[seen])
        return dataclasses.replace(feature, is_unbounded=feature.categories is None)

    def _screens_for_leaks(self) -> bool:
        return False

    def _schema(self, features: list[Feature], target: Any, prices: Any) -> Schema:
        """With the way back from the encoding to the model's columns, which is checked against the model's answers."""
        schema, unread = super()._schema(features, target, prices), self._table.unread
        raw, self._table.unread = read_features(schema, self._table, [], rows="own").values, unread
        places = {name: prices.features.index(name) for name in self._inputs}
        inputs = tuple(self._input(name, place, features[place], raw[:, place]) for name, place in places.items())
        followed, some = Followed(inputs, self.follow), np.random.default_rng(0).permutation(len(raw))[:_TRIED_ROWS]
        for part in np.array_split(some[np.argsort(self.outcomes[some].astype(str), kind="stable")], 4):
            again, first = followed.targets(target, raw[part]), encoded_answers(target, self.outcomes[part])
            if len(differing := part[~np.isclose(again, first, atol=1e-5)]):
                raise ValueError(self._why_it_differs(differing, inputs, raw))
        return dataclasses.replace(schema, followed=followed)

    def _input(self, name: str, place: int, feature: Feature, raw: np.ndarray) -> Input:
        column, about = self._given[name], dict[str, Any]()
        if isinstance(column.dtype, pd.CategoricalDtype):
            about = {"levels": list(map(plain, column.dtype.categories)), "is_ordered": bool(column.dtype.ordered)}
        if feature.categories is not None:
            about["cells"] = [plain(column[raw == code].mode().iloc[0]) for code in range(len(feature.categories))]
        gaps = [None if pd.isna(cell) else plain(cell) for cell in column[np.isnan(raw)].iloc[:1]]
        label, is_whole = self._labels.get(name, name), not np.nan_to_num(raw % 1).any()
        return Input(label, place, str(column.dtype), gaps=gaps, is_whole=is_whole, **about)

    def _why_it_differs(self, rows: np.ndarray, inputs: tuple[Input, ...], raw: np.ndarray) -> str:
        start = f"The followed model answers otherwise when asked again about row {self._table.frame.index[rows[0]]}"
        for name, one in zip(self._inputs, inputs, strict=True):
            given, read = self._given[name].iloc[rows[0]], pd.Series(one.column(raw[rows[:1], one.place])).iloc[0]
            if str(given) != str(read) and not (pd.isna(given) and pd.isna(read)):
                return (
                    f"{start}, whose {plain(given)!r} in {name!r} is read as {plain(read)!r}. Write each value one way."
                )
        return f"{start}. It must answer each row by that row alone, with no chance and no statistic of the other rows."

    def _beside(self, schema: Schema, table: Table, rows: np.ndarray) -> pd.DataFrame:
        """Its ``attrs["labels"]`` are any true labels, encoded."""
        frame = super()._beside(schema, table, rows)
        frame.attrs |= read_labels(schema, table, rows, self.notices)
        return frame
