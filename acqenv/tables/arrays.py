"""Arrays as a table with named columns."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from acqenv.checks import as_tuple


def frame_arguments(
    X: Any, y: Any, prices: Any, names: Sequence[str] | None, options: dict[str, Any]
) -> dict[str, Any]:
    """The arguments of :meth:`Task.from_frame` that stand for those of :meth:`Task.from_arrays`."""
    if np.ndim(X) != 2:
        raise ValueError(f"X must have the shape (n, n_features); got {np.shape(X)}.")
    names = [str(name) for name in (getattr(X, "columns", default_names(np.shape(X)[1])) if names is None else names)]
    target = unused_name("target", names)

    def frame(what: str, pair: Any) -> pd.DataFrame:
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise ValueError(f"{what} must be a pair (X, y); got {type(pair).__name__}.")
        values, targets = map(np.asarray, pair)
        if values.shape[1:] != (len(names),) or targets.shape not in ((len(values),), (len(values), 1)):
            raise ValueError(
                f"{what} must have the shapes (n, {len(names)}) and (n,), with one name for each column; "
                f"got {values.shape} and {targets.shape}."
            )
        return pd.DataFrame(values, columns=names).assign(**{target: targets.ravel()})

    table, own = frame("X and y", (X, y)), {"keep": True, **options}
    own |= {split: frame(split, own[split]) for split in ("val", "test") if own.get(split) is not None}
    own |= {key: by_name(own.get(key, ()), names) for key in ("categorical", "numeric", "drop")}
    for key in (key for key in ("group", "time") if np.ndim(own.get(key, ""))):
        if len(own[key]) != len(table):
            raise ValueError(f"{key} must have one value for each of the {len(table)} rows; got {len(own[key])}.")
        table[unused_name(key, names)], own[key] = np.asarray(own[key]), unused_name(key, names)
    return {"frame": table, "target": target, "prices": prices_by_name(prices, names), **own}


def by_name(columns: Any, names: Sequence[str]) -> list[Any]:
    """Columns that are given by name or by position, by name."""
    return [
        names[int(one)] if isinstance(one, Integral) and one in range(len(names)) else one for one in as_tuple(columns)
    ]


def default_names(n: int) -> list[str]:
    """What the columns of an array are called."""
    return [f"x{place}" for place in range(n)]


def unused_name(name: str, taken: Collection[Any]) -> str:
    """`name`, with as many underscores after it as make it new."""
    return unused_name(f"{name}_", taken) if name in taken else name


def prices_by_name(prices: Any, names: Collection[Any]) -> Any:
    """One price per column as a mapping. Any other price list stays as it is."""
    if not isinstance(prices, list | tuple | np.ndarray):
        return prices
    if len(prices) != len(names):
        raise ValueError(f"prices has {len(prices)} entries, but X has {len(names)} columns.")
    return dict(zip(names, prices, strict=True))
