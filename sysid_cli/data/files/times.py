"""From the cells of a time column to dates and elapsed times."""

import re
import warnings
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sysid_cli.core.errors import InputError
from sysid_cli.core.record import Array
from sysid_cli.data.files.arrow import as_numpy
from sysid_cli.data.files.cells import (
    DAYS,
    NUMBERS,
    BadCell,
    CellFormat,
    Cells,
    cast_if_possible,
    is_text,
    is_value,
    numbers,
    without_missing,
)
from sysid_cli.data.sampling import Sampling, find_sampling

Dates = NDArray[np.datetime64]
DAY = 86_400.0
YEARS = ("1678", "2262")  # what nanoseconds can hold
_CLOCK = rf"^(?:{DAYS})?(?P<h>\d+):(?P<m>\d\d(?:\.\d+)?)(?::(?P<s>\d\d(?:\.\d+)?))? ?(?P<half>[ap]m)?$"
_THREE_NUMBERS = r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d?),?"
_ZONE = r"(:\d\d(?:[.,]\d+)?) ?(Z|UTC|GMT|[-+]\d\d:?(?:\d\d)?)$"


class Times(NamedTuple):
    elapsed: Array  # in seconds, or in the column's own unit if it holds plain numbers
    dates: Dates | None = None  # as the clock on the wall showed them, since load and habits follow that
    in_seconds: bool = False
    remark: str = ""

    def sampling(self) -> Sampling:
        # Whole days or hours that come in a pattern, such as six days a week, are no rounded stamps.
        return find_sampling(self.elapsed, 60.0 if self.in_seconds else np.inf)

    def runs_backwards(self) -> bool:
        steps = np.diff(self.elapsed)
        return bool((steps < 0).sum() > (steps > 0).sum())

    def cut(self, rows: range) -> Self:
        span = slice(rows.start, rows.stop)
        return self._replace(elapsed=self.elapsed[span], dates=None if self.dates is None else self.dates[span])


def times(cells: Cells, form: CellFormat, settle: bool = True) -> Times:
    """Unless it must `settle` the order of day and month, it takes the likeliest."""
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        if not getattr(cells.type, "tz", None):
            return _dated(_dates(cells))
        local = pa.chunked_array([cells] if isinstance(cells, pa.Array) else cells.chunks, cells.type).to_pandas()
        dates = local.dt.tz_localize(None).to_numpy("datetime64[ns]")
        return _dated(dates, (dates - _dates(cells)) / np.timedelta64(1, "s"))
    if pa.types.is_duration(cells.type):
        return Times(cells.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s"), in_seconds=True)
    if pa.types.is_time(cells.type) or (form.date_format and not pa.types.is_nested(cells.type)):
        cells = pc.cast(cells, pa.string())
    if not is_text(cells):
        return Times(numbers(cells, form))
    if not form.date_format and (iso := cast_if_possible(cells, pa.timestamp("ns"))) is not None:
        return _dated(_dates(iso))
    cells = without_missing(cells, form.missing)
    known = cells.drop_null()
    first = known[0].as_py() if len(known) else "0"
    if settle and len(known) > 1 and not is_value(first) and is_value(known[1].as_py()):
        first = known[1].as_py()  # a spoilt cell does not show how the column is written
    is_clock = re.match(_CLOCK, first.lower().replace(",", ".").replace(". ", ", "))
    if form.date_format and not is_clock:
        return _formatted(cells, form.date_format)
    if re.fullmatch(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d(\d{4}|\d{6})?(\.0)?", first):  # 20190131
        cells = pc.replace_substring_regex(cells, r"\.0$", "")
    elif any(re.match(pattern, first) for pattern in NUMBERS.values()):
        return Times(numbers(cells, form))
    elif not settle and not is_value(first):
        raise BadCell(0, "it is no time.")
    if is_clock:
        return _clock(cells, form.date_format)
    if re.search(r":\d\d,\d", first):
        cells = pc.replace_substring_regex(cells, r"(:\d\d),", r"\1.")
    offsets: Any = 0.0
    if re.search(_ZONE, first):
        zones = pc.replace_substring_regex(cells, f"^.*{_ZONE}|^.*$", r"\2").to_pandas()
        offsets = zones.map({zone: _offset(zone) for zone in zones.dropna().unique()}).to_numpy(float)
        cells = pc.replace_substring_regex(cells, _ZONE, r"\1")
    if (iso := cast_if_possible(cells, pa.timestamp("ns"))) is not None:
        return _dated(_dates(iso), offsets)
    return _spelt_dates(cells, first, offsets, settle)


def _dated(dates: Dates, offsets: Any = 0.0) -> Times:
    """A spreadsheet that adds a step again and again drifts to 08:59:59.998, which stands for 09:00."""
    sample = dates[:: len(dates) // 1000 + 1], dates[:1000]
    spread, start = (each[~np.isnat(each)].view(np.int64) for each in sample)
    drift = (spread + 500_000_000) % 1_000_000_000 - 500_000_000
    if (
        min(len(start), len(drift)) > 1
        and np.ptp(drift)
        and np.abs(drift).max() <= 0.01 * abs(np.median(np.diff(start)))
    ):
        dates = (dates + np.timedelta64(500, "ms")).astype("datetime64[s]").astype("datetime64[ns]")
    elapsed = _seconds(dates)
    elapsed -= offsets
    return Times(elapsed, dates, in_seconds=True)


def _formatted(cells: Cells, date_format: str) -> Times:
    import pandas as pd

    text = cells.to_pandas()
    try:
        utc = pd.to_datetime(text, format=date_format, errors="coerce", utc=True).dt.tz_localize(None)
        local = utc
        if date_format.endswith("%z"):
            local = pd.to_datetime(text, format=date_format[:-2].rstrip(), errors="coerce", exact=False)
    except (ValueError, re.error) as error:
        raise InputError(f"'{date_format}' is not a date format: {error}.") from error
    if (unread := (text.notna() & ~utc.between(*YEARS)).to_numpy()).any():
        index = int(unread.argmax())
        raise BadCell(index, f"'{text[index][:40]}' does not have the date format '{date_format}'.")
    clock = _dated(local.to_numpy("datetime64[ns]"), (local - utc).dt.total_seconds().to_numpy())
    return clock if re.search("%[yYcx]", date_format) else clock._replace(dates=None)


def date_and_time(dates: Cells, clocks: Cells) -> Cells:
    """One column of text from two."""
    dates, clocks = (without_missing(pc.cast(each, pa.string())) for each in (dates, clocks))
    return pc.binary_join_element_wise(pc.replace_substring_regex(dates, r" 00:00:00[.0]*$", ""), clocks, " ")


def _dates(cells: Cells) -> Dates:
    dates: Dates = as_numpy(pc.cast(cells, pa.timestamp("ns")), np.datetime64("NaT", "ns"))
    return dates


def _seconds(dates: Dates) -> Array:
    unknown, ticks = np.isnat(dates), dates.view(np.int64)
    if unknown.all():
        return np.full(len(dates), np.nan)
    seconds = (ticks - ticks[unknown.argmin()]) / 1e9
    seconds[unknown] = np.nan
    return seconds


def _offset(zone: str) -> float:
    digits = re.sub(r"\D", "", zone).ljust(4, "0")
    return (-1 if zone.startswith("-") else 1) * (3600.0 * int(digits[:2]) + 60 * int(digits[2:]))


def _clock(cells: Cells, date_format: str | None) -> Times:
    """Times of day, which may pass midnight, or times since the start."""
    parts = pc.extract_regex(pc.ascii_lower(pc.replace_substring_regex(cells, r",(\d)", r".\1")), _CLOCK)
    if (index := pc.index(pc.and_(pc.is_null(parts), pc.is_valid(cells)), True).as_py()) >= 0:
        raise BadCell(index, f"'{cells[index]}' is not a time like the others.")
    days, hours, minutes, seconds = (numbers(pc.struct_field(parts, name), CellFormat()) for name in "dhms")
    half = pc.struct_field(parts, "half").to_numpy(zero_copy_only=False)
    hours = np.where(half == "", hours, hours % 12 + 12 * (half == "pm"))
    elapsed, period, remark = DAY * np.nan_to_num(days) + 3600 * hours + 60 * minutes + np.nan_to_num(seconds), DAY, ""
    if np.isnan(seconds).all():
        # Two fields are minutes and seconds if the second has a fraction, or if the first starts again after 59.
        has_fraction = pc.any(pc.match_substring(pc.struct_field(parts, "m"), ".")).as_py()
        wraps = np.nanmax(hours) < 60 and (np.abs(np.diff(hours)) > 50).any()
        if date_format.startswith("%M") if date_format else has_fraction or wraps:
            elapsed, period = elapsed / 60, 3600.0
        elif not date_format:
            remark = "Times were read as hours:minutes. For minutes:seconds, give --date-format %M:%S."
    if np.nanmax(elapsed) <= period:
        steps = np.diff(elapsed, prepend=elapsed[0])
        direction = -1 if Times(elapsed).runs_backwards() else 1
        elapsed = elapsed + direction * period * np.cumsum(direction * steps < -period / 2)
    return Times(elapsed, in_seconds=True, remark=remark)


def _spelt_dates(cells: Cells, first: str, offsets: Any, settle: bool) -> Times:
    """Where day, month and year could stand in several orders, the one with valid dates at even steps is right."""
    text, orders = cells.to_pandas(), ["dmy"]
    if match := re.match(_THREE_NUMBERS, first):
        dotted = first[len(match[1])] == "."
        orders += ["mdy"] * (not dotted) + ["ymd"] * (len(match[3]) < 4)
        sample = text.dropna().iloc[:: len(text) // 200 + 1].reset_index(drop=True)
        # A few rows from all over the file usually rule some out.
        orders = [order for order in orders if not np.isnat(_read_dates(sample, order)).any()] or orders
    readings = [_read_dates(text, order) for order in orders]
    unread = [np.isnat(dates) & text.notna().to_numpy() for dates in readings]
    if all(each.any() for each in unread):
        index = int(min(unread, key=np.sum).argmax())
        raise BadCell(
            index,
            f"'{text[index][:40]}' is not a date after 1677 like 2024-01-31 13:00. Correct it, or give --date-format.",
        )
    valid = [_dated(dates, offsets) for dates, failed in zip(readings, unread, strict=True) if not failed.any()]
    jumps = [len(each.sampling().breaks) for each in valid] if len(valid) > 1 else [0]
    best, *rivals = (each for each, count in zip(valid, jumps, strict=True) if count == min(jumps))
    rivals = [each for each in rivals if not np.array_equal(np.asarray(each.dates), np.asarray(best.dates), True)]
    if not rivals or not settle or dotted:
        return best
    doubt = f"in '{first}' the day or the month could come first"
    if all(np.array_equal(each.elapsed, best.elapsed, equal_nan=True) for each in rivals):
        return best._replace(dates=None, remark=f"The calendar is not used: {doubt}. --date-format settles it.")
    raise BadCell(int(text.notna().argmax()), f"{doubt}. Give --date-format, such as %d/%m/%Y or %m/%d/%Y.")


def _read_dates(text: Any, order: str) -> Dates:
    import pandas as pd

    # With the order made explicit, no date can be read another way round to make it valid.
    if re.match(_THREE_NUMBERS, text.dropna().iloc[0]):
        text = text.str.replace(_THREE_NUMBERS, "-".join(f"\\{order.index(part) + 1}" for part in "ymd"), regex=True)
        text = text.str.replace(r"^([7-9]\d)-", r"19\1-", regex=True).str.replace(r"^(\d\d)-", r"20\1-", regex=True)
        text = text.where(text.str.match(r"\d{4}-", na=True), "?")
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
