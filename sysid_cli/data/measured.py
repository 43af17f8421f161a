"""From users' files, DataFrames and arrays to a record."""

import contextlib
import os
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa

from sysid_cli.core.errors import InputError, suggest
from sysid_cli.core.record import Record
from sysid_cli.core.rows import parse_rows
from sysid_cli.data.cells import BadCell, numbers
from sysid_cli.data.sheets import Sheet, open_sheets
from sysid_cli.data.times import Times, date_and_time, times

if TYPE_CHECKING:
    import pandas as pd

Source: TypeAlias = "str | os.PathLike[str] | pd.DataFrame | pd.Series[Any] | Mapping[str, Any] | np.ndarray"
Choice: TypeAlias = str | int  # a column's name, or its number from 1
Converted = TypeVar("Converted")


class NoSuchColumn(InputError):
    def __init__(self, choice: Choice, message: str) -> None:
        super().__init__(message)
        self.choice = choice


def read_record(
    data: "Source | Sequence[Source]",
    y: Choice,
    u: Choice | Sequence[Choice] = (),
    rows: str | None = None,
    time: Choice | None = None,
) -> Record:
    """The output `y` and the inputs `u`. Several sources are separate recordings, and `rows` applies to each."""
    several = isinstance(data, list | tuple) and not all(isinstance(each, int | float) for each in data)
    sources: Any = data if several else [data]
    records = [read_one(source, y, as_list(u), time, rows) for source in sources]
    pa.default_memory_pool().release_unused()  # the text of a large file would stay resident during a fit
    for source, record in zip(sources, records, strict=True):
        for name, values in {record.output_name: record.y, **record.inputs}.items():
            if np.isnan(values).all():
                where = f"{source}: " if isinstance(source, str | os.PathLike) else ""
                raise InputError(f"{where}column '{name}' has no value in the rows that were read.")
    return joined(records)


def as_list(u: Choice | Sequence[Choice]) -> list[Choice]:
    return [u] if isinstance(u, str | int) else list(u)


def read_one(
    source: "Source", y: Choice | None, u: list[Choice], time: Choice | None, rows: str | Callable[[int], range] | None
) -> Record:
    """One recording. With no `y` its output is all missing. `rows` may be a function of the count of rows."""
    outputs = [] if y is None else [y]
    sheet, which, header = _locate_with_time(open_sheets(source), [*outputs, *u], time)
    fallbacks = ["y"] * len(outputs) + [f"u{n + 1}" if len(u) > 1 else "u" for n in range(len(u))] + ["time", "clock"]
    names = [header[index] or fallback for index, fallback in zip(which, fallbacks, strict=False)]
    for name in names:
        if names.count(name) > 1 or len(set(which)) < len(which):
            raise InputError(f"{sheet.name}: each column can be chosen once, under a name of its own: {names}.")
    columns, lines = sheet.take(which)
    if len(which) == len(outputs) + len(u) + 2:
        columns[-2:], names[-2:] = [date_and_time(*columns[-2:])], ["+".join(names[-2:])]
    count = len(columns[0])
    try:
        span = rows(count) if callable(rows) else parse_rows(":" if rows is None else rows, count)
    except InputError as error:
        raise InputError(f"{sheet.name}: {error}") from error
    if not span:
        raise InputError(f"{sheet.name}: no row of data is left to read.")

    def convert(position: int, parse: Callable[[Any, str | None], Converted]) -> Converted:
        try:
            return parse(columns[position][span.start : span.stop], sheet.decimal)
        except BadCell as error:
            row = span[error.index]
            place = f"row {row} (from 0)" if lines is None else f"row {lines[row]}"
            column = f"'{names[position]}'" if header[which[position]] else which[position] + 1
            raise InputError(f"{sheet.name}, {place}, column {column}: {error}") from error

    signals = {names[position]: convert(position, numbers) for position in range(len(outputs) + len(u))}
    if y is None:
        record = Record(np.full(len(span), np.nan), signals)
    else:
        record = Record(signals.pop(names[0]), signals, names[0])
    return record if time is None else _timed(record, convert(-1, times), names[-1], sheet.name)


def _timed(record: Record, clock: Times, name: str, source: str) -> Record:
    step = clock.step()
    if step < 0:
        raise InputError(f"{source}: the times in '{name}' run backwards. Sort the rows with the oldest first.")
    if not step > 0 and len(record) > 1:
        raise InputError(
            f"{source}: '{name}' does not advance from row to row. Name a column that does, or two as DATE+TIME."
        )
    return replace(
        record, time=clock.dates, breaks=tuple(clock.jumps()), time_name=name, step=step if step > 0 else None
    )


def joined(records: list[Record]) -> Record:
    """The recordings one after another, with breaks between them, under the names of the first."""
    first = records[0]
    if len(records) == 1:
        return first
    for other in records:
        if first.step and other.step and not same_step(first.step, other.step):
            raise InputError(f"the recordings must share a time step, but have {first.step:g} and {other.step:g}.")
        if (other.time is None) != (first.time is None):
            raise InputError(f"'{first.time_name}' holds dates in some recordings and plain numbers in others.")
    starts = np.cumsum([0, *map(len, records)]).tolist()
    signals = zip(*(record.inputs.values() for record in records), strict=True)
    return replace(
        first,
        y=np.concatenate([record.y for record in records]),
        inputs={name: np.concatenate(parts) for name, parts in zip(first.inputs, signals, strict=True)},
        time=None if first.time is None else np.concatenate([each.time for each in records if each.time is not None]),
        breaks=tuple(at + row for at, each in zip(starts, records, strict=False) for row in (0, *each.breaks))[1:],
    )


def same_step(one: float, other: float) -> bool:
    """Months differ by up to three days, and clocks jitter."""
    return abs(one - other) <= 0.11 * max(one, other)


def _locate_with_time(
    sheets: list[Sheet], signals: list[Choice], time: Choice | None
) -> tuple[Sheet, list[int], list[str]]:
    """A time can be one column, or two, written as DATE+TIME."""
    try:
        return _locate(sheets, signals if time is None else [*signals, time])
    except NoSuchColumn as error:
        if error.choice == time and "+" in str(time):
            with contextlib.suppress(NoSuchColumn):
                return _locate(sheets, [*signals, *str(time).split("+", 1)])
        raise


def _locate(sheets: list[Sheet], choices: list[Choice]) -> tuple[Sheet, list[int], list[str]]:
    """The table that has these columns, where they stand in it, and its header."""
    found, errors = [], []
    for sheet in sheets:
        for header in sheet.headers or [[""] * sheet.width]:
            try:
                found.append((sheet, [_find(choice, header, sheet.name) for choice in choices], header))
                break
            except NoSuchColumn as error:
                errors.append(error)
    if len(found) > 1:
        raise InputError(f"several sheets have these columns. Name one: {', '.join(each[0].name for each in found)}.")
    if not found:
        raise errors[0]
    return found[0]


def _find(choice: Choice, header: list[str], source: str) -> int:
    text = str(choice)
    # From strict to loose: as it is spelt, in any case and spacing, and without a unit in brackets.
    for spell in (str, _folded, _without_unit):
        wanted = text if spell is str else _folded(text)
        matches = [index for index, name in enumerate(header) if name and wanted and spell(name) == wanted]
        if len(matches) > 1:
            listed = " and ".join(str(index + 1) for index in matches)
            raise InputError(f"{source}: '{text}' could be columns {listed}. Give the number of one.")
        if matches:
            return matches[0]
    if text.isdecimal() and 1 <= int(text) <= len(header):
        return int(text) - 1
    if text.isdecimal() or not any(header):
        reason = "" if any(header) else " It has no header."
        raise NoSuchColumn(choice, f"{source} has no column '{text}'.{reason} Give a number from 1 to {len(header)}.")
    raise NoSuchColumn(choice, f"{source} has no column '{text}'. {suggest(text, filter(None, header))}")


def _folded(name: str) -> str:
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name).casefold().lstrip("#%"))


def _without_unit(name: str) -> str:
    return _folded(re.sub(r"[(\[][^(\[]*[)\]]\s*$", "", name))
