"""Reading data for a fitted model, with the history that its first prediction needs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sysid_cli.autofit.model import FittedModel
from sysid_cli.core.errors import InputError
from sysid_cli.core.record import Record
from sysid_cli.core.rows import parse_rows
from sysid_cli.data.measured import Choice, NoSuchColumn, Source, as_list, read_one, same_step

MONTH = 2_629_800.0  # seconds, on average
WARM_UP = 500  # rows of history, beyond its lags, that a hidden state gets to follow the measurements


class NewData(NamedTuple):
    record: Record  # under the model's names: `lead` rows of history, then `rows`
    rows: range
    lead: int
    init: int  # leading `rows` whose measured outputs the model starts from
    held: int  # rows of that history which repeat the first row, for want of real ones
    names: tuple[str, ...] = ()  # of the output and the inputs, as the data have them


def read_for(
    model: FittedModel,
    data: Source,
    y: Choice | None = None,
    u: Choice | Sequence[Choice] = (),
    time: Choice | None = None,
    rows: str | None = None,
    init: int | None = None,
    initial: ArrayLike | None = None,
) -> NewData:
    """Columns default to those that the model was fitted on. `initial` stands in for the first outputs."""
    inputs = as_list(u) or list(model.inputs)
    if len(inputs) != len(model.inputs):
        raise InputError(
            f"the model takes {len(model.inputs)} inputs, in the order {list(model.inputs)}, not {inputs}."
        )
    if init is not None and init < 0:
        raise InputError(f"init is a number of rows, and cannot be {init}.")
    roles, wanted = {column.role for column in model.columns}, range(0)

    history = model.lag + WARM_UP * any(member.model.state_size for member in model.members)

    def with_history(count: int) -> range:
        nonlocal wanted
        wanted = parse_rows(rows or ":", count)
        return range(max(wanted.start - history, 0), wanted.stop) if wanted else wanted

    # The data may lack the model's output and time columns, as long as the model can do without them.
    chosen: dict[str, Any] = {"y": model.output if y is None else y, "time": model.time if time is None else time}
    optional = {
        "y": y is None and bool(inputs) and (initial is not None or "output" not in roles),
        "time": time is None and "calendar" not in roles,
    }
    while True:
        try:
            record = read_one(data, u=inputs, rows=with_history, **chosen)
            break
        except NoSuchColumn as error:
            absent = [key for key in chosen if chosen[key] == error.choice and optional[key]]
            if not absent:
                raise InputError(f"{error} {_remedy(model, error.choice)}".strip()) from error
            chosen[absent[0]] = None

    _check_time(model, record, "calendar" in roles)
    names = (model.output if chosen["y"] is None else record.output_name, *record.inputs)
    record = record.renamed(model.output, *model.inputs)
    lead = len(record) - len(wanted)
    if initial is not None:
        first = np.asarray(initial, float).ravel()[: len(wanted)]
        record.y[lead : lead + len(first)], init = first, len(first) if init is None else init
    return _started(model, record, wanted, lead, init)._replace(names=names)


def _remedy(model: FittedModel, choice: Choice) -> str:
    if choice == model.output:
        return "The model starts from the first measured outputs: name their column with -y."
    if choice in model.inputs:
        return "Name the inputs with -u."
    return "Name the time column with --time." if choice == model.time else ""


def _check_time(model: FittedModel, record: Record, needs_dates: bool) -> None:
    if needs_dates and record.time is None:
        raise InputError("the model uses the calendar, so it needs a column of dates. Name it with --time.")
    if model.step and record.step and not same_step(model.step, record.step):
        raise InputError(
            f"the model holds for a time step of {model.step:g}, but '{record.time_name}' advances by "
            f"{record.step:g}. Resample the data, or fit a model at this step."
        )


def _started(model: FittedModel, record: Record, rows: range, lead: int, init: int | None) -> NewData:
    feeds_back = any(column.role == "output" for column in model.columns)
    first = max(lead - model.lag, 0)
    history = [values[first:lead] for values in [record.y] * feeds_back + [*record.inputs.values()]]
    if np.isnan(history).any() or any(first < row <= lead for row in record.breaks):
        record, lead, first = record.tail(lead), 0, 0
    if init is None:
        known = np.flatnonzero(~np.isnan(record.y[lead:]))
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
        y=np.pad(record.y, (before, 0), "edge"),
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
    return replace(record, y=np.concatenate([record.y, empty]), inputs=inputs, time=time)
