"""Dates as years with a fraction. A form is that of ``strptime``, but any separator fits, and a time may follow."""

from __future__ import annotations

import datetime
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from acqenv.tables.reading.cells import Cells
from acqenv.tables.reading.options import flag
from acqenv.tables.reading.table import Table

NUMBER = "number"  # the form of a column of plain numbers, such as years, day counts or Unix times
_ORDERS = "%Y-%m-%d %d/%m/%Y %m/%d/%Y %d/%m/%y %m/%d/%y %y-%m-%d %Y-%m %m/%Y %m/%y %y-%m %m/%d %d/%m".split()
_SEPARATED = [*_ORDERS, *(order.replace("%m", "%b") for order in _ORDERS), "%G-W%V", "%G-W%V-%u"]
_FORMS = [*_SEPARATED, *(re.sub("[-/]", "", order) for order in _ORDERS[:8])]
_EXAMPLES = "a form such as 31/01/2024, 1/31/24 1:30 PM, Jan 2024, 2024-W05 or Q1 2024"
_CLOCK = r"(?:[t\s,]+|(?<=\d{4}):)(\d\d?:\d\d[\d:.,]*(?: ?[ap]m)?(?: ?(?:z|utc|gmt|[+-]\d\d:?\d*))?)$"
_SPELLINGS = {
    r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b": "",
    r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*": r" \1 ",
    **{f"q{n}": f" {month} " for n, month in enumerate(("jan", "apr", "jul", "oct"), 1)},
    r"^(\d\d?\.\d{3})$": r"\g<1>0",  # 10.2020, if it has been a number, has lost a zero
    r"^(\d{5}|\d{7})$": r"0\1",  # and so has 04012021
    r"[^0-9a-z]+": " ",
}
_WHOLE_MONTH, _HALF_MONTH = 26, 14  # how far apart the days of the month lie, in dates that cover so much of it


def find_form(table: Table, cells: Cells, codes: np.ndarray, given: str | None, numbers: Any = None) -> str:
    """The one form that reads all the distinct cells `codes`. `numbers` are the same, if they may be just those."""
    name, texts = cells.name, cells.written(codes)
    forms = [given] if given else [form for form in _FORMS if _parsed(texts[:20], form).notna().all()]
    found = {form: dates for form in forms if form != NUMBER and (dates := _parsed(texts, form)).notna().all()}
    # Two digits may be a year or a day. The days are those that run through the month.
    days = {form: np.ptp(dates.dt.day.to_numpy()) for form, dates in found.items()}
    ranks = {form: (bool(re.search("%[YG]", form)), "%y" in form and days[form] >= _WHOLE_MONTH) for form in found}
    best = [form for form in found if ranks[form] == max(ranks.values())]
    orders = {form: found[form] for form in best if given or re.search("%[YGy]", form) or days[form] > _HALF_MONTH}
    if numbers is not None and given in (None, NUMBER) and not any(form.endswith("%Y") for form in orders):
        orders = {NUMBER: numbers, **orders}
    advice = f"Set {flag('time_format')} to the time column's form, or write dates as year-month-day."
    if not orders:
        form = given or max(_FORMS, key=lambda form: _parsed(texts[:200], form).count())
        unread = codes[_parsed(texts, form).isna()]
        known = repr(form) if given or 0 < len(unread) < len(texts) else _EXAMPLES
        where = table.places(cells, cells.where(unread if len(unread) else codes))
        raise ValueError(f"The column {name!r} has {where}, which does not fit {known}. {advice}")
    if len({np.unique(order, return_inverse=True)[1].tobytes() for order in orders.values()}) > 1:
        either = " or ".join(map(repr, orders))
        either += ", and so begin with the day or with the month" * ({"%d", "%m"} <= {form[:2] for form in orders})
        raise ValueError(f"The order of {name!r} is in doubt: dates such as {texts[0]!r} may be {either}. {advice}")
    return next(iter(orders))


def read_dates(texts: Sequence[str], form: str) -> np.ndarray:
    """`texts` in this form or in ISO 8601, and NaN where they are neither."""
    dates = _parsed(texts, form)
    dates = dates.fillna(_parsed(texts, _FORMS[0])) if dates.hasnans else dates
    return 1970 + (dates.to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "s") / (365.2425 * 86400)


def are_dates(texts: Sequence[str]) -> bool:
    """Whether most of these labels are dates or times of day. Ranges such as ``10-19`` are not."""
    if np.mean([len(re.findall(r"\d", text)) > 1 for text in texts]) < 0.8:
        return False
    forms = (form for form in _SEPARATED if re.search("%[YG]|%b|%.*%.*%", form))
    is_clock = all(re.fullmatch(_CLOCK, f" {text.lower()}") for text in texts)
    return is_clock or any(_parsed(texts, form).notna().mean() >= 0.8 for form in forms)


def _parsed(texts: Sequence[str], form: str) -> pd.Series:
    def parse(written: Sequence[str], form: str) -> pd.Series:
        dates = pd.to_datetime(pd.Series(written, dtype=object), format=form, errors="coerce", utc=True)
        return dates.dt.tz_convert(None).dt.as_unit("us")

    if re.search("%[HIj]", form):
        return parse(texts, form)
    days, clocks = zip(*map(_split, texts), strict=True)
    spaced = re.sub(r"[^%a-zA-Z]+", " ", form.replace("%B", "%b")).strip()
    if " " not in spaced:  # with no separators, only their widths tell the fields apart
        days = tuple(day * (len(day) == len(spaced) + 2 * ("%Y" in spaced)) for day in days)
    end, code = (" 1", " %u") if spaced.endswith("%V") else ("", "") if re.search("%[YGy]", form) else (" 2000", " %Y")
    dates = (dates := parse([day + end for day in days], spaced + code)).where(dates.dt.year.between(1800, 2199))
    if "%y" in form:
        dates = dates.mask(dates.dt.year > datetime.date.today().year + 10, dates - pd.DateOffset(years=100))
    return dates + (parse([f"1970-01-01 {clock}" for clock in clocks], "mixed") - pd.Timestamp(0))


@lru_cache(maxsize=2**12)
def _split(text: str) -> tuple[str, str]:
    """A date with spaces between its fields, and its time of day."""
    day, clock, *_ = *re.split(_CLOCK, text.lower()), "00:00"
    for pattern, replacement in _SPELLINGS.items():
        day = re.sub(pattern, replacement, day)
    return day.strip(), clock
