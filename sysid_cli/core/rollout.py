"""The one rollout: one-step, k-step and free-run prediction of any system, and the derivatives of its predictions.

A parameter acts directly, through the state, and through each prediction that is fed back:
dŷ[k]/dθ = ∂f/∂θ + ∂f/∂x · dx[k]/dθ + Σ ∂f/∂y[k−lag] · dŷ[k−lag]/dθ, and likewise for the next state.
"""

import functools
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from sysid_cli.core.compilation import bind, inlined, specialise
from sysid_cli.core.record import Array, Indices, Record
from sysid_cli.core.runs import Runs
from sysid_cli.core.system import Derivatives, Step, System
from sysid_cli.runtime import simd

BLOW_UP = 1000.0
BLOCK = 512  # rows of the Jacobian that are held at once
NO_STATES, NO_JACOBIAN = np.empty((0, 0)), np.empty((0, 0, 0))

# These stand for a system's helpers in the template below.
step: Step
derivatives: Derivatives


class Simulation(NamedTuple):
    y: Array  # rows of the record × outputs; NaN where there is no prediction
    diverged_at: int | None


def sane_range(y: Array, spans: float = BLOW_UP) -> Array:
    """A model has diverged once it predicts so many spans of `y` away from it: a row of lowest, and one of highest."""
    low, high = np.fmin.reduce(y), np.fmax.reduce(y)
    span = np.where(high > low, high - low, np.where(high != 0, np.abs(high), 1.0))
    return np.array([low - spans * span, high + spans * span])


def simulate(
    system: System, record: Record, rows: range, horizon: int | None = None, limits: Array | None = None
) -> Simulation:
    """Predicts `rows`, starting from the outputs measured before them and feeding predictions back.

    With a `horizon`, it starts again from measurements every so many rows. It does so too after a break or a missing
    input. A hidden state has followed all the measurements before each start. The run ends at the first prediction
    outside `limits`, which has a row of lowest outputs and one of highest, by default far outside the data.
    """
    limits = sane_range(record.y) if limits is None else limits
    y = np.full(record.y.shape, np.nan)
    if not rows:
        return Simulation(y, None)
    runs = Runs.of(system, record, rows).restarted(horizon, anywhere=True)
    if system.has_memory:
        values = _after_following(system, record, rows, runs, limits)
    elif runs.horizon == 1 and (at_once := _rows_at_once(system, runs)) is not None:
        values = at_once
    else:
        values = Rollout(system, runs, limits).predictions()
    outside = np.flatnonzero(~((limits[0] < values) & (values < limits[1]))) // values.shape[1]
    outside = outside[runs.depths[outside] >= 0]
    count = int(outside[0]) if len(outside) else len(rows)
    y[rows.start : rows.start + count] = values[:count]
    return Simulation(y, rows.start + count if len(outside) else None)


def _rows_at_once(system: System, runs: Runs) -> Array | None:
    first = int(np.argmax(runs.depths >= 0))
    x = runs.x[first:]
    if np.isnan(x).any() or (predictions := system.predict_rows(x)) is None:
        return None
    return np.vstack([np.full((first, runs.y.shape[1]), np.nan), predictions])


def _after_following(system: System, record: Record, rows: range, runs: Runs, limits: Array) -> Array:
    """Each run takes its first state and past errors from a one-step predictor that has seen all rows before it."""
    stop = rows.stop if runs.horizon == 1 else rows.start + int(runs.starts[-1]) + 1
    history = Runs.of(system, record, range(stop)).restarted(1)
    one_step, states = Rollout(system, history, limits).predictions_and_states()
    if runs.horizon == 1:
        return np.where((runs.depths >= 0)[:, None], one_step[rows.start :], np.nan)
    x, errors = runs.x.copy(), np.nan_to_num(history.y - one_step)
    for place, lag, output, _ in runs.taps[runs.taps[:, 3] == 1]:
        earlier = np.pad(errors[:, output], (lag, 0))[rows.start : rows.stop]
        x[: len(earlier), place] = earlier
    return Rollout(system, replace(runs, x=x), limits, states[rows.start + runs.starts]).predictions()


class Rollout:
    """A system on some runs. A prediction that would leave `limits` is held at them, so errors stay finite."""

    def __init__(self, system: System, runs: Runs, limits: Array, first_states: Array | None = None) -> None:
        self.system, self.runs, self.limits, self.equations = system, runs, limits, system.equations()
        if first_states is None:
            first_states = system.first_states(runs.x[runs.starts]) if system.order else NO_STATES
        self.first_states = np.ascontiguousarray(first_states)

    def predictions(self) -> Array:
        return next(self._walk(NO_STATES, NO_JACOBIAN, NO_JACOBIAN))[1]

    def predictions_and_states(self) -> tuple[Array, Array]:
        """With the state that each row started from."""
        states = np.full((len(self.runs), self.system.order), np.nan)
        return next(self._walk(states, NO_JACOBIAN, NO_JACOBIAN))[1], states

    def jacobians(self, seeds: Array | None = None, block: int = BLOCK) -> Iterator[tuple[slice, Array, Array]]:
        """A few rows at a time: which, their predictions, and the derivatives as rows × outputs × parameters.

        `seeds` holds the derivatives of each first state, by θ and by any further parameters. The next block is
        computed from the last and overwrites it, so the caller must neither change nor keep it.
        """
        runs = self.runs
        width = len(self.system.theta) if seeds is None else seeds.shape[2]
        length = min(max(block, int(runs.taps[:, 1].max(initial=0)) + 1), len(runs))
        # The chain rule works on whole vectors, so the last of each row may have columns to spare.
        jacobian = simd.empty((length, runs.y.shape[1], width + -width % simd.WIDTH), runs.y.dtype)
        for rows, predictions in self._walk(NO_STATES, NO_JACOBIAN if seeds is None else seeds, jacobian):
            yield rows, predictions[rows], jacobian[: rows.stop - rows.start, :, :width]

    def _walk(self, states: Array, seeds: Array, jacobian: Array) -> Iterator[tuple[slice, Array]]:
        runs, order, equations = self.runs, self.system.order, self.equations
        (count, outputs), width = runs.y.shape, runs.x.shape[1]
        loop = _loop(equations.step, equations.derivatives, equations.compiled)
        rows = (runs.x, runs.y, runs.depths, runs.carried, runs.numbers if order else runs.carried, runs.taps)
        signals = (np.empty(width), np.empty(order), np.empty(outputs + order), np.empty(len(runs.taps)))
        partials = _NO_PARTIALS
        if len(jacobian):
            results, parameters = outputs + order, jacobian.shape[2]
            wide = simd.zeros((results + 2 * order, parameters), jacobian.dtype)
            by_state, by_row = np.zeros((results, order)), np.zeros((results, width))
            partials = (wide[:results], by_state, by_row, wide[results:].reshape(2, order, parameters))
        predictions, length = np.empty((count, outputs)), len(jacobian) or count
        given = (equations.parameters, rows, self.limits, self.first_states, seeds, signals, partials)
        for start in range(0, count, length):
            loop(*given, start, stop := min(start + length, count), predictions, states, jacobian)
            yield slice(start, stop), predictions


@functools.cache
def _loop(step: Step, derivatives: Derivatives | None, compiled: bool) -> Callable[..., None]:
    helpers: dict[str, Any] = {"step": step, "derivatives": derivatives}
    if derivatives is None:  # the chain rule would never run, and it is slow to compile
        helpers |= {"derivatives": _nothing, "_chain": _nothing}
    return (specialise if compiled else bind)(_rollout, **helpers)


_NO_PARTIALS = (NO_STATES, NO_STATES, NO_STATES, NO_JACOBIAN)


@inlined
def _nothing(*_: Any) -> None:
    pass


def _rollout(
    parameters: Any,
    rows: tuple[Array, Array, Indices, Indices, Indices, Indices],
    limits: Array,
    first_states: Array,
    seeds: Array,
    signals: tuple[Array, Array, Array, Array],
    partials: tuple[Array, Array, Array, Array],
    start: int,
    stop: int,
    predictions: Array,
    states: Array,
    jacobian: Array,
) -> None:
    """Predicts rows `start` to `stop`, just after those before them. Fills `states` and `jacobian` unless empty."""
    x, y, depths, carried, run_numbers, taps = rows
    row, state, results, signs = signals
    by_theta, by_state, by_row, sensitivities = partials
    outputs = y.shape[1]
    for k in range(start, stop):
        if depths[k] < 0:
            for i in range(outputs):
                predictions[k, i] = np.nan
                if len(jacobian):
                    _clear(jacobian, k - start, i)
            continue
        _fill_row(x, y, predictions, taps, k, depths[k], carried[k], row, signs)
        for i in range(len(state)):
            state[i] = results[outputs + i] if carried[k] else first_states[run_numbers[k], i]
            if len(states):
                states[k, i] = state[i]
        step(parameters, state, row, results)  # noqa: F821
        if len(jacobian):
            if carried[k] == 0:
                _seed(seeds, run_numbers[k], sensitivities, k % 2)
            derivatives(parameters, state, row, by_theta, by_state, by_row)  # noqa: F821
            _chain(by_theta, by_state, by_row, taps, signs, sensitivities, k % 2, jacobian, k - start)
        for i in range(outputs):
            predictions[k, i] = results[i]
            if not limits[0, i] <= results[i] <= limits[1, i]:
                predictions[k, i] = limits[0, i] if results[i] < limits[0, i] else limits[1, i]
                if len(jacobian):
                    _clear(jacobian, k - start, i)


@inlined
def _fill_row(
    x: Array, y: Array, predictions: Array, taps: Indices, k: int, depth: int, carried: int, row: Array, signs: Array
) -> None:
    """`signs` gets the derivative of each tap by the earlier prediction: 1, −1 for an error, or 0 if it is measured."""
    measured = x[np.uint64(k)]
    for j in range(np.uint64(len(row))):
        row[j] = measured[j]
    for tap in range(np.uint64(len(taps))):
        place, lag, output = np.uint64(taps[tap, 0]), taps[tap, 1], np.uint64(taps[tap, 2])
        signs[tap] = 0.0
        if not taps[tap, 3]:
            if lag <= depth or np.isnan(measured[place]):
                row[place], signs[tap] = predictions[np.uint64(k - lag), output], 1.0
        elif lag <= carried:
            row[place] = 0.0
            if lag > depth and not np.isnan(y[k - lag, output]):
                row[place], signs[tap] = y[k - lag, output] - predictions[k - lag, output], -1.0


@inlined
def _chain(
    by_theta: Array,
    by_state: Array,
    by_row: Array,
    taps: Indices,
    signs: Array,
    sensitivities: Array,
    now: int,
    jacobian: Array,
    at: int,
) -> None:
    """The chain rule, into row `at` of the Jacobian and into the sensitivities of the next state."""
    direct, states, rows = simd.vectors(by_theta), simd.vectors(sensitivities), simd.vectors(jacobian)
    outputs, before, after = rows.shape[1], states[np.uint64(now)], states[np.uint64(1 - now)]
    for i in range(len(direct)):
        total = rows[np.uint64(at), i] if i < outputs else after[np.uint64(i - outputs)]
        for p in range(len(total)):
            value = direct[i, p]
            for j in range(len(before)):
                value += by_state[i, j] * before[j, p]
            total[p] = value
        for tap in range(len(taps)):
            gain = signs[tap] * by_row[i, np.uint64(taps[tap, 0])]
            if signs[tap] and gain:
                # A negative index finds the end of the block before, which is not yet overwritten.
                earlier = rows[at - taps[tap, 1], np.uint64(taps[tap, 2])]
                for p in range(len(total)):
                    total[p] += gain * earlier[p]


@inlined
def _seed(seeds: Array, run: int, sensitivities: Array, now: int) -> None:
    for i in range(sensitivities.shape[1]):
        for p in range(sensitivities.shape[2]):
            sensitivities[now, i, p] = seeds[run, i, p] if p < seeds.shape[2] else 0.0


@inlined
def _clear(jacobian: Array, at: int, output: int) -> None:
    for p in range(jacobian.shape[2]):
        jacobian[at, output, p] = 0.0
