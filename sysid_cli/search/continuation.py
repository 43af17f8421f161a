"""Making a nonlinear model safe beyond its training range, and probing whether it is."""

from dataclasses import replace

import numpy as np

from sysid_cli.core.lags import Column
from sysid_cli.core.narx import Continuation, Narx
from sysid_cli.core.record import Array, Record
from sysid_cli.core.rollout import sane_range, simulate
from sysid_cli.core.system import System
from sysid_cli.estimation.training import Horizon
from sysid_cli.identifiers.sparse.least_squares import LeastSquares
from sysid_cli.identifiers.state._stress import MOST_ALONE, WEAK
from sysid_cli.search.gaps import without_gaps
from sysid_cli.search.survey.inputs import largest_pole
from sysid_cli.search.survey.survey import Survey

# How far past its training range, in spans, a model keeps its own shape. One that leaves a tenth of the linear
# model's error has found the plant's structure, and is trusted further.
NEAR, FAR, FOUND = 0.05, 0.3, 0.1
MOST_CHECKED_LAG = 200  # whose poles are worked out
AMPLITUDES = (1.0, 2.0)  # of the probes, beside the training range
SHORTEST_HOLD, LONGEST_HOLD, MOST_MOVES = 200, 2000, 2000
# A response runs away if it is this many times the linear one plus the output's span. At twice the amplitude it
# must also be that many times its own, since a curve may rightly end steep.
RUNAWAY, STEEP = 2.0, 5.0
LOOSER = 6.0  # that limit's factor where the linear model is weak
MATTERS, IGNORED = 0.2, 0.1  # shares of the span that the linear response exceeds, and of it that this one lacks


def continued(system: Narx, survey: Survey) -> Narx:
    """Beyond the range of its regressors, it goes on with the slopes of the best linear model of them."""
    record, horizon, margins = without_gaps(survey.seen), survey.horizon, survey.margins
    refine: Horizon | None = None if horizon == 1 else horizon or "free"
    linear = LeastSquares(ridge=1e-9, refine=refine, refine_epochs=10).identify(
        record, system.columns, np.random.default_rng(0)
    )
    ranges = {name: sane_range(values, 0.0) for name, values in survey.learnt.signals.items()}
    low, high = np.transpose([(-1.0, 1.0) if role == "calendar" else ranges[name] for name, _, role in system.columns])
    steps, base = np.diag(np.where(high > low, high - low, 1.0)), linear.predict_rows(low[None])
    slopes = np.asarray((linear.predict_rows(low + steps) - base).T / steps.diagonal())  # type: ignore[operator]
    own, theirs = (
        np.nanstd(simulate(each, record, range(len(record)), horizon).y - record.y, axis=0) for each in (system, linear)
    )
    slack = np.where(
        [column.role == "calendar" for column in system.columns], 1.0, FAR if (own < FOUND * theirs).all() else NEAR
    )
    limits = sane_range(survey.learnt.y, 2 * 1000.0)
    if margins:
        limits = sane_range(survey.learnt.y, 0.0) + np.outer(
            [-margins[0], margins[1]], np.ptp(sane_range(survey.learnt.y, 0.0), axis=0)
        )
    box = np.array([low - slack * (high - low), high + slack * (high - low)])
    return replace(system, continuation=Continuation(box, _stable(slopes, system.columns, system.outputs), limits))


def _stable(slopes: Array, columns: tuple[Column, ...], outputs: tuple[str, ...]) -> Array:
    """With every pole drawn in alike, until none lies outside the unit circle."""
    fed = [place for place, column in enumerate(columns) if column.role == "output"]
    lags, sources = np.array([(columns[j].lag, outputs.index(columns[j].signal)) for j in fed], int).reshape(-1, 2).T
    if fed and lags.max() * len(outputs) <= MOST_CHECKED_LAG:
        slopes[:, fed] /= max(largest_pole(slopes[:, fed], lags, sources), 1.0) ** lags
    return np.ascontiguousarray(slopes)


def fault_of(system: System, linear: System, record: Record) -> str | None:
    """What a model does wrong under steps, long holds, inputs together and larger amplitudes, if anything.

    `linear` says how large a response is to be expected.
    """
    if not record.inputs or any(column.role == "calendar" for column in system.columns):
        return None
    reach = max(column.lag for each in (system, linear) for column in each.columns)
    hold, spans = (
        int(np.clip(len(record) // 2, SHORTEST_HOLD, LONGEST_HOLD)) + reach,
        np.ptp(sane_range(record.y, 0.0), axis=0),
    )
    errors = simulate(linear, record, range(len(record))).y - record.y
    is_weak = ~(np.nanstd(errors, axis=0) < WEAK * np.nanstd(record.y, axis=0))
    names, runaway = list(record.inputs)[:MOST_ALONE], RUNAWAY * np.where(is_weak, LOOSER, 1.0)
    for moved in [*([name] for name in names), *[list(record.inputs)] * (len(names) > 1)]:
        within = np.zeros(len(spans))
        for amplitude in AMPLITUDES:
            probe = _probe(record, moved, amplitude, hold)
            own, expected = (
                simulate(each, probe, range(reach, len(probe)), None, sane_range(record.y)) for each in (system, linear)
            )
            if expected.diverged_at is not None:
                continue
            ours, theirs = (np.ptp(each.y[hold - 1 :], axis=0) for each in (own, expected))
            if own.diverged_at is not None or (ours > np.maximum(runaway * (theirs + spans), STEEP * within)).any():
                return "it runs away when " + (
                    "an input is held or moved" if amplitude == 1 else "an input passes its range"
                )
            if (
                amplitude == 1
                and len(moved) == 1
                and (~is_weak & (theirs > MATTERS * spans) & (ours < IGNORED * np.minimum(theirs, spans))).any()
            ):
                return f"it ignores '{moved[0]}'"
            within = ours
    return None


def _probe(record: Record, moved: list[str], amplitude: float, hold: int) -> Record:
    """From the mean inputs, the moved ones go to the top, to the bottom, and back. Then they move as they did.

    A polynomial can settle after every step, and yet be thrown into a wild oscillation by moving inputs.
    """
    inputs = {}
    for name, values in record.inputs.items():
        middle = float(np.nanmean(values))
        moves = np.append(np.repeat([middle, np.nanmax(values), np.nanmin(values), middle], hold), values[:MOST_MOVES])
        inputs[name] = middle + amplitude * np.nan_to_num(moves - middle) * (name in moved)
    rows = 4 * hold + min(len(record), MOST_MOVES)
    return Record(np.tile(np.nanmean(record.y, axis=0), (rows, 1)), inputs, record.outputs)
