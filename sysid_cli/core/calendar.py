"""Regressors that say where a sample falls in the day, the week or the year.

A column's name is all that is needed to compute it: `hour_sin2` is the second harmonic of the day, and
`weekday_is_0` is 1 on Mondays.
"""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from sysid_cli.core.errors import OptionError
from sysid_cli.core.record import Array

Cycle = Literal["hour", "weekday", "yearday"]
Encoding = int | Literal["indicators"]  # so many harmonics, or a column for each level

LEVELS = {"hour": 24, "weekday": 7, "yearday": 366}
# Three harmonics give each weekday a level of its own, and a fourth would repeat one of them.
USUAL_HARMONICS = {"hour": 2, "weekday": 3, "yearday": 1}
MOST_HARMONICS = {"hour": 48, "weekday": 3, "yearday": 48}


def calendar_names(cycle: Cycle, encoding: Encoding) -> list[str]:
    if encoding == "indicators":
        return [f"{cycle}_is_{level}" for level in range(LEVELS[cycle])]
    if not 1 <= encoding <= MOST_HARMONICS[cycle]:
        raise OptionError(f"give 1 to {MOST_HARMONICS[cycle]} harmonics, or `indicators`.", "calendar", cycle)
    return [f"{cycle}_{wave}{harmonic}" for harmonic in range(1, encoding + 1) for wave in ("sin", "cos")]


def calendar_signal(time: NDArray[np.datetime64], name: str) -> Array:
    """The column of this name: NaN where the time is missing."""
    cycle, _, form = name.partition("_")
    position, period = _position(time, cycle)
    if form.startswith("is_"):
        values = np.floor(position) == int(form[3:])
    else:
        wave = np.sin if form.startswith("sin") else np.cos
        # Rounding makes a wave that is sampled at its zeros exactly zero, so that scaling cannot inflate it.
        values = wave(2 * np.pi * int(form[3:]) * position / period).round(12)
    return np.where(np.isnat(time), np.nan, values)


def _position(time: NDArray[np.datetime64], cycle: str) -> tuple[Any, Any]:
    """How far into the cycle each time is, and the cycle's length, in hours or in whole days."""
    days = time.astype("datetime64[D]")
    if cycle == "hour":
        return (time - days) / np.timedelta64(1, "h"), 24.0
    if cycle == "weekday":
        return (days.astype(np.int64) + 3) % 7.0, 7.0  # 1 January 1970 was a Thursday
    years = time.astype("datetime64[Y]")
    first, following = years.astype("datetime64[D]"), (years + np.timedelta64(1, "Y")).astype("datetime64[D]")
    return (days - first) / np.timedelta64(1, "D"), (following - first) / np.timedelta64(1, "D")
