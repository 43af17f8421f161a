"""From users' files, DataFrames and arrays to a record."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

import numpy as np
import pyarrow as pa

from sysid_cli.core.errors import InputError
from sysid_cli.core.record import Array, Record
from sysid_cli.data.files.columns import Choice
from sysid_cli.data.files.tables import open_tables
from sysid_cli.data.options import ReadKeywords, ReadOptions
from sysid_cli.data.recording import Recording, read_recording
from sysid_cli.data.sampling import same_step

if TYPE_CHECKING:
    import pandas as pd

type Source = str | os.PathLike[str] | pd.DataFrame | pd.Series[Any] | Mapping[str, Any] | np.ndarray
MOST_LISTED = 5  # recordings that get a line of the account though there is nothing to remark on


class Measurements(NamedTuple):
    record: Record
    account: list[str]  # sentences that say what was read, and what was left out
    # If the first source has no header: its count of columns, and the number of each that was read, by its name.
    numbering: dict[str, Any] | None


def read_record(
    data: Source | Sequence[Source],
    y: Choice | Sequence[Choice],
    u: Choice | Sequence[Choice] = (),
    **options: Unpack[ReadKeywords],
) -> Record:
    """The outputs `y` and the inputs `u`. Several sources are separate recordings, and `rows` applies to each."""
    return read_measurements(data, as_list(y), as_list(u), ReadOptions.of(**options)).record


def read_measurements(
    data: Source | Sequence[Source], y: list[Choice], u: list[Choice], options: ReadOptions
) -> Measurements:
    if not y:
        raise InputError("name at least one output column.")
    records, account, numbering = [], [], []
    for number, source in enumerate(sources := as_sources(data), 1):
        recording = read_recording(open_tables(source), y, u, options)
        check_signals(recording, recording.outputs | recording.inputs)
        records.append(as_record(recording))
        summary, *remarks = describe(recording, f" of recording {number}" * (len(sources) > 1))
        account += [summary, *remarks] if remarks or number <= MOST_LISTED else []
        numbering.append(_numbering(recording))
    if len(sources) > MOST_LISTED:
        account.append(f"In all, read {sum(map(len, records)):,} rows of {len(sources):,} recordings.")
    del recording
    pa.default_memory_pool().release_unused()  # the text of a large file would stay resident during a fit
    return Measurements(joined(records), account, numbering[0])


def as_sources(data: Any) -> list[Any]:
    several = isinstance(data, list | tuple) and not all(isinstance(each, int | float) for each in data)
    return list(data) if several else [data]


def as_list(u: Choice | Sequence[Choice]) -> list[Choice]:
    return [u] if isinstance(u, str | int) else list(u)


def as_record(recording: Recording, expected: Sequence[str] = ()) -> Record:
    """If no output was read, the `expected` ones are all missing."""
    outputs = recording.outputs or dict.fromkeys(expected, np.full(len(recording.rows), np.nan))
    signals = np.column_stack(list(outputs.values())), recording.inputs, tuple(outputs)
    return Record(*signals, recording.dates, recording.breaks, time_name=recording.time_name, step=recording.step)


def check_signals(recording: Recording, signals: dict[str, Array]) -> None:
    """Lags need values in successive rows."""
    for name, values in signals.items():
        known, where = ~np.isnan(values), f"{recording.located.table.name}: column '{name}'"
        if not known.any():
            raise InputError(f"{where} has no value in the rows that were read.")
        if len(known) > 20 and 3 * (known[1:] & known[:-1]).sum() < known.sum():
            spacing = np.median(np.diff(np.flatnonzero(known))) if known.sum() > 1 else len(known)
            raise InputError(
                f"{where} has a value in only {known.sum():,} of {len(known):,} rows, about one in {spacing:g}. Give "
                f"--resample STEP, such as {spacing * (recording.step or 1):g}, to hold the inputs and average the "
                "outputs onto an even grid."
            )


def describe(recording: Recording, origin: str = "", rows: range | None = None) -> list[str]:
    rows = rows or recording.rows
    _, positions, given = recording.located
    names = zip([*recording.outputs, *recording.inputs], given, positions, strict=False)
    labels = [repr(name) + f" (column {position + 1})" * (name != header) for name, header, position in names]
    roles = {"output": labels[: len(recording.outputs)], "input": labels[len(recording.outputs) :]}
    parts = [f"{role}{'s' * (len(of) > 1)} {', '.join(of)}" for role, of in roles.items() if of]
    if recording.unused_time:
        parts.append(f"time in samples (--time {recording.unused_time!r} would use that column)")
    elif recording.time_name is None:
        parts.append("no time column")
    else:
        step = f" at a step of {recording.step:.6g}{recording.unit}" if recording.step else ""
        parts.append(f"time {recording.time_name!r}{step}")
    summary = f"Read {len(rows):,} rows ({rows.start}:{rows.stop}){origin}: {'; '.join(parts)}."
    return [summary, *filter(None, [" ".join(recording.remarks)])]


def _numbering(recording: Recording) -> dict[str, Any] | None:
    table, positions, _ = recording.located
    if any(table.header):
        return None
    numbers: list[Choice] = [position + 1 for position in positions]
    names = [*recording.outputs, *recording.inputs]
    if recording.time_name:
        names, numbers[len(names) :] = [*names, recording.time_name], ["+".join(map(str, numbers[len(names) :]))]
    return {"width": table.width, "columns": dict(zip(names, numbers, strict=True))}


def joined(records: list[Record]) -> Record:
    """The recordings one after another, with breaks between them, under the names of the first."""
    first = records[0]
    if len(records) == 1:
        return first
    for other in records:
        if first.step and other.step and not same_step(first.step, other.step):
            raise InputError(
                f"the recordings must share a time step, but have {first.step:g} and {other.step:g}. "
                "Give --resample STEP."
            )
    starts = np.cumsum([0, *map(len, records)]).tolist()
    signals = zip(*(record.inputs.values() for record in records), strict=True)
    dates = [record.time for record in records if record.time is not None]
    return replace(
        first,
        y=np.concatenate([record.y for record in records]),
        inputs={name: np.concatenate(parts) for name, parts in zip(first.inputs, signals, strict=True)},
        time=np.concatenate(dates) if len(dates) == len(records) else None,
        breaks=tuple(at + row for at, each in zip(starts, records, strict=False) for row in (0, *each.breaks))[1:],
    )
