"""From the cells of a time column to dates, the sampling step and the jumps."""

import re
import warnings
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sysid_cli.core.record import Array
from sysid_cli.data.cells import NUMBERS, BadCell, Cells, cast_if_possible, is_text, numbers, without_missing

Dates = NDArray[np.datetime64]
DAY = 86_400.0
YEARS = ("1678", "2262")  # what nanoseconds can hold
_ZONE = r"(:\d\d(?:[.,]\d+)?) ?(Z|UTC|GMT|[-+]\d\d:?(?:\d\d)?)$"


class Times(NamedTuple):
    elapsed: Array  # in seconds, or in the column's own unit if it holds plain numbers
    dates: Dates | None = None  # as the clock on the wall showed them, since load and habits follow that

    def step(self) -> float:
        """The usual time from a row to the next: negative if the newest row comes first."""
        steps = np.diff(self.elapsed)
        steps = steps[~np.isnan(steps)]
        return float(np.quantile(steps, 0.5, method="lower")) if len(steps) else np.nan

    def jumps(self) -> list[int]:
        """The rows that do not come about one step after the row before. Jitter is no jump."""
        steps, step = np.diff(self.elapsed), self.step()
        return (np.flatnonzero(~(np.abs(steps - step) <= abs(step) / 2)) + 1).tolist()


def times(cells: Cells, decimal: str | None = None) -> Times:
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        # Through pandas, since older releases of pyarrow know no fixed offsets.
        local = pa.array(cells.to_pandas().dt.tz_localize(None)) if getattr(cells.type, "tz", None) else cells
        return Times(_seconds(_dates(cells)), _dates(local))
    if pa.types.is_duration(cells.type):
        return Times(cells.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s"))
    if pa.types.is_time(cells.type):
        cells = pc.cast(cells, pa.string())
    if not is_text(cells):
        return Times(numbers(cells))
    if (iso := cast_if_possible(cells, pa.timestamp("ns"))) is not None:
        return times(iso)
    cells = without_missing(cells)
    known = cells.drop_null()
    first = known[0].as_py() if len(known) else "0"
    if re.fullmatch(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d(\d{4}|\d{6})?(\.0)?", first):  # 20190131
        cells = pc.replace_substring_regex(cells, r"\.0$", "")
    elif any(re.match(pattern, first) for pattern in NUMBERS.values()):
        return Times(numbers(cells, decimal))
    if re.fullmatch(r"\d+:\d\d(:\d\d)?([.,]\d+)?( ?[AaPp][Mm])?", first):
        return Times(_clock(cells))
    if re.search(r":\d\d,\d", first):
        cells = pc.replace_substring_regex(cells, r"(:\d\d),", r"\1.")
    offsets: Any = 0.0
    if re.search(_ZONE, first):
        zones = pc.replace_substring_regex(cells, f"^.*{_ZONE}|^.*$", r"\2").to_pandas()
        offsets = zones.map({zone: _offset(zone) for zone in zones.dropna().unique()}).to_numpy(float)
        cells = pc.replace_substring_regex(cells, _ZONE, r"\1")
    iso = cast_if_possible(cells, pa.timestamp("ns"))
    dates = _spelt_dates(cells, first) if iso is None else _dates(iso)
    return Times(_seconds(dates) - offsets, dates)


def date_and_time(dates: Cells, clocks: Cells) -> Cells:
    """One column of text from two."""
    dates, clocks = (without_missing(pc.cast(each, pa.string())) for each in (dates, clocks))
    return pc.binary_join_element_wise(pc.replace_substring_regex(dates, r" 00:00:00[.0]*$", ""), clocks, " ")


def _dates(cells: Cells) -> Dates:
    dates: Dates = pc.cast(cells, pa.timestamp("ns")).to_numpy(zero_copy_only=False)
    return dates


def _seconds(dates: Dates) -> Array:
    known = dates[~np.isnat(dates)]
    return (dates - known[0]) / np.timedelta64(1, "s") if len(known) else np.full(len(dates), np.nan)


def _offset(zone: str) -> float:
    digits = re.sub(r"\D", "", zone).ljust(4, "0")
    return (-1 if zone.startswith("-") else 1) * (3600.0 * int(digits[:2]) + 60 * int(digits[2:]))


def _clock(cells: Cells) -> Array:
    """Times of day, which may pass midnight, or times since the start."""
    pattern = r"^(?P<h>\d+):(?P<m>\d\d(?:\.\d+)?)(?::(?P<s>\d\d(?:\.\d+)?))? ?(?P<half>[ap]m)?$"
    parts = pc.extract_regex(pc.ascii_lower(pc.replace_substring(cells, ",", ".")), pattern)
    if (index := pc.index(pc.and_(pc.is_null(parts), pc.is_valid(cells)), True).as_py()) >= 0:
        raise BadCell(index, f"'{cells[index]}' is not a time like the others.")
    hours, minutes, seconds = (numbers(pc.struct_field(parts, name)) for name in "hms")
    half = pc.struct_field(parts, "half").to_numpy(zero_copy_only=False)
    hours = np.where(half == "", hours, hours % 12 + 12 * (half == "pm"))
    elapsed = 3600 * hours + 60 * minutes + np.nan_to_num(seconds)
    return elapsed + DAY * np.cumsum(np.diff(elapsed, prepend=elapsed[0]) < -DAY / 2)


def _spelt_dates(cells: Cells, first: str) -> Dates:
    """Where day and month could be either way round, the reading with even steps is the right one."""
    text = cells.to_pandas()
    if re.match(r"\d\d?[-/]\d\d?[-/]", first):
        orders = [False, True]
    else:
        orders = [bool(re.match(r"\d\d?\.", first))]
    if len(orders) == 2:  # a few rows from all over the file usually rule one out
        sample = text.dropna().iloc[:: len(text) // 200 + 1].reset_index(drop=True)
        orders = [order for order in orders if not np.isnat(_read_dates(sample, order)).any()] or orders
    readings = [_read_dates(text, day_first) for day_first in orders]
    unread = [np.isnat(dates) & text.notna().to_numpy() for dates in readings]
    if all(each.any() for each in unread):
        index = int(min(unread, key=np.sum).argmax())
        raise BadCell(index, f"'{text[index][:40]}' is not a date after 1677 like 2024-01-31 13:00.")
    readings = [dates for dates, failed in zip(readings, unread, strict=True) if not failed.any()]
    jumps = [len(Times(_seconds(dates)).jumps()) for dates in readings]
    if len(readings) == 2 and jumps[0] == jumps[1] and not np.array_equal(readings[0], readings[1], equal_nan=True):
        index = int((readings[0] != readings[1]).argmax())
        raise BadCell(index, f"in '{text[index]}' the day or the month could come first. Write dates as 2024-01-31.")
    return readings[int(np.argmin(jumps))]


def _read_dates(text: Any, day_first: bool) -> Dates:
    import pandas as pd

    # With the order made explicit, no date can be read the other way round to make it valid.
    pattern = r"^(\d\d?)[-/.](\d\d?)[-/.]"
    if re.match(pattern + r"\d\d\b", text.dropna().iloc[0]):
        text = text.str.replace(pattern + r"([7-9]\d)\b", r"\1/\2/19\3", regex=True)
        text = text.str.replace(pattern + r"(\d\d)\b", r"\1/\2/20\3", regex=True)
    text = text.str.replace(pattern + r"(\d{4}),?", r"\3-\2-\1" if day_first else r"\3-\1-\2", regex=True)
    dates = np.full(len(text), np.datetime64("NaT", "ns"))
    with warnings.catch_warnings(action="ignore"):
        # Spreadsheets leave out a time of 00:00 and seconds of 0, so a column can have a few spellings.
        for _ in range(4):
            left = text[np.isnat(dates) & text.notna().to_numpy()]
            if left.empty or not (form := _form(left.iloc[0])):
                break
            read = pd.to_datetime(left, format=form, errors="coerce", utc=True).dt.tz_localize(None)
            dates[left.index] = read.where(read.between(*YEARS))
    return dates


def _form(example: str) -> str | None:
    from pandas.tseries.api import guess_datetime_format

    plain = re.sub(r"(?i) ?[ap]m$", "", example)
    form = guess_datetime_format(plain)
    if form is None:
        return "mixed" if re.search("[A-Za-z]{3}|Q", plain) else None  # slow, but it knows more months and quarters
    if plain != example:
        form = form.replace("%H", "%I") + example[len(plain) : -2] + "%p"
    return form.replace("%Y-%d-%m", "%Y-%m-%d")
