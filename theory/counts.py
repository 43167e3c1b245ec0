"""Users' counts, sequences and nulls, checked and in one form."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from acqenv.checks import check_choice, listing


class Null(NamedTuple):
    """The distribution of normal symbols."""

    probabilities: np.ndarray
    n_samples: float | None  # how many symbols it was estimated from; None if it was given


def as_counts(table: Any, what: str = "The counts") -> sparse.csr_array:
    """A checked CSR matrix with one row per sequence. A CSR input is not copied."""
    if not sparse.issparse(table):
        try:
            table = np.asarray(table, dtype=np.float64)
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"{what} must be a table of numbers, one row per sequence and one column per symbol. "
                "For raw sequences of symbols, pass input='sequences'."
            ) from error
    if table.ndim != 2 or 0 in table.shape:
        raise ValueError(f"{what} must have shape (n_sequences, n_symbols), with neither 0; got {table.shape}.")
    counts = sparse.csr_array(table)
    if not counts.has_canonical_format:
        counts = counts.copy()
        counts.sum_duplicates()
    data = counts.data
    wrong = data < 0 if data.dtype.kind in "iub" else ~np.isfinite(data) | (data < 0) | (data != np.floor(data))
    if wrong.any():
        cell = int(wrong.argmax())
        row = np.searchsorted(counts.indptr, cell, side="right") - 1
        raise ValueError(
            f"{what} must be whole numbers of at least 0, not frequencies; "
            f"row {row}, column {counts.indices[cell]} holds {data[cell]:g}."
        )
    return counts


def totals(counts: sparse.csr_array, axis: int) -> np.ndarray:
    """Sums as floats: the sequences' lengths along axis 1, and the pooled counts along axis 0."""
    return np.asarray(counts.sum(axis=axis), dtype=np.float64).ravel()


def count_sequences(sequences: Any, symbols: Iterable[Any], *, extend: bool) -> tuple[sparse.csr_array, list[Any]]:
    """Count raw sequences. Symbols that are not listed are added in order of appearance, or else left out."""
    index = {symbol: column for column, symbol in enumerate(symbols)}
    columns: list[int] = []
    ends = [0]
    try:
        for sequence in sequences:
            if isinstance(sequence, str) and len(sequence.split()) > 1:
                raise ValueError("A sequence is text with spaces, whose symbols would be letters. Split it first.")
            items = sequence.tolist() if isinstance(sequence, np.ndarray) else sequence
            columns += [index.setdefault(item, len(index)) for item in items if extend or item in index]
            ends.append(len(columns))
    except TypeError as error:
        raise ValueError(f"With input='sequences', each row must be a sequence of symbols ({error}).") from error
    counts = sparse.csr_array((np.ones(len(columns), np.int64), columns, ends), shape=(len(ends) - 1, len(index)))
    return as_counts(counts, "The sequences' counts"), list(index)


def pool_sequences(null: Any) -> Any:
    """If `null` is itself raw sequences, their counts by symbol. Any other null comes back as it is."""
    if isinstance(null, str) or hasattr(null, "keys") or sparse.issparse(null) or not isinstance(null, Iterable):
        return null
    if all(isinstance(entry, Real) for entry in null):
        return null
    counts, symbols = count_sequences(null, (), extend=True)
    return dict(zip(symbols, totals(counts, axis=0), strict=True))


def null_symbols(null: Any) -> list[Any]:
    """The symbols that a null names: a mapping's keys, a table's columns, or the positions in an array."""
    if isinstance(null, str):
        return []
    if hasattr(null, "keys"):
        return list(null.keys())
    return list(range(np.shape(null)[-1])) if np.ndim(null) else []


def resolve_null(null: Any, counts: sparse.csr_array, symbols: list[Any] | None) -> Null:
    """Read a selector's `null` argument. `symbols` names the columns of `counts`, if they have names."""
    m = counts.shape[1]
    if isinstance(null, str):
        check_choice("null", null, ("pooled", "uniform"))
        if null == "uniform":
            return Null(np.full(m, 1 / m), None)
        null = counts
    if np.ndim(null) == 2:
        pooled = totals(as_counts(null, "The null's counts"), axis=0)
        null = dict(zip(null.columns, pooled, strict=True)) if hasattr(null, "columns") else pooled
    if hasattr(null, "keys"):
        null = _by_name(dict(null), symbols, m)
    try:
        weights = np.asarray(null, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError("null must be probabilities, counts of normal symbols, 'uniform' or 'pooled'.") from error
    if weights.shape != (m,):
        raise ValueError(f"null needs one entry for each of the {m} symbols; got shape {weights.shape}.")
    if not np.isfinite(weights).all() or weights.min() < 0 or not weights.any():
        raise ValueError("null must be finite, nowhere below 0, and not all 0.")
    total = float(weights.sum())
    if abs(total - 1) < 1e-4:
        return Null(weights / total, None)
    if (weights != np.floor(weights)).any():
        raise ValueError(f"null must be probabilities that sum to 1, or whole counts; it sums to {total:g}.")
    return Null(weights / total, total)


def _by_name(null: Mapping[Any, float], symbols: list[Any] | None, m: int) -> list[float]:
    if symbols is None:
        symbols = list(range(m))
        if not set(null) <= set(symbols):
            raise ValueError(
                f"null names {listing(null, 5)}, but the columns of the counts have only the numbers 0 to {m - 1}. "
                "Give the counts as a DataFrame, or the null as an array in their order."
            )
    known = set(symbols)
    if unknown := [symbol for symbol in null if symbol not in known]:
        raise ValueError(f"null names {listing(unknown, 5)}, for which the counts have no column.")
    return [null.get(symbol, 0.0) for symbol in symbols]
