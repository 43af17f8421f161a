"""A system's step at any regressors and hidden state, and its derivatives there. The rollout does the arithmetic."""

from collections.abc import Mapping

import numpy as np

from sysid_cli.core.record import Array, Indices
from sysid_cli.core.rollout import Rollout
from sysid_cli.core.runs import Runs
from sysid_cli.core.system import System

Ranges = Mapping[str, tuple[float, float]]  # the lowest and highest value of each signal

NO_TAPS = np.empty((0, 4), np.int64)
# Steps of central differences, as shares of a variable's scale. The small one balances rounding against curvature.
SMALL, LARGE = 1e-5, 0.1
KICK = 100  # rows for which a hidden state is driven, to see how far it moves


def results_at(system: System, points: Array) -> Array:
    """For each row of regressors followed by a hidden state: the predictions, followed by the next hidden state."""
    rows, states = np.hsplit(points, [len(system.columns)])
    length = 2 if system.order else 1  # a run's second row starts from the state that its first row left
    y, hidden = _run(system, np.repeat(rows, length, axis=0), states, np.tile(np.arange(length), len(rows)), NO_TAPS)
    return np.hstack([y[::length], hidden[length - 1 :: length]])


def held_run(system: System, point: Array, length: int) -> tuple[Array, Array]:
    """The outputs and hidden states of a free run from this point, while the inputs stay as they are."""
    row, state = np.split(point, [len(system.columns)])
    fed_back = [(place, column) for place, column in enumerate(system.columns) if column.role == "output"]
    taps = np.array([(place, c.lag, system.outputs.index(c.signal), 0) for place, c in fed_back], np.int64)
    return _run(system, np.tile(row, (length, 1)), state[None], np.arange(length), taps.reshape(-1, 4))


def scales_at(system: System, point: Array, ranges: Ranges) -> Array:
    """For each regressor and hidden state, a change that is large for it, whatever its unit."""
    row, state = np.split(point, [len(system.columns)])
    spans = {name: high - low for name, (low, high) in ranges.items()}
    own = np.array([spans.get(c.signal) or max(abs(value), 1.0) for c, value in zip(system.columns, row, strict=True)])
    if not system.order:
        return own
    hidden = _run(system, np.tile(row + LARGE * own, (KICK, 1)), state[None], np.arange(KICK), NO_TAPS)[1]
    # An unstable state moves without bound, so movement may only show that the scale is below 1.
    moved = np.maximum(np.abs(state), np.minimum(np.fmax.reduce(np.abs(hidden - state)), 1.0))
    return np.append(own, np.where(moved > 0, moved, 1.0))


def derivatives_at(system: System, point: Array, scales: Array) -> tuple[Array, Array]:
    """The results at one point, and their derivatives by it: results × (regressors and hidden states).

    A large step serves wherever it agrees with the small one, so that a linear model is exact to rounding.
    """
    steps = np.array([SMALL, LARGE])[:, None] * scales
    steps = (point + steps) - point  # as far as the sum really moves
    moves = np.vstack([np.diag(each) for each in steps])
    results = results_at(system, np.vstack([point, point + moves, point - moves]))
    with np.errstate(all="ignore"):
        up, down = results[1:].reshape(2, 2, len(point), -1)
        near, far = ((up - down) / (2 * steps[:, :, None])).transpose(0, 2, 1)
        rounding = 8 * np.finfo(float).eps * (np.abs(results[0]) + np.abs(near) @ (np.abs(point) + steps[1]))
        return results[0], np.where((np.abs(far - near) <= rounding[:, None] / steps[0]) & (near != 0), far, near)


def _run(system: System, rows: Array, states: Array, depths: Indices, taps: Indices) -> tuple[Array, Array]:
    count = len(system.outputs)
    runs = Runs(
        np.ascontiguousarray(rows), np.full((len(rows), count), np.nan), taps, system.has_memory, depths, depths
    )
    limits = np.array([[-np.inf] * count, [np.inf] * count])
    return Rollout(system, runs, limits, states.copy()).predictions_and_states()
