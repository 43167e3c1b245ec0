"""Answers for a whole table, or each row's next test, a part at a time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from acqenv.episode.prediction import answer
from acqenv.episode.replay import ask
from acqenv.problem.names import Names
from acqenv.problem.prices import MICRO
from acqenv.tables.new_rows import encode_features, read_features
from acqenv.tables.screening import is_id
from acqenv.tables.table import Table
from agents.serving.drift import drift_notice
from agents.serving.model import TrainedModel
from agents.serving.results import answer_columns, tests_column, with_ids
from generative import Monitor
from generative.rows import slices

_PART_CELLS = 2**18


class Batch:
    """Reads the rows at once, so that every mistake and notice comes before the work.

    The arguments are those of :meth:`agents.Acquirer.predict_table`.
    """

    def __init__(
        self, model: TrainedModel, rows: Any, budget: float, id: str | None, next_test: bool, unavailable: Sequence[str]
    ) -> None:
        schema, table = model.schema, Table.of(rows, "The rows")
        self._model, self._budget, self._is_work_list, self.notices = model, budget, next_test, list(table.notices)
        tests, table.spares_memory = Names(schema.prices.index), True
        self._unavailable = [schema.prices.index[tests.require("unavailable", name, "tests")] for name in unavailable]
        used = {table.names.find(name) for name in schema.prices.features} - {None}
        if id is None:
            others = (name for name in table.names if name not in (*used, table.names.find(schema.target.name)))
            ids = [name for name in others if is_id(name, table.frame[name])]
        else:
            ids = [table.names.require("id", id)]
        if not len(table):
            raise ValueError("There are no rows to predict for.")
        # In a work list, a test with no column has not been bought for anyone.
        refused = [name for name, own in schema.prices.sellers.items() if own and set(own) <= set(self._unavailable)]
        sold = (name for name, own in schema.prices.sellers.items() if own)
        absent = [name for name in (sold if next_test else refused) if table.names.find(name) is None]
        self.notices += filter(None, [model._doubt_about(self._unavailable)])
        if next_test and not used:
            self.notices.append("The rows have no column that the model knows, so nothing counts as in hand.")
        self._values = encode_features(schema, read_features(schema, table, self.notices, optional=absent).values)
        self._ids = table.frame[ids].rename_axis("line") if table.source else table.frame[ids]
        self.has_ids = bool(ids)
        if drift := drift_notice(
            schema, model.details.get("profile"), self._values, is_partial=next_test, ignore=refused
        ):
            self.notices.append(drift)

    def __len__(self) -> int:
        return len(self._values)

    def parts(self, progress: bool) -> Iterator[pd.DataFrame]:
        """The result, some rows at a time."""
        with Monitor(progress).stage("predicting", len(self)) as log:
            for part in slices(len(self), _PART_CELLS // self._model.schema.layout.size):
                values, ids = self._values[part], self._ids.iloc[part]
                columns = self._work_list(values) if self._is_work_list else self._scored(values)
                yield with_ids({name: ids[name].to_numpy() for name in ids.columns}, columns, ids.index)
                log(part.start + len(values))

    def _scored(self, values: np.ndarray) -> dict[str, np.ndarray]:
        state, predictions, _ = self._model.replay(values, self._budget, unavailable=self._unavailable)
        bought = {"spent": state.spent, "tests": tests_column(self._model, state, self._unavailable)}
        return answer_columns(self._model, state, predictions) | bought

    def _work_list(self, values: np.ndarray) -> dict[str, np.ndarray]:
        model, rules, prices, n = self._model, self._model.rules, self._model.schema.prices, len(values)
        state = rules.start(
            values, np.full(n, prices.budget_range(self._budget).start), self._unavailable, in_hand=True
        )
        actions = rules.choose(state, ask(model.policy, rules, state, None)[0], np.random.default_rng).actions
        names = np.array([*prices.index, None], dtype=object)
        asking = np.append(prices.micro_asking(state.fees_paid[:1])[0] / MICRO, np.nan)
        stopped = state.with_rows(
            done := np.flatnonzero(actions == rules.stop), rules.apply(state[done], actions[done], values[done])
        )
        columns = answer_columns(model, stopped, answer(model.predictor, model.schema.target, state))
        return columns | {
            "spent": state.spent,
            "tests": np.full(n, "", object),
            "next_test": names[actions],
            "next_price": asking[actions],
        }
