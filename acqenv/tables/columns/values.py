"""What a cell means to a trained model. Files, DataFrames and single answers all go through here."""

from __future__ import annotations

import math
import re
import warnings
from numbers import Real
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from acqenv.checks import listing, suggest
from acqenv.problem.encoding import Feature
from acqenv.problem.names import find_label, label_key
from acqenv.problem.notation import Notation
from generative.columns import VALUE_BOUND

if TYPE_CHECKING:
    from acqenv.tables.reading.cells import Cells

# Such a value needs no reader, which takes longer to import than a whole case takes to run.
_SIMPLE = re.compile(r"\s*-?\d{1,15}([.,](\d{1,2}|\d{4,}))?\s*", re.ASCII)
_MOST_FRACTION = 1.5  # a column of bare numbers that goes above this holds percentages, not fractions


def numbers_of(cells: Cells, notation: Notation, decimal: str | None) -> tuple[np.ndarray, np.ndarray]:
    """Each distinct cell as a number or NaN, and which of them are neither numbers nor known to mean "missing"."""
    from acqenv.tables.reading.cells import MARKERS
    from acqenv.tables.reading.numbers import is_symbol

    readings = cells.readings
    numbers, wrong = (readings.comma if decimal == "," else readings.point).copy(), ~cells.is_number
    if notation.date_format is not None:  # a plain number can only be a year, as a saved case holds it
        from acqenv.tables.columns.dates import read_dates

        dates = read_dates(cells.written(range(len(cells))), notation.date_format)
        wrong = np.isnan(numbers := np.where((numbers > 1000) & (numbers < 3000), numbers, dates))
    elif decimal is None and len(doubtful := np.flatnonzero(readings.ambiguous)):
        wrong[doubtful] = ["," in text for text in cells.written(doubtful)]
    for code, unit in readings.units.items():
        wrong[code] |= unit != notation.unit and (notation.unit is not None or not is_symbol(unit))
        if unit == "%" and notation.unit is None and (notation.high or 0) > _MOST_FRACTION:
            numbers[code] = round(100 * numbers[code], 12)
    numbers[wrong | notation.is_code(numbers)] = np.nan
    aliases = {label_key(text): number for text, number in notation.aliases}
    for code, word in zip(codes := np.flatnonzero(wrong).tolist(), cells.written(codes), strict=True):
        if (key := word.casefold()) in notation.missing or key in MARKERS or (aliases and label_key(word) in aliases):
            numbers[code], wrong[code] = aliases.get(label_key(word), np.nan), False
    return numbers, wrong


def indices_of(cells: Cells, feature: Feature, decimal: str | None) -> tuple[np.ndarray, np.ndarray]:
    """Each distinct cell as the index of its category or NaN, and which of them are labels that the feature lacks."""
    from acqenv.tables.reading.cells import ALWAYS_MISSING, SPREADSHEET_ERROR, USUALLY_MISSING

    notation, categories, readings = feature.notation, feature.categories or (), cells.readings
    numbers = np.where(readings.is_plain, readings.comma if decimal == "," else readings.point, np.nan)
    is_code = notation.is_code(numbers)
    numbers[np.abs(numbers) >= 1e15] = np.nan  # so long a code is matched by its digits alone
    indices, unseen, aliases = np.full(len(cells), np.nan), np.zeros(len(cells), dtype=bool), dict(notation.aliases)
    for code, (text, number) in enumerate(zip(cells.written(range(len(cells))), numbers.tolist(), strict=True)):
        if (key := text.casefold()) in notation.missing or is_code[code]:
            continue
        own = text if cells.objects is None else cells.objects[code]
        alias = aliases.get(text, aliases.get(number))
        spellings = (own, " ".join(text.split()), alias, number, None if text else notation.blank)
        found = (find_label(one, categories) for one in spellings if one is not None and one == one)
        if (index := next((index for index in found if index is not None), None)) is not None:
            indices[code] = index
        elif not (key in ALWAYS_MISSING or key in USUALLY_MISSING or SPREADSHEET_ERROR.fullmatch(text)):
            unseen[code] = notation.other is None
            indices[code] = np.nan if notation.other is None else categories.index(notation.other)
    return indices, unseen


def is_suspect(feature: Feature, numbers: np.ndarray) -> np.ndarray:
    """Which numbers are off a short scale, far outside the training rows, or negative where those are not."""
    low, high, is_clipped = feature.notation.low, feature.notation.high, np.abs(feature.encode(numbers)) >= VALUE_BOUND
    if low is None or high is None:
        return is_clipped
    beyond = np.maximum(low - numbers, numbers - high)
    is_negative = (numbers < 0) & (low >= 0) & ((low == 0) | (beyond > 0.1 * (high - low)))
    is_far = beyond > np.where(is_clipped, 0.5, 2) * (high - low)  # a heavy tail is clipped even within its range
    return (beyond > 0) & (feature.notation.is_scale | is_negative | is_far)


def suspect_notice(feature: Feature, what: str) -> str:
    """Say that `what`, such as ``'age' = 300``, is suspect."""
    low, high = feature.notation.low, feature.notation.high
    if feature.notation.is_scale:
        return f"{what} is off the scale of the training rows, which runs from {low:g} to {high:g}. Is it a code?"
    span = "" if low is None else f", which run from {low:g} to {high:g}"
    return f"{what} is far outside the training rows{span}. Check its units."


def suspect_value(feature: Feature, number: float) -> str | None:
    """The notice on one number, if it is suspect."""
    is_odd = is_suspect(feature, np.array([number]))[0]
    return suspect_notice(feature, f"{feature.name!r} = {number:g}") if is_odd else None


def check_value(feature: Feature, value: Any) -> Any:
    """Return the float or the category that one `value` stands for, or None if it is missing. Otherwise raise."""
    value = float(str(value)) if isinstance(value, np.float32) else value
    value = value.item() if isinstance(value, np.number | np.bool_) and value.dtype.kind != "m" else value
    if value is None or type(value).__name__ in ("NAType", "NaTType") or (isinstance(value, float) and value != value):
        return None
    if feature.categories is not None:
        return _category(feature, feature.categories, value)
    value = float(value.replace(",", ".")) if isinstance(value, str) and _SIMPLE.fullmatch(value) else value
    is_number = isinstance(value, Real) and not isinstance(value, bool) and -1e308 < cast(float, value) < 1e308
    if is_number and feature.notation.date_format is None:
        number = math.nan if feature.notation.is_code(float(value)) else float(value)
    else:
        (number,), (wrong,) = numbers_of(cells := _cell(feature, value), feature.notation, feature.notation.decimal)
        if wrong and not _is_error(cells):
            unit = f" in {feature.notation.unit}" if feature.notation.unit else ""
            wanted = "a date" if feature.notation.date_format else f"a finite number{unit}, such as {feature.median:g}"
            raise ValueError(f"{feature.name!r} must be {wanted}; got {value!r}.")
    if doubt := suspect_value(feature, number):
        warnings.warn(doubt, stacklevel=5)
    return None if math.isnan(number) else float(number)


def _category(feature: Feature, categories: tuple[Any, ...], value: Any) -> Any:
    if isinstance(value, str | int | float) and value in categories and not feature.notation.missing:
        return categories[categories.index(value)]
    (index,), (unseen,) = indices_of(_cell(feature, value), feature, feature.notation.decimal)
    if unseen:
        raise ValueError(
            f"{feature.name!r} must be one of {listing(categories)}; got {value!r}."
            f"{suggest(value, categories) if isinstance(value, str) else ''}"
        )
    return None if np.isnan(index) else categories[int(index)]


def _cell(feature: Feature, value: Any) -> Cells:
    from acqenv.tables.reading.cells import Cells

    return Cells.of_values(feature.name, [value], np.zeros(1, np.int32))


def _is_error(cells: Cells) -> bool:
    from acqenv.tables.reading.cells import SPREADSHEET_ERROR

    return bool(SPREADSHEET_ERROR.fullmatch(cells.written([0])[0]))
