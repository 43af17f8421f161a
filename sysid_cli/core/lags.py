"""From a record to rows of regressors."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from sysid_cli.core.calendar import USUAL_HARMONICS, Cycle, Encoding, calendar_names, calendar_signal
from sysid_cli.core.errors import InputError, OptionError, suggest
from sysid_cli.core.options import Options
from sysid_cli.core.record import Array, Indices, Record

MAX_LAG = 100_000


def _distinct(lags: list[int]) -> list[int]:
    if len(set(lags)) < len(lags):
        raise OptionError("a lag is listed twice.")
    return lags


def with_ranges(given: Any) -> Any:
    """Spells out each range `A:B` or `A:B:STEP`, alone or in a list. B is excluded, as in Python."""
    if not isinstance(given, str | list):
        return given
    lags: list[Any] = []
    for item in [given] if isinstance(given, str) else given:
        if not (isinstance(item, str) and ":" in item):
            lags.append(item)
            continue
        match = re.fullmatch(r"(\d{1,9}):(\d{1,9})(?::([1-9]\d{0,8}))?", item.replace(" ", ""))
        if not match or not (spelt := range(int(match[1]), int(match[2]), int(match[3] or 1))):
            raise OptionError(f"'{item[:40]}' is not a range of lags. Write A:B, such as 0:256 for the lags 0 to 255.")
        if max(spelt[-1], len(lags)) > MAX_LAG:
            raise OptionError(f"the longest lag is {MAX_LAG:,}, and each can be listed once.")
        lags += spelt
    return lags


Lags = Annotated[list[Annotated[int, Field(ge=0, le=MAX_LAG)]], BeforeValidator(with_ranges), AfterValidator(_distinct)]


class Column(NamedTuple):
    """One regressor: a signal, `lag` samples before the predicted one."""

    signal: str
    lag: int
    role: Literal["output", "input", "calendar", "error"]  # an error is an output less its one-step prediction

    @property
    def name(self) -> str:
        signal = f"e_{self.signal}" if self.role == "error" else self.signal
        return f"{signal}[k-{self.lag}]" if self.lag else f"{signal}[k]"


class Regressors(Options):
    """Which past values a model sees. Lags are a list, a range such as "0:256" (0 to 255), or a list with ranges."""

    y: Lags | dict[str, Lags] = Field(
        default=[], description="Lags of every output, from 1, or a list for each output by its name."
    )
    u: Lags | dict[str, Lags] = Field(
        default=[], description="Lags of every input, from 0, or a list for each input by its name."
    )
    ahead: int = Field(
        default=1,
        ge=1,
        le=MAX_LAG,
        description="Predict this many steps ahead directly: lag 1 of `y` is then that many samples old.",
    )
    calendar: dict[Cycle, Encoding] = Field(
        default={},
        description="From the time column: a list of hour, weekday and yearday, which become 2, 3 and 1 pairs of "
        "sine and cosine. Or give each its number of pairs, or `indicators`: {hour: indicators, yearday: 2}.",
    )

    @field_validator("calendar", mode="before")
    @classmethod
    def _encodings(cls, given: Any) -> Any:
        cycles = [given] if isinstance(given, str) else given
        if not isinstance(cycles, list | tuple | dict):
            raise OptionError("needs a list, such as [hour, weekday].")
        for cycle in map(str, cycles):
            if cycle not in USUAL_HARMONICS:
                raise OptionError(f"unknown calendar regressor '{cycle}'. {suggest(cycle, USUAL_HARMONICS)}")
        if not isinstance(cycles, dict):
            return {cycle: USUAL_HARMONICS[cycle] for cycle in cycles}
        for cycle, encoding in cycles.items():
            if encoding != "indicators" and type(encoding) is not int:
                raise OptionError("needs a whole number of harmonics, or `indicators`.", cycle)
        return cycles

    @model_validator(mode="after")
    def _check(self) -> Self:
        if 0 in self.output_lags:
            raise OptionError("lags of the output start at 1: y[k] is what the model predicts.", "y")
        self._calendar_columns()
        return self

    @property
    def output_lags(self) -> list[int]:
        """Those that any output has."""
        return sorted({lag for lags in self.y.values() for lag in lags}) if isinstance(self.y, dict) else self.y

    def _calendar_columns(self) -> list[Column]:
        return [Column(name, 0, "calendar") for each in self.calendar.items() for name in calendar_names(*each)]

    def columns(self, record: Record) -> tuple[Column, ...]:
        outputs, inputs = _by_name(self.y, record.outputs, "output"), _by_name(self.u, record.inputs, "input")
        columns = [Column(name, lag + self.ahead - 1, "output") for name in outputs for lag in outputs[name]]
        columns += [Column(name, lag, "input") for name in inputs for lag in inputs[name]]
        if self.calendar:
            _time_of(record)
            columns += self._calendar_columns()
        if not columns:
            raise InputError("no regressor is left: give lags, such as regressors: {y: [1, 2], u: [1]}.")
        return tuple(columns)


@dataclass(frozen=True)
class Regression:
    """Complete rows of regressors with one output as their target, in time order and in the user's units."""

    x: Array
    y: Array
    rows: Indices  # where each row stands in the record
    columns: tuple[Column, ...]
    output: str

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, which: Any) -> Regression:
        return Regression(self.x[which], self.y[which], self.rows[which], self.columns, self.output)

    def ages(self) -> Indices:
        """For each row, how many come before it without a gap."""
        index = np.arange(len(self))
        return index - np.maximum.accumulate(np.where(np.diff(self.rows, prepend=-2) != 1, index, 0))

    def within(self, rows: range) -> Regression:
        """The part that predicts these rows of the record."""
        return self[slice(*np.searchsorted(self.rows, [rows.start, rows.stop]))]


def _by_name(lags: list[int] | dict[str, list[int]], names: Collection[str], role: str) -> dict[str, list[int]]:
    if not isinstance(lags, dict):
        return dict.fromkeys(names, lags)
    for name in lags:
        if name not in names:
            raise InputError(f"there is no {role} '{name}'. {suggest(name, names)}")
    return lags


def _time_of(record: Record) -> NDArray[np.datetime64]:
    if record.time is None:
        raise InputError("calendar regressors need dates and times. Name the data's time column, or leave them out.")
    return record.time


def signal_of(record: Record, column: Column) -> Array:
    if column.role == "calendar":
        return calendar_signal(_time_of(record), column.signal)
    return record.output(column.signal) if column.role == "output" else record.inputs[column.signal]


def lagged(record: Record, columns: tuple[Column, ...]) -> Array:
    """One row of regressors for each row of the record: NaN where a lag is missing or spans a break.

    Errors are 0, since only a rollout can know them.
    """
    x = np.empty((len(record), len(columns)))
    for index, column in enumerate(columns):
        if column.role == "error":
            x[:, index] = 0.0
            continue
        x[: column.lag, index] = 0.0 if record.at_rest else np.nan
        x[column.lag :, index] = signal_of(record, column)[: max(len(record) - column.lag, 0)]
        for row in record.breaks:
            x[row : row + column.lag, index] = np.nan
    return x


def regressions(record: Record, columns: tuple[Column, ...]) -> list[Regression]:
    """For each output, the rows whose regressors and outputs are all known, with no missing value among them."""
    rows = np.flatnonzero(complete_rows(record, columns))
    unbroken = len(rows) and rows[-1] - rows[0] == len(rows) - 1
    which = slice(rows[0], rows[-1] + 1) if unbroken else rows  # a slice makes no copy
    x, targets = lagged(record, columns)[which], np.ascontiguousarray(record.y[which].T)
    return [Regression(x, y, rows, columns, name) for name, y in zip(record.outputs, targets, strict=True)]


def complete_rows(record: Record, columns: tuple[Column, ...]) -> NDArray[np.bool_]:
    """A missing value may part two recordings, so lags that skip over it must not join them."""
    inputs = [column for column in columns if column.role == "input"]
    lacks_output = np.isnan(record.y.sum(axis=1))
    missing = np.zeros(len(record), bool) if record.dropouts else lacks_output.copy()
    for name in {column.signal for column in inputs}:
        missing |= np.isnan(record.inputs[name])
    index, ages = np.arange(len(record)), record.ages()
    if missing.any():
        since_missing = index - np.maximum.accumulate(np.where(missing, index, -1))
        ages[1:] = np.minimum(ages[1:], since_missing[:-1])
    reach = max(column.lag for column in columns if column.role != "error")
    complete = (ages >= reach) | (record.at_rest & (ages == index))

    complete &= ~lacks_output
    for column in inputs:
        if column.lag == 0:
            complete &= ~np.isnan(record.inputs[column.signal])
    if record.dropouts:  # a missing output then spoils only the rows that hold it
        for lag in {column.lag for column in columns if column.role == "output"}:
            complete[lag:] &= ~lacks_output[: max(len(record) - lag, 0)]
    if any(column.role == "calendar" for column in columns):
        complete &= ~np.isnat(_time_of(record))
    return complete


def checked_rows(x: Array, width: int) -> Array:
    """Kernels check no index, so a wrong shape must not reach them."""
    if np.shape(x)[1:] != (width,):
        raise InputError(f"expected rows of {width} regressors, got an array of shape {np.shape(x)}.")
    return x
