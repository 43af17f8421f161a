"""Reading data for a fitted model, with the history that its first prediction needs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Unpack

import numpy as np
from numpy.typing import ArrayLike

from sysid_cli.core.errors import InputError
from sysid_cli.core.record import Record
from sysid_cli.data.files.columns import Choice, Located, Name, NoSuchColumn, locate
from sysid_cli.data.files.tables import DataTable, open_tables
from sysid_cli.data.measured import Source, as_list, as_record, check_signals, describe
from sysid_cli.data.options import ReadKeywords, ReadOptions
from sysid_cli.data.recording import cell_format, read_recording, unchosen_times
from sysid_cli.data.rows import parse_rows
from sysid_cli.data.sampling import same_step
from sysid_cli.fitted.saved import SavedModel

MONTH = 2_629_800.0  # seconds, on average
WARM_UP = 500  # rows of history, beyond its lags, that a hidden state gets to follow the measurements


class NewData(NamedTuple):
    record: Record  # under the model's names: `lead` rows of history, then `rows`
    rows: range
    lead: int
    init: int  # leading `rows` whose measured outputs the model starts from
    held: int  # rows of that history which repeat the first row, for want of real ones
    names: tuple[str, ...] = ()  # of the outputs and the inputs, as the data have them
    account: tuple[str, ...] = ()  # sentences that say what was read


def read_for(
    model: SavedModel,
    data: Source,
    y: Choice | Sequence[Choice] | None = None,
    u: Choice | Sequence[Choice] = (),
    init: int | None = None,
    initial: ArrayLike | None = None,
    **reading: Unpack[ReadKeywords],
) -> NewData:
    """Columns default to those that the model was fitted on. `initial` stands in for the first outputs."""
    options, tables, fitted = ReadOptions.of(**reading), open_tables(data), model.about.get("reading", {})
    columns = _fitted_columns(model, tables, fitted.get("numbering"))
    inputs = as_list(u) or [columns[name] for name in model.inputs]
    if len(inputs) != len(model.inputs):
        raise InputError(
            f"the model takes {len(model.inputs)} inputs, in the order {list(model.inputs)}, not {inputs}."
        )
    if init is not None and init < 0:
        raise InputError(f"init is a number of rows, and cannot be {init}.")
    roles, wanted = {column.role for column in model.columns}, range(0)

    history = model.lag + WARM_UP * any(member.system.has_memory for member in model.members)

    def with_history(count: int) -> range:
        nonlocal wanted
        wanted = parse_rows(options.rows or ":", count)
        return range(max(wanted.start - history, 0), wanted.stop) if wanted else wanted

    # The data may lack the model's output and time columns, as long as the model can do without them.
    outputs = ([] if y is None else as_list(y)) or [columns[name] for name in model.outputs]
    if len(outputs) != len(model.outputs):
        raise InputError(
            f"the model has {len(model.outputs)} outputs, in the order {list(model.outputs)}, not {outputs}."
        )
    time = columns.get(model.time or "") if options.time is None else options.time
    can_lack_output = y in (None, ()) and bool(inputs) and (initial is not None or "output" not in roles)
    while True:
        try:
            located = locate(tables, [*outputs, *inputs], time)
            break
        except NoSuchColumn as error:
            if error.choice in outputs and can_lack_output:
                outputs = []
            elif error.choice == time and options.time is None:
                time = None
            else:
                raise InputError(f"{error} {_remedy(model, error.choice)}".strip()) from error
    if time is None and model.step:
        time = _other_time_column(located, options, model.step)
    # A step in rows means nothing to a time column, nor one in seconds to data without one.
    resample = options.resample or (fitted.get("resample") if (time is None) == (model.time is None) else None)
    missing = (*(options.missing or ()), *fitted.get("missing", ()))
    options = ReadOptions.of(**options.plain() | {"time": time, "missing": missing, "resample": resample})

    recording = read_recording([located.table], outputs, inputs, options, with_history)
    used = {column.signal for column in model.columns}
    pairs = zip(model.inputs, recording.inputs.items(), strict=True)
    check_signals(recording, dict(signal for name, signal in pairs if name in used))
    record, wanted = as_record(recording, model.outputs), range(wanted.start, min(wanted.stop, recording.rows.stop))
    _check_time(model, record, "calendar" in roles)
    names, record = (*record.outputs, *record.inputs), record.renamed(model.outputs, model.inputs)
    lead = len(record) - len(wanted)
    if initial is not None:
        if np.size(initial) % len(model.outputs):
            raise InputError(f"`initial` needs a value for each of {list(model.outputs)}, or rows of such.")
        first = np.asarray(initial, float).reshape(-1, len(model.outputs))[: len(wanted)]
        record.y[lead : lead + len(first)], init = first, len(first) if init is None else init
    return _started(model, record, wanted, lead, init)._replace(
        names=names, account=tuple(describe(recording, rows=wanted))
    )


def _fitted_columns(model: SavedModel, tables: list[DataTable], numbering: Any) -> dict[str, Choice]:
    """Where to look for each of the model's signals: under its name, or in a like table without names, in its place."""
    if numbering and all(table.width == numbering["width"] and not any(table.header) for table in tables):
        return dict(numbering["columns"])
    return {name: Name(name) for name in (*model.outputs, *model.inputs, model.time) if name}


def _other_time_column(located: Located, options: ReadOptions, step: float) -> Choice | None:
    """The times of new data may stand under another name. Of several such columns, one at the model's step is taken."""
    clocks = dict(unchosen_times(located, cell_format(located.table, options)))
    steps = {position: abs(clock.sampling().step) for position, clock in clocks.items()}
    # A column that does not advance in each row, such as the day beside a time of day, shows no step.
    ranked = sorted((at for at in steps if steps[at] > 0), key=lambda at: not same_step(step, steps[at]))
    return located.table.header[ranked[0]] or ranked[0] + 1 if ranked else None


def _remedy(model: SavedModel, choice: Choice) -> str:
    if choice in model.outputs:
        return "The model starts from the first measured outputs: name their column with -y."
    if choice in model.inputs:
        return "Name the inputs with -u."
    return "Name the time column with --time." if choice == model.time else ""


def _check_time(model: SavedModel, record: Record, needs_dates: bool) -> None:
    if needs_dates and record.time is None:
        raise InputError(
            "the model uses the calendar, so it needs a column of dates. "
            "Name it with --time. If day and month could be swapped, give --date-format."
        )
    if model.step and record.step and not same_step(model.step, record.step):
        raise InputError(
            f"the model holds for a time step of {model.step:g}, but '{record.time_name}' advances by "
            f"{record.step:g}. Give --resample {model.step:g}, or fit a model at this step."
        )


def _started(model: SavedModel, record: Record, rows: range, lead: int, init: int | None) -> NewData:
    feeds_back = any(column.role == "output" for column in model.columns)
    first = max(lead - model.lag, 0)
    history = [values[first:lead] for values in [*record.y.T] * feeds_back + [*record.inputs.values()]]
    if np.isnan(history).any() or any(first < row <= lead for row in record.breaks):
        record, lead, first = record.tail(lead), 0, 0
    if init is None:
        known = np.flatnonzero(~np.isnan(record.y[lead:]).any(axis=1))
        init = min(model.lag - lead + first, int(known.max(initial=-1)) + 1 if feeds_back else model.lag)
    if feeds_back and lead + init == 0:
        raise InputError(f"the model needs a measured '{model.output}' to start from: give at least the first row's.")
    # Later measurements must not be used, so with too few rows the system is taken to have been steady before.
    short = max(model.lag - lead - init, 0)
    return NewData(_padded(record, short), rows, lead + short, init, short)


def _padded(record: Record, before: int) -> Record:
    if not before:
        return record
    return replace(
        record,
        y=np.pad(record.y, [(before, 0), (0, 0)], "edge"),
        inputs={name: np.pad(values, (before, 0), "edge") for name, values in record.inputs.items()},
        time=None if record.time is None else np.pad(record.time, (before, 0), "edge"),
        breaks=tuple(row + before for row in record.breaks),
    )


def extended(record: Record, steps: int, step: float | None) -> Record:
    """The record with empty rows after it, at the dates that follow."""
    if not steps:
        return record
    time, empty, counts = record.time, np.full(steps, np.nan), np.arange(1, steps + 1)
    if time is not None:
        step, last = record.step or step or 0.0, time[-1]
        if step * steps > 200 * 12 * MONTH:
            raise InputError(f"{steps:,} steps reach more than 200 years ahead. Forecast fewer.")
        months = round(step / MONTH)
        # The last day of a month counts back from the next month, and any other day on from its own.
        anchors = (time[-2:] + np.timedelta64(1, "D")).astype("datetime64[M]")
        if months and len(set(time[-2:] - anchors)) == 1:
            anchor = anchors[-1]
            later = anchor + counts * np.timedelta64(months, "M") + (last - anchor)
        else:
            later = last + counts * np.timedelta64(round(step * 1e9), "ns")
        time = np.concatenate([time, later])
    inputs = {name: np.concatenate([values, empty]) for name, values in record.inputs.items()}
    return replace(record, y=np.pad(record.y, [(0, steps), (0, 0)], constant_values=np.nan), inputs=inputs, time=time)
