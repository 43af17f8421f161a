import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from sysid_cli.core.errors import InputError
from sysid_cli.data.measured import read_record

WHEN = pd.date_range("2024-03-01 18:00", periods=40, freq="h").delete(range(20, 23))


def read(folder, times, separator=";", header="when", time="when"):
    lines = [f"{header}{separator}y", *(f"{each}{separator}1.5" for each in times)]
    (folder / "log.txt").write_text("\n".join(lines))
    return read_record(folder / "log.txt", "y", time=time)


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%MZ", "%Y-%m-%d %H:%M:%S+02:00", "%Y/%m/%d %H:%M", "%Y%m%d%H%M"),
        *("%d.%m.%Y %H:%M", "%d/%m/%Y %H:%M", "%m/%d/%y %H:%M", "%m/%d/%Y %I:%M %p", "%d-%b-%Y %H:%M:%S"),
    ],
)
def test_each_spelling_gives_the_same_dates_and_jumps(tmp_path, form):
    record = read(tmp_path, WHEN.strftime(form))
    assert_array_equal(record.time, WHEN.to_numpy())
    assert (record.breaks, record.step) == ((20,), 3600)


def test_dates_among_spaces_in_two_columns_and_in_an_index(tmp_path):
    series = pd.Series(1.5, WHEN, name="y")
    for record in (
        read(tmp_path, WHEN, separator=" "),
        read(tmp_path, WHEN.strftime("%d.%m.%Y %H:%M"), separator=" ", header="Date Time", time="date+time"),
        read(tmp_path, WHEN.strftime("%d.%m.%Y;%H:%M"), header="Date;Time", time="date+time"),
        read(tmp_path, WHEN.strftime("%d/%m/%Y %H:%M").str.removesuffix(" 00:00")),
        read_record(series, "y", time="index"),
    ):
        assert_array_equal(record.time, WHEN.to_numpy())


def test_a_change_to_summer_time_is_no_jump(tmp_path):
    local = pd.date_range("2024-03-30 20:00", periods=12, freq="h", tz="Europe/Berlin")
    for record in (read(tmp_path, local), read_record(pd.DataFrame({"t": local, "y": 1}), "y", time="t")):
        assert record.breaks == ()
        assert_array_equal(record.time, local.tz_localize(None).to_numpy())


def test_clocks_pass_midnight_and_numbers_may_jitter(tmp_path):
    clock = read(tmp_path, WHEN.strftime("%H:%M:%S"))
    assert (clock.breaks, clock.step, clock.time) == ((20,), 3600, None)
    seconds = np.delete(np.arange(50) * 0.1 + np.random.default_rng(0).uniform(0, 0.02, 50), 30)
    assert read(tmp_path, seconds).breaks == (30,)


@pytest.mark.parametrize(
    ("times", "says"),
    [
        (["01/02/2024", "01/03/2024"], "day or the month.*--date-format"),
        (["2024-01-01", "2024-01-02", "2024-13-03", "2024-01-04"], "row 4, column 'when'"),
        (WHEN.date, "does not advance"),
    ],
)
def test_times_that_cannot_be_trusted_are_refused(tmp_path, times, says):
    with pytest.raises(InputError, match=says):
        read(tmp_path, times)


def test_a_spoilt_first_time_does_not_turn_seconds_into_dates(tmp_path):
    record = read(tmp_path, ["#REF!", *np.arange(1, 30) / 2])
    assert (len(record), record.step, record.time) == (30, 0.5, None)
