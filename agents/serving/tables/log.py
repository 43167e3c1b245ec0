"""What makes a table of answers a log that can train the next model: the values, and the further tests."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from acqenv.checks import check_number
from acqenv.episode.state import State
from acqenv.problem.records import NO_RESULT
from acqenv.tables.reading.table import Table
from agents.serving.exploring import draw_turns, own_stream
from agents.serving.model import TrainedModel


class Log:
    """The cells that each row has shown. `values` are those of :func:`read_features`, and `ids` are written already."""

    def __init__(self, model: TrainedModel, table: Table, values: np.ndarray, ids: Sequence[str]) -> None:
        self._schema, self._values, self._frame = model.schema, values, table.frame
        options = (model.details.get("origin") or {}).get("options", {})
        copied = filter(None, (options.get("group"), options.get("time"), model.schema.target.name))
        self._copied = {name: own for name in copied if (own := table.names.find(name)) not in (None, *ids)}
        # A number with a unit, or a date, stays as it was written, so that the next model reads such cells too.
        spelled = (one.name for one in self._schema.features if one.notation.unit or one.notation.date_format)
        self._spelled = {name: own for name in spelled if (own := table.names.find(name)) is not None}

    def columns(self, part: slice, state: State, unavailable: Sequence[int], taken: Collection[str]) -> dict[str, Any]:
        """Each feature, empty where it was not bought, and then the group, the time and the target if there are any."""
        prices, tried = self._schema.prices, state.attempted
        tried[:, list(unavailable)] = False
        failed, found = prices.features_in(tried) & ~state.observed, {}
        for place, feature in enumerate(self._schema.features):
            seen, cells = state.observed[:, place], self._values[part, place]
            if feature.name in self._spelled:
                cells = self._frame[self._spelled[feature.name]].iloc[part].to_numpy(dtype=object)
            elif feature.categories is not None:
                cells = np.array([*feature.categories, None], dtype=object)[np.where(seen, cells, -1).astype(np.int64)]
            cells = np.where(seen, cells, np.nan)
            found[feature.name] = (
                np.where(own, NO_RESULT, cells.astype(object)) if (own := failed[:, place]).any() else cells
            )
        found |= {name: self._frame[own].iloc[part].array for name, own in self._copied.items()}
        return {f"{name} (value)" if name in taken else name: cells for name, cells in found.items()}


class Draws:
    """Which rows get further tests. Given `ids`, that follows from each row's, so every work list agrees."""

    def __init__(self, model: TrainedModel, share: float, seed: int | None, ids: pd.DataFrame | None) -> None:
        self._n_tests, self._share = len(model.schema.prices.tests), check_number("explore", share, high=1)
        self._rng, self._seed, self._ids = own_stream(seed), seed or 0, ids if share else None
        if self._ids is not None and not self._ids.shape[1]:
            raise ValueError(
                "In a work list, explore (--explore) needs a column that tells the cases apart: id (--id)."
            )

    def turns(self, part: slice, n: int) -> np.ndarray:
        """As :func:`draw_turns` gives them, for these `n` rows."""
        if self._ids is None:
            return draw_turns(n, self._n_tests, self._share, self._rng)
        keys = pd.util.hash_pandas_object(self._ids.iloc[part].astype(str), index=False).tolist()
        rngs = (own_stream(self._seed, key) for key in keys)
        return np.concatenate([draw_turns(1, self._n_tests, self._share, rng) for rng in rngs])
