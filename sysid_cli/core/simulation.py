"""Running a model on its own predictions: free run and k-step prediction, for every model."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from sysid_cli.core.compilation import bind, specialise
from sysid_cli.core.interfaces import Model
from sysid_cli.core.lags import Column, Regression, lagged
from sysid_cli.core.metrics import sane_range
from sysid_cli.core.record import Array, Indices, Record

# Stands for a model's compiled helper in the templates below.
predict_row: Callable[[Any, Array], float]


class Simulation(NamedTuple):
    y: Array  # one value for each row of the record; NaN where there is no prediction
    diverged_at: int | None


def simulate(
    model: Model,
    record: Record,
    columns: tuple[Column, ...],
    rows: range,
    horizon: int | None = None,
    limits: tuple[float, float] | None = None,
) -> Simulation:
    """Predicts `rows`, starting from the outputs measured before them and feeding predictions back.

    With a `horizon`, it starts again from measurements every so many rows. It does so too after a break
    or a missing input. It stops at the first prediction outside `limits`, by default far outside the data.
    A hidden state has followed all the measurements before each start.
    """
    lags = np.array([column.lag if column.role == "output" else 0 for column in columns])
    low, high = limits or sane_range(record.y)
    if compiled := model.compiled():
        loop, parameters = specialise(_free_run, predict_row=compiled[0]), compiled[1]
    else:
        loop, parameters = bind(_free_run, predict_row=lambda _, row: model.predict(row[None])[0]), None
    # Only the rows within reach are lagged: for a quick model, that is most of the work.
    first = 0 if model.state_size else max(rows.start - max(column.lag for column in columns), 0)
    part, y = record.head(rows.stop).tail(first), np.full(len(record), np.nan)
    start, end, states = rows.start - first, rows.stop - first, np.full((len(part), model.state_size), np.nan)
    given = (lagged(part, columns), lags, part.ages(), states, np.empty(len(columns) + model.state_size))
    if model.state_size:
        loop(parameters, given, 0, end if horizon else min(start + 1, end), 1, -np.inf, np.inf, y.copy())
    stop = loop(parameters, given, start, end, horizon or len(record) + 1, float(low), float(high), y[first:])
    return Simulation(y, first + stop if stop < end else None)


def one_step(model: Model, rows: Regression) -> Array:
    """The predictions of these rows from the measurements before each."""
    if not model.state_size:
        return model.predict(rows.x)
    span = range(rows.rows[0], rows.rows[-1] + 1)
    return simulate(model, rows.record, rows.columns, span, 1, (-np.inf, np.inf)).y[rows.rows]


def predict_rows(compiled: tuple[Callable[[Any, Array], float], Any], x: Array) -> Array:
    """`Model.predict` for a model that has a compiled helper."""
    y = np.empty(len(x))
    specialise(_each_row, predict_row=compiled[0])(compiled[1], np.require(x, np.float64, ["C", "W"]), y)
    return y


def _each_row(parameters: Any, x: Array, y: Array) -> None:
    for k in range(len(x)):
        y[k] = predict_row(parameters, x[k])  # noqa: F821


def _free_run(
    parameters: Any,
    given: tuple[Array, Indices, Indices, Array, Array],
    start: int,
    stop: int,
    horizon: int,
    low: float,
    high: float,
    y: Array,
) -> int:
    """Fills `y`. Returns the row at which the model blew up, or else `stop`.

    A start takes the hidden state from `states`, if it is known, and each row leaves its own there.
    """
    x, lags, ages, states, row = given
    width = len(lags)
    row[:] = np.nan
    origin = restart = start
    for k in range(start, stop):
        if k == restart:
            origin, restart = k, k + horizon
        complete = True
        for j in range(width):
            row[j] = x[k, j]
            # A prediction also stands in for a missing measurement, but never across a break.
            if 0 < lags[j] <= ages[k] and (k - lags[j] >= origin or np.isnan(row[j])):
                row[j] = y[k - lags[j]]
            complete &= not np.isnan(row[j])
        if not complete:
            origin, row[width:] = k + 1, np.nan
            continue
        for i in range(states.shape[1]):
            if k == origin and not np.isnan(states[k, i]):
                row[width + i] = states[k, i]
            states[k, i] = row[width + i]
        prediction = predict_row(parameters, row)  # noqa: F821
        if not low <= prediction <= high:
            return k
        y[k] = prediction
    return stop
