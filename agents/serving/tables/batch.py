"""Answers for a whole table, or each row's next test, a part at a time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from acqenv.checks import listing, suggest
from acqenv.episode.prediction import answer
from acqenv.episode.state import State
from acqenv.problem.names import Names
from acqenv.problem.prices import MICRO
from acqenv.tables.columns.new_rows import encode_features, read_features
from acqenv.tables.columns.screening import is_id
from acqenv.tables.reading.table import Table
from agents.serving.exploring import check_alone
from agents.serving.model import TrainedModel
from agents.serving.outlook import whys
from agents.serving.reasons import moves, reasons_column
from agents.serving.tables.drift import drift_notice, left_by_the_policy
from agents.serving.tables.log import Draws, Log
from agents.serving.tables.results import answer_columns, round_columns, tests_column, with_ids
from agents.serving.tables.work_list import WorkList
from agents.serving.total_budget import TotalBudget, lots_of
from generative import Monitor
from generative.data.rows import slices

_PART_CELLS = 2**18


class Batch:
    """Reads the rows at once, so that every mistake and notice comes before the work.

    The arguments are those of :meth:`agents.Acquirer.predict_table`.
    """

    def __init__(
        self,
        model: TrainedModel,
        rows: Any,
        budget: float,
        id: str | None,
        next_test: bool,
        unavailable: Sequence[str],
        have: Sequence[str] = (),
        explore: float = 0.0,
        seed: int | None = None,
        total_budget: float | None = None,
    ) -> None:
        check_alone(explore, total_budget)
        schema, table = model.schema, Table.of(rows, "The rows")
        self._model, self._budget, self._is_work_list, self.notices = model, budget, next_test, list(table.notices)
        tests, table.spares_memory = Names(schema.prices.index), True
        self._unavailable = [schema.prices.index[tests.require("unavailable", name, "tests")] for name in unavailable]
        if have and not next_test:
            raise ValueError("have (--have) is for a work list, so it needs next_test (--next).")
        features = Names(schema.prices.features)
        self._free = np.isin(schema.prices.features, [features.require("have", name, "features") for name in have])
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
        if next_test and absent:
            own = map(table.names.find, (schema.target.name, id, *model.details.get("other_columns", ())))
            self.notices.append(_about_absent(absent, {*table.names} - {*used, *own}, ids))
        values, self._filled, self._problems = read_features(schema, table, self.notices, optional=absent)
        self._raw, self._values = values, encode_features(schema, values)
        self._ids = table.frame[ids].rename_axis("line") if table.source else table.frame[ids]
        self.has_ids, self._shared = bool(ids), None
        if total_budget is not None:
            self._shared = TotalBudget(model, total_budget, lots_of(self._ids if ids else self._ids.index))
        self._log, self._draw = (
            Log(model, table, values, ids),
            Draws(model, explore, seed, self._ids if next_test else None),
        )
        refused += [] if next_test else left_by_the_policy(model, self._values, budget, self._unavailable)
        profile = model.details.get("profile")
        self.notices += filter(
            None, [drift_notice(schema, profile, self._values, is_partial=next_test, ignore=refused)]
        )

    def __len__(self) -> int:
        return len(self._values)

    def parts(self, progress: bool) -> Iterator[pd.DataFrame]:
        """The result, some rows at a time."""
        with Monitor(progress).stage("predicting", len(self)) as log:
            for part in slices(len(self), len(self) if self._shared else _PART_CELLS // self._model.schema.layout.size):
                ids, step = self._ids.iloc[part], self._work_list if self._is_work_list else self._scored
                state, columns = step(part, self._draw.turns(part, len(ids)))
                columns |= self._log.columns(part, state, self._unavailable, taken=columns)
                yield with_ids({name: ids[name].array for name in ids.columns}, columns, ids.index)
                log(part.start + len(ids))

    def _scored(self, part: slice, turns: np.ndarray) -> tuple[State, dict[str, np.ndarray]]:
        model, values, refused = self._model, self._values[part], self._unavailable
        result = (self._shared or model).replay(values, self._budget, unavailable=refused)
        state, predictions, further = model._explored(result, values, turns, refused)
        covered = (
            model._covers(state, np.isnan(values) & (model.missing == "unavailable"))
            & ~further
            & (not refused)
            & (not self._shared)
        )
        return state, self._columns(part, state, predictions, covered, tests_column(model, state, refused), {})

    def _work_list(self, part: slice, turns: np.ndarray) -> tuple[State, dict[str, np.ndarray]]:
        model, prices, values = self._model, self._model.schema.prices, self._values[part]
        work = WorkList(model, values, self._filled[part], self._free)
        if self._shared:
            state, wanted, strayed = work.sharing(self._shared, self._budget, self._unavailable)
        else:
            state, wanted, strayed = work.standing(self._budget, self._unavailable, turns)
        in_hand = ~np.isnan(values) & self._free & ~prices.known
        was_empty = (state.attempted & ~prices.any_of(state.observed)).any(axis=1) & (model.missing != "charge")
        covered = model._covers(state) & ~(strayed | in_hand.any(axis=1) | was_empty) & (not self._unavailable)
        asking = np.where(state.done, np.nan, prices.micro_bill(wanted, state.fees_paid) / MICRO)
        names = np.array(list(prices.index), dtype=object)
        # Tests in hand, and gated ones that are not on offer, come first in the order but were not bought.
        orders = (state.order(row)[::-1][: state.n_purchases[row]][::-1] for row in range(len(state)))
        tests = np.array(["; ".join(names[order]) for order in orders], dtype=object)
        predictions = answer(model.predictor, model.schema, state)
        following = tests_column(model, state.but(position=wanted * wanted.cumsum(axis=1)))
        more = {"next_test": np.where(state.done, np.array(None), following), "next_price": asking}
        columns, asked = self._columns(part, state, predictions, covered, tests, more), np.flatnonzero(~state.done)
        columns["why"] = np.full(len(state), None, dtype=object)
        columns["why"][asked] = whys(model, state[asked], wanted[asked], asking[asked])
        return state, columns

    def _columns(
        self,
        part: slice,
        state: State,
        predictions: np.ndarray,
        covered: np.ndarray,
        tests: np.ndarray,
        more: dict[str, np.ndarray],
    ) -> dict[str, np.ndarray]:
        model, raw = self._model, np.where(state.observed, self._raw[part], np.nan)
        predictions, answers = model.final(state, predictions, raw)
        columns = answer_columns(model, state, predictions, covered, answers) | {"spent": state.spent, "tests": tests}
        columns |= round_columns(model, state) | more | ({} if model.guarantee is None else {"guaranteed": covered})
        found = moves(model, state, predictions, model.schema.prices.known | (self._free & state.observed))
        return columns | {
            "problems": self._problems[part],
            "reasons": reasons_column(model.schema, found, answers, raw),
        }


def _about_absent(absent: Sequence[str], unknown: set[Any], ids: Sequence[str]) -> str:
    """The notice on tests that a work list has no column for. A column that looks meant for one is an error."""
    for name in absent:
        if advice := suggest(name, unknown):
            raise ValueError(
                f"The rows lack the column {name!r}.{advice} Rename that, or add an empty {name!r} if it is not done."
            )
    unknown = unknown - {*ids}
    others = f" The model does not know the column {listing(sorted(unknown))}." if unknown else ""
    return f"The rows have no column for {listing(absent)}, which counts as not yet done for anyone.{others}"
