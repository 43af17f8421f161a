"""The chosen columns of one table as signals in time order, with an account of what was left out."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
import pyarrow.compute as pc

from sysid_cli.core.errors import InputError
from sysid_cli.core.record import Array, Indices
from sysid_cli.data.files.cells import BadCell, CellFormat, numbers
from sysid_cli.data.files.columns import Choice, Located, locate
from sysid_cli.data.files.tables import DataTable
from sysid_cli.data.files.times import Dates, Times, date_and_time, times
from sysid_cli.data.non_samples import closing_totals, error_codes
from sysid_cli.data.options import ReadOptions
from sysid_cli.data.rows import parse_rows
from sysid_cli.data.sampling import averaged, even_grid, held

MAX_LISTED = 12  # runs of rows in one remark
RowChooser = Callable[[int], range]  # from the count of rows to those that are wanted


@dataclass
class Recording:
    outputs: dict[str, Array]
    inputs: dict[str, Array]
    located: Located
    rows: range
    time_name: str | None = None
    dates: Dates | None = None
    step: float | None = None
    unit: str = ""  # of the step
    unused_time: str | None = None  # a column that seems to hold the time, if none was chosen
    breaks: tuple[int, ...] = ()
    remarks: list[str] = field(default_factory=list)  # each row that is left out, with its reason


def read_recording(
    tables: list[DataTable],
    outputs: list[Choice],
    inputs: list[Choice],
    options: ReadOptions,
    choose_rows: RowChooser | None = None,
) -> Recording:
    """`choose_rows` takes the place of `options.rows`. Both count rows in time order, after any resampling."""
    located = locate(tables, [*outputs, *inputs], options.time)
    reader = _Reader(located, len(outputs), len(inputs), options)
    clocks = dict(unchosen_times(located, reader.format)) if options.time is None else {}
    name = (located.table.header[min(clocks)] or str(min(clocks) + 1)) if clocks else None
    if clocks and all(clock.runs_backwards() for clock in clocks.values()):
        raise InputError(
            f"{located.table.name}: the times in column '{name}' run backwards. "
            f"Give --time '{name}' to read the rows oldest first."
        )
    recording = reader.read(choose_rows or (lambda count: parse_rows(options.rows or ":", count)))
    recording.unused_time = name
    return recording


def cell_format(table: DataTable, options: ReadOptions) -> CellFormat:
    decimal = options.decimal or table.decimal
    return CellFormat(decimal, table.points_may_group, options.missing or (), options.date_format)


def unchosen_times(located: Located, form: CellFormat) -> Iterator[tuple[int, Times]]:
    """The first rows of each other column that tells the time, as its stamps, its name or its even steps show."""
    table = located.table
    for position, cells in table.first_rows():
        if position in located.positions or len(cells) < 3:
            continue
        try:
            clock = times(cells, form._replace(points_may_group=False), settle=False)
        except InputError:
            continue
        steps, name = np.diff(clock.elapsed), table.header[position]
        if not (np.mean(steps >= 0) > 0.9) ^ (np.mean(steps <= 0) > 0.9):
            continue
        is_named = re.search(r"(?i)time|zeit|^(t|s|sec|seconds?)(\b|_)", name)
        is_counter = np.median(steps) == 1 and clock.elapsed[0] < 1e8  # Unix times are larger
        if clock.in_seconds or (not is_counter and position == 0 and len(clock.sampling().breaks) == 0) or is_named:
            yield position, clock


class _Reader:
    def __init__(self, located: Located, outputs: int, inputs: int, options: ReadOptions) -> None:
        self.located, self.options, self.source = located, options, located.table.name
        self.outputs, self.signals = outputs, outputs + inputs
        self.format = cell_format(located.table, options)
        self.names = self._names()
        self.columns, lines = located.table.take(located.positions, bool(options.decimal or options.date_format))
        if len(self.columns) == self.signals + 2:
            self.columns[-2:], self.names[-2:] = [date_and_time(*self.columns[-2:])], ["+".join(self.names[-2:])]
        # Rows are named as an editor counts them, or from 0 where there are no lines.
        self.labels = np.arange(len(self.columns[0])) if lines is None else lines
        self.counted = " (from 0)" if lines is None else ""
        self.remarks: list[str] = []
        if len(closing := located.table.closing_lines):
            self.remarks.append(f"Left out {self._listed(closing)}: totals or remarks below the table.")

    def _names(self) -> list[str]:
        given, inputs = self.located.names, self.signals - self.outputs
        if len(set(self.located.positions)) < len(given):
            raise InputError(f"{self.source}: each column can be chosen once: {given}.")
        usual = [f"y{n + 1}" if self.outputs > 1 else "y" for n in range(self.outputs)]
        usual += [f"u{n + 1}" if inputs > 1 else "u" for n in range(inputs)] + ["time", "clock"]
        names = [name if name and given.count(name) == 1 else other for name, other in zip(given, usual, strict=False)]
        return names if len(set(names)) == len(names) else usual[: len(names)]

    def read(self, choose_rows: RowChooser) -> Recording:
        is_timed, step = self.options.time is not None, self.options.resample
        if is_timed and self._newest_first():
            self.columns, self.labels = [cells[::-1] for cells in self.columns], self.labels[::-1]
            self.remarks.append("The newest row comes first, so the rows were read from the bottom.")
        count = len(self.labels)
        rows = range(count) if step else self._chosen(choose_rows, count)
        self.columns = [cells[rows.start : rows.stop] for cells in self.columns]
        self.labels = self.labels[rows.start : rows.stop]
        signals = [self._signal(position) for position in range(self.signals)]
        # Where only some rows are read, the others are not there to be summed.
        if len(rows) == count and signals and (totals := closing_totals(signals)):
            self.remarks.append(f"Left out {self._listed(self.labels[-totals:])}: statistics of the rows above.")
            rows, signals = rows[:-totals], [values[:-totals] for values in signals]
        clock = Times(np.arange(len(rows), dtype=float))
        if is_timed:
            with self._blaming(-1):
                clock = times(self.columns[-1][: len(rows)], self.format)
            self.remarks += filter(None, [clock.remark])
        if step:
            signals, clock = self._resampled(signals, clock, step)
            rows = self._chosen(choose_rows, len(clock.elapsed))
            signals, clock = [values[rows.start : rows.stop] for values in signals], clock.cut(rows)
        named = list(zip(self.names, signals, strict=False))
        recording = Recording(dict(named[: self.outputs]), dict(named[self.outputs :]), self.located, rows)
        if is_timed:
            recording.time_name, recording.dates, recording.unit = self.names[-1], clock.dates, " s" * clock.in_seconds
            recording.step, recording.breaks = (step, ()) if step else self._sampling(clock, signals)
        recording.remarks = self.remarks
        return recording

    def _chosen(self, choose_rows: RowChooser, count: int) -> range:
        try:
            rows = choose_rows(count)
        except InputError as error:
            raise InputError(f"{self.source}: {error}") from error
        if not rows:
            raise InputError(f"{self.source}: no row of data is left to read.")
        return rows

    def _newest_first(self) -> bool:
        try:
            return times(self.columns[-1][:2000], self.format, settle=False).runs_backwards()
        except InputError:  # it is reported with its row, if that row is read
            return False

    def _signal(self, position: int) -> Array:
        cells, name = self.columns[position], self.names[position]
        with self._blaming(position):
            values = numbers(cells, self.format)
            values[np.isinf(values)] = np.nan
            if "none" not in map(str.lower, self.format.missing):
                values[error_codes(values)] = np.nan
        missing = np.flatnonzero(np.isnan(values))
        if len(missing):
            written = pc.fill_null(pc.cast(cells.take(missing), "string"), "")
            for text in pc.unique(written)[:MAX_LISTED].to_pylist():
                where = self.labels[missing[pc.equal(written, text).to_numpy(zero_copy_only=False)]]
                if text.strip():
                    self.remarks.append(f"Left out {self._listed(where)}: '{name}' is '{text.strip()[:40]}'.")
                elif not self.options.resample:
                    self.remarks.append(f"Left out {self._listed(where)}: '{name}' has no value.")
        return values

    def _sampling(self, clock: Times, signals: list[Array]) -> tuple[float | None, tuple[int, ...]]:
        (step, breaks, coarse), name, count = clock.sampling(), self.names[-1], len(clock.elapsed)
        if not step > 0 and count > 1:
            raise InputError(
                f"{self.source}: '{name}' does not advance from row to row. "
                "Name a column that does, or two as DATE+TIME, or give --resample STEP."
            )
        if len(breaks) > max(count / 3, 10):
            raise InputError(
                f"{self.source}: the steps of '{name}' are uneven: {len(breaks):,} of {count - 1:,} are far from "
                f"{step:g}. Give --resample STEP to put the signals on an even grid."
            )
        # A stamp that is repeated over other values is a clock that slips. Over the same values, a row came twice.
        same_values = np.all([values[breaks] == values[breaks - 1] for values in signals], axis=0)
        slips = (clock.elapsed[breaks] == clock.elapsed[breaks - 1]) & ~same_values
        breaks = breaks[~slips] if slips.sum() <= max(count / 100, 1) else breaks
        if coarse:
            self.remarks.append(f"The stamps in '{name}' are too coarse to show each step, but fit an even one.")
        if len(breaks):
            self.remarks.append(f"'{name}' jumps at {self._listed(self.labels[breaks])}. No lag spans a jump.")
        return step if step > 0 else None, tuple(breaks.tolist())

    def _resampled(self, signals: list[Array], clock: Times, step: float) -> tuple[list[Array], Times]:
        untimed = np.isnan(clock.elapsed)
        if untimed.all():
            raise InputError(f"{self.source}: '{self.names[-1]}' has no value in the rows that were read.")
        if untimed.any():
            self.remarks.append(f"Left out {self._listed(self.labels[np.flatnonzero(untimed)])}: there is no time.")
        order = np.argsort(clock.elapsed, kind="stable")[: (~untimed).sum()]
        elapsed, signals = clock.elapsed[order], [values[order] for values in signals]
        # The grid passes through the first output, so that a slow output keeps its own times.
        grid = even_grid(elapsed, elapsed[np.isnan(signals[0]).argmin() if self.outputs else 0], step)
        signals = [
            (averaged if n < self.outputs else held)(each, elapsed, grid, step) for n, each in enumerate(signals)
        ]
        empty = np.isnan(signals).any(axis=0).sum()
        self.remarks.append(
            f"Resampled {len(elapsed):,} rows at a step of {step:g}{' rows' * (self.options.time is None)}: inputs are "
            f"held and outputs averaged.{f' Steps with no measurement: {empty:,}.' if empty else ''}"
        )
        dates = None
        if clock.dates is not None:
            before = np.maximum(np.searchsorted(elapsed, grid, side="right") - 1, 0)
            dates = clock.dates[order][before] + np.round((grid - elapsed[before]) * 1e6).astype("timedelta64[us]")
        return signals, clock._replace(elapsed=grid, dates=dates)

    @contextmanager
    def _blaming(self, position: int) -> Iterator[None]:
        column = f"'{self.names[position]}'" if self.located.names[position] else self.located.positions[position] + 1
        try:
            yield
        except InputError as error:
            row = f" row {self.labels[error.index]}{self.counted}," if isinstance(error, BadCell) else ""
            raise InputError(f"{self.source},{row} column {column}: {error}") from error

    def _listed(self, labels: Indices) -> str:
        labels = np.sort(labels)
        starts = np.flatnonzero(np.diff(labels, prepend=-2) != 1)
        runs = zip(
            labels[starts[:MAX_LISTED]], labels[np.append(starts[1:], len(labels))[:MAX_LISTED] - 1], strict=True
        )
        text = ", ".join(str(first) if first == last else f"{first}-{last}" for first, last in runs)
        more = f", ... ({len(labels):,} in all)" if len(starts) > MAX_LISTED else ""
        return f"row{'s' * (len(labels) > 1)} {text}{more}{self.counted}"
