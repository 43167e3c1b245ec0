"""The forms of dates, and the order of the rows that follows from them."""

import numpy as np
import pandas as pd
import pytest

from acqenv import Task
from acqenv.tables.columns.dates import are_dates
from acqenv.tables.columns.values import check_value

DAYS = pd.Series(pd.date_range("2018-03-05", periods=60, freq="19D") + pd.to_timedelta(np.arange(60) % 24, "h"))
MONTHS = pd.Series(pd.date_range("2017-01-01", periods=60, freq="MS"))
QUARTERS = pd.Series(pd.period_range("2005Q1", periods=60, freq="Q"))
SHUFFLED = np.random.default_rng(0).permutation(60)


def table(times):
    frame = pd.DataFrame({"when": times, "x": np.random.default_rng(0).normal(size=60), "y": ["a", "b"] * 30})
    return frame.iloc[SHUFFLED]


def latest(times, **options):
    return sorted(Task.from_frame(table(times), "y", time="when", **options).test_table.index)


WRITTEN = {
    **{
        form: DAYS.dt.strftime(form)
        for form in (
            *("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%Y%m%d%H%M%S", "%Y-%m-%dT%H:%M:%S+02:00", "%G-W%V"),
            *("%d/%m/%Y", "%m/%d/%Y %H:%M", "%m/%d/%Y %I:%M %p", "%d.%m.%y", "%d/%m/%y", "%m/%d/%y", "%y-%m-%d"),
            *("%d%m%Y", "%m%d%Y", "%y%m%d", "%y/%m/%d", "%Y年%m月%d日"),
            *("%d %b %Y", "%A, %B %d, %Y", "%d-%b-%y", "%d%b%Y:%H:%M:%S"),
        )
    },
    **{form: MONTHS.dt.strftime(form) for form in ("%m.%Y", "%b-%y", "%m/%y", "%B %Y", "%Y-%m", "%Y%m", "%m%Y")},
    **{f"int {form}": DAYS.dt.strftime(form).astype(int) for form in ("%d%m%Y", "%m%d%Y", "%Y%m%d")},
    **{form: QUARTERS.dt.strftime(form) for form in ("Q%q %Y", "%YQ%q", "%Y-Q%q")},
    "float months": MONTHS.dt.strftime("%m.%Y").astype(float),
    "some with a clock": DAYS.dt.strftime("%d/%m/%Y").where(DAYS.index % 3 > 0, DAYS.dt.strftime("%d/%m/%Y %H:%M")),
    "across a century": pd.Series(pd.date_range("1955-01-20", periods=60, freq="367D")).dt.strftime("%m/%d/%y"),
    "timestamps": DAYS,
    "zoned": DAYS.dt.tz_localize("UTC").dt.tz_convert("Europe/Paris"),
    "periods": QUARTERS,
    "durations": pd.to_timedelta(np.arange(60), "h"),
    "years": np.arange(1960, 2020),
    "decimal years": 2000 + np.arange(60) / 4,
    "day counts": np.arange(60) * 7 - 30,
    "fractions": np.arange(60) / 8 + 1,
    "spreadsheet days": 43000 + np.arange(60) * 19,
    "unix": 1_600_000_000 + np.arange(60) * 86_399,
    "with a unit": [f"{n} days" for n in range(60)],
}


@pytest.mark.parametrize("form", WRITTEN)
def test_the_latest_rows_are_the_test_rows(form):
    assert latest(WRITTEN[form]) == list(range(48, 60))


@pytest.mark.parametrize(
    ("times", "candidates", "time_format"),
    [
        ([f"{1 + n % 10}/{1 + n // 10}/2024" for n in range(60)], "'%d/%m/%Y' or '%m/%d/%Y'", "%d/%m/%Y"),
        ([f"{1 + n % 10:02}{1 + n // 10:02}2024" for n in range(60)], "'%d%m%Y' or '%m%d%Y'", "%d%m%Y"),
        (MONTHS.dt.strftime("15/%m/%y"), "'%d/%m/%y' or '%y-%m-%d'", "%d/%m/%y"),
        ([f"{one.year}.{one.month}" for one in MONTHS], "'number' or '%Y-%m'", "%Y.%m"),
        (MONTHS.dt.strftime("%Y.%m").astype(float), "'number' or '%Y-%m'", "number"),
        (pd.date_range("2021-01-01", periods=60, freq="3D").strftime("%b-%d"), "'%b/%y' or '%b/%d'", "%b-%d"),
        (DAYS.dt.strftime("%d%m%y"), "'number' or '%d%m%y'", "%d%m%y"),
        ([f"{year}/{(year + 1) % 100:02}" for year in range(1970, 2030)], "does not fit", "%Y/%y"),
        (DAYS.dt.strftime("%Hh on day %j of %Y"), "does not fit", "%Hh on day %j of %Y"),
    ],
)
def test_a_doubt_is_an_error_that_time_format_settles(times, candidates, time_format):
    with pytest.raises(ValueError, match=f"'when'.*{candidates}.*time_format"):
        latest(times)
    assert latest(times, time_format=time_format) == list(range(48, 60))


@pytest.mark.parametrize(
    ("cell", "options", "message"),
    [
        ("soon", {}, "'when' has 'soon' in row 7, which does not fit '%Y-%m-%d'"),
        (None, {}, "needs a time.*in row 7"),
        ("5/3/2018", {"time_format": "%d/%m/%y"}, "does not fit '%d/%m/%y'"),
    ],
)
def test_a_cell_that_is_no_date_is_named(cell, options, message):
    with pytest.raises(ValueError, match=message):
        latest(DAYS.dt.strftime("%Y-%m-%d").mask(DAYS.index == 7, cell), **options)


@pytest.mark.parametrize("option", ["keep", "numeric"])
def test_a_kept_date_is_a_number_in_training_and_ever_after(option):
    frame = table(DAYS.dt.strftime("%d/%m/%Y"))
    when = Task.from_frame(frame, "y", **{option: "when"}).features[0]
    read = [
        check_value(when, one) for one in ("02/07/2020", "2.7.2020", "2020-07-02", pd.Timestamp("2020-07-02"), 2020.5)
    ]
    assert when.type == "numeric" and read == pytest.approx([2020.5] * 5, abs=0.003)
    with pytest.raises(ValueError, match="must be a date"):
        check_value(when, "13/13/2020")


def test_ranges_and_ratios_are_no_dates():
    assert are_dates(["3 March 2020", "4 Sept 2021"]) and are_dates(["1:30 PM", "11:05 AM"])
    assert not any(map(are_dates, (["10-19", "11-20"], ["120/80", "132/84"], ["May", "June"], ["010203", "010204"])))
