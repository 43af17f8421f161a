from datetime import datetime, timedelta

import numpy as np
import pytest

from sysid_cli.core.errors import InputError
from sysid_cli.core.lags import Regressors, lagged, regressions
from sysid_cli.core.record import Record

# From before 1970, through a leap year, at every time of day.
TIMES = [datetime(1967, 12, 25) + timedelta(minutes=455 * step) for step in range(3000)]


def columns_of(calendar, unit="s"):
    record = Record(np.zeros(len(TIMES)), time=np.array(TIMES, f"datetime64[{unit}]"))
    columns = Regressors(calendar=calendar).columns(record)
    assert {(column.lag, column.role) for column in columns} == {(0, "calendar")}
    return lagged(record, columns)


@pytest.mark.parametrize("unit", ["m", "s", "ns"])
@pytest.mark.parametrize(
    ("cycle", "level"),
    [("hour", lambda t: t.hour), ("weekday", datetime.weekday), ("yearday", lambda t: t.timetuple().tm_yday - 1)],
)
def test_indicators_agree_with_the_standard_library(cycle, level, unit):
    x = columns_of({cycle: "indicators"}, unit)
    np.testing.assert_array_equal(x, np.eye(x.shape[1])[[level(time) for time in TIMES]])


def test_the_hour_is_a_smooth_cycle_that_counts_minutes():
    angle = np.array([time.hour * 60 + time.minute for time in TIMES]) * 2 * np.pi / 1440
    waves = [np.sin(angle), np.cos(angle), np.sin(2 * angle), np.cos(2 * angle)]
    np.testing.assert_allclose(columns_of(["hour"]), np.column_stack(waves), atol=1e-11)


def test_the_usual_weekday_columns_can_give_each_day_its_own_level():
    x, days = np.column_stack([columns_of(["weekday"]), np.ones(len(TIMES))]), columns_of({"weekday": "indicators"})
    np.testing.assert_allclose(x @ np.linalg.lstsq(x, days, rcond=None)[0], days, atol=1e-9)


def test_a_row_without_a_time_is_dropped():
    record = Record(np.zeros(3), time=np.array(["2020-01-01", "NaT", "2020-01-03"], "datetime64[s]"))
    columns = Regressors(calendar=["hour", "weekday", "yearday"]).columns(record)
    assert regressions(record, columns)[0].rows.tolist() == [0, 2]


def test_data_without_a_time_column_is_refused():
    with pytest.raises(InputError, match="time column"):
        Regressors(y=[1], calendar=["hour"]).columns(Record(np.zeros(3)))


@pytest.mark.parametrize(
    ("calendar", "message"),
    [(["weekdays"], "mean 'weekday'"), ({"weekday": 4}, "1 to 3"), ({"hour": True}, "whole number"), (3, "a list")],
)
def test_a_bad_calendar_is_refused(calendar, message):
    with pytest.raises(ValueError, match=message):
        Regressors(calendar=calendar)
